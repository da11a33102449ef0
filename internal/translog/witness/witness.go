// Package witness speaks C2SP's tlog-witness protocol. A [Witness] cosigns one
// history of each log that it knows, and a [Quorum] gathers cosignatures for a log.
package witness

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/stored"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

// A Cosigner is a witness, in this process or behind a [Client].
type Cosigner interface {
	// Cosign returns signature lines for a signed checkpoint. The proof leads
	// to it from old, the size that the witness last cosigned. If that is
	// wrong, the error is a [*ConflictError].
	Cosign(ctx context.Context, old int64, proof tlog.TreeProof, checkpoint []byte) ([]byte, error)
}

// A ConflictError gives the size that a witness last cosigned.
type ConflictError struct{ Size int64 }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("the witness last cosigned the log at size %d", e.Size)
}

// Why a witness refuses.
var (
	ErrMalformed    = errors.New("the request to the witness is malformed")
	ErrUnknownLog   = errors.New("the witness does not know this log: give it the log's key")
	ErrNotSigned    = errors.New("the checkpoint is not signed by the key that the witness has for this log")
	ErrInconsistent = errors.New("the checkpoint does not extend the one that the witness last cosigned")
)

// A Witness is a Cosigner and an http.Handler. Several may share a key if they share a DB.
type Witness struct {
	key    *wire.WitnessKey
	signer note.Signer
	db     *kv.DB
	logs   map[originHash][]note.Verifier
}

type originHash = [sha256.Size]byte

// latest is what a witness remembers of a log.
type latest struct {
	Format     uint      `cbor:"0,keyasint"`
	Size       int64     `cbor:"1,keyasint"`
	Root       tlog.Hash `cbor:"2,keyasint"`
	Checkpoint []byte    `cbor:"3,keyasint"` // with the log's signature and the witness's
}

// New returns a witness whose key derives from a secret seed. It cosigns the
// logs with the given Ed25519 keys, each of which is named for its log's origin.
func New(name string, seed [32]byte, db *kv.DB, logKeys ...string) (*Witness, error) {
	if seed == [32]byte{} {
		return nil, errors.New("the witness needs a random seed")
	}
	private, public, err := wire.NewKeyPair(name, codec.Sum("oxy/log/witness-key/v1", seed[:]))
	if err != nil {
		return nil, err
	}
	w := &Witness{db: db, logs: map[originHash][]note.Verifier{}}
	if w.key, err = wire.ParseWitnessKey(public); err != nil {
		return nil, err
	}
	if w.signer, err = cosignature.NewSignerForCosignatureV1(private); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for i, text := range logKeys {
		log, err := note.NewVerifier(text)
		if err != nil {
			return nil, fmt.Errorf("log key %d is not an Ed25519 public key of the form ORIGIN+ID+BASE64: %w", i+1, err)
		}
		if origin := sha256.Sum256([]byte(log.Name())); !seen[text] {
			w.logs[origin], seen[text] = append(w.logs[origin], log), true
		}
	}
	return w, nil
}

// Key returns the public key that goes in a client's trust.
func (w *Witness) Key() string { return w.key.String() }

func (w *Witness) stateKey(origin originHash) string {
	return "witness/" + string(w.key.Public) + string(origin[:])
}

// Cosign implements Cosigner. The checkpoint is stored before it returns.
func (w *Witness) Cosign(ctx context.Context, old int64, proof tlog.TreeProof, checkpoint []byte) ([]byte, error) {
	c, err := w.open(checkpoint)
	if err != nil {
		return nil, err
	} else if old < 0 || old > c.tree.N {
		return nil, ErrMalformed
	}
	var cosigned []byte
	if err := w.db.Update(ctx, func(tx kv.Writer) (err error) {
		cosigned, err = w.advance(tx, c, func(last int64) (tlog.TreeProof, error) {
			if old != last {
				return nil, &ConflictError{last}
			}
			return proof, nil
		})
		return err
	}); err != nil {
		return nil, err
	}
	return cosigned[bytes.LastIndexByte(cosigned[:len(cosigned)-1], '\n')+1:], nil
}

// CosignIn is Cosign inside an update of the witness's own database, and returns the whole
// checkpoint. Prove gets the size last cosigned. Nobody may see the result before the commit.
func (w *Witness) CosignIn(tx kv.Writer, checkpoint []byte, prove func(last int64) (tlog.TreeProof, error)) ([]byte, error) {
	c, err := w.open(checkpoint)
	if err != nil {
		return nil, err
	}
	return w.advance(tx, c, prove)
}

// A candidate is a checkpoint that a known log has signed.
type candidate struct {
	*note.Note
	origin originHash
	tree   tlog.Tree
}

func (w *Witness) open(checkpoint []byte) (c candidate, err error) {
	firstLine, _, _ := bytes.Cut(checkpoint, []byte("\n"))
	c.origin = sha256.Sum256(firstLine)
	keys, known := w.logs[c.origin]
	if !known {
		return c, ErrUnknownLog
	}
	c.Note, err = note.Open(checkpoint, note.VerifierList(keys...))
	_, unsigned := errors.AsType[*note.UnverifiedNoteError](err)
	if _, forged := errors.AsType[*note.InvalidSignatureError](err); unsigned || forged {
		return c, ErrNotSigned
	} else if err != nil {
		return c, ErrMalformed
	}
	if c.tree, err = wire.ParseCheckpoint(c.Text); err != nil {
		return c, ErrMalformed
	}
	return c, nil
}

func (w *Witness) advance(tx kv.Writer, c candidate, prove func(last int64) (tlog.TreeProof, error)) ([]byte, error) {
	last := latest{Root: wire.EmptyRoot()}
	if _, err := stored.Load(tx, w.stateKey(c.origin), &last); err != nil {
		return nil, err
	}
	proof, err := prove(last.Size)
	if err != nil {
		return nil, err
	}
	prefix := wire.Prefix{Size: last.Size, Root: last.Root, Proof: proof}
	if prefix.Check(c.tree) != nil || c.tree.N == 0 && c.tree.Hash != wire.EmptyRoot() {
		return nil, ErrInconsistent
	}
	// Signed in its turn, so that no longer tree is cosigned before the time in the signature.
	cosigned, err := note.Sign(&note.Note{Text: c.Text, Sigs: c.Sigs}, w.signer)
	if err != nil {
		return nil, err
	}
	stored.Put(tx, w.stateKey(c.origin), &latest{wire.Format, c.tree.N, c.tree.Hash, cosigned})
	return cosigned, nil
}

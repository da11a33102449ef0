package wire

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	// MaxNote bounds a checkpoint with its signatures.
	MaxNote = 128 << 10
	// MaxAhead allows for a witness's clock that is ahead of the client's.
	MaxAhead = 5 * time.Minute
	// maxSize keeps tlog's arithmetic from overflowing.
	maxSize = 1 << 61
)

// EmptyRoot is the root of a log with no leaves.
func EmptyRoot() Hash { return sha256.Sum256(nil) }

// CheckpointText is the text of a C2SP checkpoint.
func CheckpointText(origin string, tree tlog.Tree) string {
	return string(log.Checkpoint{Origin: origin, Size: uint64(tree.N), Hash: tree.Hash[:]}.Marshal())
}

// ParseCheckpoint reads a checkpoint's text, and passes over extension lines.
func ParseCheckpoint(text string) (tlog.Tree, error) {
	var c log.Checkpoint
	if _, err := c.Unmarshal([]byte(text)); err == nil && c.Size <= maxSize && len(c.Hash) == len(Hash{}) {
		if tree := (tlog.Tree{N: int64(c.Size), Hash: Hash(c.Hash)}); strings.HasPrefix(text, CheckpointText(c.Origin, tree)) {
			return tree, nil
		}
	}
	return tlog.Tree{}, errors.New("the checkpoint is malformed")
}

// A Checkpoint is a tree that its log has signed.
type Checkpoint struct {
	tlog.Tree
	Bare     []byte      // the note with only the log's signature
	Cosigned []time.Time // once for each known witness that signed it
}

// OpenCheckpoint verifies the log's signature, and those of the given
// witnesses that are there. It ignores other keys' signatures. A hub's log has
// no extension lines.
func OpenCheckpoint(signed []byte, logKey note.Verifier, witnesses ...*WitnessKey) (Checkpoint, error) {
	if len(signed) > MaxNote {
		return Checkpoint{}, fmt.Errorf("the checkpoint is larger than %d bytes", MaxNote)
	}
	known := []note.Verifier{logKey}
	for _, w := range witnesses {
		known = append(known, w)
	}
	opened, err := note.Open(signed, note.VerifierList(known...))
	if err != nil {
		return Checkpoint{}, fmt.Errorf("the checkpoint does not verify: %w", err)
	}
	tree, err := ParseCheckpoint(opened.Text)
	if err != nil {
		return Checkpoint{}, err
	}
	checkpoint := Checkpoint{Tree: tree}
	for _, signature := range opened.Sigs {
		raw, err := base64.StdEncoding.Strict().DecodeString(signature.Base64)
		switch {
		case err != nil:
			return Checkpoint{}, errors.New("a signature on the checkpoint is not in canonical base64")
		case signature.Name == logKey.Name() && signature.Hash == logKey.KeyHash():
			checkpoint.Bare = fmt.Appendf(nil, "%s\n— %s %s\n", opened.Text, signature.Name, signature.Base64)
		default:
			checkpoint.Cosigned = append(checkpoint.Cosigned, time.Unix(int64(binary.BigEndian.Uint64(raw[keyIDSize:])), 0))
		}
	}
	if checkpoint.Bare == nil || opened.Text != CheckpointText(logKey.Name(), tree) {
		return Checkpoint{}, fmt.Errorf("the checkpoint is not one of the log %s", logKey.Name())
	}
	if tree.N == 0 && tree.Hash != EmptyRoot() {
		return Checkpoint{}, errors.New("the checkpoint of an empty log has the wrong root")
	}
	return checkpoint, nil
}

// Verify checks a C2SP cosignature/v1: a time, and a signature over it and the
// text. The formats module has this too, in a package that links net and ML-DSA.
func (k *WitnessKey) Verify(text, signature []byte) bool {
	const timeSize = 8
	if len(signature) != timeSize+ed25519.SignatureSize {
		return false
	}
	seconds := binary.BigEndian.Uint64(signature)
	// The upper half of the times that C2SP allows would overflow time.Time.
	return seconds <= math.MaxInt64/2 &&
		ed25519.Verify(k.Public, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", seconds, text), signature[timeSize:])
}

package witness

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

const (
	requestTimeout = 10 * time.Second
	overtakenWait  = 250 * time.Millisecond
	// maxConflicts bounds how often other replicas may get to a witness first.
	maxConflicts = 32
)

// ErrNoQuorum marks a checkpoint that too few witnesses cosigned. The error
// also wraps each witness's reason.
var ErrNoQuorum = errors.New("too few witnesses cosigned the log")

// A Request is a checkpoint to cosign, and access to its log.
type Request struct {
	Checkpoint []byte // signed by the log
	Size       int64
	// Prove proves that the checkpoint extends the log at an older size.
	Prove func(ctx context.Context, old int64) (tlog.TreeProof, error)
	// Reached reports whether the log has by now grown to a size.
	Reached func(ctx context.Context, size int64) bool
}

// ErrOvertaken means that a witness has cosigned a later checkpoint, from
// another replica. The caller tries again with the log's latest.
var ErrOvertaken = errors.New("a witness has cosigned a later checkpoint")

// A Quorum gathers cosignatures for one log.
type Quorum struct {
	need   int
	maxAge time.Duration
	keys   note.Verifiers
	peers  []peer
}

type peer struct {
	Cosigner
	// size holds what the witness last cosigned, while no request is under
	// way. So a slow witness has one request at a time, however many rounds pass.
	size chan int64
}

// NewQuorum returns a quorum of cosigners, whose keys are in the trust.
func NewQuorum(trust *transparency.Trust, cosigners ...Cosigner) (*Quorum, error) {
	if len(cosigners) < trust.Quorum() {
		return nil, fmt.Errorf("the quorum is %d, and there are only %d witnesses to ask", trust.Quorum(), len(cosigners))
	}
	var keys []note.Verifier
	for _, text := range trust.WitnessKeys() {
		key, err := wire.ParseWitnessKey(text)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	q := &Quorum{need: trust.Quorum(), maxAge: trust.MaxAge(), keys: note.VerifierList(keys...)}
	for _, cosigner := range cosigners {
		p := peer{cosigner, make(chan int64, 1)}
		p.size <- 0
		q.peers = append(q.peers, p)
	}
	return q, nil
}

type answer struct {
	lines []byte
	err   error
}

// Gather asks every witness at once. As soon as a quorum has answered, it
// returns the checkpoint with their cosignatures, and the oldest one's time.
// Requests under way then run on, so that slower witnesses keep up with the log.
func (q *Quorum) Gather(ctx context.Context, r Request) ([]byte, time.Time, error) {
	done := make(chan struct{})
	defer close(done)
	answers := make(chan answer, len(q.peers))
	for _, p := range q.peers {
		go func() {
			if old, ok := p.turn(done); ok {
				lines, err := p.ask(context.WithoutCancel(ctx), old, r)
				answers <- answer{lines, err}
			}
		}()
	}
	t := tally{cosigned: slices.Clone(r.Checkpoint), signed: map[string]bool{}}
	var failures []error
	var overtaken <-chan time.Time
	for len(t.signed) < q.need && len(q.peers)-len(failures) >= q.need {
		var a answer
		select {
		case a = <-answers:
		case <-overtaken:
			return nil, time.Time{}, ErrOvertaken
		case <-ctx.Done():
			return nil, time.Time{}, fmt.Errorf("%w: %w", ErrNoQuorum, ctx.Err())
		}
		if a.err == nil {
			a.err = q.count(&t, r.Checkpoint, a.lines)
		}
		if ahead, ok := errors.AsType[*ConflictError](a.err); ok {
			if !r.Reached(ctx, ahead.Size) {
				a.err = fmt.Errorf("%w, so the log's storage has lost changes", a.err)
			} else if overtaken == nil {
				// The others may still make a quorum, but a dead one must not hold up the next try.
				overtaken = time.After(overtakenWait)
			}
		}
		if a.err != nil {
			failures = append(failures, a.err)
		}
	}
	if len(t.signed) < q.need && overtaken != nil {
		return nil, time.Time{}, ErrOvertaken
	}
	if len(t.signed) < q.need {
		return nil, time.Time{}, fmt.Errorf("%w (it needs %d): %w", ErrNoQuorum, q.need, errors.Join(failures...))
	}
	return t.cosigned, t.oldest, nil
}

type tally struct {
	cosigned []byte
	signed   map[string]bool
	oldest   time.Time
}

// count adds one cosignature that clients will accept, and that is not yet in the tally.
func (q *Quorum) count(t *tally, checkpoint, lines []byte) error {
	opened, err := note.Open(slices.Concat(checkpoint, lines), q.keys)
	if err != nil {
		return fmt.Errorf("a witness's answer has no valid cosignature by a key in the trust settings: %w", err)
	}
	signature := opened.Sigs[0]
	at, err := cosignature.CoSigV1Timestamp(signature)
	if err != nil {
		return err
	}
	if off := time.Since(at).Abs(); off > min(q.maxAge/2, wire.MaxAhead/2) {
		return fmt.Errorf("the clock of witness %s is %s from the hub's", signature.Name, off.Round(time.Second))
	}
	id := fmt.Sprint(signature.Name, "+", signature.Hash)
	if t.signed[id] {
		return fmt.Errorf("witness %s answered twice", signature.Name)
	}
	// Written afresh, since clients refuse any other spelling of the same bytes.
	raw, err := base64.StdEncoding.DecodeString(signature.Base64)
	if err != nil {
		return err
	}
	t.cosigned = fmt.Appendf(t.cosigned, "— %s %s\n", signature.Name, base64.StdEncoding.EncodeToString(raw))
	if t.signed[id] = true; t.oldest.IsZero() || at.Before(t.oldest) {
		t.oldest = at
	}
	return nil
}

// turn waits for the witness to be free, unless the round ends first.
func (p peer) turn(done <-chan struct{}) (old int64, ok bool) {
	select {
	case old = <-p.size:
		return old, true
	default:
	}
	select {
	case old = <-p.size:
		return old, true
	case <-done:
		return 0, false
	}
}

// ask gets one witness's cosignature, and ends the turn.
func (p peer) ask(ctx context.Context, old int64, r Request) (lines []byte, err error) {
	defer func() { p.size <- old }()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if old > r.Size {
		old = 0 // only the witness can say whether it is still ahead
	}
	for range maxConflicts {
		var proof tlog.TreeProof
		if old > 0 && old < r.Size {
			if proof, err = r.Prove(ctx, old); err != nil {
				return nil, err
			}
		}
		if lines, err = p.Cosign(ctx, old, proof, r.Checkpoint); err == nil {
			old = r.Size
			return lines, nil
		}
		conflict, ok := errors.AsType[*ConflictError](err)
		if !ok {
			return nil, err
		}
		if conflict.Size == old {
			return nil, ErrInconsistent
		}
		if old = conflict.Size; old > r.Size {
			return nil, err
		}
	}
	return nil, fmt.Errorf("a witness reported %d conflicts in a row", maxConflicts)
}

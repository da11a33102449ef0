package transparency

import (
	"errors"
	"fmt"
	"time"

	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// ErrUnverified matches every reason for which a hub's answer is refused.
var ErrUnverified = errors.New("the hub's answer fails verification")

// ErrBadProof marks an answer that is malformed, or whose signatures or proofs do not hold.
var ErrBadProof = errkind.Narrower(ErrUnverified, "the hub's proof is invalid")

// ErrNoEvidence marks a file that proves nothing against the log.
var ErrNoEvidence = errors.New("this is no evidence against the log")

// ErrInvalidTrust marks every mistake that [NewTrust] and [ParseTrust] find.
var ErrInvalidTrust = errors.New("invalid trust settings")

type refusal struct{}

func (refusal) Unwrap() error { return ErrUnverified }

func badProof(cause error) error { return fmt.Errorf("%w: %w", ErrBadProof, cause) }

// A RollbackError reports a log that is shorter than it was before the request.
type RollbackError struct {
	refusal
	// Pinned is the size that was seen before, and Shown the size in the answer.
	Pinned, Shown int64
}

func (e *RollbackError) Error() string {
	return fmt.Sprintf("the hub's log went back from %d changes to %d: ask its operator whether it was restored from a backup", e.Pinned, e.Shown)
}

// A ForkError reports that the log has signed two histories.
type ForkError struct {
	refusal
	Size     int64  // at which they differ
	Evidence []byte // for CheckEvidence
}

func (e *ForkError) Error() string {
	return fmt.Sprintf("the hub has signed two histories of its first %d changes: stop using it, and share the evidence", e.Size)
}

// A MapError reports that the log's map hides or alters a change.
type MapError struct {
	refusal
	Size     int64  // at which the map is wrong
	Evidence []byte // for CheckEvidence
}

func (e *MapError) Error() string {
	return fmt.Sprintf("the state that the hub signed after %d changes hides or alters a change: stop using it, and share the evidence", e.Size)
}

// A QuorumError reports that too few witnesses have cosigned.
type QuorumError struct {
	refusal
	// Have counts the good cosignatures, and Need is the quorum.
	Have, Need int
}

func (e *QuorumError) Error() string {
	return fmt.Sprintf("the hub's log has %d of the %d cosignatures that it needs: its witnesses are down, or were shown another history", e.Have, e.Need)
}

// A StaleError reports a quorum that is too old to show that the state is current.
type StaleError struct {
	refusal
	// Age is the quorum's, and MaxAge the most that counts.
	Age, MaxAge time.Duration
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("the hub's log was cosigned %s ago, and the limit is %s: check this machine's clock, then ask whether the hub reaches its witnesses", e.Age.Round(time.Second), e.MaxAge)
}

// A FutureError reports a quorum that rests on a cosignature dated after now.
type FutureError struct {
	refusal
	// Ahead is how far after now it is dated.
	Ahead time.Duration
}

func (e *FutureError) Error() string {
	return fmt.Sprintf("a cosignature on the hub's log is dated %s from now: check this machine's clock, then the witness's", e.Ahead.Round(time.Second))
}

// EvidenceOf returns the evidence that an error carries, or nil.
func EvidenceOf(err error) []byte {
	if fork, ok := errors.AsType[*ForkError](err); ok {
		return fork.Evidence
	}
	if hidden, ok := errors.AsType[*MapError](err); ok {
		return hidden.Evidence
	}
	return nil
}

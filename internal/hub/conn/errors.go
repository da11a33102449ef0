package conn

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// The kinds of error, which package vault/hub documents.
var (
	ErrRefused     = errors.New("the hub refuses")
	ErrNeedsLogin  = errkind.Narrower(ErrRefused, "the hub needs a login or a token")
	ErrInvalid     = errors.New("invalid request to the hub")
	ErrExists      = errors.New("the hub already has that")
	ErrUnavailable = errors.New("the hub is unavailable")
)

// An UnverifiedError refuses a hub's answer.
type UnverifiedError struct {
	Hub string
	// Evidence is the path of a file that proves the hub dishonest, or empty.
	Evidence string
	Err      error
}

func (e *UnverifiedError) Error() string {
	text := fmt.Sprintf("the answer of %s fails verification: %v", e.Hub, e.Err)
	if _, back := errors.AsType[*transparency.RollbackError](e.Err); back {
		text += fmt.Sprintf("; if it was, `oxy hub forget %s` accepts that", e.Hub)
	}
	if e.Evidence != "" {
		text += fmt.Sprintf(". The evidence is in %s, and `oxy hub evidence FILE` checks it", e.Evidence)
	}
	return text
}

// Unwrap returns the cause, [transparency.ErrUnverified] and [vault.ErrTampered].
func (e *UnverifiedError) Unwrap() []error {
	return []error{e.Err, transparency.ErrUnverified, vault.ErrTampered}
}

// Unverified refuses an answer that does not agree with its proof.
func (c *Conn) Unverified(format string, args ...any) error {
	return &UnverifiedError{Hub: c.Origin, Err: fmt.Errorf(format, args...)}
}

// failure describes a response that has a code, and needs no proof.
func (c *Conn) failure(r *wire.Response) error {
	switch message := fmt.Sprintf("%.600s", r.Message); r.Code {
	case wire.NeedsLogin:
		return errkind.New(ErrNeedsLogin, "%s: run `oxy account login %s NAME`, or `oxy account signup` if you have no account", message, c.Origin)
	case wire.Refused:
		return errkind.With(vault.ErrNotAllowed, errkind.New(ErrRefused, "the hub refuses: %s", message))
	case wire.TooOften, wire.Full:
		return errkind.New(ErrRefused, "the hub refuses: %s", message)
	case wire.Invalid, wire.TooLarge:
		return errkind.New(ErrInvalid, "the hub says: %s", message)
	case wire.Exists:
		return errkind.New(ErrExists, "the hub says: %s", message)
	case wire.OtherHub:
		return c.Unverified("its keys are not the ones that were pinned here: if its operator has replaced it, `oxy hub forget %s` drops them", c.Origin)
	default:
		return errkind.New(ErrUnavailable, "%s cannot answer: %s", c.Origin, message)
	}
}

package conn

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
)

// The kinds of error, which package vault/hub documents.
var (
	ErrRefused     = errors.New("the hub refuses")
	ErrNeedsLogin  = errkind.Narrower(ErrRefused, "the hub needs a login or a token")
	ErrInvalid     = errors.New("invalid request to the hub")
	ErrExists      = errors.New("the hub already has that")
	ErrUnavailable = errors.New("the hub is unavailable")
	ErrUnreachable = errors.New("the hub cannot be reached")
	ErrNotHub      = errors.New("the URL does not answer as a hub")
)

// Unverified refuses an answer that does not agree with its proof.
func (c *Conn) Unverified(format string, args ...any) error {
	return c.client.Unverified(c.Origin, "", fmt.Errorf(format, args...))
}

// failure describes a response that has a code, and needs no proof.
func (c *Conn) failure(r *wire.Response) error {
	switch message := fmt.Sprintf("%.600s", r.Message); r.Code {
	case wire.NeedsLogin:
		return errkind.New(ErrNeedsLogin, "%s: run `oxy account login %s NAME`, or `oxy account signup` if you have no account; an agent's machine takes a token in OXY_TOKEN instead", message, c.Origin)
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

package hub

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// Kinds of error. Test for them with [errors.Is]. A repository that does not
// exist, and one of which the key is no member, are both vault.ErrNotMember.
var (
	// ErrRefused means that the caller may not do this, or not so often.
	ErrRefused = conn.ErrRefused
	// ErrNeedsLogin means that there is no usable session or token. It also matches ErrRefused.
	ErrNeedsLogin = conn.ErrNeedsLogin
	// ErrInvalid means that an argument is malformed, or too large.
	ErrInvalid = conn.ErrInvalid
	// ErrExists means that a name is taken.
	ErrExists = conn.ErrExists
	// ErrUnavailable comes after several tries. A write may have been made all the same.
	ErrUnavailable = conn.ErrUnavailable
	// ErrUnreachable is a failure that another try would not mend: an unknown host, a certificate
	// that is not trusted, or a timeout. After a timeout, a write may have been made.
	ErrUnreachable = conn.ErrUnreachable
	// ErrNotHub means that something else answers at the URL, or that it redirects.
	ErrNotHub = conn.ErrNotHub
)

// An UnverifiedError refuses a hub's answer, of which nothing has been accepted.
type UnverifiedError struct {
	// Hub is its URL.
	Hub string
	// Evidence is the path of a file that proves the hub dishonest, or empty.
	Evidence string
	// Err is the cause.
	Err error
}

func unverified(hub, evidence string, cause error) error {
	return &UnverifiedError{hub, evidence, cause}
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

package role

import (
	"errors"
	"fmt"
)

// Kinds of error. Test for them with [errors.Is].
var (
	// ErrInvalid means that an argument is malformed, or past a limit.
	ErrInvalid = errors.New("invalid role input")
	// ErrNotFound means that there is no such role, session or handover.
	ErrNotFound = errors.New("not in the role register")
	// ErrNotAllowed means that policy or the keyring forbids the action.
	ErrNotAllowed = errors.New("not allowed for this role")
	// ErrSuperseded means that a session does not hold its role any more.
	ErrSuperseded = errors.New("the session no longer holds the role")
	// ErrUnchallenged means that nothing shows yet that a session has its encryption key.
	ErrUnchallenged = errors.New("the session has answered no challenge")
	// ErrUnverified means that a record or ticket is not what it claims to be.
	ErrUnverified = errors.New("the role record does not verify")
)

// A LostError tells a session that another was registered first.
type LostError struct {
	// Winner is the role's latest session, which the registration did not name.
	Winner Session
}

func (e *LostError) Error() string {
	return fmt.Sprintf("session %s (%s) was registered for %s first, at event %d: register again only if you mean to replace it",
		e.Winner.ID.Short(), e.Winner.Label, e.Winner.Role, e.Winner.From.Event)
}

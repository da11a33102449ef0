package oxygen

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// Kinds of error. Test for them with errors.Is.
var (
	// ErrNoRepository means that a directory is not in a workspace.
	ErrNoRepository = errors.New("not an Oxygen repository")
	// ErrNotFound means that a named bookmark, agent, change or path does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists means that a name or directory is taken.
	ErrExists = errors.New("already exists")
	// ErrInvalid means that an argument is malformed, or asks for the impossible.
	ErrInvalid = errors.New("invalid argument")
	// ErrRefused means that policy, or a key's scope or expiry, forbids the action.
	// If policy refused, the error is also a *policy.RefusedError.
	ErrRefused = errors.New("refused")
	// ErrBlocked means that other work is in the way: uncommitted files, a
	// workspace that uses a bookmark, or changes that depend on one to remove.
	ErrBlocked = errors.New("blocked")
	// ErrUnverified means that a change or its signature is not what it claims to be.
	ErrUnverified = change.ErrInvalid
	// ErrCorrupt means that stored data is damaged or missing.
	ErrCorrupt = store.ErrCorrupt
)

// A kindError adds a kind to an error, and nothing to its text.
type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

func errorf(kind error, format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), kind}
}

func withKind(kind, err error) error {
	if err == nil {
		return nil
	}
	return kindError{err, kind}
}

func isBlocked(err error) bool { return errors.Is(err, ErrBlocked) }

func isNotFound(err error) bool { return errors.Is(err, ErrNotFound) }

func isDamage(err error) bool { return errors.Is(err, ErrCorrupt) }

package oxygen

import (
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Kinds of error. Test for them with errors.Is.
var (
	// ErrNoRepository means that a directory is not in a workspace.
	ErrNoRepository = errkind.NoRepository
	// ErrNotFound means that a named bookmark, agent, change or path does not exist.
	ErrNotFound = errkind.NotFound
	// ErrExists means that a name or directory is taken.
	ErrExists = errkind.Exists
	// ErrInvalid means that an argument is malformed, or asks for the impossible.
	ErrInvalid = errkind.Invalid
	// ErrRefused means that policy, or a key's scope or expiry, forbids the action.
	// If policy refused, the error is also a *policy.RefusedError.
	ErrRefused = errkind.Refused
	// ErrBlocked means that other work is in the way: uncommitted files, a
	// workspace that uses a bookmark, or changes that depend on one to remove.
	ErrBlocked = errkind.Blocked
	// ErrUnverified means that a change or its signature is not what it claims to be.
	ErrUnverified = change.ErrInvalid
	// ErrCorrupt means that stored data is damaged or missing.
	ErrCorrupt = store.ErrCorrupt
	// ErrPartial comes with another error, when a change of keys or members has taken effect in part. The text says what is left to do.
	ErrPartial = errkind.Partial
	// ErrUnfinished means that a call has taken effect, and then failed or was cancelled
	// while it wrote the working files. The next call in that workspace writes the rest.
	ErrUnfinished = work.ErrUnfinished
)

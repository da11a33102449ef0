package work

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// HasKind reports whether err itself has been given one of this package's kinds.
func HasKind(err error) bool {
	return slices.Contains([]error{errkind.NoRepository, errkind.NotFound, errkind.Exists, errkind.Invalid, errkind.Refused, errkind.Blocked, change.ErrInvalid, store.ErrCorrupt}, errkind.Of(err))
}

// IsBlocked reports whether other work was in the way.
func IsBlocked(err error) bool { return errors.Is(err, errkind.Blocked) }

// IsNotFound reports whether something that was named does not exist.
func IsNotFound(err error) bool { return errors.Is(err, errkind.NotFound) }

// IsDamage reports whether stored data is damaged or missing.
func IsDamage(err error) bool { return errors.Is(err, store.ErrCorrupt) }

// UnlessAbsent drops the error that a file does not exist.
func UnlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// UnlessSkipped drops the errors of a file that cannot be read whole just now.
func UnlessSkipped(err error) error {
	_, skip := errors.AsType[*worktree.SkipError](err)
	if _, large := errors.AsType[*worktree.TooLargeError](err); skip || large {
		return nil
	}
	return err
}

// Exists reports whether there is a file, directory or link at a path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

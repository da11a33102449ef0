package worktree

import "github.com/oxygen-vcs/oxy/internal/atomicfile"

func temporaryName() string { return atomicfile.TemporaryName() }

func isTemporary(name string) bool { return atomicfile.IsTemporary(name) }

// removeStray removes a temporary file, unless its writer may be alive.
func (d dir) removeStray(name string) {
	locked, err := d.openDir("")
	if err != nil {
		return
	}
	defer locked.close()
	if locked.tryLockAlone() {
		_ = locked.unlink(name) // A later scan tries again.
	}
}

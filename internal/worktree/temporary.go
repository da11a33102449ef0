package worktree

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A file is written under a temporary name beside its place. The writer holds a
// shared lock on the directory, so one that nobody locks holds only strays.
const (
	temporaryPrefix = ".oxy-tmp-"
	temporaryDigits = 16
)

func temporaryName() string {
	return fmt.Sprintf("%s%0*x", temporaryPrefix, temporaryDigits, rand.Uint64())
}

func isTemporary(name string) bool {
	digits, ok := strings.CutPrefix(name, temporaryPrefix)
	return ok && len(digits) == temporaryDigits && strings.Trim(digits, "0123456789abcdef") == ""
}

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

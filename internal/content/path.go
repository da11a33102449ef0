package content

import (
	"fmt"
	"strings"
)

// Limits on a tracked path, in bytes. They are those of common file systems.
const (
	MaxPath = 4096
	MaxName = 255
)

// A PathError reports a path that may not be tracked or written.
type PathError struct {
	Path, Reason string
}

func (e *PathError) Error() string { return fmt.Sprintf("path %q %s", e.Path, e.Reason) }

// CheckPath refuses a slash-separated path that could leave a workspace or
// reach the metadata of Oxygen or git.
func CheckPath(path string) error {
	if len(path) > MaxPath {
		return &PathError{path[:64] + "...", fmt.Sprintf("is longer than %d bytes", MaxPath)}
	}
	if strings.IndexByte(path, 0) >= 0 {
		return &PathError{path, "holds a zero byte"}
	}
	for name := range strings.SplitSeq(path, "/") {
		switch {
		case name == "" || name == "." || name == "..":
			return &PathError{path, "is not a plain path inside the workspace"}
		case len(name) > MaxName:
			return &PathError{path, fmt.Sprintf("has a part longer than %d bytes", MaxName)}
		case isReserved(name):
			return &PathError{path, "has a reserved part (.oxy or .git)"}
		}
	}
	return nil
}

// isReserved reports whether some file system would take name for .oxy or .git.
func isReserved(name string) bool {
	for part := range strings.SplitSeq(name, `\`) { // a separator on NTFS
		if spellsReserved(part) {
			return true
		}
	}
	return false
}

func spellsReserved(name string) bool {
	if len(name) < len(".git") {
		return false
	}
	// HFS+ skips some invisible characters. NTFS drops trailing dots and
	// spaces, reads ":" as the start of a stream, and has short names.
	name = strings.Map(dropInvisible, name)
	name, _, _ = strings.Cut(name, ":")
	name = strings.TrimRight(name, ". ")
	for _, reserved := range [...]string{".oxy", ".git", "oxy~1", "git~1"} {
		if strings.EqualFold(name, reserved) {
			return true
		}
	}
	return false
}

func dropInvisible(r rune) rune {
	if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
		return -1
	}
	return r
}

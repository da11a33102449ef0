// Package sandbox starts programs with less access than their parent has, and
// lets them ask the parent to run something for them. It confines with
// Landlock, so only on Linux, and leaves the calling process unrestricted.
package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrUnavailable means that this system cannot confine a program.
var ErrUnavailable = errors.New("cannot confine a command here")

// A Policy says what a program may do. It may read all but Hidden, and write
// only what is listed. Paths are absolute. Those that grant are passed over if
// they do not exist, while those that deny hold for what is made later too.
type Policy struct {
	// Own is writable as a whole, wherever it lies. Nothing protected may lie in it.
	Own []string
	// Shared is writable, but for what is protected. Landlock can only grant, so in
	// a directory on the way to a protected path, no entry can be made or removed.
	Shared []string
	// InPlace lists directories, protected or not, whose files can be written but not made or removed.
	InPlace []string
	// Protected cannot be written, and neither can the links that lead to it.
	Protected []string
	// Hidden is protected, and its files cannot be read.
	Hidden []string
	// Readable makes exceptions within Hidden.
	Readable []string
}

// An OverlapError means that a protected path lies in one of [Policy.Own].
type OverlapError struct{ Own, Protected string }

func (e *OverlapError) Error() string {
	return e.Protected + " cannot be protected, because it lies in " + e.Own
}

// Within reports whether a clean path is dir, or lies below it.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator)))
	return ok && (rest == "" || rest[0] == filepath.Separator)
}

// Real follows the links in an absolute path, whose end need not exist.
func Real(path string) string {
	target, _ := trace(path)
	return target
}

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// trace is Real, and also returns where each link that it followed lies.
func trace(path string) (target string, links []string) {
	const separator = string(filepath.Separator)
	target = separator
	for rest := strings.Split(path, separator); len(rest) > 0; {
		next := filepath.Join(target, rest[0])
		rest = rest[1:]
		text, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			target = next
			continue
		}
		if filepath.IsAbs(text) {
			target = separator
		}
		links, rest = append(links, next), append(strings.Split(text, separator), rest...)
	}
	return target, links
}

// Denier returns a function that reports whether a path is protected, unless it is also in Own.
func (p Policy) Denier() func(path string) bool {
	unwritable := p.unwritable()
	return func(path string) bool {
		path = Real(path)
		return slices.ContainsFunc(unwritable, func(denied string) bool { return Within(denied, path) })
	}
}

// Check returns an [OverlapError] if the policy contradicts itself.
func (p Policy) Check() error {
	unwritable := p.unwritable()
	for _, own := range p.Own {
		own = Real(own)
		if i := slices.IndexFunc(unwritable, func(path string) bool { return Within(own, path) }); i >= 0 {
			return &OverlapError{own, unwritable[i]}
		}
	}
	return nil
}

// Reach returns some paths and the links below them, and below their targets. A key may be a link to elsewhere.
func Reach(paths ...string) []string {
	walked := map[string]bool{}
	for i := 0; i < len(paths); i++ {
		target := Real(paths[i])
		if walked[target] {
			continue
		}
		walked[target] = true
		// What the owner cannot list, the owner's programs cannot read either.
		_ = filepath.WalkDir(target, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type() == fs.ModeSymlink {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

func (p Policy) unreadable() []string { return traceAll(p.Hidden) }

func (p Policy) unwritable() []string { return traceAll(slices.Concat(p.Hidden, p.Protected)) }

// traceAll returns the real paths, and the links that lead to them.
func traceAll(paths []string) (traced []string) {
	for _, path := range paths {
		target, links := trace(path)
		traced = append(append(traced, target), links...)
	}
	return traced
}

// carve returns the paths that together cover all that root now holds, but for
// the exceptions. All of them are real paths.
func carve(root string, except []string) []string {
	var below []string
	for _, path := range except {
		if Within(path, root) {
			return nil
		}
		if Within(root, path) {
			below = append(below, path)
		}
	}
	if below == nil {
		return []string{root}
	}
	entries, _ := os.ReadDir(root) // what cannot be listed is not granted
	var paths []string
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			paths = append(paths, carve(filepath.Join(root, entry.Name()), below)...)
		}
	}
	return paths
}

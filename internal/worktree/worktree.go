// Package worktree reads and writes the files of a workspace on disk.
//
// [Tree.Scan] finds what differs from a [Baseline], [Tree.Read] and
// [Tree.Stream] read it, and [Tree.Apply] checks other files out. Paths are
// slash-separated and relative to the root. No call follows a symbolic link in
// any part of a path below the root.
package worktree

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// An Entry is a path and what it holds. The zero File means that it is absent.
type Entry struct {
	Path string
	File content.File
}

// A Baseline is an immutable set of tracked files. A call that is given one
// uses it only from the calling goroutine, and one iterator at a time.
type Baseline interface {
	// ID names the set.
	ID() string
	// Under yields the file at path or all files below it, in byte order of
	// their full paths. The path "" yields everything.
	Under(path string) iter.Seq2[Entry, error]
	// Since returns how the set differs from the earlier one called id, in any
	// order. It reports false if it does not know that one.
	Since(id string) (updates []Entry, ok bool, err error)
}

// Options configure a [Tree].
type Options struct {
	// CacheFile is where the stat cache lives: in a directory that exists and
	// is not scanned, best on the root's file system. Empty means no cache.
	CacheFile string
	// ExcludeFiles are ignore files outside the tree, which need not exist. An
	// earlier one wins, and an ignore file in the tree wins over all of them.
	ExcludeFiles []string
	// NoExecutableBit says that the file system does not keep that bit, as
	// git's core.fileMode=false does. A file then has the mode expected of it.
	NoExecutableBit bool
}

// A Tree is a directory of working files. It is safe for concurrent use, and
// holds nothing open between calls.
type Tree struct {
	root    string
	options Options
	clock   clock
	recent  recent
}

// Open returns the tree at root. It does no I/O.
func Open(root string, options Options) *Tree {
	options.NoExecutableBit = options.NoExecutableBit || !hasExecutableBit
	return &Tree{root: root, options: options, clock: clock{cacheFile: options.CacheFile}}
}

// A Reason says why a path was left alone.
type Reason string

// The reasons.
const (
	NestedRepository Reason = "nested repository"
	Special          Reason = "not a regular file" // a FIFO, socket or device
	Unreadable       Reason = "unreadable"
	Changing         Reason = "changing while read"
	BadName          Reason = "reserved or over-long name"
	Folded           Reason = "same file as another path on this file system"
	KeptUntracked    Reason = "kept untracked" // listed in ScanOptions.Untracked
)

// A Skip is a file or directory that was left alone.
type Skip struct {
	Path   string
	Reason Reason
}

// A SkipError reports a path that is [Special], [Unreadable] or [Changing].
type SkipError struct {
	Skip
	Err error // the system's error, if there was one
}

func (e *SkipError) Error() string {
	if e.Err != nil {
		return fmt.Sprintf("%q is %s: %v", e.Path, e.Reason, e.Err)
	}
	return fmt.Sprintf("%q is %s", e.Path, e.Reason)
}

func (e *SkipError) Unwrap() error { return e.Err }

func unreadable(path string, err error) error {
	return &SkipError{Skip{path, Unreadable}, err}
}

// expecting gives found the executable bit of want where the disk has none.
func (t *Tree) expecting(found, want content.File) content.File {
	if t.options.NoExecutableBit && found.Mode.IsFile() && want.Mode.IsFile() {
		found.Mode = want.Mode
	}
	return found
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

func split(path string) (dir, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}

func parentOf(path string) string {
	dir, _ := split(path)
	return dir
}

func nameOf(path string) string {
	_, name := split(path)
	return name
}

// prefixes yields "a", "a/b" and "a/b/c" for "a/b/c", and nothing for "".
func prefixes(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 1; i <= len(path); i++ {
			if (i == len(path) || path[i] == '/') && !yield(path[:i]) {
				return
			}
		}
	}
}

type pathSet map[string]bool

// covers reports whether the set holds path or a directory above it.
func (s pathSet) covers(path string) bool {
	for prefix := range prefixes(path) {
		if s[prefix] {
			return true
		}
	}
	return false
}

// firstUnder returns the first tracked file at or below path, if there is one.
func firstUnder(baseline Baseline, path string) (Entry, error) {
	for entry, err := range baseline.Under(path) {
		return entry, err
	}
	return Entry{}, nil
}

// UnlessSkipped drops the errors of a file that cannot be read whole just now.
func UnlessSkipped(err error) error {
	_, skip := errors.AsType[*SkipError](err)
	if _, large := errors.AsType[*TooLargeError](err); skip || large {
		return nil
	}
	return err
}

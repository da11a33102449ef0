// Package ignore decides which paths git's ignore rules exclude. It does no
// I/O: a caller walks down a tree and adds each ignore file with [Rules.With].
package ignore

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// FileNames are the ignore files of a directory. A later one wins.
var FileNames = [...]string{".gitignore", OwnFile}

// OwnFile is the one that git does not read.
const OwnFile = ".oxyignore"

// MaxFile is the most bytes in an ignore file. Its rules can take 50 times that in memory.
const MaxFile = 8 << 20

// ErrTooLarge marks an ignore file above MaxFile.
var ErrTooLarge = errors.New("an ignore file is too large")

// CheckSize refuses an ignore file that is too large. To go on without its rules could commit what they keep out.
func CheckSize(path string, size int64) error {
	if size > MaxFile {
		return fmt.Errorf("%w: %q has more than %d MiB", ErrTooLarge, path, MaxFile>>20)
	}
	return nil
}

// CheckText refuses rules that were saved in a form in which none of them
// applies. It is not for git's own files, which must read as they do to git.
func CheckText(path string, text []byte) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%q looks like UTF-16, so its rules cannot be read: save it as UTF-8", path)
	}
	if bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(text, "\r"), '\r') >= 0 {
		return fmt.Errorf("the lines of %q end in CR alone, so its rules cannot be read: save it with LF or CRLF", path)
	}
	return nil
}

// A Kind says whether a path is a directory. A link to one is not.
type Kind uint8

// The kinds.
const (
	File Kind = iota
	Directory
)

// Rules are the patterns of a stack of ignore files. They are immutable, and
// nil ignores nothing.
type Rules struct {
	outer    *Rules
	prefix   string // the file's directory with a final slash, or ""
	patterns []pattern

	// Each pattern is in one of these, by its index.
	literals map[literalKey]int // the last pattern of its kind
	globs    []int
}

type literalKey struct {
	text              string
	anchored, dirOnly bool
}

// With returns r overridden by the text of an ignore file that lies in dir.
// The root is "", and so is the directory of a file outside the tree.
func (r *Rules) With(dir string, text []byte) *Rules {
	patterns := parse(string(text))
	if len(patterns) == 0 {
		return r
	}
	inner := &Rules{outer: r, patterns: patterns, literals: make(map[literalKey]int, len(patterns))}
	if dir != "" {
		inner.prefix = dir + "/"
	}
	for i, p := range patterns {
		if p.glob == nil {
			inner.literals[p.literalKey] = i
		} else {
			inner.globs = append(inner.globs, i)
		}
	}
	return inner
}

// Ignores reports whether the rules exclude a slash-separated path from the
// root. It looks at that path alone: whatever lies in an excluded directory is
// excluded too, which the caller learns on the way down.
func (r *Rules) Ignores(path string, kind Kind) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; r != nil; r = r.outer {
		if relative, ok := strings.CutPrefix(path, r.prefix); ok {
			if i := r.lastMatch(relative, name, kind); i >= 0 {
				return !r.patterns[i].negated
			}
		}
	}
	return false
}

// lastMatch returns the index of the file's deciding pattern, or -1.
func (r *Rules) lastMatch(relative, name string, kind Kind) int {
	last := -1
	for _, key := range [...]literalKey{{text: name}, {text: relative, anchored: true}} {
		last = max(last, r.literal(key))
		if kind == Directory {
			key.dirOnly = true
			last = max(last, r.literal(key))
		}
	}
	for _, i := range slices.Backward(r.globs) {
		if i < last {
			break
		}
		p, subject := &r.patterns[i], name
		if p.anchored {
			subject = relative
		}
		if (kind == Directory || !p.dirOnly) && p.glob.matches(subject) {
			return i
		}
	}
	return last
}

func (r *Rules) literal(key literalKey) int {
	if i, ok := r.literals[key]; ok {
		return i
	}
	return -1
}

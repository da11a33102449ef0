package content

import (
	"iter"
	"strings"
)

// Parents yields the directories above a path, nearest first, without the root.
func Parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := strings.LastIndexByte(path, '/'); i > 0; i = strings.LastIndexByte(path[:i], '/') {
			if !yield(path[:i]) {
				return
			}
		}
	}
}

// Covers reports whether path is dir or lies below it. The empty dir is the root.
func Covers(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (dir == "" || rest == "" || rest[0] == '/')
}

// Package include gives a new workspace a copy of some of another's ignored files, such as .env.
package include

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/ignore"
)

// File lists, in the syntax of an ignore file, the ignored files that new workspaces get a copy of.
const File = ".worktreeinclude"

// An including copies files from one workspace into a new one.
type including struct {
	from, to *os.Root
	rules    *ignore.Rules
	// names holds each part of each pattern.
	names map[string]bool
}

// Copy copies the ignored files that text, the content of [File], lists. It returns the ignored paths that hold them.
func Copy(from, to string, text []byte, ignored []string) (copied []string, err error) {
	if err := cmp.Or(ignore.CheckSize(File, int64(len(text))), ignore.CheckText(File, text)); err != nil {
		return nil, err
	}
	c := including{rules: (*ignore.Rules)(nil).With("", text), names: map[string]bool{}}
	for _, name := range strings.FieldsFunc(string(text), func(r rune) bool { return strings.ContainsRune("/\r\n\ufeff", r) }) {
		c.names[name] = true
	}
	if c.from, err = os.OpenRoot(from); err != nil {
		return nil, err
	}
	defer c.from.Close()
	if c.to, err = os.OpenRoot(to); err != nil {
		return nil, err
	}
	defer c.to.Close()
	for _, name := range ignored {
		listed := false
		for parent := range content.Parents(name) {
			listed = listed || c.rules.Ignores(parent, ignore.Directory)
		}
		if some, err := c.copy(name, listed, true); err != nil {
			return nil, fmt.Errorf("cannot copy what %s lists: %w", File, err)
		} else if some {
			copied = append(copied, name)
		}
	}
	return copied, nil
}

// copy reports whether it has copied anything at or below a path. It searches an ignored
// directory only if a pattern names that, so that ".env" does not search node_modules.
func (c *including) copy(name string, listed, topmost bool) (copied bool, err error) {
	info, err := c.from.Lstat(name)
	if err != nil || content.CheckPath(name) != nil {
		return false, errkind.UnlessAbsent(err)
	}
	if !info.IsDir() {
		if !listed && !c.rules.Ignores(name, ignore.File) {
			return false, nil
		}
		return c.copyFile(name, info)
	}
	if listed = listed || c.rules.Ignores(name, ignore.Directory); topmost && !listed && !c.names[path.Base(name)] {
		return false, nil
	}
	entries, err := fs.ReadDir(c.from.FS(), name)
	for i := 0; i < len(entries) && err == nil; i++ {
		var below bool
		below, err = c.copy(name+"/"+entries[i].Name(), listed, false)
		copied = copied || below
	}
	return copied, err
}

func (c *including) copyFile(name string, info fs.FileInfo) (copied bool, err error) {
	if _, err := c.to.Lstat(name); !errors.Is(err, fs.ErrNotExist) || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
		return false, nil //nolint:nilerr // a tracked file is there or above, or this is a socket or the like
	}
	if err := c.to.MkdirAll(path.Dir(name), 0o777); err != nil {
		return false, err
	}
	if !info.Mode().IsRegular() {
		target, err := c.from.Readlink(name)
		if err == nil {
			err = c.to.Symlink(target, name)
		}
		return true, err
	}
	in, err := c.from.Open(name)
	if err != nil {
		return false, errkind.UnlessAbsent(err)
	}
	defer in.Close()
	out, err := c.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return false, err
	}
	_, err = io.Copy(out, in)
	return true, errors.Join(err, out.Close())
}

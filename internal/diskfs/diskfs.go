// Package diskfs edits a session's files in a directory, as package memfs does in memory. No link leads it outside.
package diskfs

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A Dir opens its root for each call, and so has nothing to close.
type Dir string

// FS returns the files, to read.
func (d Dir) FS() fs.FS { return readOnly(d) }

type readOnly string

func (dir readOnly) Open(name string) (fs.File, error) {
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.FS().Open(name)
}

// Write sets a file's content and mode, and makes its directories.
func (d Dir) Write(_ context.Context, name string, data []byte, mode content.Mode) error {
	return d.within(name, func(root *os.Root) error { return writeFile(root, name, data, mode) })
}

func writeFile(root *os.Root, name string, data []byte, mode content.Mode) error {
	perm := fs.FileMode(0o666)
	if mode == content.Executable {
		perm = 0o777
	}
	// Replace what cannot just be written over, and never write through a link.
	if info, err := root.Lstat(name); err == nil && !info.IsDir() && (mode == content.Symlink || !info.Mode().IsRegular() || info.Mode()&0o100 != perm&0o100) {
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	if mode == content.Symlink {
		return root.Symlink(string(data), name)
	}
	return root.WriteFile(name, data, perm)
}

// Remove deletes a file, or a directory with all that is in it.
func (d Dir) Remove(_ context.Context, name string) error {
	return d.within(".", func(root *os.Root) error {
		if _, err := root.Lstat(name); err != nil {
			return err
		}
		return root.RemoveAll(name)
	})
}

// Rename moves a file or directory, and makes the directories that it needs.
func (d Dir) Rename(_ context.Context, name, newName string) error {
	return d.within(newName, func(root *os.Root) error { return root.Rename(name, newName) })
}

// within runs fn in the directory, once the directories above a path exist.
func (d Dir) within(name string, fn func(*os.Root) error) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.FromSlash(path.Dir(name)), 0o777); err != nil {
		return err
	}
	return fn(root)
}

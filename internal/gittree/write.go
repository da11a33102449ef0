package gittree

import (
	"fmt"
	"io"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A ConflictError refuses to give git a file that has a conflict.
type ConflictError struct{ Path string }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%q has a conflict, which git cannot hold: resolve it first", e.Path)
}

// CheckResolved returns a ConflictError if a tree has a conflict.
func CheckResolved(t tree.Tree) error {
	conflicts, err := t.Conflicts()
	if len(conflicts) > 0 {
		return &ConflictError{conflicts[0].Path}
	}
	return err
}

// Send puts the difference of two trees into the commit that is being written.
func Send(w *git.Writer, from, to tree.Tree) error {
	var files []tree.Entry
	// Deletions go first, since a file may take the place of a directory.
	err := from.Diff(to, func(was, is tree.Entry) error {
		switch {
		case is.Conflicted:
			return &ConflictError{is.Path}
		case !is.Exists():
			w.Delete(is.Path)
		case is.File != was.File:
			files = append(files, is)
		}
		return nil
	})
	for i := 0; i < len(files) && err == nil; i++ {
		err = send(w, to, files[i])
	}
	return err
}

func send(w *git.Writer, t tree.Tree, e tree.Entry) error {
	if e.Mode != content.Submodule {
		return w.Put(e.Path, e.Mode, e.Size, func(out io.Writer) error { return t.Copy(out, e) })
	}
	commit, err := submodule(t, e)
	if err == nil {
		w.Link(e.Path, commit)
	}
	return err
}

func submodule(t tree.Tree, e tree.Entry) (git.ID, error) {
	name, err := t.Bytes(e)
	if err != nil {
		return "", err
	}
	commit, err := git.ParseID(name)
	if err != nil {
		return "", fmt.Errorf("submodule %q: %w", e.Path, err)
	}
	return commit, nil
}

package oxygen

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A NestedCheckoutError is the [ErrNoRepository] of a directory in another git
// checkout, such as a submodule, that lies in a workspace.
type NestedCheckoutError struct {
	// Checkout and Workspace are the two directories.
	Checkout, Workspace string
	// Worktree says that the checkout is one that `git worktree` has made.
	Worktree bool
}

func (e *NestedCheckoutError) Error() string { return (*layout.NestedCheckoutError)(e).Error() }

// Unwrap returns [ErrNoRepository].
func (*NestedCheckoutError) Unwrap() error { return ErrNoRepository }

// locate is [layout.Locate], with an error that callers can name.
func locate(dir string) (layout.Location, error) {
	at, err := layout.Locate(dir)
	if nested, ok := errors.AsType[*layout.NestedCheckoutError](err); ok {
		err = (*NestedCheckoutError)(nested)
	}
	return at, err
}

// BesideGit reports whether the workspace shares its files with a git checkout.
// What is committed in it is then an uncommitted edit to git, until it lands.
func (w *Workspace) BesideGit() bool {
	if w.space.Name != layout.RootName {
		return false
	}
	_, found := gitdir.Find(w.space.Repo.Root)
	return found
}

// WouldCommit reports whether a commit would record a file at a path, which is absolute or relative
// to the workspace's root. Its directory must exist. Nothing is staged, so ask before you write a secret there.
func (r *Repo) WouldCommit(ctx context.Context, path string) (bool, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.space.Dir, path)
	}
	dir, err := layout.ResolveDir(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return false, errkind.With(ErrNotFound, err)
	} else if err != nil {
		return false, err
	}
	rel, inside := r.space.Relative(filepath.Join(dir, filepath.Base(path)))
	files, onDisk := r.space.Files.(*worktree.Tree)
	if !inside || !onDisk {
		return false, nil
	}
	return work.View(ctx, r.space, func(k *work.Attempt) (bool, error) { return files.Takes(ctx, k.Baseline(), filepath.ToSlash(rel)) })
}

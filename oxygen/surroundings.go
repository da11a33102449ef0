package oxygen

import (
	"context"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A NestedCheckoutError is the [ErrNoRepository] of a directory in another git
// checkout, such as a submodule, that lies in a workspace.
type NestedCheckoutError = layout.NestedCheckoutError

// BesideGit reports whether the workspace shares its files with a git checkout.
// What is committed in it is then an uncommitted edit to git, until it lands.
func (w *Workspace) BesideGit() bool {
	if w.space.Name != layout.RootName {
		return false
	}
	_, found := gitdir.Find(w.space.Repo.Root)
	return found
}

// WouldCommit reports whether a commit would record a file at an absolute path, whose
// directory must exist. Nothing is staged, so ask before you write a secret there.
func (r *Repo) WouldCommit(ctx context.Context, path string) (bool, error) {
	dir, err := layout.ResolveDir(filepath.Dir(path))
	if err != nil {
		return false, err
	}
	rel, inside := r.space.Relative(filepath.Join(dir, filepath.Base(path)))
	files, onDisk := r.space.Files.(*worktree.Tree)
	if !inside || !onDisk {
		return false, nil
	}
	return work.View(ctx, r.space, func(k *work.Attempt) (bool, error) { return files.Takes(ctx, k.Baseline(), filepath.ToSlash(rel)) })
}

package gitbridge

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A Start is the git checkout in which a repository begins. It is zero if there is none.
type Start struct {
	checkout        *gitdir.Checkout
	head            gitdir.Head
	Bookmark        string
	NoExecutableBit bool
}

// FindStart looks for a git checkout at dir, and refuses a place where a repository could not work beside it.
func FindStart(ctx context.Context, dir string) (s Start, err error) {
	if dir, err = layout.ResolveDir(dir); err != nil {
		return s, errkind.UnlessAbsent(err)
	}
	found, isCheckout := gitdir.Find(dir)
	if !isCheckout {
		return s, checkNotInsideGit(ctx, dir)
	}
	if s.checkout, err = gitdir.Open(ctx, found); err != nil {
		return s, err
	}
	if s.head, err = found.Head(ctx); s.head.Branch != "" {
		s.Bookmark = bookmarkName(s.head.Branch)
	}
	s.NoExecutableBit = !s.checkout.Enabled("core.filemode", true)
	return s, errors.Join(err, checkWhole(s.checkout))
}

// checkNotInsideGit refuses a part of a git checkout, since landing there could make no commit.
func checkNotInsideGit(ctx context.Context, dir string) error {
	for top := dir; ; top = filepath.Dir(top) {
		found, isCheckout := gitdir.Find(top)
		if !isCheckout && top == filepath.Dir(top) {
			return nil
		} else if !isCheckout {
			continue
		}
		c, err := gitdir.Open(ctx, found)
		if err != nil {
			return nil //nolint:nilerr // a checkout that git will not work in is none of the user's
		}
		inside, _ := filepath.Rel(top, dir) // both are absolute
		tracked, err := c.Tracks(ctx, filepath.ToSlash(inside))
		if tracked {
			return errkind.New(errkind.Invalid, "git tracks the files here as part of %s: run `oxy init` there", top)
		}
		return err
	}
}

// Shield has git take .oxy for a repository of its own. `git clean` then
// spares it, and git run under it cannot reach a checkout around it.
func Shield(c *work.Repo) error {
	err := errors.Join(os.MkdirAll(c.Path(".git", "objects"), 0o777), os.MkdirAll(c.Path(".git", "refs"), 0o777),
		os.WriteFile(c.Path(".git", "HEAD"), []byte("ref: refs/heads/none\n"), 0o666),
		os.WriteFile(c.Path(".git", "config"), []byte("[core]\n\trepositoryformatversion = 0\n\tbare = true\n"), 0o666))
	if err != nil {
		return err
	}
	return atomicfile.SyncPaths(c.Path(), ".git/HEAD", ".git/config")
}

// Absorb records HEAD's files in the attempt that makes the repository.
func (s Start) Absorb(k *work.Attempt) error {
	if k.Checkout = s.checkout; k.Checkout == nil {
		return nil
	}
	return gitError(absorbHead(k, s.head))
}

// HasCommit is false without git, and on a branch that is yet to be born.
func (s Start) HasCommit() bool { return s.head.Commit != "" }

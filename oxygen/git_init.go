package oxygen

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/layout"
)

// A gitStart is the git checkout in which a repository begins. It is zero if there is none.
type gitStart struct {
	checkout        *gitdir.Checkout
	head            gitdir.Head
	bookmark        string
	noExecutableBit bool
}

func startInGit(ctx context.Context, dir string) (s gitStart, err error) {
	if dir, err = layout.ResolveDir(dir); err != nil {
		return s, unlessAbsent(err)
	}
	found, isCheckout := gitdir.Find(dir)
	if !isCheckout {
		return s, checkNotInsideGit(ctx, dir)
	}
	if s.checkout, err = gitdir.Open(ctx, found); err != nil {
		return s, err
	}
	if s.head, err = found.Head(ctx); s.head.Branch != "" {
		s.bookmark = bookmarkName(s.head.Branch)
	}
	s.noExecutableBit = !s.checkout.Enabled("core.filemode", true)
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
			return errorf(ErrInvalid, "git tracks the files here as part of %s: run `oxy init` there", top)
		}
		return err
	}
}

// shieldFromGit has git take .oxy for a repository of its own. `git clean` then
// spares it, and git run under it cannot reach a checkout around it.
func shieldFromGit(c *core) error {
	err := errors.Join(os.MkdirAll(c.path(".git", "objects"), 0o777), os.MkdirAll(c.path(".git", "refs"), 0o777),
		os.WriteFile(c.path(".git", "HEAD"), []byte("ref: refs/heads/none\n"), 0o666),
		os.WriteFile(c.path(".git", "config"), []byte("[core]\n\trepositoryformatversion = 0\n\tbare = true\n"), 0o666))
	if err != nil {
		return err
	}
	return atomicfile.SyncPaths(c.path(), ".git/HEAD", ".git/config")
}

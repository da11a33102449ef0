package gitbridge

import (
	"cmp"
	"context"
	"errors"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A Bridge is the [work.Git] of every repository. Outside a git checkout it does nothing.
type Bridge struct{}

// Preview implements [work.Git].
func (Bridge) Preview(k *work.Attempt) error { return preview(k) }

// KeepUp implements [work.Git].
func (Bridge) KeepUp(k *work.Attempt, manner checkout.Manner) (bool, error) { return keepUp(k, manner) }

// Plan implements [work.Git].
func (Bridge) Plan(k *work.Attempt) error { return planFollowing(k) }

// Follow implements [work.Git].
func (Bridge) Follow(k *work.Attempt) error { return follow(k) }

// FollowPrivately implements [work.Git].
func (Bridge) FollowPrivately(k *work.Attempt) error { return followPrivately(k) }

// openCheckout opens the git checkout at the repository's root. It is nil if there is none.
func openCheckout(k *work.Attempt) (_ *gitdir.Checkout, err error) {
	if k.Checkout == nil {
		if dir, found := gitdir.Find(k.Space.Repo.Root); found {
			k.Yield()
			k.Checkout, err = gitdir.Open(k.Ctx, dir)
		}
	}
	return k.Checkout, err
}

// Beside reports whether this workspace shares its files with a git checkout.
func Beside(k *work.Attempt) bool {
	if k.Record.Git == nil {
		return false
	}
	_, found := gitdir.Find(k.Space.Repo.Root)
	return found
}

// movedHead returns git's HEAD if this workspace has yet to absorb it, and otherwise nil.
func movedHead(k *work.Attempt) (*gitdir.Head, error) {
	if k.Space.Name != layout.RootName {
		return nil, nil
	}
	dir, found := gitdir.Find(k.Space.Repo.Root)
	if !found {
		return nil, nil
	}
	head, err := dir.Head(k.Ctx)
	if stand := k.Record.Git; err != nil || stand != nil && (stand.Head == head || stand.Pending != nil) {
		return nil, err
	}
	return &head, nil
}

func preview(k *work.Attempt) error {
	head, err := movedHead(k)
	if head == nil {
		return err
	}
	k.Preview = true
	return gitError(absorbHead(k, *head))
}

// keepUp finishes a move of git's that was cut short, or absorbs what
// git has done, and has the attempt begin again. A Careful one only reports whether git has moved.
func keepUp(k *work.Attempt, manner checkout.Manner) (moved bool, err error) {
	if k.Record.Git != nil && k.Record.Git.Pending != nil && manner != checkout.Careful {
		_, err := finishFollowing(k)
		return true, work.Again(err)
	}
	head, err := movedHead(k)
	if head == nil || manner == checkout.Careful {
		return head != nil, err
	}
	if err := absorbHead(k, *head); err != nil {
		return true, gitError(err)
	}
	return true, k.CommitNote("absorb git's move to " + describeHead(*head))
}

// Absorb absorbs HEAD, and the branch of a bookmark if one is named. It is for
// commands that write without the workspace's lock, and takes that only if it must.
func Absorb(ctx context.Context, w *work.Space, bookmark string) error {
	if w.Name != layout.RootName {
		return nil
	}
	if _, found := gitdir.Find(w.Repo.Root); !found {
		return nil
	}
	moved, err := work.Query(ctx, w, movedHead)
	if err == nil && (moved != nil || bookmark != "" && bookmark != w.Bookmark()) {
		_, err = work.Update(ctx, w, func(k *work.Attempt) (struct{}, error) {
			name, err := BookmarkOf(k, bookmark)
			if err == nil {
				err = AbsorbBranch(k, cmp.Or(name, k.Record.Bookmark), true)
			}
			return struct{}{}, err
		})
	}
	return err
}

func describeHead(head gitdir.Head) string {
	switch {
	case head.Commit == "":
		return head.Branch
	case head.Branch == "":
		return shortCommit(head.Commit)
	}
	return head.Branch + " at " + shortCommit(head.Commit)
}

func shortCommit(commit git.ID) string { return commit.String()[:12] }

// gitError gives errors from the work with git their kinds.
func gitError(err error) error {
	if _, conflict := errors.AsType[*gittree.ConflictError](err); conflict || errors.Is(err, gitdir.ErrInTheWay) {
		return errkind.With(errkind.Blocked, err)
	}
	if _, path := errors.AsType[*content.PathError](err); path {
		return errkind.New(errkind.Invalid, "git tracks a path that Oxygen cannot: %w; remove it with `git rm --cached`, and commit", err)
	}
	return err
}

// checkWhole refuses a checkout whose files are not what its commits hold.
func checkWhole(c *gitdir.Checkout) error {
	if c.Enabled("core.sparsecheckout", false) {
		return errkind.New(errkind.Invalid, "this is a sparse git checkout, and Oxygen would take the files that it leaves out for deleted: run `git sparse-checkout disable`")
	}
	return nil
}

// ExcludeFile returns the path of git's own ignore file for a checkout.
func ExcludeFile(root string) string {
	dir, _ := gitdir.Find(root)
	dir.Common = cmp.Or(dir.Common, dir.Git)
	return dir.ExcludeFile()
}

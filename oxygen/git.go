package oxygen

import (
	"cmp"
	"context"
	"errors"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/gittree"
)

// gitCheckout opens the git checkout at the repository's root. It is nil if there is none.
func (k *work) gitCheckout() (_ *gitdir.Checkout, err error) {
	if k.git == nil {
		if dir, found := gitdir.Find(k.ws.core.root); found {
			k.Yield()
			k.git, err = gitdir.Open(k.ctx, dir)
		}
	}
	return k.git, err
}

// besideGit reports whether this workspace shares its files with a git checkout.
func (k *work) besideGit() bool {
	if k.record.Git == nil {
		return false
	}
	_, found := gitdir.Find(k.ws.core.root)
	return found
}

// movedHead returns git's HEAD if this workspace has yet to absorb it, and otherwise nil.
func (k *work) movedHead() (*gitdir.Head, error) {
	if k.ws.name != rootName {
		return nil, nil
	}
	dir, found := gitdir.Find(k.ws.core.root)
	if !found {
		return nil, nil
	}
	head, err := dir.Head(k.ctx)
	if stand := k.record.Git; err != nil || stand != nil && (stand.Head == head || stand.Pending != nil) {
		return nil, err
	}
	return &head, nil
}

// view is query for work that only reads. It sees what has been done with git, without storing that.
func view[T any](ctx context.Context, w *Workspace, fn func(*work) (T, error)) (T, error) {
	return query(ctx, w, func(k *work) (result T, err error) {
		if err := k.previewGit(); err != nil {
			return result, err
		}
		return fn(k)
	})
}

func (k *work) previewGit() error {
	head, err := k.movedHead()
	if head == nil {
		return err
	}
	k.preview = true
	if err := k.absorbHead(*head); err != nil {
		return gitError(err)
	}
	k.ws.bookmark.Store(new(k.record.Bookmark))
	return nil
}

// keepUpWithGit finishes a move of git's that was cut short, or absorbs what
// git has done, and has the work begin again. A Careful one only reports whether git has moved.
func (k *work) keepUpWithGit(manner checkout.Manner) (moved bool, err error) {
	if k.record.Git != nil && k.record.Git.Pending != nil && manner != checkout.Careful {
		_, err := k.finishGit()
		return true, again(err)
	}
	head, err := k.movedHead()
	if head == nil || manner == checkout.Careful {
		return head != nil, err
	}
	if err := k.absorbHead(*head); err != nil {
		return true, gitError(err)
	}
	return true, k.commitNote("absorb git's move to " + describeHead(*head))
}

// absorbGit absorbs HEAD, and the branch of a bookmark if one is named. It is for
// commands that write without the workspace's lock, and takes that only if it must.
func (w *Workspace) absorbGit(ctx context.Context, bookmark string) error {
	if w.name != rootName {
		return nil
	}
	if _, found := gitdir.Find(w.core.root); !found {
		return nil
	}
	moved, err := query(ctx, w, (*work).movedHead)
	if err == nil && (moved != nil || bookmark != "" && bookmark != w.Bookmark()) {
		_, err = update(ctx, w, func(k *work) (struct{}, error) {
			name, err := k.bookmarkOf(bookmark)
			if err == nil {
				err = k.absorbBranch(cmp.Or(name, k.record.Bookmark), true)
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
		return withKind(ErrBlocked, err)
	}
	if _, path := errors.AsType[*content.PathError](err); path {
		return errorf(ErrInvalid, "git tracks a path that Oxygen cannot: %w; remove it with `git rm --cached`, and commit", err)
	}
	return err
}

// checkWhole refuses a checkout whose files are not what its commits hold.
func checkWhole(c *gitdir.Checkout) error {
	if c.Enabled("core.sparsecheckout", false) {
		return errorf(ErrInvalid, "this is a sparse git checkout, and Oxygen would take the files that it leaves out for deleted: run `git sparse-checkout disable`")
	}
	return nil
}

func gitExcludeFile(root string) string {
	dir, _ := gitdir.Find(root)
	dir.Common = cmp.Or(dir.Common, dir.Git)
	return dir.ExcludeFile()
}

package gitbridge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// planFollowing notes how git must follow an operation: to its bookmark's branch, and
// to the commits of the links that it changes. Git moves once the files have.
func planFollowing(k *work.Attempt) error {
	if !k.Locked || k.Op.Kind == oplog.Note || k.Op.Kind == oplog.Begin || !Beside(k) {
		return nil
	}
	link, err := linkOf(k, k.Record.Bookmark, k.Op.Before.Bookmark, k.Current().State)
	if err != nil {
		return err
	}
	move := gitdir.Move{From: k.Record.Git.Head, To: link.head(), Reason: k.Op.Description}
	delete(k.Record.Git.Left, k.Record.Bookmark)
	for _, e := range k.Op.Objects {
		before, after := cmp.Or(linkIn(e.Key, e.Before), &gitLink{}), cmp.Or(linkIn(e.Key, e.After), &gitLink{})
		if branch := cmp.Or(after.Branch, before.Branch); branch != "" && before.At.Commit != after.At.Commit {
			move.Refs = append(move.Refs, gitdir.BranchMove{Branch: branch, From: before.At.Commit, To: after.At.Commit})
			delete(k.Record.Git.Left, string(e.Key[1:]))
		}
	}
	if move.From == move.To && len(move.Refs) == 0 {
		return nil
	}
	c, err := openCheckout(k)
	if err == nil {
		err = reviveBranches(k, c, &move)
	}
	if err == nil {
		err = gitError(c.Check(k.Ctx, move))
	}
	// If git has been used meanwhile, the attempt absorbs that and begins again.
	if err != nil && c != nil {
		if head, unread := c.Dirs.Head(k.Ctx); unread == nil && head != move.From {
			return history.ErrStale
		}
	}
	k.Record.Git.Head, k.Record.Git.Pending = move.To, &move
	return err
}

// reviveBranches has a move make again the branches that have been deleted with git.
func reviveBranches(k *work.Attempt, c *gitdir.Checkout, move *gitdir.Move) error {
	if to := move.To; to.Branch != "" && !slices.ContainsFunc(move.Refs, func(r gitdir.BranchMove) bool { return r.Branch == to.Branch }) {
		move.Refs = append(move.Refs, gitdir.BranchMove{Branch: to.Branch, From: to.Commit, To: to.Commit})
	}
	for i := range move.Refs {
		if at, err := c.Branch(k.Ctx, move.Refs[i].Branch); err != nil {
			return err
		} else if at == "" {
			move.Refs[i].From = ""
		}
	}
	move.Refs = slices.DeleteFunc(move.Refs, func(r gitdir.BranchMove) bool { return r.From == "" && r.To == "" })
	return nil
}

// finishFollowing makes the pending move, however far an earlier try came. It returns a move that it had to give up.
func finishFollowing(k *work.Attempt) (abandoned *gitdir.Move, err error) {
	if k.Locked = true; k.Record.Git == nil || k.Record.Git.Pending == nil {
		return nil, nil
	}
	move := k.Record.Git.Pending
	k.Record.Git.Pending = nil
	c, err := openCheckout(k)
	made := c == nil
	if err == nil && c != nil {
		made, err = c.Make(k.Ctx, *move)
	}
	if err != nil {
		return nil, fmt.Errorf("git has yet to follow %q, and the next command will try again: %w", move.Reason, err)
	}
	if made {
		return nil, k.CommitRecord()
	}
	if err := abandon(k, c, *move); err != nil {
		return nil, err
	}
	k.Op.Kind = oplog.Note
	return move, k.CommitOp("note that git did not follow: " + move.Reason)
}

// follow is finishFollowing for the command that planned the move, which must not report a commit that git lacks.
func follow(k *work.Attempt) error {
	move, err := finishFollowing(k)
	if err == nil && move != nil {
		return errkind.New(errkind.Blocked, "%q is done, but git was used at the same moment and has not followed: `git status` shows what it lacks, and landing again commits that", move.Reason)
	}
	return err
}

// abandon gives up a move that git can no longer make. What its commits held is then ahead of git, for the next land.
func abandon(k *work.Attempt, c *gitdir.Checkout, move gitdir.Move) error {
	links, err := loadLinks(k)
	if err != nil {
		return err
	}
	for _, r := range move.Refs {
		name, linked := linkedBookmark(links, r.Branch)
		at, err := c.Branch(k.Ctx, r.Branch)
		if err != nil {
			return err
		}
		line, err := c.Ancestry(k.Ctx, at, mostSteps, "--first-parent")
		if err != nil {
			return err
		}
		if !linked || r.From == "" || slices.Contains(line, r.To) {
			continue
		}
		deltas, err := c.Diff(k.Ctx, r.From, r.To)
		if err != nil {
			return err
		}
		link := links[name]
		link.At.Commit = r.From
		link.At.Ahead = lists.Set(append(lists.Map(deltas, func(d git.Delta) string { return d.Path }), link.At.Ahead...))
		if err := setLink(k, name, link); err != nil {
			return err
		}
		if name == k.Record.Bookmark {
			k.Record.Git.Head = link.head()
		}
	}
	return nil
}

// CheckUndo refuses to reverse an operation that git has moved on from.
func CheckUndo(k *work.Attempt, op *oplog.Operation) error {
	if !Beside(k) {
		return nil
	}
	if on := op.After.Bookmark; on != "" && on != k.Record.Bookmark {
		return errkind.New(errkind.Blocked, "cannot undo %q: it was done on %s, and git has switched since; switch back first", op.Description, on)
	}
	movedOn := errkind.New(errkind.Blocked, "cannot undo %q: git has committed or moved since; `oxy revert` or `git revert` takes the work back", op.Description)
	for _, effect := range op.Bookmarks {
		link, err := loadLink(k, effect.Name)
		if err != nil {
			return err
		}
		if link == nil || effect.Before == nil || effect.After == nil {
			continue
		}
		if i := slices.IndexFunc(op.Objects, func(e oplog.ObjectEffect) bool { return string(e.Key) == string(gitLinkKey(effect.Name)) }); i >= 0 {
			if after := linkIn(op.Objects[i].Key, op.Objects[i].After); after != nil && after.At.Commit != link.At.Commit {
				return movedOn
			}
		} else if committed, err := gitHasCommitted(k, link.At, effect); committed || err != nil {
			return cmp.Or(err, movedOn)
		}
	}
	return nil
}

// gitHasCommitted reports whether git holds edits that an operation added to a bookmark.
func gitHasCommitted(k *work.Attempt, at gitPoint, effect oplog.BookmarkEffect) (bool, error) {
	added, err := k.Beyond(effect.After.State, effect.Before.State)
	if err != nil {
		return false, err
	}
	inGit, err := k.Members(at.State)
	if err != nil || inGit.IntersectionCardinality(history.SetOf(added)) == 0 {
		return false, err
	}
	paths, err := differing(k, effect.Before.State, effect.After.State)
	return slices.ContainsFunc(paths, func(path string) bool {
		_, ahead := slices.BinarySearch(at.Ahead, path)
		return !ahead
	}), err
}

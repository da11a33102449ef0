package gitbridge

import (
	"cmp"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// LandingPlace returns where work lands by default: on git's current branch, or else on the first bookmark.
func LandingPlace(k *work.Attempt) string {
	if Beside(k) {
		return k.Record.Bookmark
	}
	return k.Meta.Trunk
}

// A Landing is the part of a land that concerns git.
type Landing struct {
	*work.Attempt
	// From and Into are bookmarks.
	From, Into string
	// Message is for the commit. If it is empty, the changes' own make one.
	Message string
}

// OpenTarget returns where the bookmark to land on stands. Beside git, one that
// does not exist is a new branch, which starts from HEAD. So is one whose branch has been deleted.
func (l Landing) OpenTarget() (oplog.Target, error) {
	if err := AbsorbBranch(l.Attempt, l.Into, true); err != nil {
		return oplog.Target{}, err
	}
	if Beside(l.Attempt) && l.Into != l.Record.Bookmark {
		if err := l.startBranch(); err != nil {
			return oplog.Target{}, err
		}
	}
	return l.Bookmark(l.Into)
}

func (l Landing) startBranch() error {
	head, err := loadLink(l.Attempt, l.Record.Bookmark)
	if err != nil {
		return err
	}
	target, err := l.LoadBookmark(l, l.Into)
	if err != nil {
		return err
	} else if target == nil {
		if err := l.CreateBookmark(l.Into, oplog.Target{State: head.At.State}); err != nil {
			return err
		}
		_, err = newLink(l.Attempt, l.Into, head.At)
		return err
	}
	// Commits that git never had would be lost.
	link, err := loadLink(l.Attempt, l.Into)
	if link == nil || link.Branch == "" || link.At.State != target.State || len(link.At.Ahead) > 0 {
		return err
	}
	c, err := openCheckout(l.Attempt)
	if err != nil {
		return err
	}
	if at, err := c.Branch(l.Ctx, link.Branch); at != "" || err != nil {
		return err
	}
	link.At = head.At
	l.SetBookmark(l.Into, &oplog.Target{State: head.At.State, Move: target.Move})
	return setLink(l.Attempt, l.Into, link)
}

// linkOf returns a bookmark's link. One that has none gets a new branch, from the newest commit whose changes it has.
func linkOf(k *work.Attempt, bookmark, current string, state history.StateID) (*gitLink, error) {
	if link, err := loadLink(k, bookmark); link != nil || err != nil {
		return link, err
	}
	c, err := openCheckout(k)
	if err != nil {
		return nil, err
	}
	link, err := loadLink(k, current)
	if err != nil {
		return nil, err
	}
	nearest, err := nearestPoint(k, c, link.At.Commit, func(p gitPoint) (bool, error) { return k.Contains(state, p.State) })
	if err != nil {
		return nil, err
	}
	return newLink(k, bookmark, *cmp.Or(nearest, &link.At))
}

func newLink(k *work.Attempt, bookmark string, at gitPoint) (*gitLink, error) {
	c, err := openCheckout(k)
	if err != nil {
		return nil, err
	}
	if ok, err := c.IsBranchName(k.Ctx, bookmark); !ok {
		return nil, cmp.Or(err, errkind.New(errkind.Invalid, "git allows no branch to be called %q: choose another name", bookmark))
	}
	if taken, err := c.Branch(k.Ctx, bookmark); taken != "" || err != nil {
		return nil, cmp.Or(err, errkind.New(errkind.Exists, "git has a branch %q that is not this bookmark's: rename one of them", bookmark))
	}
	link := &gitLink{Branch: bookmark, At: at}
	return link, setLink(k, bookmark, link)
}

// CommitFiles stores a git commit with a state's files, but for what is held back, on top of a
// bookmark's branch. The branch moves once the attempt is committed. It returns no commit if git has those files.
func (l Landing) CommitFiles(before oplog.Target, state history.StateID) (git.ID, error) {
	if !Beside(l.Attempt) || work.IsTag(l.Into) {
		return "", nil
	}
	link, err := linkOf(l.Attempt, l.Into, l.Record.Bookmark, state)
	if err != nil {
		return "", err
	}
	held, err := l.hold(link.At, before.State)
	if err != nil {
		return "", err
	}
	message, err := l.gitMessage(link.At.State, state, held)
	if err != nil {
		return "", err
	}
	commit, err := writeCommit(l.Attempt, link.At, state, held, gitdir.Draft{Message: message})
	if err != nil {
		return "", fmt.Errorf("nothing has landed, since git cannot commit it: %w", gitError(err))
	}
	was := link.At
	if link.At = (gitPoint{commit, state, held.paths, held.unasked}); commit == was.Commit {
		return "", setLink(l.Attempt, l.Into, link)
	}
	const remembered = 8
	link.Landings = append(link.Landings[max(0, len(link.Landings)+1-remembered):], gitLanding{was, before, state})
	return commit, setLink(l.Attempt, l.Into, link)
}

// CommitLanded is [Landing.CommitFiles] for what the bookmark has gained by a signed move that git lacks.
func (l Landing) CommitLanded() (git.ID, error) {
	target := *l.Bookmarks[l.Into].After
	link, err := loadLink(l.Attempt, l.Into)
	if link == nil || !Beside(l.Attempt) {
		return "", err
	}
	if move, err := trust.LoadMove(l, target.Move); err != nil || move.State != target.State || link.At.State == target.State && len(link.At.Ahead) == 0 {
		return "", err
	}
	return l.CommitFiles(target, target.State)
}

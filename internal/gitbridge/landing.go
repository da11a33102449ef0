package gitbridge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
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
// bookmark's branch. The branch moves once the work is committed. It returns no commit if git has those files.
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

// writeCommit stores a state's files as a commit on top of a point's, unless that has them.
func writeCommit(k *work.Attempt, on gitPoint, state history.StateID, held holding, d gitdir.Draft) (git.ID, error) {
	paths, err := pathsAhead(k, on, state)
	if err != nil {
		return "", err
	}
	// Where the work touches a file that is held back, only its own edits go in.
	var shared []string
	if _, paths = partition(paths, held.paths); len(held.paths) > 0 {
		shared, err = differing(k, held.state, state)
		shared, _ = partition(shared, held.paths)
	}
	if err != nil || len(paths)+len(shared) == 0 {
		return on.Commit, err
	}
	dir, err := openCheckout(k)
	if err == nil {
		err = checkWhole(dir)
	}
	if err != nil {
		return "", err
	}
	c, err := dir.Composer(k.Ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	d.Tree, err = writeTree(k, c, on.Commit, state, lists.Set(append(paths, shared...)))
	if err == nil && len(shared) > 0 {
		var from git.ID
		if from, err = writeTree(k, c, on.Commit, held.state, lists.Set(shared)); err == nil {
			d.Tree, err = c.PickTree(k.Ctx, on.Commit, from, d.Tree)
		}
	}
	if err != nil {
		return "", err
	}
	person, err := k.Person()
	if err != nil {
		return "", err
	}
	profile, err := k.ProfileOf(person)
	if err != nil {
		return "", err
	}
	d.Parent, d.Name, d.Email = on.Commit, profile.Name, profile.Email
	k.Yield()
	return c.CommitTree(k.Ctx, d)
}

// writeTree stores the tree of a commit with a state's files at some paths.
func writeTree(k *work.Attempt, c gitdir.Composer, on git.ID, state history.StateID, paths []string) (git.ID, error) {
	entries, edits, err := gitEntries(k, state, paths)
	if err != nil {
		return "", err
	}
	k.Yield()
	return c.WriteTree(k.Ctx, on, entries, func(dir string) error { return writeFiles(k, dir, state, edits) })
}

// gitEntries returns what git is to have at some paths, and the files among them.
func gitEntries(k *work.Attempt, state history.StateID, paths []string) (entries []git.Entry, files []worktree.Update, err error) {
	t, err := k.Tree(state)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range paths {
		e, err := t.Lookup(path)
		entry := git.Entry{Path: path, File: git.File{Mode: e.Mode}}
		switch {
		case err != nil:
		case e.Conflicted:
			err = &gittree.ConflictError{Path: path}
		case e.Mode == content.Submodule:
			var name []byte
			if name, err = t.Bytes(e); err == nil {
				entry.ID, err = git.ParseID(name)
			}
		case e.Exists():
			files = append(files, worktree.Update{Path: path, To: e.File})
		}
		if err != nil {
			return nil, nil, err
		}
		entries = append(entries, entry)
	}
	return entries, files, nil
}

func writeFiles(k *work.Attempt, dir string, state history.StateID, files []worktree.Update) error {
	t, err := k.Tree(state)
	if err != nil {
		return err
	}
	surprises, err := worktree.Open(dir, worktree.Options{}).Apply(k.Ctx, files, checkout.From(t, files), worktree.ApplyOptions{Fresh: true})
	if err == nil && len(surprises) > 0 {
		err = errkind.New(errkind.Blocked, "this file system takes %q for another of the paths to commit", surprises[0].Path)
	}
	return err
}

// mostTrailers is how many changes a commit names.
const mostTrailers = 100

func isUnlisted(c *history.Change) bool { return c.SettlesOnly() && len(c.Folds) == 0 }

// gitMessage describes the changes that a commit adds, and names them and their agents in trailers.
func (l Landing) gitMessage(from, to history.StateID, held holding) (string, error) {
	numbers, err := l.Beyond(to, from)
	if err != nil {
		return "", err
	}
	changes, err := l.Changes(numbers)
	if err == nil {
		changes, err = l.leaveOut(changes, held)
	}
	if err != nil {
		return "", err
	}
	changes = slices.DeleteFunc(changes, isUnlisted)
	text := l.Message
	if text == "" && len(changes) > 0 {
		text = folding.Summary("Land", changes)
	}
	trailers, err := agentTrailers(l.Attempt, changes)
	for _, c := range changes[:min(len(changes), mostTrailers)] {
		trailers = append(trailers, git.Trailer{Key: git.ChangeKey, Value: c.ID.String()})
	}
	if work.Subject(text) == "" {
		text = "Land " + cmp.Or(l.From, l.Into)
	}
	return git.Message(text, trailers), err
}

func agentTrailers(k *work.Attempt, changes []*history.Change) (trailers []git.Trailer, err error) {
	all := &bitset.BitSet{}
	for _, c := range changes {
		sources, err := folding.Sources(k, c.Number)
		if err != nil {
			return nil, err
		}
		all.InPlaceUnion(sources.Set(uint(c.Number)))
	}
	for _, n := range history.NumbersIn(all) {
		header, err := k.Header(n)
		if err != nil {
			return nil, err
		}
		signer, err := k.SignerOf(header.Signer)
		if err != nil {
			return nil, err
		}
		agent := signer.Agent()
		for _, t := range [...]git.Trailer{{Key: git.AgentKey, Value: agent}, {Key: git.SessionKey, Value: header.Session}} {
			if agent != "" && t.Value != "" && (t.Key == git.AgentKey || t.Value != agent && !isUnasked(header)) && !slices.Contains(trailers, t) {
				trailers = append(trailers, t)
			}
		}
	}
	return trailers, nil
}

package oxygen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// landingPlace returns where work lands by default: on git's current branch, or else on the first bookmark.
func (k *work) landingPlace() string {
	if k.besideGit() {
		return k.record.Bookmark
	}
	return k.meta.Trunk
}

// openTarget returns where the bookmark to land on stands. Beside git, one that
// does not exist is a new branch, which starts from HEAD. So is one whose branch has been deleted.
func (l *landing) openTarget() (oplog.Target, error) {
	if err := l.absorbBranch(l.Into, true); err != nil {
		return oplog.Target{}, err
	}
	if l.besideGit() && l.Into != l.record.Bookmark {
		if err := l.startBranch(); err != nil {
			return oplog.Target{}, err
		}
	}
	return l.bookmark(l.Into)
}

func (l *landing) startBranch() error {
	head, err := l.link(l.record.Bookmark)
	if err != nil {
		return err
	}
	target, err := l.loadBookmark(l, l.Into)
	if err != nil {
		return err
	} else if target == nil {
		if err := l.createBookmark(l.Into, oplog.Target{State: head.At.State}); err != nil {
			return err
		}
		_, err = l.newLink(l.Into, head.At)
		return err
	}
	// Commits that git never had would be lost.
	link, err := l.link(l.Into)
	if link == nil || link.Branch == "" || link.At.State != target.State || len(link.At.Ahead) > 0 {
		return err
	}
	c, err := l.gitCheckout()
	if err != nil {
		return err
	}
	if at, err := c.Branch(l.ctx, link.Branch); at != "" || err != nil {
		return err
	}
	link.At = head.At
	l.setBookmark(l.Into, &oplog.Target{State: head.At.State, Move: target.Move})
	return l.setLink(l.Into, link)
}

// linkOf returns a bookmark's link. One that has none gets a new branch, from the newest commit whose changes it has.
func (k *work) linkOf(bookmark, current string, state history.StateID) (*gitLink, error) {
	if link, err := k.link(bookmark); link != nil || err != nil {
		return link, err
	}
	c, err := k.gitCheckout()
	if err != nil {
		return nil, err
	}
	link, err := k.link(current)
	if err != nil {
		return nil, err
	}
	nearest, err := k.nearestPoint(c, link.At.Commit, func(p gitPoint) (bool, error) { return k.contains(state, p.State) })
	if err != nil {
		return nil, err
	}
	return k.newLink(bookmark, *cmp.Or(nearest, &link.At))
}

func (k *work) newLink(bookmark string, at gitPoint) (*gitLink, error) {
	c, err := k.gitCheckout()
	if err != nil {
		return nil, err
	}
	if ok, err := c.IsBranchName(k.ctx, bookmark); !ok {
		return nil, cmp.Or(err, errorf(ErrInvalid, "git allows no branch to be called %q: choose another name", bookmark))
	}
	if taken, err := c.Branch(k.ctx, bookmark); taken != "" || err != nil {
		return nil, cmp.Or(err, errorf(ErrExists, "git has a branch %q that is not this bookmark's: rename one of them", bookmark))
	}
	link := &gitLink{Branch: bookmark, At: at}
	return link, k.setLink(bookmark, link)
}

// commitToGit stores a git commit with a state's files, but for what is held back, on top of a
// bookmark's branch. The branch moves once the work is committed. It returns no commit if git has those files.
func (l *landing) commitToGit(before oplog.Target, state history.StateID) (git.ID, error) {
	if !l.besideGit() || isTag(l.Into) {
		return "", nil
	}
	link, err := l.linkOf(l.Into, l.record.Bookmark, state)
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
	commit, err := l.writeCommit(link.At, state, held, gitdir.Draft{Message: message})
	if err != nil {
		return "", fmt.Errorf("nothing has landed, since git cannot commit it: %w", gitError(err))
	}
	was := link.At
	if link.At = (gitPoint{commit, state, held.paths, held.unasked}); commit == was.Commit {
		return "", l.setLink(l.Into, link)
	}
	const remembered = 8
	link.Landings = append(link.Landings[max(0, len(link.Landings)+1-remembered):], gitLanding{was, before, state})
	return commit, l.setLink(l.Into, link)
}

// writeCommit stores a state's files as a commit on top of a point's, unless that has them.
func (k *work) writeCommit(on gitPoint, state history.StateID, held holding, d gitdir.Draft) (git.ID, error) {
	paths, err := k.ahead(on, state)
	if err != nil {
		return "", err
	}
	// Where the work touches a file that is held back, only its own edits go in.
	var shared []string
	if _, paths = partition(paths, held.paths); len(held.paths) > 0 {
		shared, err = k.differing(held.state, state)
		shared, _ = partition(shared, held.paths)
	}
	if err != nil || len(paths)+len(shared) == 0 {
		return on.Commit, err
	}
	dir, err := k.gitCheckout()
	if err == nil {
		err = checkWhole(dir)
	}
	if err != nil {
		return "", err
	}
	c, err := dir.Composer(k.ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	d.Tree, err = k.writeTree(c, on.Commit, state, sortedSet(append(paths, shared...)))
	if err == nil && len(shared) > 0 {
		var from git.ID
		if from, err = k.writeTree(c, on.Commit, held.state, sortedSet(shared)); err == nil {
			d.Tree, err = c.PickTree(k.ctx, on.Commit, from, d.Tree)
		}
	}
	if err != nil {
		return "", err
	}
	person, err := k.person()
	if err != nil {
		return "", err
	}
	profile, err := k.profile(person)
	if err != nil {
		return "", err
	}
	d.Parent, d.Name, d.Email = on.Commit, profile.Name, profile.Email
	k.Yield()
	return c.CommitTree(k.ctx, d)
}

// writeTree stores the tree of a commit with a state's files at some paths.
func (k *work) writeTree(c gitdir.Composer, on git.ID, state history.StateID, paths []string) (git.ID, error) {
	entries, edits, err := k.gitEntries(state, paths)
	if err != nil {
		return "", err
	}
	k.Yield()
	return c.WriteTree(k.ctx, on, entries, func(dir string) error { return k.writeFiles(dir, state, edits) })
}

// gitEntries returns what git is to have at some paths, and the files among them.
func (k *work) gitEntries(state history.StateID, paths []string) (entries []git.Entry, files []worktree.Update, err error) {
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

func (k *work) writeFiles(dir string, state history.StateID, files []worktree.Update) error {
	t, err := k.Tree(state)
	if err != nil {
		return err
	}
	surprises, err := worktree.Open(dir, worktree.Options{}).Apply(k.ctx, files, checkout.From(t, files), worktree.ApplyOptions{Fresh: true})
	if err == nil && len(surprises) > 0 {
		err = errorf(ErrBlocked, "this file system takes %q for another of the paths to commit", surprises[0].Path)
	}
	return err
}

// mostTrailers is how many changes a commit names.
const mostTrailers = 100

func isUnlisted(c *history.Change) bool { return c.SettlesOnly() && len(c.Folds) == 0 }

// gitMessage describes the changes that a commit adds, and names them and their agents in trailers.
func (l *landing) gitMessage(from, to history.StateID, held holding) (string, error) {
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
		text = summarize("Land", changes)
	}
	trailers, err := l.agentTrailers(changes)
	for _, c := range changes[:min(len(changes), mostTrailers)] {
		trailers = append(trailers, git.Trailer{Key: git.ChangeKey, Value: c.ID.String()})
	}
	if subject(text) == "" {
		text = "Land " + cmp.Or(l.result.From, l.Into)
	}
	return git.Message(text, trailers), err
}

func (k *work) agentTrailers(changes []*history.Change) (trailers []git.Trailer, err error) {
	all := &bitset.BitSet{}
	for _, c := range changes {
		sources, err := k.sources(c.Number)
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
		signer, err := k.signer(header.Signer)
		if err != nil {
			return nil, err
		}
		agent := string(agentName(signer))
		for _, t := range [...]git.Trailer{{Key: git.AgentKey, Value: agent}, {Key: git.SessionKey, Value: header.Session}} {
			if agent != "" && t.Value != "" && (t.Key == git.AgentKey || t.Value != agent && !isUnasked(header)) && !slices.Contains(trailers, t) {
				trailers = append(trailers, t)
			}
		}
	}
	return trailers, nil
}

// landInGit commits to git what has landed from another workspace, which cannot.
func (l *landing) landInGit() (LandResult, error) {
	target := *l.bookmarks[l.Into].After
	link, err := l.link(l.Into)
	if link == nil || l.trial || len(l.result.Conflicts) > 0 || !l.besideGit() {
		return l.result, err
	}
	if move, err := trust.LoadMove(l, target.Move); err != nil || move.State != target.State || link.At.State == target.State && len(link.At.Ahead) == 0 {
		return l.result, err
	}
	commit, err := l.commitToGit(target, target.State)
	if commit == "" {
		return l.result, err
	}
	l.result.Landed, l.result.GitCommit = true, NullString(commit.String())
	return l.result, l.commit("commit " + l.Into + " to git")
}

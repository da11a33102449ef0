package gitbridge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// mostSteps is how many of git's latest commits become a change each. Those before share one.
const mostSteps = 64

// An absorption takes a bookmark from its link's commit to another. Wherever
// git has changed a path, git's file stands, so it never makes a conflict of its own.
type absorption struct {
	*work.Attempt
	checkout *gitdir.Checkout
	bookmark string
	link     *gitLink
	// base is the state to go on from. inFiles says that the working files were based on it.
	base    history.StateID
	inFiles bool
	// move is the bookmark's last signed one.
	move identity.ID

	files *gitFiles
	// landings are those whose work may come back, with the paths of each.
	landings []returning
}

// A step is one change to make.
type step struct {
	deltas []git.Delta
	// from and to are the commits that differ by the deltas.
	from, to git.ID
	// commit is set if the step leads to exactly its files.
	commit  git.ID
	origin  *change.Origin
	message string
	time    identity.Time
}

// run returns the state that shows the commit.
func (a *absorption) run(commit git.ID) (history.StateID, error) {
	target, err := a.LoadBookmark(a, a.bookmark)
	if err != nil {
		return a.base, err
	}
	if a.files, err = newGitFiles(a.Attempt, a.checkout); err != nil {
		return a.base, err
	}
	defer a.files.close()
	if target != nil {
		a.move = target.Move
	}
	ahead, err := pathsAhead(a.Attempt, a.link.At, a.base)
	if err != nil {
		return a.base, err
	}
	unasked, err := unaskedPaths(a.Attempt, a.link.At, a.base)
	if err != nil {
		return a.base, err
	}
	steps, ahead, err := a.plan(commit, ahead)
	if err == nil && a.Founding == nil && !a.FilesOnly && len(steps) > 0 {
		err = a.findLandings()
	}
	state := a.base
	for i := 0; i < len(steps) && err == nil; i++ {
		if state, err = a.take(state, steps[i]); len(ahead) == 0 {
			rememberPoint(a.Attempt, gitPoint{Commit: steps[i].commit, State: state})
		}
	}
	if err == nil && target != nil && target.State == a.base && len(steps) > 0 && !a.FilesOnly {
		state, err = a.takeBack(state, steps[len(steps)-1])
	}
	if err != nil {
		return state, err
	}
	if state != a.base || commit != a.link.At.Commit {
		unasked, _ = partition(unasked, ahead)
		a.link.At = gitPoint{commit, state, ahead, unasked}
	}
	if err := setLink(a.Attempt, a.bookmark, a.link); err != nil {
		return state, err
	}
	return state, a.moveBookmark(target, state)
}

func (a *absorption) moveBookmark(target *oplog.Target, state history.StateID) (err error) {
	a.Keep = append(a.Keep, state)
	moved := oplog.Target{State: state, Move: a.move}
	if target != nil {
		if state == a.base {
			return nil
		}
		// The bookmark has been moved from another workspace.
		if target.State != a.base {
			moved.State, err = merge.Union(a.Attempt, merge.Pair{Into: target.State, From: state, Description: "absorb git's commits"})
		}
	}
	a.SetBookmark(a.bookmark, &moved)
	return err
}

// plan returns the steps to a commit, and those of the paths that still differ from git's after them.
func (a *absorption) plan(commit git.ID, ahead []string) (steps []step, _ []string, err error) {
	if commit != a.link.At.Commit {
		if steps, err = a.stepsTo(commit, ahead); err != nil {
			return nil, nil, err
		}
	}
	// A path that Oxygen cannot hold is no obstacle once a later commit has removed it.
	if len(steps) > 1 && checkPaths(slices.Collect(maps.Keys(changedBy(steps...)))) != nil {
		s, err := a.leap(a.link.At.Commit, commit)
		if steps = []step{s}; err != nil {
			return nil, nil, err
		}
	}
	if err := a.files.expect(slices.AppendSeq(slices.Clone(ahead), maps.Keys(changedBy(steps...)))); err != nil {
		return nil, nil, err
	}
	changed := map[string]bool{}
	for i := range slices.Backward(steps) {
		// Of a converted file, only the last version is known in the form that it has in the checkout.
		whole := len(steps[i].deltas)
		steps[i].deltas = slices.DeleteFunc(steps[i].deltas, func(d git.Delta) bool {
			return changed[d.Path] && d.New.Mode.IsFile() && a.files.conversions[d.Path] == gitdir.OnOutput
		})
		if len(steps[i].deltas) < whole {
			steps[i].commit = ""
		}
		maps.Copy(changed, changedBy(steps[i]))
	}
	// A step after one that left a file out does not show its commit either.
	for i := 1; i < len(steps); i++ {
		if steps[i-1].commit == "" {
			steps[i].commit = ""
		}
	}
	ahead = slices.DeleteFunc(ahead, func(path string) bool { return changed[path] })
	if !a.inFiles || len(ahead) == 0 || commit == "" {
		return steps, ahead, nil
	}
	discard, ahead, err := a.discarded(commit, ahead)
	return append([]step{discard}, steps...), ahead, err
}

func changedBy(steps ...step) map[string]bool {
	paths := map[string]bool{}
	for _, s := range steps {
		for _, d := range s.deltas {
			paths[d.Path] = true
		}
	}
	return paths
}

// stepsTo makes a step of each commit if they follow the link's in a line, and otherwise one for all.
func (a *absorption) stepsTo(commit git.ID, ahead []string) (steps []step, err error) {
	from := a.link.At.Commit
	if has, err := a.checkout.Has(a.Ctx, from); err != nil {
		return nil, err
	} else if !has {
		s, err := a.replaceAll(commit, ahead)
		return []step{s}, err
	}
	var line []git.ID
	if from != "" && !a.FilesOnly {
		if line, err = a.checkout.Ancestry(a.Ctx, commit, mostSteps+1, "--first-parent", "^"+from.String()); err != nil {
			return nil, err
		}
	}
	for _, id := range slices.Backward(line) {
		c, err := a.checkout.Commit(a.Ctx, a.files.objects, id)
		if err != nil {
			return nil, err
		}
		s := step{from: from, to: id, commit: id, origin: c.Origin(), message: c.Message[:min(len(c.Message), change.MaxMessage)], time: commitTime(c)}
		switch {
		case len(c.Parents) > 0 && c.Parents[0] == from:
			s.deltas, err = a.checkout.Diff(a.Ctx, from, id)
		case len(line) > mostSteps:
			s, err = a.leap(from, id)
		default:
			s, err = a.leap(from, commit)
			return []step{s}, err
		}
		if err != nil {
			return nil, err
		}
		steps, from = append(steps, s), id
	}
	if len(steps) == 0 {
		s, err := a.leap(from, commit)
		return []step{s}, err
	}
	return steps, nil
}

func commitTime(c *git.Commit) identity.Time { return identity.Time(c.Committer.Time * 1000) }

// leap is one step for any two commits. It has no git author, since it may stand for many.
func (a *absorption) leap(from, to git.ID) (s step, err error) {
	if s.deltas, err = a.checkout.Diff(a.Ctx, from, to); err != nil || to == "" {
		s.message = "Follow git to a branch without commits"
		return s, err
	}
	c, err := a.checkout.Commit(a.Ctx, a.files.objects, to)
	if err != nil {
		return s, err
	}
	verb := "Follow git to"
	if from == "" {
		verb = "Start from git"
	}
	s.from, s.to, s.commit, s.time = from, to, to, commitTime(c)
	s.message = fmt.Sprintf("%s commit %s: %s", verb, shortCommit(to), work.Subject(c.Message))
	s.origin = &change.Origin{Commit: string(to), Author: change.Ident{Time: c.Committer.Time, Zone: c.Committer.Zone}}
	return s, nil
}

// replaceAll is the step for when git no longer has the link's commit.
func (a *absorption) replaceAll(commit git.ID, ahead []string) (step, error) {
	s, err := a.leap("", commit)
	if err != nil {
		return s, err
	}
	spared := changedBy(s)
	for _, path := range ahead {
		spared[path] = true
	}
	paths, err := differing(a.Attempt, history.StateID{}, a.base)
	for _, path := range paths {
		if !spared[path] {
			s.deltas = append(s.deltas, git.Delta{Path: path})
		}
	}
	return s, err
}

// discarded finds edits that only Oxygen had committed, and that git has since
// taken out of the working files, as a reset or a switch does. It returns the
// step that takes them back, and the other paths.
func (a *absorption) discarded(commit git.ID, ahead []string) (s step, rest []string, err error) {
	if s, err = a.leap(commit, commit); err != nil {
		return s, nil, err
	}
	s.commit, s.message = "", "Take back edits that git has removed from the working files"
	s.deltas, rest, err = a.files.restored(commit, ahead)
	return s, rest, err
}

func (a *absorption) recordStep(state history.StateID, s step) (history.StateID, error) {
	t, err := a.Tree(state)
	if err != nil {
		return state, err
	}
	count := a.Space.Repo.Counter("Reading git's files")
	draft, err := gittree.Draft(a.Ctx, t, a.files.reader(t, func() { count(len(s.deltas)) }), s.deltas)
	if err != nil {
		return state, err
	}
	r, err := a.RecordDraft(state, draft, a.signingFor(s))
	return r.State, err
}

func (a *absorption) signingFor(s step) work.Signing {
	return work.Signing{By: a.Recorder, Message: s.message, Origin: s.origin, Since: s.time}
}

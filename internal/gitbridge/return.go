package gitbridge

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// A returning is landed work that a commit may bring back, squashed or rebased.
type returning struct {
	state history.StateID
	paths []string
}

func (a *absorption) findLandings() error {
	links, err := loadLinks(a.Attempt)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		for _, landing := range slices.Backward(links[name].Landings) {
			paths, err := differing(a.Attempt, landing.Before.State, landing.State)
			if err != nil {
				return err
			}
			a.landings = append(a.landings, returning{landing.State, paths})
		}
	}
	return nil
}

// take records a step. Landed work that the step holds joins the state as the
// changes that it was, so that it does not meet a copy of itself later.
func (a *absorption) take(state history.StateID, s step) (history.StateID, error) {
	after, err := a.recordStep(state, s)
	if err != nil || len(a.landings) == 0 {
		return after, err
	}
	touched := changedBy(s)
	for _, r := range a.landings {
		if !slices.ContainsFunc(r.paths, func(path string) bool { return touched[path] }) {
			continue
		}
		with, redone, err := a.adopt(state, after, r.state, s)
		if err == nil {
			state, after = with, redone
		} else if !errors.Is(err, errkind.Blocked) && !errors.Is(err, errkind.Refused) {
			return after, err
		}
	}
	return after, nil
}

// adopt returns the states before and after a step, both with the landed work if the step brings that back.
func (a *absorption) adopt(before, after, landed history.StateID, s step) (_, _ history.StateID, err error) {
	missing, err := a.Beyond(landed, before)
	if len(missing) == 0 {
		return before, after, err
	}
	m := merge.Onto(a.bookmark, oplog.Target{State: after, Move: a.move}, landed, "work that came back through git")
	both, err := merge.Union(a.Attempt, m)
	if err != nil {
		return before, after, err
	}
	back, err := showSame(a.Attempt, both, after)
	if !back && err == nil {
		back, err = a.names(s, missing)
	}
	if !back {
		return before, after, err
	}
	m.Into = before
	with, err := merge.Union(a.Attempt, m)
	if err != nil {
		return before, after, err
	}
	redone, err := recordFilesOf(a.Attempt, after, with, a.signingFor(s))
	if err != nil {
		return before, after, err
	}
	if same, err := showSame(a.Attempt, redone, after); !same {
		return before, after, err
	}
	return with, redone, nil
}

// mostMessages is how far back trailers are looked for.
const mostMessages = 1000

// names reports whether a step's commits have the trailers of some changes.
// That tells of work that was edited in review, or merged with a conflict.
func (a *absorption) names(s step, numbers []history.Number) (bool, error) {
	if s.from == "" {
		return false, nil
	}
	messages, err := a.checkout.Messages(a.Ctx, s.to, s.from, mostMessages)
	if err != nil {
		return false, err
	}
	return a.namedIn(messages, numbers)
}

func (a *absorption) namedIn(messages string, numbers []history.Number) (bool, error) {
	if !strings.Contains(messages, git.TrailerPrefix) {
		return false, nil
	}
	changes, err := a.Changes(numbers)
	changes = slices.DeleteFunc(changes, isUnlisted)
	return len(changes) > 0 && !slices.ContainsFunc(changes[:min(len(changes), mostTrailers)], func(c *history.Change) bool {
		return !strings.Contains(messages, c.ID.String())
	}), err
}

// showSame reports whether a state has the files of another, and no conflict.
func showSame(k *work.Attempt, state, other history.StateID) (bool, error) {
	paths, err := differing(k, state, other)
	if err != nil || len(paths) > 0 {
		return false, err
	}
	conflicts, err := k.ConflictsOf(state)
	return err == nil && len(conflicts) == 0, err
}

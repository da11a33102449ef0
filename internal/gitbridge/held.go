package gitbridge

import (
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A holding is what a bookmark has that a land keeps out of its git commit.
// To the user those are uncommitted edits, or ones that they have thrown away.
type holding struct {
	// state is the bookmark's before the land.
	state history.StateID
	// paths lists all of them, and unasked those that a tool has recorded.
	paths, unasked []string
}

// isUnasked reports whether a tool recorded a change in the checkout, with no command of the user's.
func isUnasked(h history.Header) bool { return h.Session == layout.RootName }

// unaskedPaths lists the paths that a tool has recorded since git had them, and that the user has not committed after that.
func unaskedPaths(k *work.Attempt, p gitPoint, state history.StateID) ([]string, error) {
	numbers, err := k.Beyond(state, p.State)
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, path := range p.Unasked {
		found[path] = true
	}
	for _, n := range numbers {
		c, err := k.Change(n)
		if err != nil {
			return nil, err
		}
		if !isUnasked(c.Header) && (len(found) == 0 || c.Header.Session != "" || c.Origin != nil || c.SettlesOnly()) {
			continue
		}
		paths, err := pathsAround(k, c)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if found[path] = true; !isUnasked(c.Header) {
				delete(found, path)
			}
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// hold works out what stays out of the commit. Landing a bookmark on itself asks for what tools have recorded too.
func (l Landing) hold(at gitPoint, before history.StateID) (h holding, err error) {
	h.state = before
	ahead, err := pathsAhead(l.Attempt, at, before)
	if err != nil || len(ahead) == 0 {
		return h, err
	}
	if l.From != l.Into {
		if h.unasked, err = unaskedPaths(l.Attempt, at, before); err != nil {
			return h, err
		}
		h.unasked, _ = partition(h.unasked, ahead)
	}
	if h.paths = h.unasked; l.Into != l.Record.Bookmark {
		return h, nil
	}
	c, err := openCheckout(l.Attempt)
	if err != nil {
		return h, err
	}
	files, err := newGitFiles(l.Attempt, c)
	if err != nil {
		return h, err
	}
	defer files.close()
	if err := files.expect(ahead); err != nil {
		return h, err
	}
	discarded, _, err := files.restored(at.Commit, ahead)
	h.paths = lists.Set(slices.AppendSeq(slices.Clone(h.unasked), maps.Keys(changedBy(step{deltas: discarded}))))
	return h, err
}

// leaveOut drops the changes of which the commit has nothing.
func (l Landing) leaveOut(changes []*history.Change, h holding) (kept []*history.Change, err error) {
	if len(h.paths) == 0 {
		return changes, nil
	}
	before, err := l.Members(h.state)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if before.Test(uint(c.Number)) {
			paths, err := pathsAround(l.Attempt, c)
			if err != nil {
				return nil, err
			}
			if _, committed := partition(paths, h.paths); len(committed) == 0 {
				continue
			}
		}
		kept = append(kept, c)
	}
	return kept, nil
}

// pathsAround lists the paths that a change altered where it was made: both, for a rename.
func pathsAround(k *work.Attempt, c *history.Change) ([]string, error) {
	before, after, err := k.TreesAround(c)
	if err != nil {
		return nil, err
	}
	return differingPaths(before, after)
}

// partition splits paths into those that a sorted list has, and the others.
func partition(paths, sorted []string) (in, out []string) {
	for _, path := range paths {
		if _, found := slices.BinarySearch(sorted, path); found {
			in = append(in, path)
		} else {
			out = append(out, path)
		}
	}
	return in, out
}

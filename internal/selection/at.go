package selection

import (
	"cmp"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// Source finds the bookmark of the agent with this name, or else the bookmark with this name, which may be NAME@REMOTE.
func Source(k *work.Attempt, name string) (bookmark string, target oplog.Target, err error) {
	if rec, err := work.LoadRecord(k, name); err != nil {
		return "", target, err
	} else if rec != nil && rec.IsAgent() && rec.Name == name {
		name = rec.Bookmark
	}
	if found, err := k.LoadBookmark(k, name); err != nil || found != nil {
		if found != nil {
			target = *found
		}
		return name, target, err
	}
	if found, err := tracking.TargetNamed(k, name); err != nil {
		return "", target, err
	} else if found != nil {
		return name, *found, nil
	}
	return "", target, errkind.New(errkind.NotFound, "there is no agent or bookmark %q: `oxy agent list` and `oxy bookmark list` show them", name)
}

// FileAt finds a file on the current bookmark or, if at is set, in the state that it names.
func FileAt(k *work.Attempt, path, at string) (t tree.Tree, e tree.Entry, err error) {
	state, last, where := k.Current().State, change.ID{}, "on "+k.Record.Bookmark
	if at != "" {
		where = "at " + at
		if state, last, err = FindState(k, at, k.CommitView); err != nil {
			return t, e, err
		}
	}
	if t, err = k.TreeWith(state, path); err == nil {
		e, err = t.SideOf(path, last)
	}
	if err != nil || e.Exists() {
		return t, e, err
	}
	if isDir, err := t.IsDir(path); err != nil {
		return t, e, err
	} else if isDir {
		return t, e, errkind.New(errkind.Invalid, "%q is a directory: name a file", cmp.Or(path, "."))
	}
	return t, e, errkind.New(errkind.NotFound, "there is no file %q %s", path, where)
}

// StateAt returns the state of a bookmark or agent; or else a log up to the last change that a revset selects, and that change.
func StateAt(k *work.Attempt, at string) (state history.StateID, last change.ID, err error) {
	return FindState(k, at, k.CommitState)
}

// FindState is [StateAt] with the way to find an imported commit's own state.
func FindState(k *work.Attempt, at string, ofCommit func(history.Number) (history.StateID, bool, error)) (state history.StateID, last change.ID, err error) {
	if _, target, err := Source(k, at); err == nil {
		return target.State, last, nil
	}
	set, err := Choose(k, at)
	if err != nil {
		return state, last, err
	}
	if set.None() {
		return state, last, errkind.New(errkind.NotFound, "%q selects no change", at)
	}
	if only, _ := set.NextSet(0); set.Count() == 1 {
		if state, found, err := ofCommit(history.Number(only)); found || err != nil {
			return state, last, err
		}
	}
	log, err := LogWith(k, set)
	if err != nil {
		return state, last, err
	}
	place, err := k.Latest(log, func(n history.Number) bool { return set.Test(uint(n)) })
	if err != nil {
		return state, last, err
	}
	header, err := k.Header(place.Number)
	if err == nil {
		_, state, err = k.Around(place.State, place.Number)
	}
	return state, header.ID, err
}

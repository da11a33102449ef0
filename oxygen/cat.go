package oxygen

import (
	"cmp"
	"context"
	"io"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// CatOptions say which version of a file to read.
type CatOptions struct {
	// At is a bookmark, an agent, or a change. For a change, it is the file in
	// the bookmark's history up to and including that change, with each
	// conflict shown as the change's side; for an imported commit, it is that
	// commit's file. The default is the current bookmark.
	At string
}

// Cat writes a committed file's content, or a link's text, to out.
func (w *Workspace) Cat(ctx context.Context, out io.Writer, path string, options CatOptions) error {
	path, err := w.cleanPath(path)
	if err != nil {
		return err
	}
	// Writing is not part of the attempt, which may be repeated.
	var failure error
	err = w.attempt(ctx, func(k *work) error {
		if err := k.previewGit(); err != nil {
			return err
		}
		_, e, err := k.fileAt(path, options.At)
		if err == nil {
			k.Yield()
			failure = k.Copy(out, e)
		}
		return err
	})
	if err != nil {
		return err
	}
	return failure
}

func (k *work) fileAt(path, at string) (t tree.Tree, e tree.Entry, err error) {
	state, last, where := k.current().State, change.ID{}, "on "+k.record.Bookmark
	if at != "" {
		where = "at " + at
		if state, last, err = k.findState(at, k.CommitView); err != nil {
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
		return t, e, errorf(ErrInvalid, "%q is a directory: name a file", cmp.Or(path, "."))
	}
	return t, e, errorf(ErrNotFound, "there is no file %q %s", path, where)
}

// stateAt returns the state of a bookmark or agent; or else a log up to the last change that a revset selects, and that change.
func (k *work) stateAt(at string) (state history.StateID, last change.ID, err error) {
	return k.findState(at, k.CommitState)
}

func (k *work) findState(at string, ofCommit func(history.Number) (history.StateID, bool, error)) (state history.StateID, last change.ID, err error) {
	if _, target, err := k.source(at); err == nil {
		return target.State, last, nil
	}
	set, err := k.choose(at)
	if err != nil {
		return state, last, err
	}
	if set.None() {
		return state, last, errorf(ErrNotFound, "%q selects no change", at)
	}
	if only, _ := set.NextSet(0); set.Count() == 1 {
		if state, found, err := ofCommit(history.Number(only)); found || err != nil {
			return state, last, err
		}
	}
	log, err := k.logWith(set)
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

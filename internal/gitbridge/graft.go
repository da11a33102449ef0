package gitbridge

import (
	"errors"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// isAbsorbed reports whether a change follows a git checkout, and is no part of an imported history.
func isAbsorbed(c *history.Change) bool { return c.Origin != nil && !c.Origin.Whole }

// MayGraft reports whether the history of a commit can take the place of what the
// current bookmark has absorbed. Nothing else may be lost, or be built on what is.
func MayGraft(k *work.Attempt, tip git.ID, imported *bitset.BitSet) (bool, error) {
	link, err := loadLink(k, k.Record.Bookmark)
	if link == nil || !Beside(k) || link.At.Commit != tip {
		return false, err
	}
	replaced, err := k.BeyondSet(k.Current().State, imported)
	if err != nil {
		return false, err
	}
	changes, err := k.Changes(replaced)
	if err != nil || slices.ContainsFunc(changes, func(c *history.Change) bool { return !isAbsorbed(c) }) {
		return false, err
	}
	sessions, err := k.Sessions()
	return err == nil && (len(sessions) == 0 || len(replaced) == 0), err
}

// Graft puts an imported history on the current bookmark. It reports false if policy keeps what is there.
func Graft(k *work.Attempt, imported history.StateID) (bool, error) {
	bookmark, target := k.Record.Bookmark, k.Current()
	if err := k.KeepsLanded(bookmark, target, imported); err != nil {
		if errors.Is(err, errkind.Refused) {
			err = nil
		}
		return false, err
	}
	link, err := loadLink(k, bookmark)
	if err != nil {
		return false, err
	}
	if link.At.Ahead, err = pathsAhead(k, link.At, target.State); err != nil {
		return false, err
	}
	// An import holds git's blobs, and the checkout may have them converted.
	if link.At.State, err = recordFilesOf(k, target.State, imported, work.Signing{
		By: k.Recorder, Message: "Give files the form that they have in the checkout", Origin: &change.Origin{Commit: string(link.At.Commit)}, Since: k.Now,
	}); err != nil {
		return false, err
	}
	if err := setLink(k, bookmark, link); err != nil {
		return false, err
	}
	return true, k.Advance(bookmark, oplog.Target{State: link.At.State, Move: target.Move})
}

// recordFilesOf records, on a state, the files of another that need share no change with it.
func recordFilesOf(k *work.Attempt, from, onto history.StateID, s work.Signing) (history.StateID, error) {
	trees, err := k.Trees(onto, from)
	if err != nil {
		return onto, err
	}
	var deltas []git.Delta
	wanted := map[string]tree.Entry{}
	err = trees[0].Diff(trees[1], func(was, is tree.Entry) error {
		if was.File != is.File {
			deltas, wanted[is.Path] = append(deltas, git.Delta{Path: is.Path, New: git.File{Mode: is.Mode}}), is
		}
		return nil
	})
	if err != nil {
		return onto, err
	}
	draft, err := gittree.Draft(k.Ctx, trees[0], func(e git.Entry, _ string) (w tree.Working, err error) {
		w = tree.Working{Path: e.Path, Mode: e.Mode}
		if is := wanted[e.Path]; is.Size > content.TextLimit {
			w.Blob = &change.Blob{Kind: change.Binary, Size: is.Size, ID: is.ID}
		} else {
			w.Data, err = trees[1].Bytes(is)
		}
		return w, err
	}, deltas)
	if err != nil {
		return onto, err
	}
	r, err := k.RecordDraft(onto, draft, s)
	return r.State, err
}

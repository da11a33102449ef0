package oxygen

import (
	"errors"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// isAbsorbed reports whether a change follows a git checkout, and is no part of an imported history.
func isAbsorbed(c *history.Change) bool { return c.Origin != nil && !c.Origin.Whole }

// mayGraft reports whether the history of a commit can take the place of what the
// current bookmark has absorbed. Nothing else may be lost, or be built on what is.
func (k *work) mayGraft(tip git.ID, imported *bitset.BitSet) (bool, error) {
	link, err := k.link(k.record.Bookmark)
	if link == nil || !k.besideGit() || link.At.Commit != tip {
		return false, err
	}
	replaced, err := k.BeyondSet(k.current().State, imported)
	if err != nil {
		return false, err
	}
	changes, err := k.Changes(replaced)
	if err != nil || slices.ContainsFunc(changes, func(c *history.Change) bool { return !isAbsorbed(c) }) {
		return false, err
	}
	sessions, err := k.sessions()
	return err == nil && (len(sessions) == 0 || len(replaced) == 0), err
}

// graft puts an imported history on the current bookmark. It reports false if policy keeps what is there.
func (k *work) graft(imported history.StateID) (bool, error) {
	bookmark, target := k.record.Bookmark, k.current()
	if err := k.keepsLanded(bookmark, target, imported); err != nil {
		if errors.Is(err, ErrRefused) {
			err = nil
		}
		return false, err
	}
	link, err := k.link(bookmark)
	if err != nil {
		return false, err
	}
	if link.At.Ahead, err = k.ahead(link.At, target.State); err != nil {
		return false, err
	}
	// An import holds git's blobs, and the checkout may have them converted.
	if link.At.State, err = k.recordFilesOf(target.State, imported, signing{
		by: k.recorder, message: "Give files the form that they have in the checkout", origin: &change.Origin{Commit: string(link.At.Commit)}, since: k.now,
	}); err != nil {
		return false, err
	}
	if err := k.setLink(bookmark, link); err != nil {
		return false, err
	}
	return true, k.advance(bookmark, oplog.Target{State: link.At.State, Move: target.Move})
}

// recordFilesOf records, on a state, the files of another that need share no change with it.
func (k *work) recordFilesOf(from, onto history.StateID, s signing) (history.StateID, error) {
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
	draft, err := gittree.Draft(k.ctx, trees[0], func(e git.Entry) (w tree.Working, err error) {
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
	r, err := k.recordDraft(onto, draft, s)
	return r.state, err
}

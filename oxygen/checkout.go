package oxygen

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

func (k *work) baseline() checkout.Baseline {
	return checkout.Baseline{History: k.History, State: k.record.State}
}

func (k *work) newMove(files checkout.Files, from, to history.StateID, edits []checkout.Edit) (*checkout.Move, error) {
	trees, err := k.Trees(from, to)
	if err != nil {
		return nil, err
	}
	move, err := checkout.New(files, trees[0], trees[1], edits)
	move.Progress = k.ws.core.counter("Writing files")
	return move, err
}

// planCheckout bases the workspace on another state. The files follow once
// the work is committed; the uncommitted edits that they touch are saved with it.
func (k *work) planCheckout(to history.StateID, edits []checkout.Edit, manner checkout.Manner) error {
	move, err := k.newMove(k.ws.files, k.record.State, to, edits)
	if err != nil {
		return err
	}
	return k.planMove(move, to, manner)
}

func (k *work) planMove(move *checkout.Move, to history.StateID, manner checkout.Manner) error {
	// A file that is given a version of its own is no longer in dispute.
	for _, e := range move.Edits() {
		k.record.Disputed = slices.DeleteFunc(k.record.Disputed, func(path string) bool { return path == e.Path })
	}
	move.Marked = k.record.Marked
	if _, err := move.Plan(k.ctx, manner); err != nil {
		if _, blocked := errors.AsType[*checkout.BlockedError](err); blocked {
			return withKind(ErrBlocked, err)
		}
		return k.ws.checkDir(err)
	}
	// What was ignored must not be committed just because its rule goes.
	if move.ChangesIgnoreRules() {
		ignored, err := k.ws.files.Ignored(k.ctx, k.baseline())
		if err != nil {
			return err
		}
		k.keepUntracked(ignored)
	}
	k.note(move, k.record.State)
	k.record.State = to
	return nil
}

// note puts a planned move in the workspace's record and in the operation.
func (k *work) note(move *checkout.Move, from history.StateID) {
	edits := move.Edits()
	if k.carried, k.record.Pending = move, nil; !move.Idle() {
		k.record.Pending = &pendingCheckout{From: from, Edits: edits}
	}
	k.keepUntracked(move.Aside)
	k.record.Disputed = sortedSet(slices.Concat(k.record.Disputed, move.Disputed))
	k.op.Saved = convert(edits, func(e checkout.Edit) oplog.SavedFile {
		k.record.mark(e.Path, e.Markers...)
		return oplog.SavedFile{Path: e.Path, Before: savedFile(e.Before), After: savedFile(e.After), Markers: e.Markers}
	})
}

func savedFile(f content.File) oplog.File {
	return oplog.File{Mode: uint8(f.Mode), Size: f.Size, ID: f.ID}
}

func workingFile(f oplog.File) content.File {
	return content.File{Mode: content.Mode(f.Mode), Size: f.Size, ID: f.ID}
}

func (k *work) keepUntracked(paths []string) {
	k.record.Untracked = sortedSet(append(k.record.Untracked, paths...))
}

func sortedSet[T int | string | Path](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}

// finishCheckout writes the files of a pending checkout, however far an earlier try came.
func (k *work) finishCheckout() error {
	pending := k.record.Pending
	if k.locked = true; pending == nil {
		return nil
	} else if pending.Archived {
		return k.unarchive()
	}
	move, err := k.newMove(k.ws.files, pending.From, k.record.State, pending.Edits)
	if err != nil {
		return err
	}
	done, err := move.Apply(k.ctx, worktree.ApplyOptions{})
	if err == nil && !done {
		move.Resumed, move.Marked = true, k.record.Marked
		_, err = move.Plan(k.ctx, checkout.Insistent)
	} else if err == nil {
		err = k.ws.syncFiles(move)
	}
	if err != nil {
		// If this fails too, the next command merges more than it needs to, and loses nothing.
		_ = k.ws.attempt(context.WithoutCancel(k.ctx), (*work).noteProgress)
		return k.ws.checkDir(fmt.Errorf("the files are not all written, and the next command will try again: %w", err))
	}
	if pending.Seed {
		k.ws.seeded.Store(true)
		return nil
	}
	if !done {
		k.note(move, pending.From)
		return k.commitNote("save edits made during a checkout")
	}
	if k.record.Pending = nil; move.ChangesIgnoreRules() && len(k.record.Untracked) > 0 {
		ignored, err := k.ws.files.Ignored(k.ctx, k.baseline())
		if err != nil {
			return err
		}
		k.record.Untracked = slices.DeleteFunc(k.record.Untracked, func(p string) bool {
			_, still := slices.BinarySearch(ignored, p)
			return still
		})
	}
	return k.save(nil)
}

// noteProgress takes the files that have been written out of a pending checkout.
func (k *work) noteProgress() error {
	pending := k.record.Pending
	if k.locked = true; pending == nil || pending.Seed {
		return nil
	}
	move, err := k.newMove(k.ws.files, pending.From, k.record.State, pending.Edits)
	if err == nil {
		err = k.ws.syncFiles(move)
	}
	if err == nil {
		err = move.Skip(k.ctx)
	}
	if err != nil {
		return err
	}
	pending.Edits = move.Edits()
	return k.save(nil)
}

// commitNote saves edits in the log, and has the work begin again.
func (k *work) commitNote(description string) error {
	k.op.Kind = oplog.Note
	return again(k.commit(description))
}

// again turns the success of a preparatory step into the request to begin again.
func again(err error) error {
	if err == nil {
		return history.ErrStale
	}
	return err
}

// catchUp brings the files to the workspace's bookmark, and then has the work
// begin again. A Careful one gives up rather than rewrite an uncommitted edit.
func (k *work) catchUp(manner checkout.Manner) error {
	if !k.locked {
		return nil
	}
	if k.record.Pending != nil {
		return again(k.finishCheckout())
	} else if k.record.mayHaveLostFiles() {
		return k.mendFiles()
	}
	// Files that git has moved are no longer based on the recorded state.
	if moved, err := k.keepUpWithGit(manner); moved || err != nil || !k.behind() {
		return err
	}
	before := *k.record
	before.Marked = maps.Clone(before.Marked)
	err := k.planCheckout(k.current().State, nil, manner)
	switch {
	case manner == checkout.Careful && (errors.Is(err, ErrBlocked) || len(k.op.Saved) > 0):
		*k.record, k.carried = before, nil
		return nil
	case err != nil:
		return err
	case len(k.op.Saved) > 0 || len(k.carried.Aside) > 0:
		return k.commitNote("catch up with " + k.record.Bookmark)
	}
	return again(k.save(nil))
}

// advance moves a bookmark to a state, and the files with it if it is the workspace's own.
func (k *work) advance(bookmark string, target oplog.Target) error {
	if k.setBookmark(bookmark, &target); bookmark != k.record.Bookmark {
		return nil
	}
	return k.planCheckout(target.State, nil, checkout.Careful)
}

// unmerged lists the uncommitted edits that the checkout could not merge.
func (k *work) unmerged() []Path {
	if k.carried == nil {
		return []Path{}
	}
	return toPaths(k.carried.Conflicts)
}

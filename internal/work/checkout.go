package work

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// Baseline returns what the working files are compared with.
func (k *Attempt) Baseline() checkout.Baseline {
	return checkout.Baseline{History: k.History, State: k.Record.State}
}

// NewMove prepares to take files from one state to another, with edits on top.
func (k *Attempt) NewMove(files checkout.Files, from, to history.StateID, edits []checkout.Edit) (*checkout.Move, error) {
	trees, err := k.Trees(from, to)
	if err != nil {
		return nil, err
	}
	move, err := checkout.New(files, trees[0], trees[1], edits)
	if move.Progress = k.Space.Repo.Counter("Writing files"); files == k.Space.Files {
		move.HasCRLF = func(committed []tree.Entry) (map[string]content.File, error) {
			return k.Space.Repo.Git.GaveCRLF(k, committed)
		}
	}
	return move, err
}

// PlanCheckout bases the workspace on another state. The files follow once
// the attempt is committed; the uncommitted edits that they touch are saved with it.
func (k *Attempt) PlanCheckout(to history.StateID, edits []checkout.Edit, manner checkout.Manner) error {
	move, err := k.NewMove(k.Space.Files, k.Record.State, to, edits)
	if err != nil {
		return err
	}
	return k.PlanMove(move, to, manner)
}

// PlanMove is [Attempt.PlanCheckout] for a move that has been prepared.
func (k *Attempt) PlanMove(move *checkout.Move, to history.StateID, manner checkout.Manner) error {
	// A file that is given a version of its own is no longer in dispute.
	for _, e := range move.Edits() {
		k.Record.Disputed = slices.DeleteFunc(k.Record.Disputed, func(path string) bool { return path == e.Path })
	}
	move.Marked = k.Record.Marked
	if _, err := move.Plan(k.Ctx, manner); err != nil {
		if _, blocked := errors.AsType[*checkout.BlockedError](err); blocked {
			return errkind.With(errkind.Blocked, err)
		}
		return k.Space.CheckDir(err)
	}
	// What was ignored must not be committed just because its rule goes.
	if move.ChangesIgnoreRules() {
		ignored, err := k.Space.Files.Ignored(k.Ctx, k.Baseline())
		if err != nil {
			return err
		}
		k.keepUntracked(ignored)
	}
	k.note(move, k.Record.State)
	k.Record.State = to
	return nil
}

// note puts a planned move in the workspace's record and in the operation.
func (k *Attempt) note(move *checkout.Move, from history.StateID) {
	edits := move.Edits()
	if k.Carried, k.Record.Pending = move, nil; !move.Idle() {
		k.Record.Pending = &PendingCheckout{From: from, Edits: edits}
	}
	k.keepUntracked(move.Aside)
	k.Record.Disputed = lists.Set(slices.Concat(k.Record.Disputed, move.Disputed))
	k.Op.Saved = lists.Map(edits, func(e checkout.Edit) oplog.SavedFile {
		k.Record.Mark(e.Path, e.Markers...)
		return oplog.SavedFile{Path: e.Path, Before: savedFile(e.Before), After: savedFile(e.After), Markers: e.Markers}
	})
}

func savedFile(f content.File) oplog.File {
	return oplog.File{Mode: uint8(f.Mode), Size: f.Size, ID: f.ID}
}

// WorkingFile describes a file that an operation has saved.
func WorkingFile(f oplog.File) content.File {
	return content.File{Mode: content.Mode(f.Mode), Size: f.Size, ID: f.ID}
}

func (k *Attempt) keepUntracked(paths []string) {
	k.Record.Untracked = lists.Set(append(k.Record.Untracked, paths...))
}

// FinishCheckout writes the files of a pending checkout, however far an earlier try came.
func (k *Attempt) FinishCheckout() error {
	pending := k.Record.Pending
	if k.Locked = true; pending == nil {
		return nil
	} else if pending.Archived {
		return k.Space.Repo.Unarchive(k)
	}
	move, err := k.NewMove(k.Space.Files, pending.From, k.Record.State, pending.Edits)
	if err != nil {
		return err
	}
	done, err := move.Apply(k.Ctx, worktree.ApplyOptions{})
	if err == nil && !done {
		move.Resumed, move.Marked = true, k.Record.Marked
		_, err = move.Plan(k.Ctx, checkout.Insistent)
	} else if err == nil {
		err = k.Space.syncFiles(move)
	}
	if err != nil {
		// If this fails too, the next command merges more than it needs to, and loses nothing.
		_ = k.Space.Try(context.WithoutCancel(k.Ctx), (*Attempt).noteProgress)
		return k.Space.CheckDir(fmt.Errorf("the files are not all written, and the next command will try again: %w", err))
	}
	if pending.Seed {
		k.Space.seeded.Store(true)
		return nil
	}
	if !done {
		k.note(move, pending.From)
		return k.CommitNote("save edits made during a checkout")
	}
	if k.Record.Pending = nil; move.ChangesIgnoreRules() && len(k.Record.Untracked) > 0 {
		ignored, err := k.Space.Files.Ignored(k.Ctx, k.Baseline())
		if err != nil {
			return err
		}
		k.Record.Untracked = slices.DeleteFunc(k.Record.Untracked, func(p string) bool {
			_, still := slices.BinarySearch(ignored, p)
			return still
		})
	}
	return k.CommitRecord()
}

// noteProgress takes the files that have been written out of a pending checkout.
func (k *Attempt) noteProgress() error {
	pending := k.Record.Pending
	if k.Locked = true; pending == nil || pending.Seed {
		return nil
	}
	move, err := k.NewMove(k.Space.Files, pending.From, k.Record.State, pending.Edits)
	if err == nil {
		err = k.Space.syncFiles(move)
	}
	if err == nil {
		err = move.Skip(k.Ctx)
	}
	if err != nil {
		return err
	}
	pending.Edits = move.Edits()
	return k.CommitRecord()
}

// catchUp brings the files to the workspace's bookmark, and then has the attempt
// begin again. A Careful one gives up rather than rewrite an uncommitted edit.
func (k *Attempt) catchUp(manner checkout.Manner) error {
	if !k.Locked {
		return nil
	}
	if k.Record.Pending != nil {
		return Again(k.FinishCheckout())
	} else if k.Record.MayHaveLostFiles() {
		return k.MendFiles()
	}
	// Files that git has moved are no longer based on the recorded state.
	if moved, err := k.Space.Repo.Git.KeepUp(k, manner); moved || err != nil || !k.Behind() {
		return err
	}
	before := *k.Record
	before.Marked = maps.Clone(before.Marked)
	move, err := k.NewMove(k.Space.Files, k.Record.State, k.Current().State, nil)
	if err == nil {
		move.Final = true
		err = k.PlanMove(move, k.Current().State, manner)
	}
	switch {
	case manner == checkout.Careful && (errors.Is(err, errkind.Blocked) || len(k.Op.Saved) > 0):
		*k.Record, k.Carried = before, nil
		return nil
	case err != nil:
		return err
	case len(k.Op.Saved) > 0 || len(k.Carried.Aside) > 0:
		return k.CommitNote("catch up with " + k.Record.Bookmark)
	}
	return Again(k.CommitRecord())
}

// Advance moves a bookmark to a state, and the files with it if it is the workspace's own.
func (k *Attempt) Advance(bookmark string, target oplog.Target) error {
	if k.SetBookmark(bookmark, &target); bookmark != k.Record.Bookmark {
		return nil
	}
	return k.PlanCheckout(target.State, nil, checkout.Careful)
}

// UndoEdit returns the edit that reverses one which an operation has saved.
func UndoEdit(s oplog.SavedFile) checkout.Edit {
	return checkout.Edit{Path: s.Path, Before: WorkingFile(s.After), After: WorkingFile(s.Before), Markers: s.Markers}
}

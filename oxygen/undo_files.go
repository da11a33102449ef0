package oxygen

import (
	"cmp"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// reverseFiles plans the working files' way back.
func reverseFiles(k *work.Attempt, ops []*oplog.Operation, to history.StateID, how reversing) error {
	switch files := ops[0].Files; {
	case !how.rewinds && files == oplog.Recorded:
		return withdrawCommit(k, to)
	case !how.rewinds && files == oplog.Withdrawn:
		k.Op.Files = oplog.Recorded
		return k.PlanCheckout(to, nil, checkout.Sparing)
	}
	move, err := k.NewMove(k.Space.Files, k.Record.State, to, nil)
	if err != nil {
		return err
	}
	saved, err := savedEdits(k, ops)
	if err != nil {
		return err
	}
	target, err := k.Tree(to)
	if err != nil {
		return err
	}
	for _, s := range saved {
		then, err := s.From.Lookup(s.Path)
		now, nowErr := target.Lookup(s.Path)
		if err = cmp.Or(err, nowErr); err != nil {
			return err
		}
		// An edit of a version that came after the operation to return to has no place there. Redo leads back to it.
		if len(ops) == 1 || then.File == now.File {
			if err := move.Reverse(s); err != nil {
				return err
			}
		}
	}
	return k.PlanMove(move, to, checkout.Careful)
}

// savedEdits returns, for each path, what it held before the oldest of the
// operations that saved it, and after the newest.
func savedEdits(k *work.Attempt, ops []*oplog.Operation) (map[string]checkout.Saved, error) {
	saved := map[string]checkout.Saved{}
	for _, op := range ops {
		if len(op.Saved) == 0 {
			continue
		}
		trees, err := k.Trees(op.Before.State, op.After.State)
		if err != nil {
			return nil, err
		}
		for _, file := range op.Saved {
			s, seen := saved[file.Path]
			if !seen {
				s.Path, s.After, s.To = file.Path, work.WorkingFile(file.After), trees[1]
			}
			s.Before, s.From, s.Markers = work.WorkingFile(file.Before), trees[0], append(s.Markers, file.Markers...)
			s.Undid = op.Kind == oplog.Undo
			saved[file.Path] = s
		}
	}
	return saved, nil
}

// withdrawCommit bases the workspace on another state, and leaves the files as they
// are. Markers that only the old state knew of must not pass for content.
func withdrawCommit(k *work.Attempt, to history.StateID) error {
	trees, err := k.Trees(k.Record.State, to)
	if err != nil {
		return err
	}
	k.Op.Files, k.Record.State = oplog.Withdrawn, to
	return trees[0].Diff(trees[1], func(was, is tree.Entry) error {
		if was.Markers > 0 && was.Markers != is.Markers {
			k.Record.Mark(was.Path, was.Markers)
		}
		return nil
	})
}

package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// A MergeResult says what a merge brought.
type MergeResult struct {
	// Added lists the changes that the bookmark gained, oldest first. The last
	// may be a new one, which settles edits that met and merged as text.
	Added []ChangeID `json:"added"`
	// Conflicts are all that the bookmark now has.
	Conflicts []Conflict `json:"conflicts"`
	// Unmerged lists files whose uncommitted edits clash with what came in. Text
	// holds both, between markers; anything else stays as it was edited.
	Unmerged []Path `json:"unmerged"`
}

// MergeOptions adjust [Workspace.Merge]. There are none yet.
type MergeOptions struct{}

// Merge adds the changes of a bookmark, or of the agent with that name, to the
// current bookmark. Conflicts become part of the result; they do not stop it.
func (w *Workspace) Merge(ctx context.Context, source string, _ MergeOptions) (MergeResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (MergeResult, error) {
		source, err := gitbridge.AbsorbSource(k, source, true)
		if err != nil {
			return MergeResult{}, err
		}
		name, from, err := selection.Source(k, source)
		if err != nil {
			return MergeResult{}, err
		}
		m := merge.Onto(k.Record.Bookmark, k.Current(), from.State, "merge "+name)
		if m.From, err = gitbridge.OwnWork(k, source, k.Record.Bookmark, m); err != nil {
			return MergeResult{}, err
		}
		return commitMerge(k, m)
	})
}

// commitMerge commits a union into the current bookmark.
func commitMerge(k *work.Attempt, m merge.Pair) (result MergeResult, err error) {
	if err := k.MayPoint(k.Record.Bookmark); err != nil {
		return result, err
	}
	state, err := merge.Union(k, m)
	if err != nil {
		return result, err
	}
	return moveTo(k, state, m.Description)
}

// moveTo commits the move of the current bookmark to a state, and reports what that adds.
func moveTo(k *work.Attempt, state history.StateID, description string) (result MergeResult, err error) {
	before := k.Current()
	if result, err = describeMove(k, before.State, state); err != nil || state == before.State {
		return result, err
	}
	if err := k.KeepsLanded(k.Record.Bookmark, before, state); err != nil {
		return result, err
	}
	if err := k.Advance(k.Record.Bookmark, oplog.Target{State: state, Move: before.Move}); err != nil {
		return result, err
	}
	result.Unmerged = unmergedPaths(k)
	return result, k.CommitOp(description)
}

func describeMove(k *work.Attempt, from, to history.StateID) (result MergeResult, err error) {
	result.Unmerged = []Path{}
	added, err := k.Beyond(to, from)
	if err == nil {
		result.Added, err = idsOf(k, added)
	}
	if err == nil {
		result.Conflicts, err = conflictsAt(k, to)
	}
	return result, err
}

// idsOf names changes. It leaves out a trial's own, which will have other IDs when they are signed.
func idsOf(k *work.Attempt, numbers []history.Number) ([]ChangeID, error) {
	if k.Trial {
		numbers = slices.DeleteFunc(slices.Clone(numbers), k.IsNew)
	}
	ids, err := k.IDs(numbers)
	return changeIDs(ids), err
}

// unmergedPaths lists the uncommitted edits that the checkout could not merge.
func unmergedPaths(k *work.Attempt) []Path {
	if k.Carried == nil {
		return []Path{}
	}
	return toPaths(k.Carried.Conflicts)
}

package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/history"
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
	return update(ctx, w, func(k *work) (MergeResult, error) {
		source, err := k.absorbSource(source, true)
		if err != nil {
			return MergeResult{}, err
		}
		name, from, err := k.source(source)
		if err != nil {
			return MergeResult{}, err
		}
		m := merging{into: k.current().State, from: from.State, description: "merge " + name}
		if m.from, err = k.ownWork(source, k.record.Bookmark, m); err != nil {
			return MergeResult{}, err
		}
		return k.merge(m)
	})
}

// source finds the bookmark of the agent with this name, or else the bookmark with this name, which may be NAME@REMOTE.
func (k *work) source(name string) (bookmark string, target oplog.Target, err error) {
	if rec, err := loadWorkspace(k, name); err != nil {
		return "", target, err
	} else if rec != nil && rec.isAgent() && rec.Name == name {
		name = rec.Bookmark
	}
	if found, err := k.loadBookmark(k, name); err != nil || found != nil {
		if found != nil {
			target = *found
		}
		return name, target, err
	}
	if found, err := k.remoteTarget(cutRemote(name)); err != nil {
		return "", target, err
	} else if found != nil {
		return name, *found, nil
	}
	return "", target, errorf(ErrNotFound, "there is no agent or bookmark %q: `oxy agent list` and `oxy bookmark list` show them", name)
}

// merging describes one union of two states.
type merging struct {
	into, from  history.StateID
	description string
	// theirsStands says whose change is kept when both states have folded the same work.
	theirsStands bool
}

// merge commits a union into the current bookmark.
func (k *work) merge(m merging) (result MergeResult, err error) {
	if err := k.mayPoint(k.record.Bookmark); err != nil {
		return result, err
	}
	m.into = k.current().State
	state, err := k.union(m)
	if err != nil {
		return result, err
	}
	return k.moveTo(state, m.description)
}

// moveTo commits the move of the current bookmark to a state, and reports what that adds.
func (k *work) moveTo(state history.StateID, description string) (result MergeResult, err error) {
	before := k.current()
	if result, err = k.describeMove(before.State, state); err != nil || state == before.State {
		return result, err
	}
	if err := k.keepsLanded(k.record.Bookmark, before, state); err != nil {
		return result, err
	}
	if err := k.advance(k.record.Bookmark, oplog.Target{State: state, Move: before.Move}); err != nil {
		return result, err
	}
	result.Unmerged = k.unmerged()
	return result, k.commit(description)
}

func (k *work) describeMove(from, to history.StateID) (result MergeResult, err error) {
	result.Unmerged = []Path{}
	added, err := k.Beyond(to, from)
	if err == nil {
		result.Added, err = k.changeIDs(added)
	}
	if err == nil {
		result.Conflicts, err = k.conflicts(to)
	}
	return result, err
}

// changeIDs names changes. It leaves out a trial's own, which will have other IDs when they are signed.
func (k *work) changeIDs(numbers []history.Number) ([]ChangeID, error) {
	if k.trial {
		numbers = slices.DeleteFunc(slices.Clone(numbers), k.IsNew)
	}
	ids, err := k.IDs(numbers)
	return changeIDs(ids), err
}

// union returns the state with the changes of both, in which what merges as text is settled.
func (k *work) union(m merging) (history.StateID, error) {
	into, from, err := k.reconcileFolds(m)
	if err != nil {
		return into, err
	}
	missing, err := k.Beyond(from, into)
	if err != nil || len(missing) == 0 && into == m.into {
		return m.into, err
	}
	state, err := k.Absorb(into, from, missing)
	if err != nil {
		return state, err
	}
	return k.settle(state, m.description)
}

func (k *work) settle(state history.StateID, description string) (history.StateID, error) {
	t, err := k.Tree(state)
	if err != nil {
		return state, err
	}
	draft, err := t.Settle()
	if err != nil {
		return state, err
	}
	r, err := k.recordDraft(state, draft, signing{by: k.recorder, message: "Settle edits that met in: " + description})
	return r.state, err
}

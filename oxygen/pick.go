package oxygen

import (
	"context"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// PickOptions adjust a pick.
type PickOptions struct {
	// DryRun says what would come and why, and changes nothing.
	DryRun bool
}

// A PickResult is a MergeResult that explains itself.
type PickResult struct {
	MergeResult
	// Dependencies are the changes that come without having been selected.
	Dependencies []PickDependency `json:"dependencies"`
}

// A PickDependency is a change that another cannot do without.
type PickDependency struct {
	// Change comes without having been selected.
	Change ChangeID `json:"change"`
	// Message is that change's.
	Message string `json:"message"`
	// NeededBy is the change that builds on it.
	NeededBy ChangeID `json:"needed_by"`
	// Files are where it does.
	Files []Path `json:"files"`
}

// Pick adds the selected changes, and those that they depend on, to the current
// bookmark. They keep their IDs and signatures, so a later merge does not repeat them.
func (w *Workspace) Pick(ctx context.Context, revset string, options PickOptions) (PickResult, error) {
	pick := func(k *work.Attempt) (result PickResult, err error) {
		k.Trial = options.DryRun
		m := merge.Onto(k.Record.Bookmark, k.Current(), history.StateID{}, "pick "+work.Subject(revset))
		if m.From, result.Dependencies, err = pickedState(k, revset); err != nil {
			return result, err
		}
		if !options.DryRun {
			result.MergeResult, err = commitMerge(k, m)
			return result, err
		}
		state, err := merge.Union(k, m)
		if err == nil {
			result.MergeResult, err = describeMove(k, m.Into, state)
		}
		return result, err
	}
	if options.DryRun {
		return work.View(ctx, w.space, pick)
	}
	return work.Update(ctx, w.space, pick)
}

// pickedState returns a state with the selection, to merge, and what else that brings.
func pickedState(k *work.Attempt, revset string) (state history.StateID, dependencies []PickDependency, err error) {
	set, err := selection.Choose(k, revset)
	if err != nil {
		return state, nil, err
	}
	have, err := folding.Absorbed(k, k.Record.Bookmark)
	if err != nil {
		return state, nil, err
	}
	closure, needs, err := pickedClosure(k, set, have)
	if err != nil {
		return state, nil, err
	}
	// Only against a state without this bookmark's folds can a merge see that they overlap.
	folding, err := k.Folding()
	if err != nil {
		return state, nil, err
	}
	if folding.IntersectionCardinality(have.Union(history.SetOf(closure))) == 0 {
		state = k.Current().State
	}
	if state, err = k.WithClosure(state, closure); err == nil {
		err = checkOnce(k, state)
	}
	if err != nil {
		return state, nil, err
	}
	dependencies = []PickDependency{}
	for _, n := range closure {
		if why, brought := needs[n]; brought {
			d, err := describeDependency(k, n, why, state)
			if err != nil {
				return state, nil, err
			}
			dependencies = append(dependencies, d)
		}
	}
	return state, dependencies, nil
}

// A need is why a change comes unselected. It has nodes if the other change relies on it without depending on it.
type need struct {
	by    history.Number
	nodes []change.NodeID
}

// pickedClosure adds to [closureOnce] what its changes imply.
func pickedClosure(k *work.Attempt, set, have *bitset.BitSet) ([]history.Number, map[history.Number]need, error) {
	needs, examined := map[history.Number]need{}, &bitset.BitSet{}
	for set = set.Clone(); ; {
		closure, neededBy, err := closureOnce(k, set, have)
		if err != nil {
			return nil, nil, err
		}
		changes, err := k.Changes(work.Without(closure, examined))
		if err != nil || len(changes) == 0 {
			for n, by := range neededBy {
				needs[n] = need{by: by}
			}
			return closure, needs, err
		}
		examined.InPlaceUnion(history.SetOf(closure))
		for _, c := range changes {
			implied, err := merge.Implied(k, c)
			if err != nil {
				return nil, nil, err
			}
			for n, nodes := range implied {
				if !examined.Test(uint(n)) {
					set.Set(uint(n))
					needs[n] = need{c.Number, nodes}
				}
			}
		}
	}
}

// closureOnce is the closure of a selection, without those of it that a fold in that closure stands for.
func closureOnce(k *work.Attempt, set, have *bitset.BitSet) ([]history.Number, map[history.Number]history.Number, error) {
	closure, neededBy, err := k.Closure(history.NumbersIn(set), have)
	if err != nil {
		return nil, nil, err
	}
	replaced, err := folding.Replaced(k, history.SetOf(closure))
	if err != nil || set.IntersectionCardinality(replaced) == 0 {
		return closure, neededBy, err
	}
	return k.Closure(history.NumbersIn(set.Difference(replaced)), have)
}

// checkOnce refuses a picked state that has a fold and its sources. A merge would only see that between two states.
func checkOnce(k *work.Attempt, state history.StateID) error {
	twice, err := folding.Repeated(k, state)
	if err != nil {
		return err
	}
	here, err := k.Members(k.Current().State)
	if err != nil || here.IsSuperSet(twice) {
		return err
	}
	ids, err := idsOf(k, history.NumbersIn(twice.Difference(here))[:1])
	if err != nil {
		return err
	}
	return errkind.New(ErrBlocked, "some of the selection needs change %s, and some the fold that replaced it: pick them one after the other", ids[0].Short())
}

func describeDependency(k *work.Attempt, n history.Number, why need, state history.StateID) (d PickDependency, err error) {
	changes, err := k.Changes([]history.Number{n, why.by})
	if err != nil {
		return d, err
	}
	names, err := k.NewNamer(state)
	if err != nil {
		return d, err
	}
	needed, needing := changes[0], changes[1]
	d = PickDependency{Change: changeID(needed.ID), Message: needed.Message, NeededBy: changeID(needing.ID)}
	editor := needing
	if why.nodes != nil {
		editor = needed
	}
	for i := range editor.Edits {
		e := &editor.Edits[i]
		refers := slices.Contains(why.nodes, e.Node)
		if e.Refs(func(id change.ID) { refers = refers || editor == needing && id == needed.ID }); refers {
			path, err := names.Path(editor, e)
			if err != nil {
				return d, err
			}
			d.Files = append(d.Files, Path(path))
		}
	}
	return d, nil
}

// RevertOptions describe the change that takes others back.
type RevertOptions struct {
	// Message defaults to one that names what is reverted.
	Message string
}

// A RevertResult is the new change, and what merging it into the bookmark gave.
type RevertResult struct {
	// Change is empty if the selection has no effect to take back.
	Change ChangeID `json:"change"`
	MergeResult
}

// Revert records the inverse of the selected changes as one new change. Where
// later changes have edited the same lines, the result is a conflict.
func (w *Workspace) Revert(ctx context.Context, revset string, options RevertOptions) (RevertResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (result RevertResult, err error) {
		if err := k.MayPoint(k.Record.Bookmark); err != nil {
			return result, err
		}
		inverse, err := recordInverse(k, revset, options.Message)
		state, description := k.Current().State, "revert "+work.Subject(revset)
		if err == nil && inverse != nil {
			result.Change = changeID(inverse.ID)
			if state, err = k.Extend(state, inverse); err == nil {
				state, err = merge.Settle(k, state, description)
			}
		}
		if err == nil {
			result.MergeResult, err = moveTo(k, state, description)
		}
		return result, err
	})
}

// recordInverse records the inverse just after the selection, so that it is concurrent with all that came later.
func recordInverse(k *work.Attempt, revset, message string) (*history.Change, error) {
	set, err := selection.Choose(k, revset)
	if err != nil || set.None() {
		return nil, err
	}
	if members, err := k.Members(k.Current().State); err != nil {
		return nil, err
	} else if !members.IsSuperSet(set) {
		return nil, errkind.New(ErrInvalid, "%q selects changes that are not on %s, so there is nothing of them to revert", revset, k.Record.Bookmark)
	} else if first, _ := members.NextSet(0); set.Test(first) && set.Count() > 1 {
		// Elsewhere `@` or a branch's name is one commit. Here it would delete every file.
		return nil, errkind.New(ErrInvalid, "%q selects %d changes, back to the one that started the history: give an ID from `oxy log`, or %s for the newest of them",
			revset, set.Count(), shellword.Quote("latest("+revset+")"))
	}
	without, with, err := k.Isolate(k.Current().State, set)
	if err == nil {
		err = checkConvex(k, without, with, set)
	}
	if err != nil {
		return nil, err
	}
	onto := with
	carried, err := editsJoined(k, with, set)
	if carried {
		// The effect is on the heir, where a merge put it. An inverse that came before that would leave it there.
		onto = k.Current().State
		if without, err = merge.Settle(k, without, "revert"); err == nil {
			with, err = merge.Settle(k, with, "revert")
		}
	}
	if err != nil {
		return nil, err
	}
	trees, err := k.Trees(without, with, onto)
	if err != nil {
		return nil, err
	}
	draft := trees[2].Draft()
	if mirrored, err := draft.Mirror(trees[1], trees[0]); err != nil {
		return nil, err
	} else if !mirrored && carried {
		return nil, errkind.New(ErrBlocked, "that changed a file which a merge joined with another, and its inverse conflicts with the result: edit the file instead")
	} else if !mirrored {
		return nil, errkind.New(ErrBlocked, "reverting that would bring back a conflict, which a change cannot hold: edit the file instead")
	}
	if message == "" {
		if message, err = revertMessage(k, history.NumbersIn(set)); err != nil {
			return nil, err
		}
	}
	r, err := k.RecordDraft(onto, draft, work.Signing{By: k.Recorder, Message: message})
	return r.Change, err
}

// editsJoined reports whether a selection edits a file that a state has joined with another, and has yet to carry over.
func editsJoined(k *work.Attempt, state history.StateID, set *bitset.BitSet) (bool, error) {
	t, err := k.Tree(state)
	if err != nil {
		return false, err
	}
	nodes, err := t.Uncarried()
	if err != nil || len(nodes) == 0 {
		return false, err
	}
	changes, err := k.Changes(history.NumbersIn(set))
	return slices.ContainsFunc(changes, func(c *history.Change) bool {
		return slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return slices.Contains(nodes, e.Node) })
	}), err
}

func revertMessage(k *work.Attempt, numbers []history.Number) (string, error) {
	const listed = 100
	changes, err := k.Changes(numbers[:min(len(numbers), listed)])
	if err != nil {
		return "", err
	}
	message := fmt.Sprintf("Revert %d changes\n", len(numbers))
	if len(numbers) == 1 {
		message = "Revert: " + work.Subject(changes[0].Message) + "\n"
	}
	for _, c := range slices.Backward(changes) {
		message += "\nReverts: " + c.ID.String()
	}
	return message, nil
}

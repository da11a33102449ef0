package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// FoldOptions describe the change that takes the place of others.
type FoldOptions struct {
	// Message defaults to a list of the sources' first lines. A footer with their IDs is added.
	Message string
	// Bookmark is the one to rewrite. The default is the current one if it has
	// the whole selection, and otherwise the only one that does.
	Bookmark string
}

// A FoldResult says what replaced what.
type FoldResult struct {
	// Change is empty if nothing was selected.
	Change ChangeID `json:"change"`
	// Folds lists the changes that it replaced.
	Folds []ChangeID `json:"folds"`
	// Bookmark is the one that was rewritten.
	Bookmark string `json:"bookmark"`
	// Rerecorded lists the new versions of changes that depended on the sources.
	Rerecorded []ChangeID `json:"rerecorded"`
}

// Fold replaces the changes that a revset selects with one change of the same
// effect, under the owner key. The sources stay stored: blame sees through to
// them, and policy still counts an agent's work as that. An agent can fold only its own changes.
func (w *Workspace) Fold(ctx context.Context, revset string, options FoldOptions) (FoldResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (FoldResult, error) {
		set, err := selection.Choose(k, revset)
		if err != nil || set.None() {
			return FoldResult{Folds: []ChangeID{}, Rerecorded: []ChangeID{}}, err
		}
		return foldSet(k, set, options, k.Principal)
	})
}

// Squash folds a change into one that it depends on. The message defaults to the latter's.
func (w *Workspace) Squash(ctx context.Context, revset, into string, options FoldOptions) (FoldResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (result FoldResult, err error) {
		later, err := selection.ChooseOne(k, revset)
		if err != nil {
			return result, err
		}
		earlier, err := selection.ChooseOne(k, into)
		if err != nil {
			return result, err
		}
		closure, _, err := k.Closure(later.Header.Deps, &bitset.BitSet{})
		if err != nil {
			return result, err
		}
		if !slices.Contains(closure, earlier.Number) {
			return result, errkind.New(ErrInvalid, "change %s does not depend on %s: `oxy fold` joins changes that are independent",
				later.ID.Short(), earlier.ID.Short())
		}
		options.Message = cmp.Or(options.Message, folding.WithoutFooter(earlier))
		return foldSet(k, history.SetOf([]history.Number{earlier.Number, later.Number}), options, merge.SignerFor(k, earlier, later))
	})
}

func foldSet(k *work.Attempt, set *bitset.BitSet, options FoldOptions, by func() (work.Actor, error)) (result FoldResult, err error) {
	if result.Bookmark, err = foldingBookmark(k, set, options.Bookmark); err != nil {
		return result, err
	}
	if err := k.MayPoint(result.Bookmark); err != nil {
		return result, err
	}
	target := *k.Bookmarks[result.Bookmark].After
	without, with, err := k.Isolate(target.State, set)
	if err != nil {
		return result, err
	}
	if err := k.KeepsLanded(result.Bookmark, target, without); err != nil {
		return result, err
	}
	if err := cmp.Or(checkConvex(k, without, with, set), checkUnlanded(k, result.Bookmark, set)); err != nil {
		return result, err
	}
	fold, err := merge.RecordFold(k, without, with, history.NumbersIn(set), work.Signing{By: by, Message: options.Message})
	if err != nil {
		return result, err
	}
	state, err := merge.Replace(k, target.State, set, []history.Number{fold.Change.Number})
	if err == nil {
		state, err = merge.Settle(k, state, "fold")
	}
	if err != nil {
		return result, err
	}
	if err := checkRewritten(k, target.State, state); err != nil {
		return result, err
	}
	added, err := k.Beyond(state, target.State)
	if err == nil {
		result.Rerecorded, err = idsOf(k, slices.DeleteFunc(added, func(n history.Number) bool { return n == fold.Change.Number }))
	}
	if err == nil {
		err = k.Advance(result.Bookmark, oplog.Target{State: state, Move: target.Move})
	}
	if err != nil {
		return result, err
	}
	result.Change, result.Folds = changeID(fold.Change.ID), changeIDs(fold.Change.Folds)
	return result, k.CommitOp("fold " + prose.Count(len(result.Folds), "change") + " into " + result.Change.Short())
}

// checkRewritten refuses a fold that would replace a sealed change, or alter files that had no conflict.
func checkRewritten(k *work.Attempt, before, after history.StateID) error {
	replaced, err := k.Beyond(before, after)
	if err == nil {
		err = gate.CheckUnsealed(k, history.SetOf(replaced))
	}
	if err != nil {
		return err
	}
	if conflicts, err := conflictsAt(k, before); err != nil || len(conflicts) > 0 {
		return err
	}
	same, err := sameFiles(k, after, before)
	if err == nil && !same {
		err = errkind.New(ErrBlocked, "folding the selection would reopen a conflict that has been resolved: select the changes that were in conflict too")
	}
	return err
}

func foldingBookmark(k *work.Attempt, set *bitset.BitSet, name string) (string, error) {
	if name != "" {
		name, target, err := selection.Source(k, name)
		if err != nil {
			return "", err
		}
		members, err := k.Members(target.State)
		if err == nil && !members.IsSuperSet(set) {
			err = errkind.New(ErrInvalid, "bookmark %q does not have all of the selected changes", name)
		}
		return name, err
	}
	holders, err := selection.Holders(k, set)
	switch holders = slices.DeleteFunc(holders, work.IsTag); {
	case err != nil:
		return "", err
	case len(holders) == 0:
		return "", errkind.New(ErrInvalid, "no one bookmark has all of the selected changes: merge them first")
	case len(holders) > 1:
		return "", errkind.New(ErrInvalid, "the selected changes are on several bookmarks (%s): name the one to rewrite", strings.Join(holders, ", "))
	}
	return holders[0], nil
}

// checkUnlanded refuses to fold, on another bookmark, what has landed on the
// first as it is or folded. That bookmark could then never land.
func checkUnlanded(k *work.Attempt, bookmark string, set *bitset.BitSet) error {
	trunk, err := k.Bookmark(k.Meta.Trunk)
	if err != nil || bookmark == k.Meta.Trunk {
		return err
	}
	move, err := trust.LoadMove(k, trunk.Move)
	if err != nil {
		return err
	}
	unsigned, err := k.Beyond(trunk.State, move.State)
	if err != nil {
		return err
	}
	absorbed, err := folding.Absorbed(k, k.Meta.Trunk)
	if err != nil {
		return err
	}
	landed := absorbed.Intersection(set).Difference(history.SetOf(unsigned))
	ids, err := idsOf(k, history.NumbersIn(landed))
	if err != nil || len(ids) == 0 {
		return err
	}
	return errkind.New(ErrRefused, "change %s is already on %s, as it is or folded: sync with that first, and fold only what has not landed", ids[0].Short(), k.Meta.Trunk)
}

// checkConvex refuses a selection with an unselected change on a dependency path within it.
func checkConvex(k *work.Attempt, without, with history.StateID, set *bitset.BitSet) error {
	added, err := k.Beyond(with, without)
	between := slices.DeleteFunc(added, func(n history.Number) bool { return set.Test(uint(n)) })
	if err != nil || len(between) == 0 {
		return err
	}
	ids, err := idsOf(k, between)
	if err != nil {
		return err
	}
	return errkind.New(ErrBlocked, "change %s lies between the selected ones: it depends on one, and another depends on it; select it too, as connected(...) does", ids[0].Short())
}

// foldFor returns the target with the source's work as one change, and the same files as merged has.
func (l *landing) foldFor(m merge.Pair, merged history.StateID) (history.StateID, error) {
	into, from, err := merge.Reconcile(l.Attempt, m)
	if err != nil {
		return merged, err
	}
	incoming, err := l.Beyond(from, into)
	if err != nil || len(incoming) == 0 {
		return merged, err
	}
	sources, err := originals(l.Attempt, incoming)
	if err != nil {
		return merged, err
	}
	s := work.Signing{By: l.Principal, Message: l.Message}
	// Made where the work was made, the fold keeps the agent's later changes easy to carry over.
	without, _, err := l.Without(from, history.SetOf(incoming))
	if err != nil {
		return merged, err
	}
	if fold, err := merge.RecordFold(l.Attempt, without, from, sources, s); err == nil {
		state, err := l.Extend(into, fold.Change)
		if err == nil {
			state, err = merge.Settle(l.Attempt, state, m.Description)
		}
		if err != nil {
			return merged, err
		}
		if same, err := sameFiles(l.Attempt, state, merged); same || err != nil {
			return state, err
		}
	} else if !errors.Is(err, ErrBlocked) {
		return merged, err
	}
	fold, err := merge.RecordFold(l.Attempt, into, merged, sources, s)
	return fold.State, err
}

// originals replaces changes that were only just re-recorded with what they stand for.
func originals(k *work.Attempt, numbers []history.Number) (originals []history.Number, err error) {
	for _, n := range numbers {
		if !k.IsNew(n) {
			originals = append(originals, n)
			continue
		}
		header, err := k.Header(n)
		if err != nil {
			return nil, err
		}
		originals = append(originals, header.Folds...)
	}
	return originals, nil
}

func sameFiles(k *work.Attempt, a, b history.StateID) (bool, error) {
	first, err := k.Tree(a)
	if err != nil {
		return false, err
	}
	second, err := k.Tree(b)
	if err != nil {
		return false, err
	}
	pairs, err := first.Compare(second)
	if err != nil || len(pairs) > 0 {
		return false, err
	}
	conflicts, err := first.Conflicts()
	return len(conflicts) == 0, err
}

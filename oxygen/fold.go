package oxygen

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/trust"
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
	return update(ctx, w, func(k *work) (FoldResult, error) {
		set, err := k.choose(revset)
		if err != nil || set.None() {
			return FoldResult{Folds: []ChangeID{}, Rerecorded: []ChangeID{}}, err
		}
		return k.fold(set, options, k.principal)
	})
}

// Squash folds a change into one that it depends on. The message defaults to the latter's.
func (w *Workspace) Squash(ctx context.Context, revset, into string, options FoldOptions) (FoldResult, error) {
	return update(ctx, w, func(k *work) (result FoldResult, err error) {
		later, err := k.chooseOne(revset)
		if err != nil {
			return result, err
		}
		earlier, err := k.chooseOne(into)
		if err != nil {
			return result, err
		}
		closure, _, err := k.Closure(later.Header.Deps, &bitset.BitSet{})
		if err != nil {
			return result, err
		}
		if !slices.Contains(closure, earlier.Number) {
			return result, errorf(ErrInvalid, "change %s does not depend on %s: `oxy fold` joins changes that are independent",
				changeID(later.ID).Short(), changeID(earlier.ID).Short())
		}
		options.Message = cmp.Or(options.Message, withoutFooter(earlier))
		return k.fold(history.SetOf([]history.Number{earlier.Number, later.Number}), options, k.signerFor(earlier, later))
	})
}

func (k *work) fold(set *bitset.BitSet, options FoldOptions, by func() (actor, error)) (result FoldResult, err error) {
	if result.Bookmark, err = k.foldingBookmark(set, options.Bookmark); err != nil {
		return result, err
	}
	if err := k.mayPoint(result.Bookmark); err != nil {
		return result, err
	}
	target := *k.bookmarks[result.Bookmark].After
	without, with, err := k.Isolate(target.State, set)
	if err != nil {
		return result, err
	}
	if err := k.keepsLanded(result.Bookmark, target, without); err != nil {
		return result, err
	}
	if err := cmp.Or(k.checkConvex(without, with, set), k.checkUnlanded(result.Bookmark, set)); err != nil {
		return result, err
	}
	fold, err := k.recordFold(without, with, history.NumbersIn(set), signing{by: by, message: options.Message})
	if err != nil {
		return result, err
	}
	state, err := k.replace(target.State, set, []history.Number{fold.change.Number})
	if err == nil {
		state, err = k.settle(state, "fold")
	}
	if err != nil {
		return result, err
	}
	added, err := k.Beyond(state, target.State)
	if err == nil {
		result.Rerecorded, err = k.changeIDs(slices.DeleteFunc(added, func(n history.Number) bool { return n == fold.change.Number }))
	}
	if err == nil {
		err = k.advance(result.Bookmark, oplog.Target{State: state, Move: target.Move})
	}
	if err != nil {
		return result, err
	}
	result.Change, result.Folds = changeID(fold.change.ID), changeIDs(fold.change.Folds)
	return result, k.commit(fmt.Sprintf("fold %d changes into %s", len(result.Folds), result.Change.Short()))
}

func (k *work) foldingBookmark(set *bitset.BitSet, name string) (string, error) {
	if name != "" {
		name, target, err := k.source(name)
		if err != nil {
			return "", err
		}
		members, err := k.Members(target.State)
		if err == nil && !members.IsSuperSet(set) {
			err = errorf(ErrInvalid, "bookmark %q does not have all of the selected changes", name)
		}
		return name, err
	}
	holders, err := k.holders(set)
	switch holders = slices.DeleteFunc(holders, isTag); {
	case err != nil:
		return "", err
	case len(holders) == 0:
		return "", errorf(ErrInvalid, "no one bookmark has all of the selected changes: merge them first")
	case len(holders) > 1:
		return "", errorf(ErrInvalid, "the selected changes are on several bookmarks (%s): name the one to rewrite", strings.Join(holders, ", "))
	}
	return holders[0], nil
}

// checkUnlanded refuses to fold, on another bookmark, what has landed on the
// first as it is or folded. That bookmark could then never land.
func (k *work) checkUnlanded(bookmark string, set *bitset.BitSet) error {
	trunk, err := k.bookmark(k.meta.Trunk)
	if err != nil || bookmark == k.meta.Trunk {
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
	absorbed, err := k.absorbed(k.meta.Trunk)
	if err != nil {
		return err
	}
	landed := absorbed.Intersection(set).Difference(history.SetOf(unsigned))
	ids, err := k.changeIDs(history.NumbersIn(landed))
	if err != nil || len(ids) == 0 {
		return err
	}
	return errorf(ErrRefused, "change %s is already on %s, as it is or folded: sync with that first, and fold only what has not landed", ids[0].Short(), k.meta.Trunk)
}

// checkConvex refuses a selection with an unselected change on a dependency path within it.
func (k *work) checkConvex(without, with history.StateID, set *bitset.BitSet) error {
	added, err := k.Beyond(with, without)
	between := slices.DeleteFunc(added, func(n history.Number) bool { return set.Test(uint(n)) })
	if err != nil || len(between) == 0 {
		return err
	}
	ids, err := k.changeIDs(between)
	if err != nil {
		return err
	}
	return errorf(ErrBlocked, "change %s lies between the selected ones: it depends on one, and another depends on it; select it too, as connected(...) does", ids[0].Short())
}

// footerKey begins each line of the footer that lists a fold's sources.
const footerKey = "Folded-from: "

func withoutFooter(c *history.Change) string {
	message := c.Message
	if len(c.Folds) > 0 {
		message, _, _ = strings.Cut(message, "\n\n"+footerKey)
	}
	return message
}

// recordFold records, on one state, the change that gives it the files of another.
func (k *work) recordFold(onto, want history.StateID, sources []history.Number, s signing) (recorded, error) {
	changes, err := k.Changes(sources)
	if err == nil {
		err = k.checkUnsealed(history.SetOf(sources))
	}
	if err != nil {
		return recorded{}, err
	}
	if s.message == "" {
		s.message = summarize("Fold", changes)
	}
	s.message = strings.TrimRight(s.message, "\n") + "\n"
	for i, c := range changes {
		// The signed list is whole; the footer must fit in a message.
		if line := "\n" + footerKey + c.ID.String(); len(s.message) < change.MaxMessage/2 {
			s.message += line
		} else {
			s.message += fmt.Sprintf("\n(and %d more)", len(changes)-i)
			break
		}
	}
	r, mirrored, err := k.mirror(onto, want, onto, changes, s)
	if err == nil && !mirrored {
		err = errorf(ErrBlocked, "the selected changes leave a conflict, which one change cannot hold: resolve it, and select the resolution too")
	}
	return r, err
}

func summarize(verb string, changes []*history.Change) string {
	if len(changes) == 1 {
		return withoutFooter(changes[0])
	}
	const listed = 100
	message := fmt.Sprintf("%s %d changes\n", verb, len(changes))
	for _, c := range changes[:min(len(changes), listed)] {
		message += "\n- " + subject(c.Message)
	}
	return message
}

// foldFor returns the target with the source's work as one change, and the same files as merged has.
func (l *landing) foldFor(m merging, merged history.StateID) (history.StateID, error) {
	into, from, err := l.reconcileFolds(m)
	if err != nil {
		return merged, err
	}
	incoming, err := l.Beyond(from, into)
	if err != nil || len(incoming) == 0 {
		return merged, err
	}
	sources, err := l.originals(incoming)
	if err != nil {
		return merged, err
	}
	s := signing{by: l.principal, message: l.Message}
	// Made where the work was made, the fold keeps the agent's later changes easy to carry over.
	without, _, err := l.Without(from, history.SetOf(incoming))
	if err != nil {
		return merged, err
	}
	if fold, err := l.recordFold(without, from, sources, s); err == nil {
		state, err := l.Extend(into, fold.change)
		if err == nil {
			state, err = l.settle(state, m.description)
		}
		if err != nil {
			return merged, err
		}
		if same, err := l.sameFiles(state, merged); same || err != nil {
			return state, err
		}
	} else if !isBlocked(err) {
		return merged, err
	}
	fold, err := l.recordFold(into, merged, sources, s)
	return fold.state, err
}

// originals replaces changes that were only just re-recorded with what they stand for.
func (k *work) originals(numbers []history.Number) (originals []history.Number, err error) {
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

func (k *work) sameFiles(a, b history.StateID) (bool, error) {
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

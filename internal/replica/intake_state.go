package replica

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// reach returns the state that a move leads to, and builds it unless it is known.
func (in *intake) reach(from history.StateID, added, removed []identity.ID, known *history.StateID) (history.StateID, error) {
	var sets [2]bitset.BitSet
	for i, ids := range [...][]identity.ID{added, removed} {
		for _, id := range ids {
			n, err := in.numberOf(change.ID(id))
			if err != nil {
				return from, err
			}
			sets[i].Set(uint(n))
		}
	}
	needed, err := in.needs(&sets[0])
	if err != nil {
		return from, err
	} else if known != nil {
		return *known, nil
	}
	target, err := in.Members(from)
	if err != nil {
		return from, err
	}
	target.InPlaceUnion(&sets[0])
	target.InPlaceDifference(&sets[1])
	if from == (history.StateID{}) {
		// A new bookmark has most of its changes in common with the first.
		trunk, err := in.Head(in.Meta.Trunk)
		if from = trunk.State; err != nil {
			return from, err
		}
	}
	return in.build(from, target, needed)
}

// needs returns the carried changes that these lead to, through dependencies and folds, and that no earlier move has needed.
func (in *intake) needs(changes *bitset.BitSet) (*bitset.BitSet, error) {
	// Most moves list all that is left.
	if left := in.carried.Difference(&in.reached); changes.IsSuperSet(left) {
		in.reached.InPlaceUnion(left)
		return left, nil
	}
	needed := &bitset.BitSet{}
	for queue := history.NumbersIn(changes.Intersection(&in.carried)); len(queue) > 0; queue = queue[1:] {
		n := uint(queue[0])
		if !in.carried.Test(n) || in.reached.Test(n) {
			continue
		}
		header, err := in.History.Header(queue[0])
		if err != nil {
			return nil, err
		}
		in.reached.Set(n)
		needed.Set(n)
		queue = append(append(queue, header.Deps...), header.Folds...)
	}
	return needed, nil
}

// build returns a state with exactly these changes, whose log begins as much like another's as it can.
func (in *intake) build(like history.StateID, target, needed *bitset.BitSet) (state history.StateID, err error) {
	have, err := in.Members(like)
	if err != nil {
		return state, err
	}
	state, rest, err := in.Rewind(like, have.Difference(target))
	if err != nil {
		return state, err
	}
	rest = slices.DeleteFunc(rest, func(n history.Number) bool { return !target.Test(uint(n)) })
	order := slices.Concat(rest, history.NumbersIn(target.Difference(have).Union(needed)))
	if have, err = in.Members(state); err != nil {
		return state, err
	}
	var run []history.Number
	flush := func() (err error) {
		state, err = in.house(state, run)
		run = nil
		return err
	}
	for i, n := range order {
		header, err := in.History.Header(n)
		if err == nil && len(header.Folds) > 0 && in.IsNew(n) {
			if err = flush(); err == nil {
				err = in.houseSources(header.Folds)
			}
		}
		if err != nil {
			return state, err
		}
		if !target.Test(uint(n)) || have.Test(uint(n)) {
			continue
		}
		if slices.ContainsFunc(header.Deps, func(dep history.Number) bool { return !have.Test(uint(dep)) }) {
			return state, errkind.New(change.ErrInvalid, "a move leaves change %s without one that it depends on", header.ID.Short())
		}
		have.Set(uint(n))
		// The last run is short, since its changes are the most read.
		if run = append(run, n); len(run) == batchSize(len(order)) || len(order)-i == few || len(header.Folds) > 0 {
			if err := flush(); err != nil {
				return state, err
			}
		}
	}
	err = flush()
	return state, err
}

// house adds changes to a state, which becomes the home of those that have none.
func (in *intake) house(state history.StateID, numbers []history.Number) (history.StateID, error) {
	state, err := in.IncludeMany(state, numbers)
	for _, n := range numbers {
		if _, housed := in.homes[n]; !housed && in.IsNew(n) {
			in.homes[n] = state
		}
	}
	in.Keep = append(in.Keep, state)
	return state, err
}

// Up to few changes get a state each, which is the quickest to show. Many are the quickest to apply
// at once, and as each batch may read a file's whole history, there are at most so many batches.
const few, leastBatch, mostBatches = 64, 8192, 16

func batchSize(changes int) int {
	if changes <= few {
		return 1
	}
	return max(leastBatch, changes/mostBatches+1)
}

// houseSources gives a fold's new sources a state, where blame reads them. It follows the home of their latest dependency.
func (in *intake) houseSources(sources []history.Number) error {
	homeless := func(n history.Number) bool {
		_, housed := in.homes[n]
		return !housed && in.IsNew(n)
	}
	sources = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(sources))), func(n history.Number) bool { return !homeless(n) })
	for batch := range slices.Chunk(sources, batchSize(len(sources))) {
		var deps, folds []history.Number
		if batch = slices.DeleteFunc(batch, func(n history.Number) bool { return !homeless(n) }); len(batch) == 0 {
			continue
		}
		for _, n := range batch {
			header, err := in.History.Header(n)
			if err != nil {
				return err
			}
			deps, folds = append(deps, header.Deps...), append(folds, header.Folds...)
		}
		deps = work.Without(deps, history.SetOf(batch))
		for _, first := range [...][]history.Number{deps, folds} {
			if err := in.houseSources(first); err != nil {
				return err
			}
		}
		var base history.StateID
		if len(deps) > 0 {
			latest := slices.Max(deps)
			dep, err := in.History.Header(latest)
			if base = cmp.Or(in.homes[latest], dep.Birth); err != nil {
				return err
			}
		}
		have, err := in.Members(base)
		if err != nil {
			return err
		}
		closure, _, err := in.Closure(batch, have)
		if err == nil {
			_, err = in.house(base, closure)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package history

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/store"
)

// A Place is a change in a log, and the state that added it there.
type Place struct {
	Number Number
	State  StateID
}

// Log yields a state's changes, the last to arrive first.
func (h *History) Log(id StateID) iter.Seq2[Place, error] {
	return func(yield func(Place, error) bool) {
		for id != (StateID{}) {
			s, err := h.state(id)
			if err != nil {
				yield(Place{}, err)
				return
			}
			for n := range backward(s.Added) {
				if !yield(Place{n, id}, nil) {
					return
				}
			}
			id = s.Parent
		}
	}
}

// Rewind returns the latest earlier state that has none of the set, and the
// changes that follow it in the log, in order.
func (h *History) Rewind(id StateID, set *bitset.BitSet) (base StateID, rest []Number, err error) {
	held, err := h.Members(id)
	if err != nil {
		return id, nil, err
	}
	for left := held.IntersectionCardinality(set); left > 0; {
		s, err := h.state(id)
		if err != nil {
			return id, nil, err
		} else if len(s.Added) == 0 {
			return id, nil, store.Corrupt("the index lists changes that a state does not have")
		}
		for n := range backward(s.Added) {
			if rest = append(rest, n); set.Test(uint(n)) {
				left--
			}
		}
		id = s.Parent
	}
	slices.Reverse(rest)
	return id, rest, nil
}

// Beyond returns the changes that one state has and another lacks, in the order of its log.
func (h *History) Beyond(id, other StateID) ([]Number, error) {
	if id == other {
		return nil, nil
	}
	have, err := h.Members(other)
	if err != nil {
		return nil, err
	}
	return h.BeyondSet(id, have)
}

// BeyondSet is Beyond for a state whose members are already known.
func (h *History) BeyondSet(id StateID, have *bitset.BitSet) ([]Number, error) {
	set, err := h.Members(id)
	if err != nil {
		return nil, err
	}
	set.InPlaceDifference(have)
	_, rest, err := h.Rewind(id, set)
	return slices.DeleteFunc(rest, func(n Number) bool { return !set.Test(uint(n)) }), err
}

// Around returns the states just before and just after a change in a log that has it.
func (h *History) Around(log StateID, n Number) (before, after StateID, err error) {
	place, err := h.Latest(log, func(other Number) bool { return other == n })
	if place.Number != n {
		return before, after, cmp.Or(err, missing("change", n))
	}
	s, err := h.state(place.State)
	if err != nil {
		return before, after, err
	}
	if len(s.Added) == 1 {
		return s.Parent, place.State, nil
	}
	if before, err = h.Include(s.Parent, s.Added[:slices.Index(s.Added, n)]); err != nil {
		return before, after, err
	}
	after, err = h.Include(before, []Number{n})
	return before, after, err
}

// Dependants returns those of the changes, which are in dependency order, that
// depend on the set without being in it.
func (h *History) Dependants(numbers []Number, set *bitset.BitSet) (*bitset.BitSet, error) {
	found := &bitset.BitSet{}
	for _, n := range numbers {
		if set.Test(uint(n)) {
			continue
		}
		header, err := h.Header(n)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(header.Deps, func(dep Number) bool { return set.Test(uint(dep)) || found.Test(uint(dep)) }) {
			found.Set(uint(n))
		}
	}
	return found, nil
}

// Isolate returns the log as it was when the last of the set arrived, without
// the set and what depends on it; and that state with the set again. Changes
// that lie on a dependency path within the set come back with it.
func (h *History) Isolate(log StateID, set *bitset.BitSet) (without, with StateID, err error) {
	base, rest, err := h.Rewind(log, set)
	if err != nil {
		return without, with, err
	}
	for len(rest) > 0 && !set.Test(uint(rest[len(rest)-1])) {
		rest = rest[:len(rest)-1]
	}
	if without, _, err = h.replayWithout(base, rest, set); err != nil {
		return without, with, err
	}
	have, err := h.Members(without)
	if err != nil {
		return without, with, err
	}
	closure, _, err := h.Closure(NumbersIn(set), have)
	if err == nil {
		with, err = h.Include(without, closure)
	}
	return without, with, err
}

// Without returns the log without the set and what depends on it, and those dependants.
func (h *History) Without(log StateID, set *bitset.BitSet) (StateID, *bitset.BitSet, error) {
	base, rest, err := h.Rewind(log, set)
	if err != nil {
		return log, nil, err
	}
	return h.replayWithout(base, rest, set)
}

func (h *History) replayWithout(base StateID, rest []Number, set *bitset.BitSet) (StateID, *bitset.BitSet, error) {
	dependants, err := h.Dependants(rest, set)
	if err != nil {
		return base, nil, err
	}
	state, err := h.Include(base, slices.DeleteFunc(rest, func(n Number) bool { return set.Test(uint(n)) || dependants.Test(uint(n)) }))
	return state, dependants, err
}

package history

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// Has reports whether a state has a change.
func (h *History) Has(id StateID, n Number) (bool, error) {
	for id != (StateID{}) {
		s, err := h.state(id)
		if err != nil {
			return false, err
		}
		if s.isCheckpoint() {
			set, known := h.bitmaps.Load(id)
			if !known {
				if set, err = h.Members(id); err != nil {
					return false, err
				}
				h.bitmaps.Store(id, set)
			}
			return set.(*bitset.BitSet).Test(uint(n)), nil
		}
		if slices.Contains(s.Added, n) {
			return true, nil
		}
		id = s.Parent
	}
	return false, nil
}

// MembersOfAny returns the changes that any of the states has. What their logs share is read once.
func (h *History) MembersOfAny(ids []StateID) (*bitset.BitSet, error) {
	set, seen := &bitset.BitSet{}, map[StateID]bool{{}: true}
	for _, id := range ids {
		for !seen[id] {
			seen[id] = true
			s, err := h.state(id)
			if err != nil {
				return nil, err
			}
			if s.isCheckpoint() {
				earlier, err := h.Members(id)
				if err != nil {
					return nil, err
				}
				set.InPlaceUnion(earlier)
				break
			}
			for _, n := range s.Added {
				set.Set(uint(n))
			}
			id = s.Parent
		}
	}
	return set, nil
}

// An Outside finds the changes that states have and one set lacks. What their logs share is read once.
type Outside struct {
	h    *History
	have *bitset.BitSet
	// found holds the answer for each state that has been passed. Answers share their memory.
	found map[StateID]*outsiders
}

// outsiders are some changes, in order, and those that came before them. nil is none.
type outsiders struct {
	numbers []Number
	before  *outsiders
}

// Outside is for many calls of [History.BeyondSet] with one set.
func (h *History) Outside(have *bitset.BitSet) *Outside {
	return &Outside{h, have, map[StateID]*outsiders{{}: nil}}
}

// Of returns a state's changes that are not in the set, in the order of its log.
func (o *Outside) Of(id StateID) ([]Number, error) {
	var passed []StateID
	list, known := o.found[id]
	for !known {
		s, err := o.h.state(id)
		if err != nil {
			return nil, err
		}
		if s.isCheckpoint() {
			list = &outsiders{}
			if list.numbers, err = o.h.BeyondSet(id, o.have); err != nil {
				return nil, err
			}
			o.found[id] = list
			break
		}
		passed, id = append(passed, id), s.Parent
		list, known = o.found[id]
	}
	for _, id := range slices.Backward(passed) {
		s, err := o.h.state(id)
		if err != nil {
			return nil, err
		}
		if added := slices.DeleteFunc(slices.Clone(s.Added), func(n Number) bool { return o.have.Test(uint(n)) }); len(added) > 0 {
			list = &outsiders{added, list}
		}
		o.found[id] = list
	}
	var numbers []Number
	for ; list != nil; list = list.before {
		numbers = slices.AppendSeq(numbers, backward(list.numbers))
	}
	slices.Reverse(numbers)
	return numbers, nil
}

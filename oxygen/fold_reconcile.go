package oxygen

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
)

// sources returns all that a change folds, through other folds too.
func (k *work) sources(n history.Number) (*bitset.BitSet, error) {
	set := &bitset.BitSet{}
	for queue := []history.Number{n}; len(queue) > 0; queue = queue[1:] {
		header, err := k.Header(queue[0])
		if err != nil {
			return nil, err
		}
		for _, source := range header.Folds {
			if !set.Test(uint(source)) {
				set.Set(uint(source))
				queue = append(queue, source)
			}
		}
	}
	return set, nil
}

// absorbed returns the changes of a bookmark, and those that its folds replaced.
func (k *work) absorbed(bookmark string) (*bitset.BitSet, error) {
	if set := k.absorbing[bookmark]; set != nil {
		return set, nil
	}
	target, err := k.bookmark(bookmark)
	if err != nil {
		return nil, err
	}
	set, err := k.Members(target.State)
	if err == nil {
		set, err = k.withSources(set)
	}
	k.absorbing[bookmark] = set
	return set, err
}

// withSources adds to a set what its folds replaced.
func (k *work) withSources(set *bitset.BitSet) (*bitset.BitSet, error) {
	folds, err := k.Folds()
	if err != nil {
		return nil, err
	}
	// A fold arrives after its sources, so one pass finds the folds within folds.
	for _, f := range slices.Backward(folds) {
		if !set.Test(uint(f.Number)) {
			continue
		}
		if counts, err := k.foldCounts(history.Header{Signer: f.Signer, Folds: f.Sources}); err != nil {
			return nil, err
		} else if counts {
			for _, n := range f.Sources {
				set.Set(uint(n))
			}
		}
	}
	return set, nil
}

// A claim is a change, and the first-hand changes that it stands for.
type claim struct {
	number history.Number
	id     change.ID
	roots  map[history.Number]bool
	// through holds the folds between it and its roots.
	through map[history.Number]bool
}

// claimOf follows a change's folds, as far as they count: under an owner key,
// or under the key that signed what they fold.
func (k *work) claimOf(n history.Number) (*claim, error) {
	c := &claim{number: n, roots: map[history.Number]bool{}, through: map[history.Number]bool{}}
	for queue := []history.Number{n}; len(queue) > 0; queue = queue[1:] {
		header, err := k.Header(queue[0])
		if err != nil {
			return nil, err
		}
		if queue[0] == n {
			c.id = header.ID
		}
		if counts, err := k.foldCounts(header); err != nil {
			return nil, err
		} else if !counts {
			c.roots[queue[0]] = true
		} else if !c.through[queue[0]] {
			c.through[queue[0]], queue = true, append(queue, header.Folds...)
		}
	}
	return c, nil
}

func (k *work) foldCounts(fold history.Header) (bool, error) {
	signer, err := k.signer(fold.Signer)
	// A trial's changes have no signer.
	if err != nil || len(fold.Folds) == 0 || signer.Kind == identity.KindOwner || fold.Signer == (identity.KeyID{}) {
		return len(fold.Folds) > 0, err
	}
	for _, n := range fold.Folds {
		if source, err := k.Header(n); err != nil || source.Signer != fold.Signer {
			return false, err
		}
	}
	return true, nil
}

func (c *claim) covers(other *claim) bool {
	for n := range other.roots {
		if !c.roots[n] {
			return false
		}
	}
	return true
}

// A side is one state of a union: its own changes, and which of them give way to the other's.
type side struct {
	state   history.StateID
	byRoot  map[history.Number]*claim
	folds   []*claim
	drop    bitset.BitSet
	winners []history.Number
}

func (k *work) sideOf(state history.StateID, own, folding *bitset.BitSet) (*side, error) {
	s := &side{state: state, byRoot: map[history.Number]*claim{}}
	for n := range own.Intersection(folding).EachSet() {
		c, err := k.claimOf(history.Number(n))
		if err != nil {
			return nil, err
		}
		s.folds = append(s.folds, c)
		for root := range c.roots {
			s.byRoot[root] = c
		}
	}
	return s, nil
}

// reconcileFolds returns both states of a union such that no work is in them
// twice: where one has a fold and the other its sources, the other gets the fold.
func (k *work) reconcileFolds(m merging) (into, from history.StateID, err error) {
	folding, err := k.Folding()
	if err != nil || folding.None() {
		return m.into, m.from, err
	}
	var members [2]*bitset.BitSet
	for i, state := range [...]history.StateID{m.into, m.from} {
		if members[i], err = k.Members(state); err != nil {
			return m.into, m.from, err
		}
	}
	var sides [2]*side
	for i, state := range [...]history.StateID{m.into, m.from} {
		if sides[i], err = k.sideOf(state, members[i].Difference(members[1-i]), folding); err != nil {
			return m.into, m.from, err
		}
	}
	for i, s := range sides {
		if err := s.prevail(sides[1-i], members[1-i], m.theirsStands == (i == 1)); err != nil {
			return m.into, m.from, err
		}
	}
	for _, s := range sides {
		if s.drop.Any() {
			if s.state, err = k.replace(s.state, &s.drop, s.winners); err != nil {
				return m.into, m.from, err
			}
		}
	}
	return sides[0].state, sides[1].state, nil
}

// prevail notes which of the other side's changes this side's folds replace.
func (s *side) prevail(other *side, members *bitset.BitSet, winsTies bool) error {
	for _, fold := range s.folds {
		wins := false
		for root := range fold.roots {
			rival := other.byRoot[root]
			switch {
			case rival == nil:
				if root != fold.number && members.Test(uint(root)) {
					wins = true
					other.drop.Set(uint(root))
				}
			case other.drop.Test(uint(rival.number)):
			case !fold.covers(rival) && !rival.covers(fold):
				return errorf(ErrBlocked, "folds %s and %s share some of their sources and not others, so merging them would repeat work: undo one, or fold the rest of their sources into it",
					changeID(fold.id).Short(), changeID(rival.id).Short())
			case !rival.covers(fold) || fold.covers(rival) && (fold.through[rival.number] || winsTies && !rival.through[fold.number]):
				wins = true
				other.drop.Set(uint(rival.number))
			}
		}
		if wins {
			other.winners = append(other.winners, fold.number)
		}
	}
	return nil
}

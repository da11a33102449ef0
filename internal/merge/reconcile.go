package merge

import (
	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A side is one state of a union: its own changes, and which of them give way to the other's.
type side struct {
	state   history.StateID
	byRoot  map[history.Number]*folding.Claim
	folds   []*folding.Claim
	drop    bitset.BitSet
	winners []history.Number
	// losers has the changes to drop, by the fold that takes their place.
	losers map[history.Number][]history.Number
}

func sideOf(k *work.Attempt, state history.StateID, own, folds *bitset.BitSet) (*side, error) {
	s := &side{state: state, byRoot: map[history.Number]*folding.Claim{}, losers: map[history.Number][]history.Number{}}
	for n := range own.Intersection(folds).EachSet() {
		c, err := folding.ClaimOf(k, history.Number(n))
		if err != nil {
			return nil, err
		}
		s.folds = append(s.folds, c)
		for root := range c.Roots {
			s.byRoot[root] = c
		}
	}
	return s, nil
}

// Reconcile returns both states of a union such that no work is in them
// twice: where one has a fold and the other its sources, the other gets the fold.
// If those must stay, it is the fold that gives way.
func Reconcile(k *work.Attempt, m Pair) (into, from history.StateID, err error) {
	folds, err := k.Folding()
	if err != nil || folds.None() {
		return m.Into, m.From, err
	}
	var members [2]*bitset.BitSet
	for i, state := range [...]history.StateID{m.Into, m.From} {
		if members[i], err = k.Members(state); err != nil {
			return m.Into, m.From, err
		}
	}
	var sides [2]*side
	for i, state := range [...]history.StateID{m.Into, m.From} {
		if sides[i], err = sideOf(k, state, members[i].Difference(members[1-i]), folds); err != nil {
			return m.Into, m.From, err
		}
	}
	staying, err := stayingIn(k, m, sides, members)
	if err != nil {
		return m.Into, m.From, err
	}
	for i, s := range sides {
		if err := s.prevail(sides[1-i], members[1-i], staying, m.TheirsStands == (i == 1)); err != nil {
			return m.Into, m.From, err
		}
	}
	for i, state := range [...]*history.StateID{&m.Into, &m.From} {
		if *state, err = sides[i].giveWay(k, sides[1-i], staying); err != nil {
			return m.Into, m.From, err
		} else if *state != sides[i].state {
			return Reconcile(k, m)
		}
	}
	if moved, err := replaceEarliest(k, sides); err != nil {
		return m.Into, m.From, err
	} else if moved {
		m.Into, m.From = sides[0].state, sides[1].state
		return Reconcile(k, m)
	}
	for _, s := range sides {
		if s.drop.Any() {
			if s.state, err = Replace(k, s.state, &s.drop, s.winners); err != nil {
				return m.Into, m.From, err
			}
		}
	}
	return sides[0].state, sides[1].state, nil
}

// replaceEarliest is for folds that build on what their own side is about to drop, and would bring that along.
// If there are any, it puts only the others in place, which records those again.
func replaceEarliest(k *work.Attempt, sides [2]*side) (moved bool, err error) {
	if sides[0].drop.None() || sides[1].drop.None() {
		return false, nil
	}
	var ready [2]swap
	for i, s := range sides {
		if ready[i], err = s.readySwap(k, &sides[1-i].drop); err != nil {
			return false, err
		}
	}
	switch len(ready[0].take) + len(ready[1].take) {
	case len(sides[0].winners) + len(sides[1].winners):
		return false, nil
	case 0:
		return false, errEntangled()
	}
	for i, s := range sides {
		if ready[i].drop.Any() {
			if s.state, err = Replace(k, s.state, ready[i].drop, ready[i].take); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// readySwap returns the winners that need nothing of a set, and what they replace.
func (s *side) readySwap(k *work.Attempt, going *bitset.BitSet) (swap, error) {
	ready := swap{drop: &bitset.BitSet{}}
	members, err := k.Members(s.state)
	if err != nil {
		return ready, err
	}
	for _, fold := range s.winners {
		needs, _, err := k.Closure([]history.Number{fold}, members)
		if err != nil {
			return ready, err
		}
		if history.SetOf(needs).IntersectionCardinality(going) == 0 {
			ready.take = append(ready.take, fold)
			ready.drop.InPlaceUnion(history.SetOf(s.losers[fold]))
		}
	}
	return ready, nil
}

func errEntangled() error {
	return errkind.New(errkind.Blocked, "each side has folded work that the other's folds depend on: undo one of the folds, and merge first")
}

// standsFor reports whether a fold replaces a rival for the same work.
func standsFor(fold, rival *folding.Claim, staying *bitset.BitSet, winsTies bool) bool {
	if stays := staying.Test(uint(fold.Number)); stays != staying.Test(uint(rival.Number)) {
		return stays
	}
	return fold.Through[rival.Number] || winsTies && !rival.Through[fold.Number]
}

func (s *side) replace(n history.Number, by *folding.Claim) {
	s.drop.Set(uint(n))
	s.losers[by.Number] = append(s.losers[by.Number], n)
}

// prevail notes which of the other side's changes this side's folds replace.
func (s *side) prevail(other *side, members, staying *bitset.BitSet, winsTies bool) error {
	for _, fold := range s.folds {
		wins := false
		for root := range fold.Roots {
			rival := other.byRoot[root]
			switch {
			case rival == nil:
				if root != fold.Number && members.Test(uint(root)) {
					wins = true
					other.replace(root, fold)
				}
			case other.drop.Test(uint(rival.Number)):
			case fold.Overlaps(rival) && staying.Test(uint(rival.Number)) != staying.Test(uint(fold.Number)):
				if staying.Test(uint(rival.Number)) {
					other.replace(rival.Number, fold) // so it gives way
				}
			case fold.Overlaps(rival):
				return errkind.New(errkind.Blocked, "folds %s and %s share some of their sources and not others, so merging them would repeat work: undo one, or fold the rest of their sources into it",
					fold.ID.Short(), rival.ID.Short())
			case !rival.Covers(fold) || fold.Covers(rival) && standsFor(fold, rival, staying, winsTies):
				wins = true
				other.replace(rival.Number, fold)
			}
		}
		if wins {
			other.winners = append(other.winners, fold.Number)
		}
	}
	return nil
}

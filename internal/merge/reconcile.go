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
}

func sideOf(k *work.Attempt, state history.StateID, own, folds *bitset.BitSet) (*side, error) {
	s := &side{state: state, byRoot: map[history.Number]*folding.Claim{}}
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
// Only if the sources have landed for good does the fold give way.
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
	if changed, err := giveWay(k, sides, members); err != nil {
		return m.Into, m.From, err
	} else if changed {
		m.Into, m.From = sides[0].state, sides[1].state
		return Reconcile(k, m)
	}
	for i, s := range sides {
		if err := s.prevail(sides[1-i], members[1-i], m.TheirsStands == (i == 1)); err != nil {
			return m.Into, m.From, err
		}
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

// prevail notes which of the other side's changes this side's folds replace.
func (s *side) prevail(other *side, members *bitset.BitSet, winsTies bool) error {
	for _, fold := range s.folds {
		wins := false
		for root := range fold.Roots {
			rival := other.byRoot[root]
			switch {
			case rival == nil:
				if root != fold.Number && members.Test(uint(root)) {
					wins = true
					other.drop.Set(uint(root))
				}
			case other.drop.Test(uint(rival.Number)):
			case !fold.Covers(rival) && !rival.Covers(fold):
				return errkind.New(errkind.Blocked, "folds %s and %s share some of their sources and not others, so merging them would repeat work: undo one, or fold the rest of their sources into it",
					fold.ID.Short(), rival.ID.Short())
			case !rival.Covers(fold) || fold.Covers(rival) && (fold.Through[rival.Number] || winsTies && !rival.Through[fold.Number]):
				wins = true
				other.drop.Set(uint(rival.Number))
			}
		}
		if wins {
			other.winners = append(other.winners, fold.Number)
		}
	}
	return nil
}

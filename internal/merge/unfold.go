package merge

import (
	"errors"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A standing lists what no move may take off the first bookmark, the firmest first:
// what remotes have there, and then what has landed here.
type standing []*bitset.BitSet

func standingOf(k *work.Attempt) (standing, error) {
	view, err := k.Present()
	if err != nil {
		return nil, err
	}
	if rule, _ := view.Policy.Match(k.Meta.Trunk); rule.Rewrite {
		return nil, nil
	}
	remotes, err := tracking.Remotes(k)
	if err != nil {
		return nil, err
	}
	pushed := &bitset.BitSet{}
	for _, r := range remotes {
		landed, err := tracking.LandedIn(k, r.Ledger)
		if err != nil {
			return nil, err
		}
		pushed.InPlaceUnion(landed)
	}
	trunk, err := k.LoadBookmark(k, k.Meta.Trunk)
	if err != nil || trunk == nil || trunk.Move == (identity.ID{}) {
		return standing{pushed}, err
	}
	move, err := trust.LoadMove(k, trunk.Move)
	if err != nil {
		return nil, err
	}
	landed, err := k.Members(move.State)
	return standing{pushed, landed}, err
}

func (s standing) firmer(a, b history.Number) bool {
	for _, set := range s {
		if set.Test(uint(a)) || set.Test(uint(b)) {
			return !set.Test(uint(b))
		}
	}
	return false
}

// yielding returns this side's folds that would replace, in whole or in part,
// a firmer change of the other's. The result of that could never land.
func (s *side) yielding(k *work.Attempt, other *side, members *bitset.BitSet, landed func() (standing, error)) (*bitset.BitSet, error) {
	yields := &bitset.BitSet{}
	for _, fold := range s.folds {
		var replaced []history.Number
		for root := range fold.Roots {
			if rival := other.byRoot[root]; rival != nil && !rival.Covers(fold) {
				replaced = append(replaced, rival.Number)
			} else if rival == nil && root != fold.Number && members.Test(uint(root)) {
				replaced = append(replaced, root)
			}
		}
		if len(replaced) == 0 {
			continue
		}
		order, err := landed()
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(replaced, func(n history.Number) bool { return order.firmer(n, fold.Number) }) {
			continue
		}
		// What git has made of landed work is a fact.
		if c, err := k.Change(fold.Number); err != nil {
			return nil, err
		} else if c.Origin == nil {
			yields.Set(uint(fold.Number))
		}
	}
	return yields, nil
}

// giveWay puts their sources in place of the folds that yield. It reports whether a side has changed.
func giveWay(k *work.Attempt, sides [2]*side, members [2]*bitset.BitSet) (changed bool, err error) {
	landed := sync.OnceValues(func() (standing, error) { return standingOf(k) })
	for i, s := range sides {
		yields, err := s.yielding(k, sides[1-i], members[1-i], landed)
		if err != nil {
			return false, err
		} else if yields.None() {
			continue
		}
		if state, done, err := unfold(k, s.state, yields); done || err != nil {
			s.state = state
			return done, err
		}
	}
	return false, nil
}

// unfold reports false if the sources cannot take the folds' place.
func unfold(k *work.Attempt, log history.StateID, folds *bitset.BitSet) (state history.StateID, done bool, err error) {
	var sources []history.Number
	for _, n := range history.NumbersIn(folds) {
		header, err := k.Header(n)
		if err != nil {
			return log, false, err
		}
		sources = append(sources, header.Folds...)
	}
	if state, err = Replace(k, log, folds, sources); errors.Is(err, errkind.Blocked) {
		return log, false, nil
	} else if err != nil {
		return log, false, err
	}
	// A source may depend on changes that another fold here stands for.
	members, err := k.Members(state)
	if err != nil {
		return log, false, err
	}
	replaced, err := folding.Replaced(k, members)
	if err != nil || replaced.IntersectionCardinality(members) > 0 {
		return log, false, err
	}
	return state, true, nil
}

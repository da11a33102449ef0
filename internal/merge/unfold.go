package merge

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// stayingIn returns the changes that no fold may replace: what has landed, and what the bookmark has that is sealed.
// A seal yields to a fold that has landed. That cannot be taken back either, and the two could then never merge.
func stayingIn(k *work.Attempt, m Pair, sides [2]*side, members [2]*bitset.BitSet) (*bitset.BitSet, error) {
	if len(sides[0].folds)+len(sides[1].folds) == 0 {
		return &bitset.BitSet{}, nil
	}
	kept, err := k.Kept(m.Bookmark, m.Move)
	if err != nil {
		return nil, err
	}
	landed, err := k.Members(kept)
	if err != nil || !slices.ContainsFunc(sides[1].folds, func(c *folding.Claim) bool { return !landed.Test(uint(c.Number)) }) {
		return landed, err
	}
	sealed, err := gate.Sealed(k)
	if err != nil {
		return nil, err
	}
	final, _, err := k.Closure(history.NumbersIn(sealed.Intersection(members[0])), members[1])
	if err != nil {
		return nil, err
	}
	replaced, err := folding.Replaced(k, landed)
	if err != nil {
		return nil, err
	}
	return landed.Union(history.SetOf(final).Difference(replaced)), nil
}

// giveWay returns this side's state without the folds that would take from the other what must stay.
func (s *side) giveWay(k *work.Attempt, other *side, staying *bitset.BitSet) (history.StateID, error) {
	var yielding, instead []history.Number
	var names []string
	for _, fold := range s.folds {
		rivals := other.losers[fold.Number]
		if !slices.ContainsFunc(rivals, func(n history.Number) bool { return staying.Test(uint(n)) }) {
			continue
		}
		changes, err := other.insteadOf(k, fold, rivals)
		if err != nil {
			return s.state, err
		}
		yielding, instead, names = append(yielding, fold.Number), append(instead, changes...), append(names, fold.ID.Short())
	}
	if len(yielding) == 0 {
		return s.state, nil
	}
	// What comes instead may build on the other side's folds, or else on what those are yet to replace here.
	drop := history.SetOf(yielding)
	for _, w := range [...]swap{{drop.Union(&s.drop), slices.Concat(s.winners, instead)}, {drop, instead}} {
		if twice, err := w.repeats(k, s.state); err != nil {
			return s.state, err
		} else if !twice {
			return Replace(k, s.state, w.drop, w.take)
		}
	}
	for _, fold := range yielding {
		if state, err := s.split(k, fold, other.losers[fold]); err != nil || state != s.state {
			return state, err
		}
	}
	return s.state, errkind.New(errkind.Blocked, "part of the fold %s has landed here in another form, and the rest cannot be told from it: "+
		"land the agent that it was made from instead, or take its files with `oxy restore --from`",
		strings.Join(names, " or "))
}

// split replaces a fold with its rivals, and a new fold of what it has besides. It is for one whose own sources
// cannot come back. The state stays as it is if the rivals have or need any work that the fold's side lacks.
func (s *side) split(k *work.Attempt, fold history.Number, rivals []history.Number) (history.StateID, error) {
	drop := history.SetOf([]history.Number{fold})
	rest, covers, err := rootsBesides(k, fold, rivals)
	if err != nil || !covers || len(rest) == 0 {
		return s.state, err
	}
	without, _, err := k.Without(s.state, drop)
	if err != nil {
		return s.state, err
	}
	whole, err := k.WithClosure(without, []history.Number{fold})
	if err != nil {
		return s.state, err
	}
	part, err := k.WithClosure(without, rivals)
	if err != nil {
		return s.state, err
	}
	if added, err := k.Beyond(part, without); err != nil || len(added) != len(rivals) {
		return s.state, err
	}
	sources, err := k.Changes(rest)
	if err != nil {
		return s.state, err
	}
	r, err := RecordFold(k, part, whole, rest, work.Signing{By: SignerFor(k, sources...)})
	if errors.Is(err, errkind.Blocked) {
		return s.state, nil
	} else if err != nil {
		return s.state, err
	}
	return Replace(k, s.state, drop, append(slices.Clone(rivals), r.Change.Number))
}

// rootsBesides returns the first-hand changes of a fold that its rivals lack, and whether it has all of theirs.
func rootsBesides(k *work.Attempt, fold history.Number, rivals []history.Number) (rest []history.Number, covers bool, err error) {
	claim, err := folding.ClaimOf(k, fold)
	if err != nil {
		return nil, false, err
	}
	for _, n := range rivals {
		rival, err := folding.ClaimOf(k, n)
		if err != nil || !claim.Covers(rival) {
			return nil, false, err
		}
		maps.DeleteFunc(claim.Roots, func(root history.Number, _ bool) bool { return rival.Roots[root] })
	}
	return slices.Sorted(maps.Keys(claim.Roots)), true, nil
}

// insteadOf returns a fold's rivals on this side if they have all of its work, and otherwise its sources.
func (s *side) insteadOf(k *work.Attempt, fold *folding.Claim, rivals []history.Number) ([]history.Number, error) {
	plain := history.SetOf(rivals)
	for root := range fold.Roots {
		if s.byRoot[root] == nil && !plain.Test(uint(root)) {
			header, err := k.Header(fold.Number)
			return header.Folds, err
		}
	}
	return rivals, nil
}

// A swap puts some changes in place of others.
type swap struct {
	drop *bitset.BitSet
	take []history.Number
}

// repeats reports whether some work would then be in a state twice.
func (w swap) repeats(k *work.Attempt, state history.StateID) (bool, error) {
	members, err := k.Members(state)
	if err != nil {
		return false, err
	}
	rest := members.Difference(w.drop)
	added, _, err := k.Closure(w.take, rest)
	if err != nil {
		return false, err
	}
	seen, err := folding.WithSources(k, rest)
	for i := 0; i < len(added) && err == nil; i++ {
		var claim *folding.Claim
		if claim, err = folding.ClaimOf(k, added[i]); err != nil {
			break
		}
		for root := range claim.Roots {
			if seen.Test(uint(root)) {
				return true, nil
			}
			seen.Set(uint(root))
		}
	}
	return false, err
}

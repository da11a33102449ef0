package folding

import (
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Sources returns all that a change folds, through other folds too.
func Sources(k *work.Attempt, n history.Number) (*bitset.BitSet, error) {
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

// Absorbed returns the changes of a bookmark, and those that its folds replaced.
func Absorbed(k *work.Attempt, bookmark string) (*bitset.BitSet, error) {
	if set := k.Absorbing[bookmark]; set != nil {
		return set, nil
	}
	target, err := k.Bookmark(bookmark)
	if err != nil {
		return nil, err
	}
	set, err := k.Members(target.State)
	if err == nil {
		set, err = WithSources(k, set)
	}
	k.Absorbing[bookmark] = set
	return set, err
}

// WithSources adds to a set what its folds replaced.
func WithSources(k *work.Attempt, set *bitset.BitSet) (*bitset.BitSet, error) {
	replaced, err := Replaced(k, set)
	if err != nil {
		return nil, err
	}
	set.InPlaceUnion(replaced)
	return set, nil
}

// Replaced returns what the folds in a set replaced.
func Replaced(k *work.Attempt, set *bitset.BitSet) (*bitset.BitSet, error) {
	folds, err := k.Folds()
	if err != nil {
		return nil, err
	}
	replaced := &bitset.BitSet{}
	// A fold arrives after its sources, so one pass finds the folds within folds.
	for _, f := range slices.Backward(folds) {
		if !set.Test(uint(f.Number)) && !replaced.Test(uint(f.Number)) {
			continue
		}
		if counts, err := Counts(k, history.Header{Signer: f.Signer, Folds: f.Sources}); err != nil {
			return nil, err
		} else if counts {
			for _, n := range f.Sources {
				replaced.Set(uint(n))
			}
		}
	}
	return replaced, nil
}

// Repeated returns the changes that a state has beside their folds.
func Repeated(k *work.Attempt, state history.StateID) (*bitset.BitSet, error) {
	members, err := k.Members(state)
	if err != nil {
		return nil, err
	}
	replaced, err := Replaced(k, members)
	if err != nil {
		return nil, err
	}
	return replaced.Intersection(members), nil
}

// MembersAndSources returns a state's changes, and those that its folds replaced.
func MembersAndSources(k *work.Attempt, state history.StateID) (*bitset.BitSet, error) {
	members, err := k.Members(state)
	if err != nil {
		return nil, err
	}
	return WithSources(k, members)
}

// A Claim is a change, and the first-hand changes that it stands for.
type Claim struct {
	Number history.Number
	ID     change.ID
	Roots  map[history.Number]bool
	// Through holds the folds between it and its roots.
	Through map[history.Number]bool
}

// ClaimOf follows a change's folds, as far as they count: under an owner key,
// or under the key that signed what they fold.
func ClaimOf(k *work.Attempt, n history.Number) (*Claim, error) {
	c := &Claim{Number: n, Roots: map[history.Number]bool{}, Through: map[history.Number]bool{}}
	for queue := []history.Number{n}; len(queue) > 0; queue = queue[1:] {
		header, err := k.Header(queue[0])
		if err != nil {
			return nil, err
		}
		if queue[0] == n {
			c.ID = header.ID
		}
		if counts, err := Counts(k, header); err != nil {
			return nil, err
		} else if !counts {
			c.Roots[queue[0]] = true
		} else if !c.Through[queue[0]] {
			c.Through[queue[0]], queue = true, append(queue, header.Folds...)
		}
	}
	return c, nil
}

// Counts reports whether a change is a fold that stands for its sources: one under an owner key, or under the key that signed them all.
func Counts(k *work.Attempt, fold history.Header) (bool, error) {
	signer, err := k.SignerOf(fold.Signer)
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

// Covers reports whether a claim has all of another's roots.
func (c *Claim) Covers(other *Claim) bool {
	for n := range other.Roots {
		if !c.Roots[n] {
			return false
		}
	}
	return true
}

// Overlaps reports whether each of two claims that share a root has roots that the other lacks.
func (c *Claim) Overlaps(other *Claim) bool { return !c.Covers(other) && !other.Covers(c) }

// LandedOnce returns [MembersAndSources] of a state, worked out when it is first needed.
func LandedOnce(k *work.Attempt, state history.StateID) func() (*bitset.BitSet, error) {
	return sync.OnceValues(func() (*bitset.BitSet, error) { return MembersAndSources(k, state) })
}

// LacksWork reports whether a source has more than has landed, however either side has folded or settled it.
func LacksWork(k *work.Attempt, landedSet func() (*bitset.BitSet, error), source history.StateID) (bool, error) {
	landed, err := landedSet()
	if err != nil {
		return false, err
	}
	members, err := k.Members(source)
	if err != nil {
		return false, err
	}
	for _, n := range slices.Backward(history.NumbersIn(members.Difference(landed))) {
		claim, err := ClaimOf(k, n)
		if err != nil {
			return false, err
		}
		for root := range claim.Roots {
			if landed.Test(uint(root)) {
				continue
			}
			if c, err := k.Change(root); err != nil || !c.SettlesOnly() {
				return true, err
			}
		}
	}
	return false, nil
}

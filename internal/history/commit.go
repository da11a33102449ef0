package history

import (
	"errors"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Union is the changes of several states, and is not yet a state itself.
type Union struct {
	tree.Tree
	base  StateID
	added []Number
}

// Unite returns the union of states. It settles nothing.
func (h *History) Unite(ids ...StateID) (u Union, err error) {
	if len(ids) < 2 {
		u.base = append(ids, StateID{})[0]
		u.Tree, err = h.Tree(u.base)
		return u, err
	}
	sets, base := make([]*bitset.BitSet, len(ids)), 0
	for i, id := range ids {
		if sets[i], err = h.Members(id); err != nil {
			return u, err
		}
		// The log follows the first state, unless that lags far behind: a union costs what it adds.
		if sets[i].Count() > sets[base].Count()+checkpointEvery {
			base = i
		}
	}
	u.base = ids[base]
	u.Tree, err = h.Tree(u.base)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = h.addTo(&u, ids[i], sets[i].Difference(sets[base]))
		sets[base].InPlaceUnion(sets[i])
	}
	return u, err
}

// addTo adds to a union all that it lacks of a state.
func (h *History) addTo(u *Union, id StateID, lacking *bitset.BitSet) error {
	if lacking.None() {
		return nil
	}
	numbers, err := h.inOrder(id, lacking)
	if err != nil {
		return err
	}
	changes, err := h.Changes(numbers)
	if err != nil {
		return err
	}
	other, err := h.Tree(id)
	if err == nil {
		u.Tree, err = u.Union(other, bare(changes))
	}
	u.added = append(u.added, numbers...)
	return err
}

// Admit adds to a union those of the changes that it lacks, and returns what it added. It adds
// nothing if they depend on more than each other, the union, and changes that only settle.
func (h *History) Admit(u *Union, numbers []Number) ([]*Change, error) {
	have, err := h.Members(u.base)
	if err != nil {
		return nil, err
	}
	closure, neededBy, err := h.Closure(numbers, have.Union(SetOf(u.added)))
	if err != nil {
		return nil, err
	}
	changes, err := h.Changes(closure)
	if err != nil || slices.ContainsFunc(changes, func(c *Change) bool { return neededBy[c.Number] != 0 && !c.SettlesOnly() }) {
		return nil, err
	}
	u.added = append(u.added, closure...)
	u.Tree, err = apply(u.Tree, changes)
	return changes, err
}

// inOrder lists some of a state's changes in the order of its log.
func (h *History) inOrder(id StateID, set *bitset.BitSet) ([]Number, error) {
	numbers, count := []Number{}, int(set.Count())
	for place, err := range h.Log(id) {
		if err != nil {
			return nil, err
		}
		if set.Test(uint(place.Number)) {
			numbers = append(numbers, place.Number)
		}
		if len(numbers) == count {
			break
		}
	}
	if len(numbers) != count {
		return nil, store.Corrupt("the index lists changes that a state does not have")
	}
	slices.Reverse(numbers)
	return numbers, nil
}

// AddCommit returns the state of a git commit: the union of its parents' states, and its change.
func (h *History) AddCommit(parents Union, c *Change) (StateID, error) {
	before, err := h.state(parents.base)
	if err != nil {
		return StateID{}, err
	}
	t, err := apply(parents.Tree, []*Change{c})
	if err != nil {
		return StateID{}, err
	}
	id := h.NewRef()
	h.pending[id] = &state{Parent: parents.base, Added: append(parents.added, c.Number), Depth: before.Depth + 1, Commit: true}
	h.SetTree(id, t)
	return id, nil
}

// IsCommit reports whether the change stands for a whole git commit.
func (header *Header) IsCommit() bool { return header.Git != nil && header.Git.Whole }

// Written returns the time to show: git's, if the change was imported and git has one.
func (header *Header) Written() identity.Time {
	if header.Git == nil || header.Git.Author.Time == 0 {
		return header.Time
	}
	return identity.Time(header.Git.Author.Time * 1000)
}

// ImportedHere reports whether a change's Birth is the state of its git commit, as an import made it.
func (h *History) ImportedHere(n Number, birth StateID) (bool, error) {
	s, err := h.state(birth)
	return err == nil && s.Commit && s.Added[len(s.Added)-1] == n, err
}

// CommitState returns the state of an imported commit: its change, and all that
// its parents reach. found is false for another change, or if some of those are not here.
func (h *History) CommitState(n Number) (_ StateID, found bool, err error) {
	return h.commitState(n, h.Include)
}

// CommitView is CommitState for reading. It derives no file until one is asked for, and must not be saved.
func (h *History) CommitView(n Number) (_ StateID, found bool, err error) {
	return h.commitState(n, func(base StateID, rest []Number) (StateID, error) {
		before, err := h.state(base)
		if err != nil {
			return base, err
		}
		id := h.NewRef()
		h.pending[id] = &state{Parent: base, Added: rest, Depth: before.Depth + 1, Commit: true}
		return id, nil
	})
}

func (h *History) commitState(n Number, include func(StateID, []Number) (StateID, error)) (_ StateID, found bool, err error) {
	header, err := h.Header(n)
	if err != nil || !header.IsCommit() {
		return StateID{}, false, err
	}
	if here, err := h.ImportedHere(n, header.Birth); here || err != nil {
		return header.Birth, here, err
	}
	base, rest, err := h.commitRoute(n, header.Birth)
	if rest == nil {
		return StateID{}, false, err
	}
	base, err = include(base, rest)
	return base, err == nil, err
}

// commitRoute returns a state, and the changes that lead from it to that of a commit which was imported
// elsewhere. The last of them is the commit's own. There are none if some of its ancestors are not here.
func (h *History) commitRoute(n Number, birth StateID) (base StateID, rest []Number, err error) {
	ancestors, err := h.ancestors(n)
	if ancestors == nil {
		return base, nil, err
	}
	ancestors.Clear(uint(n))
	// The log in which the change arrived is likely to begin with most of them.
	held, err := h.Members(birth)
	if err != nil {
		return base, nil, err
	}
	if base, _, err = h.Rewind(birth, held.Difference(ancestors)); err == nil {
		held, err = h.Members(base)
	}
	if err != nil {
		return base, nil, err
	}
	return base, append(NumbersIn(ancestors.Difference(held)), n), nil
}

// routeTo returns a state, and the changes that lead from it to just before a change, where that was made.
// whole says that this is the union of a git commit's parents.
func (h *History) routeTo(n Number, header *Header) (base StateID, rest []Number, whole bool, err error) {
	s, err := h.state(header.Birth)
	if err != nil {
		return base, nil, false, err
	}
	if whole = s.Commit && s.Added[len(s.Added)-1] == n; header.IsCommit() && !whole {
		if base, rest, err = h.commitRoute(n, header.Birth); rest != nil || err != nil {
			return base, rest[:max(len(rest)-1, 0)], true, err
		}
	}
	return s.Parent, s.Added[:max(slices.Index(s.Added, n), 0)], whole, nil
}

// AroundBirth returns the states just before and just after a change, where it was made. One that was
// fetched may have arrived beside rivals that its author never saw, and those are left out.
func (h *History) AroundBirth(n Number) (before, after StateID, err error) {
	header, err := h.Header(n)
	if err != nil {
		return before, after, err
	}
	if header.IsCommit() {
		base, rest, _, err := h.routeTo(n, &header)
		if err == nil {
			before, err = h.Include(base, rest)
		}
		if err == nil {
			after, err = h.Include(before, []Number{n})
		}
		return before, after, err
	}
	if before, after, err = h.Around(header.Birth, n); err != nil {
		return before, after, err
	}
	rivals, err := h.rivals(n, before, after)
	if err != nil || rivals.None() {
		return before, after, err
	}
	if before, _, err = h.Without(before, rivals); err == nil {
		after, err = h.Include(before, []Number{n})
	}
	return before, after, err
}

// rivals returns the changes with which one comes into conflict by being added to a state. Recording never does that.
func (h *History) rivals(n Number, before, after StateID) (*bitset.BitSet, error) {
	trees, err := h.Trees(before, after)
	if err != nil {
		return nil, err
	}
	old, err := trees[0].Conflicts()
	if err != nil {
		return nil, err
	}
	all, err := trees[1].Conflicts()
	set := &bitset.BitSet{}
	for _, c := range all {
		if slices.ContainsFunc(old, func(o tree.Conflict) bool { return o.Node == c.Node }) {
			continue
		}
		numbers, err := h.numbers(c.Changes)
		if err != nil {
			return nil, err
		}
		set.InPlaceUnion(SetOf(numbers))
	}
	if err != nil || set.None() {
		return set, err
	}
	own, _, err := h.Closure([]Number{n}, &bitset.BitSet{})
	return set.Difference(SetOf(own)), err
}

// saw reports whether a change was made in a state that had another.
func (h *History) saw(c *Change, other Number) (bool, error) {
	here, err := h.ImportedHere(c.Number, c.Header.Birth)
	if err != nil {
		return false, err
	}
	if !here && c.Header.IsCommit() {
		if saw, err := h.leadsTo(c.Number, other); !errors.Is(err, errNoLineage) {
			return saw, err
		}
	}
	return h.Has(c.Header.Birth, other)
}

// ancestors returns a commit's change and those that its parents reach, or nil if one is not here.
func (h *History) ancestors(n Number) (*bitset.BitSet, error) {
	set := SetOf([]Number{n})
	for queue := []Number{n}; len(queue) > 0; queue = queue[1:] {
		l, err := h.lineageOf(queue[0])
		if l == nil {
			return nil, err
		}
		for i, parent := range l.numbers {
			if !set.Test(uint(parent)) && i < l.parents {
				queue = append(queue, parent)
			}
			set.Set(uint(parent))
		}
	}
	return set, nil
}

// A lineage is a commit's parents, and then the changes that it includes.
type lineage struct {
	numbers []Number
	parents int
}

// lineageOf returns nil for a change that is no commit, or that names one which is not here.
func (h *History) lineageOf(n Number) (*lineage, error) {
	if l, err := h.indexedLineage(n); l != nil || err != nil {
		return l, err
	}
	if known, ok := h.lineages.Load(n); ok {
		return known.(*lineage), nil
	}
	header, err := h.Header(n)
	if err != nil || !header.IsCommit() {
		return nil, err
	}
	l := &lineage{parents: len(header.Git.Parents)}
	for _, id := range slices.Concat(header.Git.Parents, header.Git.Includes) {
		parent, err := h.Number(id)
		if parent == 0 {
			return nil, err
		}
		l.numbers = append(l.numbers, parent)
	}
	h.lineages.Store(n, l)
	return l, nil
}

// EachHeader visits the header of every stored change, without its bytes, in order of arrival.
func (h *History) EachHeader(visit func(Number, *Header) error) error {
	return h.Sweep(store.Changes, nil, func(key, value []byte) error {
		n, header, err := parseHeader(key, value)
		if err != nil {
			return err
		}
		return visit(n, header)
	})
}

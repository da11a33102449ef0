package identity

import (
	"fmt"
	"slices"
)

// An abridged identity names a base, which is its last ancestor that lists
// every delegate, and itself lists only the entries that differ from there.
// Otherwise starting n agents would store and verify n² entries.
//
// It drops no entry of its base, so loading that base tells nothing that the
// identity does not supersede.

// fewDelegates is as many as are always listed whole, so that most heads can be read alone.
const fewDelegates = 16

func (b *identityBody) isAbridged() bool { return b.Base != ID{} }

// written returns the entries that the record itself lists.
func (b *identityBody) written() []entry {
	if b.isAbridged() {
		return b.listed
	}
	return b.Delegates
}

// baseAfter returns the base that an abridged successor of b, whose ID is id, must name.
func (b *identityBody) baseAfter(id ID) (ID, []entry) {
	if b.isAbridged() {
		return b.Base, b.inherited
	}
	return id, b.Delegates
}

// abridge returns the form in which to sign a successor of one identity. With
// at most √n entries in each, and a whole list after that, n grants take n√n.
func (b *identityBody) abridge(predecessor *identityBody) *identityBody {
	if len(b.Predecessors) != 1 || len(b.Rotations) != len(predecessor.Rotations) || len(b.Delegates) <= fewDelegates {
		return b
	}
	short, all := *b, override(predecessor.Delegates, b.Delegates)
	base, inherited := predecessor.baseAfter(b.Predecessors[0])
	short.Base, short.Delegates = base, nil
	for _, e := range all {
		if len(inherited) == 0 || inherited[0] != e {
			short.Delegates = append(short.Delegates, e)
		}
		if len(inherited) > 0 && inherited[0].Key == e.Key {
			inherited = inherited[1:]
		}
	}
	if len(short.Delegates)*len(short.Delegates) > len(all) || len(all) > MaxDelegates {
		return b
	}
	return &short
}

// override merges two lists that are sorted by key. For one key it takes the newer's entry.
func override(older, newer []entry) []entry {
	merged := make([]entry, 0, len(older)+len(newer))
	for _, e := range newer {
		i, found := search(older, e.Key)
		if merged, older = append(append(merged, older[:i]...), e), older[i:]; found {
			older = older[1:]
		}
	}
	return slices.Clip(append(merged, older...))
}

// expand gives a decoded identity all of its delegates.
func (p *person) expand(b *identityBody) error {
	if !b.isAbridged() {
		return nil
	}
	inherited, known := p.bases[b.Base]
	if !known {
		base := p.stored(b.Base)
		if base == nil {
			return fmt.Errorf("%w: load the earlier identities of %q first", ErrMissingRecord, b.Label)
		}
		if base.isAbridged() {
			return malformed("the base of an identity does not list every delegate")
		}
		inherited, p.bases[b.Base] = base.Delegates, base.Delegates
	}
	b.inherited, b.listed, b.Delegates = inherited, b.Delegates, override(inherited, b.Delegates)
	return nil
}

// checkBase ties an abridged identity's base to its ancestry, so that whoever has the one has the other.
func (b *identityBody) checkBase(predecessors []*identityBody) error {
	if !b.isAbridged() {
		return nil
	}
	if len(predecessors) == 1 && len(b.Rotations) == len(predecessors[0].Rotations) {
		if base, _ := predecessors[0].baseAfter(b.Predecessors[0]); base == b.Base {
			return nil
		}
	}
	return malformed("an identity with a base follows one identity, shares its base, and keeps its owner key")
}

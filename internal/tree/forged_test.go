package tree_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
)

// A forger alters a change's edits, with parts of other changes as material.
type forger struct {
	*crowd
	// entries is the history of the node whose edit is being altered.
	entries []change.Entry
}

func (f forger) hunkID() change.HunkID {
	e := pick(f.crowd, f.entries)
	return change.HunkID{Change: e.Change, Index: uint32(f.below(max(len(e.Hunks), 1)))}
}

func (f forger) run() change.Run {
	id := f.hunkID()
	if f.oneIn(10) {
		id = change.HunkID{} // the forged hunk itself
	}
	return change.Run{Change: id.Change, Hunk: id.Index, Start: uint32(f.below(4)), Count: pick(f.crowd, []uint32{1, 1, 1, 1, 2, 2, 3, 0, 1<<32 - 1})}
}

// alter returns a copy of a list with one item added, replaced or removed.
func alter[T any](c *crowd, list []T, item T) []T {
	at := c.below(len(list) + 1)
	list = slices.Delete(slices.Clone(list), at, min(at+c.below(2), len(list)))
	if !c.oneIn(4) {
		list = slices.Insert(list, at, item)
	}
	return list
}

func (f forger) alterHunk(h *change.Hunk) {
	c := f.crowd
	switch c.below(8) {
	case 0:
		h.Consumes = alter(c, h.Consumes, f.run())
	case 1:
		h.Settles = alter(c, h.Settles, f.hunkID())
	case 2:
		h.Needs = alter(c, h.Needs, f.hunkID())
	case 3, 4:
		chain := []change.Run{f.run()}
		if len(h.Chains) > 0 {
			chain = pick(c, h.Chains)
		}
		h.Chains = alter(c, h.Chains, alter(c, chain, f.run()))
		if !h.IsResolution() {
			h.Settles = []change.HunkID{f.hunkID()}
		}
	case 5:
		h.Text, h.Atoms, h.Blob = pick(c, []string{"x", "x\n"}), 1, nil
	case 6:
		text := pick(c, []string{"x\n", "x\ny", "\x00"})
		id, err := c.people[0].PutBlob([]byte(text))
		require.NoError(c, err)
		h.Text, h.Atoms = "", uint32(1+c.below(2))
		h.Blob = &change.Blob{Kind: change.Kind(c.below(3)), Size: int64(len(text)), ID: id}
	case 7:
		h.Needs, h.Consumes = nil, h.Consumes[:len(h.Consumes)/2]
	}
}

func (f forger) alterEdit(e *change.Edit, all []*change.Change) {
	c, replaces := f.crowd, []change.ID{f.hunkID().Change}
	switch choice := c.below(12); {
	case choice == 11:
		e.Path = &change.PathWrite{Value: pick(c, c.paths), Replaces: replaces}
	case choice == 10:
		e.Mode = &change.ModeWrite{Value: content.Executable, Replaces: replaces}
	case choice == 9:
		e.Path, e.Mode = &change.PathWrite{Replaces: replaces}, &change.ModeWrite{Replaces: []change.ID{f.hunkID().Change}}
		if c.oneIn(2) {
			e.Into = &pick(c, all).Edits[0].Node
		}
	case choice == 8 || len(e.Hunks) == 0:
		e.Hunks = alter(c, e.Hunks, change.Hunk{Consumes: []change.Run{f.run()}})
	default:
		e.Hunks = slices.Clone(e.Hunks)
		f.alterHunk(&e.Hunks[c.below(len(e.Hunks))])
	}
}

// forge offers a branch an altered copy of one of the edits, and reports whether it was taken.
func (c *crowd) forge(b *branch, edits []*change.Change) bool {
	original := pick(c, edits)
	forged := &change.Change{ID: original.ID, Edits: []change.Edit{pick(c, original.Edits)}}
	forged.Bind(change.ID{}, b.signer)
	f := forger{crowd: c}
	for _, other := range b.log {
		for i := range other.Edits {
			if other.Edits[i].Node == forged.Edits[0].Node {
				f.entries = append(f.entries, other.Entry(i))
			}
		}
	}
	if len(f.entries) == 0 {
		return false
	}
	for range 1 + c.below(2) {
		f.alterEdit(&forged.Edits[0], b.log)
	}
	_, received, err := b.sign(forged.Edits)
	if err == nil {
		if slices.ContainsFunc(received.Deps, func(id change.ID) bool { return len(b.closure(id)) == 0 }) {
			return false
		}
		_, err = b.Apply([]*change.Change{received})
	}
	if err != nil {
		require.ErrorIs(c, err, change.ErrInvalid)
		if received != nil {
			_, err = b.empty().Apply(append(slices.Clip(b.log), received))
			require.ErrorIs(c, err, change.ErrInvalid, "in one batch")
		}
		return false
	}
	b.changes[received.ID] = received
	c.Logf("forged %.12s: %+v", received.ID, received.Edits)
	c.Logf("  gives %v", b.receive(received).files())
	return true
}

func TestForgedChangesRenderAndCanBeResolved(t *testing.T) {
	forCrowds(t, func(c *crowd) {
		all := c.everything()
		b := pick(c, append(c.people, all))
		for tries, taken := 1+c.below(30), 0; tries > 0 && taken < 3 && len(all.log) > 0; tries-- {
			if c.forge(b, all.log) {
				taken++
			}
		}
		c.requireOneRendering(b)
		if c.oneIn(2) {
			c.settle(b.union(all))
		}
		c.work(b)
		c.resolveAll(b)
	})
}

func TestALineLinkedInTwoPlacesCanBeResolved(t *testing.T) {
	main := start(t, "f", "a\nb\nc\n")
	node := main.entry("f").Nodes[0]
	rivals := main.rivals("x\nb\nc\n", "y\nb\nc\n")
	atom := func(i uint32) change.Run { return change.Run{Change: node.Change, Start: i, Count: 1} }
	_, forged, err := main.sign([]change.Edit{{Node: node, Hunks: []change.Hunk{{
		Consumes: []change.Run{{Change: rivals[0].last(), Count: 2}},
		Settles:  []change.HunkID{{Change: rivals[0].last()}},
		Chains:   [][]change.Run{{atom(0), atom(3), atom(2)}},
	}}}})
	require.NoError(t, err)
	main.union(rivals...).receive(forged).resolve("f", regular("c\nb\nc\n")).shows(map[string]file{"f": regular("c\nb\nc\n")})
}

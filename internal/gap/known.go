package gap

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// findKnown works out which resolutions each contested hunk's closure holds.
// Hunks share a set until it has to grow, and unconnected disputes reuse the
// same bits, so that many small ones cost little.
func (g *Graph) findKnown() {
	contested := g.where(func(n number) bool { return g.hunks[n].contested })
	none := &bitset.BitSet{}
	numbered := make([]bool, len(g.hunks))
	neighbours := func(h *hunk) []number { return slices.Concat(h.deps, h.dependents) }
	for i := range contested {
		var bits uint
		g.spread(contested[i:i+1], neighbours, func(n number) bool {
			h := &g.hunks[n]
			if numbered[n] || !h.contested {
				return false
			}
			if numbered[n] = true; h.IsResolution() {
				h.bit, bits = bits, bits+1
			}
			return true
		})
	}
	for _, n := range contested {
		h := &g.hunks[n]
		h.known = none
		for _, dep := range h.deps {
			switch other := g.hunks[dep].known; {
			case other == nil || holds(h.known, other):
			case holds(other, h.known):
				h.known = other
			default:
				h.known = h.known.Union(other)
			}
		}
		if h.IsResolution() {
			h.known = h.known.Clone().Set(h.bit)
		}
	}
}

func holds(set, part *bitset.BitSet) bool { return set == part || set.IsSuperSet(part) }

// isIn reports whether a resolution is in a set that belongs to its own dispute.
func (g *Graph) isIn(set *bitset.BitSet, resolution number) bool {
	return set.Test(g.hunks[resolution].bit)
}

// exposed marks the hunks that depend on one half of a pair which an ordinary
// hunk on the path could bring together without a settler. There are seldom
// any, since a resolution leaves the live gaps of only one side.
func (g *Graph) exposed(p *path) []bool {
	// always[n] holds the resolutions in every live gap's closure that has n. It is nil if none has.
	always := make([]*bitset.BitSet, len(g.hunks))
	for _, l := range p.links {
		always[l.hunk] = g.hunks[l.hunk].known
	}
	for n, set := range slices.Backward(always) {
		for _, dep := range g.hunks[n].deps {
			switch {
			case set == nil || !g.hunks[dep].contested:
			case always[dep] == nil || holds(always[dep], set):
				always[dep] = set
			case !holds(set, always[dep]):
				always[dep] = set.Intersection(always[dep])
			}
		}
	}
	var halves []number
	for _, group := range g.groups {
		for i, a := range group {
			for _, b := range group[:i] {
				if always[a] != nil && always[b] != nil &&
					!g.settled(a, b, func(r number) bool { return g.isIn(always[a], r) || g.isIn(always[b], r) }) {
					halves = append(halves, a, b)
				}
			}
		}
	}
	return g.reach(halves, dependentsOf)
}

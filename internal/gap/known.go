package gap

import "slices"

// findKnown works out which resolutions each contested hunk's closure holds.
// Hunks share a set until it has to grow, and unconnected disputes reuse the
// same bits, so that many small ones cost little.
func (g *Graph) findKnown() {
	contested := g.where(func(n number) bool { return g.hunks[n].contested })
	sets := []*sparse{{}}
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
		sets = sets[:1]
		for _, dep := range h.deps {
			if known := g.hunks[dep].known; known != nil {
				sets = append(sets, known)
			}
		}
		if h.known = union(sets); h.IsResolution() {
			h.known = h.known.with(h.bit)
		}
	}
}

// isIn reports whether a resolution is in a set that belongs to its own dispute.
func (g *Graph) isIn(set *sparse, resolution number) bool {
	return set.has(g.hunks[resolution].bit)
}

// exposed marks the hunks that depend on one half of a pair which a new
// hunk on the base could bring together without a settler. There are seldom
// any, since a resolution leaves the live gaps of only one side.
func (v *View) exposed() []bool {
	if v.exposure != nil {
		return v.exposure
	}
	g := v.g
	// always[n] holds the resolutions in every live gap's closure that has n. It is nil if none has.
	always := make([]*sparse, len(g.hunks))
	for _, l := range v.base.links {
		always[l.hunk] = g.hunks[l.hunk].known
	}
	// A resolution also builds on whatever the hunks of its regions do.
	for _, r := range v.regions {
		for _, n := range r.hunks {
			for _, dep := range g.hunks[n].deps {
				if !v.tainted[dep] {
					always[dep] = g.hunks[dep].known
				}
			}
		}
	}
	for n, set := range slices.Backward(always) {
		for _, dep := range g.hunks[n].deps {
			switch {
			case set == nil || !g.hunks[dep].contested:
			case always[dep] == nil:
				always[dep] = set
			default:
				always[dep] = set.intersection(always[dep])
			}
		}
	}
	var halves []number
	for _, group := range g.groups {
		for i, a := range group {
			if always[a] == nil {
				continue
			}
			for _, b := range group[:i] {
				if always[b] != nil &&
					!g.settled(a, b, func(r number) bool { return g.isIn(always[a], r) || g.isIn(always[b], r) }) {
					halves = append(halves, a, b)
				}
			}
		}
	}
	v.exposure = g.reach(halves, dependentsOf)
	return v.exposure
}

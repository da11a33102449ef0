package gap

import (
	"cmp"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/lists"
)

// findClashes sorts all clashing pairs into groups. Two hundred rival edits
// of one line are one group, not twenty thousand pairs.
func (g *Graph) findClashes() {
	g.groupByGap()
	for n := range g.hunks {
		h := &g.hunks[n]
		h.contested = len(h.groups)+len(h.settlers) > 0 ||
			slices.ContainsFunc(h.deps, func(dep number) bool { return g.hunks[dep].contested })
	}
	g.findKnown()
	g.groupRivalResolutions()
}

func (g *Graph) addGroup(group []number) {
	for _, n := range group {
		g.hunks[n].groups = append(g.hunks[n].groups, len(g.groups))
	}
	g.groups = append(g.groups, group)
}

// groupByGap finds the largest sets of hunks that consume a gap in common.
func (g *Graph) groupByGap() {
	type claim struct {
		span
		by number
	}
	var claims, active []claim
	for n := range g.hunks {
		for _, s := range g.hunks[n].consumes {
			claims = append(claims, claim{s, number(n)})
		}
	}
	slices.SortFunc(claims, func(a, b claim) int { return a.compare(b.span) })
	flush := func() {
		if len(active) > 1 {
			group := make([]number, len(active))
			for i, c := range active {
				group[i] = c.by
			}
			g.addGroup(group)
		}
	}
	var first span // the active claim that ends first
	for _, c := range claims {
		if len(active) > 0 && first.before(c.span) {
			flush()
			active = slices.DeleteFunc(active, func(a claim) bool { return a.before(c.span) })
			if len(active) > 0 {
				first = slices.MinFunc(active, func(a, b claim) int { return cmp.Compare(a.end, b.end) }).span
			}
		}
		if len(active) == 0 || c.end < first.end {
			first = c.span
		}
		active = append(active, c)
	}
	flush()
}

// groupRivalResolutions pairs resolutions that settle a hunk in common
// without knowing of each other.
func (g *Graph) groupRivalResolutions() {
	// The settler at sage[n] in the list of n's settlers knows all that stand before it.
	sage := make([]int, len(g.hunks))
	for n := range number(len(g.hunks)) {
		g.pairWithRivals(n, sage)
	}
}

func (g *Graph) pairWithRivals(n number, sage []int) {
	knows := func(r number) bool { return g.isIn(g.hunks[n].known, r) }
	var rivals []number
	for _, settled := range g.hunks[n].settles {
		settlers, before := g.hunks[settled].settlers, len(rivals)
		i := sage[settled]
		if !knows(settlers[i]) {
			i = 0
		}
		for ; settlers[i] != n; i++ {
			if !knows(settlers[i]) {
				rivals = append(rivals, settlers[i])
			}
		}
		if len(rivals) == before {
			sage[settled] = i
		}
	}
	for _, other := range lists.Set(rivals) {
		g.addGroup([]number{other, n})
	}
}

// settled reports whether a hunk that passes the test settles the pair. It
// asks the latest first, which is the likeliest to cover a whole group.
func (g *Graph) settled(a, b number, test func(number) bool) bool {
	few, many := g.hunks[a].settlers, g.hunks[b].settlers
	if len(few) > len(many) {
		few, many = many, few
	}
	for _, r := range slices.Backward(few) {
		if _, both := slices.BinarySearch(many, r); both && test(r) {
			return true
		}
	}
	return false
}

// openIn reports whether n forms a pair with one of the others that no
// passing hunk settles.
func (g *Graph) openIn(n number, others []number, test func(number) bool) bool {
	return slices.ContainsFunc(others, func(other number) bool { return other != n && !g.settled(n, other, test) })
}

// inOpenPair reports whether nothing at all settles some clash of n.
func (g *Graph) inOpenPair(n number) bool {
	return slices.ContainsFunc(g.hunks[n].groups, func(i int) bool { return g.openIn(n, g.groups[i], anyHunk) })
}

// taint marks the hunks of open pairs and all that depends on them. A pair
// whose settlers are all tainted is open too.
func (g *Graph) taint() []bool {
	tainted := make([]bool, len(g.hunks))
	untainted := func(n number) bool { return !tainted[n] }
	queue, queued := make([]int, len(g.groups)), make([]bool, len(g.groups))
	for i := range queue {
		queue[i], queued[i] = i, true
	}
	reopen := func(r number) {
		for _, settled := range g.hunks[r].settles {
			if tainted[settled] {
				continue
			}
			for _, i := range g.hunks[settled].groups {
				if !queued[i] {
					queue, queued[i] = append(queue, i), true
				}
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		group := g.groups[queue[0]]
		queued[queue[0]] = false
		for _, n := range group {
			if !tainted[n] && g.openIn(n, group, untainted) {
				g.spread([]number{n}, dependentsOf, func(n number) bool {
					if tainted[n] {
						return false
					}
					tainted[n] = true
					reopen(n)
					return true
				})
			}
		}
	}
	return tainted
}

func depsOf(h *hunk) []number       { return h.deps }
func dependentsOf(h *hunk) []number { return h.dependents }

// spread offers the given hunks to enter, and goes on along the edges of each that it accepts.
func (g *Graph) spread(from []number, edges func(*hunk) []number, enter func(number) bool) {
	stack := slices.Clone(from)
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if enter(n) {
			stack = append(stack, edges(&g.hunks[n])...)
		}
	}
}

// reach marks the given hunks and all that the edges lead to.
func (g *Graph) reach(from []number, edges func(*hunk) []number) []bool {
	marked := make([]bool, len(g.hunks))
	g.spread(from, edges, func(n number) bool {
		was := marked[n]
		marked[n] = true
		return !was
	})
	return marked
}

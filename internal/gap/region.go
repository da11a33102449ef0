package gap

import (
	"cmp"
	"slices"
	"sort"

	"github.com/oxygen-vcs/oxy/conflict"
)

// A region is a stretch of the base that tainted hunks cover.
type region struct {
	g *Graph
	// It covers the base positions [lo, hi].
	lo, hi int
	base   []link
	// hunks is in (depth, ID) order. All regions share places, which is its inverse.
	hunks  []number
	places []uint

	sides []*side
	text  conflict.Text
	// offset is where text begins in the file's text.
	offset int

	ancestors map[string]conflict.Text
	// failed says that some side has no single path.
	failed bool
}

// findRegions joins the spans of the tainted hunks. It fails when one of them
// has no place on the base.
func (g *Graph) findRegions(base *path, tainted []bool) ([]*region, bool) {
	hunks := g.where(func(n number) bool { return tainted[n] })
	if len(hunks) == 0 {
		return nil, true
	}
	type cover struct{ lo, hi int }
	covers, places := make([]cover, len(g.hunks)), make([]uint, len(g.hunks))
	locate := locator(base)
	for _, n := range hunks {
		c := cover{base.len(), -1}
		widen := func(lo, hi int) { c = cover{min(c.lo, lo), max(c.hi, hi)} }
		for _, s := range g.hunks[n].consumes {
			if !tainted[s.hunk] && !locate(s, widen) {
				return nil, false
			}
		}
		for _, dep := range g.hunks[n].deps {
			if tainted[dep] {
				widen(covers[dep].lo, covers[dep].hi)
			}
		}
		if c.hi < 0 {
			return nil, false
		}
		covers[n] = c
	}
	slices.SortFunc(hunks, func(a, b number) int { return cmp.Compare(covers[a].lo, covers[b].lo) })
	var regions []*region
	for _, n := range hunks {
		c := covers[n]
		if len(regions) == 0 || regions[len(regions)-1].hi < c.lo {
			regions = append(regions, &region{g: g, lo: c.lo, places: places})
		}
		r := regions[len(regions)-1]
		r.hi, r.hunks = max(r.hi, c.hi), append(r.hunks, n)
	}
	for _, r := range regions {
		slices.SortFunc(r.hunks, g.byDepth)
		r.base = base.slice(r.lo, r.hi+1)
		for i, n := range r.hunks {
			places[n] = uint(i)
		}
	}
	return regions, true
}

// locator returns a function that passes on the first and last position of
// each piece of a span, and reports whether all of the span is on the path.
func locator(p *path) func(span, func(lo, hi int)) bool {
	order := make([]int, len(p.links))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return p.links[a].compare(p.links[b].span) })
	return func(s span, visit func(lo, hi int)) bool {
		missing := s.len()
		first := sort.Search(len(order), func(i int) bool { return !p.links[order[i]].before(s) })
		for _, i := range order[first:] {
			l := p.links[i]
			if s.before(l.span) {
				break
			}
			piece := l.clip(s.start, s.end)
			lo := p.ends[i] - int(l.end-piece.start)
			visit(lo, lo+int(piece.len())-1)
			missing -= piece.len()
		}
		return missing == 0
	}
}

// quiet reports whether the region's sides merge as text.
func (r *region) quiet() bool { return r.text.Clean() }

func (r *region) has(n number) bool {
	return r.places[n] < uint(len(r.hunks)) && r.hunks[r.places[n]] == n
}

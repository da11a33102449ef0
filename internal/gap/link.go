package gap

import (
	"cmp"
	"slices"
	"sort"
)

// A number is a hunk's place in a Graph. It depends on the order of arrival,
// so no result may.
type number int32

type atom struct {
	hunk  number
	index uint32
}

func (a atom) plus(n uint32) atom { return atom{a.hunk, a.index + n} }

func (a atom) compare(b atom) int {
	return cmp.Or(cmp.Compare(a.hunk, b.hunk), cmp.Compare(a.index, b.index))
}

// A span is the gaps [start, end) of one hunk.
type span struct {
	hunk       number
	start, end uint32
}

func (s span) len() uint32 { return s.end - s.start }

func (s span) compare(t span) int {
	return cmp.Or(cmp.Compare(s.hunk, t.hunk), cmp.Compare(s.start, t.start))
}

// before reports whether s lies wholly before t in (hunk, gap) order.
func (s span) before(t span) bool { return s.hunk < t.hunk || s.hunk == t.hunk && s.end <= t.start }

// atomSpan lets a span stand for atoms instead.
func atomSpan(first atom, count uint32) span {
	return span{first.hunk, first.index, first.index + count}
}

// A link is a span whose gaps follow one another: its kth gap joins atom
// left+k to atom right+k.
type link struct {
	span
	left, right atom
}

func (l link) last() atom { return l.right.plus(l.len() - 1) }

// clip keeps the part of l that lies in the gaps [start, end) of its hunk.
func (l link) clip(start, end uint32) link {
	start, end = max(start, l.start), min(end, l.end)
	return link{span{l.hunk, start, end}, l.left.plus(start - l.start), l.right.plus(start - l.start)}
}

// A spanSet is sorted, and no two of its spans touch.
type spanSet []span

func newSpanSet(spans []span) spanSet {
	slices.SortFunc(spans, span.compare)
	set := spans[:0]
	for _, s := range spans {
		if n := len(set) - 1; n >= 0 && set[n].hunk == s.hunk && s.start <= set[n].end {
			set[n].end = max(set[n].end, s.end)
		} else {
			set = append(set, s)
		}
	}
	return set
}

// partition cuts l where it enters or leaves the set, and visits the pieces in order.
func (set spanSet) partition(l link, visit func(piece link, inside bool)) {
	at := l.start
	i := sort.Search(len(set), func(i int) bool { return !set[i].before(l.span) })
	for ; i < len(set) && !l.before(set[i]); i++ {
		if at < set[i].start {
			visit(l.clip(at, set[i].start), false)
		}
		visit(l.clip(set[i].start, set[i].end), true)
		at = set[i].end
	}
	if at < l.end {
		visit(l.clip(at, l.end), false)
	}
}

// subtract returns what is left of the links without the set.
func (set spanSet) subtract(links []link) []link {
	left := make([]link, 0, len(links)+len(set))
	for _, l := range links {
		set.partition(l, func(piece link, inside bool) {
			if !inside {
				left = append(left, piece)
			}
		})
	}
	return left
}

// A path is links end to end. A position counts its gaps from 0, so line n
// lies between positions n and n+1.
type path struct {
	links []link
	ends  []int // ends[i] is the position after links[i]
}

func (p *path) add(links ...link) {
	for _, l := range links {
		p.ends = append(p.ends, p.len()+int(l.len()))
		p.links = append(p.links, l)
	}
}

func (p *path) len() int {
	if len(p.ends) == 0 {
		return 0
	}
	return p.ends[len(p.ends)-1]
}

// slice returns the gaps at positions [from, to).
func (p *path) slice(from, to int) []link {
	var out []link
	for i := sort.SearchInts(p.ends, from+1); from < to; i++ {
		l := p.links[i]
		start := l.end - uint32(p.ends[i]-from)
		n := min(to, p.ends[i]) - from
		out = append(out, l.clip(start, start+uint32(n)))
		from += n
	}
	return out
}

func (p *path) at(position int) link { return p.slice(position, position+1)[0] }

// walk orders live gaps into the one path between two atoms. It fails unless
// that path uses every gap and passes no atom twice.
func walk(live []link, from, to atom) (*path, bool) {
	slices.SortFunc(live, func(a, b link) int { return a.left.compare(b.left) })
	for i := 1; i < len(live); i++ {
		if live[i-1].left.plus(live[i-1].len()).compare(live[i].left) > 0 {
			return nil, false
		}
	}
	p := &path{links: make([]link, 0, len(live)), ends: make([]int, 0, len(live))}
	at := from
	for range live {
		i, found := slices.BinarySearchFunc(live, at, func(l link, a atom) int { return l.left.compare(a) })
		if !found || at == to {
			return nil, false
		}
		p.add(live[i])
		at = live[i].last()
	}
	// A walk that repeats a link is in a loop, and so never arrives.
	return p, at == to && len(live) > 0
}

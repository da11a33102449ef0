package gap

import (
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/conflict"
)

// Limits on the search for common ancestors in one region. Past them the
// ancestor is unknown, so sides conflict wherever they differ. They are part
// of the format, and only criss-cross merges far beyond real use reach them.
const (
	maxAncestorDepth = 256
	maxAncestors     = 4096
)

// A subset is some of a region's hunks, by place.
type subset struct {
	r    *region
	bits *bitset.BitSet
}

func (r *region) newSubset() subset { return subset{r, bitset.New(uint(len(r.hunks)))} }

func (s subset) has(n number) bool {
	place, ok := s.r.place[n]
	return ok && s.bits.Test(place)
}

func (s subset) hunks() []number {
	hunks := make([]number, 0, s.bits.Count())
	for place := range s.bits.EachSet() {
		hunks = append(hunks, s.r.hunks[place])
	}
	return hunks
}

// A side is a subset with no open pair, and so with one path.
type side struct {
	subset
	// members lists the side's hunks in each clash group.
	members map[int][]number
	// barred holds hunks that can never join: they bring a clash that nothing settles.
	barred map[number]bool
	path   *path
	lines  []string
}

// join adds n and its dependencies, unless that opens a pair.
func (s *side) join(n number) bool {
	g := s.r.g
	var added []number
	barred := false
	g.spread([]number{n}, depsOf, func(n number) bool {
		place, ok := s.r.place[n]
		if barred = barred || s.barred[n]; !ok || barred || s.bits.Test(place) {
			return false
		}
		s.bits.Set(place)
		added = append(added, n)
		return true
	})
	opens := func(settler func(number) bool) bool {
		return slices.ContainsFunc(added, func(n number) bool {
			return slices.ContainsFunc(g.hunks[n].groups, func(i int) bool { return g.openIn(n, s.members[i], settler) })
		})
	}
	if barred || opens(s.has) {
		s.barred[n] = barred || opens(anyHunk)
		for _, n := range added {
			s.bits.Clear(s.r.place[n])
		}
		return false
	}
	for _, n := range added {
		for _, i := range g.hunks[n].groups {
			s.members[i] = append(s.members[i], n)
		}
	}
	return true
}

// grow adds every other hunk that fits. Only a resolution can make room for
// dependencies that were turned away.
func (s *side) grow(hunks []number) {
	outside := func(dep number) bool { return s.r.has(dep) && !s.has(dep) }
	for _, n := range hunks {
		if h := &s.r.g.hunks[n]; !s.has(n) && (h.IsResolution() || !slices.ContainsFunc(h.deps, outside)) {
			s.join(n)
		}
	}
}

// split divides a set that is closed under dependency into sides.
func (r *region) split(set subset) []*side {
	hunks := set.hunks()
	var sides []*side
	begin := func() *side {
		sides = append(sides, &side{subset: r.newSubset(), members: map[int][]number{}, barred: map[number]bool{}})
		return sides[len(sides)-1]
	}
	begin()
	for tips := newTipQueue(set, hunks); ; {
		tip, ok := tips.next()
		if !ok {
			break
		}
		if !slices.ContainsFunc(sides, func(s *side) bool { return s.join(tip) }) {
			begin().join(tip)
		}
	}
	for _, s := range sides {
		s.grow(hunks)
		live := r.g.live(r.base, s.hunks())
		var ok bool
		if s.path, ok = walk(live, r.base[0].left, r.base[len(r.base)-1].last()); ok {
			s.lines = r.g.linesOn(s.path.links)
		}
		r.failed = r.failed || !ok
	}
	return sides
}

// A tipQueue hands out tips in ID order, but first those whose closure clashes
// with a tip already handed out. That keeps each party's hunks on one side.
type tipQueue struct {
	set  subset
	tips []number
	rank map[number]uint
	// waiting and urgent are by rank.
	waiting, urgent *bitset.BitSet
	taken, rivals   subset
	groups          map[int]bool
}

func newTipQueue(set subset, hunks []number) *tipQueue {
	g := set.r.g
	q := &tipQueue{
		set: set, tips: g.tips(hunks, set.has), rank: map[number]uint{},
		taken: set.r.newSubset(), rivals: set.r.newSubset(), groups: map[int]bool{},
	}
	slices.SortFunc(q.tips, g.byID)
	for i, n := range q.tips {
		q.rank[n] = uint(i)
	}
	q.urgent = bitset.New(uint(len(q.tips)))
	q.waiting = q.urgent.Complement()
	return q
}

func (q *tipQueue) next() (number, bool) {
	rank, ok := q.urgent.NextSet(0)
	if !ok {
		if rank, ok = q.waiting.NextSet(0); !ok {
			return 0, false
		}
	}
	q.urgent.Clear(rank)
	q.waiting.Clear(rank)
	g := q.set.r.g
	var clashing []number
	g.spread(q.tips[rank:rank+1], depsOf, func(n number) bool {
		if !q.mark(q.taken, n) {
			return false
		}
		for _, i := range g.hunks[n].groups {
			if !q.groups[i] {
				q.groups[i], clashing = true, append(clashing, g.groups[i]...)
			}
		}
		return true
	})
	g.spread(slices.DeleteFunc(clashing, q.taken.has), dependentsOf, func(n number) bool {
		if rank, isTip := q.rank[n]; isTip && q.waiting.Test(rank) {
			q.urgent.Set(rank)
		}
		return q.mark(q.rivals, n)
	})
	return q.tips[rank], true
}

// mark adds a hunk of the queue's set to marks, and reports whether it is new there.
func (q *tipQueue) mark(marks subset, n number) bool {
	if !q.set.has(n) || marks.has(n) {
		return false
	}
	marks.bits.Set(q.set.r.place[n])
	return true
}

// merge merges sides as text, each against what it shares with those before it.
func (r *region) merge(sides []*side, depth int) conflict.Text {
	if r.failed {
		return nil
	}
	texts := make([][]string, len(sides))
	shared := make([]subset, len(sides))
	union := r.newSubset().bits
	for i, s := range sides {
		texts[i], shared[i] = s.lines, subset{r, s.bits.Intersection(union)}
		union.InPlaceUnion(s.bits)
	}
	return conflict.Merge(texts, func(i int) conflict.Text { return r.ancestor(shared[i], depth+1) })
}

func (r *region) ancestor(set subset, depth int) conflict.Text {
	var key []byte
	for _, word := range set.bits.Words() {
		key = binary.BigEndian.AppendUint64(key, word)
	}
	if text, ok := r.ancestors[string(key)]; ok {
		return text
	}
	if depth > maxAncestorDepth || len(r.ancestors) >= maxAncestors {
		return conflict.Text{{Conflict: &conflict.Conflict{}}}
	}
	text := r.merge(r.split(set), depth)
	r.ancestors[string(key)] = text
	return text
}

// render finds the region's sides and text, and reports whether each side has a path.
func (r *region) render() bool {
	r.ancestors = map[string]conflict.Text{}
	r.sides = r.split(subset{r, r.newSubset().bits.Complement()})
	r.text = r.merge(r.sides, 0)
	r.ancestors = nil
	return !r.failed
}

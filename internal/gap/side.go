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

func (s subset) has(n number) bool { return s.r.has(n) && s.bits.Test(s.r.places[n]) }

// add reports whether n is in the region, and new to the subset.
func (s subset) add(n number) bool {
	if !s.r.has(n) || s.has(n) {
		return false
	}
	s.bits.Set(s.r.places[n])
	return true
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
	// Whatever settles a clash of n depends on n, so it can be neither in the side nor brought in.
	if slices.ContainsFunc(g.hunks[n].groups, func(i int) bool { return len(s.members[i]) > 0 }) {
		return false
	}
	var added []number
	barred := false
	g.spread([]number{n}, depsOf, func(n number) bool {
		if barred = barred || s.barred[n]; barred || !s.add(n) {
			return false
		}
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
			s.bits.Clear(s.r.places[n])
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
	for _, tip := range set.orderTips(r.g.tips(hunks, set.has)) {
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
	circular := false
	text := conflict.Merge(texts, func(i int) conflict.Text {
		ancestor := r.ancestor(shared[i], depth+1)
		circular = circular || !ancestor.Clean() &&
			!slices.ContainsFunc(sides[:i], func(s *side) bool { return s.bits.IsSuperSet(shared[i].bits) })
		return ancestor
	})
	// With A chosen over B, B over C and C over A, whichever merged first would
	// lose a text. And conflicts in ancestors can put lines beside content that has none.
	if circular && !text.Clean() || r.g.mixesOpaque(text) {
		return conflict.Merge(texts, func(int) conflict.Text { return unknownAncestor() })
	}
	return text
}

// unknownAncestor equals no side, so sides conflict wherever they differ.
func unknownAncestor() conflict.Text { return conflict.Text{{Conflict: &conflict.Conflict{}}} }

func (r *region) ancestor(set subset, depth int) conflict.Text {
	var key []byte
	for _, word := range set.bits.Words() {
		key = binary.BigEndian.AppendUint64(key, word)
	}
	if text, ok := r.ancestors[string(key)]; ok {
		return text
	}
	if depth > maxAncestorDepth || len(r.ancestors) >= maxAncestors {
		return unknownAncestor()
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

package gap

import (
	"cmp"
	"slices"
)

// A sparse is an immutable set of small numbers: the words of a bitmap that are not zero, in
// order. One dispute can have 100,000 resolutions that each know a few others.
type sparse struct{ words []word }

type word struct {
	index uint
	bits  uint64
}

func wordOf(n uint) word { return word{n / 64, 1 << (n % 64)} }

func (w word) compare(index uint) int { return cmp.Compare(w.index, index) }

func (s *sparse) has(n uint) bool {
	want := wordOf(n)
	i, found := slices.BinarySearchFunc(s.words, want.index, word.compare)
	return found && s.words[i].bits&want.bits != 0
}

func (s *sparse) with(n uint) *sparse { return union([]*sparse{s, {[]word{wordOf(n)}}}) }

// holds reports whether all of part is in the set.
func (s *sparse) holds(part *sparse) bool {
	if s == part {
		return true
	}
	rest := s.words
	for _, w := range part.words {
		if len(rest) > 0 && rest[0].index != w.index {
			i, _ := slices.BinarySearchFunc(rest, w.index, word.compare)
			rest = rest[i:]
		}
		if len(rest) == 0 || rest[0].index != w.index || w.bits&^rest[0].bits != 0 {
			return false
		}
		rest = rest[1:]
	}
	return true
}

// union returns the largest of the sets itself if that holds the rest.
func union(sets []*sparse) *sparse {
	s := sets[0]
	for _, other := range sets[1:] {
		if len(other.words) > len(s.words) || other.holds(s) {
			s = other
		}
	}
	var words []word
	for _, other := range sets {
		if !s.holds(other) {
			words = append(words, other.words...)
		}
	}
	if words == nil {
		return s
	}
	words = slices.Concat(s.words, words)
	slices.SortFunc(words, func(a, b word) int { return a.compare(b.index) })
	kept := words[:1]
	for _, w := range words[1:] {
		if last := &kept[len(kept)-1]; last.index == w.index {
			last.bits |= w.bits
		} else {
			kept = append(kept, w)
		}
	}
	return &sparse{kept}
}

// intersection returns one of the two sets themselves if the other holds it.
func (s *sparse) intersection(other *sparse) *sparse {
	if len(other.words) < len(s.words) || s.holds(other) {
		s, other = other, s
	}
	if other.holds(s) {
		return s
	}
	var words []word
	for _, w := range s.words {
		if i, found := slices.BinarySearchFunc(other.words, w.index, word.compare); found && w.bits&other.words[i].bits != 0 {
			words = append(words, word{w.index, w.bits & other.words[i].bits})
		}
	}
	return &sparse{words}
}

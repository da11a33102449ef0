// Package rename tells which deleted files became which added ones.
package rename

import (
	"cmp"
	"path"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A File is a deleted or an added file.
type File struct {
	Path string
	content.File
}

// A Pair says that the deleted file From became the added file To.
type Pair struct {
	From, To   string
	Similarity int // in percent; 100 only for equal content
}

// Detect pairs deleted with added files, each at most once, and returns the
// pairs in the order of To. The order of the lists does not matter.
//
// Files of equal content pair first, by the nearest path. Empty files say
// nothing by their content, so they pair only when one on each side has the
// same base name. A link never pairs with a file.
//
// Then text files pair, the most similar first, when their sizes are within a
// factor of two and their common lines make up half of each. To stay
// near-linear, a file is compared only with its few likeliest partners.
//
// read returns the content of a file from either list. It is called only for
// files that might pair by similarity, at times more than once, and never
// concurrently. What it returns is not used after the next call.
func Detect(deleted, added []File, read func(File) ([]byte, error)) ([]Pair, error) {
	if len(deleted) == 0 || len(added) == 0 {
		return nil, nil
	}
	all := pool{from: newEntries(deleted), to: newEntries(added)}
	pairEqual(all)
	if err := pairSimilar(all, read); err != nil {
		return nil, err
	}
	var pairs []Pair
	for _, to := range all.to {
		if to.partner != nil {
			pairs = append(pairs, Pair{to.partner.Path, to.Path, to.similarity})
		}
	}
	return pairs, nil
}

// An entry is a file and what is known of it so far.
type entry struct {
	File
	partner    *entry
	similarity int

	sample []token // nil unless the file is text
	tokens []token // nil if they did not fit in memory
}

func newEntries(files []File) []*entry {
	entries := make([]*entry, len(files))
	for i, file := range files {
		entries[i] = &entry{File: file}
	}
	slices.SortFunc(entries, byPath)
	return entries
}

func byPath(a, b *entry) int { return cmp.Compare(a.Path, b.Path) }

func link(from, to *entry, similarity int) {
	from.partner, to.partner, to.similarity = to, from, similarity
}

// A pool holds deleted and added files that may pair, each in path order.
type pool struct{ from, to []*entry }

func (p pool) barren() bool { return len(p.from) == 0 || len(p.to) == 0 }

func (p pool) filter(keep func(*entry) bool) pool {
	return pool{filter(p.from, keep), filter(p.to, keep)}
}

func filter(entries []*entry, keep func(*entry) bool) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !keep(e) })
}

// split returns the pools of files with equal keys, for the keys that both sides have.
func split[K comparable](p pool, key func(*entry) K) []pool {
	var pools []pool
	places := map[K]int{}
	for _, from := range p.from {
		k := key(from)
		i, known := places[k]
		if !known {
			i, places[k] = len(pools), len(pools)
			pools = append(pools, pool{})
		}
		pools[i].from = append(pools[i].from, from)
	}
	for _, to := range p.to {
		if i, known := places[key(to)]; known {
			pools[i].to = append(pools[i].to, to)
		}
	}
	return slices.DeleteFunc(pools, pool.barren)
}

func pairEqual(all pool) {
	type identity struct {
		kind     content.Mode
		id       content.ID
		baseName string // of an empty file
	}
	identify := func(e *entry) identity {
		key := identity{kind: e.Mode, id: e.ID}
		if e.Mode.IsFile() {
			key.kind = content.Regular
		}
		if e.Size == 0 {
			key.baseName = path.Base(e.Path)
		}
		return key
	}
	for _, equal := range split(all, identify) {
		if equal.from[0].Size == 0 && len(equal.from)+len(equal.to) > 2 {
			continue
		}
		nearest := nearestPaths(equal)
		for _, to := range equal.to {
			if from := nearest[to]; from != nil {
				link(from, to, 100)
			}
		}
	}
}

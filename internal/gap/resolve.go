package gap

import (
	"math"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/diff"
)

// resolve builds the resolution that gives a cluster the wanted lines. It
// starts from the nearest side and relinks, so no line is stored again.
func (b *builder) resolve(v *View, c cluster, wanted []string) {
	g := b.g
	counts := sync.OnceValue(func() map[string]int {
		counts := make(map[string]int, len(wanted))
		for _, line := range wanted {
			counts[line]++
		}
		return counts
	})
	var start path
	var hunks []number
	at := c.lo
	for _, r := range c.regions {
		start.add(v.base.slice(at, r.lo)...)
		start.add(r.nearest(wanted, counts).path.links...)
		at, hunks = r.hi+1, append(hunks, r.hunks...)
	}
	start.add(v.base.slice(at, c.hi+1)...)

	dead := g.consumed(hunks)
	var kept []span
	keep := func(from, to int) {
		for _, l := range start.slice(from, to) {
			dead.partition(l, func(piece link, isDead bool) {
				if isDead {
					b.linkFrom(piece.left)
					b.linkTo(piece.right, piece.len())
				} else {
					kept, b.open = append(kept, piece.span), false
				}
			})
		}
	}
	at = 0
	for _, e := range diff.Edits(g.linesOn(start.links), wanted) {
		keep(at, e.OldStart)
		b.linkFrom(start.at(e.OldStart).left)
		b.linkToNew(wanted[e.NewStart:e.NewEnd])
		b.linkTo(start.at(e.OldEnd).right, 1)
		at = e.OldEnd + 1
	}
	keep(at, start.len())
	b.consume(newSpanSet(kept).subtract(g.live(v.base.slice(c.lo, c.hi+1), hunks)))
	b.settle(hunks)
}

// settle makes the hunk depend on all of these, and settle their open pairs.
func (b *builder) settle(hunks []number) {
	b.resolved = make(map[number]bool, len(hunks))
	for _, n := range hunks {
		b.resolved[n] = true
		if b.g.inOpenPair(n) {
			b.settles = append(b.settles, n)
		}
	}
	tips := b.g.tips(hunks, func(n number) bool { return b.resolved[n] })
	b.need(tips...)
	if len(b.settles) == 0 {
		b.settles = tips // what marks a hunk as a resolution is that it settles something
	}
}

// startOver replaces everything in a file whose gaps form no path.
func (b *builder) startOver(wanted []string) {
	all := b.g.where(anyHunk)
	b.linkFrom(startMark)
	b.linkToNew(wanted)
	b.linkTo(b.g.endMark(), 1)
	b.consume(b.g.live(nil, all))
	b.settle(all)
}

// nearest returns the side with the fewest lines to add or remove, and the
// earliest on a tie. count gives how often each wanted line occurs.
func (r *region) nearest(wanted []string, count func() map[string]int) *side {
	if i := slices.IndexFunc(r.sides, func(s *side) bool { return slices.Equal(s.lines, wanted) }); i >= 0 {
		return r.sides[i]
	}
	var best *side
	least, counts := math.MaxInt, count()
	for _, s := range r.sides {
		distance := 0
		for _, line := range s.lines {
			if counts[line]--; counts[line] >= 0 {
				distance--
			} else {
				distance++
			}
		}
		for _, line := range s.lines {
			counts[line]++
		}
		if distance < least {
			best, least = s, distance
		}
	}
	return best
}

// linkFrom begins a chain at an atom, unless the last chain has just arrived there.
func (b *builder) linkFrom(a atom) {
	if !b.open {
		b.hunk.Chains, b.open = append(b.hunk.Chains, nil), true
		b.linkTo(a, 1)
	}
}

func (b *builder) linkTo(first atom, count uint32) {
	b.deps = append(b.deps, first.hunk)
	b.extend(b.g.hunks[first.hunk].id, first.index, count)
}

func (b *builder) linkToNew(lines []string) {
	if len(lines) > 0 {
		b.extend(b.self, uint32(len(b.lines)+1), uint32(len(lines)))
		b.lines = append(b.lines, lines...)
	}
}

func (b *builder) extend(id change.HunkID, start, count uint32) {
	chain := &b.hunk.Chains[len(b.hunk.Chains)-1]
	*chain = appendRun(*chain, change.Run{Change: id.Change, Hunk: id.Index, Start: start, Count: count})
}

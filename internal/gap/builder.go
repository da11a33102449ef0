package gap

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/lists"
)

// A builder collects one new hunk.
type builder struct {
	g        *Graph
	self     change.HunkID
	hunk     change.Hunk
	lines    []string
	deps     []number
	settles  []number
	resolved map[number]bool
	// open says that the last chain may go on.
	open bool
}

func (b *builder) consume(links []link) {
	for _, l := range links {
		b.hunk.Consumes = appendRun(b.hunk.Consumes, b.g.run(l.span))
		b.deps = append(b.deps, l.hunk)
	}
}

func appendRun(runs []change.Run, run change.Run) []change.Run {
	if n := len(runs) - 1; n >= 0 && continues(runs[n], run) {
		runs[n].Count += run.Count
		return runs
	}
	return append(runs, run)
}

func (b *builder) need(hunks ...number) {
	for _, n := range hunks {
		b.hunk.Needs = append(b.hunk.Needs, b.g.hunks[n].id)
	}
	b.deps = append(b.deps, hunks...)
}

// needSettlers adds dependencies until the new hunk's closure has no open
// pair, so that the change can be picked without causing a conflict.
func (b *builder) needSettlers(v *View) {
	b.settles = lists.Set(b.settles)
	usable := func(n number) bool { return !v.tainted[n] || b.resolved[n] }
	// Old disputes can be large, and lie behind every new hunk. Only an exposed
	// one can be open here, until a settler brings in a past of its own.
	if v.wreck == nil {
		exposed := v.exposed()
		if len(b.settlers(usable, func(n number) bool { return v.tainted[n] || exposed[n] })) == 0 {
			return
		}
	}
	b.need(b.settlers(usable, anyHunk)...)
}

// settlers returns the usable hunks that settle what is open in the part of the closure that matters.
func (b *builder) settlers(usable, matters func(number) bool) (needed []number) {
	g := b.g
	closure, members := map[number]bool{}, map[int][]number{}
	inClosure := func(n number) bool { return closure[n] }
	settledHere := func(n number) bool {
		_, found := slices.BinarySearch(b.settles, n)
		return found
	}
	var unchecked []number
	include := func(hunks ...number) {
		g.spread(hunks, depsOf, func(n number) bool {
			if closure[n] || !g.hunks[n].contested || !matters(n) {
				return false
			}
			closure[n], unchecked = true, append(unchecked, n)
			return true
		})
	}
	for include(b.deps...); len(unchecked) > 0; unchecked = unchecked[1:] {
		n := unchecked[0]
		for _, i := range g.hunks[n].groups {
			for _, other := range members[i] {
				if settledHere(n) && settledHere(other) || g.settled(n, other, inClosure) {
					continue
				}
				var candidates []number
				g.settled(n, other, func(r number) bool {
					if usable(r) {
						candidates = append(candidates, r)
					}
					return false
				})
				if len(candidates) > 0 {
					lowest := slices.MinFunc(candidates, g.byID)
					needed = append(needed, lowest)
					include(lowest)
				}
			}
			members[i] = append(members[i], n)
		}
	}
	return needed
}

func (b *builder) finish(want Content) change.Hunk {
	h := b.hunk
	for _, n := range b.settles {
		h.Settles = append(h.Settles, b.g.hunks[n].id)
	}
	slices.SortFunc(h.Settles, change.Compare)
	slices.SortFunc(h.Needs, change.Compare)
	h.Needs = slices.DeleteFunc(h.Needs, func(id change.HunkID) bool {
		_, implied := slices.BinarySearchFunc(h.Settles, id, change.Compare)
		return implied
	})
	if h.Atoms = uint32(len(b.lines)); want.Opaque != nil && h.Atoms > 0 {
		h.Blob = want.Opaque
	} else {
		h.Text = strings.Join(b.lines, "")
	}
	return h
}

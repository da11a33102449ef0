// Package gap is the merge model for one file. Lines are atoms, the links
// between neighbours are gaps, and a hunk consumes gaps and produces new ones.
// docs/merge-model.md states the rules.
//
// A Graph holds a set of hunks and renders it, conflicts included. A Layout
// is the short cut for edits that meet no clash: it records and applies
// ordinary hunks without reading the file's history.
package gap

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/lists"
)

// A Source loads text that is stored by hash.
type Source func(*change.Blob) (string, error)

// A Graph is the hunks of one node in one state. It is not safe for concurrent use.
type Graph struct {
	source  Source
	hunks   []hunk
	numbers map[change.HunkID]number
	// groups holds the sets of hunks that clash pairwise; nil until findClashes.
	groups [][]number
	// opaque maps the stand-in line of each binary file or link to its content.
	opaque map[string]*change.Blob
	// err is the first failure of source.
	err error
}

type hunk struct {
	*change.Hunk
	id       change.HunkID
	time     int64
	depth    int
	consumes []span
	produces []link
	lines    []string

	deps, dependents  []number
	settles, settlers []number // ascending

	groups []int
	// contested says that the hunk, or one that it depends on, clashes with another.
	contested bool
	// known holds the resolutions in a contested hunk's closure, each by its bit.
	known *sparse
	bit   uint
}

// New returns the graph of a node's entries, each of which follows its
// dependencies. It refuses references that do not exist.
func New(entries []change.Entry, source Source) (*Graph, error) {
	total := 0
	for _, e := range entries {
		total += len(e.Hunks)
	}
	g := &Graph{source: source, hunks: make([]hunk, 0, total), numbers: make(map[change.HunkID]number, total)}
	for _, e := range entries {
		for i := range e.Hunks {
			id := change.HunkID{Change: e.Change, Index: uint32(i)}
			if err := g.add(id, e.Time, &e.Hunks[i]); err != nil {
				return nil, fmt.Errorf("%w %s: hunk %d %w", change.ErrInvalid, e.Change, i, err)
			}
		}
	}
	if len(g.hunks) == 0 {
		return nil, fmt.Errorf("%w: a node has no first hunk", change.ErrInvalid)
	}
	g.findClashes()
	return g, nil
}

func (g *Graph) add(id change.HunkID, time int64, src *change.Hunk) error {
	self := number(len(g.hunks))
	h := hunk{Hunk: src, id: id, time: time}
	if _, repeated := g.numbers[id]; repeated {
		return errors.New("arrives twice")
	}
	if (self == 0) != (len(src.Consumes) == 0 && !src.IsResolution()) {
		return errors.New("must consume gaps, unless it is the node's first")
	}
	if err := g.resolveReferences(&h); err != nil {
		return err
	}
	chains, err := g.chains(&h, self)
	if err != nil {
		return err
	}
	if h.produces, err = linksOf(self, chains); err != nil {
		return err
	}
	h.deps = lists.Set(h.deps)
	for _, dep := range h.deps {
		h.depth = max(h.depth, g.hunks[dep].depth+1)
		g.hunks[dep].dependents = append(g.hunks[dep].dependents, self)
	}
	for _, settled := range h.settles {
		g.hunks[settled].settlers = append(g.hunks[settled].settlers, self)
	}
	g.numbers[id] = self
	g.hunks = append(g.hunks, h)
	return nil
}

// depend makes h depend on a hunk of an earlier change.
func (g *Graph) depend(h *hunk, on change.HunkID) (number, error) {
	n, found := g.numbers[on]
	if !found || on.Change == h.id.Change {
		return 0, fmt.Errorf("refers to hunk %d of %s, which is not in its node", on.Index, on.Change)
	}
	h.deps = append(h.deps, n)
	return n, nil
}

func (g *Graph) resolveReferences(h *hunk) error {
	for _, run := range h.Consumes {
		n, err := g.depend(h, change.HunkOf(run))
		if err != nil {
			return err
		}
		if !within(run, 0, g.hunks[n].gaps()) {
			return errors.New("consumes gaps that do not exist")
		}
		h.consumes = append(h.consumes, span{n, run.Start, run.Start + run.Count})
	}
	for i, id := range slices.Concat(h.Settles, h.Needs) {
		n, err := g.depend(h, id)
		if err != nil {
			return err
		}
		if i < len(h.Settles) {
			h.settles = append(h.settles, n)
		}
	}
	h.settles = lists.Set(h.settles)
	return nil
}

func within(run change.Run, start, end uint32) bool {
	return run.Count > 0 && run.Start >= start && uint64(run.Start)+uint64(run.Count) <= uint64(end)
}

func (h *hunk) gaps() uint32 {
	if len(h.produces) == 0 {
		return 0
	}
	return h.produces[len(h.produces)-1].end
}

// An atomRun is count atoms of one hunk.
type atomRun struct {
	first atom
	count uint32
}

// chains returns the sequences of atoms that h links.
func (g *Graph) chains(h *hunk, self number) ([][]atomRun, error) {
	switch {
	case self == 0:
		return [][]atomRun{{{startMark, h.Atoms + 2}}}, nil
	case h.IsResolution():
		return g.statedChains(h, self)
	}
	var first, last link
	for _, s := range h.consumes {
		for _, l := range g.linksIn(s) {
			if first.len() == 0 {
				first = l
			} else if last.last() != l.left {
				return nil, errors.New("consumes gaps that are not contiguous")
			}
			last = l
		}
	}
	return [][]atomRun{{{first.left, 1}, {atom{self, 1}, h.Atoms}, {last.last(), 1}}}, nil
}

func (g *Graph) statedChains(h *hunk, self number) ([][]atomRun, error) {
	chains := make([][]atomRun, len(h.Chains))
	for i, chain := range h.Chains {
		for _, run := range chain {
			n, start, end := self, uint32(1), h.Atoms+1
			if change.HunkOf(run) != h.id {
				var err error
				if n, err = g.depend(h, change.HunkOf(run)); err != nil {
					return nil, err
				}
				if end = g.hunks[n].Atoms + 1; n == 0 {
					start, end = 0, end+1 // the marks
				}
			}
			if !within(run, start, end) {
				return nil, errors.New("links atoms that do not exist")
			}
			chains[i] = append(chains[i], atomRun{atom{n, run.Start}, run.Count})
		}
	}
	return chains, nil
}

// linksOf numbers the gaps between neighbouring atoms of each chain.
func linksOf(self number, chains [][]atomRun) ([]link, error) {
	links := make([]link, 0, 3)
	var gaps uint64
	add := func(left, right atom, count uint32) {
		if count > 0 {
			links = append(links, link{span{self, uint32(gaps), uint32(gaps) + count}, left, right})
			gaps += uint64(count)
		}
	}
	for _, chain := range chains {
		var previous atom
		for i, run := range chain {
			if run.count == 0 {
				continue
			}
			if i > 0 {
				add(previous, run.first, 1)
			}
			add(run.first, run.first.plus(1), run.count-1)
			previous = run.first.plus(run.count - 1)
		}
	}
	if gaps > math.MaxInt32 {
		return nil, errors.New("produces too many gaps")
	}
	return links, nil
}

// linksIn returns the links that make up a span.
func (g *Graph) linksIn(s span) []link {
	all := g.hunks[s.hunk].produces
	var links []link
	for i := sort.Search(len(all), func(i int) bool { return all[i].end > s.start }); i < len(all) && all[i].start < s.end; i++ {
		links = append(links, all[i].clip(s.start, s.end))
	}
	return links
}

// startMark is the atom before the first line, and endMark the one after the last.
var startMark atom

func (g *Graph) endMark() atom { return atom{0, g.hunks[0].Atoms + 1} }

// consumed returns the gaps that these hunks consume.
func (g *Graph) consumed(hunks []number) spanSet {
	var spans []span
	for _, n := range hunks {
		spans = append(spans, g.hunks[n].consumes...)
	}
	return newSpanSet(spans)
}

// live returns the gaps that are left when these hunks act on the given ones.
func (g *Graph) live(given []link, hunks []number) []link {
	links := slices.Clone(given)
	for _, n := range hunks {
		links = append(links, g.hunks[n].produces...)
	}
	return g.consumed(hunks).subtract(links)
}

// where lists the hunks that pass the test, dependencies first.
func (g *Graph) where(test func(number) bool) []number {
	var hunks []number
	for n := range number(len(g.hunks)) {
		if test(n) {
			hunks = append(hunks, n)
		}
	}
	return hunks
}

func anyHunk(number) bool { return true }

func (g *Graph) byID(a, b number) int { return change.Compare(g.hunks[a].id, g.hunks[b].id) }

func (g *Graph) byDepth(a, b number) int {
	if c := cmp.Compare(g.hunks[a].depth, g.hunks[b].depth); c != 0 {
		return c
	}
	return g.byID(a, b)
}

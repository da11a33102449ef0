// Package linesearch finds the changes that add or remove a matching line, from their hunks alone.
package linesearch

import (
	"context"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/revset"
)

// A search reads each hunk once, and no file. A hunk holds the lines that it adds, and it
// removes the line after each gap that it consumes, but for the last.
type search struct {
	*history.History
	revset.DiffLines
	// marks is only for hunks that have some, and marked holds their nodes.
	marks  map[hunkName]*marks
	marked map[change.NodeID]bool
	// unsure holds the changes whose hunks may say something else than their files do.
	found, unsure bitset.BitSet
}

type hunkName struct {
	node change.NodeID
	hunk change.HunkID
}

// marks are a hunk's matching atoms, and its gaps that lead to one. Both ascend.
type marks struct{ atoms, gaps []uint32 }

// Sweep returns the candidates that add or remove a matching line, and those for which only their files can tell.
func Sweep(ctx context.Context, h *history.History, names *history.Namer, origins history.Origins, candidates *bitset.BitSet, p revset.DiffLines) (found, unsure *bitset.BitSet, err error) {
	const atOnce = 1024
	s := &search{History: h, DiffLines: p, marks: map[hunkName]*marks{}, marked: map[change.NodeID]bool{}}
	last, _ := candidates.PreviousSet(max(candidates.Len(), 1) - 1)
	var numbers []history.Number
	for n, origin := range origins.Of[:min(int(last)+1, len(origins.Of))] {
		if origin >= 0 {
			numbers = append(numbers, history.Number(n))
		}
	}
	for chunk := range slices.Chunk(numbers, atOnce) {
		changes, atoms := make([]*history.Change, len(chunk)), make([]map[hunkName][]uint32, len(chunk))
		err := parallel.For(ctx, len(chunk), func(i int) (err error) {
			if changes[i], err = s.Change(chunk[i]); err == nil {
				atoms[i], err = s.matchingAtoms(changes[i])
			}
			return err
		})
		for i := 0; i < len(chunk) && err == nil; i++ {
			err = s.take(changes[i], atoms[i], candidates.Test(uint(chunk[i])), names)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return &s.found, &s.unsure, nil
}

func (s *search) matchingAtoms(c *history.Change) (atoms map[hunkName][]uint32, err error) {
	for _, e := range c.Edits {
		for i, h := range e.Hunks {
			text := h.Text
			if h.Blob != nil && !h.IsOpaque() {
				data, err := s.Blob(h.Blob.ID)
				if text = string(data); err != nil {
					return nil, err
				}
			}
			atom, name := uint32(0), hunkName{e.Node, change.HunkID{Change: c.ID, Index: uint32(i)}}
			for line := range strings.Lines(text) {
				if atom++; !s.MatchLine(line) {
					continue
				}
				if atoms == nil {
					atoms = map[hunkName][]uint32{}
				}
				atoms[name] = append(atoms[name], atom)
			}
		}
	}
	return atoms, nil
}

// take marks a change's hunks, which follow those that they depend on, and judges it if it is a candidate.
func (s *search) take(c *history.Change, atoms map[hunkName][]uint32, candidate bool, names *history.Namer) error {
	// Where a file takes the path of another, a diff compares the two.
	tangled := c.Resolves() && slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return e.Path != nil }) ||
		slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return e.Path != nil && !e.Deletes() }) &&
			slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return e.Path != nil && len(e.Path.Replaces) > 0 })
	for i := range c.Edits {
		e := &c.Edits[i]
		matches, resolves := false, false
		for j := range e.Hunks {
			name := hunkName{e.Node, change.HunkID{Change: c.ID, Index: uint32(j)}}
			matches, resolves = s.mark(name, &e.Hunks[j], atoms[name]) || matches, resolves || e.Hunks[j].IsResolution()
		}
		switch {
		case !candidate:
		case matches && (resolves || tangled) || tangled && c.Resolves() && s.marked[e.Node]:
			s.unsure.Set(uint(c.Number))
		case matches:
			path, err := names.Path(c, e)
			if err != nil {
				return err
			} else if s.MatchPath(path) {
				s.found.Set(uint(c.Number))
			}
		}
	}
	return nil
}

// mark notes a hunk's marks, and reports whether it adds or removes a matching line. A resolution only may.
func (s *search) mark(name hunkName, h *change.Hunk, atoms []uint32) (matches bool) {
	if atoms == nil && !s.marked[name.node] {
		return false
	}
	own, matches := &marks{atoms: atoms}, atoms != nil
	within := func(r change.Run, of func(*marks) []uint32) []uint32 {
		m := s.marks[hunkName{name.node, change.HunkOf(r)}]
		if change.HunkOf(r) == name.hunk {
			m = own
		} else if m == nil {
			return nil
		}
		from, _ := slices.BinarySearch(of(m), r.Start)
		to, _ := slices.BinarySearch(of(m), r.Start+r.Count)
		return of(m)[from:max(from, to)]
	}
	if !h.IsResolution() {
		for _, atom := range atoms {
			own.gaps = append(own.gaps, atom-1)
		}
	}
	for i, r := range h.Consumes {
		gaps := within(r, func(m *marks) []uint32 { return m.gaps })
		if n := len(gaps) - 1; !h.IsResolution() && i == len(h.Consumes)-1 && n >= 0 && gaps[n] == r.Start+r.Count-1 {
			own.gaps, gaps = append(own.gaps, h.Atoms), gaps[:n] // that line stays
		}
		matches = matches || len(gaps) > 0
	}
	first := uint32(0) // the chain's first gap
	for _, chain := range h.Chains {
		passed := uint32(0)
		for _, r := range chain {
			for _, atom := range within(r, func(m *marks) []uint32 { return m.atoms }) {
				if at := passed + atom - r.Start; at > 0 {
					own.gaps, matches = append(own.gaps, first+at-1), true
				}
			}
			passed += r.Count
		}
		first += passed - 1
	}
	if len(own.atoms)+len(own.gaps) > 0 {
		s.marks[name], s.marked[name.node] = own, true
	}
	return matches
}

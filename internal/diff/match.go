package diff

import (
	"math"
	"slices"
)

// These are part of the stored format.
const (
	firstRun = 32 // long enough not to match by chance among two distinct lines
	maxDepth = 8  // keeps input that gives up one anchor a level from being quadratic
)

// A matcher divides two texts into matched lines and edits. A box that is yet
// to be divided is held as the Edit that would replace all of it.
type matcher struct {
	before, after []int32 // equal lines have equal numbers
	tallies       []tally // by line number; all zero between uses
	oldRuns       runs    // made by the first walk
	newRuns       runs
	edits         []Edit
}

// A tally says how often a line occurs on each side of a box.
type tally struct {
	inOld, inNew uint8 // 2 stands for more than one
	newIndex     int32
}

// match returns the edits, not yet slid, between texts that have no equal ends.
func match(before, after []string) []Edit {
	whole := Edit{OldEnd: len(before), NewEnd: len(after)}
	if whole.empty() {
		return nil
	}
	if len(before) == 0 || len(after) == 0 || len(before)+len(after) == 2 {
		return []Edit{whole}
	}
	m := newMatcher(before, after)
	m.divide(whole, firstRun, 0)
	return m.edits
}

func newMatcher(before, after []string) *matcher {
	m := &matcher{tallies: make([]tally, len(before)+1)}
	m.before, m.after = number(before, after)
	return m
}

func (m *matcher) divide(box Edit, run, depth int) {
	box = trim(m.before, m.after, box)
	if box.empty() {
		return
	}
	unique, related := m.uniqueLines(box)
	if !related || run == 0 {
		m.edits = append(m.edits, box)
		return
	}
	var rest []Edit
	if len(unique) == 0 || depth == maxDepth {
		rest, _ = m.walk(box, run, math.MaxInt)
		run /= 2
	} else {
		// One unique line that moved past many repeated ones is a bad anchor.
		rest = boxesAround(box, longestRising(unique))
		if walked, better := m.walk(box, run, drift(rest)/2); better {
			rest, run = walked, run/2
		} else {
			depth++
		}
	}
	for _, inner := range rest {
		m.divide(inner, run, depth)
	}
}

// A pair is an old and a new line that are equal.
type pair struct{ oldIndex, newIndex int32 }

// uniqueLines returns the lines that occur once on each side of box, in old
// order, and whether the sides have any line in common.
func (m *matcher) uniqueLines(box Edit) (unique []pair, related bool) {
	before, after := m.before[box.OldStart:box.OldEnd], m.after[box.NewStart:box.NewEnd]
	for _, line := range before {
		t := &m.tallies[line]
		t.inOld = min(t.inOld+1, 2)
	}
	for i, line := range after {
		if t := &m.tallies[line]; t.inOld > 0 {
			t.inNew, t.newIndex = min(t.inNew+1, 2), int32(box.NewStart+i)
			related = true
		}
	}
	for i, line := range before {
		if t := m.tallies[line]; t.inOld == 1 && t.inNew == 1 {
			if unique == nil {
				unique = make([]pair, 0, min(len(before)-i, len(after)))
			}
			unique = append(unique, pair{int32(box.OldStart + i), t.newIndex})
		}
		m.tallies[line] = tally{}
	}
	return unique, related
}

// longestRising returns a longest subsequence of pairs that is in new order too.
func longestRising(pairs []pair) []pair {
	var tops, topIndexes []int32 // of each pile: its top's newIndex, and its place in pairs
	links := make([]int32, len(pairs))
	for i, p := range pairs {
		pile := len(tops)
		if pile == 0 || tops[pile-1] < p.newIndex {
			tops, topIndexes = append(tops, 0), append(topIndexes, 0)
		} else {
			pile, _ = slices.BinarySearch(tops, p.newIndex)
		}
		tops[pile], topIndexes[pile] = p.newIndex, int32(i)
		if pile > 0 {
			links[i] = topIndexes[pile-1]
		}
	}
	rising := make([]pair, len(tops))
	for pile, i := len(tops)-1, topIndexes[len(tops)-1]; pile >= 0; pile, i = pile-1, links[i] {
		rising[pile] = pairs[i]
	}
	return rising
}

// boxesAround returns what is left of box when the anchors are matched.
func boxesAround(box Edit, anchors []pair) []Edit {
	var boxes []Edit
	for _, anchor := range anchors {
		i, j := int(anchor.oldIndex), int(anchor.newIndex)
		if above := (Edit{box.OldStart, i, box.NewStart, j}); !above.empty() {
			boxes = append(boxes, above)
		}
		box.OldStart, box.NewStart = i+1, j+1
	}
	return append(boxes, box)
}

// drift returns how many lines of boxes must stay unmatched for want of a partner.
func drift(boxes []Edit) int {
	sum := 0
	for _, box := range boxes {
		sum += box.imbalance()
	}
	return sum
}

func (e Edit) imbalance() int { return max(e.OldLen()-e.NewLen(), e.NewLen()-e.OldLen()) }

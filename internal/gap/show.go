package gap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/lists"
)

// Markers says how conflicts are written into a file.
type Markers struct {
	// Label names a side by its newest change.
	Label func(change.ID) string
	// Style is chosen to suit the text when it is zero.
	Style conflict.Style
	// Written is the text that an earlier Show gave, if Record is to compare
	// with that. Its labels may be out of date, since names change.
	Written string
}

// Shown is a file as a workspace holds it.
type Shown struct {
	Content
	// Style is zero unless the content has markers.
	Style     conflict.Style
	Conflicts []Conflict
}

// A Conflict is a place where sides do not merge.
type Conflict struct {
	// The lines [Start, End), counted from 0, hold the markers. Opaque content has none.
	Start, End int
	Changes    []change.ID
	Ancestor   Content
	Sides      []Side
}

// A Side is one alternative of a conflict.
type Side struct {
	Content
	Change change.ID
}

// Show writes the view out. A conflict that involves opaque content has no
// markers, and shows as its first side.
func (v *View) Show(m Markers) Shown {
	if v.Clean() {
		return Shown{Content: v.g.content(v.text.String())}
	}
	lines, style, conflicts := v.format(m)
	if len(conflicts) == 1 && slices.ContainsFunc(conflicts[0].Sides, func(s Side) bool { return s.Opaque != nil }) {
		conflicts[0].Start, conflicts[0].End = 0, 0
		return Shown{Content: conflicts[0].Sides[0].Content, Conflicts: conflicts}
	}
	return Shown{Content: v.g.content(strings.Join(lines, "")), Style: style, Conflicts: conflicts}
}

// Style returns the marker style that suits the view, or zero if it has no conflict.
func (v *View) Style() conflict.Style {
	if v.Clean() {
		return conflict.Style{}
	}
	return conflict.StyleFor(v.text)
}

func (v *View) format(m Markers) ([]string, conflict.Style, []Conflict) {
	if v.Clean() {
		lines := make([]string, len(v.text))
		for i, line := range v.text {
			lines[i] = line.Text
		}
		return lines, conflict.Style{}, nil
	}
	if m.Style == (conflict.Style{}) {
		m.Style = v.Style()
	}
	described := v.describe()
	lines, blocks := m.Style.Format(v.text, func(c *conflict.Conflict, side int) string {
		return m.Label(described[c].Sides[side].Change)
	})
	conflicts := make([]Conflict, len(blocks))
	for i, b := range blocks {
		conflicts[i] = described[b.Conflict]
		conflicts[i].Start, conflicts[i].End = b.Start, b.End
	}
	return lines, m.Style, conflicts
}

// describe says who is behind each conflict and each of its sides.
func (v *View) describe() map[*conflict.Conflict]Conflict {
	g := v.g
	described := map[*conflict.Conflict]Conflict{}
	add := func(c *conflict.Conflict, changes []change.ID, newest func(side int) number) {
		d := Conflict{Changes: changes, Ancestor: g.content(c.Ancestor)}
		for i, s := range c.Sides {
			d.Sides = append(d.Sides, Side{g.content(s.Text), g.hunks[newest(i)].id.Change})
		}
		described[c] = d
	}
	if v.wreck != nil {
		add(v.text[0].Conflict, g.changesOf(v.wreck), func(side int) number { return v.wreck[side] })
	}
	for _, r := range v.regions {
		if r.quiet() {
			continue
		}
		changes, newest := g.changesOf(r.hunks), r.newest()
		for _, line := range r.text {
			if c := line.Conflict; c != nil {
				add(c, changes, func(side int) number {
					best := newest[0]
					for i, source := range c.Sides[side].Sources {
						if i == 0 || g.byTime(newest[source], best) > 0 {
							best = newest[source]
						}
					}
					return best
				})
			}
		}
	}
	return described
}

// newest returns the hunk that labels each side: the latest of the tips that
// are most its own.
func (r *region) newest() []number {
	sharers := make([]int, len(r.hunks))
	for _, s := range r.sides {
		for place := range s.bits.EachSet() {
			sharers[place]++
		}
	}
	newest := make([]number, len(r.sides))
	for i, s := range r.sides {
		newest[i] = slices.MaxFunc(r.g.tips(s.hunks(), s.has), func(a, b number) int {
			return cmp.Or(cmp.Compare(sharers[r.places[b]], sharers[r.places[a]]), r.g.byTime(a, b))
		})
	}
	return newest
}

func (g *Graph) byTime(a, b number) int {
	return cmp.Or(cmp.Compare(g.hunks[a].time, g.hunks[b].time), g.byDepth(a, b))
}

func (g *Graph) changesOf(hunks []number) []change.ID {
	ids := make([]change.ID, len(hunks))
	for i, n := range hunks {
		ids[i] = g.hunks[n].id.Change
	}
	return lists.SetFunc(ids, change.ID.Compare)
}

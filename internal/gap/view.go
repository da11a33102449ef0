package gap

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
)

// A View is a rendered Graph.
type View struct {
	g       *Graph
	base    *path
	tainted []bool
	regions []*region
	text    conflict.Text
	// wreck is set when the hunks form no path, which takes a forged change.
	// It lists the hunk behind each side of the one conflict that is then shown.
	wreck []number
	// exposure is the result of exposed, once that has been asked.
	exposure []bool
}

// Render works out the file's text and conflicts. They are a function of the
// set of hunks alone.
func (g *Graph) Render() (*View, error) {
	v := &View{g: g, tainted: g.taint()}
	if !v.render() || !v.wellFormed() {
		v.salvage()
	}
	return v, g.err
}

func (v *View) render() (ok bool) {
	g := v.g
	if v.base, ok = walk(g.live(nil, g.where(func(n number) bool { return !v.tainted[n] })), startMark, g.endMark()); !ok {
		return false
	}
	if v.regions, ok = g.findRegions(v.base, v.tainted); !ok {
		return false
	}
	for _, r := range v.regions {
		if !r.render() {
			return false
		}
	}
	if v.repeatsAtom() {
		return false
	}
	v.text = v.assemble(func(r *region, offset int) conflict.Text {
		r.offset = offset
		return r.text
	})
	return true
}

// repeatsAtom reports whether a side links an atom that also stands outside
// its region. A resolution that kept that side would tie the file in a loop.
func (v *View) repeatsAtom() bool {
	atoms := []span{atomSpan(v.g.endMark(), 1)}
	add := func(atoms []span, links []link) []span {
		for _, l := range links {
			atoms = append(atoms, atomSpan(l.left, l.len()))
		}
		return atoms
	}
	at := 0
	for _, r := range v.regions {
		var own []span
		for _, s := range r.sides {
			own = add(own, s.path.links)
		}
		atoms, at = append(add(atoms, v.base.slice(at, r.lo)), newSpanSet(own)...), r.hi+1
	}
	atoms = add(atoms, v.base.slice(at, v.base.len()))
	slices.SortFunc(atoms, span.compare)
	for i := 1; i < len(atoms); i++ {
		if !atoms[i-1].before(atoms[i]) {
			return true
		}
	}
	return false
}

// assemble returns the base's text with each region filled in.
func (v *View) assemble(fill func(r *region, offset int) conflict.Text) conflict.Text {
	size, at := v.base.len(), 0
	for _, r := range v.regions {
		size += len(r.text) - (r.hi - r.lo)
	}
	text := make(conflict.Text, 0, size)
	for _, r := range v.regions {
		text = v.appendBase(text, at, r.lo+1)
		text = append(text, fill(r, len(text))...)
		at = r.hi
	}
	return v.appendBase(text, at, v.base.len())
}

// appendBase appends the lines between the base's gaps [from, to).
func (v *View) appendBase(text conflict.Text, from, to int) conflict.Text {
	for _, l := range v.base.slice(from, to-1) {
		text = appendLines(text, v.g.linesIn(atomRun{l.right, l.len()}))
	}
	return text
}

func appendLines(text conflict.Text, lines []string) conflict.Text {
	for _, line := range lines {
		text = append(text, conflict.Line{Text: line})
	}
	return text
}

// wellFormed reports whether the text splits into the same atoms again: only
// the last line may lack its end, and opaque content stands alone.
func (v *View) wellFormed() bool {
	return !v.g.mixesOpaque(v.text) && !slices.ContainsFunc(v.text[:max(len(v.text)-1, 0)], func(line conflict.Line) bool {
		return line.Conflict == nil && !strings.HasSuffix(line.Text, "\n")
	})
}

// salvage shows every atom that a live gap touches, as a conflict with a side for each hunk.
func (v *View) salvage() {
	g := v.g
	var touched []span
	for _, l := range g.live(nil, g.where(anyHunk)) {
		touched = append(touched, atomSpan(l.left, l.len()), atomSpan(l.right, l.len()))
	}
	lines := map[number][]string{}
	for _, s := range newSpanSet(touched) {
		lines[s.hunk] = append(lines[s.hunk], g.linesIn(atomRun{atom{s.hunk, s.start}, s.len()})...)
	}
	v.wreck = g.where(func(n number) bool { return len(lines[n]) > 0 })
	slices.SortFunc(v.wreck, g.byDepth)
	c := &conflict.Conflict{Sides: make([]conflict.Side, max(len(v.wreck), 2))}
	for i, n := range v.wreck {
		c.Sides[i].Text = strings.Join(lines[n], "")
	}
	for len(v.wreck) < len(c.Sides) {
		v.wreck = append(v.wreck, 0)
	}
	v.regions, v.text = nil, conflict.Text{{Conflict: c}}
}

// Settled reports whether the file has no open pair, not even a quiet one.
func (v *View) Settled() bool { return len(v.regions) == 0 && v.wreck == nil }

// Clean reports whether the file has no conflict.
func (v *View) Clean() bool { return v.text.Clean() }

// HasQuiet reports whether some region merges as text and awaits settling.
func (v *View) HasQuiet() bool { return slices.ContainsFunc(v.regions, (*region).quiet) }

func (g *Graph) run(s span) change.Run {
	id := g.hunks[s.hunk].id
	return change.Run{Change: id.Change, Hunk: id.Index, Start: s.start, Count: s.len()}
}

// From returns the file as one change left it: each conflict that the change
// takes part in shows as its side.
func (v *View) From(id change.ID) *View {
	if v.wreck != nil {
		return v
	}
	from := *v
	from.regions = nil
	from.text = v.assemble(func(r *region, _ int) conflict.Text {
		var best *side
		most := 0
		for _, s := range r.sides {
			own := slices.DeleteFunc(s.hunks(), func(n number) bool { return v.g.hunks[n].id.Change != id })
			if len(own) > most {
				best, most = s, len(own)
			}
		}
		if best == nil || r.quiet() {
			from.regions = append(from.regions, r)
			return r.text
		}
		return appendLines(nil, best.lines)
	})
	return &from
}

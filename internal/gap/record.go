package gap

import (
	"slices"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/diff"
)

// A Reach says which regions a recording resolves.
type Reach int

const (
	// Touched resolves the regions that an edit shares a gap with.
	Touched Reach = iota
	// Quiet resolves those, and all that merge as text.
	Quiet
	// All resolves every region, and takes the wanted content as it is.
	All
)

// Lines is the lines [Start, End) of a file, counted from 0.
type Lines struct{ Start, End int }

// A cluster is edits and regions that share gaps. It becomes one hunk.
type cluster struct {
	shown, want Lines
	// It covers the base positions [lo, hi].
	lo, hi  int
	regions []*region
}

// Record returns the hunks that turn the view, as shown with these markers,
// into want. If markers remain in a region that was touched, it returns those
// lines of want and no hunks.
func (v *View) Record(want Content, m Markers, reach Reach) (hunks []change.Hunk, held []Lines, err error) {
	shown, style, conflicts := v.format(m)
	if m.Written != "" {
		shown = diff.Lines(m.Written)
	}
	wanted := want.lines()
	clusters := []cluster{{want: Lines{0, len(wanted)}}}
	if v.wreck == nil {
		clusters = v.clusters(diff.Edits(shown, wanted), conflicts, reach)
	} else if reach != All && slices.Equal(shown, wanted) {
		return nil, nil, nil
	}
	if reach != All && len(conflicts) > 0 {
		for _, c := range clusters {
			if v.keepsMarkers(c, wanted, style) {
				held = append(held, c.want)
			}
		}
		if held != nil {
			return nil, held, nil
		}
	}
	hunks = slices.Grow(hunks, len(clusters))
	for i, c := range clusters {
		b := builder{g: v.g, self: change.HunkID{Index: uint32(i)}}
		lines := wanted[c.want.Start:c.want.End]
		switch {
		case v.wreck != nil:
			b.startOver(lines)
		case len(c.regions) > 0:
			b.resolve(v, c, lines)
		default:
			b.consume(v.base.slice(c.lo, c.hi+1))
			b.lines = lines
		}
		b.needSettlers(v)
		hunks = append(hunks, b.finish(want))
	}
	return hunks, nil, v.g.err
}

// keepsMarkers reports whether a cluster's wanted lines hold a marker. Away
// from any conflict a lone divider is taken for text, such as a heading's underline.
func (v *View) keepsMarkers(c cluster, wanted []string, style conflict.Style) bool {
	inConflict := v.wreck != nil || slices.ContainsFunc(c.regions, func(r *region) bool { return !r.quiet() })
	return slices.ContainsFunc(wanted[c.want.Start:c.want.End], func(line string) bool {
		marker := style.Marker(line)
		return marker != conflict.NoMarker && (inConflict || marker != conflict.Divider)
	})
}

// clusters joins edits and regions that share a gap, and keeps those to record.
func (v *View) clusters(edits []diff.Edit, conflicts []Conflict, reach Reach) []cluster {
	regions, placed := v.regions, v.placeRegions(conflicts)
	var out []cluster
	// What to add to a shown line's number to find it in want, and on the base.
	toWant, toBase := 0, 0
	for len(edits) > 0 || len(regions) > 0 {
		var at int
		if len(regions) == 0 || len(edits) > 0 && edits[0].OldStart < placed[0].Start {
			at = edits[0].OldStart
		} else {
			at = placed[0].Start
		}
		c := cluster{shown: Lines{at, at}, want: Lines{Start: at + toWant}, lo: at + toBase}
		record := false
		editTouches := func() bool { return len(edits) > 0 && edits[0].OldStart <= c.shown.End }
		for editTouches() || len(regions) > 0 && placed[0].Start <= c.shown.End {
			if editTouches() {
				c.shown.End, toWant = max(c.shown.End, edits[0].OldEnd), edits[0].NewEnd-edits[0].OldEnd
				edits, record = edits[1:], true
				continue
			}
			r := regions[0]
			c.shown.End, toBase = max(c.shown.End, placed[0].End), r.hi-placed[0].End
			c.regions, regions, placed = append(c.regions, r), regions[1:], placed[1:]
			record = record || reach == All || reach == Quiet && r.quiet()
		}
		if c.want.End, c.hi = c.shown.End+toWant, c.shown.End+toBase; record {
			out = append(out, c)
		}
	}
	return out
}

// placeRegions returns the shown lines of each region, markers included.
func (v *View) placeRegions(conflicts []Conflict) []Lines {
	placed := make([]Lines, len(v.regions))
	extra := 0
	for i, r := range v.regions {
		placed[i].Start = r.offset + extra
		for _, line := range r.text {
			if line.Conflict != nil {
				extra += conflicts[0].End - conflicts[0].Start - 1
				conflicts = conflicts[1:]
			}
		}
		placed[i].End = r.offset + len(r.text) + extra
	}
	return placed
}

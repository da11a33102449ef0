package gap

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
)

// A Dispute is what a region shows, apart from where it stands. A hunk that
// shares no gap with the region changes none of it, so with a Layout it spares
// reading the file's history.
type Dispute struct {
	_       struct{} `cbor:",toarray"`
	Changes []change.ID
	Blocks  []Block
}

// A Block is one conflict of a Dispute.
type Block struct {
	_ struct{} `cbor:",toarray"`
	// The lines [Start, End), counted from the region's first, hold the markers.
	Start, End int
	Ancestor   string
	Sides      []Excerpt
}

// An Excerpt is a side, whose text is the Size bytes that follow its marker.
type Excerpt struct {
	_ struct{} `cbor:",toarray"`
	// Change is a place in the Dispute's Changes.
	Change, Size int
}

// inRegion reports whether the stretch stands for the lines that a region shows. No hunk can consume it.
func (s Stretch) inRegion() bool { return s.Change == change.ID{} }

// Outline returns the layout of the view as it was shown, and a Dispute for each
// region. It returns no layout for a conflict that has no markers, or no regions.
func (v *View) Outline(shown Shown) (layout Layout, disputes []Dispute) {
	if v.wreck != nil || !v.Settled() && (shown.Opaque != nil || len(shown.Conflicts) > 0 && shown.Style.Width == 0) {
		return nil, nil
	}
	exposed, at, conflicts := v.exposed(), 0, shown.Conflicts
	addBase := func(end int) {
		for _, l := range v.base.slice(at, end) {
			layout = layout.add(Stretch{v.g.run(l.span), exposed[l.hunk]})
		}
	}
	disputes = make([]Dispute, len(v.regions))
	for i, lines := range v.placeRegions(conflicts) {
		addBase(v.regions[i].lo)
		layout, at = append(layout, Stretch{Run: change.Run{Count: uint32(lines.End - lines.Start + 1)}}), v.regions[i].hi+1
		for d := &disputes[i]; len(conflicts) > 0 && conflicts[0].Start < lines.End; conflicts = conflicts[1:] {
			c := conflicts[0]
			block := Block{Start: c.Start - lines.Start, End: c.End - lines.Start, Ancestor: c.Ancestor.Text, Sides: make([]Excerpt, len(c.Sides))}
			for k, s := range c.Sides {
				block.Sides[k].Change, _ = slices.BinarySearchFunc(c.Changes, s.Change, change.ID.Compare)
				block.Sides[k].Size = len(s.Text)
			}
			d.Changes, d.Blocks = c.Changes, append(d.Blocks, block)
		}
	}
	addBase(v.base.len())
	return layout, disputes
}

// Conflicts returns the conflicts in a text that has this layout and these
// disputes, and the text between them. It reports false if the three do not fit.
func (l Layout) Conflicts(text string, disputes []Dispute) (conflicts []Conflict, between []string, ok bool) {
	lines, position := lineCursor{text: text}, 0
	for _, s := range l {
		if position += int(s.Count); !s.inRegion() {
			continue
		}
		if len(disputes) == 0 {
			return nil, nil, false
		}
		start := position - int(s.Count)
		for _, b := range disputes[0].Blocks {
			c := Conflict{Start: start + b.Start, End: start + b.End, Changes: disputes[0].Changes, Ancestor: Content{Text: b.Ancestor}}
			between = append(between, lines.take(c.Start))
			if c.Sides, ok = b.read(lines.take(c.End), c.Changes); !ok {
				return nil, nil, false
			}
			conflicts = append(conflicts, c)
		}
		disputes = disputes[1:]
	}
	return conflicts, append(between, lines.text), len(disputes) == 0
}

// read takes the sides from the block's lines.
func (b Block) read(text string, changes []change.ID) (sides []Side, ok bool) {
	sides = make([]Side, len(b.Sides))
	for i, e := range b.Sides {
		_, text, _ = strings.Cut(text, "\n")
		if uint(e.Size) > uint(len(text)) || uint(e.Change) >= uint(len(changes)) {
			return nil, false
		}
		sides[i], text = Side{Content{Text: text[:e.Size]}, changes[e.Change]}, text[e.Size:]
		if e.Size > 0 && !strings.HasSuffix(sides[i].Text, "\n") {
			_, text, _ = strings.Cut(text, "\n") // the line ending that it borrows
		}
	}
	return sides, true
}

// Style returns the marker style that suits such a text, as View.Style would.
func (l Layout) Style(text string, disputes []Dispute) (_ conflict.Style, ok bool) {
	conflicts, between, ok := l.Conflicts(text, disputes)
	if len(conflicts) == 0 {
		return conflict.Style{}, ok
	}
	all := &conflict.Conflict{}
	for _, text := range between {
		all.Sides = append(all.Sides, conflict.Side{Text: text})
	}
	for _, c := range conflicts {
		for _, s := range c.Sides {
			all.Sides = append(all.Sides, conflict.Side{Text: s.Text})
		}
	}
	return conflict.StyleFor(conflict.Text{{Conflict: all}}), ok
}

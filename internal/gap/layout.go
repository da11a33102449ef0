package gap

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/diff"
)

// A Layout is the gaps of a file as it shows, in order: the live gaps of its base, and one stretch for each region.
type Layout []Stretch

// A Stretch is consecutive gaps of one hunk.
type Stretch struct {
	change.Run
	// Contested says that the hunk's closure holds one half of a settled pair,
	// and that another stretch's may hold the other half and no settler.
	Contested bool
}

// FirstLayout returns the layout of a node that has only its first hunk.
func FirstLayout(node change.NodeID, atoms uint32) Layout {
	return Layout{{Run: change.Run{Change: node.Change, Count: atoms + 1}}}
}

// add appends a stretch, joined to the last one where it continues it.
func (l Layout) add(s Stretch) Layout {
	if n := len(l) - 1; n >= 0 && continues(l[n].Run, s.Run) {
		l[n].Count += s.Count
		return l
	}
	return append(l, s)
}

func continues(a, b change.Run) bool {
	return a.Start+a.Count == b.Start && a.Hunk == b.Hunk && a.Change == b.Change
}

func (l Layout) gaps() int {
	total := 0
	for _, s := range l {
		total += int(s.Count)
	}
	return total
}

// A cursor moves forward over a layout.
type cursor struct {
	rest     Layout
	used     uint32 // of rest[0]
	position int
}

// take appends the next n gaps to out.
func (c *cursor) take(out Layout, n int) Layout {
	for n > 0 && len(c.rest) > 0 {
		s := c.rest[0]
		s.Start, s.Count = s.Start+c.used, uint32(min(n, int(s.Count-c.used)))
		out, n = out.add(s), n-int(s.Count)
		c.position += int(s.Count)
		if c.used += s.Count; c.used == c.rest[0].Count {
			c.rest, c.used = c.rest[1:], 0
		}
	}
	return out
}

// distance counts the gaps before the first gap of run, or is -1 if that is not ahead.
func (c *cursor) distance(run change.Run) int {
	n := -int(c.used)
	for _, s := range c.rest {
		if s.Start <= run.Start && run.Start-s.Start < s.Count && s.Hunk == run.Hunk && s.Change == run.Change {
			return max(n+int(run.Start-s.Start), -1)
		}
		n += int(s.Count)
	}
	return -1
}

// Record returns the hunks that turn the file's content into want. It gives
// up when a hunk would touch a region or join two contested histories, since
// only the Graph knows what such a hunk must depend on.
func (l Layout) Record(have, want Content) (hunks []change.Hunk, ok bool) {
	edits := []diff.Edit{{OldEnd: l.gaps() - 1}}
	switch {
	case have.Opaque == nil && want.Opaque == nil:
		edits = diff.Texts(have.Text, want.Text)
	case have.Equal(want):
		return nil, true
	default:
		edits[0].NewEnd = len(want.lines())
	}
	at, text := cursor{rest: l}, lineCursor{text: want.Text}
	var scratch Layout
	hunks = slices.Grow(hunks, len(edits))
	for _, e := range edits {
		scratch = at.take(scratch[:0], e.OldStart-at.position)
		scratch = at.take(scratch[:0], e.OldEnd-e.OldStart+1)
		text.take(e.NewStart)
		h := change.Hunk{Text: text.take(e.NewEnd), Blob: want.Opaque, Atoms: uint32(e.NewLen())}
		var contested change.HunkID
		for _, s := range scratch {
			if s.inRegion() {
				return nil, false
			}
			h.Consumes = append(h.Consumes, s.Run)
			if s.Contested {
				if contested != (change.HunkID{}) && contested != change.HunkOf(s.Run) {
					return nil, false
				}
				contested = change.HunkOf(s.Run)
			}
		}
		hunks = append(hunks, h)
	}
	return hunks, true
}

// Apply returns the layout and content after the hunks of one edit. It gives
// up unless they are ordinary hunks, in file order, that consume live gaps.
func (l Layout) Apply(have Content, e change.Entry, source Source) (_ Layout, _ Content, ok bool, err error) {
	out := make(Layout, 0, len(l)+2*len(e.Hunks))
	at, old := cursor{rest: l}, lineCursor{text: have.Text}
	var pieces []string
	var opaque *change.Blob
	var scratch Layout
	for i := range e.Hunks {
		h := &e.Hunks[i]
		if h.IsResolution() || len(h.Needs) > 0 {
			return nil, Content{}, false, nil
		}
		out = at.take(out, at.distance(h.Consumes[0]))
		start, contested := at.position, false
		for _, run := range h.Consumes {
			if scratch = at.take(scratch[:0], int(run.Count)); len(scratch) != 1 || scratch[0].Run != run {
				return nil, Content{}, false, nil
			}
			contested = contested || scratch[0].Contested
		}
		out = append(out, Stretch{change.Run{Change: e.Change, Hunk: uint32(i), Count: h.Atoms + 1}, contested})
		if whole := start == 0 && len(at.rest) == 0; !whole && (h.IsOpaque() || have.Opaque != nil) {
			return nil, Content{}, false, nil
		}
		var inserted string
		if h.IsOpaque() {
			opaque = h.Blob
		} else if inserted, err = source.textOf(h); err != nil {
			return nil, Content{}, false, err
		}
		pieces = append(pieces, old.take(start), inserted)
		old.take(at.position - 1)
	}
	pieces = slices.DeleteFunc(append(pieces, old.text), func(piece string) bool { return piece == "" })
	if len(pieces) > 1 && slices.ContainsFunc(pieces[:len(pieces)-1], func(piece string) bool { return !strings.HasSuffix(piece, "\n") }) {
		return nil, Content{}, false, nil
	}
	return at.take(out, l.gaps()), Content{Text: strings.Join(pieces, ""), Opaque: opaque}, true, nil
}

// A lineCursor moves forward over the lines of a text.
type lineCursor struct {
	text string
	line int
}

// take returns the text from the cursor up to the given line.
func (c *lineCursor) take(line int) string {
	const block = 1024 // counting newlines in bulk is far quicker than finding each
	const few = 8
	end := 0
	for line-c.line > few && end+block < len(c.text) {
		n := strings.Count(c.text[end:end+block], "\n")
		if c.line+n >= line {
			break
		}
		c.line, end = c.line+n, end+block
	}
	for ; c.line < line; c.line++ {
		if i := strings.IndexByte(c.text[end:], '\n'); i >= 0 {
			end += i + 1
		} else {
			end = len(c.text)
		}
	}
	taken := c.text[:end]
	c.text = c.text[end:]
	return taken
}

const stretchSize = len(change.ID{}) + 3*4 + 1

// Encode returns the layout's form in the index.
func (l Layout) Encode() []byte {
	data := make([]byte, 0, len(l)*stretchSize)
	for _, s := range l {
		data = append(data, s.Change[:]...)
		for _, n := range [...]uint32{s.Hunk, s.Start, s.Count} {
			data = binary.BigEndian.AppendUint32(data, n)
		}
		if data = append(data, 0); s.Contested {
			data[len(data)-1] = 1
		}
	}
	return data
}

// DecodeLayout is the inverse of Layout.Encode.
func DecodeLayout(data []byte) (Layout, error) {
	if len(data) == 0 || len(data)%stretchSize != 0 {
		return nil, codec.ErrMalformed
	}
	l := make(Layout, len(data)/stretchSize)
	for i := range l {
		s := &l[i]
		fields := data[i*stretchSize+copy(s.Change[:], data[i*stretchSize:]):]
		s.Hunk, s.Start, s.Count = binary.BigEndian.Uint32(fields), binary.BigEndian.Uint32(fields[4:]), binary.BigEndian.Uint32(fields[8:])
		s.Contested = fields[12] == 1
	}
	return l, nil
}

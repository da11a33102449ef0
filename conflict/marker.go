package conflict

import (
	"cmp"
	"iter"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/prose"
)

const (
	usualWidth    = 7
	noNewlineNote = "(no final newline)"
)

// A Marker is the part that a line plays in showing a conflict.
type Marker uint8

// The kinds of line.
const (
	// NoMarker is a line of text.
	NoMarker Marker = iota
	Open            // <<<<<<<
	Divider         // =======
	Close           // >>>>>>>
)

// markerSigns holds the signs of Open, Divider and Close.
const markerSigns = "<=>"

// A Style says how markers are written. The zero Style is git's usual one.
type Style struct {
	Width   int    // how many times a marker repeats its sign
	Newline string // "\n" or "\r\n"
}

// A Block is where a conflict stands in formatted text: the lines
// [Start, End), counted from 0 and with the markers included.
type Block struct {
	Start, End int
	// Conflict is the one that those lines show.
	Conflict *Conflict
}

// StyleFor returns the style that suits t: markers of 7 signs, or longer than
// any line in t that looks like one, and the line ending of most of its lines.
func StyleFor(t Text) Style {
	s := Style{Width: usualWidth, Newline: "\n"}
	crlfLead := 0
	for line := range t.shownLines() {
		if marker, width := parseMarker(line); marker != NoMarker {
			s.Width = max(s.Width, width+1)
		}
		if strings.HasSuffix(line, "\r\n") {
			crlfLead++
		} else if terminated(line) {
			crlfLead--
		}
	}
	if crlfLead > 0 {
		s.Newline = "\r\n"
	}
	return s
}

// shownLines yields the plain lines of t and the lines of every side.
func (t Text) shownLines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range t {
			if line.Conflict == nil {
				if !yield(line.Text) {
					return
				}
				continue
			}
			for _, side := range line.Conflict.Sides {
				for text := range strings.Lines(side.Text) {
					if !yield(text) {
						return
					}
				}
			}
		}
	}
}

// Format returns the lines of t with markers around each conflict, and where
// the conflicts stand. A conflict of three sides looks like this, and one of
// two lacks the middle section:
//
//	<<<<<<< first label
//	first side
//	======= second label
//	second side
//	=======
//	last side
//	>>>>>>> last label
//
// label names c.Sides[side], and may be nil. Control characters in a label
// become spaces. A side without a final newline is given one, and its label
// says so.
func (s Style) Format(t Text, label func(c *Conflict, side int) string) (lines []string, blocks []Block) {
	count := len(t)
	for _, line := range t {
		if line.Conflict != nil {
			for _, side := range line.Conflict.Sides {
				count += strings.Count(side.Text, "\n") + 2
			}
		}
	}
	lines = make([]string, 0, count)
	for _, line := range t {
		c := line.Conflict
		if c == nil {
			lines = append(lines, line.Text)
			continue
		}
		start := len(lines)
		lines = s.appendMarker(lines, Open, sideLabel(c, 0, label))
		for i, side := range c.Sides {
			switch {
			case i == 0:
			case i == len(c.Sides)-1:
				lines = s.appendMarker(lines, Divider, "")
			default:
				lines = s.appendMarker(lines, Divider, sideLabel(c, i, label))
			}
			for text := range strings.Lines(side.Text) {
				lines = append(lines, text)
			}
		}
		lines = s.appendMarker(lines, Close, sideLabel(c, len(c.Sides)-1, label))
		blocks = append(blocks, Block{start, len(lines), c})
	}
	return lines, blocks
}

// appendMarker appends a marker on a line of its own.
func (s Style) appendMarker(lines []string, marker Marker, label string) []string {
	newline := cmp.Or(s.Newline, "\n")
	if last := len(lines) - 1; last >= 0 && !terminated(lines[last]) {
		lines[last] += newline
	}
	if label != "" {
		label = " " + label
	}
	return append(lines, strings.Repeat(markerSigns[marker-1:marker], s.width())+label+newline)
}

func sideLabel(c *Conflict, side int, label func(*Conflict, int) string) string {
	if len(c.Sides) == 0 {
		return ""
	}
	var name string
	if label != nil {
		name = prose.Blank(label(c, side))
	}
	if text := c.Sides[side].Text; text != "" && !terminated(text) {
		name += " " + noNewlineNote
	}
	return strings.TrimSpace(name)
}

// Marker returns the marker that line is in this style, or NoMarker. The label,
// the line ending and trailing space do not matter, since editors change them.
func (s Style) Marker(line string) Marker {
	if marker, width := parseMarker(line); width == s.width() {
		return marker
	}
	return NoMarker
}

func (s Style) width() int {
	if s.Width <= 0 {
		return usualWidth
	}
	return s.Width
}

// parseMarker reads line as a marker of any width.
func parseMarker(line string) (marker Marker, width int) {
	if line == "" {
		return NoMarker, 0
	}
	sign := line[0] - markerSigns[0] // they are consecutive
	if int(sign) >= len(markerSigns) {
		return NoMarker, 0
	}
	rest := strings.TrimLeft(line, line[:1])
	if rest != "" && strings.IndexByte(" \t\r\n", rest[0]) < 0 {
		return NoMarker, 0
	}
	return Open + Marker(sign), len(line) - len(rest)
}

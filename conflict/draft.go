package conflict

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/diff"
	"github.com/oxygen-vcs/oxy/internal/lists"
)

// A draft is the merge of some of the inputs. For each gap between its lines it
// knows which inputs have that gap too. That tells who made an edit, even a
// deletion, whichever ancestor the draft is later compared with.
type draft struct {
	start *sources // of the gap before the first line
	lines []draftLine
}

type draftLine struct {
	text    string
	dispute *dispute // set instead of text
	after   *sources // of the gap after the line
}

func newDraft(firstSide []string) *draft {
	d := &draft{start: &sources{last: 0}, lines: make([]draftLine, 0, len(firstSide))}
	d.addLines(firstSide, d.start)
	return d
}

func (d *draft) addLines(lines []string, authors *sources) {
	d.lines = slices.Grow(d.lines, len(lines))
	for _, line := range lines {
		d.lines = append(d.lines, draftLine{text: line, after: authors})
	}
}

// gap returns the inputs that have the gap before line i.
func (d *draft) gap(i int) *sources {
	if i == 0 {
		return d.start
	}
	return d.lines[i-1].after
}

func (d *draft) setLastGap(authors *sources) {
	if len(d.lines) == 0 {
		d.start = authors
	} else {
		d.lines[len(d.lines)-1].after = authors
	}
}

// authors returns, in ascending order, the inputs that made these edits or take
// part in a conflict among these lines.
func (d *draft) authors(lines span, edits []diff.Edit) []int {
	var authors []int
	var previous *sources
	for _, e := range edits {
		for i := e.NewStart; i <= e.NewEnd; i++ {
			if set := d.gap(i); set != previous {
				authors, previous = set.appendTo(authors), set
			}
		}
	}
	for _, line := range d.lines[lines.start:lines.end] {
		if line.dispute != nil {
			for _, c := range line.dispute.choices {
				authors = append(authors, c.Sources...)
			}
		}
	}
	return lists.Set(authors)
}

// soleDispute returns the dispute that is all of these lines, if only its authors have the gaps around it.
func (d *draft) soleDispute(lines span) *dispute {
	if lines.end-lines.start != 1 {
		return nil
	}
	if one := d.lines[lines.start].dispute; one != nil && d.gap(lines.start) == one.authors && d.gap(lines.end) == one.authors {
		return one
	}
	return nil
}

func (d *draft) runsLinesTogether() bool {
	return slices.ContainsFunc(d.lines[:max(len(d.lines)-1, 0)], func(line draftLine) bool {
		return line.dispute == nil && !terminated(line.text)
	})
}

func (d *draft) text() Text {
	t := make(Text, len(d.lines))
	for i, line := range d.lines {
		if t[i].Text = line.text; line.dispute != nil {
			t[i].Conflict = line.dispute.conflict()
		}
	}
	return t
}

// sources is an immutable set of inputs, as a list from the last to the first,
// so that the next input can be added without a copy.
type sources struct {
	last int
	rest *sources
}

func newSources(ascending []int) *sources {
	var set *sources
	for _, source := range ascending {
		set = &sources{last: source, rest: set}
	}
	return set
}

func (s *sources) appendTo(list []int) []int {
	for ; s != nil; s = s.rest {
		list = append(list, s.last)
	}
	return list
}

func (s *sources) union(other *sources) *sources {
	return newSources(lists.Set(s.appendTo(other.appendTo(nil))))
}

package conflict

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/diff"
)

// A dispute is a Conflict that still knows the lines of its texts.
type dispute struct {
	ancestor []string
	choices  []choice
	// authors holds the sources of all the choices. places finds a choice by its text, or is nil.
	authors *sources
	places  map[string]int
}

type choice struct {
	Side
	lines []string
}

func newChoice(lines []string, sources ...int) choice {
	return choice{Side{strings.Join(lines, ""), sources}, lines}
}

// newDispute joins the equal ones among choices, whose sources ascend.
func newDispute(ancestor Text, choices []choice) *dispute {
	d := &dispute{ancestor: ancestorLines(ancestor), choices: choices[:0]}
	for _, c := range choices {
		d.add(c)
	}
	return d
}

// add joins a choice, whose sources follow all the others, with an equal one if there is one.
func (d *dispute) add(c choice) {
	if d.places == nil {
		d.places = map[string]int{}
		for i, c := range d.choices {
			d.places[c.Text] = i
		}
	}
	if i, known := d.places[c.Text]; known {
		d.choices[i].Sources = append(d.choices[i].Sources, c.Sources...)
	} else {
		d.places[c.Text] = len(d.choices)
		d.choices = append(d.choices, c)
	}
}

// flatten returns the ways in which authors read lines. Each reads an earlier
// conflict as its own side, or as the ancestor if it had no part in it.
func flatten(lines []draftLine, authors []int) []choice {
	readers := authors
	if !slices.ContainsFunc(lines, func(line draftLine) bool { return line.dispute != nil }) {
		readers = authors[:1] // the others read the same
	}
	readings := make([][]string, len(readers))
	for i := range readings {
		readings[i] = make([]string, 0, len(lines))
	}
	for _, line := range lines {
		if line.dispute == nil {
			for i := range readings {
				readings[i] = appendLines(readings[i], line.text)
			}
			continue
		}
		for i, chosen := range line.dispute.chosenBy(readers) {
			readings[i] = appendLines(readings[i], chosen...)
		}
	}
	choices := make([]choice, len(readers), len(readers)+1)
	for i, reading := range readings {
		choices[i] = newChoice(reading, readers[i])
	}
	choices[0].Sources = append(choices[0].Sources, authors[len(readers):]...)
	return choices
}

// chosenBy returns the lines that each of authors chose. They are in ascending
// order and include all the sources of d.
func (d *dispute) chosenBy(authors []int) [][]string {
	chosen := slices.Repeat([][]string{d.ancestor}, len(authors))
	for _, c := range d.choices {
		for _, source := range c.Sources {
			i, _ := slices.BinarySearch(authors, source)
			chosen[i] = c.lines
		}
	}
	return chosen
}

// ancestorLines returns t with each conflict as its own ancestor.
func ancestorLines(t Text) []string {
	lines := make([]string, 0, len(t))
	for _, line := range t {
		if line.Conflict == nil {
			lines = appendLines(lines, line.Text)
		} else {
			lines = appendLines(lines, diff.Lines(line.Conflict.Ancestor)...)
		}
	}
	return lines
}

// appendLines appends more to lines, and ends the line before them if need be:
// a conflict's ancestor can lack a final newline though lines follow it.
func appendLines(lines []string, more ...string) []string {
	if last := len(lines) - 1; last >= 0 && len(more) > 0 && !terminated(lines[last]) {
		lines[last] += "\n"
	}
	return append(lines, more...)
}

// trim takes out the lines with which all choices begin, then those with which
// all end, and returns them. The ancestor loses those of them that it has.
func (d *dispute) trim() (head, tail []string) {
	head = d.choices[0].lines
	for _, c := range d.choices[1:] {
		head = head[:commonHead(head, c.lines)]
	}
	tail = d.choices[0].lines[len(head):]
	for _, c := range d.choices[1:] {
		tail = tail[len(tail)-commonTail(tail, c.lines[len(head):]):]
	}
	headBytes, tailBytes := len(strings.Join(head, "")), len(strings.Join(tail, ""))
	d.places = nil
	for i := range d.choices {
		c := &d.choices[i]
		c.lines, c.Text = c.lines[len(head):len(c.lines)-len(tail)], c.Text[headBytes:len(c.Text)-tailBytes]
	}
	d.ancestor = d.ancestor[commonHead(head, d.ancestor):]
	d.ancestor = d.ancestor[:len(d.ancestor)-commonTail(tail, d.ancestor)]
	return head, tail
}

func commonHead(a, b []string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonTail(a, b []string) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

func (d *dispute) conflict() *Conflict {
	c := &Conflict{Ancestor: strings.Join(d.ancestor, ""), Sides: make([]Side, len(d.choices))}
	for i, choice := range d.choices {
		c.Sides[i] = choice.Side
	}
	return c
}

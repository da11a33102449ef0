// Package conflict merges texts line by line, and shows with markers what does
// not merge. It needs no repository.
//
// Start with [Merge3], which merges two versions of a text and their ancestor.
// The result is a [Text]: ask it whether it is [Text.Clean], and print it with
// [Text.String]. [Merge] takes any number of versions. [StyleFor] and
// [Style.Format] write markers with your own labels, and [Style.Marker] finds
// them again.
//
// Only "\n" ends a line, and bytes are never normalised. Repositories depend on
// the results of Merge, so these stay the same across releases and machines.
package conflict

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/diff"
)

// A Text is a file in which each conflict stands as one line.
type Text []Line

// A Line is a line of text, with its line ending, or else a conflict.
type Line struct {
	// Text is empty if there is a conflict.
	Text string
	// Conflict is nil for a line of text.
	Conflict *Conflict
}

// A Conflict is a stretch of a file on which the inputs of a merge disagree.
type Conflict struct {
	Ancestor string // what stood there before
	Sides    []Side // all different, in the order of their first sources
}

// A Side is one alternative of a conflict.
type Side struct {
	Text string // whole lines; empty for a deletion

	// Sources are the inputs of Merge that chose this text, in ascending order.
	// An input that left the stretch alone is the source of no side.
	Sources []int
}

// Split returns text as a Text without conflicts.
func Split(text string) Text { return fromLines(diff.Lines(text)) }

func fromLines(lines []string) Text {
	t := make(Text, len(lines))
	for i, line := range lines {
		t[i].Text = line
	}
	return t
}

// Clean reports whether t has no conflict.
func (t Text) Clean() bool {
	return !slices.ContainsFunc(t, func(line Line) bool { return line.Conflict != nil })
}

// String returns the content of the file, with unlabelled markers around any
// conflicts.
func (t Text) String() string {
	if !t.Clean() {
		lines, _ := StyleFor(t).Format(t, nil)
		return strings.Join(lines, "")
	}
	size := 0
	for _, line := range t {
		size += len(line.Text)
	}
	var text strings.Builder
	text.Grow(size)
	for _, line := range t {
		text.WriteString(line.Text)
	}
	return text.String()
}

func terminated(line string) bool { return strings.HasSuffix(line, "\n") }

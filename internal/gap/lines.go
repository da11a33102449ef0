package gap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/diff"
)

// Content is what a file holds: text, or one atom that has no lines.
type Content struct {
	Text   string
	Opaque *change.Blob
}

// Equal reports whether two files hold the same.
func (c Content) Equal(other Content) bool {
	if c.Opaque != nil && other.Opaque != nil {
		return *c.Opaque == *other.Opaque
	}
	return c == other
}

// standIn is the line that takes the place of opaque content in a text merge.
// No text has a zero byte, so it equals no real line.
func standIn(b *change.Blob) string { return fmt.Sprintf("\x00%d %d %s\n", b.Kind, b.Size, b.ID) }

func (c Content) lines() []string {
	if c.Opaque != nil {
		return []string{standIn(c.Opaque)}
	}
	return diff.Lines(c.Text)
}

// content is the inverse of Content.lines.
func (g *Graph) content(text string) Content {
	if strings.Contains(text, "\x00") {
		return Content{Opaque: g.opaque[text]}
	}
	return Content{Text: text}
}

// mixesOpaque reports whether a text, or a side in it, has more than a stand-in where it has one.
func (g *Graph) mixesOpaque(text conflict.Text) bool {
	mixed := func(s string) bool { return strings.Contains(s, "\x00") && (len(text) > 1 || g.opaque[s] == nil) }
	return len(g.opaque) > 0 && slices.ContainsFunc(text, func(line conflict.Line) bool {
		return mixed(line.Text) ||
			line.Conflict != nil && slices.ContainsFunc(line.Conflict.Sides, func(s conflict.Side) bool { return mixed(s.Text) })
	})
}

// textOf loads and checks the lines of a hunk that is not opaque.
func (source Source) textOf(h *change.Hunk) (string, error) {
	if h.Blob == nil {
		return h.Text, nil
	}
	text, err := source(h.Blob)
	if err != nil {
		return "", err
	}
	if err := change.CheckText(text, h.Atoms); err != nil {
		return "", fmt.Errorf("%w: %w", change.ErrInvalid, err)
	}
	return text, nil
}

// linesOf returns a hunk's atoms. After a failure they are blank, and g.err is set.
func (g *Graph) linesOf(n number) []string {
	h := &g.hunks[n]
	if h.lines != nil {
		return h.lines
	}
	if h.IsOpaque() {
		if g.opaque == nil {
			g.opaque = map[string]*change.Blob{}
		}
		h.lines = []string{standIn(h.Blob)}
		g.opaque[h.lines[0]] = h.Blob
	} else if text, err := g.source.textOf(h.Hunk); err == nil {
		h.lines = diff.Lines(text)
	} else {
		h.lines, g.err = make([]string, h.Atoms), err
	}
	return h.lines
}

// linesOn returns the lines between the gaps of a path.
func (g *Graph) linesOn(links []link) []string {
	total := 0
	for _, l := range links {
		total += int(l.len())
	}
	lines := make([]string, 0, total)
	for i, l := range links {
		count := l.len()
		if i == len(links)-1 {
			count--
		}
		lines = append(lines, g.linesIn(atomRun{l.right, count})...)
	}
	return lines
}

// linesIn returns the lines in a run of atoms; the marks have none.
func (g *Graph) linesIn(run atomRun) []string {
	start := max(run.first.index, 1)
	end := min(run.first.index+run.count, g.hunks[run.first.hunk].Atoms+1)
	if start >= end {
		return nil
	}
	return g.linesOf(run.first.hunk)[start-1 : end-1]
}

// A Replacement puts a text in the place of some lines.
type Replacement struct {
	Lines
	Text string
}

// Replace makes replacements, which are in order, in a text.
func Replace(text string, replacements []Replacement) string {
	lines, pieces := lineCursor{text: text}, make([]string, 0, 2*len(replacements)+1)
	for _, r := range replacements {
		pieces = append(pieces, lines.take(r.Start), r.Text)
		lines.take(r.End)
	}
	return strings.Join(append(pieces, lines.text), "")
}

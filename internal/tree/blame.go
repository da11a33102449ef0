package tree

import (
	"github.com/oxygen-vcs/oxy/internal/diff"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// Blame returns the lines of a text file with their origins. A conflict
// marker has none. It reports false for content without lines.
func (t Tree) Blame(e Entry) (_ []gap.Written, isText bool, err error) {
	shown, err := t.contentAt(e)
	if err != nil || shown.Opaque != nil {
		return nil, false, err
	}
	nodes, err := t.loadNodes(e.Nodes)
	if err != nil {
		return nil, false, err
	}
	var known []gap.Written
	for _, n := range nodes {
		h, err := t.history(n)
		if err != nil {
			return nil, false, err
		}
		view, err := h.view()
		if err != nil {
			return nil, false, err
		}
		written, err := view.Written()
		if err != nil {
			return nil, false, err
		}
		if len(nodes) == 1 && view.Settled() {
			return written, true, nil
		}
		known = append(known, written...)
	}
	return Attribute(diff.Lines(shown.Text), known), true, nil
}

// Attribute gives each line the origin of the known line that it matches, if one does.
func Attribute(lines []string, known []gap.Written) []gap.Written {
	texts := make([]string, len(known))
	for i, w := range known {
		texts[i] = w.Text
	}
	out := make([]gap.Written, 0, len(lines))
	// Lines that the diff leaves over may only have changed places.
	spare := map[string]gap.Origin{}
	var unmatched []int
	at := 0
	for _, e := range diff.Edits(texts, lines) {
		out, at = append(out, known[at:e.OldStart]...), e.OldEnd
		for _, w := range known[e.OldStart:e.OldEnd] {
			spare[w.Text] = w.Origin
		}
		for _, line := range lines[e.NewStart:e.NewEnd] {
			unmatched, out = append(unmatched, len(out)), append(out, gap.Written{Text: line})
		}
	}
	for _, i := range unmatched {
		out[i].Origin = spare[out[i].Text]
	}
	return append(out, known[at:]...)
}

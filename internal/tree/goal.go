package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/record"
)

// inlineText is the most text that a hunk holds itself. More is stored by hash.
const inlineText = 512

// A goal is what a node should become. Without a path it is deleted, perhaps
// in favour of another node.
type goal struct {
	path    string
	into    *change.NodeID
	mode    content.Mode
	content gap.Content
	reach   gap.Reach
	// unchanged spares the content, and decides ends conflicts over path and mode.
	unchanged, decides bool
}

// edit returns the edit that takes a node to a goal, or else the lines in which markers remain.
func (f *Forest) edit(n *node, g goal) (e change.Edit, held []gap.Lines, err error) {
	e.Node, e.Into = n.id, g.into
	_, mode := n.shown()
	if g.path != n.claim() || n.hasDeletion() || g.decides && len(values(n.Paths)) > 1 {
		e.Path = &change.PathWrite{Value: g.path, Replaces: changesOf(n.Paths)}
	}
	if g.mode != mode || n.hasDeletion() || g.decides && len(values(n.Modes)) > 1 {
		e.Mode = &change.ModeWrite{Value: g.mode, Replaces: changesOf(n.Modes)}
	}
	if g.unchanged {
		return e, nil, nil
	}
	if e.Hunks, held, err = f.hunks(n, g.content, g.reach); err != nil {
		return e, nil, err
	}
	for i := range e.Hunks {
		if h := &e.Hunks[i]; len(h.Text) > inlineText {
			h.Blob = &change.Blob{Size: int64(len(h.Text))}
			if h.Blob.ID, err = f.PutBlob(record.Bytes(h.Text)); err != nil {
				return e, nil, err
			}
			h.Text = ""
		}
	}
	return e, held, nil
}

func (f *Forest) hunks(n *node, want gap.Content, reach gap.Reach) ([]change.Hunk, []gap.Lines, error) {
	have, err := f.content(n.Body)
	if err != nil {
		return nil, nil, err
	}
	if !n.Open || reach == gap.Touched && n.hasLayout() {
		layout, err := f.layout(n)
		if err != nil {
			return nil, nil, err
		}
		// Whether new markers hold the file back is for the view to say.
		marked := func(h change.Hunk) bool { return MarkedLines(h.Text, n.Body.Markers) != nil }
		if hunks, ok := layout.Record(have, want); ok && !slices.ContainsFunc(hunks, marked) {
			return hunks, nil, nil
		}
	}
	r, err := f.rendering(n)
	if err != nil {
		return nil, nil, err
	}
	if n.Body.Markers > 0 {
		r.markers.Written = have.Text
	}
	return r.view.Record(want, r.markers, reach)
}

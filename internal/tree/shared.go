package tree

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// combine returns what nodes show that are at one path: their common content,
// or else one conflict with a side for each.
func (f *Forest) combine(members []*node) (Entry, error) {
	slices.SortFunc(members, func(a, b *node) int { return change.Compare(a.id, b.id) })
	e := members[0].entry()
	differ, allText := false, true
	for i, n := range members {
		own := n.entry()
		if i > 0 {
			e.Nodes = append(e.Nodes, n.id)
		}
		e.Conflicted, differ = e.Conflicted || own.Conflicted || own.File != e.File, differ || own.ID != e.ID
		shown, _ := n.shown()
		allText = allText && shown.Kind == change.Text
	}
	if !differ || !allText {
		return e, nil
	}
	sides, err := f.rivals(members)
	if err != nil {
		return e, err
	}
	whole := &conflict.Conflict{}
	for _, s := range sides {
		whole.Sides = append(whole.Sides, conflict.Side{Text: s.Text})
	}
	text := conflict.Text{{Conflict: whole}}
	style := conflict.StyleFor(text)
	lines, _ := style.Format(text, func(_ *conflict.Conflict, i int) string {
		return f.label(change.Entry{Change: sides[i].Change, Signer: sides[i].Signer})
	})
	b, err := f.saveBody(gap.Content{Text: strings.Join(lines, "")}, body{}, nil)
	e.Size, e.ID, e.Ref, e.Markers = b.Size, b.ID, b.Ref, style.Width
	return e, err
}

// rivals returns a side for each node at one path, put down to the newest
// change that is that node's alone. Equal files show once.
func (f *Forest) rivals(members []*node) ([]Side, error) {
	histories, edited := make([]*history, len(members)), map[change.ID]int{}
	for i, n := range members {
		h, err := f.history(n)
		if err != nil {
			return nil, err
		}
		histories[i] = h
		for id := range h.byChange {
			edited[id]++
		}
	}
	var sides []Side
	seen := map[content.File]bool{}
	for _, h := range histories {
		if file := h.node.entry().File; !seen[file] {
			s, err := h.side(h.newest(func(e change.Entry) bool { return edited[e.Change] == 1 && !e.Deletes() }).Change)
			if err != nil {
				return nil, err
			}
			sides, seen[file] = append(sides, s), true
		}
	}
	return sides, nil
}

// sharedPath returns the conflict between the nodes at one path, if they differ.
func (t Tree) sharedPath(e Entry, members []*node) ([]Conflict, error) {
	sides, err := t.rivals(members)
	if err != nil || len(sides) < 2 {
		return nil, err
	}
	first := members[0].entry()
	c := newConflict(members[0], TreeConflict, sides)
	if slices.ContainsFunc(members, func(n *node) bool { return n.entry().ID != first.ID }) {
		c.Kind = NameConflict
	}
	if e.ID != first.ID {
		data, err := t.Bytes(e)
		if err != nil {
			return nil, err
		}
		c.Lines.End = content.CountLines(data)
	}
	return []Conflict{c}, nil
}

package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// carryOver passes what happened to joined nodes on to their heirs. What does
// not merge stays a conflict.
func (s settling) carryOver(unsettled []*node) error {
	var deleted, edited []*node
	for _, n := range unsettled {
		if into, alsoDeleted := n.heir(); alsoDeleted && into != nil && n.Survivor == nil {
			deleted = append(deleted, n)
		} else if !alsoDeleted && n.Survivor != nil {
			edited = append(edited, n)
		}
	}
	// Deletions go first: one edit cannot both change an heir and dispute it.
	pending := slices.Concat(deleted, edited)
	// An heir that has taken one node's edits may then fit another's.
	for before := 0; len(pending) != before; {
		before = len(pending)
		for _, n := range pending {
			if err := s.carry(n); err != nil {
				return err
			}
		}
		pending = slices.DeleteFunc(pending, func(n *node) bool { return s.fates[n.id] != nil })
	}
	return nil
}

// Uncarried returns the joined nodes with a change that has not reached their heirs.
func (t Tree) Uncarried() (ids []change.NodeID, _ error) {
	nodes, err := t.noted(unsettledNode)
	for _, n := range nodes {
		if heir, _ := n.heir(); heir != nil {
			ids = append(ids, n.id)
		}
	}
	return ids, err
}

// maxJoins bounds the search for an heir, since a forged chain can be as long as the tree is large.
const maxJoins = 64

// findHeir follows a joined node to the last of the nodes that took its place.
func (t Tree) findHeir(n *node) (_ *node, err error) {
	for range maxJoins {
		id, _ := n.heir()
		if id == nil {
			break
		}
		if n, err = t.node(*id); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (s settling) carry(n *node) error {
	heir, err := s.tree.findHeir(n)
	if err != nil {
		return err
	}
	to, err := s.fateOf(heir)
	if err != nil || to.disputed {
		return err
	}
	if to.path == "" {
		if n.Survivor == nil {
			s.retire(n, nil)
		}
		return nil
	}
	h, err := s.tree.history(n)
	if err != nil {
		return err
	}
	joins := slices.DeleteFunc(h.deletions(), func(id change.ID) bool { return h.byChange[id].Into == nil })
	ancestor, clean, err := h.graph.Before(joins)
	if !clean {
		return err
	}
	if n.Survivor == nil {
		// If the heir has moved on, the deletion leaves its content, and so is a conflict.
		stale := !ancestor.Equal(to.content) || !h.hadPath(to.path) || to.mode != h.lastMode(joins[0])
		to.goal, to.disputed = goal{reach: gap.All, unchanged: stale}, stale && to.content != gap.Content{}
	} else if clean, err = h.mergeInto(&to.goal, ancestor, joins); !clean {
		return err
	}
	s.fates[heir.id] = to
	s.retire(n, &heir.id)
	return nil
}

func (h *history) hadPath(path string) bool {
	return slices.ContainsFunc(h.entries, func(e change.Entry) bool { return e.Path != nil && e.Path.Value == path })
}

// mergeInto adds to a goal what happened to the node apart from the joins.
func (h *history) mergeInto(to *goal, ancestor gap.Content, joins []change.ID) (clean bool, err error) {
	paths, modes := values(h.node.Paths), values(h.node.Modes)
	if len(paths) > 1 || len(modes) > 1 || len(paths) == 1 && !h.hadPath(to.path) {
		return false, nil
	}
	to.path, to.mode = append(paths, to.path)[0], append(modes, to.mode)[0]
	theirs, clean, err := h.graph.Despite(joins)
	if clean {
		to.content, clean = mergeContent(ancestor, to.content, theirs)
	}
	return clean, err
}

func mergeContent(ancestor, ours, theirs gap.Content) (merged gap.Content, clean bool) {
	switch {
	case ancestor.Equal(theirs) || ours.Equal(theirs):
		return ours, true
	case ancestor.Equal(ours):
		return theirs, true
	case ancestor.Opaque != nil || ours.Opaque != nil || theirs.Opaque != nil:
		return merged, false
	}
	text := conflict.Merge3(ancestor.Text, ours.Text, theirs.Text)
	merged.Text = text.String()
	return merged, text.Clean() && len(merged.Text) <= content.TextLimit
}

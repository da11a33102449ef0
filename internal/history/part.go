package history

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// The index lacks the files of most imported commits. But those have no conflict, so each
// file stands by itself there, and a reader who wants a few need not derive the rest.

// FilesAround returns two trees that differ as the files did just before and just after an
// imported commit. They may lack what it does not touch. It is safe for concurrent use.
func (h *History) FilesAround(c *Change) (before, after tree.Tree, err error) {
	// Files that a merge brings to one path show there together, and its change need not touch them all.
	if !c.Header.IsCommit() || (len(c.Origin.Parents) > 1 || len(c.Origin.Includes) > 0) && slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return e.Path != nil }) {
		return h.TreesAround(c)
	}
	base, rest, whole, err := h.routeTo(c.Number, &c.Header)
	if err != nil {
		return before, after, err
	}
	t, lacking, err := h.nearestTree(base)
	if err != nil {
		return before, after, err
	}
	if _, indexed, err := h.IndexedTree(c.Header.Birth); err != nil {
		return before, after, err
	} else if !whole || indexed && len(lacking)+len(rest) == 0 {
		return h.TreesAround(c)
	}
	if len(c.Edits) == 0 {
		return t, t, nil
	}
	changes, err := h.Changes(append(lacking, rest...))
	if err != nil {
		return before, after, err
	}
	nodes := map[change.NodeID]bool{}
	for _, e := range c.Edits {
		if nodes[e.Node] = true; e.Into != nil {
			nodes[*e.Into] = true
		}
	}
	if before, err = t.Part(nodes, bare(changes)); err == nil {
		after, err = apply(before, []*Change{c})
	}
	return before, after, err
}

// TreeWith returns a tree that has a state's files at or below a path. It may lack the others.
func (h *History) TreeWith(id StateID, path string) (tree.Tree, error) {
	s, err := h.state(id)
	if err != nil {
		return tree.Tree{}, err
	} else if !s.Commit || path == "" {
		return h.Tree(id)
	}
	t, lacking, err := h.nearestTree(id)
	if err != nil || len(lacking) == 0 {
		return t, err
	}
	changes, err := h.Changes(lacking)
	if err != nil {
		return t, err
	}
	nodes, err := t.NodesEverUnder([]string{path})
	if err != nil {
		return t, err
	}
	for _, c := range changes {
		for _, e := range c.Edits {
			if e.Path != nil && content.Covers(path, e.Path.Value) {
				nodes[e.Node] = true
			}
		}
	}
	return t.Part(nodes, bare(changes))
}

// Outline lists a directory of an imported commit whose files are not indexed, with only paths
// and modes. It reports false for any other state, and where it cannot tell.
func (h *History) Outline(id StateID, dir string) (_ []tree.Entry, ok bool, err error) {
	if s, err := h.state(id); err != nil || !s.Commit {
		return nil, false, err
	}
	t, lacking, err := h.nearestTree(id)
	if err != nil || len(lacking) == 0 {
		return nil, false, err
	}
	if e, err := t.Lookup(dir); err != nil || e.Exists() {
		return nil, false, err
	}
	changes, err := h.Changes(lacking)
	if err != nil {
		return nil, false, err
	}
	return t.ListAfter(dir, bare(changes))
}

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
	nodes := map[change.NodeID]bool{}
	for _, e := range c.Edits {
		if nodes[e.Node] = true; e.Into != nil {
			nodes[*e.Into] = true
		}
	}
	changes, err := h.editsOf(nodes, append(lacking, rest...))
	if err != nil {
		return before, after, err
	}
	if before, err = t.Part(nodes, changes); err == nil {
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
	known, err := h.knowing(t, lacking)
	if err != nil {
		return t, err
	}
	nodes, err := known.NodesEverUnder([]string{path})
	if err != nil {
		return t, err
	}
	changes, err := h.editsOf(nodes, lacking)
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
	return t.Part(nodes, changes)
}

// knowing returns the tree that knows the most of the files that follow another, without reading changes.
func (h *History) knowing(t tree.Tree, lacking []Number) (tree.Tree, error) {
	later, ok, err := h.laterTree(lacking)
	if ok {
		return later, nil
	}
	return t, err
}

// laterTree returns an indexed tree that has changes which are too many to read. In a clone, an
// imported history arrives in a row of large states, of which one that follows soon has a tree.
func (h *History) laterTree(numbers []Number) (t tree.Tree, ok bool, err error) {
	const many, stride, tries = 256, 1024, 16
	if len(numbers) < many {
		return t, false, nil
	}
	for n, i := numbers[len(numbers)-1], 0; i < tries; n, i = min(n+stride, h.provisional-headroom), i+1 {
		var header Header
		if found, err := findHeader(h, n, &header); !found {
			return t, false, err
		}
		if t, ok, err = h.IndexedTree(header.Birth); ok {
			members, err := h.Members(header.Birth)
			return t, err == nil && members.IsSuperSet(SetOf(numbers)), err
		} else if err != nil {
			return t, false, err
		}
	}
	return t, false, nil
}

// editsOf returns changes, in order, for [tree.Tree.Part]. It may leave out what does not edit the nodes or their heirs.
func (h *History) editsOf(nodes map[change.NodeID]bool, numbers []Number) ([]*change.Change, error) {
	t, ok, err := h.laterTree(numbers)
	if err != nil {
		return nil, err
	} else if !ok {
		changes, err := h.Changes(numbers)
		if err != nil {
			return nil, err
		}
		return bare(changes), nil
	}
	for {
		edits, err := t.EditsOf(nodes)
		if err != nil {
			return nil, err
		}
		byNumber := make(map[Number]*change.Change, len(edits))
		for id, c := range edits {
			n, err := h.Number(id)
			if err != nil {
				return nil, err
			}
			byNumber[n] = c
		}
		var changes []*change.Change
		for _, n := range numbers {
			if c := byNumber[n]; c != nil {
				changes = append(changes, c)
			}
		}
		if !tree.AddHeirs(nodes, changes) {
			return changes, nil
		}
	}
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
	known, err := h.knowing(t, lacking)
	if err != nil {
		return nil, false, err
	}
	if e, err := known.Lookup(dir); err != nil || e.Exists() { // it is likely to be a file
		return nil, false, err
	}
	changes, err := h.Changes(lacking)
	if err != nil {
		return nil, false, err
	}
	return t.ListAfter(dir, bare(changes))
}

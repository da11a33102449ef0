package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// SettleAll begins a draft that is to leave nothing open in the tree. The caller
// must delete or replace the file at each of the returned paths.
func (t Tree) SettleAll() (_ *Draft, paths []string, err error) {
	nodes, err := t.noted(unsettledNode)
	if err != nil {
		return nil, nil, err
	}
	d := t.Draft()
	for _, n := range nodes {
		if path := n.place(); path != "" {
			paths = append(paths, path)
			continue
		}
		// It was both joined and deleted. Left so, the next merge would delete its heir.
		heir, _ := n.heir()
		e, _, err := t.edit(n, goal{into: heir, reach: gap.All})
		if err != nil {
			return nil, nil, err
		}
		d.add("", e)
	}
	return d, paths, nil
}

// Split returns each of the files that met at an entry's path as if it were alone there.
func (t Tree) Split(e Entry) ([]Entry, error) {
	if len(e.Nodes) < 2 {
		return []Entry{e}[:len(e.Nodes)], nil
	}
	nodes, err := t.loadNodes(e.Nodes)
	entries := make([]Entry, len(nodes))
	for i, n := range nodes {
		entries[i] = n.entry()
	}
	return entries, err
}

// Join is the inverse of Split for a draft, which keeps the lowest node and makes it the heir of the others.
func Join(entries ...Entry) Entry {
	joined := entries[0]
	for _, e := range entries[1:] {
		joined.Nodes = slices.Concat(joined.Nodes, e.Nodes)
	}
	slices.SortFunc(joined.Nodes, change.Compare)
	return joined
}

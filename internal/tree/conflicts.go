package tree

import (
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

// A Kind sorts conflicts by what is in dispute.
type Kind string

// The kinds of conflict.
const (
	OrderConflict Kind = "order" // lines, or content that has none
	NameConflict  Kind = "name"  // one node with two paths, or two nodes with one
	TreeConflict  Kind = "tree"  // a deletion, a mode, or a file against a directory
)

// A Conflict is one dispute at one path.
type Conflict struct {
	Path    string
	Node    change.NodeID
	Kind    Kind
	Changes []change.ID
	// Lines holds the markers, if there are any.
	Lines    gap.Lines
	Ancestor string
	Sides    []Side
}

// A Side is one way to end a conflict. A side that deletes the file has no path.
type Side struct {
	gap.Content
	Change change.ID
	Signer identity.KeyID
	Path   string
	Mode   content.Mode
}

// Conflicts lists the tree's conflicts by path. Those between lines cost the size of their files, and others their histories.
func (t Tree) Conflicts() ([]Conflict, error) {
	nodes, err := t.noted(unsettledNode)
	if err != nil {
		return nil, err
	}
	byPath := map[string][]*node{}
	for _, n := range nodes {
		byPath[n.place()] = append(byPath[n.place()], n)
	}
	delete(byPath, "")
	paths := slices.Sorted(maps.Keys(byPath))
	found := make([][]Conflict, len(paths))
	err = parallel.For(t.Context(), len(paths), func(i int) (err error) {
		found[i], err = t.conflictsAt(paths[i], byPath[paths[i]])
		return err
	})
	return slices.Concat(found...), err
}

func (t Tree) conflictsAt(path string, members []*node) (found []Conflict, err error) {
	e, err := t.Lookup(path)
	if err == nil && e.Conflicted && len(members) > 1 {
		found, err = t.sharedPath(e, members)
	}
	for _, n := range members {
		if err == nil && n.conflicted() {
			var own []Conflict
			own, err = t.conflictsOf(n, e)
			found = append(found, own...)
		}
	}
	return found, err
}

func newConflict(n *node, kind Kind, sides []Side) Conflict {
	c := Conflict{Path: n.place(), Node: n.id, Kind: kind, Sides: sides}
	for _, s := range sides {
		c.Changes = append(c.Changes, s.Change)
	}
	c.Changes = lists.SetFunc(c.Changes, change.ID.Compare)
	return c
}

// side returns the node as it shows, put down to one change.
func (h *history) side(id change.ID) (Side, error) {
	shown, _ := h.node.shown()
	c, err := h.forest.content(shown)
	return Side{Content: c, Change: id, Signer: h.byChange[id].Signer, Path: h.node.claim(), Mode: h.node.entry().Mode}, err
}

func (t Tree) conflictsOf(n *node, at Entry) ([]Conflict, error) {
	if !n.Outline.IsZero() && !n.hasDeletion() && n.Aside == "" && len(values(n.Paths)) == 1 && len(values(n.Modes)) == 1 {
		conflicts, signer, err := t.outlined(n)
		return n.orderConflicts(at, conflicts, signer), err
	}
	h, err := t.history(n)
	if err != nil {
		return nil, err
	}
	shown, err := h.side(n.Paths[0].Change)
	if err != nil {
		return nil, err
	}
	by := func(id change.ID) Side {
		s := shown
		s.Change, s.Signer = id, h.byChange[id].Signer
		return s
	}
	var found []Conflict
	if n.Survivor != nil {
		deletions := h.deletions()
		var sides []Side
		for _, head := range n.Paths {
			if head.Value == "" {
				sides = append(sides, Side{Change: head.Change, Signer: h.byChange[head.Change].Signer})
			}
		}
		found = append(found, newConflict(n, TreeConflict, append(sides, by(h.keeper(deletions)))))
	}
	if len(values(n.Paths)) > 1 {
		found = append(found, newConflict(n, NameConflict, headSides(n.Paths, by, func(s *Side, path string) { s.Path = path })))
	}
	if len(values(n.Modes)) > 1 {
		found = append(found, newConflict(n, TreeConflict, headSides(n.Modes, by, func(s *Side, mode content.Mode) { s.Mode = mode })))
	}
	if n.Aside != "" {
		directory, err := t.directorySide(n.claim())
		if err != nil {
			return nil, err
		}
		found = append(found, newConflict(n, TreeConflict, []Side{shown, directory}))
	}
	if body, _ := n.shown(); !body.Conflicted {
		return found, nil
	}
	view, err := h.view()
	if err != nil {
		return nil, err
	}
	signer := func(id change.ID) identity.KeyID { return h.byChange[id].Signer }
	return append(found, n.orderConflicts(at, view.Show(h.markers()).Conflicts, signer)...), nil
}

// keeper returns the newest change that is concurrent with the deletions.
func (h *history) keeper(deletions []change.ID) change.ID {
	known := map[change.ID]bool{}
	for _, e := range slices.Backward(h.entries) {
		if known[e.Change] || slices.Contains(deletions, e.Change) {
			known[e.Change] = true
			e.Refs(func(id change.ID) { known[id] = true })
		}
	}
	return h.newest(func(e change.Entry) bool { return !known[e.Change] }).Change
}

func headSides[V string | content.Mode](heads []head[V], by func(change.ID) Side, set func(*Side, V)) []Side {
	var sides []Side
	for _, value := range values(heads) {
		s := by(heads[slices.IndexFunc(heads, func(h head[V]) bool { return h.Value == value })].Change)
		set(&s, value)
		sides = append(sides, s)
	}
	return sides
}

// directorySide stands for a directory by the first file in it.
func (t Tree) directorySide(dir string) (Side, error) {
	for e, err := range t.Under(dir) {
		if err != nil {
			return Side{}, err
		}
		n, err := t.node(e.Nodes[0])
		if err != nil {
			return Side{}, err
		}
		h, err := t.history(n)
		if err != nil {
			return Side{}, err
		}
		return h.side(n.Paths[0].Change)
	}
	return Side{}, nil
}

func (n *node) orderConflicts(at Entry, conflicts []gap.Conflict, signer func(change.ID) identity.KeyID) []Conflict {
	shown, mode := n.shown()
	found := make([]Conflict, len(conflicts))
	for i, c := range conflicts {
		found[i] = Conflict{Path: at.Path, Node: n.id, Kind: OrderConflict, Changes: c.Changes, Ancestor: c.Ancestor.Text, Sides: make([]Side, len(c.Sides))}
		if at.ID == shown.ID {
			found[i].Lines = gap.Lines{Start: c.Start, End: c.End}
		}
		for k, s := range c.Sides {
			found[i].Sides[k] = Side{Content: s.Content, Change: s.Change, Signer: signer(s.Change), Path: n.claim(), Mode: mode}
			if s.Opaque != nil {
				found[i].Sides[k].Mode = Describe(s.Content, mode).Mode
			}
		}
	}
	return found
}

// SideOf returns the file at a path with each conflict shown as one change's
// side. A conflict that the change has no part in keeps its markers.
func (t Tree) SideOf(path string, id change.ID) (Entry, error) {
	e, err := t.Lookup(path)
	if err != nil || e.Exists() && !e.Conflicted {
		return e, err
	}
	nodes, err := t.noted(unsettledNode)
	if err != nil {
		return e, err
	}
	for _, n := range nodes {
		if n.place() != path && n.claim() != path && !slices.Contains(values(n.Paths), path) {
			continue
		}
		h, err := t.history(n)
		if err != nil {
			return e, err
		}
		own, tookPart := h.byChange[id]
		if !tookPart {
			continue
		}
		if own.Deletes() {
			return Entry{Path: path}, nil
		}
		view, err := h.view()
		if err != nil {
			return e, err
		}
		b, err := t.saveShown(view.From(id).Show(h.markers()), body{})
		_, mode := n.shown()
		if own.Mode != nil && len(values(n.Modes)) > 1 {
			mode = own.Mode.Value
		}
		e = b.entry(mode)
		e.Path = path
		return e, err
	}
	return e, nil
}

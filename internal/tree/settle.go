package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// Settle drafts the change that a merge records. It settles regions that merge
// as text, joins equal files that met at one path, and carries later edits of
// a file that was joined over to the one that was kept.
func (t Tree) Settle() (*Draft, error) {
	s := settling{Draft: t.Draft(), heirs: map[change.NodeID]*heir{}, done: map[change.NodeID]bool{}}
	nodes, err := t.unsettled()
	if err != nil {
		return nil, err
	}
	for _, step := range []func(*node) error{s.carryOver, s.join, s.settleRegions} {
		for _, n := range nodes {
			if s.done[n.id] {
				continue
			}
			if err := step(n); err != nil {
				return nil, err
			}
		}
	}
	for _, h := range s.heirs {
		if err := s.inherit(h); err != nil {
			return nil, err
		}
	}
	return s.Draft, nil
}

type settling struct {
	*Draft
	heirs map[change.NodeID]*heir
	// done holds the nodes that have their one edit.
	done map[change.NodeID]bool
}

// An heir is a node that takes over edits. It is deleted if its goal has no path.
type heir struct {
	node *node
	goal
}

// findHeir follows a deleted node to the one that lives on in its place.
func (s *settling) findHeir(n *node) (*heir, error) {
	seen := map[change.NodeID]bool{n.id: true}
	for id, _ := n.heir(); id != nil && !seen[*id]; id, _ = n.heir() {
		if h := s.heirs[*id]; h != nil {
			return new(*h), nil
		}
		seen[*id] = true
		var err error
		if n, err = s.tree.node(*id); err != nil {
			return nil, err
		}
		if n.hasDeletion() {
			continue
		}
		if n.conflicted() {
			break
		}
		body, mode := n.shown()
		text, err := s.tree.content(body)
		return &heir{n, goal{path: n.place(), mode: mode, content: text, reach: gap.All}}, err
	}
	return nil, nil
}

// carryOver merges what happened to a joined node into its heir. If that is
// not clean, it leaves the conflict to a person.
func (s *settling) carryOver(n *node) error {
	into, alsoDeleted := n.heir()
	if into == nil || (n.Survivor != nil) == alsoDeleted || n.Survivor != nil && (n.Survivor.Body.Conflicted || n.Aside != "") {
		return nil
	}
	to, err := s.findHeir(n)
	if to == nil || to.path == "" {
		return err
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
	if alsoDeleted && equal(ancestor, to.content) {
		to.path = ""
	} else if !alsoDeleted {
		if clean, err = h.mergeInto(to, ancestor, joins[0]); !clean {
			return err
		}
	}
	e, err := s.deletion(n, &to.node.id)
	if err != nil {
		return err
	}
	s.add(n.place(), e)
	s.heirs[to.node.id], s.done[to.node.id], s.done[n.id] = to, true, true
	return s.expectAlone(n, "", content.File{})
}

// expectAlone is expect for a node that may share its path, or the one it goes to.
func (s *settling) expectAlone(n *node, to string, file content.File) error {
	paths := []string{n.place(), to}
	for i, path := range paths {
		e, err := s.tree.Lookup(path)
		if err != nil {
			return err
		}
		// A conflicted path whose other nodes stay has no content to predict.
		if e.Conflicted && slices.ContainsFunc(e.Nodes, func(id change.NodeID) bool { return id != n.id && !s.isJoined(id) }) {
			paths[i] = ""
		} else if len(e.Nodes) > 1 && !e.Conflicted {
			s.shared[path], paths[i] = true, ""
		}
	}
	s.expect(paths[0], paths[1], file)
	return nil
}

func (s *settling) isJoined(id change.NodeID) bool { return s.done[id] && s.heirs[id] == nil }

func (h *history) mergeInto(to *heir, ancestor gap.Content, join change.ID) (clean bool, err error) {
	n := h.node
	theirs, err := h.forest.content(n.Survivor.Body)
	if err != nil {
		return false, err
	}
	if paths := values(n.Paths); len(paths) > 1 || len(paths) == 1 && to.path != paths[0] && to.path != h.lastPath(join) {
		return false, nil
	} else if len(paths) == 1 {
		to.path = paths[0]
	}
	if modes := values(n.Modes); len(modes) > 0 {
		to.mode = modes[0]
	}
	to.content, clean = mergeContent(ancestor, to.content, theirs)
	return clean, nil
}

func equal(a, b gap.Content) bool {
	return a.Text == b.Text && (a.Opaque == b.Opaque || a.Opaque != nil && b.Opaque != nil && *a.Opaque == *b.Opaque)
}

func mergeContent(ancestor, ours, theirs gap.Content) (merged gap.Content, clean bool) {
	switch {
	case equal(ancestor, theirs) || equal(ours, theirs):
		return ours, true
	case equal(ancestor, ours):
		return theirs, true
	case ancestor.Opaque != nil || ours.Opaque != nil || theirs.Opaque != nil:
		return merged, false
	}
	text := conflict.Merge3(ancestor.Text, ours.Text, theirs.Text)
	return gap.Content{Text: text.String()}, text.Clean()
}

func (s *settling) inherit(h *heir) (err error) {
	var e change.Edit
	if h.path == "" {
		e, err = s.deletion(h.node, nil)
	} else {
		e, _, err = s.edit(h.node, h.goal)
	}
	if err != nil {
		return err
	}
	s.add(h.path, e)
	return s.expectAlone(h.node, h.path, Describe(h.content, h.mode))
}

// join deletes the nodes that share a path with an equal file of lower ID.
func (s *settling) join(n *node) error {
	e, err := s.tree.Lookup(n.place())
	if err != nil || len(e.Nodes) < 2 || e.Conflicted || e.Nodes[0] == n.id || s.done[e.Nodes[0]] {
		return err
	}
	edit, err := s.deletion(n, &e.Nodes[0])
	s.add(e.Path, edit)
	s.done[n.id] = true
	return err
}

func (s *settling) settleRegions(n *node) error {
	if !n.Open || n.Survivor != nil || n.Body.Conflicted && n.Body.Markers == 0 {
		return nil
	}
	text, err := s.tree.content(n.Body)
	if err != nil {
		return err
	}
	hunks, _, err := s.hunks(n, text, gap.Quiet)
	if err != nil || len(hunks) == 0 {
		return err
	}
	s.add(n.place(), change.Edit{Node: n.id, Hunks: hunks})
	if !n.Body.Conflicted {
		return nil // Check finds any difference at a path without conflicts
	}
	return s.expectAlone(n, n.place(), n.entry().File)
}

package tree

import (
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// Settle drafts the change that a merge records. It settles regions that merge
// as text, joins equal files that met at one path, and carries later edits of
// a file that was joined over to the one that was kept.
func (t Tree) Settle() (*Draft, error) {
	nodes, err := t.noted(unsettledNode)
	if err != nil {
		return nil, err
	}
	s := settling{t.Draft()}
	s.fates = map[change.NodeID]*fate{}
	for _, step := range []func([]*node) error{s.carryOver, s.join, s.settleRegions} {
		if err := step(nodes); err != nil {
			return nil, err
		}
	}
	for _, f := range s.fates {
		e, _, err := t.edit(f.node, f.goal)
		if err != nil {
			return nil, err
		}
		s.add(f.node.place(), e)
	}
	return s.Draft, nil
}

// A settling decides the fates of nodes, and only then are they edited, once each.
type settling struct{ *Draft }

// A fate is what a merge makes of a node.
type fate struct {
	node *node
	goal
	// disputed says that the node has a conflict afterwards, which is for a person to end.
	disputed bool
}

func (f *fate) file() content.File { return Describe(f.content, f.mode) }

// fateOf returns a copy of a node's fate so far, which is at first to stay as it is.
func (s settling) fateOf(n *node) (*fate, error) {
	if f := s.fates[n.id]; f != nil {
		return new(*f), nil
	}
	body, mode := n.shown()
	text, err := s.tree.content(body)
	return &fate{n, goal{path: n.claim(), mode: mode, content: text, reach: gap.Quiet}, n.disputed()}, err
}

// retire deletes a node in favour of another, if there is one.
func (s settling) retire(n *node, into *change.NodeID) {
	s.fates[n.id] = &fate{node: n, goal: goal{into: into, reach: gap.All}}
}

// join keeps the lowest of the nodes that will have one path, if they are all equal.
func (s settling) join(unsettled []*node) error {
	claimants, err := s.claimants(unsettled)
	if err != nil {
		return err
	}
	for _, nodes := range claimants {
		first, _ := s.outcome(nodes[0])
		if !slices.ContainsFunc(nodes, func(n *node) bool { file, sure := s.outcome(n); return !sure || file != first }) {
			for _, n := range nodes[1:] {
				s.retire(n, &nodes[0].id)
			}
		}
	}
	return nil
}

// outcome returns the file that a node will be, which is sure unless it has a conflict.
func (s settling) outcome(n *node) (_ content.File, sure bool) {
	if f := s.fates[n.id]; f != nil {
		return f.file(), !f.disputed
	}
	return n.entry().File, !n.disputed()
}

// claimants lists in ID order the nodes that will have each path, wherever there may be several.
func (s settling) claimants(unsettled []*node) (map[string][]*node, error) {
	nodes := map[change.NodeID]*node{}
	for _, n := range unsettled {
		nodes[n.id] = n
	}
	seen := map[string]bool{}
	for id, f := range s.fates {
		if nodes[id] = f.node; seen[f.path] {
			continue
		}
		seen[f.path] = true
		e, err := s.tree.Lookup(f.path)
		if err != nil {
			return nil, err
		}
		// Only a node that is alone at its path can be missing from the unsettled ones.
		if len(e.Nodes) == 1 {
			if nodes[e.Nodes[0]], err = s.tree.node(e.Nodes[0]); err != nil {
				return nil, err
			}
		}
	}
	claimants := map[string][]*node{}
	for _, id := range slices.SortedFunc(maps.Keys(nodes), change.Compare) {
		path := nodes[id].claim()
		if f := s.fates[id]; f != nil && !f.disputed {
			path = f.path
		}
		claimants[path] = append(claimants[path], nodes[id])
	}
	delete(claimants, "")
	return claimants, nil
}

// settleRegions records the text of quiet regions as it shows.
func (s settling) settleRegions(unsettled []*node) error {
	for _, n := range unsettled {
		if !n.awaitsSettling() || s.fates[n.id] != nil {
			continue
		}
		f, err := s.fateOf(n)
		if err != nil {
			return err
		}
		s.fates[n.id], f.disputed = f, false
	}
	return nil
}

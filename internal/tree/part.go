package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
)

// Part is Reapply for some nodes alone, to which it adds their heirs. The result has no other
// file, so it shows them as the whole tree would only if none of them is in the way of another.
func (t Tree) Part(nodes map[change.NodeID]bool, changes []*change.Change) (Tree, error) {
	for AddHeirs(nodes, changes) {
		continue
	}
	var jobs []*job
	for id := range nodes {
		n, err := t.findNode(id)
		if err != nil {
			return t, err
		} else if n != nil {
			n.Aside, jobs = "", append(jobs, &job{node: n})
		}
	}
	part, err := Tree{Forest: t.Forest}.place(jobs)
	if err != nil {
		return t, err
	}
	var trimmed []*change.Change
	for _, c := range changes {
		if slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return nodes[e.Node] }) {
			some := *c
			some.Edits = slices.DeleteFunc(slices.Clone(c.Edits), func(e change.Edit) bool { return !nodes[e.Node] })
			trimmed = append(trimmed, &some)
		}
	}
	return part.Reapply(trimmed)
}

// AddHeirs adds the nodes in whose favour the changes delete some of these, and reports whether any was new.
func AddHeirs(nodes map[change.NodeID]bool, changes []*change.Change) (grown bool) {
	for _, c := range changes {
		for i := range c.Edits {
			if e := &c.Edits[i]; e.Into != nil && nodes[e.Node] && !nodes[*e.Into] {
				nodes[*e.Into], grown = true, true
			}
		}
	}
	return grown
}

// EditsOf returns the changes to some nodes, from the nodes' own histories. They have no more than Part needs.
func (t Tree) EditsOf(nodes map[change.NodeID]bool) (map[change.ID]*change.Change, error) {
	changes := map[change.ID]*change.Change{}
	for id := range nodes {
		n, err := t.findNode(id)
		if n != nil {
			err = t.walk(n, func(e change.Entry) bool {
				if changes[e.Change] == nil {
					changes[e.Change] = &change.Change{ID: e.Change, Signer: e.Signer, Time: e.Time}
				}
				changes[e.Change].Edits = append(changes[e.Change].Edits, *e.Edit)
				return true
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

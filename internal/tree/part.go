package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
)

// Part is Reapply for some nodes alone, to which it adds their heirs. The result has no other
// file, so it shows them as the whole tree would only if none of them is in the way of another.
func (t Tree) Part(nodes map[change.NodeID]bool, changes []*change.Change) (Tree, error) {
	for grown := true; grown; {
		grown = false
		for _, c := range changes {
			for i := range c.Edits {
				if e := &c.Edits[i]; e.Into != nil && nodes[e.Node] && !nodes[*e.Into] {
					nodes[*e.Into], grown = true, true
				}
			}
		}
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

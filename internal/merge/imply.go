package merge

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Implied returns the changes that one relies on without depending on them, each with the files where it does.
// A join relies on what the heir held, and a fold leaves out the work that its sources found already done.
func Implied(k *work.Attempt, c *history.Change) (map[history.Number][]change.NodeID, error) {
	sources, err := folding.Sources(k, c.Number)
	if err != nil {
		return nil, err
	}
	settlers, err := k.Changes(history.NumbersIn(sources))
	if err != nil {
		return nil, err
	}
	settlers = slices.DeleteFunc(settlers, func(s *history.Change) bool { return !s.SettlesOnly() })
	if slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return e.Into != nil }) {
		settlers = append(settlers, c)
	}
	if len(settlers) == 0 {
		return nil, nil
	}
	before, _, err := k.AroundBirth(c.Number)
	if err != nil {
		return nil, err
	}
	needs, err := settledAgainst(k, before, settlers)
	if err != nil {
		return nil, err
	}
	seen, err := k.Members(before)
	if err != nil {
		return nil, err
	}
	implied := map[history.Number][]change.NodeID{}
	for id, nodes := range needs {
		if n, err := k.Number(id); err != nil {
			return nil, err
		} else if seen.Test(uint(n)) && !slices.Contains(c.Header.Deps, n) {
			implied[n] = nodes
		}
	}
	return implied, nil
}

// settledAgainst returns what the settlers refer to, and the changes that a state has to the heirs of their joins.
func settledAgainst(k *work.Attempt, state history.StateID, settlers []*history.Change) (map[change.ID][]change.NodeID, error) {
	t, err := k.Tree(state)
	if err != nil {
		return nil, err
	}
	needs := map[change.ID][]change.NodeID{}
	for _, s := range settlers {
		for _, e := range s.Edits {
			e.Refs(func(id change.ID) {
				if e.Into == nil || id != e.Into.Change {
					needs[id] = append(needs[id], e.Node)
				}
			})
			if e.Into == nil {
				continue
			}
			// A fold may have made the heir anew.
			if place, err := t.PlaceOf(*e.Into); err != nil {
				return nil, err
			} else if place == "" {
				continue
			}
			ids, err := t.Touching(*e.Into)
			if err != nil {
				return nil, err
			}
			for _, id := range ids {
				needs[id] = append(needs[id], *e.Into)
			}
		}
	}
	return needs, nil
}

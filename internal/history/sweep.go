package history

import (
	"maps"

	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// Retain forgets what is not reachable.
func (c *Census) Retain(r *Reachable) {
	maps.DeleteFunc(c.states, func(id StateID, _ *state) bool { return !r.States[id] })
	maps.DeleteFunc(c.Changes, func(n Number, _ *Header) bool { return !r.Changes[n] })
}

// A Survey compares the index of a census's states with what it should hold.
type Survey struct {
	census *Census
	// kept has the states whose trees are there and wanted.
	kept map[StateID]bool
	// Surplus counts the trees that are there and not wanted.
	Surplus int
	// Lacking lists the states for [History.ReindexStates], each after its parent.
	Lacking []StateID
}

// Survey reads the index's keys.
func (h *History) Survey(c *Census, wanted map[StateID]bool) (*Survey, error) {
	s, checkpoints := &Survey{census: c, kept: map[StateID]bool{}}, map[StateID]bool{}
	err := h.View(func(tx *store.Tx) error {
		return tx.Keys(store.Trees, nil, nil, func(key []byte) error {
			switch {
			case len(key) < len(StateID{}) || c.states[StateID(key)] == nil:
			case len(key) > len(StateID{}):
				checkpoints[StateID(key)] = true
			case wanted[StateID(key)]:
				s.kept[StateID(key)] = true
			default:
				s.Surplus++
			}
			return nil
		})
	})
	for _, id := range c.States() {
		if wanted[id] && !s.kept[id] || c.states[id].isCheckpoint() && !checkpoints[id] {
			s.Lacking = append(s.Lacking, id)
		}
	}
	return s, err
}

// Kept counts the trees that are there and wanted.
func (s *Survey) Kept() int { return len(s.kept) }

// Keeps reports whether a key of store.Trees is still of use.
func (s *Survey) Keeps(key []byte) bool {
	if len(key) == len(StateID{}) {
		return s.kept[StateID(key)]
	}
	return len(key) > len(StateID{}) && s.census.states[StateID(key)] != nil
}

// MarkTrees returns the records of the trees that are kept. Each costs how it differs from the one before.
func (h *History) MarkTrees(s *Survey) (*record.Marks, error) {
	var pairs [][2]StateID
	nearest := map[StateID]StateID{}
	for _, id := range s.census.States() {
		if nearest[id] = nearest[s.census.states[id].Parent]; s.kept[id] {
			pairs, nearest[id] = append(pairs, [2]StateID{nearest[id], id}), id
		}
	}
	marks := h.NewMarks()
	return marks, parallel.For(h.Context(), len(pairs), func(i int) error {
		trees, err := h.Trees(pairs[i][:]...)
		if err != nil {
			return err
		}
		return trees[1].Mark(marks, trees[0])
	})
}

package history

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/store"
)

// A stretch is part of a log: what a state and some before it add.
type stretch struct {
	// numbers has the last to arrive first.
	numbers []Number
	// before is the state that it follows.
	before StateID
}

// stretchKey holds, for a checkpoint, the log back to the checkpoint before. So a long log is read in few pieces.
func stretchKey(id StateID) []byte { return append(id[:], 'l') }

// encodeStretch gives the state before, and then how each number differs from the last.
func encodeStretch(id StateID, load func(StateID) (*state, error)) ([]byte, error) {
	var steps []byte
	for at, last := id, Number(0); ; {
		s, err := load(at)
		if err != nil {
			return nil, err
		}
		if at != id && s.isCheckpoint() {
			return append(at[:], steps...), nil
		}
		for n := range backward(s.Added) {
			steps, last = binary.AppendVarint(steps, int64(n)-int64(last)), n
		}
		if at = s.Parent; at == (StateID{}) {
			return append(at[:], steps...), nil
		}
	}
}

func (h *History) stretch(id StateID) (stretch, error) {
	s, err := h.state(id)
	if err != nil {
		return stretch{}, err
	}
	var data []byte
	if s.isCheckpoint() {
		data, err = h.Get(store.Trees, stretchKey(id))
	}
	if len(data) <= len(id) {
		return stretch{slices.Collect(backward(s.Added)), s.Parent}, err
	}
	found := stretch{make([]Number, 0, len(data)), StateID(data)}
	for steps, n := data[len(id):], int64(0); len(steps) > 0; {
		step, size := binary.Varint(steps)
		if n += step; size <= 0 || n <= 0 || n >= int64(h.provisional) {
			return found, store.Corrupt("the index of the log up to state %s is malformed", stateName(id))
		}
		found.numbers, steps = append(found.numbers, Number(n)), steps[size:]
	}
	return found, nil
}

// Order yields a state's changes, the last to arrive first. It reads far less than [History.Log].
func (h *History) Order(id StateID) iter.Seq2[Number, error] {
	return func(yield func(Number, error) bool) {
		for at := id; at != (StateID{}); {
			s, err := h.stretch(at)
			if err != nil {
				yield(0, err)
				return
			}
			for _, n := range s.numbers {
				if !yield(n, nil) {
					return
				}
			}
			at = s.before
		}
	}
}

// Latest returns the place in a log of the last change to arrive that is wanted. It is zero if there is none.
func (h *History) Latest(log StateID, wanted func(Number) bool) (Place, error) {
	for log != (StateID{}) {
		s, err := h.stretch(log)
		if err != nil {
			return Place{}, err
		}
		if slices.ContainsFunc(s.numbers, wanted) {
			break
		}
		log = s.before
	}
	for place, err := range h.Log(log) {
		if err != nil || wanted(place.Number) {
			return place, err
		}
	}
	return Place{}, nil
}

package history

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A saver writes pending states, and gives their new changes final numbers.
type saver struct {
	*History
	tx      *store.Tx
	count   Number
	final   map[Number]Number
	states  map[StateID]*state
	headers map[Number]*Header
}

// Save writes the given states, and the pending states and new changes that
// they hold or fold. What only served a trial is left out.
func (h *History) Save(tx *store.Tx, ids ...StateID) (err error) {
	s := saver{History: h, tx: tx, final: map[Number]Number{}, states: map[StateID]*state{}, headers: map[Number]*Header{}}
	if s.count, err = Count(tx); err != nil {
		return err
	}
	before := s.count
	h.saved = s.final
	for _, id := range ids {
		if err := s.saveLog(id); err != nil {
			return err
		}
	}
	if s.count == before {
		return nil
	}
	tx.PutMany(store.Changes, int(s.count-before), func(i int) (key, value []byte) {
		n := before + 1 + Number(i)
		return n.key(), codec.Encode(s.headers[n])
	})
	tx.Put(store.Meta, []byte(countKey), codec.Encode(&s.count))
	return (&pager{tx: tx, recent: s.headers}).index(before, s.count)
}

// Saved returns the number that Save gave a change.
func (h *History) Saved(n Number) Number {
	if h.IsNew(n) {
		return h.saved[n]
	}
	return n
}

// Witness stores that a change existed by some time, unless an earlier one is known.
func Witness(tx *store.Tx, n Number, seen identity.Time) error {
	var header Header
	found, err := Load(tx, store.Changes, n.key(), &header)
	if found && seen < header.Seen {
		header.Seen = seen
		tx.Put(store.Changes, n.key(), codec.Encode(&header))
	}
	return err
}

// saveLog saves a state, after those before it.
func (s *saver) saveLog(id StateID) error {
	var chain []StateID
	for ; s.pending[id] != nil && s.states[id] == nil; id = s.pending[id].Parent {
		chain = append(chain, id)
	}
	for _, id := range slices.Backward(chain) {
		if err := s.saveState(id); err != nil {
			return err
		}
	}
	return nil
}

func (s *saver) saveState(id StateID) error {
	saved := *s.pending[id]
	s.states[id] = &saved // from the start, so that saving a fold's sources cannot lead back here
	saved.Added = slices.Clone(saved.Added)
	for i, n := range saved.Added {
		if n >= s.provisional && s.final[n] == 0 {
			if err := s.saveChange(s.unsaved[n-s.provisional], id); err != nil {
				return err
			}
		}
		saved.Added[i] = s.Saved(n)
	}
	s.tx.Put(store.States, id[:], codec.Encode(&saved))
	if root, derived := s.trees[id]; derived {
		s.tx.Put(store.Trees, id[:], codec.Encode(&root))
	}
	return checkpoint(s.tx, id, &saved, s.states)
}

// checkpoint indexes the members and the log of a state, if it is one. recent holds
// states that the transaction cannot read yet.
func checkpoint(tx *store.Tx, id StateID, s *state, recent map[StateID]*state) error {
	if !s.isCheckpoint() {
		return nil
	}
	return indexCheckpoint(tx, tx.Put, id, func(id StateID) (*state, error) {
		if s := recent[id]; s != nil {
			return s, nil
		}
		s := &state{}
		found, err := Load(tx, store.States, id[:], s)
		if err == nil && !found {
			err = missing("state", stateName(id))
		}
		return s, err
	})
}

func indexCheckpoint(from Getter, put Put, id StateID, load func(StateID) (*state, error)) error {
	set, err := members(from, id, load)
	if err != nil {
		return err
	}
	bitmap, err := set.MarshalBinary()
	if err != nil {
		return err
	}
	order, err := encodeStretch(id, load)
	if err == nil {
		put(store.Trees, checkpointKey(id), bitmap)
		put(store.Trees, stretchKey(id), order)
	}
	return err
}

func (s *saver) saveChange(c *Change, birth StateID) (err error) {
	// The same edit, message and millisecond on another bookmark are the same change.
	if s.final[c.Number], err = numberOf(s.tx, c.Header.ID); err != nil || s.final[c.Number] != 0 {
		return err
	}
	// A source that was made on the way to its fold is on no bookmark.
	for _, n := range c.Header.Folds {
		if s.Saved(n) == 0 {
			if err := s.saveLog(s.unsaved[n-s.provisional].Header.Birth); err != nil {
				return err
			}
		}
	}
	s.count++
	s.final[c.Number] = s.count
	header := c.Header
	header.Birth, header.Deps, header.Folds = birth, slices.Clone(header.Deps), slices.Clone(header.Folds)
	for _, numbers := range [...][]Number{header.Deps, header.Folds} {
		for i, n := range numbers {
			if numbers[i] = s.Saved(n); numbers[i] == 0 {
				return missing("change", n)
			}
		}
	}
	s.headers[s.count] = &header
	indexChange(s.tx.Put, s.count, &header)
	return nil
}

// Prefixes of this package's keys in store.Lookups.
const (
	foldLookup   = 'f'
	originLookup = 'o'
	pageLookup   = 'p'
)

func indexChange(put Put, n Number, header *Header) {
	put(store.ChangeNumbers, header.ID[:], n.key())
	if len(header.Folds) > 0 {
		indexFold(put, n, header)
	}
}

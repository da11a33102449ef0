package history

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Census is every stored state, and the header of every stored change without its bytes.
type Census struct {
	states  map[StateID]*state
	Changes map[Number]*Header
}

// Census reads all states and headers.
func (h *History) Census() (*Census, error) {
	c := &Census{states: map[StateID]*state{}, Changes: map[Number]*Header{}}
	// States first: the changes that they name were stored no later than they were.
	err := h.Sweep(store.States, nil, func(key, value []byte) error {
		s := &state{}
		if len(key) != len(StateID{}) || codec.Decode(value, s) != nil {
			return store.Corrupt("state %x is malformed", key)
		}
		c.states[StateID(key)] = s
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, h.Sweep(store.Changes, nil, func(key, value []byte) error {
		n, header, err := parseHeader(key, value)
		c.Changes[n] = header
		return err
	})
}

func parseHeader(key, value []byte) (Number, *Header, error) {
	header := &Header{}
	if len(key) != 4 || readHeader(value, header) != nil {
		return 0, header, store.Corrupt("the header of change %x is malformed", key)
	}
	header.Envelope = nil
	return Number(binary.BigEndian.Uint32(key)), header, nil
}

// States lists the states, each after its parent.
func (c *Census) States() []StateID {
	return slices.SortedFunc(maps.Keys(c.states), func(a, b StateID) int {
		return cmp.Or(cmp.Compare(c.states[a].Depth, c.states[b].Depth), slices.Compare(a[:], b[:]))
	})
}

// Size counts the states and changes.
func (c *Census) Size() int { return len(c.states) + len(c.Changes) }

// Has reports whether a state is stored. The empty state always is.
func (c *Census) Has(id StateID) bool { return c.states[id] != nil || id == StateID{} }

// Check reports each state whose parent or changes are missing.
func (c *Census) Check(report func(error)) {
	for _, id := range c.States() {
		s := c.states[id]
		if !c.Has(s.Parent) {
			report(missing("state", stateName(s.Parent)))
		}
		for _, n := range s.Added {
			if c.Changes[n] == nil {
				report(missing("change", n))
			}
		}
	}
}

// ReindexChanges derives the indexes of changes again, for those that are kept.
func ReindexChanges(tx *store.Tx, keep func(Number) bool) error {
	return tx.Scan(store.Changes, nil, nil, func(key, value []byte) error {
		n, header, err := parseHeader(key, value)
		if err == nil && keep(n) {
			indexChange(tx.Put, n, header)
		}
		return err
	})
}

// Index lists the index entries of a change.
func (c *Change) Index(put Put) { indexChange(put, c.Number, &c.Header) }

// An imported commit keeps its tree after commitTreeEvery changes, if at least
// commitTreeServes build on it. Most lines of work are too short to be worth one.
const (
	commitTreeEvery  = 768
	commitTreeServes = 256
)

// WorthIndexing returns the states whose trees the index should hold. An imported
// history is long and seldom read, so few of its commits are among them.
func (c *Census) WorthIndexing(inUse []StateID) map[StateID]bool {
	worth, since, ahead := map[StateID]bool{}, map[StateID]int{}, map[StateID]int{}
	for _, id := range inUse {
		worth[id] = true
	}
	ids := c.States()
	for _, id := range slices.Backward(ids) {
		s := c.states[id]
		if ahead[s.Parent] = max(ahead[s.Parent], ahead[id]+len(s.Added)); !s.Commit {
			worth[id], worth[s.Parent] = true, true
		}
	}
	for _, id := range ids {
		s := c.states[id]
		if since[id] = since[s.Parent] + len(s.Added); worth[id] || since[id] >= commitTreeEvery && ahead[id] >= commitTreeServes {
			worth[id], since[id] = true, 0
		}
	}
	return worth
}

// ReindexStates collects the index entries of states, which follow their parents. It derives
// the trees that are wanted, and remembers the hashes of those that a move signed.
func (h *History) ReindexStates(ids []StateID, wanted, signed map[StateID]bool) error {
	for _, id := range ids {
		s, err := h.state(id)
		if err == nil && (wanted[id] || signed[id]) {
			err = h.putTree(id, signed[id])
		}
		if err == nil && s.isCheckpoint() {
			err = indexCheckpoint(h, h.Put, id, h.state)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *History) putTree(id StateID, hashed bool) error {
	t, err := h.Tree(id)
	if err == nil && hashed {
		_, t, err = t.Hash()
	}
	if err == nil {
		h.SetTree(id, t)
		h.Put(store.Trees, id[:], codec.Encode(&t.Root))
	}
	return err
}

// Derive works out the trees of states from the changes alone, ignoring the
// index. What they have in common is worked out once.
func (h *History) Derive(c *Census, ids []StateID, visit func(StateID, tree.Tree) error) error {
	wanted, stops, seen := map[StateID]bool{}, map[StateID]bool{}, map[StateID]bool{}
	for _, id := range ids {
		wanted[id], stops[id] = true, true
		for ; c.states[id] != nil && !seen[id]; id = c.states[id].Parent {
			seen[id] = true
		}
		stops[id] = true
	}
	derived := map[StateID]tree.Tree{{}: {Forest: h.Forest}}
	for _, id := range c.States() {
		if !stops[id] {
			continue
		}
		var numbers []Number
		at := id
		for ; derived[at].Forest == nil; at = c.states[at].Parent {
			if c.states[at] == nil {
				return missing("state", stateName(at))
			}
			numbers = slices.AppendSeq(numbers, backward(c.states[at].Added))
		}
		slices.Reverse(numbers)
		t, err := h.Replay(derived[at], numbers)
		if derived[id] = t; err == nil && wanted[id] {
			err = visit(id, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ImportedSince returns the states of the commits that were imported here at or after a time.
func (c *Census) ImportedSince(cutoff identity.Time) (ids []StateID) {
	for _, header := range c.Changes {
		if s := c.states[header.Birth]; s != nil && s.Commit && header.Seen >= cutoff {
			ids = append(ids, header.Birth)
		}
	}
	return ids
}

// Reachable is what garbage collection keeps.
type Reachable struct {
	States  map[StateID]bool
	Changes map[Number]bool
	// Reborn gives a new birthplace to each kept change whose own is not kept.
	Reborn map[Number]StateID
}

// Reach finds the states and changes that the roots lead to. A fold keeps its
// sources, and the states where they were made, in which blame reads them.
func (c *Census) Reach(roots []StateID) (*Reachable, error) {
	r := &Reachable{States: map[StateID]bool{}, Changes: map[Number]bool{}, Reborn: map[Number]StateID{}}
	for ; len(roots) > 0; roots = roots[1:] {
		for id := roots[0]; id != (StateID{}) && !r.States[id]; id = c.states[id].Parent {
			if r.States[id] = true; c.states[id] == nil {
				return nil, missing("state", stateName(id))
			}
			for _, n := range c.states[id].Added {
				if c.Changes[n] == nil {
					return nil, missing("change", n)
				}
				r.Changes[n], r.Reborn[n] = true, id
				for _, source := range c.Changes[n].Folds {
					if c.Changes[source] == nil {
						return nil, missing("change", source)
					}
					roots = append(roots, c.Changes[source].Birth)
				}
			}
		}
	}
	maps.DeleteFunc(r.Reborn, func(n Number, _ StateID) bool { return r.States[c.Changes[n].Birth] })
	return r, nil
}

// Keeps reports whether a key of store.States or store.Changes is reachable.
func (r *Reachable) Keeps(table store.Table, key []byte) bool {
	if table == store.States {
		return len(key) == len(StateID{}) && r.States[StateID(key)]
	}
	return len(key) == 4 && r.Changes[Number(binary.BigEndian.Uint32(key))]
}

// Rehome stores the new birthplaces.
func (r *Reachable) Rehome(tx *store.Tx) error {
	for n, birth := range r.Reborn {
		header, err := loadHeader(tx, n)
		if err != nil {
			return err
		}
		header.Birth = birth
		tx.Put(store.Changes, n.key(), codec.Encode(&header))
	}
	return nil
}

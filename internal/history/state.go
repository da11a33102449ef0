package history

import (
	"encoding/hex"
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A StateID names a state in this repository. The zero StateID is the empty state.
type StateID = [len(record.Ref{})]byte

type stateName StateID

func (id stateName) String() string { return hex.EncodeToString(id[:]) }

type state struct {
	Parent StateID  `cbor:"0,keyasint,omitzero"`
	Added  []Number `cbor:"1,keyasint"`
	Depth  int      `cbor:"2,keyasint"`
	// Commit says that an import made this state here, as that of the git commit whose change it adds last.
	Commit bool `cbor:"3,keyasint,omitempty"`
}

// checkpointEvery bounds how many states are read to find a state's members, and how large they are.
const checkpointEvery = 128

// isCheckpoint reports whether the state's members are indexed as a bitmap.
func (s *state) isCheckpoint() bool {
	return s.Depth%checkpointEvery == 0 || len(s.Added) >= checkpointEvery
}

func checkpointKey(id StateID) []byte { return append(id[:], 'm') }

func (h *History) state(id StateID) (*state, error) {
	if s := h.pending[id]; s != nil {
		return s, nil
	}
	if s, ok := h.states.Load(id); ok {
		return s.(*state), nil
	}
	s := &state{}
	if id == (StateID{}) {
		return s, nil
	}
	if data, err := h.Get(store.States, id[:]); err != nil {
		return nil, err
	} else if data != nil && readState(data, s) != nil {
		return nil, store.Corrupt("state %s is malformed", stateName(id))
	} else if len(s.Added) == 0 {
		return nil, missing("state", stateName(id))
	}
	if slices.Max(s.Added) >= h.provisional {
		return nil, ErrStale
	}
	h.states.Store(id, s)
	return s, nil
}

// HasState reports whether a state is stored or pending. Garbage collection may have dropped it.
func (h *History) HasState(id StateID) (bool, error) {
	if id == (StateID{}) || h.pending[id] != nil {
		return true, nil
	}
	data, err := h.Get(store.States, id[:])
	return data != nil, err
}

// Extend returns the state that adds these changes to another, in this order.
func (h *History) Extend(parent StateID, changes ...*Change) (StateID, error) {
	return h.extend(parent, changes, len(changes), apply)
}

// Absorb is Include for all the changes that another state has and the parent
// lacks. A file that only those have edited is taken from there as it stands.
func (h *History) Absorb(parent, other StateID, numbers []Number) (StateID, error) {
	donor, found, err := h.IndexedTree(other)
	if err != nil {
		return parent, err
	} else if !found {
		return h.Include(parent, numbers)
	}
	changes, err := h.Changes(numbers)
	if err != nil {
		return parent, err
	}
	return h.extend(parent, changes, len(changes), func(t tree.Tree, changes []*Change) (tree.Tree, error) { return t.Union(donor, bare(changes)) })
}

func (h *History) extend(id StateID, changes []*Change, perState int, apply func(tree.Tree, []*Change) (tree.Tree, error)) (StateID, error) {
	if len(changes) == 0 {
		return id, nil
	}
	before, err := h.state(id)
	if err != nil {
		return id, err
	}
	t, err := h.Tree(id)
	if err == nil {
		t, err = apply(t, changes)
	}
	if err != nil {
		return id, err
	}
	depth := before.Depth
	for some := range slices.Chunk(changes, perState) {
		depth++
		id = h.addState(id, depth, some)
	}
	h.SetTree(id, t)
	return id, nil
}

func (h *History) addState(parent StateID, depth int, changes []*Change) StateID {
	id, s := h.NewRef(), &state{Parent: parent, Depth: depth}
	for _, c := range changes {
		s.Added = append(s.Added, c.Number)
		// Save decides in the end, among the states that are kept.
		if h.IsNew(c.Number) && c.Header.Birth == (StateID{}) {
			c.Header.Birth, h.unsaved[c.Number-h.provisional].Header.Birth = id, id
		}
	}
	h.pending[id] = s
	return id
}

// IncludeMany is Include by way of states of a bounded size. Their trees are left for whoever needs them, or for garbage collection.
func (h *History) IncludeMany(parent StateID, numbers []Number) (StateID, error) {
	const perState = 1024
	changes, err := h.Changes(numbers)
	if err != nil {
		return parent, err
	}
	return h.extend(parent, changes, perState, apply)
}

// Include is Extend for changes by number.
func (h *History) Include(parent StateID, numbers []Number) (StateID, error) {
	changes, err := h.Changes(numbers)
	if err != nil {
		return parent, err
	}
	return h.Extend(parent, changes...)
}

func apply(t tree.Tree, changes []*Change) (tree.Tree, error) { return t.Apply(bare(changes)) }

func bare(changes []*Change) []*change.Change {
	parsed := make([]*change.Change, len(changes))
	for i, c := range changes {
		parsed[i] = c.Change
	}
	return parsed
}

// SetTree says what a state's tree is, or replaces it with an equal one.
func (h *History) SetTree(id StateID, t tree.Tree) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.trees[id] = t.Root
}

// IndexedTree is Tree for when deriving it is not worth the cost.
func (h *History) IndexedTree(id StateID) (t tree.Tree, found bool, err error) {
	t.Forest = h.Forest
	h.mu.Lock()
	t.Root, found = h.trees[id]
	h.mu.Unlock()
	if found || id == (StateID{}) {
		return t, true, nil
	}
	if found, err = Load(h, store.Trees, id[:], &t.Root); found {
		h.SetTree(id, t)
	}
	return t, found, err
}

// Tree returns a state's files. If the index lacks them, it derives them from
// the nearest earlier state that it has.
func (h *History) Tree(id StateID) (tree.Tree, error) {
	t, lacking, err := h.nearestTree(id)
	if err != nil || len(lacking) == 0 {
		return t, err
	}
	if t, err = h.Replay(t, lacking); err == nil {
		h.SetTree(id, t)
	}
	return t, err
}

// nearestTree returns the last indexed tree of a log, and the changes that follow it.
func (h *History) nearestTree(id StateID) (_ tree.Tree, lacking []Number, _ error) {
	for {
		t, found, err := h.IndexedTree(id)
		if err != nil || found {
			slices.Reverse(lacking)
			return t, lacking, err
		}
		s, err := h.state(id)
		if err != nil {
			return t, nil, err
		}
		lacking, id = slices.AppendSeq(lacking, backward(s.Added)), s.Parent
	}
}

func backward(numbers []Number) iter.Seq[Number] {
	return func(yield func(Number) bool) {
		for i := len(numbers) - 1; i >= 0 && yield(numbers[i]); i-- {
			continue
		}
	}
}

// Replay applies stored changes to a tree, a bounded number at a time.
func (h *History) Replay(t tree.Tree, numbers []Number) (tree.Tree, error) {
	const atOnce = 4096
	for chunk := range slices.Chunk(numbers, atOnce) {
		changes, err := h.Changes(chunk)
		if err != nil {
			return t, err
		}
		if t, err = t.Reapply(bare(changes)); err != nil {
			return t, err
		}
	}
	return t, nil
}

// Members returns the set of a state's changes.
func (h *History) Members(id StateID) (*bitset.BitSet, error) {
	// Pending states have no checkpoints, and a command may stack one on another 100,000 times.
	var recent []Number
	var set *bitset.BitSet
	at, steps := id, 0
	for ; h.pending[at] != nil && set == nil; steps++ {
		if known, ok := h.unsavedSets.Load(at); ok {
			set = known.(*bitset.BitSet).Clone()
		} else {
			recent, at = append(recent, h.pending[at].Added...), h.pending[at].Parent
		}
	}
	if set == nil {
		var err error
		if set, err = members(h, at, h.state); err != nil {
			return nil, err
		}
	}
	for _, n := range recent {
		set.Set(uint(n))
	}
	if steps > checkpointEvery {
		h.unsavedSets.Store(id, set.Clone())
	}
	return set, nil
}

func members(from Getter, id StateID, load func(StateID) (*state, error)) (*bitset.BitSet, error) {
	set := &bitset.BitSet{}
	for id != (StateID{}) {
		s, err := load(id)
		if err != nil {
			return nil, err
		}
		if s.isCheckpoint() {
			data, err := from.Get(store.Trees, checkpointKey(id))
			if err != nil {
				return nil, err
			}
			if earlier := (&bitset.BitSet{}); holdsItsBits(data) && earlier.UnmarshalBinary(data) == nil {
				set.InPlaceUnion(earlier)
				break
			}
		}
		for _, n := range s.Added {
			set.Set(uint(n))
		}
		id = s.Parent
	}
	return set, nil
}

// holdsItsBits keeps a bitmap from having room made for more bits than it has.
func holdsItsBits(bitmap []byte) bool {
	const word = 8
	return len(bitmap) >= word && bitset.BinaryOrder().Uint64(bitmap) <= 8*uint64(len(bitmap)-word)
}

// Trees is Tree for several states.
func (h *History) Trees(ids ...StateID) (trees []tree.Tree, err error) {
	trees = make([]tree.Tree, len(ids))
	for i, id := range ids {
		if trees[i], err = h.Tree(id); err != nil {
			return nil, err
		}
	}
	return trees, nil
}

// TreesAround returns the files just before and just after a change, where it
// was made. Unlike Around, it adds no state, and so is safe for concurrent use.
func (h *History) TreesAround(c *Change) (before, after tree.Tree, err error) {
	base, rest, _, err := h.routeTo(c.Number, &c.Header)
	if err != nil {
		return before, after, err
	}
	s, err := h.state(c.Header.Birth)
	if err == nil {
		before, err = h.Tree(base)
	}
	if err == nil && len(s.Added) == 1 && base == s.Parent && len(rest) == 0 {
		after, err = h.Tree(c.Header.Birth)
	} else if err == nil {
		if before, err = h.Replay(before, rest); err == nil {
			after, err = apply(before, []*Change{c})
		}
	}
	return before, after, err
}

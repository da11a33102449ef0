package trust

import (
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Move is a signed move, with the state that it led to here.
type Move struct {
	Envelope identity.Cosigned `cbor:"0,keyasint"`
	State    history.StateID   `cbor:"1,keyasint"`
	// Seen is when the move arrived, by this machine's clock.
	Seen identity.Time `cbor:"2,keyasint"`
	// Generation says which policy was then in force, and which identity records had arrived.
	Generation uint64 `cbor:"3,keyasint"`
	// Evidence is the approvals and receipts that it was judged with.
	Evidence Evidence `cbor:"4,keyasint"`
	// Ledger is set if the move was judged by a remote's identities and policy, and Era is their generation there.
	Ledger Ledger `cbor:"6,keyasint,omitempty"`
	Era    uint64 `cbor:"7,keyasint,omitempty"`
}

// Waiting is a move that lacks signatures.
type Waiting struct {
	Move
	// From is where its bookmark stood, or nil if that does not exist yet.
	From *oplog.Target `cbor:"5,keyasint,omitempty"`
	// Message is what the lander gave for the git commit. It is not signed, and stays on this machine.
	Message string `cbor:"6,keyasint,omitempty"`
}

// WaitingMoveKey is where, in store.Objects, a bookmark's Waiting is.
func WaitingMoveKey(bookmark string) []byte { return append([]byte{waitingMoveObject}, bookmark...) }

// StateIn returns the state that a value of store.Objects needs, if it is a Waiting.
func StateIn(key, value []byte) history.StateID {
	var w Waiting
	if len(key) == 0 || key[0] != waitingMoveObject || codec.Decode(value, &w) != nil {
		return history.StateID{}
	}
	return w.State
}

func moveKey(id identity.ID) []byte { return append([]byte{moveObject}, id[:]...) }

// MoveOf returns the move that a key of store.Objects names, if it names one.
func MoveOf(key []byte) (id identity.ID, ok bool) {
	if len(key) != 1+len(id) || key[0] != moveObject {
		return id, false
	}
	return identity.ID(key[1:]), true
}

// EachMove visits every stored move.
func EachMove(h *history.History, visit func(*Move)) error {
	return h.Sweep(store.Objects, []byte{moveObject}, func(key, value []byte) error {
		m := &Move{}
		if _, ok := MoveOf(key); !ok {
			return nil
		} else if err := codec.Decode(value, m); err != nil {
			return store.Corrupt("move %x: %w", key[1:], err)
		}
		visit(m)
		return nil
	})
}

// SaveMove collects a move.
func SaveMove(b *store.Batch, m *Move) identity.ID {
	id := m.Envelope.ID(policy.MoveDomain)
	b.Put(store.Objects, moveKey(id), codec.Encode(m))
	return id
}

// FindMove returns a stored move, or nil.
func FindMove(from history.Getter, id identity.ID) (*Move, error) {
	m := &Move{}
	if found, err := history.Load(from, store.Objects, moveKey(id), m); !found {
		return nil, err
	}
	return m, nil
}

// LoadMove returns a stored move. The zero ID gives the zero Move, at the empty state.
func LoadMove(from history.Getter, id identity.ID) (*Move, error) {
	m := &Move{}
	if id == (identity.ID{}) {
		return m, nil
	}
	found, err := history.Load(from, store.Objects, moveKey(id), m)
	if err == nil && !found {
		err = store.Corrupt("move %s is missing", id)
	}
	return m, err
}

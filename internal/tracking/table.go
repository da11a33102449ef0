package tracking

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// The tables of a ledger, besides those of package trust.
const (
	KeyringTable  = 'k'
	FeatureTable  = 'f'
	BookmarkTable = 'b' // name: oplog.Target
	MoveTable     = 'm' // ID: nothing
	// WaitingTable has, by bookmark, the envelope of the move that waits; and under "", the policy's.
	WaitingTable = 'w'
	// HeldTable has the states of moves that have waited, which garbage collection must keep.
	HeldTable   = 'h'
	ChangeTable = 'c' // ID: arrival
	BlobTable   = 'o' // ID: size
	// HearsayTable has the changes whose time no person has vouched for, and
	// PartialTable the seals of which some changes have yet to come.
	HearsayTable = 'u'
	PartialTable = 'p'
)

// An Arrival is what a ledger says of one of its changes.
type Arrival struct {
	Seen identity.Time `cbor:"0,keyasint"`
	// Hearsay says that no listed person has vouched for that time.
	Hearsay bool `cbor:"1,keyasint,omitempty"`
	// Signature is the ledger's, if that differs from the repository's. No ID covers a signature.
	Signature *identity.Cosignature `cbor:"2,keyasint,omitempty"`
}

// ArrivalIn returns nil for a change that a ledger lacks.
func ArrivalIn(from history.Getter, l trust.Ledger, id change.ID) (*Arrival, error) {
	a := &Arrival{}
	if found, err := history.Load(from, store.Objects, l.Key(ChangeTable, id[:]), a); !found {
		return nil, err
	}
	return a, nil
}

// Unpushed follows a chain of moves back to the last that a ledger has.
func Unpushed(k *work.Attempt, l trust.Ledger, last identity.ID) (base identity.ID, moves []*trust.Move, err error) {
	for base = last; base != (identity.ID{}); {
		if held, err := k.Get(store.Objects, l.Key(MoveTable, base[:])); err != nil {
			return base, nil, err
		} else if held != nil {
			break
		}
		stored, err := trust.LoadMove(k, base)
		if err != nil {
			return base, nil, err
		}
		move, err := policy.ParseMove(stored.Envelope.Body)
		if err != nil || stored.Envelope.ID(policy.MoveDomain) != base {
			return base, nil, errkind.New(change.ErrInvalid, "move %s is not what it claims to be: `oxy verify` says more", base.Short())
		}
		base, moves = move.Previous, append(moves, stored)
	}
	slices.Reverse(moves)
	return base, moves, nil
}

// OnlyPushed reports whether a bookmark differs from what it was only by the move that a push signed for it.
func OnlyPushed(k *work.Attempt, was, now *oplog.Target) (bool, error) {
	if was == nil || now == nil || was.State != now.State || was.Move == now.Move {
		return false, nil
	}
	remotes, err := Remotes(k)
	for _, r := range remotes {
		if held, err := k.Get(store.Objects, r.Ledger.Key(MoveTable, now.Move[:])); held != nil || err != nil {
			return held != nil, err
		}
	}
	return false, err
}

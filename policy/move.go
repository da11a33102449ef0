package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// MoveDomain is the domain of a move's [identity.Cosigned] envelope.
const MoveDomain = "oxy/move/v1"

// TagPrefix begins the name of a tag: a bookmark that has exactly one move.
const TagPrefix = "tags/"

// A Move is the statement that a bookmark goes from one state to the next.
type Move struct {
	// Repo is the repository.
	Repo identity.RepoID `cbor:"1,keyasint" json:"repo"`
	// Bookmark is the one that moves.
	Bookmark string `cbor:"2,keyasint" json:"bookmark"`
	// Previous is the bookmark's last move, or zero for its first.
	Previous identity.ID   `cbor:"3,keyasint,omitzero" json:"previous,omitzero"`
	Added    []identity.ID `cbor:"4,keyasint" json:"added"`
	Removed  []identity.ID `cbor:"5,keyasint" json:"removed"`
	// Tree is the hash of the files that result.
	Tree identity.ID `cbor:"6,keyasint" json:"tree"`
	// Policy is the ID of the revision that it was made under.
	Policy identity.ID `cbor:"7,keyasint" json:"policy"`
	// Time is when the signer says that it was made.
	Time identity.Time `cbor:"8,keyasint" json:"time"`
	// Accepted are the late or revoked changes among Added that an owner takes anyway.
	Accepted []identity.ID `cbor:"9,keyasint" json:"accepted"`
	// Base, if it is set, is a move of another bookmark. Added and Removed then
	// say how the result differs from that move's. See [Revision.MayInherit].
	Base identity.ID `cbor:"10,keyasint,omitzero" json:"base,omitzero"`
}

type moveWire struct {
	Version uint `cbor:"0,keyasint"`
	Move
}

// Sign returns the move's envelope, with a signature from each signer, if any.
// Others cosign it under [MoveDomain]. The lists may be in any order.
func (m Move) Sign(signers ...identity.Signer) (identity.Cosigned, error) {
	m.Added, m.Removed, m.Accepted = asSet(m.Added), asSet(m.Removed), asSet(m.Accepted)
	err := m.check()
	if err != nil {
		return identity.Cosigned{}, err
	}
	envelope := identity.Cosigned{Body: codec.Encode(&moveWire{signed.Version, m})}
	for _, signer := range signers {
		if envelope, err = envelope.Cosign(signer, MoveDomain); err != nil {
			return identity.Cosigned{}, err
		}
	}
	return envelope, nil
}

// ParseMove reads the body of a move's envelope. Only [Revision.Evaluate] says
// whether it is allowed.
func ParseMove(body []byte) (Move, error) {
	wire, err := signed.Read("move", body, identity.MaxBody, readMove)
	if err != nil {
		return Move{}, err
	}
	if err := wire.check(); err != nil {
		return Move{}, err
	}
	return wire.Move, nil
}

func (m Move) check() error {
	for _, set := range [][]identity.ID{m.Added, m.Removed, m.Accepted} {
		if !signed.Ascending(set, identity.ID.Compare) {
			return fmt.Errorf("%w: a move's changes are repeated or out of order", identity.ErrMalformed)
		}
	}
	for _, id := range m.Removed {
		if inSet(m.Added, id) {
			return fmt.Errorf("%w: the move both adds and removes change %s", identity.ErrMalformed, id.Short())
		}
	}
	for _, id := range m.Accepted {
		if !inSet(m.Added, id) {
			return fmt.Errorf("%w: the move accepts change %s, which it does not add", identity.ErrMalformed, id.Short())
		}
	}
	return cmp.Or(signed.CheckTime("move", m.Time), CheckBookmark(m.Bookmark))
}

func asSet(ids []identity.ID) []identity.ID {
	set := append([]identity.ID(nil), ids...)
	return lists.SetFunc(set, identity.ID.Compare)
}

func inSet(set []identity.ID, id identity.ID) bool {
	_, found := slices.BinarySearchFunc(set, id, identity.ID.Compare)
	return found
}

package policy

import (
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// SealDomain is the domain of a seal's [identity.Signed] envelope.
const SealDomain = "oxy/seal/v1"

// A Seal is one signature over a set of changes. Before relying on one, compare
// its Repo, and verify its envelope for [identity.ScopeSeal].
type Seal struct {
	Repo identity.RepoID `cbor:"1,keyasint" json:"repo"`
	// Changes are those that it vouches for.
	Changes []identity.ID `cbor:"2,keyasint" json:"changes"`
	// Time is when the signer says that it signed.
	Time identity.Time `cbor:"3,keyasint" json:"time"`
}

type sealWire struct {
	Version uint `cbor:"0,keyasint"`
	Seal
}

// Sign returns the seal's envelope. The changes may be in any order.
func (s Seal) Sign(signer identity.Signer) (identity.Signed, error) {
	s.Changes = asSet(s.Changes)
	return signEvidence(signer, SealDomain, codec.Encode(&sealWire{signed.Version, s}), ParseSeal)
}

// ParseSeal reads the body of a seal's envelope.
func ParseSeal(body []byte) (Seal, error) {
	wire, err := signed.Read("seal", body, identity.MaxBody, readSeal)
	if err != nil {
		return Seal{}, err
	}
	if !signed.Ascending(wire.Changes, identity.ID.Compare) {
		return Seal{}, fmt.Errorf("%w: a seal's changes are repeated or out of order", identity.ErrMalformed)
	}
	return wire.Seal, signed.CheckTime("seal", wire.Time)
}

// Covers reports whether the seal lists a change. Changes must be sorted, as
// [ParseSeal] returns them.
func (s Seal) Covers(id identity.ID) bool { return inSet(s.Changes, id) }

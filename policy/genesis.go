package policy

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

const genesisDomain = "oxy/genesis/v1"

// Genesis is the record that begins a repository. It is not signed: its hash is
// the repository's ID, and whoever knows that ID can check it.
type Genesis struct {
	// Repo is the hash of Data.
	Repo identity.RepoID
	// Roots are the owner keys of the first policy's roots.
	Roots []*identity.PublicKey
	// First is the policy that the repository begins with.
	First *Revision
	Data  []byte // the bytes to store
}

type genesisWire struct {
	Version uint     `cbor:"0,keyasint"`
	Nonce   [32]byte `cbor:"1,keyasint"`
	Roots   [][]byte `cbor:"2,keyasint"`
	Policy  Policy   `cbor:"3,keyasint"`
}

// NewGenesis begins a repository. The nonce is random, and roots are the public
// keys of the policy's roots, in the same order.
func NewGenesis(nonce [32]byte, roots []*identity.PublicKey, first Policy) (*Genesis, error) {
	wire := genesisWire{Version: signed.Version, Nonce: nonce, Policy: first}
	for _, key := range roots {
		wire.Roots = append(wire.Roots, key.Bytes())
	}
	return ParseGenesis(codec.Encode(&wire))
}

// ParseGenesis reads [Genesis.Data]. Compare its Repo with the ID you expect.
func ParseGenesis(data []byte) (*Genesis, error) {
	var wire genesisWire
	if err := signed.Decode("genesis record", data, maxPolicy, &wire); err != nil {
		return nil, err
	}
	g := &Genesis{Repo: codec.Sum(genesisDomain, data), Data: data}
	var err error
	first := revisionWire{Version: signed.Version, Repo: g.Repo, Number: 1, Policy: wire.Policy}
	if g.First, err = ParseRevision(codec.Encode(&first)); err != nil {
		return nil, err
	}
	for _, encoded := range wire.Roots {
		key, err := identity.ParsePublicKey(encoded)
		if err != nil {
			return nil, err
		}
		g.Roots = append(g.Roots, key)
	}
	if !slices.EqualFunc(g.Roots, wire.Policy.Roots, func(key *identity.PublicKey, id identity.KeyID) bool { return key.ID() == id }) {
		return nil, fmt.Errorf("%w: the genesis keys are not the policy's roots", identity.ErrMalformed)
	}
	return g, nil
}

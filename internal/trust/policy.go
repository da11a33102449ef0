package trust

import (
	"encoding/binary"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A storedPolicy is a revision after the first, and when it arrived.
type storedPolicy struct {
	Envelope   identity.Cosigned `cbor:"0,keyasint"`
	Seen       identity.Time     `cbor:"1,keyasint"`
	Generation uint64            `cbor:"2,keyasint"`
	// Until is the generation in which it gave way to a rival, if it did.
	Until uint64 `cbor:"3,keyasint,omitempty"`
}

func policyKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{policyObject}, number)
}

// SavePolicy stores the revision that follows the view's, which has accepted it.
func (v *View) SavePolicy(tx *store.Tx, envelope identity.Cosigned, seen identity.Time) error {
	if err := v.CheckFresh(tx); err != nil {
		return err
	}
	generation, err := nextGeneration(tx)
	tx.Put(store.Objects, policyKey(v.Policy.Number+1), codec.Encode(&storedPolicy{Envelope: envelope, Seen: seen, Generation: generation}))
	return err
}

// WaitingPolicyKey is where, in store.Objects, the envelope of a revision waits for more signatures.
func WaitingPolicyKey() []byte { return []byte{waitingPolicyObject} }

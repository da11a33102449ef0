package vault

import (
	"bytes"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A snapshot is the keyring after an edit, as its author saw it. It cannot name
// its own event, so its head is the one before, and it leaves out the vault.
type snapshot struct {
	Version uint `cbor:"0,keyasint"`
	Keyring
}

func (r *ring) snapshot(previous identity.ID) *snapshot {
	s := &snapshot{signed.Version, *r.view()}
	s.Vault, s.Head = identity.ID{}, previous
	return s
}

// adopt takes the labels that r lacks from a snapshot that equals it. Labels
// that it has stay, so that nobody renames another's device.
func (r *ring) adopt(data []byte, previous identity.ID) error {
	differs := because(ErrUnreadable, "the keyring's snapshot differs from the replay of its edits")
	var claimed snapshot
	if decodeBounded("snapshot", data, &claimed) != nil || len(claimed.Members) != len(r.Devices) {
		return differs
	}
	replayed := r.snapshot(previous)
	for i, m := range claimed.Members {
		if m.Label != "" && identity.CheckLabel(m.Label) != nil {
			return differs
		}
		replayed.Members[i].Label = m.Label
	}
	if !bytes.Equal(codec.Encode(replayed), data) {
		return differs
	}
	for i, d := range r.Devices {
		if d.Label == "" {
			d.Label = claimed.Members[i].Label
		}
	}
	return nil
}

package vault

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A Pin is a verified position in a ledger. It holds no secret, but a client's
// has the members' labels: keep it where the application's own state is, and
// never take one from a store. The zero Pin is before the first event.
type Pin struct {
	// Sequence is the number of the last event that was verified.
	Sequence uint64 `cbor:"0,keyasint" json:"sequence"`
	// Event is its ID.
	Event identity.ID `cbor:"1,keyasint" json:"event"`
	// Keyring is the replayed keyring, encoded with a version: about 7 KB for a
	// person with one device. Only an event that has a Keyring changes it.
	// Do not modify it.
	Keyring []byte `cbor:"2,keyasint" json:"keyring"`
}

// A Verifier checks a ledger without any key: the chain, signatures, roles and
// keyring edits. Clients use the same checks. It is an immutable value, and
// the zero Verifier accepts the first event of any vault.
type Verifier struct {
	head position
	ring *ring // nil before the first event
}

// NewVerifier returns the verifier that [Verifier.Pin] was taken from.
func NewVerifier(pin Pin) (Verifier, error) {
	if pin.Sequence == 0 {
		return Verifier{}, nil
	}
	r, err := decodeRing(pin.Keyring)
	if err != nil {
		return Verifier{}, fmt.Errorf("the vault's pin: %w", err)
	}
	return Verifier{position{pin.Sequence, pin.Event}, r}, nil
}

// Pin returns the verifier's whole state.
func (v Verifier) Pin() Pin {
	if v.ring == nil {
		return Pin{}
	}
	return Pin{v.head.Sequence, v.head.Event, v.ring.encoded()}
}

// Keyring returns a copy of the keyring, which is empty before the first event.
func (v Verifier) Keyring() *Keyring {
	if v.ring == nil {
		return &Keyring{}
	}
	return v.ring.view()
}

// Member returns an active member and its signing key, with which a server
// checks requests. The error is [ErrNotMember] or [ErrRemoved].
func (v Verifier) Member(key identity.KeyID) (Member, *identity.PublicKey, error) {
	d := v.ring.device(key)
	switch {
	case d != nil:
		return v.ring.member(d), d.public(), nil
	case v.ring.revoked(key):
		return Member{}, nil, fmt.Errorf("%s: %w", key.Short(), ErrRemoved)
	}
	return Member{}, nil, fmt.Errorf("%s: %w", key.Short(), ErrNotMember)
}

// Next checks the event that follows, and returns the verifier after it. A
// server should store an event only if there is no error, the header's Void is
// nil, and it holds the header's chunks.
//
// The error is [ErrTampered], or a [*oxy.VersionError]. A server should compare
// sequence numbers first, since an event that lost a race is no less refused.
func (v Verifier) Next(event []byte) (Verifier, Header, error) { return v.next(parseRecord(event)) }

func (v Verifier) next(r *record) (Verifier, Header, error) {
	if v.ring == nil {
		return v.first(r)
	}
	n := v.head.Sequence + 1
	signer, key, err := v.Member(r.envelope.Signer)
	var newer *oxy.VersionError
	switch {
	case r.id == identity.ID{}:
		err = brokenEvent(n, "is damaged")
	case err != nil:
		err = brokenEvent(n, "has a signer who is no member: %v", err)
	case !r.verify(key):
		err = brokenEvent(n, "has a bad signature")
	case errors.As(r.malformed, &newer):
		err = fmt.Errorf("event %d, by key %s: %w", n, signer.Key.Short(), newer)
	case r.malformed != nil:
		err = brokenEvent(n, "does not parse: %v", r.malformed)
	case r.Repo != v.ring.Repo || r.Sequence != n || r.Previous != v.head.Event || r.Keyring != v.ring.Sequence:
		err = brokenEvent(n, "does not follow event %d: the chain is broken", n-1)
	}
	if err != nil {
		return v, Header{}, err
	}
	header := r.header(signer)
	after := Verifier{position{n, r.id}, v.ring}
	if !r.Kind.editsKeyring() {
		header.Void = v.ring.allows(signer, r)
	} else if edited, err := v.ring.apply(signer, r); err != nil {
		header.Void = err
	} else {
		after.ring = edited
	}
	return after, header, nil
}

// first checks an event that no keyring precedes, so it cannot be void.
func (v Verifier) first(r *record) (Verifier, Header, error) {
	var newer *oxy.VersionError
	if r.id != (identity.ID{}) && errors.As(r.malformed, &newer) {
		return v, Header{}, newer
	}
	if r.malformed != nil || r.Sequence != 1 || r.Previous != (identity.ID{}) || r.Keyring != 0 || r.Kind != KindCreate {
		return v, Header{}, brokenEvent(1, "does not begin a vault")
	}
	founded, err := found(r)
	if err != nil {
		return v, Header{}, brokenEvent(1, "does not begin a vault: %v", err)
	}
	return Verifier{position{1, r.id}, founded}, r.header(founded.member(founded.Devices[0])), nil
}

func (r *record) header(signer Member) Header {
	return Header{Sequence: r.Sequence, ID: r.id, Kind: r.Kind, Epoch: r.Epoch, Signer: signer, Chunks: r.Chunks}
}

// verifyAll checks on every core the signatures of those who are members now.
// It leaves each failure for next to report in its turn.
func (v Verifier) verifyAll(ctx context.Context, records []*record) error {
	return parallel.For(ctx, len(records), func(i int) error {
		if d := v.ring.device(records[i].envelope.Signer); d != nil {
			records[i].verify(d.public())
		}
		return nil
	})
}

func (v Verifier) mark() mark {
	m := mark{Version: signed.Version, Repo: v.ring.Repo, Vault: v.ring.Vault, Event: v.head.Event}
	binary.BigEndian.PutUint64(m.Sequence[:], v.head.Sequence)
	return m
}

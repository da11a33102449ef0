package vault

import (
	"fmt"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// Limits on one event.
const (
	MaxData = 2 << 20 // bytes; a stream has room for more
	// MaxStreams is the most streams in a [Draft].
	MaxStreams = 64
	MaxChunks  = 1 << 16 // in all its streams, which is 128 GiB
)

const (
	eventDomain = "oxy/vault/event/v1"
	editDomain  = "oxy/vault/edit/v1"
	slotDomain  = "oxy/vault/slot/v1"
)

// A Header is what anyone can verify of an event, without a key.
type Header struct {
	// Sequence is the event's number, from 1.
	Sequence uint64 `json:"sequence"`
	// ID is its hash.
	ID identity.ID `json:"id"`
	// Kind is what its signer says that it does.
	Kind Kind `json:"kind"`
	// Epoch is the one whose key encrypts it.
	Epoch uint32 `json:"epoch"`
	// Signer is as the keyring had it just before the event.
	Signer Member `json:"signer"`
	// Chunks are those that its streams need.
	Chunks []identity.ID `json:"chunks,omitempty"`
	// Void says why the event counts for nothing, or is nil. It matches
	// ErrNotAllowed, ErrInvalid or ErrUnreadable. Every reader finds the same.
	Void error `json:"-"`
}

// An Event is a verified and decrypted entry of the ledger. A void one has no
// data and no streams.
type Event struct {
	Header
	// Data is what its [Draft] had.
	Data []byte `json:"-"`
	// Streams are for [Vault.NewReader].
	Streams []Stream `json:"-"`
	// Keyring is the keyring after an event that edited it or that a repair voids, and otherwise nil.
	// An edit stands even if the event is void for what it has encrypted, since a
	// server must reach the same keyring.
	Keyring *Keyring `json:"-"`

	after Verifier
}

// Pin returns the pin from which a replay goes on after this event.
func (e *Event) Pin() Pin { return e.after.Pin() }

// eventBody is the body of an [identity.Signed].
type eventBody struct {
	Version  uint            `cbor:"0,keyasint"`
	Repo     identity.RepoID `cbor:"1,keyasint"`
	Sequence uint64          `cbor:"2,keyasint"`
	Previous identity.ID     `cbor:"3,keyasint,omitzero"`
	// Keyring is the number of the last event before this one that edited it.
	Keyring uint64        `cbor:"4,keyasint,omitempty"`
	Kind    Kind          `cbor:"5,keyasint"`
	Epoch   uint32        `cbor:"6,keyasint"`
	Chunks  []identity.ID `cbor:"7,keyasint,omitempty"`
	// Data, Manifest and Snapshot are envelopes.
	Data     []byte  `cbor:"8,keyasint,omitempty"`
	Manifest []byte  `cbor:"9,keyasint,omitempty"`
	Change   *change `cbor:"10,keyasint,omitempty"`
	Snapshot []byte  `cbor:"11,keyasint,omitempty"`
	// Authority is an owner key's signature of all the rest.
	Authority []byte `cbor:"12,keyasint,omitempty"`
}

// slot is the object ID of an event's envelopes. It keeps a member from
// passing off another event's ciphertext as their own.
func (b *eventBody) slot(signer identity.KeyID) identity.ID {
	return codec.Sum(slotDomain, b.Previous[:], signer[:], []byte(b.Kind))
}

// authorized is what Authority signs.
func (b eventBody) authorized(signer identity.KeyID) []byte {
	b.Authority = nil
	digest := codec.Sum(editDomain, signer[:], codec.Encode(&b))
	return digest[:]
}

// A record is a parsed event, of which nothing is verified unless it says so.
type record struct {
	eventBody
	envelope identity.Signed
	id       identity.ID
	// malformed is why the body does not parse. It waits for the signature, so
	// that only a member can claim a newer version.
	malformed error
	verified  bool // the signature is the signer's
}

func parseRecord(data []byte) *record {
	r := new(record)
	if r.malformed = signed.CheckSize("event", data, MaxEvent); r.malformed != nil {
		return r
	}
	if r.envelope, r.malformed = identity.ParseSigned(data); r.malformed != nil {
		return r
	}
	r.id = r.envelope.ID(eventDomain)
	r.malformed = decodeBounded("the vault", r.envelope.Body, &r.eventBody)
	return r
}

// decodeBounded reads untrusted bytes whose lists have at most MaxChunks items,
// so that a few bytes cannot ask for much memory.
func decodeBounded[T any](what string, data []byte, v *T) error {
	if err := codec.CheckVersion(what, data, signed.Version); err != nil {
		return err
	}
	if err := boundedLists().Wellformed(data); err != nil {
		return fmt.Errorf("%w: %w", codec.ErrMalformed, err)
	}
	return codec.DecodeCanonical(data, v)
}

var boundedLists = sync.OnceValue(func() cbor.DecMode {
	return must(cbor.DecOptions{MaxArrayElements: MaxChunks}.DecMode())
})

// verify checks the signature, once.
func (r *record) verify(key *identity.PublicKey) bool {
	r.verified = r.verified || key != nil && key.ID() == r.envelope.Signer && key.Verify(eventDomain, r.id[:], r.envelope.Signature) == nil
	return r.verified
}

// A position names one event of a ledger. The zero position is before the first.
type position struct {
	Sequence uint64
	Event    identity.ID
}

// check refuses another event under the same number.
func (p position) check(other position) error {
	if p.Sequence == other.Sequence && p != other {
		return because(ErrTampered, "the ledger has forked: event %d is not the one that was seen before", p.Sequence)
	}
	return nil
}

func (p position) rolledBack() error {
	if p.Sequence == 1 {
		return because(ErrTampered, "the store is empty, and should hold the vault that the address names: if it is on a drive, see that this is mounted")
	}
	return because(ErrTampered, "the ledger was rolled back: event %d was seen before, and is gone", p.Sequence)
}

func brokenEvent(sequence uint64, format string, args ...any) error {
	return because(ErrTampered, "event %d %s", sequence, fmt.Sprintf(format, args...))
}

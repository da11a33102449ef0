package identity

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// Limits on an identity.
const (
	MaxDelegates = 1 << 16 // entries, removed and expired ones included

	maxPredecessors = 1 << 12
	maxRecord       = 32 << 20
)

// A RecordType says what a [Record] states.
type RecordType uint8

// The types of record.
const (
	TypeIntroduction RecordType = iota + 1 // a key names the person it acts for
	TypeIdentity                           // a person lists their delegates
	TypeRevocation                         // a key is no longer trusted
	TypePick                               // a policy root settles rival rotations
)

func (t RecordType) domain() string {
	switch t {
	case TypeIntroduction:
		return "oxy/introduction/v1"
	case TypeIdentity:
		return "oxy/identity/v1"
	case TypeRevocation:
		return "oxy/revocation/v1"
	case TypePick:
		return "oxy/pick/v1"
	}
	return ""
}

// A Record is a signed statement for a [Directory]: the bytes to store, and
// what a store needs to index them.
type Record struct {
	// ID is the record's hash.
	ID ID
	// Type says what it states.
	Type RecordType
	// Subject is the person of an identity or a pick, and the key of any other record.
	Subject KeyID
	// Predecessors are the identities that this one replaces as heads.
	Predecessors []ID
	// Base, unless it is zero, is an earlier identity that must be loaded with this one.
	Base ID
	// Data is the bytes to store, and to give to [Directory.Add].
	Data []byte
}

// header begins the body of every record.
type header struct {
	Version      uint       `cbor:"0,keyasint"`
	Type         RecordType `cbor:"1,keyasint"`
	Repo         RepoID     `cbor:"2,keyasint"`
	Subject      KeyID      `cbor:"3,keyasint"`
	Predecessors []ID       `cbor:"4,keyasint,omitempty"`
	// Generation is one more than the highest among the predecessors.
	Generation uint64 `cbor:"5,keyasint,omitempty"`
	// Base is set in an abridged identity.
	Base ID `cbor:"13,keyasint,omitzero"`
}

type introductionBody struct {
	header
	Public []byte `cbor:"6,keyasint"`
	Person KeyID  `cbor:"7,keyasint"`
	Kind   Kind   `cbor:"8,keyasint"`
	Name   string `cbor:"9,keyasint"`
	// Replaces is the owner key that a new one agrees to follow, so that nobody
	// can put it elsewhere in the person's line of keys.
	Replaces KeyID `cbor:"10,keyasint,omitzero"`
}

type identityBody struct {
	header
	Public    []byte  `cbor:"6,keyasint"` // the owner key from here on
	Profile   Profile `cbor:"7,keyasint"`
	Delegates []entry `cbor:"8,keyasint"`
	Time      Time    `cbor:"9,keyasint"`
	// Label is the person's first name on record.
	Label           string `cbor:"10,keyasint"`
	ProfileRevision uint64 `cbor:"11,keyasint,omitempty"`
	Rotations       line   `cbor:"12,keyasint,omitempty"`

	// Once an abridged identity is expanded, Delegates is what its base and it list together.
	inherited, listed []entry
}

type revocationBody struct {
	header
	Time Time `cbor:"6,keyasint"`
	// Person limits the revocation to what the key did for that person.
	Person KeyID `cbor:"7,keyasint,omitzero"`
	// By is the person whose owner key signs, unless the key revokes itself.
	By KeyID `cbor:"8,keyasint,omitzero"`
}

type pickBody struct {
	header
	Time     Time  `cbor:"6,keyasint"`
	OwnerKey KeyID `cbor:"7,keyasint"`
}

// parsed is a record of which only the header has been read.
type parsed struct {
	header
	id       ID
	envelope Signed
}

// ParseRecord describes a record. Only [Directory.Add] checks one.
func ParseRecord(data []byte) (Record, error) {
	p, err := parseHeader(data)
	if err != nil {
		return Record{}, err
	}
	return p.record(p.id, data), nil
}

func (h header) record(id ID, data []byte) Record {
	return Record{ID: id, Type: h.Type, Subject: h.Subject, Predecessors: h.Predecessors, Base: h.Base, Data: data}
}

func parseHeader(data []byte) (p parsed, err error) {
	if p.envelope, err = ParseSigned(data); err != nil {
		return p, err
	}
	if err := codec.CheckVersion("identity record", p.envelope.Body, signed.Version); err != nil {
		return p, err
	}
	if err := signed.CheckSize("identity record", p.envelope.Body, maxRecord); err != nil {
		return p, err
	}
	if err := codec.CheckCounts(p.envelope.Body); err != nil {
		return p, err
	}
	if err := codec.Decode(p.envelope.Body, &p.header); err != nil {
		return p, err
	}
	if p.Type.domain() == "" {
		return p, malformed("the identity record has an unknown type")
	}
	if p.Type != TypeIdentity && (len(p.Predecessors) > 0 || p.Generation > 0 || p.Base != ID{}) {
		return p, malformed("only an identity has predecessors")
	}
	p.id = p.envelope.ID(p.Type.domain())
	return p, nil
}

func signRecord(signer Signer, h header, body []byte) (Record, error) {
	envelope, id, err := Sign(signer, h.Type.domain(), body)
	if err != nil {
		return Record{}, err
	}
	return h.record(id, envelope.Encode()), nil
}

func (b *introductionBody) check() error {
	if b.Subject == b.Person {
		return fmt.Errorf("%w: a person's first key needs no introduction", ErrInvalidEdit)
	}
	if (b.Kind == KindOwner) != (b.Replaces != KeyID{}) {
		return malformed("an owner key, and no other, names the key that it replaces")
	}
	if b.Kind == KindOwner && b.Name == "" {
		return nil
	}
	return b.Kind.checkName(b.Name)
}

func (b *identityBody) ownerKeys() []KeyID { return b.Rotations.keys(b.Subject) }

func (b *identityBody) ownerKey() KeyID { return b.ownerKeys()[len(b.Rotations)] }

// check covers what can be told without the predecessors.
func (b *identityBody) check() error {
	switch {
	case len(b.Delegates) > MaxDelegates || len(b.Predecessors) > maxPredecessors:
		return fmt.Errorf("%w: it lists at most %d delegates and %d predecessors", ErrInvalidEdit, MaxDelegates, maxPredecessors)
	case !signed.Ascending(b.Delegates, byKey) || !signed.Ascending(b.Predecessors, ID.Compare):
		return malformed("the delegates or predecessors are repeated or out of order")
	case b.Time == 0 || !b.Time.inRange():
		return fmt.Errorf("%w: it needs a time between 1970 and 9999", ErrInvalidEdit)
	}
	owners := b.ownerKeys()
	slices.SortFunc(owners, KeyID.Compare)
	isDelegate := func(key KeyID) bool { _, found := search(b.Delegates, key); return found }
	if !signed.Ascending(owners, KeyID.Compare) || slices.ContainsFunc(owners, isDelegate) {
		return fmt.Errorf("%w: an owner key serves once, and never as a delegate: use a new key", ErrInvalidEdit)
	}
	for _, e := range b.written() {
		if err := e.check(); err != nil {
			return err
		}
	}
	return b.Profile.check()
}

package role

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// Limits, in bytes.
const (
	// MaxSecret is the size of the largest secret.
	MaxSecret = 64 << 10
	// MaxNeed is that of [SealOptions.Need], and of a secret's name.
	MaxNeed = 1024

	maxRecord = 256 << 10
)

const (
	authorityDomain = "oxy/role/authority/v1"
	recordPrefix    = "oxy-role:"
)

// A statement is the body of a record. It has exactly one of its last seven fields.
type statement struct {
	Version uint        `cbor:"0,keyasint"`
	Vault   identity.ID `cbor:"1,keyasint"`
	Role    string      `cbor:"2,keyasint"`
	// Session is the one that it is about or, in a registration, replaces.
	Session identity.ID `cbor:"3,keyasint,omitzero"`
	Public  []byte      `cbor:"4,keyasint"`

	Registration *registration `cbor:"5,keyasint,omitempty"`
	Challenge    *challenge    `cbor:"6,keyasint,omitempty"`
	Answer       *answer       `cbor:"7,keyasint,omitempty"`
	Handover     *handover     `cbor:"8,keyasint,omitempty"`
	Retirement   *struct{}     `cbor:"9,keyasint,omitempty"`
	Rotation     *rotation     `cbor:"10,keyasint,omitempty"`
	Request      *request      `cbor:"11,keyasint,omitempty"`
}

type registration struct {
	Label      string `cbor:"0,keyasint"`
	Encryption []byte `cbor:"1,keyasint"`
}

type challenge struct {
	Digest identity.ID `cbor:"0,keyasint"`
	Sealed []byte      `cbor:"1,keyasint"`
}

type answer struct {
	Nonce [32]byte `cbor:"0,keyasint"`
}

type handover struct {
	Name    string      `cbor:"0,keyasint"`
	Need    string      `cbor:"1,keyasint"`
	Head    Head        `cbor:"2,keyasint"`
	Sealed  []byte      `cbor:"3,keyasint"`
	Request identity.ID `cbor:"4,keyasint,omitzero"`
}

type request struct {
	Secrets []RequestedSecret `cbor:"0,keyasint"`
	Head    Head              `cbor:"1,keyasint"`
}

type rotation struct {
	Handover identity.ID `cbor:"0,keyasint"`
}

// kind is empty unless the statement is of exactly one.
func (s *statement) kind() (kind string) {
	for name, is := range map[string]bool{
		"registration": s.Registration != nil, "challenge": s.Challenge != nil, "answer": s.Answer != nil,
		"handover": s.Handover != nil, "retirement": s.Retirement != nil, "rotation": s.Rotation != nil, "request": s.Request != nil,
	} {
		if is && kind != "" {
			return ""
		} else if is {
			kind = name
		}
	}
	return kind
}

func (s *statement) domain() string { return "oxy/role/" + s.kind() + "/v1" }

// A Record is a signed statement for the register. It holds no secret.
type Record struct {
	id       identity.ID
	envelope identity.Signed
	body     statement
}

func sign(key identity.Signer, s statement) (*Record, error) {
	if key == nil {
		return nil, errkind.New(ErrInvalid, "a %s needs a key to sign it", s.kind())
	}
	s.Version, s.Public = signed.Version, key.Public().Bytes()
	envelope, id, err := identity.Sign(key, s.domain(), codec.Encode(&s))
	return &Record{id, envelope, s}, err
}

func decodeRecord(data []byte) (*Record, error) {
	r := new(Record)
	err := signed.CheckSize("a role record", data, maxRecord)
	if err == nil {
		r.envelope, err = identity.ParseSigned(data)
	}
	if err == nil {
		err = signed.Decode("a role record", r.envelope.Body, maxRecord, &r.body)
	}
	if err != nil {
		return nil, errkind.New(ErrInvalid, "%w", err)
	}
	if name, err := ParseName(r.body.Role); err != nil || name != r.body.Role || r.body.kind() == "" {
		return nil, errkind.New(ErrInvalid, "a role record says one thing about one role")
	}
	key, err := identity.ParsePublicKey(r.body.Public)
	if err != nil || r.envelope.Verify(r.body.domain(), key) != nil {
		return nil, errkind.New(ErrUnverified, "the %s is not signed by the key that it names", r.body.kind())
	}
	r.id = r.envelope.ID(r.body.domain())
	return r, nil
}

// ID names the record. That of a registration names its session too.
func (r *Record) ID() identity.ID { return r.id }

// Role returns the role that the record is about.
func (r *Record) Role() string { return r.body.Role }

// String returns the record as one line.
func (r *Record) String() string {
	return recordPrefix + base64.RawURLEncoding.EncodeToString(r.envelope.Encode())
}

// MarshalText implements [encoding.TextMarshaler].
func (r *Record) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// ParseRecord reads what [Record.String] returns, and checks its signature.
// Spaces and line breaks anywhere in it do not count.
func ParseRecord(text string) (*Record, error) {
	if len(text) > 2*maxRecord {
		return nil, errkind.New(ErrInvalid, "a role record has at most %d characters", 2*maxRecord)
	}
	text, found := strings.CutPrefix(withoutSpace(text), recordPrefix)
	if !found {
		return nil, errkind.New(ErrInvalid, "a role record begins with %q", recordPrefix)
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err == nil {
		var r *Record
		if r, err = decodeRecord(data); !errors.Is(err, identity.ErrMalformed) {
			return r, err
		}
	}
	return nil, errkind.New(ErrInvalid, "the role record is damaged or cut short: copy all of it, and nothing else")
}

func withoutSpace(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cf) }), "")
}

// ParseName returns a role's name in lower case, so that no role can pass for
// another. It has up to 64 ASCII letters, digits, '.', '_' and '-'.
func ParseName(text string) (string, error) {
	if identity.CheckAgentName(text) != nil {
		return "", errkind.New(ErrInvalid, "%.80q cannot name a role: use up to %d ASCII letters, digits, '.', '_' and '-', and begin with a letter or digit", text, identity.MaxAgentName)
	}
	return strings.ToLower(text), nil
}

// An entry is the data of a ledger event.
type entry struct {
	Version uint `cbor:"0,keyasint"`
	// Time is by the clock of the member who relays the record.
	Time      identity.Time `cbor:"1,keyasint"`
	Record    []byte        `cbor:"2,keyasint"`
	Authority *authority    `cbor:"3,keyasint,omitempty"`
}

// An authority is a key's consent to a registration or a retirement.
type authority struct {
	Public    []byte `cbor:"0,keyasint"`
	Signature []byte `cbor:"1,keyasint"`
}

// key returns zero if there is no authority.
func (a *authority) key(record identity.ID) (identity.KeyID, error) {
	if a == nil {
		return identity.KeyID{}, nil
	}
	key, err := identity.ParsePublicKey(a.Public)
	if err != nil || key.Verify(authorityDomain, record[:], a.Signature) != nil {
		return identity.KeyID{}, errkind.New(ErrUnverified, "the authorisation is not signed by the key that it names")
	}
	return key.ID(), nil
}

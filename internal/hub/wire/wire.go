// Package wire is what a hub and its clients say to each other.
// docs/hub-protocol.md describes it.
package wire

import (
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	// Version is field 0 of requests, responses and proven states.
	Version = 1
	// Path is followed by a method's name.
	Path = "/api/v1/"
	// ContentType is that of requests and responses.
	ContentType = "application/cbor"
	// SignatureDomain is the context in which a device signs [Request.Digest].
	SignatureDomain = "oxy/hub/request/v1"
	// MaxSkew is how far a signature's time may be from the hub's clock.
	MaxSkew = 10 * time.Minute
)

// Limits in bytes.
const (
	// Overhead is room for all of a request but an event or a chunk.
	Overhead    = 32 << 10
	MaxResponse = 2*vault.MaxEvent + 4<<20
	maxElements = 1 << 16
)

// A Request is the body of a POST. A session or a token goes beside it, as a bearer token.
type Request struct {
	Version uint `cbor:"0,keyasint"`
	// Hub is the [HubID] that the client has pinned.
	Hub   identity.ID `cbor:"1,keyasint,omitzero"`
	Vault identity.ID `cbor:"2,keyasint,omitzero"`
	// Sizes are the log sizes from which the answer must prove consistency.
	Sizes     []int64    `cbor:"3,keyasint,omitempty"`
	Body      []byte     `cbor:"4,keyasint"`
	Signature *Signature `cbor:"5,keyasint,omitempty"`
}

// A Signature is a key's word for one request.
type Signature struct {
	Time identity.Time `cbor:"0,keyasint"`
	// Nonce tells two requests apart that are otherwise the same.
	Nonce [16]byte `cbor:"1,keyasint"`
	// Key is the public key, where the hub has no keyring to take it from.
	Key   []byte `cbor:"2,keyasint,omitempty"`
	Value []byte `cbor:"3,keyasint,omitempty"`
}

// Digest is what the signature covers: the hub, the method, the credential, the repository, the time and the body.
func (r *Request) Digest(method string, credential identity.ID) identity.ID {
	stamp := Signature{Time: r.Signature.Time, Nonce: r.Signature.Nonce}
	return codec.Sum(SignatureDomain, r.Hub[:], r.Vault[:], credential[:], codec.Encode(&method), codec.Encode(&stamp), r.Body)
}

// A Response answers any request.
type Response struct {
	Version uint `cbor:"0,keyasint"`
	// Code is empty for success.
	Code    Code   `cbor:"1,keyasint,omitempty"`
	Message string `cbor:"2,keyasint,omitempty"`
	Bundle  []byte `cbor:"3,keyasint,omitempty"`
	Body    []byte `cbor:"4,keyasint,omitempty"`
}

// A Code is a kind of failure.
type Code string

// The codes. The first three come with a proof.
const (
	Behind      Code = "behind"
	NoChunk     Code = "no_chunk"
	NotMember   Code = "not_member"
	Invalid     Code = "invalid"
	NeedsLogin  Code = "needs_login"
	Refused     Code = "refused"
	Exists      Code = "exists"
	OtherHub    Code = "other_hub"
	TooLarge    Code = "too_large"
	TooOften    Code = "too_often"
	Full        Code = "full"
	Unavailable Code = "unavailable"
)

// HubID names a hub by its log's key.
func HubID(logKey string) identity.ID { return codec.Sum("oxy/hub/id/v1", []byte(logKey)) }

// SecretID is all that a hub keeps of a session, a token, an invitation or a recovery code.
func SecretID(secret string) identity.ID {
	if secret == "" {
		return identity.ID{}
	}
	return codec.Sum("oxy/hub/secret/v1", []byte(secret))
}

// RecoveryProof is what a hub gets of a recovery code. It is of no use elsewhere,
// even if the user has typed a vault's recovery key by mistake.
func RecoveryProof(code *identity.RecoveryKey, hub identity.ID, name string) (string, error) {
	const domain = "oxy/hub/recovery/v1"
	secret, err := code.Derive(domain)
	return identity.ID(codec.Sum(domain, secret[:], hub[:], []byte(name))).String(), err
}

// Decode reads untrusted bytes in canonical form, with short lists only, so
// that a few bytes cannot ask for much memory.
func Decode[T any](data []byte, v *T) error {
	bounded, err := cbor.DecOptions{MaxArrayElements: maxElements}.DecMode()
	if err != nil {
		return err
	}
	if err := bounded.Wellformed(data); err != nil {
		return fmt.Errorf("%w: %w", codec.ErrMalformed, err)
	}
	return codec.DecodeCanonical(data, v)
}

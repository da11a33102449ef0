package identity

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// Limits on an envelope.
const (
	MaxBody = 256 << 20 // bytes
	// MaxCosignatures is the most signatures in a [Cosigned].
	MaxCosignatures = 256

	maxEnvelope = MaxBody + MaxCosignatures*(SignatureSize+2*idSize)
)

// Signed is the envelope of an object with one signer. Each type of object has
// a domain, such as "oxy/change/v1", which is not stored: the reader says what
// it expects.
type Signed struct {
	// Body is the encoded object.
	Body []byte `cbor:"1,keyasint"`
	// Signer is the key that signed it.
	Signer KeyID `cbor:"2,keyasint"`
	// Signature is empty in an object that a seal covers. That never verifies.
	Signature []byte `cbor:"3,keyasint"`
}

// Sign signs body, and returns its envelope and ID.
func Sign(signer Signer, domain string, body []byte) (Signed, ID, error) {
	if err := signed.CheckSize("body", body, MaxBody); err != nil {
		return Signed{}, ID{}, err
	}
	s := Signed{Body: body, Signer: signer.Public().ID()}
	id := s.ID(domain)
	var err error
	if s.Signature, err = signChecked(signer, domain, id); err != nil {
		return Signed{}, ID{}, err
	}
	return s, id, nil
}

// signChecked verifies what another package's Signer returns. Once stored, a bad
// signature would fail every later verification, and could not be taken back.
func signChecked(signer Signer, domain string, id ID) ([]byte, error) {
	signature, err := signer.Sign(domain, id[:])
	if err != nil {
		return nil, err
	}
	switch signer.(type) {
	case *PrivateKey, *StoredKey, *RecoveryKey:
		return signature, nil
	}
	if err := signer.Public().Verify(domain, id[:], signature); err != nil {
		return nil, fmt.Errorf("the Signer is at fault: %w", err)
	}
	return signature, nil
}

// ParseSigned reads what [Signed.Encode] writes, and nothing else. It does not
// check the signature. The result shares its memory with data.
func ParseSigned(data []byte) (Signed, error) {
	s, err := signed.Read("signed object", data, maxEnvelope, readSigned)
	if err != nil {
		return Signed{}, err
	}
	if len(s.Body) > MaxBody || len(s.Signature) > SignatureSize {
		return Signed{}, malformed("the body or the signature is too long")
	}
	return s, nil
}

func readSigned(data []byte) (s Signed, err error) {
	r := codec.NewReader(data)
	r.Fields(0b1111, func(key uint64) {
		switch key {
		case 0:
			r.Uint32()
		case 1:
			s.Body = r.Bytes()
		case 2:
			s.Signer = r.ID()
		case 3:
			s.Signature = r.Bytes()
		default:
			r.Fail()
		}
	})
	return s, r.End()
}

// Encode returns the bytes to store: the version, under key 0, and the fields.
func (s Signed) Encode() []byte {
	const heads = 24 // the most bytes around the fields
	w := make(codec.Writer, 0, len(s.Body)+len(s.Signer)+len(s.Signature)+heads)
	at := w.Map()
	w.Key(at, 0)
	w.Uint(signed.Version)
	for i, field := range [...][]byte{s.Body, s.Signer[:], s.Signature} {
		w.Key(at, uint32(1+i))
		w.Bytes(field)
	}
	return w
}

// ID hashes the signer and the body, so it is known before signing. The
// signature is over this ID, with the domain as its context.
func (s Signed) ID(domain string) ID { return codec.Sum(domain, s.Signer[:], s.Body) }

// Verify returns [ErrBadSignature] unless key is the signer and signed s.
func (s Signed) Verify(domain string, key *PublicKey) error {
	if key == nil || key.ID() != s.Signer {
		return fmt.Errorf("%w without the public key of %s", ErrBadSignature, s.Signer.Short())
	}
	id := s.ID(domain)
	return key.Verify(domain, id[:], s.Signature)
}

// Cosigned is the envelope of an object that several keys may sign. A domain
// is used with either Signed or Cosigned, never both.
type Cosigned struct {
	// Body is the encoded object.
	Body       []byte        `cbor:"1,keyasint"`
	Signatures []Cosignature `cbor:"4,keyasint"` // sorted by signer, one for each
}

// A Cosignature is one key's signature over a [Cosigned] object's ID.
type Cosignature struct {
	// Signer is the key.
	Signer KeyID `cbor:"0,keyasint"`
	// Signature is over the object's ID.
	Signature []byte `cbor:"1,keyasint"`
}

type cosignedWire struct {
	Version uint `cbor:"0,keyasint"`
	Cosigned
}

// ParseCosigned reads what [Cosigned.Encode] writes, and nothing else. It does
// not check the signatures.
func ParseCosigned(data []byte) (Cosigned, error) {
	var wire cosignedWire
	if err := signed.Decode("cosigned object", data, maxEnvelope, &wire); err != nil {
		return Cosigned{}, err
	}
	if err := wire.check(); err != nil {
		return Cosigned{}, err
	}
	return wire.Cosigned, nil
}

// Encode returns the bytes to store.
func (c Cosigned) Encode() []byte { return codec.Encode(&cosignedWire{signed.Version, c}) }

// ID hashes the body alone, so it stays the same as signatures are added.
func (c Cosigned) ID(domain string) ID { return codec.Sum(domain, c.Body) }

// Cosign returns c with the signer's signature added or replaced.
func (c Cosigned) Cosign(signer Signer, domain string) (Cosigned, error) {
	id, key := c.ID(domain), signer.Public().ID()
	signature, err := signChecked(signer, domain, id)
	if err != nil {
		return Cosigned{}, err
	}
	others := slices.DeleteFunc(slices.Clone(c.Signatures), func(s Cosignature) bool { return s.Signer == key })
	c.Signatures = slices.SortedFunc(slices.Values(append(others, Cosignature{key, signature})), bySigner)
	return c, c.check()
}

func (c Cosigned) check() error {
	oversized := func(s Cosignature) bool { return len(s.Signature) > SignatureSize }
	switch {
	case len(c.Signatures) > MaxCosignatures || slices.ContainsFunc(c.Signatures, oversized):
		return malformed("the signatures are too many or too long")
	case !signed.Ascending(c.Signatures, bySigner):
		return malformed("the signers are repeated or out of order")
	}
	return signed.CheckSize("body", c.Body, MaxBody)
}

func bySigner(a, b Cosignature) int { return a.Signer.Compare(b.Signer) }

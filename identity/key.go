package identity

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/cloudflare/circl/sign/mldsa/mldsa65"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// Sizes in bytes. In each, the ML-DSA-65 half comes first.
const (
	// SeedSize is that of the secret which determines a key.
	SeedSize = mldsa65.SeedSize + ed25519.SeedSize
	// PublicKeySize is that of [PublicKey.Bytes].
	PublicKeySize = mldsa65.PublicKeySize + ed25519.PublicKeySize
	// SignatureSize is that of both halves of a signature.
	SignatureSize = mldsa65.SignatureSize + ed25519.SignatureSize
)

const (
	keyDomain    = "oxy/key/v1"
	deriveDomain = "oxy/derive/v1"

	// These two are fixed by draft-ietf-lamps-pq-composite-sigs.
	compositePrefix = "CompositeAlgorithmSignatures2025"
	compositeLabel  = "COMPSIG-MLDSA65-Ed25519-SHA512"
)

// A Signer makes MLDSA65-Ed25519-SHA512 signatures. It must be safe for
// concurrent use. [Sign] and [Cosigned.Cosign] verify what one of your own returns,
// and pass its errors on. To be a member of a vault, it must be a vault.Key too.
type Signer interface {
	// Public returns the key that verifies its signatures: always the same, and never nil.
	Public() *PublicKey
	// Sign signs message under a context string of at most 255 bytes.
	Sign(context string, message []byte) ([]byte, error)
}

// A PublicKey verifies signatures. Keep and share one: it is safe for
// concurrent use, and its first verification does work that later ones reuse.
type PublicKey struct {
	id      KeyID
	encoded []byte
	lattice func() *mldsa65.PublicKey
}

// ParsePublicKey reads what [PublicKey.Bytes] returns.
func ParsePublicKey(data []byte) (*PublicKey, error) {
	if len(data) != PublicKeySize {
		return nil, fmt.Errorf("%w: a public key has %d bytes, not %d", ErrMalformed, PublicKeySize, len(data))
	}
	return newPublicKey(bytes.Clone(data)), nil
}

func newPublicKey(encoded []byte) *PublicKey {
	return &PublicKey{
		id:      codec.Sum(keyDomain, encoded),
		encoded: encoded,
		lattice: sync.OnceValue(func() *mldsa65.PublicKey {
			key := new(mldsa65.PublicKey)
			key.Unpack((*[mldsa65.PublicKeySize]byte)(encoded))
			return key
		}),
	}
}

// ID returns the key's hash.
func (k *PublicKey) ID() KeyID { return k.id }

// Bytes returns the key's encoding.
func (k *PublicKey) Bytes() []byte { return bytes.Clone(k.encoded) }

// Verify returns [ErrBadSignature] unless both halves of the signature hold.
func (k *PublicKey) Verify(context string, message, signature []byte) error {
	signed, err := representative(context, message)
	if err != nil || len(signature) != SignatureSize ||
		!mldsa65.Verify(k.lattice(), signed, []byte(compositeLabel), signature[:mldsa65.SignatureSize]) ||
		!ed25519.Verify(k.encoded[mldsa65.PublicKeySize:], signed, signature[mldsa65.SignatureSize:]) {
		return fmt.Errorf("%w under key %s", ErrBadSignature, k.id.Short())
	}
	return nil
}

// A PrivateKey is a [Signer] held in memory.
type PrivateKey struct {
	seed     func() [SeedSize]byte // a function, so that printing the key shows no secret
	expanded func() *expandedKey
}

type expandedKey struct {
	lattice *mldsa65.PrivateKey
	curve   ed25519.PrivateKey
	public  *PublicKey
}

// GenerateKey returns a new random key.
func GenerateKey() *PrivateKey {
	var seed [SeedSize]byte
	rand.Read(seed[:])
	return KeyFromSeed(seed)
}

// KeyFromSeed returns the key that a seed determines.
func KeyFromSeed(seed [SeedSize]byte) *PrivateKey {
	return &PrivateKey{
		seed: func() [SeedSize]byte { return seed },
		expanded: sync.OnceValue(func() *expandedKey {
			public, lattice := mldsa65.NewKeyFromSeed((*[mldsa65.SeedSize]byte)(seed[:]))
			curve := ed25519.NewKeyFromSeed(seed[mldsa65.SeedSize:])
			return &expandedKey{lattice, curve, newPublicKey(slices.Concat(public.Bytes(), curve[ed25519.SeedSize:]))}
		}),
	}
}

// Public implements [Signer].
func (k *PrivateKey) Public() *PublicKey { return k.expanded().public }

// Sign implements [Signer]. Signatures are randomised.
func (k *PrivateKey) Sign(context string, message []byte) ([]byte, error) {
	signed, err := representative(context, message)
	if err != nil {
		return nil, err
	}
	const hedged = true
	key := k.expanded()
	signature := make([]byte, mldsa65.SignatureSize, SignatureSize)
	if err := mldsa65.SignTo(key.lattice, signed, []byte(compositeLabel), hedged, signature); err != nil {
		return nil, err
	}
	return append(signature, ed25519.Sign(key.curve, signed)...), nil
}

// Derive returns a secret that only this key determines, and another for each
// domain. It lets one key file stand for an encryption key too.
func (k *PrivateKey) Derive(domain string) ([32]byte, error) {
	seed := k.seed()
	secret, err := hkdf.Key(sha256.New, seed[:], []byte(deriveDomain), domain, sha256.Size)
	if err != nil {
		return [32]byte{}, err
	}
	return [32]byte(secret), nil
}

// representative returns the bytes that both halves sign.
func representative(context string, message []byte) ([]byte, error) {
	if len(context) > math.MaxUint8 {
		return nil, errkind.New(ErrInvalid, "a signature context has at most %d bytes, not %d", math.MaxUint8, len(context))
	}
	digest := sha512.Sum512(message)
	return slices.Concat([]byte(compositePrefix+compositeLabel), []byte{byte(len(context))}, []byte(context), digest[:]), nil
}

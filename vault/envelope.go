package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"math/bits"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A Purpose says what an envelope holds. Each has its own key.
type Purpose uint8

// The purposes.
const (
	PurposeManifest Purpose = iota + 1 // the list of an event's streams
	PurposeRefs                        // a push, by oxy or by git
	PurposeChunk                       // a part of a stream
	PurposeProposal                    // a proposal, or a merge intent
	PurposeReview                      // a review
	PurposeComment                     // a comment
	PurposeEvent                       // settings, and the data of an edit of the keyring
	PurposeKeyring                     // a snapshot of the keyring
	PurposeRole                        // an event of the role register
	PurposeJob                         // a runner's event
)

const (
	keyIDDomain   = "oxy/vault/key/v1"
	purposeDomain = "oxy/vault/purpose/v1"
	objectDomain  = "oxy/vault/object/v1"
	saltDomain    = "oxy/vault/salt/v1"

	algorithmAESGCM = 1 // HKDF-SHA256 and AES-256-GCM

	secretSize = 32
	tagSize    = 16
	headerSize = 112 // of an encoded envelopeHeader
	minPadded  = 256
	padMarker  = 0x80
)

// An envelopeHeader comes before the ciphertext.
type envelopeHeader struct {
	Version    uint             `cbor:"0,keyasint"`
	Algorithm  uint8            `cbor:"1,keyasint"`
	Key        identity.ID      `cbor:"2,keyasint"`
	Purpose    Purpose          `cbor:"3,keyasint"`
	Salt       [secretSize]byte `cbor:"4,keyasint"`
	Commitment [secretSize]byte `cbor:"5,keyasint"`
}

// A ContentKey seals and opens one repository's envelopes. A vault has one for
// each epoch. It is safe for concurrent use.
type ContentKey struct {
	repo   identity.RepoID
	id     identity.ID
	secret func() []byte // a function, so that printing the key shows no secret
}

// NewContentKey returns the key that a secret determines. The secret must be
// random: use [crypto/rand], or [identity.PrivateKey.Derive].
func NewContentKey(repo identity.RepoID, secret [32]byte) *ContentKey {
	return &ContentKey{repo, codec.Sum(keyIDDomain, repo[:], secret[:]), func() []byte { return secret[:] }}
}

func randomBytes() (b [secretSize]byte) {
	rand.Read(b[:])
	return b
}

// ID returns the key's public name.
func (k *ContentKey) ID() identity.ID { return k.id }

// Seal pads and encrypts plaintext. The envelope opens only with the same key,
// repository, purpose and object. It panics if purpose is none of the constants.
func (k *ContentKey) Seal(purpose Purpose, object identity.ID, plaintext []byte) []byte {
	return k.seal(purpose, object, randomBytes(), plaintext)
}

// sealChunk gives the same envelope for the same input, and is otherwise
// as safe as Seal: its salt is a keyed hash of all that it encrypts.
func (k *ContentKey) sealChunk(object identity.ID, plaintext []byte) []byte {
	mac := hmac.New(sha256.New, expand(k.purposeKey(PurposeChunk), saltDomain, secretSize))
	mac.Write(object[:])
	mac.Write(plaintext)
	return k.seal(PurposeChunk, object, [secretSize]byte(mac.Sum(nil)), plaintext)
}

func (k *ContentKey) seal(purpose Purpose, object identity.ID, salt [secretSize]byte, plaintext []byte) []byte {
	if purpose < PurposeManifest || purpose > PurposeJob {
		panic("vault: unknown purpose")
	}
	aead, header, authenticated := k.forObject(purpose, object, salt)
	size := paddedSize(len(plaintext) + 1)
	envelope := make([]byte, headerSize+size, headerSize+size+tagSize)
	copy(envelope, header)
	padded := envelope[headerSize:]
	padded[copy(padded, plaintext)] = padMarker
	return aead.Seal(envelope[:headerSize], make([]byte, aead.NonceSize()), padded, authenticated)
}

// Open returns what [ContentKey.Seal] was given, or [ErrUnreadable].
func (k *ContentKey) Open(purpose Purpose, object identity.ID, envelope []byte) ([]byte, error) {
	var found envelopeHeader
	if len(envelope) < headerSize || codec.Decode(envelope[:headerSize], &found) != nil {
		return nil, because(ErrUnreadable, "it is not an envelope")
	}
	aead, header, authenticated := k.forObject(purpose, object, found.Salt)
	if subtle.ConstantTimeCompare(header, envelope[:headerSize]) != 1 {
		return nil, because(ErrUnreadable, "it has another version, algorithm, key or purpose")
	}
	padded, err := aead.Open(nil, make([]byte, aead.NonceSize()), envelope[headerSize:], authenticated)
	if err != nil {
		return nil, because(ErrUnreadable, "it was altered, or belongs to another object")
	}
	plaintext, marked := bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{padMarker})
	if !marked {
		return nil, because(ErrUnreadable, "its padding is wrong")
	}
	return plaintext, nil
}

func (k *ContentKey) purposeKey(purpose Purpose) []byte {
	return expand(k.secret(), purposeDomain+string(k.repo[:])+string([]byte{byte(purpose)}), secretSize)
}

// forObject derives a key that encrypts once, so its nonce can be zero.
func (k *ContentKey) forObject(purpose Purpose, object identity.ID, salt [secretSize]byte) (aead cipher.AEAD, header, authenticated []byte) {
	derived := expand(k.purposeKey(purpose), objectDomain+string(salt[:]), 2*secretSize)
	header = codec.Encode(&envelopeHeader{signed.Version, algorithmAESGCM, k.id, purpose, salt, [secretSize]byte(derived[secretSize:])})
	return must(cipher.NewGCM(must(aes.NewCipher(derived[:secretSize])))), header, slices.Concat(header, k.repo[:], object[:])
}

func expand(key []byte, info string, size int) []byte {
	return must(hkdf.Expand(sha256.New, key, info, size))
}

// must is for calls that fail only on sizes and options, which are constants here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// paddedSize is Padmé: a size keeps only as many leading bits as its exponent
// has, which costs at most 12%.
func paddedSize(size int) int {
	size = max(size, minPadded)
	exponent := bits.Len(uint(size)) - 1
	mask := 1<<(exponent-bits.Len(uint(exponent))) - 1
	return (size + mask) &^ mask
}

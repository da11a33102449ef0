package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

var testKey = NewContentKey(identity.RepoID{1}, [32]byte{2})

func TestAnEnvelopeOpensForItsOwnPurposeOnly(t *testing.T) {
	for sealed := PurposeManifest; sealed <= PurposeJob; sealed++ {
		envelope := testKey.Seal(sealed, identity.ID{3}, []byte("text"))
		for opened := PurposeManifest; opened <= PurposeJob; opened++ {
			text, err := testKey.Open(opened, identity.ID{3}, envelope)
			if opened == sealed {
				require.NoError(t, err)
				require.Equal(t, "text", string(text))
			} else {
				require.ErrorIs(t, err, ErrUnreadable)
			}
		}
	}
}

// TestEachFieldIsAuthenticated encrypts under the right object key, with the
// right header, so that only the authenticated data can refuse the envelope.
func TestEachFieldIsAuthenticated(t *testing.T) {
	type fields struct {
		envelopeHeader
		repo   identity.RepoID
		object identity.ID
	}
	aead, header, _ := testKey.forObject(PurposeRefs, identity.ID{3}, [32]byte{4})
	for name, alter := range map[string]func(*fields){
		"nothing":    func(*fields) {},
		"version":    func(f *fields) { f.Version++ },
		"algorithm":  func(f *fields) { f.Algorithm++ },
		"key ID":     func(f *fields) { f.Key[0]++ },
		"purpose":    func(f *fields) { f.Purpose++ },
		"salt":       func(f *fields) { f.Salt[0]++ },
		"commitment": func(f *fields) { f.Commitment[0]++ },
		"repository": func(f *fields) { f.repo[0]++ },
		"object":     func(f *fields) { f.object[0]++ },
	} {
		f := fields{repo: identity.RepoID{1}, object: identity.ID{3}}
		require.NoError(t, codec.Decode(header, &f.envelopeHeader))
		alter(&f)
		altered := codec.Encode(&f.envelopeHeader)
		ciphertext := aead.Seal(nil, make([]byte, 12), []byte("text\x80"), slices.Concat(altered, f.repo[:], f.object[:]))
		for _, stored := range [][]byte{header, altered} {
			_, err := testKey.Open(PurposeRefs, identity.ID{3}, slices.Concat(stored, ciphertext))
			require.Equal(t, name == "nothing", err == nil, name)
		}
	}
}

func TestNoByteOfAnEnvelopeCanChange(t *testing.T) {
	envelope := testKey.Seal(PurposeRefs, identity.ID{}, []byte("text"))
	for i := range envelope {
		flipped := bytes.Clone(envelope)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, envelope[:i]} {
			_, err := testKey.Open(PurposeRefs, identity.ID{}, damaged)
			require.ErrorIs(t, err, ErrUnreadable, i)
		}
	}
	for _, other := range []*ContentKey{NewContentKey(identity.RepoID{9}, [32]byte{2}), NewContentKey(identity.RepoID{1}, [32]byte{9})} {
		_, err := other.Open(PurposeRefs, identity.ID{}, envelope)
		require.ErrorIs(t, err, ErrUnreadable)
	}
}

// TestTheEnvelopeIsAsDocumented builds one from docs/vault-format.md alone.
func TestTheEnvelopeIsAsDocumented(t *testing.T) {
	repo, secret, object, salt := [32]byte{1}, [32]byte{2}, [32]byte{3}, [32]byte{4}
	keyID := sha256.Sum256(slices.Concat([]byte("oxy/vault/key/v1\x00"), repo[:], secret[:]))
	purposeKey := must(hkdf.Expand(sha256.New, secret[:], "oxy/vault/purpose/v1"+string(repo[:])+"\x06", 32))
	derived := must(hkdf.Expand(sha256.New, purposeKey, "oxy/vault/object/v1"+string(salt[:]), 64))
	header := slices.Concat([]byte{0xa6, 0, 1, 1, 1, 2, 0x58, 32}, keyID[:], []byte{3, 6, 4, 0x58, 32}, salt[:], []byte{5, 0x58, 32}, derived[32:])
	padded := append([]byte("text\x80"), make([]byte, 251)...)
	ciphertext := must(cipher.NewGCM(must(aes.NewCipher(derived[:32])))).Seal(nil, make([]byte, 12), padded, slices.Concat(header, repo[:], object[:]))
	require.Equal(t, slices.Concat(header, ciphertext), testKey.seal(PurposeComment, object, salt, []byte("text")))
}

func TestSaltsDifferUnlessAllInputIsTheSame(t *testing.T) {
	salt := func(envelope []byte) string { return string(envelope[45:77]) }
	repeatable := testKey.sealChunk(identity.ID{}, []byte("a"))
	require.Equal(t, repeatable, testKey.sealChunk(identity.ID{}, []byte("a")))
	salts := map[string]bool{}
	for _, envelope := range [][]byte{
		repeatable,
		testKey.sealChunk(identity.ID{}, []byte("b")),
		testKey.sealChunk(identity.ID{1}, []byte("a")),
		NewContentKey(identity.RepoID{1}, [32]byte{9}).sealChunk(identity.ID{}, []byte("a")),
		testKey.Seal(PurposeChunk, identity.ID{}, []byte("a")),
		testKey.Seal(PurposeChunk, identity.ID{}, []byte("a")),
	} {
		require.False(t, salts[salt(envelope)])
		salts[salt(envelope)] = true
	}
}

func TestPadding(t *testing.T) {
	for size, want := range map[int]int{1: 256, 256: 256, 257: 272, 1000: 1024, 9000: 9216, paddedChunk - 1: paddedChunk, paddedChunk: paddedChunk} {
		require.Equal(t, want, paddedSize(size), size)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOfN(rapid.SampledFrom([]byte{0, padMarker, 'a'}), 0, 600).Draw(t, "text")
		opened, err := testKey.Open(PurposeEvent, identity.ID{}, testKey.Seal(PurposeEvent, identity.ID{}, text))
		require.NoError(t, err)
		require.Equal(t, string(text), string(opened))
	})
}

func TestPrintingAKeyShowsNoSecret(t *testing.T) {
	key := NewContentKey(identity.RepoID{}, [32]byte(bytes.Repeat([]byte{77}, 32)))
	require.NotContains(t, fmt.Sprintf("%v %+v", key, *key), "77 77")
}

func FuzzEnvelope(f *testing.F) {
	f.Add(testKey.seal(PurposeRefs, identity.ID{}, [32]byte{}, []byte("text")))
	f.Fuzz(func(t *testing.T, envelope []byte) {
		if text, err := testKey.Open(PurposeRefs, identity.ID{}, envelope); err == nil {
			require.Equal(t, "text", string(text))
		}
	})
}

// FuzzSealedContent covers what only a member can write: manifests, snapshots and chunks.
func FuzzSealedContent(f *testing.F) {
	r := &ring{Devices: []*device{{}}, Epochs: make([]epoch, 1)}
	f.Add(codec.Encode(&manifest{1, []manifestEntry{{2, []byte("ab")}, {Size: chunkSize + 1}}}))
	f.Add(codec.Encode(r.snapshot(identity.ID{})))
	f.Add(append(compressor().EncodeAll(make([]byte, 100), nil), methodZstd))
	f.Fuzz(func(t *testing.T, data []byte) {
		streams, _ := openManifest(testKey, identity.ID{}, testKey.Seal(PurposeManifest, identity.ID{}, data), make([]identity.ID, 2))
		for _, s := range streams {
			require.True(t, s.wellFormed())
		}
		if plain, err := unpack(data, 100); err == nil {
			require.Len(t, plain, 100)
		}
		if adopted := r.clone(); adopted.adopt(data, identity.ID{}) == nil {
			require.Equal(t, data, codec.Encode(adopted.snapshot(identity.ID{})))
		}
	})
}

package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

const testDomain = "oxy/test/v1"

func TestPublishedVector(t *testing.T) {
	const folder = "../../shared/vectors"
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the test vectors are not here")
	}
	data, err := os.ReadFile(folder + "/mldsa65-ed25519.json")
	require.NoError(t, err)
	var vector struct{ M, Ctx, Pk, Sk, S, SWithContext []byte }
	require.NoError(t, json.Unmarshal(data, &vector))

	private := KeyFromSeed([SeedSize]byte(vector.Sk))
	assert.Equal(t, vector.Pk, private.Public().Bytes())
	public, err := ParsePublicKey(vector.Pk)
	require.NoError(t, err)
	assert.NoError(t, public.Verify("", vector.M, vector.S))
	assert.NoError(t, public.Verify(string(vector.Ctx), vector.M, vector.SWithContext))
	assert.ErrorIs(t, public.Verify("", vector.M, vector.SWithContext), ErrBadSignature)

	ours, err := private.Sign(string(vector.Ctx), vector.M)
	require.NoError(t, err)
	assert.NoError(t, public.Verify(string(vector.Ctx), vector.M, ours))
	assert.Equal(t, vector.SWithContext[mldsa65.SignatureSize:], ours[mldsa65.SignatureSize:], "Ed25519 is deterministic")
}

func TestBothHalvesMustHold(t *testing.T) {
	m := newMachine(t)
	good, objectID, err := Sign(key("owner"), testDomain, []byte("body"))
	require.NoError(t, err)
	require.NoError(t, good.Verify(testDomain, key("owner").Public()))
	otherType, err := key("owner").Sign("oxy/other/v1", objectID[:])
	require.NoError(t, err)
	otherKey, err := key("reviewer").Sign(testDomain, objectID[:])
	require.NoError(t, err)

	const split = mldsa65.SignatureSize
	lattice, curve := good.Signature[:split], good.Signature[split:]
	for name, signature := range map[string][]byte{
		"empty":                     {},
		"only ML-DSA":               lattice,
		"only Ed25519":              curve,
		"zeroed ML-DSA":             slices.Concat(make([]byte, split), curve),
		"zeroed Ed25519":            slices.Concat(lattice, make([]byte, len(curve))),
		"swapped":                   slices.Concat(curve, lattice),
		"another type":              otherType,
		"ML-DSA from another type":  slices.Concat(otherType[:split], curve),
		"Ed25519 from another type": slices.Concat(lattice, otherType[split:]),
		"ML-DSA from another key":   slices.Concat(otherKey[:split], curve),
		"Ed25519 from another key":  slices.Concat(lattice, otherKey[split:]),
	} {
		parsed, err := ParseSigned(Signed{good.Body, good.Signer, signature}.Encode())
		require.NoError(t, err, name)
		assert.Equal(t, objectID, parsed.ID(testDomain), name)
		assert.ErrorIs(t, parsed.Verify(testDomain, key("owner").Public()), ErrBadSignature, name)
		assert.Equal(t, StatusInvalid, m.Verify(testDomain, objectID, signature, Act{Key: id("owner"), Author: id("owner")}).Status, name)
	}
	assert.ErrorIs(t, key("owner").Public().Verify(testDomain, objectID[:], append(good.Signature, 0)), ErrBadSignature)
	assert.ErrorIs(t, good.Verify(testDomain, nil), ErrBadSignature)
	assert.ErrorIs(t, Signed{good.Body, id("reviewer"), good.Signature}.Verify(testDomain, key("reviewer").Public()), ErrBadSignature)
	_, err = key("owner").Sign(strings.Repeat("x", 256), nil)
	assert.Error(t, err)
}

func TestEnvelopeHasOneEncoding(t *testing.T) {
	data := Signed{Body: []byte("b"), Signer: id("owner")}.Encode()
	require.Equal(t, []byte{0xa4, 0, 1, 1, 0x41, 'b'}, data[:6])
	for name, other := range map[string][]byte{
		"longer length":  slices.Concat(data[:4], []byte{0x58, 1}, data[5:]),
		"text string":    slices.Concat(data[:4], []byte{0x61}, data[5:]),
		"indefinite map": slices.Concat([]byte{0xbf}, data[1:], []byte{0xff}),
		"unknown field":  slices.Concat([]byte{0xa5}, data[1:], []byte{9, 0}),
		"trailing byte":  slices.Concat(data, []byte{0}),
		"cosigned":       Cosigned{Body: []byte("b")}.Encode(),
	} {
		_, err := ParseSigned(other)
		assert.ErrorIs(t, err, ErrMalformed, name)
	}
	data[2] = 2
	_, err := ParseSigned(data)
	var newer *oxy.VersionError
	assert.ErrorAs(t, err, &newer)
}

func TestIDsAreStable(t *testing.T) {
	public := key("owner").Public()
	assert.Equal(t, KeyID(codec.Sum("oxy/key/v1", public.Bytes())), public.ID())
	signer := public.ID()
	assert.Equal(t, ID(codec.Sum(testDomain, signer[:], []byte("b"))), Signed{Body: []byte("b"), Signer: signer}.ID(testDomain))
	assert.Equal(t, "a1082a13a8eb27b1825c265a4f4cb7aca862b110973764de1d9aed895e26f120", newMachine(t).delegate("owner", start, agent("coder", start+hour)).ID.String())
}

func TestCosign(t *testing.T) {
	unsigned := Cosigned{Body: []byte("b")}
	c := unsigned
	for _, name := range []string{"reviewer", "owner", "reviewer"} {
		var err error
		c, err = c.Cosign(key(name), testDomain)
		require.NoError(t, err)
	}
	assert.Len(t, c.Signatures, 2)
	assert.Equal(t, unsigned.ID(testDomain), c.ID(testDomain))
	parsed, err := ParseCosigned(c.Encode())
	require.NoError(t, err)
	assert.Equal(t, c, parsed)

	c.Signatures[1] = c.Signatures[0]
	_, err = ParseCosigned(c.Encode())
	assert.ErrorIs(t, err, ErrMalformed)
}

func TestTextForms(t *testing.T) {
	want := Member{Person: id("owner"), Grant: agent("coder", start)}
	want.Scope |= ScopeSeal
	data, err := json.Marshal(want)
	require.NoError(t, err)
	assert.Contains(t, string(data), `"scope":"changes,seal","expires":"2027-01-15T08:00:00Z"`)
	assert.Contains(t, string(data), `"removed":null`)
	var got Member
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, want, got)

	_, err = ParseKeyID(id("owner").Short())
	assert.ErrorContains(t, err, "64 hexadecimal digits")
	_, err = ParseScope("changes,land")
	assert.ErrorContains(t, err, "changes,refs,seal")
	assert.Regexp(t, `^&\{seed:0x\w+ expanded:0x\w+\}$`, fmt.Sprintf("%+v", key("owner")), "printing shows no secret")
}

func TestAgentNames(t *testing.T) {
	for _, name := range []string{"a", "fix-auth", "Aider_0.9", "console", "comb", strings.Repeat("a", MaxAgentName)} {
		assert.NoError(t, CheckAgentName(name), name)
	}
	for _, name := range []string{"", ".", "..", ".git", "a/b", `a\b`, "-rf", "a*", "a b", "a\n", "é", "a\xff", "a..b", "a.", "a.lock", "NUL", "com1.x", strings.Repeat("a", MaxAgentName+1)} {
		var bad *NameError
		assert.ErrorAs(t, CheckAgentName(name), &bad, name)
	}
}

func FuzzParse(f *testing.F) {
	m := newMachine(f)
	m.delegate("owner", start, agent("coder", start+hour))
	m.load(m.Revoke(key("owner"), id("coder"), start))
	file, err := key("owner").Export("")
	require.NoError(f, err)
	cosigned, err := Cosigned{Body: []byte("b")}.Cosign(key("owner"), testDomain)
	require.NoError(f, err)
	for _, seed := range append(m.records, file, cosigned.Encode(), nil) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := ParseSigned(data); err == nil {
			assert.Equal(t, data, s.Encode())
		}
		if c, err := ParseCosigned(data); err == nil {
			assert.Equal(t, data, c.Encode())
		}
		if k, err := ParseKeyFile(data, nil); err == nil && k.Unlock() == nil {
			assert.Equal(t, k.Public().ID(), k.private.Public().ID())
		}
		if NewDirectory(m.Repo()).Add(data) == nil {
			record, err := ParseRecord(data)
			require.NoError(t, err)
			assert.True(t, m.loaded[record.ID], "only what was signed is accepted")
		}
	})
}

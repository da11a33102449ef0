package codec

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

type object struct {
	Version uint    `cbor:"0,keyasint"`
	Name    string  `cbor:"1,keyasint"`
	Numbers []int   `cbor:"2,keyasint"`
	ID      [2]byte `cbor:"3,keyasint"`
}

const canonical = "a4 0001 0141ff 0280 03420102"

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return data
}

func TestEncodingIsPinned(t *testing.T) {
	assert.Equal(t, unhex(t, canonical), Encode(&object{1, "\xff", nil, [2]byte{1, 2}}))
}

func TestWhatIsEncodedDecodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := object{1, string(rapid.SliceOf(rapid.Byte()).Draw(t, "name")), rapid.SliceOf(rapid.Int()).Draw(t, "numbers"), [2]byte{}}
		var got object
		require.NoError(t, DecodeCanonical(Encode(&want), &got))
		require.Equal(t, want, got)
	})
}

func TestALargeMapDecodes(t *testing.T) {
	want := map[int]bool{}
	for i := range 140_000 {
		want[i] = true
	}
	var got map[int]bool
	require.NoError(t, Decode(Encode(&want), &got))
	assert.Len(t, got, len(want))
}

func TestOtherFormsAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"nothing":           "",
		"cut short":         "a4 0001 0141ff 0280 034201",
		"trailing byte":     canonical + "00",
		"long integer":      "a4 001801 0141ff 0280 03420102",
		"keys out of order": "a4 0001 0280 0141ff 03420102",
		"repeated key":      "a5 0001 0001 0141ff 0280 03420102",
		"unknown key":       "a5 0001 0141ff 0280 03420102 0400",
		"missing key":       "a3 0001 0141ff 03420102",
		"text string":       "a4 0001 016161 0280 03420102",
		"null":              "a4 0001 0141ff 02f6 03420102",
		"indefinite length": "a4 0001 0141ff 029fff 03420102",
		"tag":               "a4 00c24101 0141ff 0280 03420102",
		"short ID":          "a4 0001 0141ff 0280 034101",
		"long ID":           "a4 0001 0141ff 0280 0343010203",
		"huge array":        "a4 0001 0141ff 029a00ffffff",
		"deep nesting":      "a4 0001 0141ff 02" + strings.Repeat("81", 10_000),
	} {
		assert.ErrorIs(t, DecodeCanonical(unhex(t, text), new(object)), ErrMalformed, name)
	}
}

func TestCheckVersion(t *testing.T) {
	require.NoError(t, CheckVersion("thing", unhex(t, canonical), 1))
	for _, newer := range []string{"a1 00190100", "b818 00190100"} { // the second has 24 fields
		assert.Equal(t, &VersionError{What: "thing", Found: 256, Known: 1}, CheckVersion("thing", unhex(t, newer), 1))
	}
	for _, text := range []string{"", "a0", "a1 00", "a1 0000", "a1 0101", "a1 0020", "a1 00f6", "a1 0019", "82 0001", "b8 18 00"} {
		assert.ErrorIs(t, CheckVersion("thing", unhex(t, text), 1), ErrMalformed, text)
	}
}

func TestAStoredRecordLosesNoField(t *testing.T) {
	require.NoError(t, DecodeStored("thing", unhex(t, canonical), new(object)))
	require.ErrorIs(t, DecodeStored("thing", unhex(t, "a4 0001"), new(object)), ErrMalformed)
	nested := new(struct {
		Objects []object `cbor:"0,keyasint"`
	})
	assert.Equal(t, &VersionError{What: "thing"}, DecodeStored("thing", unhex(t, "a1 0081 a2 0001 0400"), nested))
}

func TestSumSeparatesTheDomain(t *testing.T) {
	assert.Equal(t, sha256.Sum256([]byte("domain\x00ab")), Sum("domain", []byte("a"), []byte("b")))
}

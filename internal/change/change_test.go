package change

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
)

var first, second, self = ID{1}, ID{2}, ID{9}

// sample uses every field: it adds one file, resolves another, and joins a third into that.
func sample() *Change {
	one, two := []ID{first}, []ID{second}
	return &Change{Author: identity.KeyID{7}, Time: 1000, Message: "m", Folds: []ID{{3}}, Edits: []Edit{
		{
			Path: &PathWrite{Value: "f"}, Mode: &ModeWrite{Value: content.Regular},
			Hunks: []Hunk{{Atoms: 1, Blob: &Blob{Size: 2, ID: content.ID{4}}}},
		},
		{Node: NodeID{Change: first}, Hunks: []Hunk{{
			Consumes: []Run{{Change: second, Start: 1, Count: 2}}, Atoms: 1, Text: "x\n",
			Needs: []HunkID{{Change: first}}, Settles: []HunkID{{Change: second}},
			Chains: [][]Run{{{Change: first, Count: 1}, {Start: 1, Count: 1}}},
		}}},
		{
			Node: NodeID{Change: second, Index: 1}, Into: &NodeID{Change: first},
			Path: &PathWrite{Replaces: two}, Mode: &ModeWrite{Replaces: one},
		},
	}}
}

func sampleBody(tb testing.TB) []byte {
	tb.Helper()
	data, err := sample().Body()
	require.NoError(tb, err)
	return data
}

func TestTheBytesAreFixed(t *testing.T) {
	id := func(first string) string { return "5820" + first + strings.Repeat("00", 31) }
	want := "a7" + "0001" + "01" + id("07") + "021903e8" + "03416d" + "0482" + id("01") + id("02") + "0583" +
		"a4" + "00820000" + "0182416680" + "02820180" + "0381" + "a2" + "0101" + "03830002" + id("04") +
		"a2" + "00820100" + "0381" + "a6" + "00818402000102" + "0101" + "0242780a" + "0481820100" + "0581820200" +
		"068182" + "8401000001" + "8400000101" +
		"a4" + "00820201" + "0182408102" + "0282008101" + "04820100" +
		"0681" + id("03")
	assert.Equal(t, want, hex.EncodeToString(sampleBody(t)))
}

func TestAChangeReadsBack(t *testing.T) {
	want := sample()
	data, err := want.Body()
	require.NoError(t, err)
	want.Bind(self, identity.KeyID{8})
	got, err := Decode(self, want.Signer, data)
	require.NoError(t, err)
	assert.EqualExportedValues(t, want, got)
	assert.True(t, got.Resolves())
	var entries []Entry
	for i := range got.Edits {
		entries = append(entries, got.Entry(i))
	}
	decoded, err := DecodeEntries(EncodeEntries(entries))
	require.NoError(t, err)
	assert.Equal(t, entries, decoded)
	changes, err := EntryChanges(EncodeEntries(entries))
	require.NoError(t, err)
	assert.Equal(t, slices.Repeat([]ID{got.ID}, len(entries)), changes)
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	data := sampleBody(t)
	for name, other := range map[string][]byte{
		"a longer integer": slices.Concat(data[:2], []byte{0x18}, data[2:]),
		"field 9":          slices.Concat([]byte{data[0] + 1}, data[1:], []byte{9, 0x41, 'x'}),
		"an empty field 9": slices.Concat([]byte{data[0] + 1}, data[1:], []byte{9, 0x40}),
		"trailing bytes":   append(slices.Clone(data), 0),
		"cut short":        data[:len(data)-1],
		"nothing":          nil,
	} {
		_, err := Decode(self, identity.KeyID{}, other)
		assert.ErrorIs(t, err, ErrInvalid, name)
	}
}

func TestANewerVersionIsNamed(t *testing.T) {
	data := sampleBody(t)
	data[2] = 2
	_, err := Decode(self, identity.KeyID{}, data)
	assert.Equal(t, &codec.VersionError{What: "a change", Found: 2, Known: 1}, err)
}

func TestMalformedChangesAreRefused(t *testing.T) {
	huge := hunk[uint32]{Consumes: []run[uint32]{{Change: 1, Count: 1}}, Atoms: 1, Blob: &Blob{Size: content.TextLimit}}
	for reason, spoil := range map[string]func(*body){
		"message is longer":    func(b *body) { b.Message = strings.Repeat("m", MaxMessage+1) },
		"out of order":         func(b *body) { slices.Reverse(b.Deps) },
		"no edit refers to":    func(b *body) { b.Deps = append(b.Deps, ID{3}) },
		"dependency 2 of 1":    func(b *body) { b.Deps = b.Deps[:1] },
		"another's number":     func(b *body) { b.Edits[0].Node.Index = 1 },
		"one node twice":       func(b *body) { b.Edits = append(b.Edits, b.Edits[1]) },
		"needs a path":         func(b *body) { b.Edits[0].Path = nil },
		"can refer to nothing": func(b *body) { b.Edits[0].Path.Replaces = []uint32{1} },
		"not a plain path":     func(b *body) { b.Edits[0].Path.Value = "../f" },
		"unknown mode":         func(b *body) { b.Edits[0].Mode.Value = content.Symlink },
		"malformed blob":       func(b *body) { b.Edits[0].Hunks[0].Blob.Size = -1 },
		"do not fit":           func(b *body) { b.Edits[0].Hunks[0].Atoms = 3 },
		"link is too long":     func(b *body) { b.Edits[0].Hunks[0].Blob = &Blob{Kind: Symlink, Size: content.MaxPath + 1} },
		"does nothing":         func(b *body) { b.Edits[1].Hunks = nil },
		"has no chains":        func(b *body) { b.Edits[1].Hunks[0].Settles = nil },
		"number of lines":      func(b *body) { b.Edits[1].Hunks[0].Atoms = 2 },
		"zero byte":            func(b *body) { b.Edits[1].Hunks[0].Text = "\x00" },
		"bytes of text":        func(b *body) { b.Edits[1].Hunks = append(b.Edits[1].Hunks, huge) },
		"a gap twice":          func(b *body) { b.Edits[2].Hunks = []hunk[uint32]{{Consumes: huge.Consumes}, huge} },
		"a hunk twice": func(b *body) {
			b.Edits[1].Hunks = append(b.Edits[1].Hunks, hunk[uint32]{Settles: b.Edits[1].Hunks[0].Settles})
		},
		"writes of other change": func(b *body) { b.Edits[2].Path.Replaces = []uint32{0} },
		"both path and mode":     func(b *body) { b.Edits[2].Mode = nil },
		"lower ID":               func(b *body) { b.Edits[2].Into = &part[uint32]{Change: 2, Index: 2} },
	} {
		var b body
		require.NoError(t, codec.Decode(sampleBody(t), &b))
		spoil(&b)
		_, err := Decode(self, identity.KeyID{}, codec.Encode(&b))
		assert.ErrorIs(t, err, ErrInvalid, reason)
		assert.ErrorContains(t, err, reason)
	}
}

func TestReceivedBlobsMustBeAsClaimed(t *testing.T) {
	c, err := Decode(self, identity.KeyID{}, sampleBody(t))
	require.NoError(t, err)
	for text, want := range map[string]error{"x\n": nil, "xy\n": ErrInvalid, "\n\n": ErrInvalid, "\x00\n": ErrInvalid} {
		assert.ErrorIs(t, c.CheckBlobs(t.Context(), func(*Blob) (string, error) { return text, nil }), want, "%q", text)
	}
}

// Whatever decodes encodes again to the same bytes.
func FuzzDecode(f *testing.F) {
	empty, err := new(Change).Body()
	require.NoError(f, err)
	f.Add(empty)
	f.Add(sampleBody(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := Decode(self, identity.KeyID{}, data); err == nil {
			again, err := c.Body()
			require.NoError(t, err)
			require.Equal(t, data, again)
		}
	})
}

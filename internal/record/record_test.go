package record

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

func newBatch(t *testing.T) *store.Batch {
	t.Helper()
	db, err := store.Create(t.TempDir())
	require.NoError(t, err)
	batch := db.Begin(t.Context())
	t.Cleanup(batch.Close)
	return batch
}

func cold(batch *store.Batch) *Store { return NewStore(batch, new(Cache)) }

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// edit replaces a few ranges with new bytes, runs, or text from elsewhere.
func edit(t *rapid.T, data []byte) []byte {
	span := func() (from, to int) {
		from = rapid.IntRange(0, len(data)).Draw(t, "from")
		return from, min(len(data), from+rapid.IntRange(0, 300).Draw(t, "length"))
	}
	for range rapid.IntRange(0, 3).Draw(t, "edits") {
		from, to := span()
		inserted := [][]byte{nil, data[from:to], make([]byte, to-from), noise(byte(from), 40)}[rapid.IntRange(0, 3).Draw(t, "kind")]
		from, to = span()
		data = slices.Concat(data[:from], inserted, data[to:])
	}
	return data
}

func TestChainsReadBackThroughAColdCache(t *testing.T) {
	batch := newBatch(t)
	rapid.Check(t, func(t *rapid.T) {
		first := noise(1, rapid.SampledFrom([]int{0, 10, 500, 5000, 50_000}).Draw(t, "size"))
		id, err := batch.PutBlob(first)
		require.NoError(t, err)
		sources, values, s := []Source{{Blob: id}}, [][]byte{first}, cold(batch)
		for range rapid.IntRange(1, 40).Draw(t, "versions") {
			base := max(0, len(values)-rapid.IntRange(1, 2).Draw(t, "back"))
			if rapid.Bool().Draw(t, "forget") {
				s = cold(batch)
			}
			data := edit(t, values[base])
			ref, err := s.Write(data, sources[base])
			require.NoError(t, err)
			sources, values = append(sources, Source{Ref: ref}), append(values, data)
		}
		require.NoError(t, batch.Commit(func(*store.Tx) error { return nil }))
		for i, source := range sources {
			got, err := cold(batch).Read(source)
			require.NoError(t, err)
			require.True(t, bytes.Equal(values[i], got), "version %d", i)
		}
	})
}

func TestSmallEditsStoreLittleInBoundedChains(t *testing.T) {
	const versions, size = 600, 300_000
	batch, data := newBatch(t), noise(1, size)
	s, stored, longest := cold(batch), 0, 0
	var last Source
	for i := range versions {
		data = bytes.Clone(data)
		data[i*400]++
		ref, err := s.Write(data, last)
		require.NoError(t, err)
		last = Source{Ref: ref}
		encoded, err := s.Get(store.Records, ref[:])
		require.NoError(t, err)
		v, err := cold(batch).load(last)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, v.data))
		stored, longest = stored+len(encoded), max(longest, v.deltas)
	}
	assert.Equal(t, maxChain, longest)
	assert.Less(t, stored, 3*size+versions*40)
}

func TestMovedTextIsCopied(t *testing.T) {
	base := noise(1, 10_000)
	assert.Less(t, len(appendDelta(nil, base, slices.Concat(base[6000:], base[:6000]))), 50)
}

func TestMalformedRecordsAreCorrupt(t *testing.T) {
	s := cold(newBatch(t))
	base, err := s.Write([]byte("base"), Source{})
	require.NoError(t, err)
	short, err := s.Write(nil, Source{})
	require.NoError(t, err)
	s.Put(store.Records, short[:], slices.Concat([]byte{onRecord}, base[:], []byte{2<<1 | 1, 0}))
	self := s.NewRef()
	for name, encoded := range map[string][]byte{
		"empty":             {},
		"unknown tag":       {9},
		"short reference":   {onRecord, 1},
		"missing base":      slices.Concat([]byte{onRecord}, make([]byte, len(Ref{}))),
		"missing blob":      slices.Concat([]byte{onBlob}, make([]byte, len(content.ID{}))),
		"its own base":      slices.Concat([]byte{onRecord}, self[:]),
		"copy past a base":  slices.Concat([]byte{onRecord}, base[:], []byte{5<<1 | 1, 0}),
		"copy past a delta": slices.Concat([]byte{onRecord}, short[:], []byte{3<<1 | 1, 0}),
		"no offset":         slices.Concat([]byte{onRecord}, base[:], []byte{1<<1 | 1}),
		"short literal":     slices.Concat([]byte{onRecord}, base[:], []byte{5 << 1, 'x'}),
	} {
		s.Put(store.Records, self[:], encoded)
		_, err := cold(s.Batch).Read(Source{Ref: self})
		assert.ErrorIs(t, err, store.ErrCorrupt, name)
	}
}

func TestCacheKeepsWhatIsUsedAndForgetsTheRest(t *testing.T) {
	var c Cache
	used, unused, big := Source{Ref: Ref{1}}, Source{Ref: Ref{2}}, value{data: make([]byte, generationSize/4)}
	c.put(used, value{})
	c.put(unused, value{})
	for i := range byte(20) {
		c.put(Source{Ref: Ref{3, i}}, big)
		_, cached := c.get(used)
		require.True(t, cached)
	}
	_, cached := c.get(unused)
	assert.False(t, cached)
}

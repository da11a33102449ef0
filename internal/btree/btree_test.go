package btree

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/record"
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

func cold(batch *store.Batch, root record.Ref) Map {
	return Map{record.NewStore(batch, new(record.Cache)), root}
}

type model map[string][]byte

func (m model) items(keep func(key string) bool) (items []Item) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if keep(key) {
			items = append(items, Item{[]byte(key), m[key]})
		}
	}
	return items
}

func collect(t require.TestingT, seq iter.Seq2[Item, error]) (items []Item) {
	for item, err := range seq {
		require.NoError(t, err)
		items = append(items, item)
	}
	return items
}

type difference struct {
	key     string
	was, is []byte
}

func diff(t require.TestingT, before, after Map) (found []difference) {
	require.NoError(t, Diff(before, after, func(key, was, is []byte) error {
		found = append(found, difference{string(key), was, is})
		return nil
	}))
	return found
}

func (m model) diff(after model) (found []difference) {
	both := model{}
	maps.Copy(both, m)
	maps.Copy(both, after)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if !assert.ObjectsAreEqual(m[key], after[key]) {
			found = append(found, difference{key, m[key], after[key]})
		}
	}
	return found
}

func TestMapAgreesWithAModel(t *testing.T) {
	batch := newBatch(t)
	rapid.Check(t, func(t *rapid.T) {
		padding := strings.Repeat("k", rapid.SampledFrom([]int{0, 200, pageSize + 1}).Draw(t, "padding"))
		key := func(n int) string { return fmt.Sprint(n, padding[:len(padding)*(n%3)/2]) }
		number := rapid.IntRange(0, 200)
		versions, models := []Map{cold(batch, record.Ref{})}, []model{{}}
		for range rapid.IntRange(1, 10).Draw(t, "versions") {
			parent := len(versions) - 1 - rapid.IntRange(0, len(versions)-1).Draw(t, "back")
			updates, want := model{}, maps.Clone(models[parent])
			for range rapid.IntRange(0, 3).Draw(t, "runs") {
				value := rapid.SampledFrom([][]byte{nil, {}, {1}, {2}, make([]byte, 100), make([]byte, pageSize+1)}).Draw(t, "value")
				from := number.Draw(t, "from")
				for n := range rapid.SampledFrom([]int{1, 10, 200}).Draw(t, "count") {
					updates[key(from+n)] = value
				}
			}
			maps.Copy(want, updates)
			maps.DeleteFunc(want, func(_ string, value []byte) bool { return value == nil })
			items := updates.items(func(string) bool { return true })
			slices.Reverse(items)
			m, err := versions[parent].Update(items)
			require.NoError(t, err)
			m = cold(batch, m.Root)
			require.Equal(t, len(want) == 0, m.Root.IsZero())
			require.Equal(t, models[parent].diff(want) == nil, m.Root == versions[parent].Root)

			probe := key(number.Draw(t, "probe"))
			got, err := m.Get([]byte(probe))
			require.NoError(t, err)
			require.Equal(t, want[probe], got)
			require.Equal(t, want.items(func(k string) bool { return k >= probe }), collect(t, m.From([]byte(probe))))
			prefix := probe[:rapid.IntRange(0, min(2, len(probe))).Draw(t, "prefix")]
			require.Equal(t, want.items(func(k string) bool { return strings.HasPrefix(k, prefix) }), collect(t, m.Prefix([]byte(prefix))))
			other := rapid.IntRange(0, len(versions)-1).Draw(t, "other")
			require.Equal(t, models[other].diff(want), diff(t, versions[other], m))
			require.Equal(t, want.diff(models[other]), diff(t, m, versions[other]))
			versions, models = append(versions, m), append(models, want)
		}
	})
}

// pages lists the pages of a version.
func pages(t *testing.T, m Map) map[record.Ref]bool {
	t.Helper()
	p, err := m.load(m.Root)
	require.NoError(t, err)
	found := map[record.Ref]bool{m.Root: true}
	for i := 0; p.height > 0 && i < len(p.items); i++ {
		maps.Copy(found, pages(t, Map{m.Store, record.Ref(p.items[i].Value)}))
	}
	return found
}

func TestUpdateAndDiffTouchFewPages(t *testing.T) {
	key := func(n int) []byte { return fmt.Appendf(nil, "dir/file%06d", n) }
	items := make([]Item, 30_000)
	for i := range items {
		items[i] = Item{key(2 * i), make([]byte, 40)}
	}
	for name, update := range map[string]Item{
		"change":          {key(31_000), []byte("new")},
		"insert":          {key(31_001), make([]byte, pageSize)},
		"delete":          {key(31_000), nil},
		"delete first":    {key(0), nil},
		"insert in front": {[]byte("a"), []byte("new")},
	} {
		t.Run(name, func(t *testing.T) {
			batch := newBatch(t)
			before, err := cold(batch, record.Ref{}).Update(items)
			require.NoError(t, err)
			after, err := before.Update([]Item{update})
			require.NoError(t, err)
			old, fresh := pages(t, before), pages(t, after)
			for ref := range old {
				if fresh[ref] {
					// Reading a page that both versions share now fails.
					batch.Put(store.Records, ref[:], nil)
					delete(fresh, ref)
				}
			}
			assert.Greater(t, len(old), 500)
			assert.LessOrEqual(t, len(fresh), 6)
			assert.Len(t, diff(t, cold(batch, before.Root), cold(batch, after.Root)), 1)
			_, err = cold(batch, before.Root).Update([]Item{update})
			assert.NoError(t, err)
		})
	}
}

func TestUpdateRefusesEmptyAndRepeatedKeys(t *testing.T) {
	m := cold(newBatch(t), record.Ref{})
	for _, updates := range [][]Item{{{nil, []byte{1}}}, {{[]byte("k"), []byte{1}}, {[]byte("k"), nil}}} {
		_, err := m.Update(updates)
		assert.ErrorContains(t, err, "empty or is set twice")
	}
}

func TestMalformedPagesAreCorrupt(t *testing.T) {
	m := cold(newBatch(t), record.Ref{})
	for _, data := range [][]byte{{}, {0}, {0, 5, 'k'}, {0, 1, 'k'}, {1, 1, 'k', 1, 'v'}} {
		root, err := m.Store.Write(data, record.Source{})
		require.NoError(t, err)
		bad := Map{m.Store, root}
		_, err = bad.Get([]byte("k"))
		assert.ErrorIs(t, err, store.ErrCorrupt)
		_, err = bad.Update([]Item{{[]byte("k"), nil}})
		assert.ErrorIs(t, err, store.ErrCorrupt)
		assert.ErrorIs(t, Diff(m, bad, nil), store.ErrCorrupt)
		for _, err = range bad.Prefix([]byte("k")) {
			break
		}
		assert.ErrorIs(t, err, store.ErrCorrupt)
	}
}

package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTablesAgreeWithAModel(t *testing.T) {
	db, model := newDB(t), map[Table]map[string]string{Meta: {}, Records: {}}
	rapid.Check(t, func(r *rapid.T) {
		table := rapid.SampledFrom([]Table{Meta, Records}).Draw(r, "table")
		padding := strings.Repeat("k", 300)
		key := func(n int) string { return fmt.Sprint(n, padding[:n%2*300]) }
		number, want := rapid.IntRange(0, 400), model[table]
		b := db.Begin(t.Context())
		defer b.Close()
		cleared := rapid.IntRange(0, 15).Draw(r, "clear") == 7
		if cleared {
			clear(want)
		}
		for range rapid.IntRange(0, 3).Draw(r, "staged") {
			k, size := key(number.Draw(r, "key")), rapid.SampledFrom([]int{0, 10, 5000, 200_000}).Draw(r, "size")
			want[k] = string(prose(byte(size), size))
			b.Put(table, []byte(k), []byte(want[k]))
			got, err := b.Get(table, []byte(k))
			require.NoError(r, err)
			require.Equal(r, []byte(want[k]), got)
		}
		first, count := number.Draw(r, "first"), rapid.IntRange(0, 200).Draw(r, "count")
		deleting := rapid.Bool().Draw(r, "deleting")
		require.NoError(r, b.Commit(func(tx *Tx) error {
			if cleared {
				tx.Clear(table)
			}
			var reused []byte
			for n := range count {
				k := key(first + n)
				if reused = append(reused[:0], k...); deleting {
					tx.Delete(table, reused)
					delete(want, k)
				} else {
					want[k] = fmt.Sprint(count)
					tx.Put(table, reused, []byte(want[k]))
				}
			}
			return nil
		}))
		require.NoError(r, db.Check(t.Context()))
		require.True(r, maps.Equal(want, contents(t, db, table)))

		probe, prefix := key(number.Draw(r, "probe")), fmt.Sprint(rapid.IntRange(0, 20).Draw(r, "prefix"))
		got, err := b.Get(table, []byte(probe))
		require.NoError(r, err)
		value, present := want[probe]
		require.True(r, present == (got != nil) && value == string(got))
		keys := []string{}
		require.NoError(r, b.View(func(tx *Tx) error {
			return tx.Keys(table, []byte(prefix), []byte(probe), func(key []byte) error {
				if keys = append(keys, string(key)); len(keys) == 20 {
					return Stop
				}
				return nil
			})
		}))
		expected := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(k string) bool { return k < probe || !strings.HasPrefix(k, prefix) })
		require.True(r, slices.Equal(expected[:min(20, len(expected))], keys))
	})
}

func next(t *testing.T, db *DB, table Table) (n uint64) {
	t.Helper()
	require.NoError(t, commit(db, func(tx *Tx) (err error) {
		n, err = tx.Next(table)
		return err
	}))
	return n
}

func TestNumbersAreNotRepeated(t *testing.T) {
	db := newDB(t)
	assert.EqualValues(t, 1, next(t, db, States))
	require.NoError(t, commit(db, func(tx *Tx) error {
		tx.Clear(States)
		for want := range 2 {
			n, err := tx.Next(States)
			assert.EqualValues(t, want+2, n)
			assert.NoError(t, err)
		}
		return nil
	}))
	require.NoError(t, commit(db, func(tx *Tx) error {
		tx.Clear(States)
		return nil
	}))
	assert.EqualValues(t, 4, next(t, db, States))
	assert.EqualValues(t, 1, next(t, db, Changes))
}

func TestAnUnfinishedBatchLeavesNothing(t *testing.T) {
	refusal := errors.New("refused")
	for name, end := range map[string]func(*Batch, context.CancelFunc){
		"closed": func(b *Batch, _ context.CancelFunc) { b.Close() },
		"refused": func(b *Batch, _ context.CancelFunc) {
			assert.ErrorIs(t, b.Commit(func(tx *Tx) error { return errors.Join(put(Meta, "b", "b")(tx), refusal) }), refusal)
			assert.NoError(t, b.Commit(nothing))
		},
		"cancelled": func(b *Batch, cancel context.CancelFunc) {
			cancel()
			assert.ErrorIs(t, b.Commit(nothing), context.Canceled)
		},
		"panicked": func(b *Batch, _ context.CancelFunc) {
			assert.Panics(t, func() { _ = b.Commit(func(*Tx) error { panic("bug") }) })
		},
	} {
		db := newDB(t)
		ctx, cancel := context.WithCancel(t.Context())
		b := db.Begin(ctx)
		b.Put(Meta, []byte("a"), noise(1, 100_000))
		putBlobs(t, b, noise(2, 100_000))
		end(b, cancel)
		assert.Empty(t, packFiles(t, db), name)
		assert.Empty(t, contents(t, db, Meta), name)
		assert.Empty(t, contents(t, db, Blobs), name)
		b.Close()
		cancel()
		assert.Zero(t, db.gate.batches, name)
	}
}

func TestAViewCannotWrite(t *testing.T) {
	assert.ErrorContains(t, newDB(t).View(t.Context(), put(Meta, "k", "v")), "cannot write")
}

func TestAPanicInAViewIsNotDamage(t *testing.T) {
	db := newDB(t)
	require.NoError(t, commit(db, put(Meta, "k", "v")))
	assert.PanicsWithValue(t, "bug", func() {
		_ = db.View(t.Context(), func(tx *Tx) error {
			return tx.Keys(Meta, nil, nil, func([]byte) error { panic("bug") })
		})
	})
	assert.True(t, isFree(t, db))
}

func TestMorePacksThanStayOpenCanBeRead(t *testing.T) {
	db := newDB(t)
	for i := range byte(maxOpenPacks + 2) {
		commitBlobs(t, db, noise(i, maxInline+1))
	}
	b := begin(t, db)
	for i := range byte(maxOpenPacks + 2) {
		requireBlob(t, b, noise(i, maxInline+1))
	}
	assert.Len(t, db.packs.files, maxOpenPacks)
	b.Close()
	assert.Empty(t, db.packs.files)
}

func TestCreateLeavesAnExistingStoreAlone(t *testing.T) {
	db := newDB(t)
	require.NoError(t, commit(db, put(Meta, "k", "v")))
	_, err := Create(db.gate.dir)
	require.ErrorIs(t, err, os.ErrExist)
	assert.Len(t, contents(t, db, Meta), 1)
}

func TestALostDatabaseIsNotMadeAgain(t *testing.T) {
	db := newUncheckedDB(t)
	path := filepath.Join(db.gate.dir, databaseFile)
	require.NoError(t, os.Remove(path))
	require.ErrorIs(t, commit(db, nothing), ErrCorrupt)
	assert.NoFileExists(t, path)
}

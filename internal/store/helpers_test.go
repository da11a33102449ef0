package store

import (
	"context"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

var background = context.Background()

func TestMain(m *testing.M) {
	testenv.Seeded(m)
}

// newDB returns an empty store, whose structure is checked when the test ends.
func newDB(t *testing.T) *DB {
	t.Helper()
	db := newUncheckedDB(t)
	t.Cleanup(func() { require.NoError(t, db.Check(background)) })
	return db
}

func newUncheckedDB(tb testing.TB) *DB {
	tb.Helper()
	db, err := Create(tb.TempDir())
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, db.Close()) })
	return db
}

func begin(t *testing.T, db *DB) *Batch {
	t.Helper()
	b := db.Begin(t.Context())
	t.Cleanup(b.Close)
	return b
}

func nothing(*Tx) error { return nil }

func commit(db *DB, fn func(*Tx) error) error {
	b := db.Begin(background)
	defer b.Close()
	return b.Commit(fn)
}

func put(table Table, key, value string) func(*Tx) error {
	return func(tx *Tx) error {
		tx.Put(table, []byte(key), []byte(value))
		return nil
	}
}

// contents reads a whole table.
func contents(t *testing.T, db *DB, table Table) map[string]string {
	t.Helper()
	found := map[string]string{}
	require.NoError(t, db.View(t.Context(), func(tx *Tx) error {
		return tx.Scan(table, nil, nil, func(key, value []byte) error {
			found[string(key)] = string(value)
			return nil
		})
	}))
	return found
}

// noise returns bytes that do not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// prose returns bytes that compress about as well as source code.
func prose(seed byte, size int) []byte {
	words, data := noise(0, 256*8), make([]byte, 0, size+8)
	for _, word := range noise(seed, size/8+1) {
		data = append(data, words[int(word)*8:][:8]...)
	}
	return data[:size]
}

func packFiles(t *testing.T, db *DB) []string {
	t.Helper()
	paths, err := db.packs.list()
	require.NoError(t, err)
	return paths
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

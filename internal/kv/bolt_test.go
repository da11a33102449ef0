package kv

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

func openBolt(t *testing.T) (*DB, *bbolt.DB) {
	t.Helper()
	db, err := OpenFile(filepath.Join(t.TempDir(), "db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db, db.engine.(*boltEngine).file
}

func set(t *testing.T, db *DB, key string, value []byte) {
	t.Helper()
	require.NoError(t, db.Update(t.Context(), func(w Writer) error {
		if value == nil {
			w.Delete(key)
		} else {
			w.Put(key, value)
		}
		return nil
	}))
}

func TestAValueCanChangeToAnySize(t *testing.T) {
	db, file := openBolt(t)
	values := [][]byte{nil, {}, bytes.Repeat([]byte{1}, maxShared), bytes.Repeat([]byte{2}, maxShared+1), bytes.Repeat([]byte{3}, 9*maxShared)}
	for _, before := range values {
		for _, after := range values {
			set(t, db, "key", before)
			set(t, db, "key", after)
			var want []Entry
			if after != nil {
				want = []Entry{{"key", after}}
			}
			require.NoError(t, db.View(t.Context(), func(r Reader) error {
				value, err := r.Get("key")
				require.NoError(t, err)
				require.Equal(t, after, value)
				entries, err := r.Scan(Range{})
				require.Equal(t, want, entries)
				return err
			}))
		}
	}
	require.NoError(t, file.View(func(tx *bbolt.Tx) error { return <-tx.Check() }))
}

func TestALargeValueIsWrittenOnce(t *testing.T) {
	db, file := openBolt(t)
	const count, size = 20, 1 << 20
	for i := range count {
		set(t, db, fmt.Sprintf("%02d", i), make([]byte, size))
	}
	stats := file.Stats().TxStats
	require.Less(t, stats.GetPageAlloc(), int64(count*size*3/2))
}

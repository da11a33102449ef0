package store

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

var signature = noise(1, 3700)

// typicalWrites is what the nth one-line commit stores.
func typicalWrites(n int, put func(table Table, key, value []byte)) {
	counted := binary.BigEndian.AppendUint64(nil, uint64(n))
	hashed := sha256.Sum256(counted)
	put(Changes, counted, signature)
	put(ChangeNumbers, hashed[:], counted)
	put(Bookmarks, []byte("main"), hashed[:])
	put(Workspaces, []byte("default"), hashed[:])
	put(States, counted, signature[:60])
	put(Operations, counted, signature[:150])
	put(Trees, counted, signature[:40])
	for i := range byte(6) {
		put(Records, append(counted[:8:8], i), signature[:90])
	}
}

func typicalReads(b *testing.B, batch *Batch, history, count int) {
	b.Helper()
	for i := range count {
		key := binary.BigEndian.AppendUint64(nil, uint64(history-1-i*7%50))
		if value, err := batch.Get([]Table{States, Operations, Trees, Changes}[i%4], key); value == nil {
			b.Fatal(err)
		}
	}
}

func withHistory(b *testing.B, commits int) *DB {
	b.Helper()
	db := newUncheckedDB(b)
	for first := 0; first < commits; first += 1000 {
		require.NoError(b, commit(db, func(tx *Tx) error {
			for n := range 1000 {
				typicalWrites(first+n, tx.Put)
			}
			return nil
		}))
	}
	require.NoError(b, db.Compact(background, Compaction{}))
	return db
}

func BenchmarkCommit(b *testing.B) {
	for _, history := range []int{1000, 100_000} {
		db, n := withHistory(b, history), history
		b.Run(fmt.Sprint("store/", history), func(b *testing.B) {
			for ; b.Loop(); n++ {
				batch := db.Begin(background)
				done := db.ExpectCommit()
				typicalReads(b, batch, n, 30)
				typicalWrites(n, batch.Put)
				require.NoError(b, batch.Commit(nothing))
				done()
				batch.Close()
			}
		})
		b.Run(fmt.Sprint("read/", history), func(b *testing.B) {
			for b.Loop() {
				batch := db.Begin(background)
				typicalReads(b, batch, n, 4)
				batch.Close()
			}
		})
		b.Run(fmt.Sprint("bbolt/", history), func(b *testing.B) {
			for ; b.Loop(); n++ {
				handle, err := bolt.Open(filepath.Join(db.gate.dir, databaseFile), 0, nil)
				require.NoError(b, err)
				handle.AllocSize = growth
				require.NoError(b, handle.Update(func(tx *bolt.Tx) error {
					typicalWrites(n, func(table Table, key, value []byte) {
						require.NoError(b, tx.Bucket([]byte(table.String())).Put(key, value))
					})
					return nil
				}))
				require.NoError(b, handle.Close())
			}
		})
	}
}

func BenchmarkBlobs(b *testing.B) {
	const files, size = 5000, 10_000
	blobs, ids := make([][]byte, files), make([]content.ID, files)
	for i := range blobs {
		blobs[i] = fmt.Append(prose(byte(i), size), i)
	}
	var db *DB
	store := func() {
		db = newUncheckedDB(b)
		batch := db.Begin(background)
		defer batch.Close()
		require.NoError(b, parallel.For(background, files, func(i int) (err error) {
			ids[i], err = batch.PutBlob(blobs[i])
			return err
		}))
		require.NoError(b, batch.Commit(nothing))
	}
	store()
	b.Run("put", func(b *testing.B) {
		for b.SetBytes(files * size); b.Loop(); {
			store()
		}
	})
	b.Run("write", func(b *testing.B) {
		for b.SetBytes(files * size); b.Loop(); {
			batch := db.Begin(background)
			require.NoError(b, parallel.For(background, files, func(i int) error { return batch.WriteBlob(io.Discard, ids[i]) }))
			batch.Close()
		}
	})
}

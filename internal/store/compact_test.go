package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/restic/chunker"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

func size(t *testing.T, db *DB) int {
	t.Helper()
	n, err := db.Size()
	require.NoError(t, err)
	return int(n)
}

func TestCompactKeepsOnlyWhatIsWanted(t *testing.T) {
	db, chunked := newDB(t), noise(1, chunker.MaxSize+1)
	kept := [][]byte{{}, []byte("small"), noise(2, 100_000), chunked}
	dropped := [][]byte{[]byte("gone"), noise(3, 100_000), slices.Concat(chunked, noise(4, 1<<20))}
	commitBlobs(t, db, slices.Concat(kept, dropped)...)
	ids := map[content.ID]bool{}
	for _, data := range kept {
		ids[content.Sum(data)] = true
	}
	want := map[string]string{"own": "write"}
	require.NoError(t, commit(db, func(tx *Tx) error {
		for i := range 5000 { // more than one step of the copy
			key, value := fmt.Sprint(i%10 > 0, i), string(noise(byte(i), 2000))
			if tx.Put(Objects, []byte(key), []byte(value)); key[0] == 't' {
				want[key] = value
			}
		}
		_, err := tx.Next(Trees)
		return errors.Join(err, put(Trees, "t", "cleared")(tx), put(Objects, "t", "deleted")(tx))
	}))
	next(t, db, States)
	database := filepath.Join(db.gate.dir, databaseFile)
	require.NoError(t, os.Chmod(database, 0o660))
	require.NoError(t, os.WriteFile(filepath.Join(db.gate.dir, draftFile), []byte("left by a crash"), 0o666))
	require.NoError(t, os.WriteFile(db.packs.path(packName{1}), noise(5, 1<<20), 0o666))
	before := size(t, db)

	require.NoError(t, db.Compact(t.Context(), Compaction{
		Prepare: func(tx *Tx) error {
			assert.False(t, isFree(t, db))
			tx.Clear(Trees)
			tx.Delete(Objects, []byte("t"))
			_, err := tx.Next(States)
			return errors.Join(err, put(Objects, "own", "write")(tx))
		},
		Keep: func(table Table, key []byte) bool {
			if table == Blobs {
				return ids[content.ID(key)]
			}
			return key[0] == 't'
		},
	}))

	b := begin(t, db)
	for _, data := range kept {
		requireBlob(t, b, data)
	}
	for _, data := range dropped {
		_, err := b.Blob(content.Sum(data))
		require.ErrorContains(t, err, "is missing")
	}
	assert.True(t, assert.ObjectsAreEqual(want, contents(t, db, Objects)))
	assert.Empty(t, contents(t, db, Trees))
	assert.Len(t, packFiles(t, db), 1)
	assert.Less(t, packedBytes(t, db), len(chunked)+101_000)
	assert.Less(t, size(t, db), before-3<<20)
	assert.Equal(t, len(readFile(t, database))+packedBytes(t, db), size(t, db))
	assert.EqualValues(t, 3, next(t, db, States))
	assert.EqualValues(t, 2, next(t, db, Trees))
	info, err := os.Stat(database)
	require.NoError(t, err)
	assert.EqualValues(t, 0o660, info.Mode())
}

func TestCompactJoinsSmallPacksAndLeavesFullOnes(t *testing.T) {
	db, blobs := newDB(t), [][]byte{noise(1, settledSize), noise(2, 100_000), noise(3, 100_000)}
	commitBlobs(t, db, blobs[0])
	require.NoError(t, db.Compact(t.Context(), Compaction{}))
	full := packFiles(t, db)[0]
	commitBlobs(t, db, blobs[1])
	commitBlobs(t, db, blobs[2])
	require.NoError(t, db.Compact(t.Context(), Compaction{}))
	assert.Len(t, packFiles(t, db), 2)
	assert.FileExists(t, full)
	for _, data := range blobs {
		requireBlob(t, begin(t, db), data)
	}
}

func TestAFailedCompactionChangesNothing(t *testing.T) {
	db, refusal := newDB(t), errors.New("refused")
	commitBlobs(t, db, noise(1, 100_000))
	database := filepath.Join(db.gate.dir, databaseFile)
	before, packs := readFile(t, database), packFiles(t, db)
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	for _, c := range []struct {
		want string
		how  Compaction
	}{
		{"refused", Compaction{Prepare: func(tx *Tx) error { return errors.Join(put(Meta, "k", "v")(tx), refusal) }}},
		{"changed midway", Compaction{Keep: func(Table, []byte) bool { calls++; return calls > 1 }}},
		{"key required", Compaction{Prepare: put(Meta, "", "after the packs are written")}},
		{"canceled", Compaction{Keep: func(Table, []byte) bool { cancel(); return true }}},
	} {
		require.ErrorContains(t, db.Compact(ctx, c.how), c.want)
		assert.True(t, bytes.Equal(before, readFile(t, database)))
		assert.Equal(t, packs, packFiles(t, db))
		assert.NoFileExists(t, filepath.Join(db.gate.dir, draftFile))
		assert.True(t, isFree(t, db))
	}
}

func TestCompactSparesAPackThatIsAboutToBeNamed(t *testing.T) {
	db, early, late := newDB(t), noise(1, 100_000), noise(2, 100_000)
	writing, finished := begin(t, db), begin(t, db)
	putBlobs(t, writing, early)
	putBlobs(t, finished, late)
	done := make(chan error)
	require.NoError(t, db.Compact(t.Context(), Compaction{Prepare: func(*Tx) error {
		go func() { done <- finished.Commit(nothing) }()
		awaitQueue(t, db, 1)
		return nil
	}}))
	require.NoError(t, <-done)
	require.NoError(t, writing.Commit(nothing))
	requireBlob(t, writing, early)
	requireBlob(t, writing, late)
}

func TestAReaderFollowsAFrameThatMoves(t *testing.T) {
	db, data := newDB(t), noise(1, 70_000)
	commitBlobs(t, db, data)
	reader := Open(db.gate.dir)
	b := begin(t, reader)
	reader.packs.mu.Lock() // stops it between finding the place and opening the pack
	var reading sync.WaitGroup
	reading.Go(func() {
		got, err := b.Blob(content.Sum(data))
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(data, got))
	})
	require.Eventually(t, func() bool {
		reader.gate.mu.Lock()
		defer reader.gate.mu.Unlock()
		return !reader.gate.opened.IsZero()
	}, time.Minute, time.Millisecond)
	assert.NoError(t, db.Compact(t.Context(), Compaction{}))
	reader.packs.mu.Unlock()
	reading.Wait()
}

func TestCompactCompressesFurther(t *testing.T) {
	db, text := newDB(t), prose(1, 1<<20)
	commitBlobs(t, db, text)
	b := begin(t, db)
	b.Put(Objects, []byte("k"), text)
	require.NoError(t, b.Commit(nothing))
	before := packedBytes(t, db)
	for range 2 {
		require.NoError(t, db.Compact(t.Context(), Compaction{}))
		assert.Less(t, packedBytes(t, db), before*9/10)
		requireBlob(t, b, text)
		assert.True(t, contents(t, db, Objects)["k"] == string(text))
	}
}

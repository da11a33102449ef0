package store

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/restic/chunker"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

func requireBlob(t *testing.T, b *Batch, want []byte) {
	t.Helper()
	id := content.Sum(want)
	got, err := b.Blob(id)
	require.NoError(t, err)
	require.True(t, got != nil && bytes.Equal(want, got), "Blob")
	var streamed bytes.Buffer
	require.NoError(t, b.WriteBlob(&streamed, id))
	require.True(t, bytes.Equal(want, streamed.Bytes()), "WriteBlob")
}

func putBlobs(t *testing.T, b *Batch, blobs ...[]byte) {
	t.Helper()
	for _, data := range blobs {
		id, err := b.PutBlob(data)
		require.NoError(t, err)
		require.Equal(t, content.Sum(data), id)
	}
}

func commitBlobs(t *testing.T, db *DB, blobs ...[]byte) {
	t.Helper()
	b := db.Begin(t.Context())
	defer b.Close()
	putBlobs(t, b, blobs...)
	require.NoError(t, b.Commit(nothing))
}

func packedBytes(t *testing.T, db *DB) (total int) {
	t.Helper()
	for _, path := range packFiles(t, db) {
		total += len(readFile(t, path))
	}
	return total
}

func TestBlobsOfEveryFormComeBack(t *testing.T) {
	for name, c := range map[string]struct {
		data  []byte
		packs int
	}{
		"empty":             {nil, 0},
		"tiny":              {[]byte("x"), 0},
		"inline":            {prose(1, 20_000), 0},
		"packed":            {noise(2, maxInline+1), 1},
		"packed compressed": {prose(3, 400_000), 1},
		"a few chunks":      {noise(4, 3<<20), 1},
		"equal chunks":      {make([]byte, chunker.MaxSize+1), 0},
	} {
		for _, streamed := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				db := newDB(t)
				b := begin(t, db)
				if streamed {
					id, size, err := b.CopyBlob(iotest.HalfReader(bytes.NewReader(c.data)))
					require.NoError(t, err)
					require.Equal(t, content.Sum(c.data), id)
					require.EqualValues(t, len(c.data), size)
				} else {
					putBlobs(t, b, c.data)
				}
				requireBlob(t, b, c.data)
				require.NoError(t, b.Commit(nothing))
				requireBlob(t, begin(t, Open(db.gate.dir)), c.data)
				assert.Len(t, packFiles(t, db), c.packs)
			})
		}
	}
}

func TestEqualContentIsStoredOnce(t *testing.T) {
	db, data := newDB(t), noise(1, 100_000)
	b := begin(t, db)
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			_, err := b.PutBlob(data)
			assert.NoError(t, err)
			_, _, err = b.CopyBlob(bytes.NewReader(data))
			assert.NoError(t, err)
		})
	}
	writers.Wait()
	require.NoError(t, b.Commit(nothing))
	commitBlobs(t, db, data)
	assert.Less(t, packedBytes(t, db), len(data)+100)
	requireBlob(t, b, data)
}

func TestTwoBatchesMayCollectEqualContent(t *testing.T) {
	db, data := newDB(t), noise(1, 100_000)
	first, second := begin(t, db), begin(t, db)
	putBlobs(t, first, data)
	putBlobs(t, second, data)
	require.NoError(t, first.Commit(nothing))
	require.NoError(t, second.Commit(nothing))
	requireBlob(t, first, data)
}

func TestAnEditOfALargeBlobStoresLittle(t *testing.T) {
	db, data := newDB(t), noise(1, chunker.MaxSize+1<<20)
	edited := slices.Insert(bytes.Clone(data), 100, 'x')
	commitBlobs(t, db, data)
	commitBlobs(t, db, edited)
	assert.Less(t, packedBytes(t, db), len(data)*3/2)
	requireBlob(t, begin(t, db), edited)
}

func TestBlobFailuresAreReported(t *testing.T) {
	b, failure := begin(t, newDB(t)), errors.New("unplugged")
	_, err := b.Blob(content.Sum([]byte("never stored")))
	require.ErrorIs(t, err, ErrCorrupt)

	for _, failure := range []error{failure, io.ErrUnexpectedEOF} {
		_, _, err = b.CopyBlob(io.MultiReader(bytes.NewReader(noise(1, 1000)), iotest.ErrReader(failure)))
		require.ErrorIs(t, err, failure)
	}

	putBlobs(t, b, []byte("x"))
	r, w := io.Pipe()
	r.CloseWithError(failure)
	require.ErrorIs(t, b.WriteBlob(w, content.Sum([]byte("x"))), failure)
}

func TestJoiningSmallPartsMakesNoLongList(t *testing.T) {
	b := begin(t, newDB(t))
	id, err := b.PutBlob([]byte("a"))
	require.NoError(t, err)
	for range 2 {
		id, err = b.JoinBlobs(slices.Repeat([]content.ID{id}, 1000))
		require.NoError(t, err)
	}
	requireBlob(t, b, bytes.Repeat([]byte("a"), 1000*1000))
	chunks, err := b.Chunks(id)
	require.NoError(t, err)
	require.LessOrEqual(t, len(chunks), 2)
}

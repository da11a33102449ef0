package store

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// FuzzFrame stores any frame under a good checksum, as a value and as content.
func FuzzFrame(f *testing.F) {
	db, text := newUncheckedDB(f), prose(1, 2000)
	id, part := content.Sum(text), content.Sum(text[:1000])
	pack, err := db.packs.create(fromBatch)
	require.NoError(f, err)
	place, err := pack.add(compress(text))
	require.NoError(f, err)
	require.NoError(f, pack.finish())
	pack.keep()
	tight, err := tighten(compress(text), nil)
	require.NoError(f, err)
	rest := content.Sum(text[1000:])
	long := bytes.Clone(place)
	long[placeSize-8] = 0x7f
	for _, frame := range [][]byte{
		append([]byte{tagRaw}, text...), compress(text), tight, place, long,
		slices.Concat([]byte{tagChunks}, part[:], rest[:]), slices.Concat([]byte{tagChunks}, id[:]),
		{tagS2, 0xff, 0xff, 0xff, 0xff, 0x0f, 0}, {tagZstd, 0x28, 0xb5, 0x2f, 0xfd, 0xa0, 0, 0, 0, 0x7f, 1, 0, 0},
	} {
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) == 0 {
			return // it has no tag, and so no good checksum
		}
		b := begin(t, db)
		for _, half := range [][]byte{text[:1000], text[1000:]} {
			_, err := b.PutBlob(half)
			require.NoError(t, err)
		}
		b.stage(Blobs, id[:], cloneFrame(frame))
		require.Less(t, testenv.Allocated(func() {
			if got, err := b.Blob(id); err == nil {
				require.Equal(t, text, got)
			} else {
				require.ErrorIs(t, err, ErrCorrupt)
				require.ErrorIs(t, b.WriteBlob(io.Discard, id), ErrCorrupt)
			}
		}), uint64(256<<20))
	})
}

// FuzzDatabase overwrites any bytes of a store's file.
func FuzzDatabase(f *testing.F) {
	for _, at := range []uint32{0, pageSize + 40, 2*pageSize + 10, 5*pageSize + 12, 9*pageSize + 24} {
		f.Add(at, []byte{0xff, 0})
	}
	f.Fuzz(func(t *testing.T, at uint32, data []byte) {
		s := newSpecimen(t)
		damaged := bytes.Clone(s.intact)
		copy(damaged[int(at)%len(bytes.TrimRight(damaged, "\x00")):], data[:min(len(data), 32)])
		require.NoError(t, os.WriteFile(s.path, damaged, 0))
		require.NoError(t, s.misread())
		if err := commit(s.DB, put(Dropped, "key", "value")); err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
		}
		require.NoError(t, s.misread())
	})
}

package vault_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

func TestStreamsOfEverySizeComeBack(t *testing.T) {
	m := newTeam(t)
	for size, chunks := range map[int]int{
		0: 0, 1: 0, vault.MaxInline: 0, vault.MaxInline + 1: 1,
		vault.ChunkSize - 1: 1, vault.ChunkSize: 1, vault.ChunkSize + 1: 2, 6 * vault.ChunkSize: 6,
	} {
		for _, data := range [][]byte{noise(1, size), make([]byte, size)} {
			event := m.push(m.owner, data)
			require.Len(t, slices.Compact(slices.Clone(event.Chunks)), chunks, "equal parts of a stream do not show")
			got, err := m.read(m.owner, event.Streams[0])
			require.NoError(t, err)
			require.True(t, bytes.Equal(data, got), size)
		}
	}
	data := noise(2, vault.MaxInline+100)
	w := m.owner.NewWriter(t.Context(), vault.WriterOptions{})
	_, err := io.Copy(w, iotest.OneByteReader(bytes.NewReader(data)))
	require.NoError(t, err)
	stream, err := w.Finish()
	require.NoError(t, err)
	require.Equal(t, m.write(m.owner, data), stream, "the cut does not depend on the writes")
	_, err = w.Write(data)
	require.ErrorIs(t, err, os.ErrClosed)
	r := m.owner.NewReader(t.Context(), stream, vault.ReaderOptions{})
	require.NoError(t, iotest.TestReader(r, data))
	require.NoError(t, r.Close())
}

func TestCompressionCanBeSwitchedOff(t *testing.T) {
	m := newTeam(t)
	for uncompressed, want := range map[bool]int{false: 112 + 256 + 16, true: 112 + 100_352 + 16} {
		w := m.owner.NewWriter(t.Context(), vault.WriterOptions{Uncompressed: uncompressed})
		_, err := w.Write(make([]byte, 100_000))
		require.NoError(t, err)
		stream, err := w.Finish()
		require.NoError(t, err)
		chunk, err := m.store.GetChunk(t.Context(), stream.Chunks[0])
		require.NoError(t, err)
		require.Len(t, chunk, want)
	}
}

var errCut = errors.New("the line is cut")

// A flaky store moves only so many chunks.
type flaky struct {
	vault.Store
	left atomic.Int64
}

func (f *flaky) PutChunk(ctx context.Context, name identity.ID, data []byte) error {
	if f.left.Add(-1) < 0 {
		return errCut
	}
	return f.Store.PutChunk(ctx, name, data)
}

func (f *flaky) GetChunk(ctx context.Context, name identity.ID) ([]byte, error) {
	if f.left.Add(-1) < 0 {
		return nil, errCut
	}
	return f.Store.GetChunk(ctx, name)
}

func TestInterruptedTransfersResume(t *testing.T) {
	counted := &meter{Store: new(storetest.Memory)}
	line := &flaky{Store: counted}
	m, data := newTeamIn(t, line), noise(1, 5*vault.ChunkSize)
	line.left.Store(3)
	_, err := m.tryWrite(m.owner, data)
	require.ErrorIs(t, err, errCut)
	line.left.Store(2)
	stream := m.write(m.open(laptop("owner")), data)
	require.Equal(t, int64(5), counted.puts.Load())

	options := vault.ReaderOptions{Cache: filepath.Join(t.TempDir(), "cache")}
	read := func(chunks int64) ([]byte, error) {
		line.left.Store(chunks)
		r := m.owner.NewReader(t.Context(), stream, options)
		defer r.Close()
		return io.ReadAll(r)
	}
	_, err = read(3)
	require.ErrorIs(t, err, errCut)
	require.NotErrorIs(t, err, vault.ErrTampered)
	got, err := read(2)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got))

	require.NoError(t, os.Truncate(filepath.Join(options.Cache, stream.Chunks[1].String()), 10))
	got, err = read(1)
	require.NoError(t, err, "a torn file in the cache is fetched again")
	require.True(t, bytes.Equal(data, got))
}

func TestAStreamUnderAReplacedEpochIsNotPublished(t *testing.T) {
	store := &meter{Store: new(storetest.Memory)}
	m, data := newTeamIn(t, store), noise(1, 100_000)
	teammate := m.join("teammate", vault.RoleWriter)
	old, small := m.write(teammate, data), m.write(teammate, []byte("small"))
	m.edit(vault.Edit{Rotate: true})

	_, err := m.tryWrite(teammate, noise(2, 100_000))
	require.ErrorIs(t, err, vault.ErrEpochReplaced)
	require.Equal(t, int64(1), store.puts.Load(), "nothing more goes out under the old key")
	_, err = m.publish(teammate, vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{old}})
	require.ErrorIs(t, err, vault.ErrEpochReplaced)
	require.False(t, teammate.Stale(small))

	stream, writes := old, 0
	_, err = teammate.Publish(t.Context(), nil, func() (_ *vault.Draft, err error) {
		if teammate.Stale(stream) {
			if writes++; writes == 1 {
				m.edit(vault.Edit{Rotate: true})
			}
			fresh, err := m.tryWrite(teammate, data)
			if err != nil {
				return nil, err
			}
			stream = fresh
		}
		return &vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{stream, small}}, nil
	})
	require.NoError(t, err)
	require.Equal(t, 2, writes)
	require.Equal(t, []string{string(data), "small"}, m.history(laptop("owner")))
}

func TestALongUploadNoticesANewEpoch(t *testing.T) {
	m := newTeam(t)
	w := m.open(laptop("owner")).NewWriter(t.Context(), vault.WriterOptions{})
	_, err := w.Write(make([]byte, vault.ChunkSize))
	require.NoError(t, err)
	m.edit(vault.Edit{Rotate: true})
	_, err = w.Write(make([]byte, 8*vault.ChunkSize))
	require.ErrorIs(t, err, vault.ErrEpochReplaced)
	_, err = w.Finish()
	require.ErrorIs(t, err, vault.ErrEpochReplaced)
}

func TestAReaderChecksOrderCountAndEnd(t *testing.T) {
	m := newTeam(t)
	good := m.write(m.owner, make([]byte, 2*vault.ChunkSize+5))
	for name, alter := range map[string]func(*vault.Stream){
		"order":        func(s *vault.Stream) { s.Chunks[0], s.Chunks[1] = s.Chunks[1], s.Chunks[0] },
		"a repeat":     func(s *vault.Stream) { s.Chunks[1] = s.Chunks[0] },
		"a longer end": func(s *vault.Stream) { s.Size++ },
		"a short end":  func(s *vault.Stream) { s.Size-- },
	} {
		stream := good
		stream.Chunks = slices.Clone(good.Chunks)
		alter(&stream)
		_, err := m.read(m.owner, stream)
		require.ErrorIs(t, err, vault.ErrUnreadable, name)
	}
	good.Chunks = good.Chunks[:2]
	_, err := m.read(m.owner, good)
	require.ErrorIs(t, err, vault.ErrInvalid)
}

func TestAChunkCannotExpandWithoutBound(t *testing.T) {
	m := newTeam(t)
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	for _, packed := range [][]byte{append(encoder.EncodeAll(make([]byte, 16<<20), nil), 1), {}, {9}} {
		chunk, key := m.owner.ChunkOf(packed)
		require.NoError(t, m.store.PutChunk(t.Context(), vault.ChunkName(chunk), chunk))
		_, err := m.read(m.owner, vault.Stream{Size: 100_000, Key: key, Chunks: []identity.ID{vault.ChunkName(chunk)}})
		require.ErrorIs(t, err, vault.ErrUnreadable)
	}
}

package vault

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

var decompressor = sync.OnceValue(func() *zstd.Decoder {
	return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(transfers), zstd.WithDecoderMaxMemory(paddedChunk)))
})

// ReaderOptions say how a stream is fetched.
type ReaderOptions struct {
	// Cache is a local directory that keeps the ciphertext of what is fetched, so
	// that an interrupted download resumes. It is made if need be. Delete it when
	// the data is stored.
	Cache string
}

// A Reader returns a stream's bytes, and fetches a few chunks ahead. Each byte
// is verified before it is returned, and [io.EOF] comes only after the last. It is
// not safe for concurrent use.
type Reader struct {
	vault   *Vault
	stream  Stream
	options ReaderOptions
	key     *ContentKey

	ctx      context.Context
	cancel   context.CancelFunc
	fetching sync.WaitGroup
	ahead    []chan fetched
	started  int

	rest []byte
	err  error
}

type fetched struct {
	data []byte
	err  error
}

// NewReader reads a stream of an event that the vault has reached. Close it.
//
// A missing or altered chunk is [ErrChunkLost], which must stop a replay. A chunk
// that is as its signer named it, and yet does not open, is [ErrUnreadable]: the
// event is then void.
func (v *Vault) NewReader(ctx context.Context, stream Stream, options ReaderOptions) *Reader {
	r := &Reader{vault: v, stream: stream, options: options, rest: stream.Inline}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if !stream.wellFormed() {
		r.rest, r.err = nil, because(ErrInvalid, "the stream is not one that a Writer made")
	} else if len(stream.Chunks) > 0 {
		r.key, r.err = v.streamKey(r.ctx, stream.Key)
	}
	return r
}

func (v *Vault) streamKey(ctx context.Context, id identity.ID) (*ContentKey, error) {
	at := *v.state.Load()
	if at.ring != nil && v.keys.search(at.ring, id) == nil {
		// The pin may be from before this device joined.
		if _, err := v.gatherKeys(ctx, at); err != nil {
			return nil, err
		}
		v.keys.search(at.ring, id)
	}
	if key := v.keys.get(id); key != nil {
		return key, nil
	}
	return nil, because(ErrInvalid, "the stream is under a key that this vault has not reached: replay first")
}

// Read implements [io.Reader].
func (r *Reader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.rest, r.err = r.next()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// Close ends the fetching. It returns nil.
func (r *Reader) Close() error {
	r.cancel()
	r.fetching.Wait()
	r.rest, r.ahead, r.err = nil, nil, fs.ErrClosed
	return nil
}

func (r *Reader) next() ([]byte, error) {
	for ; len(r.ahead) < transfers && r.started < len(r.stream.Chunks); r.started++ {
		index, result := r.started, make(chan fetched, 1)
		r.ahead = append(r.ahead, result)
		r.fetching.Go(func() {
			var data []byte
			err := parallel.Catch(func() (err error) {
				data, err = r.chunk(index)
				return err
			})
			result <- fetched{data, err}
		})
	}
	if len(r.ahead) == 0 {
		return nil, io.EOF
	}
	result := <-r.ahead[0]
	r.ahead = r.ahead[1:]
	return result.data, result.err
}

func (r *Reader) chunk(index int) ([]byte, error) {
	sealed, err := r.fetch(r.stream.Chunks[index])
	if err != nil {
		return nil, err
	}
	packed, err := r.key.Open(PurposeChunk, chunkObject(index), sealed)
	if err != nil {
		return nil, err
	}
	return unpack(packed, int(min(chunkSize, r.stream.Size-int64(index)*chunkSize)))
}

func unpack(packed []byte, size int) (plain []byte, err error) {
	if end := len(packed) - 1; end >= 0 && packed[end] == methodRaw {
		plain = packed[:end]
	} else if end >= 0 && packed[end] == methodZstd {
		plain, err = decompressor().DecodeAll(packed[:end], make([]byte, 0, paddedChunk))
	}
	if err != nil || len(plain) != size {
		return nil, because(ErrUnreadable, "a chunk does not hold the %d bytes that its stream says", size)
	}
	return plain, nil
}

// fetch returns a chunk's ciphertext, checked against its name.
func (r *Reader) fetch(name identity.ID) ([]byte, error) {
	cached := filepath.Join(r.options.Cache, name.String())
	if r.options.Cache != "" {
		// The check also finds a file that a crash has torn, so none is synced.
		if data, err := os.ReadFile(cached); err == nil && ChunkName(data) == name {
			return data, nil
		}
	}
	data, err := r.vault.getChunk(r.ctx, name)
	if err != nil || r.options.Cache == "" {
		return data, err
	}
	if err := os.MkdirAll(r.options.Cache, 0o700); err != nil {
		return nil, err
	}
	return data, os.WriteFile(cached, data, 0o600)
}

func (v *Vault) getChunk(ctx context.Context, name identity.ID) ([]byte, error) {
	data, err := v.store.GetChunk(ctx, name)
	switch {
	case errors.Is(err, ErrNoChunk):
		return nil, because(ErrChunkLost, "chunk %s is missing", name.Short())
	case err != nil:
		return nil, err
	case ChunkName(data) != name:
		return nil, because(ErrChunkLost, "chunk %s was altered", name.Short())
	}
	return data, nil
}

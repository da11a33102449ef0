package vault

import (
	"cmp"
	"context"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
)

// chunksPerCheck is how often a writer asks the store for new events.
const chunksPerCheck = 8

var compressor = sync.OnceValue(func() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(transfers), zstd.WithEncoderCRC(false), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(paddedChunk), zstd.WithLowerEncoderMem(true)))
})

// WriterOptions say how a stream is stored.
type WriterOptions struct {
	// Uncompressed skips compression, for data that has had it.
	Uncompressed bool
}

// A Writer cuts a stream into encrypted chunks, and uploads several at once in
// bounded memory. Nobody sees the stream until a [Draft] names it. It is not safe
// for concurrent use.
//
// Within an epoch the same bytes give the same chunks, and those that the store
// has are skipped. So an interrupted upload resumes when it is repeated.
type Writer struct {
	vault   *Vault
	options WriterOptions
	ctx     context.Context
	uploads *errgroup.Group
	spare   chan []byte

	key *ContentKey // nil until the first chunk
	at  Verifier    // as far as the ledger is known to keep that key

	buffer []byte
	size   int64
	names  []*identity.ID
	err    error
}

// NewWriter begins a stream. Call [Writer.Finish] even after an error.
//
// Before its first chunk, and then every 16 MiB, the writer looks whether the
// ledger has started a new epoch. If so it fails with [ErrEpochReplaced]: replay,
// and write the stream again. Inside [Vault.Publish], return that error from build.
func (v *Vault) NewWriter(ctx context.Context, options WriterOptions) *Writer {
	w := &Writer{vault: v, options: options, spare: make(chan []byte, transfers+1)}
	w.uploads, w.ctx = errgroup.WithContext(ctx)
	w.uploads.SetLimit(transfers)
	return w
}

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (written int, err error) {
	for w.err == nil && written < len(p) {
		n := min(len(p)-written, chunkSize-len(w.buffer))
		if len(w.buffer)+n > maxInline && cap(w.buffer) < paddedChunk {
			w.buffer = append(w.newBuffer(), w.buffer...)
		}
		w.buffer = append(w.buffer, p[written:written+n]...)
		written, w.size = written+n, w.size+int64(n)
		if len(w.buffer) == chunkSize {
			w.err = w.flush()
		}
	}
	return written, w.err
}

func (w *Writer) newBuffer() []byte {
	select {
	case buffer := <-w.spare:
		return buffer[:0]
	default:
		return make([]byte, 0, paddedChunk)
	}
}

// Finish waits until every chunk is stored, and returns the stream.
func (w *Writer) Finish() (Stream, error) {
	if w.err == nil && w.size > maxInline && len(w.buffer) > 0 {
		w.err = w.flush()
	}
	err := cmp.Or(w.uploads.Wait(), w.err)
	if w.err = fs.ErrClosed; err != nil {
		return Stream{}, err
	}
	if w.size <= maxInline {
		return Stream{Size: w.size, Inline: w.buffer}, nil
	}
	s := Stream{Size: w.size, Key: w.key.id}
	for _, name := range w.names {
		s.Chunks = append(s.Chunks, *name)
	}
	return s, nil
}

func (w *Writer) flush() error {
	if len(w.names) == MaxChunks {
		return because(ErrInvalid, "a stream has at most %d chunks", MaxChunks)
	}
	if len(w.names)%chunksPerCheck == 0 {
		if err := w.checkEpoch(); err != nil {
			return cmp.Or(context.Cause(w.ctx), err)
		}
	}
	if err := context.Cause(w.ctx); err != nil {
		return err // an upload has failed, or the caller has given up
	}
	plain, index, name := w.buffer, len(w.names), new(identity.ID)
	w.buffer, w.names = nil, append(w.names, name)
	w.uploads.Go(func() error {
		chunk := w.key.sealChunk(chunkObject(index), w.pack(plain))
		select {
		case w.spare <- plain:
		default:
		}
		*name = ChunkName(chunk)
		if stored, err := w.vault.store.HasChunk(w.ctx, *name); stored || err != nil {
			return err
		}
		return w.vault.store.PutChunk(w.ctx, *name, chunk)
	})
	return nil
}

func (w *Writer) pack(plain []byte) []byte {
	if !w.options.Uncompressed {
		if packed := compressor().EncodeAll(plain, make([]byte, 0, len(plain)/2)); len(packed) < len(plain) {
			return append(packed, methodZstd)
		}
	}
	return append(plain, methodRaw)
}

// checkEpoch keeps chunks from going out under a key that a removed device holds.
func (w *Writer) checkEpoch() (err error) {
	if w.key == nil {
		if w.at = *w.vault.state.Load(); w.at.ring == nil {
			return ErrBehind
		}
		member, key, err := w.vault.memberKey(w.at)
		if err != nil {
			return err
		}
		if member.Role == RoleReader || member.Role == RoleRecovery {
			return because(ErrNotAllowed, "key %s has the role %s, which writes nothing", member.Key.Short(), member.Role)
		}
		w.key = key
	}
	if w.at, err = w.vault.walk(w.ctx, w.at, nil); err == nil && w.at.ring.current().Start.Key != w.key.id {
		return ErrEpochReplaced
	} else if err != nil {
		return err
	}
	return w.vault.checkBars(w.ctx, w.at.ring)
}

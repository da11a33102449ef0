package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/restic/chunker"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// polynomial drives content-defined chunking. A blob's ID is the hash of all
// its bytes, so another polynomial would change only what is shared.
const polynomial = chunker.Pol(0x3DA3358B4DC173)

// PutBlob collects content under its ID, unless the store has it.
func (b *Batch) PutBlob(data []byte) (content.ID, error) { return b.PutHashed(content.ID{}, data) }

// PutHashed is PutBlob for content whose ID was worked out as it was read. The zero ID is none.
func (b *Batch) PutHashed(id content.ID, data []byte) (content.ID, error) {
	if len(data) > chunker.MaxSize {
		id, _, err := b.CopyBlob(bytes.NewReader(data))
		return id, err
	}
	if id == (content.ID{}) {
		id = content.Sum(data)
	}
	if held, err := b.holds(id); held || err != nil {
		return id, err
	}
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	frame := buffers.compress(data)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.staged[Blobs][string(id[:])] != nil {
		return id, nil
	}
	frame, err := b.stow(frame)
	if err == nil {
		b.stage(Blobs, id[:], cloneFrame(frame))
	}
	return id, err
}

// holds reports whether a blob need not be stored. A damaged entry is written anew.
func (b *Batch) holds(id content.ID) (bool, error) {
	frame, err := b.frame(Blobs, id[:])
	if errors.Is(err, ErrCorrupt) {
		return false, nil
	}
	return frame != nil, err
}

// A strictReader disguises io.ErrUnexpectedEOF, which the chunker takes for the end of the content.
type strictReader struct{ io.Reader }

func (r strictReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only io.EOF itself is the end
		err = fmt.Errorf("read content: %w", err)
	}
	return n, err
}

// CopyBlob collects content of any size in chunks, so that memory stays
// bounded and a small edit stores little.
func (b *Batch) CopyBlob(r io.Reader) (id content.ID, size int64, err error) {
	whole := content.NewHash()
	chunks, list := chunker.New(strictReader{r}, polynomial), []byte{tagChunks}
	var buffer []byte
	for {
		chunk, err := chunks.Next(buffer)
		if err == io.EOF { //nolint:errorlint // an error that wraps it is not the end
			break
		} else if err != nil {
			return id, 0, err
		}
		buffer, size = chunk.Data, size+int64(len(chunk.Data))
		var hashing sync.WaitGroup
		hashing.Go(func() { whole.Write(chunk.Data) })
		part, err := b.PutBlob(chunk.Data)
		if hashing.Wait(); err != nil {
			return id, 0, err
		}
		list = append(list, part[:]...)
	}
	if size == 0 {
		id, err = b.PutBlob(nil)
		return id, 0, err
	}
	if whole.Sum(id[:0]); bytes.Equal(id[:], list[1:]) {
		return id, size, nil // it is its own chunk
	}
	if held, err := b.holds(id); held || err != nil {
		return id, size, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stage(Blobs, id[:], list)
	return id, size, nil
}

// Chunks lists the blobs that content is kept in: itself alone, unless it is large.
func (b *Batch) Chunks(id content.ID) ([]content.ID, error) {
	frame, err := b.load(Blobs, id[:], nil)
	if frame == nil || frame[0] != tagChunks {
		return []content.ID{id}, err
	}
	return chunkIDs(frame)
}

// JoinBlobs collects the content that is these blobs, one after another. It copies them only if they
// are smaller than chunks: or else a list of a million lists of a million bytes would fill any memory.
func (b *Batch) JoinBlobs(parts []content.ID) (id content.ID, err error) {
	whole, list, size := content.NewHash(), []byte{tagChunks}, 0
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	for _, part := range parts {
		chunks, err := b.Chunks(part)
		if err == nil {
			err = b.eachChunk(part, buffers, 0, func(chunk []byte) error {
				size += len(chunk)
				whole.Write(chunk)
				return nil
			})
		}
		if err != nil {
			return id, err
		}
		for _, chunk := range chunks {
			list = append(list, chunk[:]...)
		}
		if len(list)/len(id) > 1+size/chunker.MinSize {
			id, _, err = b.CopyBlob(&joined{batch: b, parts: parts})
			return id, err
		}
	}
	whole.Sum(id[:0])
	if held, err := b.holds(id); held || err != nil {
		return id, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stage(Blobs, id[:], list)
	return id, nil
}

// joined reads blobs one after another, with one chunk in memory.
type joined struct {
	batch         *Batch
	parts, chunks []content.ID
	rest          []byte
}

func (j *joined) Read(p []byte) (_ int, err error) {
	for len(j.rest) == 0 && err == nil {
		switch {
		case len(j.chunks) > 0:
			j.rest, err = j.batch.Blob(j.chunks[0])
			j.chunks = j.chunks[1:]
		case len(j.parts) > 0:
			j.chunks, err = j.batch.Chunks(j.parts[0])
			j.parts = j.parts[1:]
		default:
			return 0, io.EOF
		}
	}
	n := copy(p, j.rest)
	j.rest = j.rest[n:]
	return n, err
}

// Blob returns content whole. The caller must not change it.
func (b *Batch) Blob(id content.ID) ([]byte, error) {
	var chunks [][]byte
	err := b.eachChunk(id, nil, 0, func(chunk []byte) error {
		chunks = append(chunks, chunk)
		return nil
	})
	if len(chunks) == 1 {
		return slices.Clip(chunks[0]), err
	}
	return bytes.Join(chunks, nil), err
}

// WriteBlob streams content to w. Each chunk is checked before it is written,
// and the whole at the end.
func (b *Batch) WriteBlob(w io.Writer, id content.ID) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	return b.eachChunk(id, buffers, 0, func(chunk []byte) error {
		_, err := w.Write(chunk)
		return err
	})
}

// maxListDepth stops a circle of lists. A chunk is itself a list only if it was once joined from others.
const maxListDepth = 32

func (b *Batch) eachChunk(id content.ID, buffers *scratch, depth int, visit func([]byte) error) error {
	frame, err := b.load(Blobs, id[:], buffers)
	switch {
	case err != nil:
		return err
	case frame == nil:
		return Corrupt("content %s is missing", id)
	case frame[0] == tagChunks && depth == maxListDepth:
		return Corrupt("content %s is a part of itself", id)
	case frame[0] == tagChunks:
		return b.eachListed(id, frame, buffers, depth+1, visit)
	case claimedSize(frame) > chunker.MaxSize:
		return Corrupt("content %s claims more than the %d bytes of a chunk", id, chunker.MaxSize)
	}
	chunk, err := decompress(frame, buffers)
	if err != nil {
		return err
	}
	if content.Sum(chunk) != id {
		return wrongHash(id)
	}
	return visit(chunk)
}

func (b *Batch) eachListed(id content.ID, list []byte, buffers *scratch, depth int, visit func([]byte) error) error {
	parts, err := chunkIDs(list)
	if err != nil {
		return err
	}
	whole := content.NewHash()
	for _, part := range parts {
		err := b.eachChunk(part, buffers, depth, func(chunk []byte) error {
			whole.Write(chunk)
			return visit(chunk)
		})
		if err != nil {
			return err
		}
	}
	if content.ID(whole.Sum(nil)) != id {
		return wrongHash(id)
	}
	return nil
}

func chunkIDs(list []byte) (ids []content.ID, err error) {
	for id := range slices.Chunk(list[1:], len(content.ID{})) {
		if len(id) != len(content.ID{}) {
			return nil, Corrupt("a list of chunks is malformed")
		}
		ids = append(ids, content.ID(id))
	}
	return ids, nil
}

func wrongHash(id content.ID) error { return Corrupt("content %s does not match its hash", id) }

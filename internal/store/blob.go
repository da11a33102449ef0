package store

import (
	"bytes"
	"errors"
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
func (b *Batch) PutBlob(data []byte) (content.ID, error) {
	if len(data) > chunker.MaxSize {
		id, _, err := b.CopyBlob(bytes.NewReader(data))
		return id, err
	}
	id := content.Sum(data)
	if frame, err := b.frame(Blobs, id[:]); frame != nil || err != nil {
		return id, err
	}
	frame := compress(data)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.staged[Blobs][string(id[:])] != nil {
		return id, nil
	}
	frame, err := b.stow(frame)
	if err == nil {
		b.stage(Blobs, id[:], frame)
	}
	return id, err
}

// CopyBlob collects content of any size in chunks, so that memory stays
// bounded and a small edit stores little.
func (b *Batch) CopyBlob(r io.Reader) (id content.ID, size int64, err error) {
	whole := content.NewHash()
	chunks, list := chunker.New(r, polynomial), []byte{tagChunks}
	var buffer []byte
	for {
		chunk, err := chunks.Next(buffer)
		if errors.Is(err, io.EOF) {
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
	whole.Sum(id[:0])
	if frame, err := b.frame(Blobs, id[:]); frame != nil || err != nil {
		return id, size, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stage(Blobs, id[:], list)
	return id, size, nil
}

// Blob returns content whole. The caller must not change it.
func (b *Batch) Blob(id content.ID) ([]byte, error) {
	var data []byte
	err := b.eachChunk(id, nil, func(chunk []byte) error {
		if data == nil {
			data = chunk[:len(chunk):len(chunk)]
		} else {
			data = append(data, chunk...)
		}
		return nil
	})
	return data, err
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// WriteBlob streams content to w. Each chunk is checked before it is written,
// and the whole at the end.
func (b *Batch) WriteBlob(w io.Writer, id content.ID) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	return b.eachChunk(id, buffers, func(chunk []byte) error {
		_, err := w.Write(chunk)
		return err
	})
}

func (b *Batch) eachChunk(id content.ID, buffers *scratch, visit func([]byte) error) error {
	frame, err := b.blobFrame(id)
	if err != nil {
		return err
	}
	if frame[0] != tagChunks {
		return b.visitChunk(id, frame, buffers, visit)
	}
	if (len(frame)-1)%len(id) != 0 {
		return Corrupt("the chunk list of content %s is malformed", id)
	}
	whole := content.NewHash()
	for part := range slices.Chunk(frame[1:], len(id)) {
		if frame, err = b.blobFrame(content.ID(part)); err != nil {
			return err
		}
		err = b.visitChunk(content.ID(part), frame, buffers, func(chunk []byte) error {
			whole.Write(chunk)
			return visit(chunk)
		})
		if err != nil {
			return err
		}
	}
	if content.ID(whole.Sum(nil)) != id {
		return Corrupt("content %s does not match its hash", id)
	}
	return nil
}

func (b *Batch) blobFrame(id content.ID) ([]byte, error) {
	frame, err := b.frame(Blobs, id[:])
	if frame == nil && err == nil {
		err = Corrupt("content %s is missing", id)
	}
	return frame, err
}

func (b *Batch) visitChunk(id content.ID, frame []byte, buffers *scratch, visit func([]byte) error) error {
	chunk, err := b.db.expand(frame, buffers)
	if err != nil {
		return err
	}
	if content.Sum(chunk) != id {
		return Corrupt("content %s does not match its hash", id)
	}
	return visit(chunk)
}

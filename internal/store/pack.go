package store

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// A pack is this header, then frames end to end. The tables say where each one is.
const packHeader = "oxy pack 1\n"

type packName [16]byte

// A place is a pack's name, and a frame's offset (8 bytes), length (4) and CRC-32 (4).
const placeSize = len(packName{}) + 16

// maxOpenPacks bounds the file descriptors that reading takes.
const maxOpenPacks = 64

type packs struct {
	dir   string
	mu    sync.Mutex
	files map[packName]*os.File
}

func (p *packs) path(name packName) string {
	return filepath.Join(p.dir, hex.EncodeToString(name[:])+".pack")
}

func (p *packs) file(name packName) (*os.File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if file := p.files[name]; file != nil {
		return file, nil
	}
	for other, file := range p.files {
		if len(p.files) < maxOpenPacks {
			break
		}
		_ = file.Close() // a reader that still has it opens it again
		delete(p.files, other)
	}
	file, err := os.Open(p.path(name))
	if err != nil {
		return nil, err
	}
	if p.files == nil {
		p.files = map[packName]*os.File{}
	}
	p.files[name] = file
	return file, nil
}

func (p *packs) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, file := range p.files {
		errs = append(errs, file.Close())
	}
	p.files = nil
	return errors.Join(errs...)
}

func (p *packs) read(place []byte, scratch *scratch) ([]byte, error) {
	if len(place) != placeSize {
		return nil, Corrupt("a place in a pack is malformed")
	}
	name, fields := packName(place), place[len(packName{}):]
	offset, length := int64(binary.BigEndian.Uint64(fields)), int(binary.BigEndian.Uint32(fields[8:]))
	var frame []byte
	if scratch == nil {
		frame = make([]byte, length)
	} else {
		scratch.frame = slices.Grow(scratch.frame[:0], length)
		frame = scratch.frame[:length]
	}
	err := os.ErrClosed
	for errors.Is(err, os.ErrClosed) {
		var file *os.File
		if file, err = p.file(name); err == nil {
			_, err = file.ReadAt(frame, offset)
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF):
		return nil, Corrupt("%s is missing or cut short", p.path(name))
	case err != nil:
		return nil, err
	case length == 0 || crc32.ChecksumIEEE(frame) != binary.BigEndian.Uint32(fields[12:]):
		return nil, Corrupt("%s fails its checksum at byte %d", p.path(name), offset)
	}
	return frame, nil
}

// A packWriter appends frames to a new pack. No table names the pack until it is synced.
type packWriter struct {
	name   packName
	file   *os.File
	buffer *bufio.Writer
	size   int64
}

func (p *packs) create() (*packWriter, error) {
	w := &packWriter{size: int64(len(packHeader))}
	rand.Read(w.name[:]) //nolint:errcheck // documented never to fail
	var err error
	if w.file, err = os.OpenFile(p.path(w.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return nil, err
	}
	w.buffer = bufio.NewWriterSize(w.file, 256<<10)
	_, err = w.buffer.WriteString(packHeader)
	return w, err
}

// add writes a frame, and returns the frame that points at it.
func (w *packWriter) add(frame []byte) ([]byte, error) {
	place := append(append(make([]byte, 0, 1+placeSize+checksumSize), tagPacked), w.name[:]...)
	place = binary.BigEndian.AppendUint64(place, uint64(w.size))
	place = binary.BigEndian.AppendUint32(place, uint32(len(frame)))
	place = binary.BigEndian.AppendUint32(place, crc32.ChecksumIEEE(frame))
	w.size += int64(len(frame))
	_, err := w.buffer.Write(frame)
	return place, err
}

func (w *packWriter) finish() error {
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(w.file.Name()))
}

func (w *packWriter) discard() {
	// What is left behind is only wasted space: nothing names it.
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

// SyncDir makes the names in a directory durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // directories cannot be synced there
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

package store

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A pack is this header, then frames end to end. The tables say where each one is.
const packHeader = "oxy pack 1\n"

const packSuffix = ".pack"

// A packName is random, but for its first byte, which is the pack's origin.
type packName [16]byte

const (
	fromBatch = iota
	fromCompaction
)

// A place says where a frame is. It is stored as a frame of its own.
type place struct {
	pack             packName
	offset           int64
	length, checksum uint32
}

const placeSize = 1 + len(packName{}) + 16

func (p place) frame() []byte {
	frame := append(append(make([]byte, 0, placeSize+checksumSize), tagPacked), p.pack[:]...)
	frame = binary.BigEndian.AppendUint64(frame, uint64(p.offset))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(frame, p.length), p.checksum)
}

func parsePlace(frame []byte) (place, error) {
	// An offset with its top bit set would be negative.
	if len(frame) != placeSize || frame[1+len(packName{})] >= 0x80 {
		return place{}, Corrupt("a place in a pack is malformed")
	}
	fields, order := frame[1+len(packName{}):], binary.BigEndian
	return place{packName(frame[1:]), int64(order.Uint64(fields)), order.Uint32(fields[8:]), order.Uint32(fields[12:])}, nil
}

// maxOpenPacks bounds the file descriptors that reading takes.
const maxOpenPacks = 64

type packs struct {
	dir   string
	mu    sync.Mutex
	files map[packName]*os.File
}

func (p *packs) path(name packName) string {
	return filepath.Join(p.dir, hex.EncodeToString(name[:])+packSuffix)
}

// list returns the paths of all packs.
func (p *packs) list() (paths []string, err error) {
	entries, err := os.ReadDir(p.dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == packSuffix {
			paths = append(paths, filepath.Join(p.dir, entry.Name()))
		}
	}
	return paths, err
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

// read returns the frame that a place's frame points at.
func (p *packs) read(pointer []byte, scratch *scratch) ([]byte, error) {
	at, err := parsePlace(pointer)
	if err != nil {
		return nil, err
	}
	name, offset, length := at.pack, at.offset, int(at.length)
	if length > 16<<20 { // too much to allocate on a place's word
		if info, err := os.Stat(p.path(name)); err != nil || info.Size()-offset < int64(length) {
			return nil, Corrupt("%s is missing or cut short", p.path(name))
		}
	}
	var frame []byte
	if scratch == nil {
		frame = make([]byte, length)
	} else {
		scratch.frame = slices.Grow(scratch.frame[:0], length)
		frame = scratch.frame[:length]
	}
	err = os.ErrClosed
	for errors.Is(err, os.ErrClosed) {
		var file *os.File
		if file, err = p.file(name); err == nil {
			_, err = file.ReadAt(frame, offset)
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, Corrupt("%w", err)
	case errors.Is(err, io.EOF):
		return nil, Corrupt("%s is cut short", p.path(name))
	case err != nil:
		return nil, err
	case length == 0 || crc32.ChecksumIEEE(frame) != at.checksum:
		return nil, Corrupt("%s fails its checksum at byte %d", p.path(name), offset)
	}
	return frame, nil
}

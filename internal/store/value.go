package store

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	bolt "go.etcd.io/bbolt"
)

// A frame is a tag and a payload. A sealed value is a frame, and the CRC-32
// of its table, its key and that frame.
const (
	tagRaw    = iota // the value itself
	tagS2            // the value as an S2 block
	tagPacked        // the place of a frame in a pack
	tagChunks        // the IDs of the blobs that make up a large blob
	tagZstd          // the value as a Zstandard frame
)

const checksumSize = 4

// maxFrame is the largest frame that the database or a pack can hold.
const maxFrame = bolt.MaxValueSize - checksumSize

// compress returns a frame with room for its checksum.
func compress(value []byte) []byte {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	return cloneFrame(buffers.compress(value))
}

func cloneFrame(frame []byte) []byte {
	return append(make([]byte, 0, len(frame)+checksumSize), frame...)
}

// compress returns a frame that is valid until the scratch space is used again.
func (s *scratch) compress(value []byte) []byte {
	const tooSmall = 256
	if len(value) > tooSmall && len(value) < maxFrame {
		size := 1 + s2.MaxEncodedLen(len(value))
		s.frame = slices.Grow(s.frame[:0], size)[:size]
		if n := len(s2.Encode(s.frame[1:], value)); n < len(value)-len(value)/8 {
			s.frame[0] = tagS2
			return s.frame[:1+n]
		}
	}
	s.frame = append(append(s.frame[:0], tagRaw), value...)
	return s.frame
}

func checksum(table Table, key, frame []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(table), crc32.IEEETable, key), crc32.IEEETable, frame)
}

func seal(table Table, key, frame []byte) []byte {
	return binary.BigEndian.AppendUint32(frame, checksum(table, key, frame))
}

// open returns the frame of a sealed value.
func open(table Table, key, sealed []byte) ([]byte, error) {
	n := len(sealed) - checksumSize
	if n < 1 || binary.BigEndian.Uint32(sealed[n:]) != checksum(table, key, sealed[:n]) {
		return nil, Corrupt("entry %x of table %s fails its checksum", key[:min(len(key), 64)], table)
	}
	return sealed[:n:n], nil
}

// claimedSize is how much room decompress would make for a frame.
func claimedSize(frame []byte) uint64 {
	var header zstd.Header
	switch {
	case frame[0] == tagS2:
		size, _ := binary.Uvarint(frame[1:])
		return size
	case frame[0] == tagZstd && header.Decode(frame[1:]) == nil:
		return header.FrameContentSize
	}
	return 0
}

// decompress returns the value in a frame. It reuses the scratch space, if there is one.
func decompress(frame []byte, scratch *scratch) (value []byte, err error) {
	decode := s2.Decode
	switch frame[0] {
	case tagRaw:
		return slices.Clip(frame[1:]), nil
	case tagZstd:
		decode = decodeZstd
	case tagS2:
	default:
		return nil, Corrupt("a value has the unknown form %d", frame[0])
	}
	if scratch != nil {
		value = scratch.value[:cap(scratch.value)]
	}
	if value, err = decode(value, frame[1:]); err != nil {
		return nil, Corrupt("a value does not decompress: %w", err)
	}
	if scratch != nil {
		scratch.value = value
	}
	return value, nil
}

// scratch holds buffers for values that are used once and then dropped.
type scratch struct{ frame, value []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

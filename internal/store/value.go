package store

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/s2"
)

// A frame is a tag and a payload. A sealed value is a frame, and the CRC-32
// of its key and that frame.
const (
	tagRaw    = iota // the value itself
	tagS2            // the value as an S2 block
	tagPacked        // the place of a frame in a pack
	tagChunks        // the IDs of the blobs that make up a large blob
)

const checksumSize = 4

func compress(value []byte) []byte {
	const tooSmall = 256
	if len(value) > tooSmall {
		frame := make([]byte, 1+s2.MaxEncodedLen(len(value)))
		if n := len(s2.Encode(frame[1:], value)); n < len(value)-len(value)/8 {
			frame[0] = tagS2
			return frame[:1+n]
		}
		return append(frame[:1], value...)
	}
	return append(make([]byte, 1, 1+len(value)+checksumSize), value...)
}

func checksum(key, frame []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, frame)
}

func seal(key, frame []byte) []byte {
	return binary.BigEndian.AppendUint32(frame, checksum(key, frame))
}

// open returns the frame of a sealed value.
func open(table Table, key, sealed []byte) ([]byte, error) {
	n := len(sealed) - checksumSize
	if n < 1 || binary.BigEndian.Uint32(sealed[n:]) != checksum(key, sealed[:n]) {
		return nil, Corrupt("entry %x of table %s fails its checksum", key, table)
	}
	return sealed[:n:n], nil
}

// unseal returns the value, which may share memory with sealed.
func (db *DB) unseal(table Table, key, sealed []byte) ([]byte, error) {
	frame, err := open(table, key, sealed)
	if err != nil {
		return nil, err
	}
	return db.expand(frame, nil)
}

// expand returns the value in a frame. It reuses the scratch space, if there is one.
func (db *DB) expand(frame []byte, scratch *scratch) (value []byte, err error) {
	if frame[0] == tagPacked {
		if frame, err = db.packs.read(frame[1:], scratch); err != nil {
			return nil, err
		}
	}
	switch frame[0] {
	case tagRaw:
		return frame[1:], nil
	case tagS2:
		if scratch != nil {
			value = scratch.value[:cap(scratch.value)]
		}
		if value, err = s2.Decode(value, frame[1:]); err != nil {
			return nil, Corrupt("a value does not decompress: %w", err)
		}
		if scratch != nil {
			scratch.value = value
		}
		return value, nil
	}
	return nil, Corrupt("a value has the unknown form %d", frame[0])
}

// scratch holds buffers for values that are used once and then dropped.
type scratch struct{ frame, value []byte }

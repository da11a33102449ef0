package store

import (
	"bytes"
	"hash/crc32"
	"os"
)

// No checksum covers the tables' roots and sequence numbers, or the free list,
// and damage to them can look sound and cost good data. They are known only
// after a commit, so a witness to them follows it, in the spare part of its
// header page. It is not synced: after a crash there may be none until the next commit.
//
// A witness is each table's header, a CRC-32 of the free list, and a CRC-32 of
// all that, started from the checksum of the commit's header.
type witness []byte

const (
	witnessOffset = 512 - pageHeaderSize // from the header; in a sector of its own
	witnessSize   = int(tableCount)*tableHeaderSize + 2*checksumSize
)

func (w witness) checksum(h header) uint32 {
	return crc32.Update(native.Uint32(h[checksumField:]), crc32.IEEETable, w[:witnessSize-checksumSize])
}

// findWitness returns nil unless the file has a witness to this header.
func findWitness(file []byte, h header) witness {
	w := witness(bytes.Clone(file[headerAt(h.transaction())+witnessOffset:][:witnessSize]))
	if native.Uint32(w[witnessSize-checksumSize:]) != w.checksum(h) {
		return nil
	}
	return w
}

func (w witness) disputesTable(table Table, header []byte) bool {
	return w != nil && !bytes.HasPrefix(w[int(table)*tableHeaderSize:], header[:tableHeaderSize])
}

func (w witness) disputesFreeList(free freeList) bool {
	return w != nil && native.Uint32(w[witnessSize-2*checksumSize:]) != crc32.ChecksumIEEE(free)
}

// writeWitness follows a commit, before any other.
func (s *snapshot) writeWitness(file *os.File) error {
	w := make(witness, 0, witnessSize)
	for table := range Tables {
		header, err := s.tableHeader(table)
		if err != nil {
			return err
		}
		w = append(w, header[:tableHeaderSize]...)
	}
	w = native.AppendUint32(w, crc32.ChecksumIEEE(s.free))
	w = native.AppendUint32(w, w.checksum(s.header))
	_, err := file.WriteAt(w, headerAt(s.header.transaction())+witnessOffset)
	return err
}

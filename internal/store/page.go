package store

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// bbolt trusts its file: a damaged page could send it round in a circle, to
// an old version of a table, or to free pages that are in use. So the store
// looks at pages before bbolt does, and for that knows their layout.
const (
	pageSize       = 4096 // fixed, so that the file is the same on every machine
	pageHeaderSize = 16
	elementSize    = 16
	firstDataPage  = 2

	branchPage   = 0x01
	leafPage     = 0x02
	freeListPage = 0x10
)

var native = binary.NativeEndian

// A page is a header, an array of elements, and their keys and values end to
// end. Its methods panic rather than read outside it; see guard.
type page []byte

func (p page) id() uint64   { return native.Uint64(p) }
func (p page) kind() uint16 { return native.Uint16(p[8:]) }
func (p page) count() int   { return int(native.Uint16(p[10:])) }

// span is how many pages of the file it takes.
func (p page) span() uint64 { return uint64(native.Uint32(p[12:])) + 1 }

func elementAt(i int) int { return pageHeaderSize + i*elementSize }

// bounds returns where an element's key starts, where its value starts, and where that ends.
func (p page) bounds(i int) (start, middle, end int) {
	fields := p[elementAt(i):elementAt(i+1)]
	if p.kind() == leafPage {
		fields, end = fields[4:], int(native.Uint32(fields[12:]))
	}
	start = elementAt(i) + int(native.Uint32(fields))
	middle = start + int(native.Uint32(fields[4:]))
	return start, middle, middle + end
}

func (p page) key(i int) []byte {
	start, middle, _ := p.bounds(i)
	return p[start:middle]
}

func (p page) value(i int) []byte {
	_, middle, end := p.bounds(i)
	return p[middle:end:end]
}

// holdsTable reports whether a leaf's value is a table's header.
func (p page) holdsTable(i int) bool { return native.Uint32(p[elementAt(i):]) != 0 }

func (p page) child(i int) uint64 { return native.Uint64(p[elementAt(i)+8:]) }

// search returns the last element whose key is not after key, or -1. It probes
// as bbolt does, so that damage misleads both or neither.
func (p page) search(key []byte) (i int, exact bool) {
	i = sort.Search(p.count(), func(i int) bool {
		order := bytes.Compare(p.key(i), key)
		exact = exact || order == 0
		return order >= 0
	})
	if exact {
		return i, bytes.Equal(p.key(i), key)
	}
	return i - 1, false
}

// isNode is a quick test that the page is part of a tree, and has as many elements as it says.
func (p page) isNode() bool {
	if p.count() == 0 {
		return p.kind() == leafPage && (len(p) < elementAt(1) || [elementSize]byte(p[elementAt(0):]) == [elementSize]byte{})
	}
	start, _, _ := p.bounds(0)
	return (p.kind() == leafPage || p.kind() == branchPage) && start == elementAt(p.count())
}

// isSound is the full test of a node: sorted entries that fill it without gaps.
func (p page) isSound() bool {
	filled := elementAt(p.count())
	var previous []byte
	for i := range p.count() {
		start, middle, end := p.bounds(i)
		if start != filled || end > len(p) || bytes.Compare(previous, p[start:middle]) >= 0 {
			return false
		}
		filled, previous = end, p[start:middle]
	}
	return len(p)-filled < pageSize
}

// A table's header is the ID of its root page, or zero if it is small, and its sequence number.
const tableHeaderSize = 16

// inlineTable returns the leaf that follows a small table's header, or nil.
func inlineTable(header []byte) (leaf page, ok bool) {
	leaf = header[tableHeaderSize:]
	if native.Uint64(header) != 0 {
		return nil, len(leaf) == 0
	}
	return leaf, leaf.kind() == leafPage && leaf.isNode()
}

// A freeList is the sorted IDs of the pages that are not in use.
type freeList []byte

func (f freeList) count() int      { return len(f) / 8 }
func (f freeList) at(i int) uint64 { return native.Uint64(f[i*8:]) }

func (f freeList) has(id uint64) bool {
	i := sort.Search(f.count(), func(i int) bool { return f.at(i) >= id })
	return i < f.count() && f.at(i) == id
}

// freeList returns what a free list's page holds.
func (p page) freeList() (_ freeList, ok bool) {
	const countFollows = 0xffff
	ids, count := p[pageHeaderSize:], uint64(p.count())
	if count == countFollows {
		ids, count = ids[8:], native.Uint64(ids)
	}
	// bbolt makes room for the list before it takes the list's own pages off it.
	if p.kind() != freeListPage || count > uint64(len(ids)/8) || uint64(len(ids)) > pageSize+8*(count+p.span()+1) {
		return nil, false
	}
	return freeList(ids[:count*8]), true
}

func damagedPage(id uint64) error { return Corrupt("page %d of %s is malformed", id, databaseFile) }

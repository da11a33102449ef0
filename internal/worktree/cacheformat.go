package worktree

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// The cache file never leaves its machine, so it is laid out for use in place:
//
//	file    = magic baselineID node count edit* crc32
//	node    = path flags stamp rulesKey count otherName* records names count node*
//	edit    = path stamp mode size id
//
// Numbers are 8 bytes in the machine's order. Strings, records and names have a
// length before them and padding after, up to a multiple of 8.
const (
	cacheMagic = 0x6f78_7973_7461_7401 // "oxystat" and the version
	wordSize   = 8
	recordSize = int(unsafe.Sizeof(record{}))
	maxDepth   = content.MaxPath / len("a/")
)

// flags lists the bits of a node's flags, lowest first.
func (n *node) flags() [4]*bool {
	return [...]*bool{&n.ignored, &n.listing.nested, &n.listing.hasIgnoreFile, &n.listing.hasAlias}
}

type encoder struct{ data []byte }

func (x *index) encode() []byte {
	size := 0
	x.root.each(func(n *node) { size += 16*wordSize + len(n.records)*recordSize + len(n.names) })
	e := encoder{make([]byte, 0, size+size/16)}
	e.word(cacheMagic)
	e.text(x.baselineID)
	e.node(x.root)
	e.word(uint64(len(x.edits)))
	for _, path := range slices.Sorted(maps.Keys(x.edits)) {
		edit := x.edits[path]
		e.text(path)
		e.stamp(edit.stamp)
		e.word(uint64(edit.file.Mode))
		e.word(uint64(edit.file.Size))
		e.bytes(edit.file.ID[:])
	}
	e.word(uint64(crc32.ChecksumIEEE(e.data)))
	return e.data
}

func (e *encoder) word(w uint64) { e.data = binary.NativeEndian.AppendUint64(e.data, w) }

func (e *encoder) bytes(b []byte) {
	e.word(uint64(len(b)))
	e.data = append(append(e.data, b...), make([]byte, -len(b)&(wordSize-1))...)
}

func (e *encoder) text(s string) { e.bytes([]byte(s)) }

func (e *encoder) stamp(s stamp) {
	for _, w := range [...]uint64{uint64(s.size), s.inode, uint64(s.mtime), uint64(s.ctime)} {
		e.word(w)
	}
}

func (e *encoder) node(n *node) {
	e.text(n.path)
	var flags uint64
	for bit, set := range n.flags() {
		if *set {
			flags |= 1 << bit
		}
	}
	e.word(flags)
	e.stamp(n.listing.stamp)
	e.word(n.listing.rulesKey)
	e.word(uint64(len(n.listing.others)))
	for _, name := range n.listing.others {
		e.text(name)
	}
	e.bytes(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(n.records))), len(n.records)*recordSize))
	e.bytes(n.names)
	e.word(uint64(len(n.children)))
	for _, child := range n.children {
		e.node(child)
	}
}

// A decoder that has failed yields zeros from then on.
type decoder struct {
	data   []byte
	failed bool
}

// decodeIndex returns an index that lives in data, or nil if data is no cache.
func decodeIndex(data []byte) *index {
	end := len(data) - wordSize
	if end < 0 || uintptr(unsafe.Pointer(&data[0]))%wordSize != 0 ||
		binary.NativeEndian.Uint64(data[end:]) != uint64(crc32.ChecksumIEEE(data[:end])) {
		return nil
	}
	d := decoder{data: data[:end]}
	d.require(d.word() == cacheMagic)
	x := &index{baselineID: d.text(), root: d.node(0), edits: make(map[string]sighting)}
	for range d.count() {
		path, edit := d.text(), sighting{stamp: d.stamp()}
		edit.file.Mode, edit.file.Size = content.Mode(d.word()), int64(d.word())
		copy(edit.file.ID[:], d.bytes())
		d.require(edit.file.Mode.IsFile() || edit.file.Mode == content.Symlink)
		x.edits[path] = edit
	}
	if d.failed || len(d.data) > 0 || x.root.path != "" {
		return nil
	}
	return x
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.data, d.failed = nil, true
	}
}

func (d *decoder) word() uint64 {
	if d.require(len(d.data) >= wordSize); d.failed {
		return 0
	}
	w := binary.NativeEndian.Uint64(d.data)
	d.data = d.data[wordSize:]
	return w
}

// count reads a number of things that take at least a byte each.
func (d *decoder) count() int {
	n := d.word()
	if d.require(n <= uint64(len(d.data))); d.failed {
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	padded := n + -n&(wordSize-1)
	if d.require(padded <= len(d.data)); d.failed || n == 0 {
		return nil
	}
	b := d.data[:n:n]
	d.data = d.data[padded:]
	return b
}

func (d *decoder) text() string { return string(d.bytes()) }

func (d *decoder) stamp() stamp {
	return stamp{size: int64(d.word()), inode: d.word(), mtime: int64(d.word()), ctime: int64(d.word())}
}

func (d *decoder) node(depth int) *node {
	d.require(depth <= maxDepth)
	n := &node{path: d.text()}
	flags := d.word()
	for bit, set := range n.flags() {
		*set = flags&(1<<bit) != 0
	}
	n.listing.stamp, n.listing.rulesKey = d.stamp(), d.word()
	for i := d.count(); i > 0 && !d.failed; i-- {
		name := d.text()
		d.require(isPlainName(name))
		n.listing.others = append(n.listing.others, name)
	}
	if raw := d.bytes(); len(raw) >= recordSize {
		n.records = unsafe.Slice((*record)(unsafe.Pointer(&raw[0])), len(raw)/recordSize)
	}
	n.names = d.bytes()
	d.require(n.recordsAreSound())
	for i := d.count(); i > 0 && !d.failed; i-- {
		child := d.node(depth + 1)
		dirPath, name := split(child.path)
		d.require(isPlainName(name) && dirPath == n.path && child.path[0] != '/')
		n.children = append(n.children, child)
	}
	return n
}

func isPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

// recordsAreSound reports whether each name can be handed to the kernel.
func (n *node) recordsAreSound() bool {
	for i := range n.records {
		r := &n.records[i]
		end := uint64(r.nameOffset) + uint64(r.nameLength)
		if end >= uint64(len(n.names)) || n.names[end] != 0 || r.mode > content.Submodule {
			return false
		}
	}
	return bytes.IndexByte(n.names, '/') < 0
}

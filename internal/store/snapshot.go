package store

import (
	"bytes"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// maxDepth is more than any tree has, since a branch has two children at least.
const maxDepth = 64

// A snapshot is the pages that a transaction started from.
type snapshot struct {
	file    []byte
	header  header // zero if later commits have replaced it
	witness witness
	free    freeList
	root    uint64 // of the tree that lists the tables
	// sound holds the pages that have passed the full test. If it is nil the
	// quick test will do, as it does for reading: each entry has a checksum.
	sound map[uint64]bool
}

func newSnapshot(tx *bolt.Tx) (*snapshot, error) {
	// The mapping stays where it is until the transaction ends.
	start := *(**byte)(unsafe.Pointer(&tx.DB().Info().Data))
	s := &snapshot{file: unsafe.Slice(start, tx.Size()), root: uint64(tx.Cursor().Bucket().Root())}
	transaction := uint64(tx.ID())
	if tx.Writable() {
		transaction, s.sound = transaction-1, map[uint64]bool{}
	}
	return s, guard(func() error {
		if h := header(s.file[headerAt(transaction):]); h.transaction() == transaction && h.isIntact() {
			s.header, s.witness = h, findWitness(s.file, h)
			if p := s.page(h.freeListID()); p != nil {
				s.free, _ = p.freeList() // reading can do without
			}
		}
		if tx.Writable() {
			return s.testFreeList()
		}
		return nil
	})
}

func (s *snapshot) testFreeList() error {
	if s.free == nil || s.witness.disputesFreeList(s.free) {
		return damagedPage(s.header.freeListID())
	}
	return nil
}

// page returns nil unless a page with this ID starts at its place.
func (s *snapshot) page(id uint64) page {
	pages := uint64(len(s.file)) / pageSize
	if id < firstDataPage || id >= pages {
		return nil
	}
	p := page(s.file[id*pageSize:])
	if p.id() != id || p.span() > pages-id {
		return nil
	}
	return p[: p.span()*pageSize : p.span()*pageSize]
}

func (s *snapshot) node(id uint64) (page, error) {
	p := s.page(id)
	if p == nil || !p.isNode() || s.free.has(id) && !s.witness.disputesFreeList(s.free) {
		return nil, damagedPage(id)
	}
	if s.sound != nil && !s.sound[id] {
		if !p.isSound() {
			return nil, damagedPage(id)
		}
		s.sound[id] = true
	}
	return p, nil
}

// child returns a page that a branch points at. It starts with the key that the branch says.
func (s *snapshot) child(branch page, i int) (page, error) {
	p, err := s.node(branch.child(i))
	if err == nil && (p.count() == 0 || !bytes.Equal(p.key(0), branch.key(i))) {
		return nil, damagedPage(branch.id())
	}
	return p, err
}

// tableHeader returns a table's header, with its leaf if that is inline.
func (s *snapshot) tableHeader(table Table) ([]byte, error) {
	root, err := s.node(s.root)
	if err != nil {
		return nil, err
	}
	name, t := []byte(table.String()), trail{snapshot: s}
	if err := t.descend(root, name); err != nil {
		return nil, err
	}
	i, found := t.leaf.search(name)
	if !found || !t.leaf.holdsTable(i) {
		return nil, Corrupt("table %s is missing", table)
	}
	if s.witness.disputesTable(table, t.leaf.value(i)) {
		return nil, damagedPage(t.leaf.id())
	}
	return t.leaf.value(i), nil
}

// table returns the root of a table's tree.
func (s *snapshot) table(table Table) (page, error) {
	header, err := s.tableHeader(table)
	if err != nil {
		return nil, err
	}
	leaf, ok := inlineTable(header)
	switch {
	case !ok || leaf != nil && s.sound != nil && !leaf.isSound():
		return nil, Corrupt("table %s is malformed", table)
	case leaf != nil:
		return leaf, nil
	}
	return s.node(native.Uint64(header))
}

// walk visits a page and all below it.
func (s *snapshot) walk(p page, depth int, visit func(page) error) error {
	if depth > maxDepth {
		return damagedPage(p.id())
	}
	err := visit(p)
	for i := 0; err == nil && p.kind() == branchPage && i < p.count(); i++ {
		var child page
		if child, err = s.child(p, i); err == nil {
			err = s.walk(child, depth+1, visit)
		}
	}
	return err
}

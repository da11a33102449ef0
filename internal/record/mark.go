package record

import (
	"sync"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// Marks are the records that garbage collection keeps. Adding is safe for concurrent use.
type Marks struct {
	store *Store

	mu sync.Mutex
	// records holds true for those that were added, and false for mere bases of deltas.
	records map[Ref]bool
	// Blobs are the bases of kept deltas.
	Blobs map[content.ID]bool
}

// NewMarks returns marks that keep nothing yet.
func (s *Store) NewMarks() *Marks {
	return &Marks{store: s, records: map[Ref]bool{}, Blobs: map[content.ID]bool{}}
}

// Keeps reports whether a key of store.Records is marked. No Add may be under way.
func (m *Marks) Keeps(key []byte) (kept bool) {
	if len(key) == len(Ref{}) {
		_, kept = m.records[Ref(key)]
	}
	return kept
}

// Add keeps a record, and what it takes to read it. If this is the
// first time, the caller must add whatever the record's value names.
func (m *Marks) Add(ref Ref) (first bool, err error) {
	if ref.IsZero() {
		return false, nil
	}
	m.mu.Lock()
	added, known := m.records[ref]
	m.records[ref] = true
	m.mu.Unlock()
	for !known {
		encoded, err := m.store.Get(store.Records, ref[:])
		if err != nil {
			return false, err
		}
		base, _, ok := cutBase(encoded)
		if !ok {
			return false, malformed(ref)
		}
		ref, known = base.Ref, m.addBase(base)
	}
	return !added, nil
}

// addBase reports whether there is nothing more to follow.
func (m *Marks) addBase(base Source) (known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if base.Ref.IsZero() {
		m.Blobs[base.Blob] = true
		return true
	}
	if _, known = m.records[base.Ref]; !known {
		m.records[base.Ref] = false
	}
	return known
}

// Flatten stores a record whole, unless it is quick to read already. Its name and its value stay the same.
func (s *Store) Flatten(ref Ref) error {
	const quick = 1 // deltas
	if ref.IsZero() {
		return nil
	}
	v, err := s.load(Source{Ref: ref})
	if err == nil && v.deltas > quick {
		s.Put(store.Records, ref[:], append([]byte{whole}, v.data...))
	}
	return err
}

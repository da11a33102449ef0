package history

import (
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// pageRows is how many changes one page of the table describes.
const pageRows = 256

// A page holds, for each change, varints: its Origin's place in Origins plus
// one (0 for no change), its time, its number of dependencies, and how far back each is.
type page struct {
	_       struct{} `cbor:",toarray"`
	Origins []Origin
	Rows    []byte
}

// An Origin is who recorded a change, and where.
type Origin struct {
	_              struct{} `cbor:",toarray"`
	Signer, Author identity.KeyID
	Session        string
}

func pageKey(first Number) []byte { return append([]byte{pageLookup}, first.key()...) }

func buildPage(tx *store.Tx, first Number) (*page, error) {
	p := &page{}
	for n := first; n < first+pageRows; n++ {
		var header Header
		if found, err := Load(tx, store.Changes, n.key(), &header); err != nil {
			return nil, err
		} else if !found {
			p.Rows = append(p.Rows, 0)
			continue
		}
		origin := Origin{Signer: header.Signer, Author: header.Author, Session: header.Session}
		i := slices.Index(p.Origins, origin)
		if i < 0 {
			i, p.Origins = len(p.Origins), append(p.Origins, origin)
		}
		for _, field := range [...]uint64{uint64(i + 1), uint64(header.Time), uint64(len(header.Deps))} {
			p.Rows = binary.AppendUvarint(p.Rows, field)
		}
		for _, dep := range header.Deps {
			p.Rows = binary.AppendUvarint(p.Rows, uint64(n-dep))
		}
	}
	return p, nil
}

// indexPageBefore stores the last page that was full at this count, unless that has been done.
func indexPageBefore(tx *store.Tx, count Number) error {
	if count+1 < pageRows {
		return nil
	}
	first := (count+1)/pageRows*pageRows - pageRows
	if data, err := tx.Get(store.Lookups, pageKey(first)); data != nil || err != nil {
		return err
	}
	return indexPage(tx, first)
}

func indexPage(tx *store.Tx, first Number) error {
	p, err := buildPage(tx, first)
	if err == nil {
		tx.Put(store.Lookups, pageKey(first), codec.Encode(p))
	}
	return err
}

// A Table describes all stored changes, by number, for queries.
type Table struct {
	Origins []Origin
	// Origin is a place in Origins, or -1 where there is no change.
	Origin []int32
	Time   []identity.Time
	deps   []uint32
	ends   []uint32
}

// Deps returns the numbers that a change depends on.
func (t *Table) Deps(n uint) []uint32 {
	if n == 0 || n >= uint(len(t.ends)) {
		return nil
	}
	return t.deps[t.ends[n-1]:t.ends[n]]
}

// Table loads the table.
func (h *History) Table() (t *Table, err error) {
	err = h.View(func(tx *store.Tx) error {
		count, err := Count(tx)
		size := int(count) + pageRows
		t = &Table{
			Origin: make([]int32, 0, size), Time: make([]identity.Time, 0, size),
			deps: make([]uint32, 0, 2*size), ends: make([]uint32, 0, size),
		}
		places := map[Origin]int32{}
		for first := Number(0); err == nil && first <= count; first += pageRows {
			var found bool
			p := &page{}
			if found, err = Load(tx, store.Lookups, pageKey(first), p); !found && err == nil {
				p, err = buildPage(tx, first)
			}
			if err == nil && !t.add(p, places) {
				err = store.Corrupt("the index of changes from %s is malformed", first)
			}
		}
		return err
	})
	return t, err
}

func (t *Table) add(p *page, places map[Origin]int32) (ok bool) {
	local := []int32{-1}
	for _, origin := range p.Origins {
		place, known := places[origin]
		if !known {
			place, t.Origins = int32(len(t.Origins)), append(t.Origins, origin)
			places[origin] = place
		}
		local = append(local, place)
	}
	rows, ok := p.Rows, true
	next := func() uint64 {
		x, n := binary.Uvarint(rows)
		if ok = ok && n > 0; ok {
			rows = rows[n:]
		}
		return x
	}
	for range pageRows {
		n, origin, time := uint64(len(t.ends)), next(), uint64(0)
		if origin >= uint64(len(local)) {
			return false
		}
		if origin > 0 {
			time = next()
			for left := next(); left > 0 && ok; left-- {
				back := next()
				ok = ok && back > 0 && back < n
				t.deps = append(t.deps, uint32(n-back))
			}
		}
		t.Origin, t.Time, t.ends = append(t.Origin, local[origin]), append(t.Time, identity.Time(time)), append(t.ends, uint32(len(t.deps)))
	}
	return ok
}

// Folding returns the set of changes that fold others.
func (h *History) Folding() (*bitset.BitSet, error) {
	set := &bitset.BitSet{}
	for _, c := range h.unsaved {
		if len(c.Folds) > 0 {
			set.Set(uint(c.Number))
		}
	}
	return set, h.View(func(tx *store.Tx) error {
		return tx.Keys(store.Lookups, []byte{foldLookup}, nil, func(key []byte) error {
			if len(key) == 5 {
				set.Set(uint(binary.BigEndian.Uint32(key[1:])))
			}
			return nil
		})
	})
}

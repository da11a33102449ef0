package history

import (
	"encoding/binary"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// pageRows is how many changes one page of a column describes. Only full pages are stored.
const pageRows = 256

// A column holds varints for each change number. Each is stored apart, since few queries need two.
type column byte

const (
	originColumn column = iota // the number of its Origin, or 0 for no change
	timeColumn
	depsColumn    // how many dependencies it has, and how far back each is
	lineageColumn // the parents of an imported commit
	columnCount
)

func (c column) key(first Number) []byte { return append([]byte{pageLookup, byte(c)}, first.key()...) }

// An Origin is who recorded a change, and where.
type Origin struct {
	_              struct{} `cbor:",toarray"`
	Signer, Author identity.KeyID
	Session        string
	// GitName and GitEmail are those of an imported commit's author.
	GitName, GitEmail string
}

// Origin returns who recorded the change, and where.
func (header *Header) Origin() Origin {
	o := Origin{Signer: header.Signer, Author: header.Author, Session: header.Session}
	if header.Git != nil {
		o.GitName, o.GitEmail = header.Git.Author.Name, header.Git.Author.Email
	}
	return o
}

// A pager makes pages from headers. It numbers each origin, from 1, once for the repository.
type pager struct {
	tx *store.Tx
	// recent holds headers that the transaction cannot read yet.
	recent        map[Number]*Header
	recentNumbers map[change.ID]Number
	origins       []Origin
	numbers       map[Origin]uint64
}

func (p *pager) loadOrigins() error {
	return Scan(p.tx, store.Lookups, []byte{originLookup}, func(_ string, o *Origin) { p.number(*o) })
}

func (p *pager) number(o Origin) uint64 {
	if p.numbers == nil {
		p.numbers = map[Origin]uint64{}
	}
	if p.numbers[o] == 0 {
		p.origins = append(p.origins, o)
		p.numbers[o] = uint64(len(p.origins))
	}
	return p.numbers[o]
}

// build returns a page of each column. No change has a number above count.
func (p *pager) build(first, count Number) (pages [columnCount][]byte, err error) {
	put := func(c column, x uint64) { pages[c] = binary.AppendUvarint(pages[c], x) }
	for n := first; n < first+pageRows; n++ {
		header, found := p.recent[n]
		if !found {
			header = &Header{}
		}
		if !found && n <= count {
			if found, err = findHeader(p.tx, n, header); err != nil {
				return pages, err
			}
		}
		var origin uint64
		if found {
			origin = p.number(header.Origin())
		}
		put(originColumn, origin)
		put(timeColumn, uint64(header.Written()))
		put(depsColumn, uint64(len(header.Deps)))
		for _, dep := range header.Deps {
			put(depsColumn, uint64(n-dep))
		}
		if pages[lineageColumn], err = p.appendLineage(pages[lineageColumn], n, header); err != nil {
			return pages, err
		}
	}
	return pages, nil
}

// index stores the pages that filled up as the count of changes rose.
func (p *pager) index(before, count Number) error {
	first := (before + 1) / pageRows * pageRows
	if first+pageRows > count+1 {
		return nil
	}
	if err := p.loadOrigins(); err != nil {
		return err
	}
	stored := len(p.origins)
	for ; first+pageRows <= count+1; first += pageRows {
		pages, err := p.build(first, count)
		if err != nil {
			return err
		}
		for c := range columnCount {
			p.tx.Put(store.Lookups, c.key(first), pages[c])
		}
	}
	for i := stored; i < len(p.origins); i++ {
		p.tx.Put(store.Lookups, binary.BigEndian.AppendUint32([]byte{originLookup}, uint32(i+1)), codec.Encode(&p.origins[i]))
	}
	return nil
}

// ReindexPages stores each full page of the columns.
func ReindexPages(tx *store.Tx) error {
	count, err := Count(tx)
	if err != nil {
		return err
	}
	return (&pager{tx: tx}).index(0, count)
}

// read visits each row of a column from number 0 on, after telling begin how many there are.
func (p *pager) read(c column, begin func(size int), visit func(n uint64, from *varints)) error {
	count, err := Count(p.tx)
	if err != nil {
		return err
	}
	last := count
	for n := range p.recent {
		last = max(last, n)
	}
	begin(int(last) + pageRows)
	for first := Number(0); first <= last; first += pageRows {
		var page varints
		if page.rest, err = p.tx.Get(store.Lookups, c.key(first)); err != nil {
			return err
		}
		if page.rest == nil {
			pages, err := p.build(first, count)
			if err != nil {
				return err
			}
			page.rest = pages[c]
		}
		for n := first; n < first+pageRows; n++ {
			visit(uint64(n), &page)
		}
		if page.malformed {
			return store.Corrupt("the index of changes from %s is malformed", first)
		}
	}
	return nil
}

// varints is a page that is being read.
type varints struct {
	rest      []byte
	malformed bool
}

// next returns a number that must not be above the limit.
func (v *varints) next(limit uint64) uint64 {
	x, size := binary.Uvarint(v.rest)
	if size <= 0 || x > limit {
		v.malformed = true
		return 0
	}
	v.rest = v.rest[size:]
	return x
}

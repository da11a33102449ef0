package history

import (
	"encoding/binary"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// appendLineage adds a row of lineageColumn: one more than the number of parents, the number of
// includes, and how far back each of them is. It is 0 where only the header can tell.
func (p *pager) appendLineage(page []byte, n Number, header *Header) ([]byte, error) {
	if !header.IsCommit() {
		return append(page, 0), nil
	}
	if p.recentNumbers == nil {
		p.recentNumbers = make(map[change.ID]Number, len(p.recent))
		for n, header := range p.recent {
			p.recentNumbers[header.ID] = n
		}
	}
	row := binary.AppendUvarint(page, uint64(len(header.Git.Parents))+1)
	row = binary.AppendUvarint(row, uint64(len(header.Git.Includes)))
	for _, ids := range [...][]change.ID{header.Git.Parents, header.Git.Includes} {
		for _, id := range ids {
			earlier, err := p.recentNumbers[id], error(nil)
			if earlier == 0 {
				earlier, err = numberOf(p.tx, id)
			}
			if earlier == 0 || earlier >= n {
				return append(page, 0), err
			}
			row = binary.AppendUvarint(row, uint64(n-earlier))
		}
	}
	return row, nil
}

// indexedLineage returns nil if the column does not have it.
func (h *History) indexedLineage(n Number) (*lineage, error) {
	first := n / pageRows * pageRows
	rows, known := h.lineagePages.Load(first)
	if !known {
		var err error
		if rows, err = h.readLineages(first); err != nil {
			return nil, err
		}
		h.lineagePages.Store(first, rows)
	}
	return rows.(*[pageRows]*lineage)[n-first], nil
}

func (h *History) readLineages(first Number) (*[pageRows]*lineage, error) {
	data, err := h.Get(store.Lookups, lineageColumn.key(first))
	rows, page := &[pageRows]*lineage{}, varints{rest: data}
	for i := 0; i < pageRows && data != nil; i++ {
		n := first + Number(i)
		if parents := int(page.next(change.MaxParents+1)) - 1; parents >= 0 {
			rows[i] = &lineage{make([]Number, parents+int(page.next(uint64(len(page.rest))))), parents}
			for j := range rows[i].numbers {
				rows[i].numbers[j] = n - Number(page.next(uint64(n)))
			}
		}
	}
	if page.malformed {
		return nil, store.Corrupt("the index of commits from %s is malformed", first)
	}
	return rows, err
}

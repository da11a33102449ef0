package btree

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"github.com/oxygen-vcs/oxy/internal/record"
)

// pageSize is the size in bytes past which a page splits. A page that shrinks
// is left small, until it is empty.
const pageSize = 2048

// Update returns the version with these items set; a nil value deletes. No
// key may be empty or occur twice. Update sorts the slice.
func (m Map) Update(updates []Item) (Map, error) {
	slices.SortFunc(updates, func(a, b Item) int { return bytes.Compare(a.Key, b.Key) })
	for i, update := range updates {
		if len(update.Key) == 0 || i > 0 && bytes.Equal(update.Key, updates[i-1].Key) {
			return m, fmt.Errorf("index key %q is empty or is set twice", update.Key)
		}
	}
	p, changed, err := m.rewrite(m.Root, updates)
	if err != nil || !changed {
		return m, err
	}
	for base := m.Root; len(p.items) > 1 || len(p.items) == 1 && p.height == 0; base = (record.Ref{}) {
		if p.items, err = m.save(p, base); err != nil {
			return m, err
		}
		p.height++
	}
	if m.Root = (record.Ref{}); len(p.items) == 1 {
		m.Root = record.Ref(p.items[0].Value)
	}
	return m, nil
}

// rewrite returns a page with the updates made, of any size and not yet saved.
func (m Map) rewrite(ref record.Ref, updates []Item) (_ page, changed bool, err error) {
	p, err := m.load(ref)
	if err != nil {
		return p, false, err
	}
	if p.height == 0 {
		p.items, changed = mergeItems(p.items, updates)
		return p, changed, nil
	}
	items := make([]Item, 0, len(p.items)+1)
	for i, child := range p.items {
		n := len(updates)
		if i+1 < len(p.items) {
			n = sort.Search(n, func(j int) bool { return bytes.Compare(updates[j].Key, p.items[i+1].Key) >= 0 })
		}
		replacement := p.items[i : i+1]
		if n > 0 {
			below, differs, err := m.rewrite(record.Ref(child.Value), updates[:n])
			if err == nil && differs {
				replacement, err = m.save(below, record.Ref(child.Value))
			}
			if err != nil {
				return p, false, err
			}
			changed, updates = changed || differs, updates[n:]
		}
		items = append(items, replacement...)
	}
	return page{p.height, items}, changed, nil
}

func mergeItems(old, updates []Item) (items []Item, changed bool) {
	items = make([]Item, 0, len(old)+len(updates))
	for _, update := range updates {
		for len(old) > 0 && bytes.Compare(old[0].Key, update.Key) < 0 {
			items, old = append(items, old[0]), old[1:]
		}
		var was []byte
		if len(old) > 0 && bytes.Equal(old[0].Key, update.Key) {
			was, old = old[0].Value, old[1:]
		}
		if update.Value != nil {
			items = append(items, update)
		}
		changed = changed || (was == nil) != (update.Value == nil) || !bytes.Equal(was, update.Value)
	}
	return append(items, old...), changed
}

// save writes a page as one or more of even size, and returns their parent's items.
func (m Map) save(p page, base record.Ref) ([]Item, error) {
	total := 0
	for _, item := range p.items {
		total += len(item.Key) + len(item.Value) + 2
	}
	target := total/(total/pageSize+1) + 1
	var parents []Item
	for items := p.items; len(items) > 0; base = (record.Ref{}) {
		data, first := append(make([]byte, 0, target+target/4), p.height), items[0].Key
		// Two items at the least, so that each level is smaller than the one below.
		for n := 0; len(items) > 0 && (n < 2 || len(data) <= target || total < pageSize); n, items = n+1, items[1:] {
			for _, field := range [...][]byte{items[0].Key, items[0].Value} {
				data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
			}
		}
		ref, err := m.Store.Write(data, record.Source{Ref: base})
		if err != nil {
			return nil, err
		}
		parents = append(parents, Item{first, ref[:]})
	}
	return parents, nil
}

// Package btree is a sorted map whose versions share what they have in
// common. An update costs the keys it touches, and comparing two versions
// costs their difference.
package btree

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A Map is one version. A zero Root is the empty map.
type Map struct {
	Store *record.Store
	Root  record.Ref
}

// An Item is a key and its value. Neither may be changed.
type Item struct{ Key, Value []byte }

// A page is a record: its height, then the length and bytes of each key and
// value. Above height 0, a value is the Ref of a page, and its key that page's first.
type page struct {
	height byte
	items  []Item
}

func (m Map) read(ref record.Ref) (height byte, items []byte, err error) {
	data, err := m.Store.Read(record.Source{Ref: ref})
	if err == nil && len(data) < 2 {
		err = malformed(ref)
	}
	if err != nil {
		return 0, nil, err
	}
	return data[0], data[1:], nil
}

func malformed(ref record.Ref) error { return store.Corrupt("index page %x is malformed", ref) }

// cutItem splits the first item off a page's bytes.
func cutItem(height byte, data []byte) (item Item, rest []byte, ok bool) {
	for _, field := range [...]*[]byte{&item.Key, &item.Value} {
		length, n := binary.Uvarint(data)
		if n <= 0 || length > uint64(len(data)-n) {
			return item, nil, false
		}
		end := n + int(length)
		*field, data = data[n:end:end], data[end:]
	}
	return item, data, height == 0 || len(item.Value) == len(record.Ref{})
}

func (m Map) load(ref record.Ref) (page, error) {
	if ref.IsZero() {
		return page{}, nil
	}
	height, data, err := m.read(ref)
	p := page{height, make([]Item, 0, 32)}
	for len(data) > 0 {
		item, rest, ok := cutItem(height, data)
		if !ok {
			return p, malformed(ref)
		}
		p.items, data = append(p.items, item), rest
	}
	return p, err
}

// Get returns the value of a key, or nil.
func (m Map) Get(key []byte) ([]byte, error) {
	for ref := m.Root; !ref.IsZero(); {
		height, data, err := m.read(ref)
		if err != nil {
			return nil, err
		}
		var last Item
		for len(data) > 0 {
			item, rest, ok := cutItem(height, data)
			if !ok {
				return nil, malformed(ref)
			}
			if bytes.Compare(item.Key, key) > 0 {
				break
			}
			last, data = item, rest
		}
		switch {
		case height > 0 && last.Value != nil:
			ref = record.Ref(last.Value)
		case bytes.Equal(last.Key, key):
			return last.Value, nil
		default:
			return nil, nil
		}
	}
	return nil, nil
}

// From yields the items in order, from the first whose key is not before key.
func (m Map) From(key []byte) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) { m.visit(m.Root, key, yield) }
}

// visit allocates nothing, since most callers want only an item or two.
func (m Map) visit(ref record.Ref, from []byte, yield func(Item, error) bool) bool {
	if ref.IsZero() {
		return true
	}
	height, data, err := m.read(ref)
	var before Item // the last page that begins before from
	for len(data) > 0 {
		item, rest, ok := cutItem(height, data)
		switch data = rest; {
		case !ok:
			err = malformed(ref)
		case from != nil && bytes.Compare(item.Key, from) < 0:
			before = item
		case height == 0 && !yield(item, nil), height > 0 && (!m.enter(before, from, yield) || !m.enter(item, nil, yield)):
			return false
		default:
			before, from = Item{}, nil
		}
	}
	if err != nil {
		yield(Item{}, err)
		return false
	}
	return height == 0 || m.enter(before, from, yield)
}

// enter visits the page that an item names, unless the item is zero.
func (m Map) enter(item Item, from []byte, yield func(Item, error) bool) bool {
	return item.Value == nil || m.visit(record.Ref(item.Value), from, yield)
}

// Prefix yields the items whose keys begin with prefix, in order.
func (m Map) Prefix(prefix []byte) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for item, err := range m.From(prefix) {
			if err == nil && !bytes.HasPrefix(item.Key, prefix) || !yield(item, err) {
				return
			}
		}
	}
}

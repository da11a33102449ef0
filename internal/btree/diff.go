package btree

import (
	"bytes"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/record"
)

// Diff visits, in order, each key whose value differs between two versions.
// A value that is missing is nil.
func Diff(before, after Map, visit func(key, was, is []byte) error) error {
	if before.Root == after.Root {
		return nil
	}
	a, b := frontier{m: before}, frontier{m: after}
	if err := a.open(before.Root); err != nil {
		return err
	}
	err := b.open(after.Root)
	for err == nil && (len(a.stack) > 0 || len(b.stack) > 0) {
		x, y := a.top(), b.top()
		order := bytes.Compare(x.Key, y.Key)
		if x.Key == nil || y.Key == nil {
			order = -order // the side that has run out sorts last
		}
		switch {
		case order == 0 && x.height == y.height && bytes.Equal(x.Value, y.Value):
			a.pop()
			b.pop()
		case x.height > 0 && (order < 0 || order == 0 && x.height >= y.height):
			err = a.open(record.Ref(a.pop()))
		case y.height > 0 && order >= 0:
			err = b.open(record.Ref(b.pop()))
		case order < 0:
			err = visit(x.Key, a.pop(), nil)
		case order > 0:
			err = visit(y.Key, nil, b.pop())
		default:
			err = visit(x.Key, a.pop(), b.pop())
		}
	}
	return err
}

// A frontier is what is left of a version: items and unopened pages, the first on top.
type frontier struct {
	m     Map
	stack []placedItem
}

type placedItem struct {
	Item
	height byte
}

func (f *frontier) open(ref record.Ref) error {
	p, err := f.m.load(ref)
	for _, item := range slices.Backward(p.items) {
		f.stack = append(f.stack, placedItem{item, p.height})
	}
	return err
}

func (f *frontier) top() placedItem {
	if len(f.stack) == 0 {
		return placedItem{}
	}
	return f.stack[len(f.stack)-1]
}

func (f *frontier) pop() []byte {
	value := f.top().Value
	f.stack = f.stack[:len(f.stack)-1]
	return value
}

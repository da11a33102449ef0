package btree

import "github.com/oxygen-vcs/oxy/internal/record"

// Mark keeps the map's pages. It reads no leaf, and no page that was marked before.
func (m Map) Mark(marks *record.Marks) error {
	if first, err := marks.Add(m.Root); !first {
		return err
	}
	p, err := m.load(m.Root)
	for i := 0; i < len(p.items) && p.height > 0 && err == nil; i++ {
		if child := record.Ref(p.items[i].Value); p.height == 1 {
			_, err = marks.Add(child)
		} else {
			err = Map{m.Store, child}.Mark(marks)
		}
	}
	return err
}

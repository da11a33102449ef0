package store

import "bytes"

// A trail leads from a table's root to a leaf. It goes ahead of bbolt's
// cursor, which then meets only pages that have been tested.
type trail struct {
	*snapshot
	branches []step
	leaf     page
}

type step struct {
	branch page
	index  int
}

func (t *trail) descend(p page, key []byte) (err error) {
	for p.kind() == branchPage {
		i, _ := p.search(key)
		if len(t.branches) > maxDepth || i >= 0 && bytes.Compare(p.key(i), key) > 0 {
			return damagedPage(p.id())
		}
		i = max(i, 0)
		t.branches = append(t.branches, step{p, i})
		if p, err = t.child(p, i); err != nil {
			return err
		}
	}
	t.leaf = p
	return nil
}

// pass moves on to the leaf that holds what follows key.
func (t *trail) pass(key []byte) error {
	for len(t.branches) > 0 && bytes.Compare(t.leaf.key(t.leaf.count()-1), key) <= 0 {
		last := &t.branches[len(t.branches)-1]
		if last.index++; last.index == last.branch.count() {
			t.branches = t.branches[:len(t.branches)-1]
			continue
		}
		p, err := t.child(last.branch, last.index)
		if err == nil {
			err = t.descend(p, nil)
		}
		if err == nil {
			err = t.testLeaf()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// testLeaf is for where the order of entries matters, which their checksums do not cover.
func (t *trail) testLeaf() error {
	if !t.leaf.isSound() {
		return damagedPage(t.leaf.id())
	}
	return nil
}

// confirmAbsence tests the entries on both sides of a key that the leaf
// lacks: one of them may be that key, or have misled the search.
func (t *trail) confirmAbsence(table Table, key []byte) error {
	at, found := t.leaf.search(key)
	if found {
		return nil
	}
	if err := t.testLeaf(); err != nil {
		return err
	}
	for i := max(at, 0); i < min(at+2, t.leaf.count()); i++ {
		if _, err := open(table, t.leaf.key(i), t.leaf.value(i)); err != nil {
			return err
		}
	}
	return nil
}

// prepare tests the pages that bbolt will rewrite for w.
func (t *trail) prepare(root page, w write) error {
	t.branches = t.branches[:0]
	if err := t.descend(root, w.key); err != nil {
		return err
	}
	if i, found := t.leaf.search(w.key); found && t.leaf.holdsTable(i) {
		return damagedPage(t.leaf.id())
	}
	if w.sealed == nil {
		if err := t.testSiblings(); err != nil {
			return err
		}
	}
	return t.pass(w.key)
}

// testSiblings tests the pages that a deletion may merge with those of the trail.
func (t *trail) testSiblings() error {
	for _, s := range t.branches {
		for i := max(s.index-1, 0); i < min(s.index+2, s.branch.count()); i++ {
			if _, err := t.child(s.branch, i); err != nil {
				return err
			}
		}
	}
	return nil
}

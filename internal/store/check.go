package store

import "context"

// Check tests the structure of the database file: each page is sound, and is
// either in one place of one table or free.
func (db *DB) Check(ctx context.Context) error {
	return db.View(ctx, func(tx *Tx) error { return guard(tx.pages.check) })
}

func (s *snapshot) check() error {
	return s.checkTrees(func(claim func(page) error) error {
		root, err := s.node(s.root)
		if err == nil {
			err = s.walk(root, 0, claim)
		}
		for table := Table(0); err == nil && table < tableCount; table++ {
			if root, err = s.table(table); err == nil {
				err = s.walk(root, 0, claim)
			}
		}
		return err
	})
}

// checkTrees requires that walk claims each page that is not free, once.
func (s *snapshot) checkTrees(walk func(claim func(page) error) error) error {
	s.sound = map[uint64]bool{}
	claimed := make([]bool, len(s.file)/pageSize)
	claim := func(first, span uint64) error {
		for id := first; id-first < span; id++ {
			if id >= uint64(len(claimed)) || claimed[id] {
				return damagedPage(id)
			}
			claimed[id] = true
		}
		return nil
	}
	claimPage := func(p page) error {
		if p.id() == 0 {
			return nil // an inline table
		}
		return claim(p.id(), p.span())
	}
	err := walk(claimPage)
	if err != nil || s.header == (header{}) {
		return err
	}
	if err := s.testFreeList(); err != nil {
		return err
	}
	err = claimPage(s.page(s.header.freeListID()))
	for i := 0; err == nil && i < s.free.count(); i++ {
		err = claim(s.free.at(i), 1)
	}
	for id := firstDataPage; err == nil && id < len(claimed); id++ {
		if !claimed[id] {
			err = Corrupt("page %d of %s is neither used nor free", id, databaseFile)
		}
	}
	return err
}

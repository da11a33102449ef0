package store

import (
	"errors"
	"os"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// PageSize is what a file for [CheckForeign] must be made with.
const PageSize = pageSize

// CheckForeign tests the pages of a bbolt file that is not a store's, and is open
// read-only, before bbolt reads any. Each must be sound, and be either in one place or free.
// visit gets each entry, with the names of the buckets around it.
func CheckForeign(db *bolt.DB, visit func(buckets [][]byte, key, value []byte) error) error {
	file, err := os.Open(db.Path())
	if err != nil {
		return err
	}
	defer file.Close()
	if err = inspect(file, writing); err == nil {
		err = db.View(func(tx *bolt.Tx) error {
			s, err := newSnapshot(tx)
			if err != nil {
				return err
			}
			return guard(func() error {
				return s.checkTrees(func(claim func(page) error) error { return s.walkBuckets(nil, nil, s.root, claim, visit) })
			})
		})
	}
	if errors.Is(err, ErrCorrupt) {
		return errors.New(strings.ReplaceAll(Problem(err), databaseFile, "the file"))
	}
	return err
}

// walkBuckets visits a bucket, which is inline or else has a root page, and all within it.
func (s *snapshot) walkBuckets(names [][]byte, inline page, root uint64, claim func(page) error, visit func([][]byte, []byte, []byte) error) (err error) {
	top := inline
	if inline == nil {
		if top, err = s.node(root); err != nil {
			return err
		}
	}
	return s.walk(top, len(names), func(p page) error {
		err := claim(p)
		for i := 0; err == nil && p.kind() == leafPage && i < p.count(); i++ {
			if !p.holdsTable(i) {
				err = visit(names, p.key(i), p.value(i))
			} else if leaf, ok := inlineTable(p.value(i)); !ok || !p.holdsOnlyTable(i) || leaf != nil && !leaf.isSound() {
				err = damagedPage(p.id())
			} else {
				err = s.walkBuckets(append(names, p.key(i)), leaf, native.Uint64(p.value(i)), claim, visit)
			}
		}
		return err
	})
}

// holdsOnlyTable reports whether a leaf's element has no other flag. bbolt looks at this one alone.
func (p page) holdsOnlyTable(i int) bool { return native.Uint32(p[elementAt(i):]) == 1 }

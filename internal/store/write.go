package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/oxygen-vcs/oxy/internal/parallel"
)

// changes is what a transaction's function asked for.
type changes struct {
	writes  []write
	cleared [tableCount]bool
	numbers [tableCount]uint64 // the last that Next returned, or zero
}

// A write puts a sealed value, or deletes the key when that is nil.
type write struct {
	table  Table
	key    []byte
	sealed []byte
}

func (tx *Tx) pending() *changes {
	if tx.changes == nil {
		tx.changes = new(changes)
	}
	return tx.changes
}

// Put sets a value. It keeps neither slice.
func (tx *Tx) Put(table Table, key, value []byte) {
	c := tx.pending()
	c.writes = append(c.writes, write{table, bytes.Clone(key), seal(table, key, compress(value))})
}

// PutMany is Put for n values, which it makes and compresses on all cores.
func (tx *Tx) PutMany(table Table, n int, entry func(i int) (key, value []byte)) {
	c := tx.pending()
	first := len(c.writes)
	c.writes = slices.Grow(c.writes, n)[:first+n]
	_ = parallel.For(context.Background(), n, func(i int) error { // nothing here fails
		key, value := entry(i)
		c.writes[first+i] = write{table, bytes.Clone(key), seal(table, key, compress(value))}
		return nil
	})
}

// Delete removes a value, if there is one.
func (tx *Tx) Delete(table Table, key []byte) {
	c := tx.pending()
	c.writes = append(c.writes, write{table: table, key: bytes.Clone(key)})
}

// Clear empties a table, before any of the transaction's writes. It does not start Next over.
func (tx *Tx) Clear(table Table) { tx.pending().cleared[table] = true }

// Next returns a number, from 1 up, that no commit has had for this table.
func (tx *Tx) Next(table Table) (uint64, error) {
	last, err := tx.sequence(table)
	if err != nil {
		return 0, err
	}
	tx.pending().numbers[table] = last + 1
	return last + 1, nil
}

func (tx *Tx) sequence(table Table) (last uint64, err error) {
	if tx.changes != nil && tx.changes.numbers[table] > 0 {
		return tx.changes.numbers[table], nil
	}
	err = guard(func() error {
		_, err := tx.pages.tableHeader(table)
		if err == nil {
			last = tx.bolt.Bucket([]byte(table.String())).Sequence()
		}
		return err
	})
	return last, err
}

// compareWrites orders writes by key: bbolt splits pages only at commit, so
// keys in random order would cost quadratic time.
func compareWrites(a, b write) int {
	return cmp.Or(cmp.Compare(a.table, b.table), bytes.Compare(a.key, b.key))
}

// rehearse finds what would make apply fail halfway, which would cost the
// others in a shared transaction their writes.
func (tx *Tx) rehearse(staged []write) error {
	for table := range Tables {
		if tx.pending().cleared[table] {
			t, err := tx.table(table)
			if err == nil {
				err = tx.pages.walk(t.root, 0, func(page) error { return nil })
			}
			if err != nil {
				return err
			}
		}
	}
	path := trail{snapshot: tx.pages}
	for _, writes := range [...][]write{staged, tx.changes.writes} {
		for _, w := range writes {
			if len(w.key) == 0 || len(w.key) > bolt.MaxKeySize || len(w.sealed) > bolt.MaxValueSize {
				return fmt.Errorf("table %s cannot hold a key of %d bytes with a value of %d", w.table, len(w.key), len(w.sealed))
			}
			t, err := tx.table(w.table)
			if err == nil {
				err = path.prepare(t.root, w)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// apply makes the changes, and before their writes the staged ones, which are sorted.
func (c *changes) apply(to *bolt.Tx, staged []write) error {
	for table := range Tables {
		if c.cleared[table] || c.numbers[table] > 0 {
			if err := c.reset(to, table); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(c.writes, compareWrites) // the last write to a key wins
	const bulk = 1000
	fill := func(table Table) float64 {
		if table.growsAtEnd() {
			return 1
		} else if len(staged)+len(c.writes) > bulk {
			return 0.8
		}
		return bolt.DefaultFillPercent
	}
	if err := putAll(to, staged, fill); err != nil {
		return err
	}
	return putAll(to, c.writes, fill)
}

// putAll makes sorted writes. fill says how full a table's pages are left when they split.
func putAll(to *bolt.Tx, writes []write, fill func(Table) float64) (err error) {
	var b *bolt.Bucket
	for i, w := range writes {
		if i == 0 || w.table != writes[i-1].table {
			b = to.Bucket([]byte(w.table.String()))
			b.FillPercent = fill(w.table)
		}
		if w.sealed == nil {
			err = b.Delete(w.key)
		} else {
			err = b.Put(w.key, w.sealed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reset empties a table if it was cleared, and sets its sequence number.
func (c *changes) reset(to *bolt.Tx, table Table) (err error) {
	name := []byte(table.String())
	b := to.Bucket(name)
	last := max(b.Sequence(), c.numbers[table])
	if c.cleared[table] {
		if err := to.DeleteBucket(name); err != nil {
			return err
		}
		if b, err = to.CreateBucket(name); err != nil {
			return err
		}
	}
	return b.SetSequence(last)
}

package store

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A Tx reads the tables and, in a Commit, writes them. Its writes take effect
// when the function that was given it returns nil, and its own reads do not see them.
type Tx struct {
	db      *DB
	bolt    *bolt.Tx
	buckets [tableCount]*bolt.Bucket
	writes  []write
	cleared []Table
}

// A write puts a sealed value, or deletes the key when that is nil.
type write struct {
	table  Table
	key    []byte
	sealed []byte
}

func (tx *Tx) bucket(table Table) (*bolt.Bucket, error) {
	if tx.buckets[table] == nil {
		if tx.buckets[table] = tx.bolt.Bucket([]byte(table.String())); tx.buckets[table] == nil {
			return nil, Corrupt("table %s is missing", table)
		}
	}
	return tx.buckets[table], nil
}

// sealed returns the stored form of a value. It is valid until the transaction ends.
func (tx *Tx) sealed(table Table, key []byte) ([]byte, error) {
	b, err := tx.bucket(table)
	if err != nil {
		return nil, err
	}
	return b.Get(key), nil
}

// Get returns a copy of the value, or nil if there is none.
func (tx *Tx) Get(table Table, key []byte) ([]byte, error) {
	sealed, err := tx.sealed(table, key)
	if sealed == nil {
		return nil, err
	}
	return tx.db.unseal(table, key, bytes.Clone(sealed))
}

// Stop ends a Scan or Keys early, without an error.
var Stop = errors.New("stop") //nolint:errname,revive,staticcheck // a signal, like fs.SkipAll

// Keys visits the keys that have the prefix, in order, from the first that is
// not before from. A key is valid only during the call.
func (tx *Tx) Keys(table Table, prefix, from []byte, visit func(key []byte) error) error {
	return tx.scan(table, prefix, from, func(key, _ []byte) error { return visit(key) })
}

// Scan is Keys with a copy of each value.
func (tx *Tx) Scan(table Table, prefix, from []byte, visit func(key, value []byte) error) error {
	return tx.scan(table, prefix, from, func(key, sealed []byte) error {
		value, err := tx.db.unseal(table, key, bytes.Clone(sealed))
		if err != nil {
			return err
		}
		return visit(key, value)
	})
}

func (tx *Tx) scan(table Table, prefix, from []byte, visit func(key, sealed []byte) error) error {
	b, err := tx.bucket(table)
	if err != nil {
		return err
	}
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	c := b.Cursor()
	for key, sealed := c.Seek(from); key != nil && bytes.HasPrefix(key, prefix); key, sealed = c.Next() {
		if err := visit(key, sealed); errors.Is(err, Stop) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Put sets a value.
func (tx *Tx) Put(table Table, key, value []byte) {
	tx.writes = append(tx.writes, write{table, key, seal(key, compress(value))})
}

// Delete removes a value, if there is one.
func (tx *Tx) Delete(table Table, key []byte) {
	tx.writes = append(tx.writes, write{table: table, key: key})
}

// Clear empties a table, before any of the transaction's writes.
func (tx *Tx) Clear(table Table) { tx.cleared = append(tx.cleared, table) }

// Next returns a number, from 1 up, that it has never returned for this table.
func (tx *Tx) Next(table Table) (uint64, error) {
	b, err := tx.bucket(table)
	if err != nil {
		return 0, err
	}
	return b.NextSequence()
}

// sortWrites orders writes by key: bbolt splits pages only at commit, so keys
// in random order would cost quadratic time.
func sortWrites(writes []write) {
	slices.SortStableFunc(writes, func(a, b write) int {
		return cmp.Or(cmp.Compare(a.table, b.table), bytes.Compare(a.key, b.key))
	})
}

func (tx *Tx) apply(staged []write) error {
	for _, table := range tx.cleared {
		name := []byte(table.String())
		if err := tx.bolt.DeleteBucket(name); err != nil {
			return err
		}
		var err error
		if tx.buckets[table], err = tx.bolt.CreateBucket(name); err != nil {
			return err
		}
	}
	sortWrites(tx.writes)
	const bulk = 1000
	for _, writes := range [...][]write{staged, tx.writes} {
		for _, w := range writes {
			b, err := tx.bucket(w.table)
			if err != nil {
				return err
			}
			if w.table.growsAtEnd() {
				b.FillPercent = 1
			} else if len(writes) > bulk {
				b.FillPercent = 0.8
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
	}
	return nil
}

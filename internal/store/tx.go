package store

import (
	"bytes"
	"errors"

	bolt "go.etcd.io/bbolt"
)

// A Tx reads the tables and, in a Commit, writes them. Its writes take effect
// when the function that was given it returns nil, and its own reads do not see them.
type Tx struct {
	db      *DB
	bolt    *bolt.Tx
	pages   *snapshot
	tables  map[Table]openTable
	changes *changes // nil until it writes
}

type openTable struct {
	root   page
	bucket *bolt.Bucket
}

func (tx *Tx) table(table Table) (t openTable, err error) {
	if t = tx.tables[table]; t.bucket != nil {
		return t, nil
	}
	if t.root, err = tx.pages.table(table); err != nil {
		return t, err
	}
	if t.bucket = tx.bolt.Bucket([]byte(table.String())); t.bucket == nil {
		return t, Corrupt("table %s is missing", table)
	}
	if tx.tables == nil {
		tx.tables = map[Table]openTable{}
	}
	tx.tables[table] = t
	return t, nil
}

// approach tests the pages that bbolt will read in search of key.
func (tx *Tx) approach(table Table, key []byte) (*bolt.Bucket, trail, error) {
	path := trail{snapshot: tx.pages}
	t, err := tx.table(table)
	if err == nil {
		err = path.descend(t.root, key)
	}
	if err == nil {
		err = path.confirmAbsence(table, key)
	}
	if err == nil {
		err = path.pass(key)
	}
	return t.bucket, path, err
}

// frame returns a copy of what the table holds for a key, or nil.
func (tx *Tx) frame(table Table, key []byte) (frame []byte, err error) {
	err = guard(func() error {
		b, _, err := tx.approach(table, key)
		if err != nil {
			return err
		}
		// Unlike Get, a cursor also finds an entry whose flags are damaged.
		if found, sealed := b.Cursor().Seek(key); found != nil && bytes.Equal(found, key) {
			frame, err = open(table, key, sealed)
			frame = bytes.Clone(frame)
		}
		return err
	})
	return frame, err
}

// Get returns a copy of the value, or nil if there is none.
func (tx *Tx) Get(table Table, key []byte) ([]byte, error) {
	frame, err := tx.frame(table, key)
	if frame == nil {
		return nil, err
	}
	return tx.expand(frame)
}

// expand returns the value, which may share memory with the frame.
func (tx *Tx) expand(frame []byte) (_ []byte, err error) {
	if frame[0] == tagPacked {
		if frame, err = tx.db.packs.read(frame, nil); err != nil {
			return nil, err
		}
	}
	return decompress(frame, nil)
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
	return tx.scan(table, prefix, from, func(key, frame []byte) error {
		value, err := tx.expand(bytes.Clone(frame))
		if err != nil {
			return err
		}
		return visit(key, value)
	})
}

// scan visits keys and frames that are valid until the transaction ends.
func (tx *Tx) scan(table Table, prefix, from []byte, visit func(key, frame []byte) error) error {
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	var (
		cursor     *bolt.Cursor
		path       trail
		key, frame []byte
	)
	advance := func() (err error) {
		if cursor == nil {
			var b *bolt.Bucket
			if b, path, err = tx.approach(table, from); err != nil {
				return err
			}
			if err = path.testLeaf(); err != nil {
				return err
			}
			cursor = b.Cursor()
			key, frame = cursor.Seek(from)
		} else {
			if err = path.pass(key); err != nil {
				return err
			}
			key, frame = cursor.Next()
		}
		if key != nil {
			// Even a key past the prefix is tested: damage may have put it there.
			frame, err = open(table, key, frame)
		}
		return err
	}
	for {
		if err := guard(advance); err != nil || key == nil || !bytes.HasPrefix(key, prefix) {
			return err
		}
		if err := visit(key, frame); errors.Is(err, Stop) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

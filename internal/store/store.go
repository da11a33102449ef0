// Package store keeps a repository's tables in bbolt and its bulk content in
// pack files. It knows nothing of what the values mean.
//
// The invariants, from which the write order follows:
//   - A value is whole or absent: one Commit is one synced transaction.
//   - No value points at bytes that a crash could take back: a pack, and its
//     name in the directory, are synced before the transaction that names it.
//   - Damage is never read as data: each value has a checksum over its key and bytes.
//   - Nobody waits on an idle process: the database is open only during use.
package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
)

// A Table is a sorted map from keys to values.
type Table uint8

// The tables. Those from ChangeNumbers on are indexes, which can be derived again.
const (
	Meta Table = iota
	Blobs
	Changes
	Objects
	States
	Bookmarks
	Workspaces
	Operations
	Dropped
	ChangeNumbers
	Lookups
	Trees
	Records
	tableCount
)

var tableNames = [tableCount]string{
	"meta", "blobs", "changes", "objects", "states", "bookmarks", "workspaces", "operations", "dropped",
	"change-numbers", "lookups", "trees", "records",
}

func (t Table) String() string { return tableNames[t] }

// IsIndex reports whether the table holds only what can be derived again.
func (t Table) IsIndex() bool { return t >= ChangeNumbers }

// Tables lists them all.
func Tables(yield func(Table) bool) {
	for t := range tableCount {
		if !yield(t) {
			return
		}
	}
}

// growsAtEnd reports whether new keys sort last, so that pages may be filled up.
func (t Table) growsAtEnd() bool {
	return t == Changes || t == States || t == Operations || t == Trees || t == Records
}

// ErrCorrupt marks stored data that is damaged or missing.
var ErrCorrupt = errors.New("the repository is damaged")

// Corrupt returns an ErrCorrupt that says what is wrong.
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w; run `oxy fsck`", ErrCorrupt, fmt.Errorf(format, args...))
}

const (
	databaseFile = "store.db"
	packDir      = "packs"
)

// A DB is a store in a directory. It is safe for concurrent use, and any
// number of processes may have the same store open.
type DB struct {
	gate  gate
	queue queue
	packs packs
}

// Open returns the store in dir. It touches nothing until the first read.
func Open(dir string) *DB {
	return &DB{gate: gate{dir: dir}, packs: packs{dir: filepath.Join(dir, packDir)}}
}

// Create makes an empty store in an existing directory. Nothing of it is
// durable before the first Commit.
func Create(dir string) (*DB, error) {
	if err := os.Mkdir(filepath.Join(dir, packDir), 0o777); err != nil {
		return nil, err
	}
	// A fixed page size makes the file the same on every machine.
	db, err := bolt.Open(filepath.Join(dir, databaseFile), 0o666, &bolt.Options{PageSize: 4096, NoSync: true, NoGrowSync: true})
	if err != nil {
		return nil, err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range tableNames {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return nil
	})
	return Open(dir), errors.Join(err, db.Close())
}

// Close lets go of all files. The DB may still be used, and opens them again.
func (db *DB) Close() error {
	db.gate.yield()
	return db.packs.close()
}

// View runs fn on one consistent picture of the tables. It holds up other
// processes' writes, so fn must be brief; and it must read through tx alone.
func (db *DB) View(ctx context.Context, fn func(tx *Tx) error) error {
	handle, err := db.gate.acquire(ctx, reading)
	if err != nil {
		return err
	}
	defer db.gate.release()
	return guard(func() error {
		return handle.View(func(tx *bolt.Tx) error { return fn(&Tx{db: db, bolt: tx}) })
	})
}

// Check tests the structure of the database file.
func (db *DB) Check(ctx context.Context) error {
	return db.View(ctx, func(tx *Tx) error {
		// bbolt's check runs in a goroutine of its own, where a fault could
		// not be caught. So visit every page here first.
		for table := range Tables {
			b, err := tx.bucket(table)
			if err != nil {
				return err
			}
			b.Stats()
		}
		var problems []error
		for err := range tx.bolt.Check() {
			problems = append(problems, Corrupt("%s: %w", databaseFile, err))
		}
		return errors.Join(problems...)
	})
}

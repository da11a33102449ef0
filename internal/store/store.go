// Package store keeps a repository's tables in bbolt and its bulk content in
// pack files. It knows nothing of what the values mean.
//
// The invariants, from which the write order follows:
//   - A value is whole or absent: one Commit is one synced transaction.
//   - No value points at bytes that a crash could take back: a pack, and its
//     name in the directory, are synced before the transaction that names it.
//   - Damage is never read as data: each value has a checksum over its table,
//     key and bytes, and the pages that lead to it are tested on the way.
//   - Nobody waits on an idle process: the database is open only during use.
package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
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
	return fmt.Errorf("%w: %w"+fsckHint, ErrCorrupt, fmt.Errorf(format, args...))
}

const fsckHint = "; run `oxy fsck`"

// Problem returns the text of an error without what Corrupt adds to it.
func Problem(err error) string {
	return strings.NewReplacer(ErrCorrupt.Error()+": ", "", fsckHint, "").Replace(err.Error())
}

const (
	databaseFile  = "store.db"
	draftFile     = "store.db.new"
	queueLockFile = "queue.lock"
	storeLockFile = "store.lock"
	packDir       = "packs"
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

// Create makes an empty store in an existing directory, and syncs that directory.
func Create(dir string) (*DB, error) {
	if err := os.Mkdir(filepath.Join(dir, packDir), 0o777); err != nil {
		return nil, err
	}
	handle, err := createDatabase(filepath.Join(dir, databaseFile))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(handle.Sync(), handle.Close(), atomicfile.SyncDir(dir)); err != nil {
		return nil, err
	}
	return Open(dir), nil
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
	return db.view(handle, func(tx *Tx) error {
		err := fn(tx)
		if err == nil && tx.changes != nil {
			return errors.New("a view of the store cannot write")
		}
		return err
	})
}

// Paths returns all that a transaction writes in a store's directory.
func Paths(dir string) (database, packs string) {
	return filepath.Join(dir, databaseFile), filepath.Join(dir, packDir)
}

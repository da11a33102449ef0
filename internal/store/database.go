package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/oxygen-vcs/oxy/internal/lock"
)

// growth is the step by which the file grows.
const growth = 256 << 10

type access int

const (
	reading access = iota
	writing
)

// A database is the open file, and the lock that allows it to be open.
type database struct {
	bolt   *bolt.DB
	lock   *lock.Lock
	access access
}

// takeTurn waits for the store's lock.
func takeTurn(ctx context.Context, dir string, kind lock.Kind) (*lock.Lock, error) {
	// File locks are not fair. Whoever waits holds the queue, so a process
	// that has just had its turn cannot take the next one too.
	queue, err := lock.Acquire(ctx, filepath.Join(dir, queueLockFile), lock.Exclusive)
	if err != nil {
		return nil, err
	}
	defer queue.Release()
	return lock.Acquire(ctx, filepath.Join(dir, storeLockFile), kind)
}

func openDatabase(ctx context.Context, dir string, need access) (*database, error) {
	kind := lock.Shared
	if need == writing {
		kind = lock.Exclusive
	}
	held, err := takeTurn(ctx, dir, kind)
	// A reader that may not make the lock files has bbolt's own lock to rely on.
	if err != nil && (need == writing || !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS)) {
		return nil, err
	}
	handle, err := openBolt(dir, need)
	if err != nil {
		held.Release()
		return nil, err
	}
	return &database{handle, held, need}, nil
}

func (d *database) close() {
	_ = d.bolt.Close() // every write was synced by its transaction
	d.lock.Release()
}

func openBolt(dir string, need access) (*bolt.DB, error) {
	handle, err := bolt.Open(filepath.Join(dir, databaseFile), 0, &bolt.Options{
		ReadOnly: need == reading, PageSize: pageSize, NoStatistics: true,
		OpenFile: func(name string, flag int, _ os.FileMode) (*os.File, error) {
			// bbolt would take a lost file for a new database.
			file, err := os.OpenFile(name, flag&^os.O_CREATE, 0)
			if errors.Is(err, fs.ErrNotExist) {
				return nil, Corrupt("%w", err)
			} else if err != nil {
				return nil, err
			}
			return file, inspect(file, need) // bbolt closes it on failure
		},
	})
	if err == nil {
		handle.AllocSize = growth
	}
	return handle, err
}

// createBolt makes a database file with empty tables. Nothing in it is durable before Sync.
func createBolt(path string) (*bolt.DB, error) {
	handle, err := bolt.Open(path, 0o666, &bolt.Options{PageSize: pageSize, NoSync: true, NoGrowSync: true, NoStatistics: true})
	if err != nil {
		return nil, err
	}
	err = handle.Update(func(tx *bolt.Tx) error {
		for _, name := range tableNames {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return handle, nil
}

// view runs fn in a transaction that only reads the file.
func (db *DB) view(handle *bolt.DB, fn func(*Tx) error) error {
	return handle.View(func(shared *bolt.Tx) error {
		pages, err := newSnapshot(shared)
		if err != nil {
			return err
		}
		return fn(&Tx{db: db, bolt: shared, pages: pages})
	})
}

// guard turns the panics and memory faults that a damaged file causes into
// errors. fn must not call code from outside the package, whose panics are not damage.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = Corrupt("%s: %s", databaseFile, fmt.Sprint(cause))
		}
	}()
	return fn()
}

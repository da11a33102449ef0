package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/oxygen-vcs/oxy/internal/errkind"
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
	*bolt.DB
	file *os.File // bbolt's own, which it closes
	lock *lock.Lock

	// spare holds transactions for the next views. Only a read-only database,
	// which cannot change while it is open, has any.
	mu    sync.Mutex
	spare []*Tx
}

// takeTurn waits for the store's lock.
func takeTurn(ctx context.Context, dir string, kind lock.Kind) (*lock.Lock, error) {
	// File locks are not fair. Whoever waits holds the queue, so a process
	// that has just had its turn cannot take the next one too.
	queue, err := lock.Acquire(ctx, filepath.Join(dir, queueLockFile), lock.Exclusive)
	if err != nil {
		return nil, ExplainAbsence(dir, err)
	}
	defer queue.Release()
	return lock.Acquire(ctx, filepath.Join(dir, storeLockFile), kind)
}

// ExplainAbsence replaces the error of a file in a store's directory, if all of that is gone.
func ExplainAbsence(dir string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if _, gone := os.Stat(dir); errors.Is(gone, fs.ErrNotExist) {
			return errkind.New(errkind.NoRepository, "the repository has been deleted or moved: %w", gone)
		}
	}
	return err
}

// nobodyWaits reports whether the queue for the store's lock is empty.
func nobodyWaits(dir string) bool {
	queue, _ := lock.Try(filepath.Join(dir, queueLockFile), lock.Exclusive) // in doubt, somebody does
	queue.Release()
	return queue != nil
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
	handle, err := openUnlocked(dir, need)
	if err != nil {
		held.Release()
		return nil, err
	}
	handle.lock = held
	return handle, nil
}

func (d *database) close() {
	for _, tx := range d.spare {
		_ = tx.bolt.Rollback()
	}
	_ = d.Close() // every write was synced by its transaction
	d.lock.Release()
}

func openUnlocked(dir string, need access) (*database, error) {
	return openBolt(filepath.Join(dir, databaseFile), bolt.Options{ReadOnly: need == reading}, func(path string, flag int) (*os.File, error) {
		// bbolt would take a lost file for a new database.
		file, err := os.OpenFile(path, flag&^os.O_CREATE, 0)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, Corrupt("%w", err)
		} else if err != nil {
			return nil, err
		}
		return file, inspect(file, need) // bbolt closes it on failure
	})
}

func openBolt(path string, options bolt.Options, open func(path string, flag int) (*os.File, error)) (*database, error) {
	d := new(database)
	options.PageSize, options.NoStatistics = pageSize, true
	// Each time that bbolt widens its mapping, it copies all that the transaction holds. On Windows the file would grow with it.
	if !options.ReadOnly && runtime.GOOS != "windows" {
		options.InitialMmapSize = 64 << 20
	}
	options.OpenFile = func(path string, flag int, _ os.FileMode) (_ *os.File, err error) {
		d.file, err = open(path, flag)
		return d.file, err
	}
	var err error
	if d.DB, err = bolt.Open(path, 0, &options); err != nil {
		return nil, err
	}
	d.AllocSize = growth
	if info, err := d.file.Stat(); err == nil {
		d.AllocSize = int(min(info.Size()/2, growth)) // a small store stays small
	}
	return d, nil
}

// createDatabase makes a file with empty tables. Nothing in it is durable before Sync.
func createDatabase(path string) (*database, error) {
	handle, err := openBolt(path, bolt.Options{NoSync: true, NoGrowSync: true}, func(path string, flag int) (*os.File, error) {
		return os.OpenFile(path, flag|os.O_EXCL, 0o666)
	})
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

// commit makes a transaction durable.
func (d *database) commit(tx *bolt.Tx) error {
	before, err := d.file.Stat()
	if err != nil {
		return err
	}
	if err := guard(tx.Commit); err != nil {
		return fmt.Errorf("%w: %w", errUnsure, err)
	}
	// The commit stands even if the rest fails.
	_ = d.withLatest(func(s *snapshot) error {
		return errors.Join(s.writeWitness(d.file), fillGrowth(d.file, before.Size(), int64(len(s.file))))
	})
	return nil
}

// fillGrowth writes zeros over the hole that growing leaves at the end of the
// file. Otherwise nearly every commit would have to allocate blocks, and sync that too.
func fillGrowth(file *os.File, before, used int64) error {
	after, err := file.Stat()
	if err != nil || after.Size() == before {
		return err
	}
	_, err = file.WriteAt(make([]byte, min(after.Size()-used, growth+pageSize)), used)
	return err
}

// withLatest runs fn on the pages of the last commit.
func (d *database) withLatest(fn func(*snapshot) error) error {
	return d.View(func(tx *bolt.Tx) error {
		s, err := newSnapshot(tx)
		if err != nil {
			return err
		}
		return guard(func() error { return fn(s) })
	})
}

// view runs fn in a transaction that only reads the file.
func (db *DB) view(handle *database, fn func(*Tx) error) (err error) {
	tx := handle.takeSpare()
	if tx == nil {
		tx = &Tx{db: db}
		if tx.bolt, err = handle.Begin(false); err != nil {
			return err
		}
	}
	reusable := false
	defer func() { handle.finish(tx, reusable) }()
	if tx.pages == nil {
		if tx.pages, err = newSnapshot(tx.bolt); err != nil {
			return err
		}
	}
	err = fn(tx)
	reusable = err == nil && tx.changes == nil && handle.IsReadOnly()
	return err
}

func (d *database) takeSpare() (tx *Tx) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.spare) - 1; last >= 0 {
		tx, d.spare = d.spare[last], d.spare[:last]
	}
	return tx
}

func (d *database) finish(tx *Tx, reusable bool) {
	if !reusable {
		_ = tx.bolt.Rollback() // it wrote nothing
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spare = append(d.spare, tx)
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

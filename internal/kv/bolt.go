package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// The bucket's name is the layout's version.
const boltBucket = "oxy/hub/v1"

// bbolt rewrites a whole leaf, which has up to four neighbours however large
// they are. So a value above this size lies alone, in a bucket under its key.
const (
	maxShared = 4 << 10
	aloneKey  = "v"
)

// OpenFile opens the database in a bbolt file, and makes the file and its
// directories if need be. Only one process can have it open.
func OpenFile(path string) (*DB, error) {
	if err := atomicfile.MakeDir(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	options := &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType, PageSize: store.PageSize}
	if runtime.GOOS != "windows" { // which would grow the file to this size
		options.InitialMmapSize = 1 << 30 // mapping it anew stops all readers
	}
	var file *bbolt.DB
	err := checkFile(path)
	if err == nil {
		file, err = bbolt.Open(path, 0o600, options)
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another process has %s open: stop it, or use PostgreSQL to run several", path)
	} else if err != nil {
		return nil, fmt.Errorf("opening the database %s: %w", path, err)
	}
	e := &boltEngine{file: file}
	if err := errors.Join(file.Update(e.prepare), atomicfile.SyncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database %s: %w", path, err), file.Close())
	}
	e.settled.L = &e.mu
	return New(e), nil
}

// bbolt shows a commit before its last sync has ended. Nobody may act on what a
// power cut could still take back, so a transaction that sees one waits for it.
type boltEngine struct {
	file *bbolt.DB

	mu      sync.Mutex
	settled sync.Cond
	synced  int   // the ID of the last commit that is on the disk
	broken  error // of a commit that shows, and may not be on the disk
}

func (e *boltEngine) prepare(tx *bbolt.Tx) error {
	if first, _ := tx.Cursor().First(); first != nil && string(first) != boltBucket {
		return errForeign
	}
	e.synced = tx.ID()
	_, err := tx.CreateBucketIfNotExists([]byte(boltBucket))
	return err
}

func (e *boltEngine) Read(context.Context) (Snapshot, error)     { return e.wrap(e.file.Begin(false)) }
func (e *boltEngine) Write(context.Context) (Transaction, error) { return e.wrap(e.file.Begin(true)) }
func (e *boltEngine) Close() error                               { return e.file.Close() }

func (e *boltEngine) wrap(tx *bbolt.Tx, err error) (Transaction, error) {
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil, ErrClosed
	} else if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for !tx.Writable() && tx.ID() > e.synced && e.broken == nil {
		e.settled.Wait()
	}
	if e.broken != nil {
		return nil, errors.Join(e.broken, tx.Rollback())
	}
	return boltTransaction{e, tx.Bucket([]byte(boltBucket))}, nil
}

// settle notes how a commit has ended. A full disk fails one before it shows.
func (e *boltEngine) settle(id int, err error) {
	shows := true
	if err != nil {
		_ = e.file.View(func(tx *bbolt.Tx) error { shows = tx.ID() == id; return nil }) // if in doubt, it shows
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.synced = id
	} else if shows {
		e.broken = fmt.Errorf("the database could not be synced, so check its disk and restart: %w", err)
	}
	e.settled.Broadcast()
}

type boltTransaction struct {
	engine *boltEngine
	bucket *bbolt.Bucket
}

func (t boltTransaction) GetMany(keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	return values, guard(func() (err error) {
		cursor := t.bucket.Cursor()
		for i := 0; i < len(keys) && err == nil; i++ {
			if found, value := cursor.Seek([]byte(keys[i])); found != nil && string(found) == keys[i] {
				values[i], err = t.copy(found, value)
			}
		}
		return err
	})
}

func (t boltTransaction) Scan(r Range) (entries []Entry, err error) {
	from, _ := r.Bounds()
	err = guard(func() error {
		cursor, prefix := t.bucket.Cursor(), []byte(r.Prefix)
		for key, sealed := cursor.Seek([]byte(from)); key != nil && bytes.HasPrefix(key, prefix); key, sealed = cursor.Next() {
			value, err := t.copy(key, sealed)
			if entries = append(entries, Entry{string(key), value}); err != nil || len(entries) == r.Limit {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// copy returns the value that a cursor has found.
func (t boltTransaction) copy(key, sealed []byte) ([]byte, error) {
	if sealed == nil {
		if alone := t.bucket.Bucket(key); alone != nil {
			sealed = alone.Get([]byte(aloneKey))
		}
	}
	return unseal(key, sealed)
}

func (t boltTransaction) write(key, value []byte) (err error) {
	alone := t.bucket.Bucket(key)
	if len(value) > maxShared {
		if alone == nil {
			if err := t.bucket.Delete(key); err != nil {
				return err
			}
			if alone, err = t.bucket.CreateBucket(key); err != nil {
				return err
			}
		}
		return alone.Put([]byte(aloneKey), seal(key, value))
	}
	if alone != nil {
		if err := t.bucket.DeleteBucket(key); err != nil {
			return err
		}
	}
	if value == nil {
		return t.bucket.Delete(key)
	}
	return t.bucket.Put(key, seal(key, value))
}

func (t boltTransaction) Commit(writes []Entry) error {
	for _, w := range writes {
		if err := guard(func() error { return t.write([]byte(w.Key), w.Value) }); err != nil {
			return err
		}
	}
	id := t.bucket.Tx().ID()
	err := guard(t.bucket.Tx().Commit)
	t.engine.settle(id, err)
	return err
}

func (t boltTransaction) End() { _ = t.bucket.Tx().Rollback() } // fails only after Commit

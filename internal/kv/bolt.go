package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
)

// The bucket's name is the layout's version.
const boltBucket = "oxy/hub/v1"

// OpenFile opens the database in a bbolt file, and makes the file and its
// directories if need be. Only one process can have it open.
func OpenFile(path string) (*DB, error) {
	if err := atomicfile.MakeDir(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	options := &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType}
	if runtime.GOOS != "windows" { // which would grow the file to this size
		options.InitialMmapSize = 1 << 30 // mapping it anew stops all readers
	}
	file, err := bbolt.Open(path, 0o600, options)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another process has %s open: stop it, or use PostgreSQL to run several", path)
	} else if err != nil {
		return nil, fmt.Errorf("opening the database %s: %w", path, err)
	}
	if err := errors.Join(file.Update(prepareBolt), atomicfile.SyncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database %s: %w", path, err), file.Close())
	}
	return New(boltEngine{file}), nil
}

func prepareBolt(tx *bbolt.Tx) error {
	if first, _ := tx.Cursor().First(); first != nil && string(first) != boltBucket {
		return errors.New("it is not a hub's, or a newer version wrote it")
	}
	_, err := tx.CreateBucketIfNotExists([]byte(boltBucket))
	return err
}

type boltEngine struct{ *bbolt.DB }

func (e boltEngine) Read(context.Context) (Transaction, error)  { return wrapBolt(e.Begin(false)) }
func (e boltEngine) Write(context.Context) (Transaction, error) { return wrapBolt(e.Begin(true)) }

func wrapBolt(tx *bbolt.Tx, err error) (Transaction, error) {
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil, ErrClosed
	} else if err != nil {
		return nil, err
	}
	return boltTransaction{tx.Bucket([]byte(boltBucket))}, nil
}

type boltTransaction struct{ bucket *bbolt.Bucket }

func (t boltTransaction) GetMany(keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	cursor := t.bucket.Cursor()
	for i, key := range keys {
		if found, value := cursor.Seek([]byte(key)); found != nil && string(found) == key {
			values[i] = append([]byte{}, value...)
		}
	}
	return values, nil
}

func (t boltTransaction) Scan(r Range) (entries []Entry, _ error) {
	from, _ := r.Bounds()
	cursor, prefix := t.bucket.Cursor(), []byte(r.Prefix)
	for key, value := cursor.Seek([]byte(from)); key != nil && bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
		if entries = append(entries, Entry{string(key), append([]byte{}, value...)}); len(entries) == r.Limit {
			break
		}
	}
	return entries, nil
}

func (t boltTransaction) Commit(writes []Entry) (err error) {
	for _, w := range writes {
		if w.Value == nil {
			err = t.bucket.Delete([]byte(w.Key))
		} else {
			err = t.bucket.Put([]byte(w.Key), w.Value)
		}
		if err != nil {
			return err
		}
	}
	return t.bucket.Tx().Commit()
}

func (t boltTransaction) End() { _ = t.bucket.Tx().Rollback() } // fails only after Commit

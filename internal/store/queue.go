package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"
)

// errUnsure marks a failure of the transaction itself, after which its writes
// may or may not be on disk.
var errUnsure = errors.New("cannot write the store")

// A queue lets the commits of one process share a transaction and its syncs.
type queue struct {
	mu      sync.Mutex
	waiting []*request
	serving bool
}

type request struct {
	staged []write
	fn     func(*Tx) error
	err    error
	done   chan struct{}
}

func (db *DB) update(ctx context.Context, staged []write, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r, q := &request{staged: staged, fn: fn, done: make(chan struct{})}, &db.queue
	q.mu.Lock()
	if q.waiting = append(q.waiting, r); !q.serving {
		q.serving = true
		go db.serve()
	}
	q.mu.Unlock()
	select {
	case <-r.done:
	case <-ctx.Done():
		if q.withdraw(r) {
			return ctx.Err()
		}
		<-r.done
	}
	return r.err
}

func (q *queue) withdraw(r *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, r)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

func (db *DB) serve() {
	q := &db.queue
	for more := true; more; {
		handle, err := db.gate.acquire(context.Background(), writing)
		q.mu.Lock()
		group := q.waiting
		q.waiting = nil
		q.mu.Unlock()
		if err == nil {
			err = guard(func() error { return db.transact(handle, group) })
			db.gate.release()
		}
		for _, r := range group {
			if err != nil {
				r.err = fmt.Errorf("%w: %w", errUnsure, err)
			}
			close(r.done)
		}
		q.mu.Lock()
		q.serving = len(q.waiting) > 0
		more = q.serving
		q.mu.Unlock()
	}
}

// transact runs the group's functions in order. One that fails has written
// nothing, and does not disturb the rest.
func (db *DB) transact(handle *bolt.DB, group []*request) error {
	shared, err := handle.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = shared.Rollback() }() // does nothing after a commit
	wrote := false
	for _, r := range group {
		tx := &Tx{db: db, bolt: shared}
		if r.err = r.fn(tx); r.err == nil {
			if err := tx.apply(r.staged); err != nil {
				return err
			}
			wrote = true
		}
	}
	if !wrote {
		return nil
	}
	return shared.Commit()
}

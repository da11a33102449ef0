package store

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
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
	ctx    context.Context
	staged []write
	fn     func(*Tx) error
	err    error
	panic  string // what fn panicked with, and where
	done   chan struct{}
}

func (db *DB) update(ctx context.Context, staged []write, fn func(*Tx) error) error {
	r, q := &request{ctx: ctx, staged: staged, fn: fn, done: make(chan struct{})}, &db.queue
	q.mu.Lock()
	first := !q.serving
	q.waiting, q.serving = append(q.waiting, r), true
	q.mu.Unlock()
	if first {
		db.serve(ctx) // a commit that is alone wakes no other thread
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		if q.withdraw(r) {
			return ctx.Err()
		}
		<-r.done
	}
	if r.panic != "" {
		panic(r.panic)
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

// serve commits all who wait by the time it has the lock, and leaves later
// ones to a new goroutine. If ctx ends before that, it leaves them all.
func (db *DB) serve(ctx context.Context) {
	q := &db.queue
	var group []*request
	failure := errors.New("a commit ended its goroutine") // as runtime.Goexit does
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		for _, r := range group {
			if failure != nil {
				r.err = failure
			}
			close(r.done)
		}
		if q.serving = slices.ContainsFunc(q.waiting, func(r *request) bool { return r.ctx.Err() == nil }); q.serving {
			go db.serve(context.Background())
		}
	}()
	handle, err := db.gate.acquire(ctx, writing)
	if err != nil && ctx.Err() != nil {
		return
	}
	q.mu.Lock()
	group, q.waiting = q.waiting, nil
	q.mu.Unlock()
	if err == nil {
		defer db.gate.release()
		if err = db.transact(handle, group); err != nil {
			db.gate.distrust()
		}
	}
	failure = err
}

// transact runs the group's functions in order. One that fails has written
// nothing, and does not disturb the rest.
func (db *DB) transact(handle *database, group []*request) error {
	shared, err := handle.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = shared.Rollback() }() // does nothing after a commit
	pages, err := newSnapshot(shared)
	if err != nil {
		return err
	}
	wrote := false
	for _, r := range group {
		tx := &Tx{db: db, bolt: shared, pages: pages}
		if r.run(tx); r.err != nil {
			continue
		}
		if err := guard(func() error { return tx.changes.apply(shared, r.staged) }); err != nil {
			return err
		}
		wrote = true
	}
	if !wrote {
		return nil
	}
	return handle.commit(shared)
}

// run calls the request's function, and sees whether its writes can be made.
func (r *request) run(tx *Tx) {
	defer func() {
		if cause := recover(); cause != nil {
			r.panic = fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
			r.err = errors.New(r.panic)
		}
	}()
	if r.err = r.ctx.Err(); r.err == nil {
		r.err = r.fn(tx)
	}
	if r.err == nil {
		r.err = guard(func() error { return tx.rehearse(r.staged) })
	}
}

package kv

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// A group takes no further update once it has reached one of the first two, so
// that neither its first member nor another process waits long.
const (
	groupUpdates = 256
	groupBytes   = 32 << 20
	groupTimeout = time.Minute
)

// A DB is safe for concurrent use.
type DB struct {
	engine Engine

	mu      sync.Mutex
	queue   []*update
	writing bool
	closed  bool
	writer  sync.WaitGroup
}

type update struct {
	do    func(Writer) error
	taken atomic.Bool // by the writer, or by a caller that has stopped waiting
	err   error
	done  chan struct{}
}

// New returns a database on an engine, which it owns from now on.
func New(engine Engine) *DB { return &DB{engine: engine} }

// View calls do with a snapshot that has every update that has returned, in any
// process, and nothing that is not yet durable. It must not wait for an update.
func (db *DB) View(ctx context.Context, do func(Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	tx, err := db.engine.Read(ctx)
	if err != nil {
		return err
	}
	defer tx.End()
	return do(newMemo(tx))
}

// Update calls do at most once, while no other update runs in any process. If
// do succeeds, its writes are durable when Update returns; if not, they are
// dropped. After an error that is not do's, they may be there or not, as a
// whole. The context can end only the wait for do's turn.
//
// Concurrent updates share one commit, and each sees those before it. So do
// should be quick, must not use the DB, and must not act on what it has read
// until Update returns.
func (db *DB) Update(ctx context.Context, do func(Writer) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	u := &update{do: do, done: make(chan struct{})}
	if err := db.enqueue(u); err != nil {
		return err
	}
	select {
	case <-u.done:
	case <-ctx.Done():
		if u.taken.CompareAndSwap(false, true) {
			return ctx.Err()
		}
		<-u.done
	}
	return u.err
}

// Queued reports whether an update waits for its turn. One that is running can
// then leave work that the whole commit needs only once to a later one.
func (db *DB) Queued() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return len(db.queue) > 0
}

// Close waits for the updates that have been asked for, and closes the engine.
func (db *DB) Close() error {
	db.mu.Lock()
	db.closed = true
	db.mu.Unlock()
	db.writer.Wait()
	return db.engine.Close()
}

func (db *DB) enqueue(u *update) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return ErrClosed
	}
	db.queue = append(db.queue, u)
	if !db.writing {
		db.writing = true
		db.writer.Go(func() {
			for db.keepWriting() {
				group, err := db.commitGroup()
				finish(group, err)
			}
		})
	}
	return nil
}

func (db *DB) keepWriting() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.writing = len(db.queue) > 0
	return db.writing
}

// next takes the first update whose caller still waits, or returns nil.
func (db *DB) next() *update {
	db.mu.Lock()
	defer db.mu.Unlock()
	for len(db.queue) > 0 {
		u := db.queue[0]
		db.queue[0], db.queue = nil, db.queue[1:]
		if u.taken.CompareAndSwap(false, true) {
			return u
		}
	}
	return nil
}

func (db *DB) commitGroup() (group []*update, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), groupTimeout)
	defer cancel()
	tx, err := db.engine.Write(ctx)
	if err != nil {
		for u := db.next(); u != nil; u = db.next() {
			group = append(group, u)
		}
		return group, err
	}
	defer tx.End()
	stored := newMemo(tx)
	all := newLayer(stored)
	for len(group) < groupUpdates && all.size < groupBytes && stored.err == nil {
		u := db.next()
		if u == nil {
			break
		}
		group = append(group, u)
		own := newLayer(all)
		if u.err = run(u.do, own); u.err == nil {
			all.absorb(own)
		}
	}
	if stored.err != nil || len(all.writes) == 0 {
		return group, stored.err
	}
	return group, tx.Commit(all.sorted(Range{}))
}

// finish answers a group. A failed commit replaces even an update's own error,
// which may rest on writes that were never stored.
func finish(group []*update, err error) {
	for _, u := range group {
		if err != nil {
			u.err = fmt.Errorf("writing to the database: %w", err)
		}
		close(u.done)
	}
}

// run keeps one update's panic from ending the others.
func run(do func(Writer) error, own *layer) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic in a database update: %v\n%s", p, debug.Stack())
		}
	}()
	if err = do(own); own.err != nil {
		return errors.Join(err, own.err)
	}
	return err
}

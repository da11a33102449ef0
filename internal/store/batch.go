package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
)

// Small writes stay in the database, where they need no sync of their own.
const (
	alwaysInline = 256       // bytes; hardly more than a place in a pack
	maxInline    = 64 << 10  // bytes in one value
	inlineBudget = 256 << 10 // bytes in one batch
)

// A Batch is one unit of work. It reads in short transactions, and collects
// writes outside any lock until Commit. Its reads see what it has collected.
// It is safe for concurrent use, apart from Commit and Close.
type Batch struct {
	db  *DB
	ctx context.Context

	mu sync.Mutex
	// staged holds frames. Only blobs go to the pack at once, so that a batch
	// that only computes writes no file.
	staged [tableCount]map[string][]byte
	inline int
	pack   *packWriter
}

// Begin starts a batch, which must be closed.
func (db *DB) Begin(ctx context.Context) *Batch {
	db.gate.count(1)
	return &Batch{db: db, ctx: ctx}
}

// Close drops what was not committed.
func (b *Batch) Close() {
	b.reset()
	b.db.gate.count(-1)
}

func (b *Batch) reset() {
	if b.pack != nil {
		b.pack.discard()
	}
	b.staged, b.inline, b.pack = [tableCount]map[string][]byte{}, 0, nil
}

// Context returns the context that the batch began with.
func (b *Batch) Context() context.Context { return b.ctx }

// Yield lets other processes in before a step that does not need the store.
func (b *Batch) Yield() { b.db.gate.yield() }

// View is DB.View. It does not see what the batch has collected.
func (b *Batch) View(fn func(*Tx) error) error { return b.db.View(b.ctx, fn) }

// Get returns a value, or nil if there is none. The caller must not change it.
func (b *Batch) Get(table Table, key []byte) ([]byte, error) {
	frame, err := b.frame(table, key)
	if frame == nil {
		return nil, err
	}
	return b.db.expand(frame, nil)
}

func (b *Batch) frame(table Table, key []byte) (frame []byte, err error) {
	b.mu.Lock()
	frame = b.staged[table][string(key)]
	if frame != nil && frame[0] == tagPacked {
		err = b.pack.buffer.Flush()
	}
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if frame != nil {
		return frame, nil
	}
	err = b.View(func(tx *Tx) error {
		sealed, err := tx.sealed(table, key)
		if sealed != nil {
			frame, err = open(table, key, bytes.Clone(sealed))
		}
		return err
	})
	return frame, err
}

// Put collects a value.
func (b *Batch) Put(table Table, key, value []byte) {
	frame := compress(value)
	if len(value) > alwaysInline {
		frame = bytes.Clone(frame) // drop the slack that compressing needed
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stage(table, key, frame)
}

func (b *Batch) stage(table Table, key, frame []byte) {
	if b.staged[table] == nil {
		b.staged[table] = map[string][]byte{}
	}
	b.staged[table][string(key)] = frame
}

// stow moves a frame to the pack unless it may stay inline, and returns what goes in the table.
func (b *Batch) stow(frame []byte) (_ []byte, err error) {
	if len(frame) <= alwaysInline {
		return frame, nil
	}
	if len(frame) <= maxInline && b.inline+len(frame) <= inlineBudget {
		b.inline += len(frame)
		return frame, nil
	}
	if b.pack == nil {
		if b.pack, err = b.db.packs.create(); err != nil {
			return nil, err
		}
	}
	return b.pack.add(frame)
}

// Commit writes what was collected and what fn writes, as one durable
// transaction; if fn fails, neither. fn runs under the store's lock, perhaps
// in another goroutine: it must be brief, and use tx alone. Whatever the
// outcome, the batch is empty afterwards.
func (b *Batch) Commit(fn func(tx *Tx) error) error {
	defer b.reset()
	var writes []write
	for table := range Tables {
		writes = slices.Grow(writes, len(b.staged[table]))
		for key, frame := range b.staged[table] {
			writes = append(writes, write{table, []byte(key), frame})
		}
		b.staged[table] = nil
	}
	sortWrites(writes)
	for i := range writes {
		w := &writes[i]
		if w.table != Blobs {
			var err error
			if w.sealed, err = b.stow(w.sealed); err != nil {
				return err
			}
		}
		w.sealed = seal(w.key, w.sealed)
	}
	if b.pack != nil {
		b.Yield()
		if err := b.pack.finish(); err != nil {
			return err
		}
	}
	err := b.db.update(b.ctx, writes, fn)
	if err == nil || errors.Is(err, errUnsure) {
		b.pack = nil
	}
	return err
}

package store

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
)

// Small writes stay in the database, where they need no sync of their own.
const (
	alwaysInline = 256       // bytes; hardly more than a place in a pack
	maxInline    = 64 << 10  // bytes in one value
	inlineBudget = 256 << 10 // bytes in one batch
	spillAfter   = 8 << 20   // bytes in memory
)

// A Batch is one unit of work. It reads in short transactions, and collects
// writes outside any lock until Commit. Its reads see what it has collected.
// It is safe for concurrent use, apart from Commit and Close.
type Batch struct {
	db     *DB
	closed bool
	spills bool
	ctx    context.Context

	mu sync.Mutex
	// staged holds frames. Only blobs go to the pack at once, so that a batch
	// that only computes writes no file.
	staged            [tableCount]map[string][]byte
	inline, collected int
	pack              *packWriter
}

// Begin starts a batch, which must be closed.
func (db *DB) Begin(ctx context.Context) *Batch {
	db.gate.count(1)
	return &Batch{db: db, ctx: ctx}
}

// Close drops what was not committed. Closing again does nothing.
func (b *Batch) Close() {
	if b.closed {
		return
	}
	b.closed = true
	if b.reset(); b.db.gate.count(-1) {
		// An open pack would keep its space after Compact has deleted it.
		_ = b.db.packs.close()
	}
}

// Discard drops what has been collected.
func (b *Batch) Discard() { b.reset() }

func (b *Batch) reset() {
	if b.pack != nil {
		b.pack.discard()
	}
	b.staged, b.inline, b.collected, b.pack = [tableCount]map[string][]byte{}, 0, 0, nil
}

// Context returns the context under which the batch reads and commits.
func (b *Batch) Context() context.Context { return b.ctx }

// SetContext replaces it. No other call may be under way.
func (b *Batch) SetContext(ctx context.Context) { b.ctx = ctx }

// Yield lets other processes in before a step that does not need the store.
func (b *Batch) Yield() { b.db.gate.yield() }

// View is DB.View. It does not see what the batch has collected.
func (b *Batch) View(fn func(*Tx) error) error { return b.db.View(b.ctx, fn) }

// Get returns a value, or nil if there is none. The caller must not change it.
func (b *Batch) Get(table Table, key []byte) ([]byte, error) {
	frame, err := b.load(table, key, nil)
	if frame == nil {
		return nil, err
	}
	return decompress(frame, nil)
}

// load returns a value's frame, from a pack if need be.
func (b *Batch) load(table Table, key []byte, buffers *scratch) ([]byte, error) {
	var tried []byte
	for {
		frame, err := b.frame(table, key)
		if frame == nil || frame[0] != tagPacked {
			return frame, err
		}
		if err := b.flush(frame); err != nil {
			return nil, err
		}
		// Packs are read outside the lock, so Compact may have moved the frame.
		packed, err := b.db.packs.read(frame, buffers)
		if !errors.Is(err, fs.ErrNotExist) || bytes.Equal(frame, tried) {
			return packed, err
		}
		tried = frame
	}
}

// flush makes a place readable, if it is in the batch's own pack.
func (b *Batch) flush(place []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pack == nil || !bytes.HasPrefix(place[1:], b.pack.name[:]) {
		return nil
	}
	return b.pack.buffer.Flush()
}

// frame returns what the batch or the table holds for a key.
func (b *Batch) frame(table Table, key []byte) (frame []byte, err error) {
	b.mu.Lock()
	frame = b.staged[table][string(key)]
	b.mu.Unlock()
	if frame == nil {
		err = b.View(func(tx *Tx) (err error) {
			frame, err = tx.frame(table, key)
			return err
		})
	}
	return frame, err
}

// Put collects a value.
func (b *Batch) Put(table Table, key, value []byte) {
	frame := compress(value)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spills && table == Records && b.collected > spillAfter {
		// After a failure it stays here, and Commit meets that failure again.
		if stowed, err := b.stow(frame); err == nil {
			frame = stowed
		}
	}
	b.stage(table, key, frame)
}

// Spill says that a Commit will follow, so that a great many records may go to the pack as they come.
// Call it before the batch is shared.
func (b *Batch) Spill() { b.spills = true }

func (b *Batch) stage(table Table, key, frame []byte) {
	if b.staged[table] == nil {
		b.staged[table] = map[string][]byte{}
	}
	b.staged[table][string(key)] = frame
	b.collected += len(key) + cap(frame)
}

// Collected returns about how many bytes the batch holds in memory.
func (b *Batch) Collected() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.collected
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
		if b.pack, err = b.db.packs.create(fromBatch); err != nil {
			return nil, err
		}
	}
	return b.pack.add(frame)
}

// Commit writes what was collected and what fn writes, as one durable
// transaction; if fn fails, neither. fn runs under the store's lock, perhaps
// in another goroutine: it must be brief, and use tx alone. Whatever the
// outcome, the batch is empty afterwards. If fn panics, so does Commit.
func (b *Batch) Commit(fn func(tx *Tx) error) error {
	defer b.reset()
	if err := b.ctx.Err(); err != nil {
		return err
	}
	var writes []write
	for table := range Tables {
		writes = slices.Grow(writes, len(b.staged[table]))
		for key, frame := range b.staged[table] {
			writes = append(writes, write{table, []byte(key), frame})
		}
		b.staged[table] = nil
	}
	slices.SortFunc(writes, compareWrites)
	for i := range writes {
		w := &writes[i]
		if w.table != Blobs { // those were stowed as they came
			var err error
			if w.sealed, err = b.stow(w.sealed); err != nil {
				return err
			}
		}
		w.sealed = seal(w.table, w.key, w.sealed)
	}
	if b.pack != nil {
		b.Yield()
		if err := b.pack.finish(); err != nil {
			return err
		}
	}
	err := b.db.update(b.ctx, writes, fn)
	if b.pack != nil && (err == nil || errors.Is(err, errUnsure)) {
		b.pack.keep()
		b.pack = nil
	}
	return err
}

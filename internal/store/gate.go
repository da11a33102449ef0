package store

import (
	"context"
	"sync"
	"time"
)

const (
	// linger keeps the database open between reads that follow each other closely.
	linger = time.Millisecond
	// turn is how long a busy process keeps it before it queues again.
	turn = 20 * time.Millisecond
	// patience takes the place of linger for a long read, as long as nobody waits.
	patience = 100 * time.Millisecond
)

// A gate shares one bbolt handle among goroutines, and takes turns with other
// processes. bbolt would poll its own lock every 50 ms; behind the gate it
// always finds that lock free.
type gate struct {
	dir string

	mu       sync.Mutex
	handle   *database
	opened   time.Time // or when its turn was last renewed
	released time.Time // set only once a turn has been renewed
	users    int       // goroutines in a transaction
	writers  int       // goroutines that wait to write, or expect to
	batches  int       // units of work under way, which will soon read again
	blocked  bool      // the handle is being opened, or closes when its users leave
	changed  chan struct{}
	deadline *time.Timer
}

func (g *gate) acquire(ctx context.Context, need access) (*database, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if need == writing {
		g.writers++
		defer func() { g.writers-- }()
	}
	for {
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case g.blocked:
			g.wait(ctx)
		case g.handle == nil:
			if err := g.open(ctx, need); err != nil {
				return nil, err
			}
			// Whoever opens it also uses it, so that a release sees to the closing.
			g.users++
			return g.handle, nil
		case need == writing && g.handle.IsReadOnly() || time.Since(g.opened) > turn && !g.renew():
			g.drain()
		default:
			g.users++
			return g.handle, nil
		}
	}
}

// renew gives a reader another turn if no other process waits. Closing would
// lose the mapping, and a long read would spend its time on page faults.
func (g *gate) renew() bool {
	if !g.handle.IsReadOnly() || !nobodyWaits(g.dir) {
		return false
	}
	g.opened = time.Now()
	g.released = g.opened
	return true
}

func (g *gate) wait(ctx context.Context) {
	if g.changed == nil {
		g.changed = make(chan struct{})
	}
	changed := g.changed
	g.mu.Unlock()
	defer g.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func (g *gate) unblock() {
	if g.blocked = false; g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

func (g *gate) open(ctx context.Context, need access) error {
	wanted := need
	if g.writers > 0 {
		wanted = writing
	}
	g.blocked = true
	defer g.unblock()
	g.mu.Unlock()
	handle, err := openDatabase(ctx, g.dir, wanted)
	if err != nil && wanted != need && ctx.Err() == nil {
		handle, err = openDatabase(ctx, g.dir, need) // what stops a writer need not stop a reader
	}
	g.mu.Lock()
	if err == nil {
		g.handle, g.opened, g.released = handle, time.Now(), time.Time{}
	}
	return err
}

func (g *gate) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.users--; g.blocked || g.batches == 0 {
		g.drain()
	} else if g.users == 0 {
		g.closeSoon()
	}
}

func (g *gate) closeSoon() {
	if !g.released.IsZero() {
		g.released = time.Now()
	}
	if g.deadline != nil {
		g.deadline.Reset(linger)
		return
	}
	g.deadline = time.AfterFunc(linger, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		switch {
		case g.users > 0:
		case g.handle != nil && time.Since(g.released) < patience && nobodyWaits(g.dir):
			g.deadline.Reset(linger)
		default:
			g.drain()
		}
	})
}

// drain closes the handle as soon as nobody uses it.
func (g *gate) drain() {
	if g.handle == nil {
		return
	}
	if g.blocked = true; g.users == 0 {
		g.handle.close()
		if g.handle = nil; g.deadline != nil {
			g.deadline.Stop()
		}
		g.unblock()
	}
}

// distrust closes the handle once its users leave. After a failed transaction,
// what bbolt remembers of the file may be wrong.
func (g *gate) distrust() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.drain()
}

// expect notes that a goroutine means to write, or no longer does.
func (g *gate) expect(delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writers += delta
}

// count notes that a batch began or ended. With the last one the database closes.
func (g *gate) count(delta int) (idle bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.batches += delta; g.batches == 0 {
		g.drain()
	}
	return g.batches == 0
}

// yield closes the database now, unless other batches will want it at once.
func (g *gate) yield() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.batches <= 1 {
		g.drain()
	}
}

// ExpectCommit says that a few quick reads and a commit will follow, which saves
// opening the database twice. Until done is called, those reads would keep other
// processes' reads waiting, so it does nothing if one waits already.
func (db *DB) ExpectCommit() (done func()) {
	if !nobodyWaits(db.gate.dir) {
		return func() {}
	}
	db.gate.expect(1)
	return func() { db.gate.expect(-1) }
}

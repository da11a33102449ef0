package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/oxygen-vcs/oxy/internal/lock"
)

const (
	// linger keeps the database open between reads that follow each other closely.
	linger = time.Millisecond
	// turn is how long a busy process keeps it before it queues again.
	turn = 20 * time.Millisecond
	// growth is the step by which the file grows.
	growth = 256 << 10
)

type access int

const (
	reading access = iota
	writing
)

// A gate shares one bbolt handle among goroutines, and takes turns with other
// processes. bbolt would poll its own lock every 50 ms; behind the gate it
// always finds that lock free.
type gate struct {
	dir string

	mu       sync.Mutex
	handle   *bolt.DB
	lock     *lock.Lock
	access   access
	opened   time.Time
	users    int  // goroutines in a transaction
	writers  int  // goroutines that wait to write
	batches  int  // units of work under way, which will soon read again
	blocked  bool // the handle is being opened, or closes when its users leave
	changed  chan struct{}
	deadline *time.Timer
}

func (g *gate) acquire(ctx context.Context, need access) (*bolt.DB, error) {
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
			if err := g.open(ctx); err != nil {
				return nil, err
			}
		case g.access < need || time.Since(g.opened) > turn:
			g.drain()
		default:
			g.users++
			return g.handle, nil
		}
	}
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

func (g *gate) open(ctx context.Context) (err error) {
	need := reading
	if g.writers > 0 {
		need = writing
	}
	g.blocked = true
	defer g.unblock()
	g.mu.Unlock()
	handle, held, err := openLocked(ctx, g.dir, need)
	g.mu.Lock()
	if err == nil {
		g.handle, g.lock, g.access, g.opened = handle, held, need, time.Now()
		g.closeSoon()
	}
	return err
}

func openLocked(ctx context.Context, dir string, need access) (handle *bolt.DB, held *lock.Lock, err error) {
	// File locks are not fair. Whoever waits holds the queue, so a process
	// that has just had its turn cannot take the next one too.
	queue, err := lock.Acquire(ctx, filepath.Join(dir, "queue.lock"), lock.Exclusive)
	if err != nil {
		return nil, nil, err
	}
	kind := lock.Shared
	if need == writing {
		kind = lock.Exclusive
	}
	held, err = lock.Acquire(ctx, filepath.Join(dir, "store.lock"), kind)
	queue.Release()
	if err != nil {
		return nil, nil, err
	}
	var file *os.File
	err = guard(func() (err error) {
		handle, err = bolt.Open(filepath.Join(dir, databaseFile), 0, &bolt.Options{
			ReadOnly: need == reading, NoStatistics: true,
			OpenFile: func(name string, flag int, _ os.FileMode) (_ *os.File, err error) {
				file, err = openExisting(name, flag)
				return file, err
			},
		})
		return err
	})
	if err != nil {
		_ = file.Close() // a panic in bbolt leaves it open
		held.Release()
		if _, system := errors.AsType[*fs.PathError](err); !system && !errors.Is(err, ErrCorrupt) {
			err = Corrupt("%s: %w", databaseFile, err)
		}
		return nil, nil, err
	}
	handle.AllocSize = growth
	return handle, held, nil
}

// openExisting keeps bbolt from taking a lost or emptied file for a new database.
func openExisting(name string, flag int) (*os.File, error) {
	file, err := os.OpenFile(name, flag&^os.O_CREATE, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return nil, errors.Join(Corrupt("%s is empty", name), err, file.Close())
	}
	return file, nil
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
	if g.deadline != nil {
		g.deadline.Reset(linger)
		return
	}
	g.deadline = time.AfterFunc(linger, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.users == 0 {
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
		_ = g.handle.Close() // every write was synced by its transaction
		g.lock.Release()
		g.handle, g.lock = nil, nil
		g.deadline.Stop()
		g.unblock()
	}
}

// count notes that a batch began or ended. With the last one the database closes.
func (g *gate) count(delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.batches += delta; g.batches == 0 {
		g.drain()
	}
}

// yield closes the database now, unless other batches will want it at once.
func (g *gate) yield() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.batches <= 1 {
		g.drain()
	}
}

// guard turns the panics and memory faults that bbolt meets in a damaged file into errors.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = Corrupt("%s: %s", databaseFile, fmt.Sprint(cause))
		}
	}()
	return fn()
}

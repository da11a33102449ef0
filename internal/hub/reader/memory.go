package reader

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

const (
	defaultMemory = 4e9
	heapInterval  = 50 * time.Millisecond
	// leaveWait is how long stopped tasks get to let go of their memory.
	leaveWait = 2 * time.Second
)

// A heapGuard stops work on plaintext when the process's heap outgrows a limit.
//
// Go does not tell whose memory is whose. So the guard first stops all tasks but
// the oldest, and refuses that one only if the heap is still too large.
type heapGuard struct {
	limit int64
	// heap counts garbage too.
	heap func() int64
	// shed drops caches.
	shed func()

	// door keeps new tasks out while the guard decides.
	door  sync.Mutex
	mu    sync.Mutex
	tasks []*task // the oldest first
}

type task struct {
	stop context.CancelCauseFunc
	done chan struct{}
}

// A crowdedError stops a task that may be innocent. It can try again once the one that was spared is done.
type crowdedError struct{ spared <-chan struct{} }

func (crowdedError) Error() string { return "the hub is short of memory: try again in a while" }

func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// run does work as a task. A panic is its error.
func (g *heapGuard) run(ctx context.Context, work func(context.Context) error) error {
	ctx, leave := g.enter(ctx)
	defer leave()
	err := parallel.Catch(func() error { return work(ctx) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// persist is run, and starts again for as long as others crowd the task out.
func (g *heapGuard) persist(ctx context.Context, work func(context.Context) error) error {
	for {
		err := g.run(ctx, work)
		crowded, again := errors.AsType[crowdedError](err)
		if !again {
			return err
		}
		select {
		case <-crowded.spared:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (g *heapGuard) enter(ctx context.Context) (_ context.Context, leave func()) {
	ctx, stop := context.WithCancelCause(ctx)
	t := &task{stop, make(chan struct{})}
	g.door.Lock()
	defer g.door.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tasks = append(g.tasks, t)
	return ctx, func() {
		g.drop(t)
		stop(nil)
		close(t.done)
	}
}

func (g *heapGuard) drop(t *task) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tasks = slices.DeleteFunc(g.tasks, func(other *task) bool { return other == t })
}

func (g *heapGuard) running() []*task {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.tasks)
}

func (g *heapGuard) watch(ctx context.Context) {
	for ticks := time.Tick(heapInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			g.check()
		}
	}
}

// fits leaves a quarter for garbage, or the guard would collect without pause.
func (g *heapGuard) fits() bool {
	runtime.GC()
	return g.heap() <= g.limit/4*3
}

func (g *heapGuard) check() {
	if len(g.running()) == 0 || g.heap() <= g.limit || g.fits() {
		return
	}
	g.door.Lock()
	defer g.door.Unlock()
	g.shed()
	tasks := g.running()
	if len(tasks) == 0 || g.fits() {
		return
	}
	oldest, others := tasks[0], tasks[1:]
	patience, cancel := context.WithTimeout(context.Background(), leaveWait)
	defer cancel()
	end := func(tasks []*task, cause error) {
		for _, t := range tasks {
			t.stop(cause)
			g.drop(t)
		}
		for _, t := range tasks {
			select {
			case <-t.done:
			case <-patience.Done():
			}
		}
		g.shed()
	}
	if end(others, crowdedError{oldest.done}); len(others) == 0 || !g.fits() {
		end(tasks[:1], fmt.Errorf("%w: it takes more than %g GB of memory, which the hub's operator can raise with --reader-memory", hub.ErrLimit, float64(g.limit)/1e9))
	}
}

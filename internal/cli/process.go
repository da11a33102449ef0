package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"
)

// quickCommand is how long a command runs before it gets what only slow ones need.
const quickCommand = 25 * time.Millisecond

func whenSlow(steps ...func()) *time.Timer {
	return time.AfterFunc(quickCommand, func() {
		for _, step := range steps {
			step()
		}
	})
}

// interruptible returns a context that Ctrl-C cancels once listen has been
// called. Before that, and the second time, Ctrl-C ends the process, which the
// store survives at any point.
func interruptible() (_ context.Context, listen func()) {
	ctx, cancel := context.WithCancel(context.Background())
	return ctx, sync.OnceFunc(func() {
		signals := make(chan os.Signal, 1)
		for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			if !signal.Ignored(s) {
				signal.Notify(signals, s)
			}
		}
		go func() {
			<-signals
			signal.Stop(signals)
			cancel()
		}()
	})
}

// untilInterrupted waits for a read, which does not itself notice that Ctrl-C has cancelled ctx.
func untilInterrupted[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

const (
	// lazyGCPercent puts the first collection at 32 MB, which most commands never reach.
	lazyGCPercent = 800
	// steadyGCPercent bounds the later ones. The pace is set after a collection, and may
	// come too late for the next, by when a small heap can have grown to 40 MB.
	steadyGCPercent = 250
	// eagerGCPercent is as hard as the collector is driven, however large the heap.
	eagerGCPercent = 40
	// softHeapLimit leaves room, under 200 MB, for the program and its mapped files.
	softHeapLimit = 96 << 20
)

func userTunesMemory() bool { return os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" }

func delayCollection() {
	if !userTunesMemory() {
		debug.SetGCPercent(lazyGCPercent)
	}
}

func limitHeap() {
	if !userTunesMemory() {
		aimAtLimit(lazyGCPercent)
	}
}

// aimAtLimit paces the next collection for softHeapLimit, and does so again
// after each. The runtime's own limit would collect without pause once a large
// repository needs more, and runtime/metrics would slow every start.
func aimAtLimit(percent int) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	live := float64(stats.NextGC) / (1 + float64(percent)/100)
	percent = min(max(int((softHeapLimit/live-1)*100), eagerGCPercent), steadyGCPercent)
	debug.SetGCPercent(percent)
	runtime.AddCleanup(new(*byte), aimAtLimit, percent)
}

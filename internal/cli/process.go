package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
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

const (
	// lazyGCPercent puts the first collection at 32 MB, which most commands never reach.
	lazyGCPercent = 800
	// softMemoryLimit leaves room, under 200 MB, for the program and its mapped files.
	softMemoryLimit = 128 << 20
)

func userTunesMemory() bool { return os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" }

func delayCollection() {
	if !userTunesMemory() {
		debug.SetGCPercent(lazyGCPercent)
	}
}

// governMemory sets the soft limit, now and after each collection. It rises
// with the live heap, since a limit below that would have the collector run
// without pause.
func governMemory() {
	if userTunesMemory() {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(softMemoryLimit, int64(live[0].Value.Uint64())*3/2))
	runtime.AddCleanup(new(*byte), func(struct{}) { governMemory() }, struct{}{})
}

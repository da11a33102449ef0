// Package parallel spreads a loop over the machine's cores.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls fn with each number in [0, n), and stops at the first error. A
// loop of one runs on the caller's goroutine.
func For(ctx context.Context, n int, fn func(i int) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	work := func() {
		for failure.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= n {
				return
			}
			err := ctx.Err()
			if err == nil {
				err = fn(i)
			}
			if err != nil {
				failure.CompareAndSwap(nil, new(err))
			}
		}
	}
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Package parallel spreads a loop over the machine's cores.
package parallel

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// A panicError is a panic, and the stack of the goroutine that had it.
type panicError struct{ text string }

func (p *panicError) Error() string { return p.text }

// Catch returns a panic in fn as an error. On a goroutine of its own, it would end a server.
func Catch(fn func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *panicError:
			err = cause
		default:
			err = &panicError{fmt.Sprintf("panic: %v\n\n%s", cause, debug.Stack())}
		}
	}()
	return fn()
}

// For calls fn with each number in [0, n), and stops at the first error. A
// loop of one runs on the caller's goroutine. A panic is raised again there, once all calls have ended.
func For(ctx context.Context, n int, fn func(i int) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	var panicked atomic.Pointer[panicError]
	loop := func() error { //nolint:unparam // Catch takes this type, and returns only a panic
		for failure.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= n {
				break
			}
			err := ctx.Err()
			if err == nil {
				err = fn(i)
			}
			if err != nil {
				failure.CompareAndSwap(nil, new(err))
			}
		}
		return nil
	}
	work := func() {
		if p, ok := errors.AsType[*panicError](Catch(loop)); ok {
			panicked.CompareAndSwap(nil, p)
			next.Store(int64(n))
		}
	}
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	if p := panicked.Load(); p != nil {
		panic(p)
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

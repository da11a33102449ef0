// Package lock queues processes on file locks, which die with their holder.
package lock

import (
	"context"
	"fmt"

	"github.com/gofrs/flock"
)

// A Kind says who else may hold a lock at the same time.
type Kind int

// An Exclusive lock has one holder, and a Shared lock any number.
const (
	Exclusive Kind = iota
	Shared
)

// A Lock is held until Release.
type Lock struct{ file *flock.Flock }

// Acquire waits in the kernel for the lock on a file, which it creates if need be.
func Acquire(ctx context.Context, path string, kind Kind) (*Lock, error) {
	l := &Lock{flock.New(path, flock.SetPermissions(0o666))}
	try, wait := l.file.TryLock, l.file.Lock
	if kind == Shared {
		try, wait = l.file.TryRLock, l.file.RLock
	}
	held, err := try()
	if err == nil && !held {
		done := make(chan error, 1)
		go func() { done <- wait() }()
		select {
		case err = <-done:
		case <-ctx.Done():
			// The system call cannot be interrupted, so let go once it returns.
			go func() {
				<-done
				l.Release()
			}()
			return nil, ctx.Err()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return l, nil
}

// Release gives the lock up.
func (l *Lock) Release() { _ = l.file.Close() } // unlocking an open file does not fail

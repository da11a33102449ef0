// Package lock queues processes on file locks, which die with their holder.
package lock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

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

// Try takes the lock on a file, which it creates if need be. If the lock is
// not free, it returns nil and no error.
func Try(path string, kind Kind) (*Lock, error) {
	file := newFile(path)
	try := file.TryLock
	if kind == Shared {
		try = file.TryRLock
	}
	if held, err := try(); !held {
		return nil, failure(path, err)
	}
	return &Lock{file}, nil
}

// Acquire is Try, but waits in the kernel until the lock is free.
func Acquire(ctx context.Context, path string, kind Kind) (*Lock, error) {
	if l, err := Try(path, kind); l != nil || err != nil {
		return l, err
	}
	l := &Lock{newFile(path)}
	wait := l.file.Lock
	if kind == Shared {
		wait = l.file.RLock
	}
	done := make(chan error, 1)
	go func() {
		err := wait()
		for errors.Is(err, syscall.EINTR) { // some systems do not resume after a signal
			err = wait()
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, failure(path, err)
		}
		return l, nil
	case <-ctx.Done():
		// The system call cannot be interrupted, so let go once it returns.
		go func() {
			if <-done == nil {
				l.Release()
			}
		}()
		return nil, ctx.Err()
	}
}

func newFile(path string) *flock.Flock {
	// O_NONBLOCK means nothing to a regular file, but saves the four system calls in which Go would try it.
	return flock.New(path, flock.SetPermissions(0o666), flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NONBLOCK))
}

func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("lock %s: %w", path, err)
}

// Release gives the lock up. It does nothing to a nil Lock, or a second time.
func (l *Lock) Release() {
	if l != nil {
		_ = l.file.Close() // unlocking an open file does not fail
	}
}

// Remove deletes the lock's file, and gives the lock up.
func (l *Lock) Remove() error {
	// Windows deletes no open file. That also keeps it for whoever takes the lock in between.
	if runtime.GOOS == "windows" {
		l.Release()
	}
	defer l.Release()
	return os.Remove(l.file.Path())
}

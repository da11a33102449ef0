package reader

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/lock"
)

const (
	sweepInterval = 10 * time.Second
	lockFile      = "lock"

	// A mirror may take this many times its ciphertext, and some more. That is far above what
	// real histories need, and stops one that was made to swell.
	swelling, slack = 32, 64 << 20
	// minFree leaves the hub room to take ciphertext.
	minFree = 512 << 20
)

var (
	errTooLarge = fmt.Errorf("%w: its plaintext is out of all proportion to its ciphertext", hub.ErrLimit)
	errDiskFull = errors.New("the disk for plaintext is nearly full")
)

// claim takes the first numbered directory that no other replica has, and so finds its mirrors again after a restart.
func (r *Reader) claim() (err error) {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(r.Dir, 0o700), os.WriteFile(filepath.Join(r.Dir, ".gitignore"), []byte("*\n"), 0o600)); err != nil {
		return err
	}
	for n := 0; r.held == nil && err == nil; n++ {
		r.own = filepath.Join(r.Dir, strconv.Itoa(n))
		if err = os.MkdirAll(r.own, 0o700); err == nil {
			r.held, err = lock.Try(filepath.Join(r.own, lockFile), lock.Exclusive)
		}
	}
	return err
}

func (r *Reader) every(do func(context.Context) error) {
	for ticks := time.Tick(sweepInterval); ; {
		if err := do(r.ctx); err != nil && r.ctx.Err() == nil {
			r.server.Logger.Error("cannot keep the plaintext in step", "error", err)
		}
		select {
		case <-r.ctx.Done():
			return
		case <-ticks:
		}
	}
}

// catchUpAll follows what other replicas have taken. It goes one by one, so as to leave the slots to those who wait.
func (r *Reader) catchUpAll(ctx context.Context) error {
	readings, err := r.server.Readings(ctx)
	for _, reading := range readings {
		r.mirrorOf(reading.Key).catchUp(ctx, reading)
	}
	return err
}

// Sweep deletes the mirrors whose keys have left their keyrings, as through
// another replica. It also looks where replicas that are gone kept theirs.
func (r *Reader) Sweep(ctx context.Context) error {
	// No key joins twice. So one that was here first, and is no member afterwards, has left for good.
	r.mu.Lock()
	own := slices.Collect(maps.Keys(r.mirrors))
	r.mu.Unlock()
	found := stored(r.Dir)
	readings, err := r.server.Readings(ctx)
	if err != nil {
		return err
	}
	members := map[identity.KeyID]bool{}
	for _, reading := range readings {
		members[reading.Key] = true
	}
	isMember := func(key identity.KeyID) bool { return members[key] }
	for _, key := range slices.DeleteFunc(append(own, found[r.own]...), isMember) {
		err = errors.Join(err, r.mirrorOf(key).end())
	}
	for dir, keys := range found {
		if dir != r.own {
			err = errors.Join(err, deleteUnclaimed(dir, slices.DeleteFunc(keys, isMember)))
		}
	}
	return err
}

// Purge deletes the mirrors under [Options.Dir], but those to keep and those of replicas that are running.
func Purge(dir string, keep ...identity.KeyID) (err error) {
	kept := map[identity.KeyID]bool{}
	for _, key := range keep {
		kept[key] = true
	}
	for dir, keys := range stored(dir) {
		err = errors.Join(err, deleteUnclaimed(dir, slices.DeleteFunc(keys, func(key identity.KeyID) bool { return kept[key] })))
	}
	return err
}

// stored lists the mirrors in each replica's directory.
func stored(root string) map[string][]identity.KeyID {
	found := map[string][]identity.KeyID{}
	replicas, _ := os.ReadDir(root) // there may be none
	for _, replica := range replicas {
		dir := filepath.Join(root, replica.Name())
		entries, _ := os.ReadDir(dir) // it may be a file
		for _, entry := range entries {
			if key, err := identity.ParseKeyID(entry.Name()); err == nil {
				found[dir] = append(found[dir], key)
			}
		}
	}
	return found
}

func deleteUnclaimed(dir string, keys []identity.KeyID) error {
	if len(keys) == 0 {
		return nil
	}
	held, err := lock.Try(filepath.Join(dir, lockFile), lock.Exclusive)
	if held == nil {
		return err
	}
	defer held.Release()
	for _, key := range keys {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, key.String())))
	}
	return err
}

// watchRoom ends a job that takes too much of the disk. Finish says whether it has, or should have.
func (m *mirror) watchRoom(ctx context.Context, reading hub.Reading) (_ context.Context, finish func() error) {
	ctx, cancel := context.WithCancelCause(ctx)
	tooLarge := func() bool { return sizeOf(m.dir) > swelling*reading.Bytes+slack }
	checkFree := func() {
		if m.Free == nil {
			return
		}
		if free, err := m.Free(); err == nil && free < minFree {
			cancel(errDiskFull)
		}
	}
	checkFree()
	go func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if checkFree(); tooLarge() {
				cancel(errTooLarge)
			}
		}
	}()
	return ctx, func() error {
		defer cancel(nil)
		if err := context.Cause(ctx); err != nil || !tooLarge() {
			return err
		}
		return errTooLarge
	}
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error { // files come and go meanwhile
		if entry != nil {
			if info, _ := entry.Info(); info != nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

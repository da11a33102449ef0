package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

const (
	// A compacted pack of settledSize or more, with no waste in it, is not copied again.
	settledSize = 1 << 20
	// repackSize ends a new pack, so that later waste costs only its own pack a copy.
	repackSize = 64 << 20
)

// A repacker copies the frames that are wanted to new packs. It works under the store's exclusive lock.
type repacker struct {
	packs   *packs
	places  map[packName]map[place][]byte // the frame that points at the new place
	written []*packWriter
	used    map[string]bool // the paths of the packs that the new tables name
}

func newRepacker(p *packs) *repacker {
	return &repacker{packs: p, places: map[packName]map[place][]byte{}, used: map[string]bool{}}
}

func (r *repacker) want(pointer []byte) error {
	at, err := parsePlace(pointer)
	if err != nil {
		return err
	}
	if r.places[at.pack] == nil {
		r.places[at.pack] = map[place][]byte{}
	}
	r.places[at.pack][at] = at.frame()
	return nil
}

// moved returns what replaces a pointer after repack.
func (r *repacker) moved(pointer []byte) ([]byte, error) {
	at, err := parsePlace(pointer)
	if pointer = r.places[at.pack][at]; pointer == nil && err == nil {
		err = errors.New("cannot compact the store: what to keep changed midway")
	}
	return pointer, err
}

func (r *repacker) repack(ctx context.Context) error {
	const maxFrames, maxBytes = 4096, 16 << 20 // in memory at once
	for name, places := range r.places {
		if r.isSettled(name) {
			r.used[r.packs.path(name)] = true
			continue
		}
		for left := slices.SortedFunc(maps.Keys(places), func(a, b place) int { return cmp.Compare(a.offset, b.offset) }); len(left) > 0; {
			n := 0
			for size := 0; n < min(len(left), maxFrames) && size < maxBytes; n++ {
				size += int(left[n].length)
			}
			if err := r.move(ctx, left[:n]); err != nil {
				return err
			}
			left = left[n:]
		}
	}
	for _, w := range r.written {
		if err := w.finish(); err != nil {
			return err
		}
	}
	return nil
}

// move copies frames in their order, and compresses them on all cores.
func (r *repacker) move(ctx context.Context, from []place) error {
	frames := make([][]byte, len(from))
	err := parallel.For(ctx, len(from), func(i int) (err error) {
		buffers := scratches.Get().(*scratch)
		defer scratches.Put(buffers)
		if frames[i], err = r.packs.read(from[i].frame(), nil); err == nil {
			frames[i], err = tighten(frames[i], buffers)
		}
		return err
	})
	for i := 0; i < len(from) && err == nil; i++ {
		r.places[from[i].pack][from[i]], err = r.add(frames[i])
	}
	return err
}

func (r *repacker) isSettled(name packName) bool {
	live := int64(len(packHeader))
	for at := range r.places[name] {
		live += int64(at.length)
	}
	info, err := os.Stat(r.packs.path(name))
	return err == nil && name[0] == fromCompaction && live >= settledSize && info.Size() == live
}

func (r *repacker) add(frame []byte) ([]byte, error) {
	if n := len(r.written); n == 0 || r.written[n-1].size >= repackSize {
		w, err := r.packs.create(fromCompaction)
		if err != nil {
			return nil, err
		}
		r.written, r.used[w.file.Name()] = append(r.written, w), true
	}
	return r.written[len(r.written)-1].add(frame)
}

// keep notes that the tables name the new packs.
func (r *repacker) keep() {
	for _, w := range r.written {
		w.keep()
	}
	r.written = nil
}

// discard deletes the new packs, unless they were kept.
func (r *repacker) discard() {
	for _, w := range r.written {
		w.discard()
	}
}

// deleteUnused deletes the packs that no table names and no batch has locked.
// A batch holds that lock until its commit is over, and none can commit now.
func (r *repacker) deleteUnused() error {
	paths, err := r.packs.list()
	errs := []error{err, r.packs.close()}
	for _, path := range paths {
		if r.used[path] {
			continue
		}
		held, err := lock.Try(path, lock.Exclusive)
		if held != nil {
			if err = held.Remove(); errors.Is(err, os.ErrNotExist) {
				err = nil // its batch has just discarded it
			}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

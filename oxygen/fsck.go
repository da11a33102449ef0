package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// FsckOptions adjust a check of the store.
type FsckOptions struct {
	// Rebuild first throws every index away, and derives it again from the signed changes.
	Rebuild bool
	// Progress is as in [Options].
	Progress func(Progress)
}

// A FsckResult lists the damage that was found.
type FsckResult struct {
	// OK says that there is no problem.
	OK bool `json:"ok"`
	// Problems has a sentence for each.
	Problems []string `json:"problems"`
	// Repairs says what a rebuild had to give up.
	Repairs []string `json:"repairs"`
	// Changes and Blobs count what was checked.
	Changes int `json:"changes"`
	Blobs   int `json:"blobs"`
}

// Fsck checks the store of the repository that dir lies in: every checksum and
// hash, every reference, and that the indexes are what the changes give. It
// needs no key, and works where Open does not. Signatures are for [Workspace.Verify].
func Fsck(ctx context.Context, dir string, options FsckOptions) (FsckResult, error) {
	result := FsckResult{Problems: []string{}, Repairs: []string{}}
	at, err := layout.Locate(dir)
	if err != nil {
		return result, err
	}
	c := newCore(at.Root, Options{Progress: options.Progress})
	defer c.db.Close()
	if options.Rebuild {
		result.Repairs, err = c.rebuild(ctx)
	} else {
		err = c.upgradeIndex(ctx)
	}
	if err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrUnverified) {
		return result, err
	}
	// What stops a rebuild is damage that the check finds too.
	c = newCore(at.Root, Options{Progress: options.Progress})
	defer c.db.Close()
	defer c.records.Widen()()
	f := &checking{}
	err = c.anonymous().attempt(ctx, func(k *work) error {
		*f = checking{work: k}
		if err := f.run(); err != nil || len(f.problems) == 0 || !k.epochChanged() {
			return err
		}
		return history.ErrStale
	})
	if err = f.note(err); err != nil {
		return result, err
	}
	result.Problems = append(result.Problems, sortedSet(f.problems)...)
	result.OK, result.Changes, result.Blobs = len(f.problems) == 0, f.changes, f.blobs
	return result, nil
}

type checking struct {
	*work
	changes, blobs int

	mu       sync.Mutex
	problems []string
}

// note takes damage for a finding, and passes other errors on.
func (f *checking) note(err error) error {
	if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrUnverified) {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.problems = append(f.problems, store.Problem(err))
	return nil
}

func (f *checking) run() error {
	if err := f.checkTables(); err != nil {
		return err
	}
	if err := f.note(f.checkIdentities()); err != nil {
		return err
	}
	r, census, err := f.checkStates()
	if err != nil {
		_, blobsErr := f.checkBlobs()
		return cmp.Or(blobsErr, err)
	}
	// Much of deriving a tree is for one core, so the other checks go beside it.
	checks := [...]func() error{
		func() error { return f.checkContent(r, census) },
		func() error { return f.checkIndex(census, r.live) },
		func() error { return f.CheckPages(census) },
		func() error { return f.CheckCheckpoints(census) },
		func() error { return f.checkRecords(census, r.states) },
	}
	return parallel.For(f.ctx, len(checks), func(i int) error { return f.note(checks[i]()) })
}

func (f *checking) checkStates() (*roots, *history.Census, error) {
	// Roots come first, so that the census has all that they name.
	r, err := f.roots(0)
	if err != nil {
		return nil, nil, err
	}
	census, err := f.Census()
	if err != nil {
		return nil, nil, err
	}
	census.Check(func(err error) { _ = f.note(err) })
	for _, id := range r.states {
		if !census.Has(id) {
			_ = f.note(store.Corrupt("state %x is missing", id))
		}
	}
	return r, census, nil
}

func (f *checking) checkContent(r *roots, census *history.Census) error {
	stored, err := f.checkBlobs()
	if err != nil {
		return err
	}
	for id := range r.blobs {
		if stored[id] == nil {
			if err := f.note(f.WriteBlob(io.Discard, id)); err != nil {
				return err
			}
		}
	}
	return f.checkChanges(census, stored)
}

// checkTables tests the file's pages, and reads every value. Content has its own turn.
func (f *checking) checkTables() error {
	if err := f.note(f.ws.core.db.Check(f.ctx)); err != nil {
		return err
	}
	tables := slices.DeleteFunc(slices.Collect(store.Tables), func(t store.Table) bool { return t == store.Blobs })
	return parallel.For(f.ctx, len(tables), func(i int) error {
		return f.note(f.Sweep(tables[i], nil, func(_, _ []byte) error { return nil }))
	})
}

// A shape is what changes say of the blob that is written to it.
type shape struct {
	size, newlines int64
	last           byte
	hasZero        bool
	damaged        bool
}

func (s *shape) Write(p []byte) (int, error) {
	if len(p) > 0 {
		s.size, s.last = s.size+int64(len(p)), p[len(p)-1]
		if s.hasZero = s.hasZero || bytes.IndexByte(p, 0) >= 0; !s.hasZero {
			s.newlines += int64(bytes.Count(p, []byte{'\n'}))
		}
	}
	return len(p), nil
}

func (s *shape) fits(h *change.Hunk) bool {
	lines := s.newlines
	if s.size > 0 && s.last != '\n' {
		lines++
	}
	return s.size == h.Blob.Size && (h.IsOpaque() || !s.hasZero && lines == int64(h.Atoms))
}

// checkBlobs hashes all content.
func (f *checking) checkBlobs() (map[content.ID]*shape, error) {
	var ids []content.ID
	err := f.View(func(tx *store.Tx) error {
		return tx.Keys(store.Blobs, nil, nil, func(key []byte) error {
			if len(key) != len(content.ID{}) {
				return store.Corrupt("content has the malformed name %x", key)
			}
			ids = append(ids, content.ID(key))
			return nil
		})
	})
	if err = f.note(err); err != nil {
		return nil, err
	}
	f.blobs = len(ids)
	count, shapes, stored := f.ws.core.counter("Checking content"), make([]shape, len(ids)), make(map[content.ID]*shape, len(ids))
	for i, id := range ids {
		stored[id] = &shapes[i]
	}
	return stored, parallel.For(f.ctx, len(ids), func(i int) error {
		defer count(len(ids))
		err := f.WriteBlob(&shapes[i], ids[i])
		shapes[i].damaged = err != nil
		return f.note(err)
	})
}

func (f *checking) checkChanges(census *history.Census, stored map[content.ID]*shape) error {
	numbers, count := slices.Sorted(maps.Keys(census.Changes)), f.ws.core.counter("Checking changes")
	f.changes = len(numbers)
	return parallel.For(f.ctx, len(numbers), func(i int) error {
		defer count(len(numbers))
		return f.note(f.checkChange(numbers[i], census, stored))
	})
}

func (f *checking) checkChange(n history.Number, census *history.Census, stored map[content.ID]*shape) error {
	c, err := f.Change(n)
	if err != nil {
		return err
	}
	if err := f.checkIndexed(c.Index); err != nil {
		return err
	}
	names := func(n history.Number, id change.ID) bool {
		return census.Changes[n] != nil && census.Changes[n].ID == id
	}
	if !slices.EqualFunc(c.Header.Deps, c.Deps, names) || !slices.EqualFunc(c.Header.Folds, c.Folds, names) ||
		c.Header.Signer != c.Signer || c.Header.Author != c.Author || int64(c.Header.Time) != c.Time ||
		!reflect.DeepEqual(c.Header.Git, c.Origin) || c.Header.Message != "" && c.Header.Message != c.Message {
		return store.Corrupt("the header of change %s does not match the change, or names one that is missing", c.ID)
	}
	for blob, hunk := range c.Blobs {
		s := stored[blob.ID]
		if s == nil { // it is missing, or has come since
			s = &shape{}
			if err := f.WriteBlob(s, blob.ID); err != nil {
				return err
			}
		}
		if !s.damaged && !s.fits(hunk) {
			return fmt.Errorf("%w %s: content %s is not what it says", ErrUnverified, c.ID, blob.ID)
		}
	}
	return nil
}

func (f *checking) checkIdentities() error {
	view, err := f.verified()
	if err != nil {
		return err
	}
	// Heads come and go as agents start, so a difference counts only if none has.
	if err := f.checkIndexed(view.Index); err != nil && view.CheckFresh(f) == nil {
		return err
	}
	return nil
}

// checkIndexed compares the entries that an index should have with those it has.
func (f *checking) checkIndexed(list func(history.Put)) (err error) {
	list(func(table store.Table, key, value []byte) {
		stored, getErr := f.Get(table, key)
		if err = cmp.Or(err, getErr); err == nil && !bytes.Equal(stored, value) {
			err = errIndex("of %s is incomplete", table)
		}
	})
	return err
}

func errIndex(format string, args ...any) error {
	return store.Corrupt("the index %w, which `oxy fsck --rebuild` repairs", fmt.Errorf(format, args...))
}

// checkIndex compares the stored trees of the states in use with what their changes give.
func (f *checking) checkIndex(census *history.Census, live []history.StateID) error {
	read := map[record.Ref]bool{}
	return f.Derive(census, live, func(id history.StateID, derived tree.Tree) error {
		indexed, found, err := f.IndexedTree(id)
		if !found {
			return f.note(err)
		}
		return f.note(indexed.Diff(derived, func(is, should tree.Entry) error {
			if is.File != should.File && (is.Markers == 0 || is.Markers != should.Markers) ||
				is.Conflicted != should.Conflicted || !slices.Equal(is.Nodes, should.Nodes) {
				return errIndex("is wrong about %q", is.Path)
			}
			if is.Ref.IsZero() || read[is.Ref] {
				return nil
			}
			read[is.Ref] = true
			return f.Copy(io.Discard, is)
		}))
	})
}

// checkRecords finds each record that the trees name, of those that garbage collection would keep.
func (f *checking) checkRecords(census *history.Census, inUse []history.StateID) error {
	survey, err := f.Survey(census, census.WorthIndexing(inUse))
	if err == nil {
		_, err = f.MarkTrees(survey)
	}
	return err
}

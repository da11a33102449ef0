package upkeep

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
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Findings are what a check of the store has found.
type Findings struct {
	// Problems has a sentence for each.
	Problems []string
	// ChangeCount and BlobCount count what was checked.
	ChangeCount, BlobCount int
}

// Check tests every checksum, hash and reference, and that the indexes are what the changes give.
func Check(ctx context.Context, c *work.Repo) (Findings, error) {
	defer c.Cache.Widen()()
	f := &checking{}
	err := c.Anonymous().Try(ctx, func(k *work.Attempt) error {
		*f = checking{Attempt: k}
		if err := f.run(); err != nil || len(f.Problems) == 0 || !k.EpochChanged() {
			return err
		}
		return history.ErrStale
	})
	err = f.note(err)
	f.Problems = lists.Set(f.Problems)
	return f.Findings, err
}

type checking struct {
	*work.Attempt
	Findings
	mu sync.Mutex // for the problems
}

// note takes damage for a finding, and passes other errors on.
func (f *checking) note(err error) error {
	if !errors.Is(err, store.ErrCorrupt) && !errors.Is(err, change.ErrInvalid) {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Problems = append(f.Problems, store.Problem(err))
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
	return parallel.For(f.Ctx, len(checks), func(i int) error { return f.note(checks[i]()) })
}

func (f *checking) checkStates() (*roots, *history.Census, error) {
	// Roots come first, so that the census has all that they name.
	r, err := findRoots(f.Attempt, 0)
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
	if err := f.note(f.Space.Repo.DB.Check(f.Ctx)); err != nil {
		return err
	}
	tables := slices.DeleteFunc(slices.Collect(store.Tables), func(t store.Table) bool { return t == store.Blobs })
	return parallel.For(f.Ctx, len(tables), func(i int) error {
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
	f.BlobCount = len(ids)
	count, shapes, stored := f.Space.Repo.Counter("Checking content"), make([]shape, len(ids)), make(map[content.ID]*shape, len(ids))
	for i, id := range ids {
		stored[id] = &shapes[i]
	}
	return stored, parallel.For(f.Ctx, len(ids), func(i int) error {
		defer count(len(ids))
		err := f.WriteBlob(&shapes[i], ids[i])
		shapes[i].damaged = err != nil
		return f.note(err)
	})
}

func (f *checking) checkChanges(census *history.Census, stored map[content.ID]*shape) error {
	numbers, count := slices.Sorted(maps.Keys(census.Changes)), f.Space.Repo.Counter("Checking changes")
	f.ChangeCount = len(numbers)
	return parallel.For(f.Ctx, len(numbers), func(i int) error {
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
			return fmt.Errorf("%w %s: content %s is not what it says", change.ErrInvalid, c.ID, blob.ID)
		}
	}
	return nil
}

func (f *checking) checkIdentities() error {
	view, err := f.Verified()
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

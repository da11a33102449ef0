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
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// FsckOptions adjust a check of the store.
type FsckOptions struct {
	// Rebuild first throws every index away, and derives it again from the signed changes.
	Rebuild  bool
	Progress func(Progress)
}

// A FsckResult lists the damage that was found.
type FsckResult struct {
	OK       bool     `json:"ok"`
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
	at, err := locate(dir)
	if err != nil {
		return result, err
	}
	c := newCore(at.root, Options{Progress: options.Progress})
	defer c.db.Close()
	if options.Rebuild {
		if result.Repairs, err = c.rebuild(ctx); err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrUnverified) {
			return result, err
		}
	}
	// What stops a rebuild is damage that the check finds too.
	c = newCore(at.root, Options{Progress: options.Progress})
	defer c.db.Close()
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
	if err := f.note(f.ws.core.db.Check(f.ctx)); err != nil {
		return err
	}
	for table := range store.Tables {
		if table != store.Blobs {
			if err := f.note(f.Sweep(table, nil, func(_, _ []byte) error { return nil })); err != nil {
				return err
			}
		}
	}
	stored, err := f.checkBlobs()
	if err = f.note(err); err != nil {
		return err
	}
	if err := f.note(f.checkIdentities()); err != nil {
		return err
	}
	// Roots come first, so that the census has all that they name.
	r, err := f.roots(0)
	if err != nil {
		return err
	}
	census, err := f.Census()
	if err != nil {
		return err
	}
	census.Check(func(err error) { _ = f.note(err) })
	for _, id := range r.states {
		if !census.Has(id) {
			_ = f.note(store.Corrupt("state %x is missing", id))
		}
	}
	for id := range r.blobs {
		if !stored[id] {
			if err := f.note(f.WriteBlob(io.Discard, id)); err != nil {
				return err
			}
		}
	}
	if err := f.checkChanges(census, stored); err != nil {
		return err
	}
	return f.checkIndex(census, r.live)
}

// checkBlobs hashes all content, and returns what is sound.
func (f *checking) checkBlobs() (map[content.ID]bool, error) {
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
	count, stored := f.ws.core.counter("Checking content"), make(map[content.ID]bool, len(ids))
	for _, id := range ids {
		stored[id] = true
	}
	return stored, parallel.For(f.ctx, len(ids), func(i int) error {
		defer count(len(ids))
		return f.note(f.WriteBlob(io.Discard, ids[i]))
	})
}

func (f *checking) checkChanges(census *history.Census, stored map[content.ID]bool) error {
	numbers, count := slices.Collect(maps.Keys(census.Changes)), f.ws.core.counter("Checking changes")
	f.changes = len(numbers)
	return parallel.For(f.ctx, len(numbers), func(i int) error {
		defer count(len(numbers))
		return f.note(f.checkChange(numbers[i], stored))
	})
}

func (f *checking) checkChange(n history.Number, stored map[content.ID]bool) error {
	c, err := f.Change(n)
	if err != nil {
		return err
	}
	if err := f.checkIndexed(c.Index); err != nil {
		return err
	}
	ids, err := f.IDs(slices.Concat(c.Header.Deps, c.Header.Folds))
	if err != nil {
		return err
	}
	if !slices.Equal(ids, slices.Concat(c.Deps, c.Folds)) || c.Header.Signer != c.Signer || c.Header.Author != c.Author || int64(c.Header.Time) != c.Time ||
		!reflect.DeepEqual(c.Header.Git, c.Origin) {
		return store.Corrupt("the header of change %s does not match the change", c.ID)
	}
	for blob, hunk := range c.Blobs {
		if blob.Kind != change.Text && stored[blob.ID] {
			continue
		}
		data, err := f.Blob(blob.ID)
		if err != nil {
			return err
		}
		if int64(len(data)) != blob.Size || blob.Kind == change.Text && change.CheckText(string(data), hunk.Atoms) != nil {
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

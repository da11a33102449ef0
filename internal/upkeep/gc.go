package upkeep

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// Collected counts what was dropped.
type Collected struct {
	Changes, Operations, Workspaces int
	BytesBefore, BytesAfter         int64
	// Strays lists directories that a crash left without a workspace, and that stay.
	Strays []string
}

// Collect drops what nothing reaches, but for the operations and dropped workspaces of a recent period. A negative one keeps none.
func Collect(ctx context.Context, w *work.Space, period time.Duration) (result Collected, err error) {
	c := w.Repo
	alone, err := lockIndex(ctx, c)
	if err != nil {
		return result, err
	}
	defer alone.Release()
	if result.BytesBefore, err = c.DB.Size(); err != nil {
		return result, err
	}
	cutoffAt := func(now identity.Time) identity.Time {
		if period < 0 {
			return now.Add(time.Millisecond) // times are whole milliseconds, and this one's count too
		}
		return now.Add(-period)
	}
	// This needs what is about to be dropped, and its failure is no reason to keep that.
	var untidy error
	result.Strays, untidy = work.Query(ctx, w, func(k *work.Attempt) ([]string, error) { return lifecycle.Tidy(k, cutoffAt(k.Now)) })
	var keep *keeping
	var held []*lock.Lock
	release := func() {
		for _, l := range held {
			l.Release()
		}
		held = nil
	}
	err = c.Anonymous().Try(ctx, func(k *work.Attempt) (err error) {
		// If others wrote during the last try, have them wait for this one.
		if release(); keep != nil {
			if held, err = pauseWorkspaces(k); err != nil {
				return err
			}
		}
		if keep, err = mark(k, cutoffAt(k.Now)); err != nil {
			return err
		}
		if keep.idle = period >= 0 && keep.freesLittle(result.BytesBefore); keep.idle {
			return nil
		}
		if err = markContent(k, keep); err == nil {
			err = markIndex(k, keep)
		}
		if err != nil {
			return err
		}
		return compact(k, keep, keep.catchUp(k))
	})
	if release(); err != nil {
		return result, err
	}
	result.Changes, result.Operations, result.Workspaces = keep.droppedChanges, keep.droppedOperations, len(keep.expired)
	for _, d := range keep.expired {
		if d.Workspace.Dir == "" {
			err = errors.Join(err, tempdir.RemoveAll(lifecycle.Leftovers(c, &d.Workspace)))
		}
		if !gitdir.HasPrivate(lifecycle.Leftovers(c, &d.Workspace)) {
			err = errors.Join(err, w.Try(ctx, func(k *work.Attempt) error { return gitbridge.Unpin(k, &d.Workspace) }))
		} else if d.Workspace.Pin != "" {
			err = errors.Join(err, errkind.UnlessAbsent(os.Remove(c.Path(layout.PinsDir, d.Workspace.Pin)))) // so that it stays for good
		}
	}
	if err = errors.Join(err, untidy, finishCollecting(ctx, c, keep)); err == nil {
		result.BytesAfter, err = c.DB.Size()
	}
	return result, err
}

// pauseWorkspaces takes each workspace's lock. It passes over one that is long
// in coming, since its holder may be waiting for another of them.
func pauseWorkspaces(k *work.Attempt) (held []*lock.Lock, err error) {
	const patience = 2 * time.Second
	records, err := k.Workspaces()
	k.Yield()
	for _, rec := range records {
		ctx, cancel := context.WithTimeout(k.Ctx, patience)
		if l, err := k.Space.Repo.LockWorkspace(ctx, rec.Name); err == nil {
			held = append(held, l)
		}
		cancel()
	}
	return held, err
}

// keeping is all that garbage collection keeps.
type keeping struct {
	*roots
	*history.Reachable
	droppedChanges, droppedStates int
	// census has what is kept, and inUse the states of it that a root names.
	census *history.Census
	inUse  []history.StateID
	last   collection

	// idle says that the store stays as it is.
	idle bool
	// survey and records, if they are set, say what stays of the trees. afresh says that nothing does. Otherwise all of them stay.
	survey  *history.Survey
	records *record.Marks
	afresh  bool
}

// mark finds the states and changes to keep.
func mark(k *work.Attempt, cutoff identity.Time) (*keeping, error) {
	r, err := findRoots(k, cutoff)
	if err != nil {
		return nil, err
	}
	census, err := k.Census()
	if err != nil {
		return nil, err
	}
	sealed, err := gate.Sealed(k)
	if err != nil {
		return nil, err
	}
	inUse := slices.Clone(r.states)
	for n := range sealed.EachSet() {
		if header := census.Changes[history.Number(n)]; header != nil {
			r.states = append(r.states, header.Birth)
		}
	}
	reachable, err := census.Reach(append(r.states, census.ImportedSince(cutoff)...)) // an import may be unfinished
	if err != nil {
		return nil, err
	}
	keep := &keeping{roots: r, Reachable: reachable, census: census, inUse: inUse, droppedChanges: len(census.Changes) - len(reachable.Changes)}
	keep.droppedStates = census.Size() - len(census.Changes) - len(reachable.States)
	census.Retain(reachable)
	if _, err := history.Load(k, store.Trees, []byte(collectionKey), &keep.last); err != nil {
		keep.last = collection{} // it is an index
	}
	return keep, nil
}

// markContent finds the blobs that the kept changes name.
func markContent(k *work.Attempt, keep *keeping) error {
	numbers := slices.Sorted(maps.Keys(keep.Changes))
	var mu sync.Mutex
	return parallel.For(k.Ctx, len(numbers), func(i int) error {
		c, err := k.Change(numbers[i])
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		keep.blobs[c.Header.Blob] = true
		for blob := range c.Blobs {
			keep.blobs[blob.ID] = true
		}
		return nil
	})
}

// catchUp runs under the lock. If anything has been written since the marking
// began, that may refer to whatever is stored, so the marking begins again.
func (keep *keeping) catchUp(k *work.Attempt) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		err := tx.Keys(store.Operations, nil, work.OperationKey(keep.lastOperation+1), func([]byte) error { return history.ErrStale })
		if m, metaErr := work.LoadMeta(tx); err == nil && (metaErr != nil || m.Epoch != k.Meta.Epoch) {
			err = cmp.Or(metaErr, history.ErrStale)
		}
		if err != nil {
			return err
		}
		return cmp.Or(keep.checkRemotes(tx), keep.Rehome(tx))
	}
}

func (keep *keeping) keeps(table store.Table, key []byte) bool {
	switch table {
	case store.States, store.Changes:
		return keep.Keeps(table, key)
	case store.Blobs:
		return len(key) == len(content.ID{}) && keep.blobs[content.ID(key)]
	case store.Operations:
		return len(key) == 8 && oplog.Number(binary.BigEndian.Uint64(key)) >= keep.firstOperation
	case store.Dropped:
		return keep.expired[string(key)] == nil
	case store.Objects:
		id, isMove := trust.MoveOf(key)
		return !isMove || keep.moves[id]
	case store.Trees:
		return keep.records == nil || keep.survey.Keeps(key)
	case store.Records:
		return keep.records == nil || keep.records.Keeps(key)
	}
	return true
}

package oxygen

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
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// DefaultRetention is how long garbage collection keeps operations and dropped workspaces.
const DefaultRetention = 30 * 24 * time.Hour

// GCOptions say how much of the past to keep.
type GCOptions struct {
	// Keep is how long operations stay undoable, and dropped workspaces can be
	// restored. The default is DefaultRetention; anything negative keeps none.
	Keep time.Duration
}

// A GCResult counts what was dropped.
type GCResult struct {
	// Changes counts those that were deleted.
	Changes int `json:"changes"`
	// Operations counts those that can no longer be undone.
	Operations int `json:"operations"`
	// Workspaces counts the dropped ones that can no longer be restored.
	Workspaces int `json:"workspaces"`
	// BytesBefore is the store's size before.
	BytesBefore int64 `json:"bytes_before"`
	// BytesAfter is its size now.
	BytesAfter int64 `json:"bytes_after"`
	// Strays lists directories that a crash left without a workspace, and that
	// hold files which are not stored. They are the user's to look at and delete.
	Strays []string `json:"strays"`
}

// GC drops what no bookmark, workspace, fold or kept operation reaches, and
// gives the space back. It cannot be undone. Others may go on working meanwhile.
func (r *Repo) GC(ctx context.Context, options GCOptions) (result GCResult, err error) {
	if err := r.personOnly("collect garbage"); err != nil {
		return result, err
	}
	c := r.core
	alone, err := c.lockIndex(ctx)
	if err != nil {
		return result, err
	}
	defer alone.Release()
	if result.BytesBefore, err = c.db.Size(); err != nil {
		return result, err
	}
	cutoffAt := func(now identity.Time) identity.Time {
		if options.Keep < 0 {
			return now.Add(time.Millisecond) // times are whole milliseconds, and this one's count too
		}
		return now.Add(-cmp.Or(options.Keep, DefaultRetention))
	}
	// This needs what is about to be dropped, and its failure is no reason to keep that.
	var untidy error
	result.Strays, untidy = query(ctx, r.Workspace, func(k *work) ([]string, error) { return k.tidy(cutoffAt(k.now)) })
	var keep *keeping
	var held []*lock.Lock
	release := func() {
		for _, l := range held {
			l.Release()
		}
		held = nil
	}
	err = c.anonymous().attempt(ctx, func(k *work) (err error) {
		// If others wrote during the last try, have them wait for this one.
		if release(); keep != nil {
			if held, err = k.pauseWorkspaces(); err != nil {
				return err
			}
		}
		if keep, err = k.mark(cutoffAt(k.now)); err != nil {
			return err
		}
		if keep.idle = options.Keep >= 0 && keep.freesLittle(result.BytesBefore); keep.idle {
			return nil
		}
		if err = k.markContent(keep); err == nil {
			err = k.markIndex(keep)
		}
		if err != nil {
			return err
		}
		return k.compact(keep, keep.catchUp(k))
	})
	if release(); err != nil {
		return result, err
	}
	result.Changes, result.Operations, result.Workspaces = keep.droppedChanges, keep.droppedOperations, len(keep.expired)
	for _, d := range keep.expired {
		if d.Workspace.Dir == "" {
			err = errors.Join(err, tempdir.RemoveAll(c.leftovers(&d.Workspace)))
		}
		if !gitdir.HasPrivate(c.leftovers(&d.Workspace)) {
			err = errors.Join(err, r.attempt(ctx, func(k *work) error { return k.unpin(&d.Workspace) }))
		} else if d.Workspace.Pin != "" {
			err = errors.Join(err, unlessAbsent(os.Remove(c.path(pinsDir, d.Workspace.Pin)))) // so that it stays for good
		}
	}
	if err = errors.Join(err, untidy, c.finishCollecting(ctx, keep)); err == nil {
		result.BytesAfter, err = c.db.Size()
	}
	return result, err
}

// pauseWorkspaces takes each workspace's lock. It passes over one that is long
// in coming, since its holder may be waiting for another of them.
func (k *work) pauseWorkspaces() (held []*lock.Lock, err error) {
	const patience = 2 * time.Second
	records, err := k.workspaces()
	k.Yield()
	for _, rec := range records {
		ctx, cancel := context.WithTimeout(k.ctx, patience)
		if l, err := k.ws.core.lockWorkspace(ctx, rec.Name); err == nil {
			held = append(held, l)
		}
		cancel()
	}
	return held, err
}

// roots is what bookmarks, workspaces and operations refer to.
type roots struct {
	// live holds the states that are in use now, and states all.
	live, states []history.StateID
	blobs        map[content.ID]bool
	moves        map[identity.ID]bool
	remotes      []remoteRecord

	firstOperation, lastOperation oplog.Number
	droppedOperations             int
	// expired holds the dropped workspaces that are too old, by key.
	expired map[string]*droppedRecord
}

// roots collects references. Operations and dropped workspaces from before the cutoff do not count.
func (k *work) roots(cutoff identity.Time) (*roots, error) {
	r := &roots{blobs: map[content.ID]bool{}, moves: map[identity.ID]bool{}, expired: map[string]*droppedRecord{}}
	r.firstOperation = k.meta.FirstOperation
	// Only the start of the log goes, so that what stays has no holes.
	err := k.eachOperation(0, func(op *oplog.Operation) {
		if op.Time < cutoff && len(r.states) == 0 {
			r.firstOperation, r.droppedOperations = op.Number+1, r.droppedOperations+1
		} else {
			r.addOperation(op)
		}
		r.lastOperation = op.Number
	})
	if err == nil {
		err = k.View(func(tx *store.Tx) error { return r.addPresent(tx, cutoff) })
	}
	return r, errors.Join(err, r.followMoves(k))
}

func (r *roots) addTarget(target *oplog.Target) {
	if target != nil {
		r.states, r.moves[target.Move] = append(r.states, target.State), true
	}
}

func (r *roots) addEdits(edits []checkout.Edit) {
	for _, e := range edits {
		for _, file := range [...]content.File{e.Before, e.After} {
			if file.Size > 0 {
				r.blobs[file.ID] = true
			}
		}
	}
}

func (r *roots) addOperation(op *oplog.Operation) {
	r.states = append(r.states, op.Before.State, op.After.State)
	for _, effect := range op.Bookmarks {
		r.addTarget(effect.Before)
		r.addTarget(effect.After)
	}
	r.addEdits(convert(op.Saved, undoEdit))
	for _, e := range op.Objects {
		r.states = append(r.states, trust.StateIn(e.Key, e.Before), trust.StateIn(e.Key, e.After))
		r.states = append(append(r.states, linkIn(e.Key, e.Before).states()...), linkIn(e.Key, e.After).states()...)
	}
}

func (r *roots) addWorkspace(rec *workspaceRecord) {
	if r.states = append(r.states, rec.State); rec.Pending != nil {
		r.states = append(r.states, rec.Pending.From)
		r.addEdits(rec.Pending.Edits)
	}
	if rec.Git != nil {
		r.states = slices.AppendSeq(r.states, maps.Values(rec.Git.Left))
	}
}

func (r *roots) addPresent(tx *store.Tx, cutoff identity.Time) error {
	return errors.Join(
		r.addRemotes(tx),
		tx.Scan(store.Objects, trust.WaitingMoveKey(""), nil, func(key, value []byte) error {
			r.states = append(r.states, trust.StateIn(key, value))
			return nil
		}),
		history.Scan(tx, store.Objects, gitLinkKey(""), func(_ string, link *gitLink) { r.states = append(r.states, link.states()...) }),
		history.Scan(tx, store.Bookmarks, nil, func(_ string, target *oplog.Target) {
			r.addTarget(target)
			r.live = append(r.live, target.State)
		}),
		history.Scan(tx, store.Workspaces, nil, func(_ string, rec *workspaceRecord) {
			r.addWorkspace(rec)
			r.live = append(r.live, rec.State)
		}),
		history.Scan(tx, store.Dropped, nil, func(key string, d *droppedRecord) {
			if d.Time < cutoff {
				r.expired[key] = d
				return
			}
			r.addWorkspace(&d.Workspace)
			r.addTarget(d.Target)
			r.addEdits(d.Edits)
		}),
	)
}

// followMoves adds the moves that those found follow or build on, and the states that they led to.
func (r *roots) followMoves(from history.Getter) error {
	delete(r.moves, identity.ID{})
	for queue := slices.Collect(maps.Keys(r.moves)); len(queue) > 0; queue = queue[1:] {
		stored, err := trust.LoadMove(from, queue[0])
		if err != nil {
			return err
		}
		r.states = append(r.states, stored.State)
		move, _ := policy.ParseMove(stored.Envelope.Body) // one that does not parse leads nowhere
		for _, id := range [...]identity.ID{move.Previous, move.Base} {
			if id != (identity.ID{}) && !r.moves[id] {
				r.moves[id], queue = true, append(queue, id)
			}
		}
	}
	return nil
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
func (k *work) mark(cutoff identity.Time) (*keeping, error) {
	r, err := k.roots(cutoff)
	if err != nil {
		return nil, err
	}
	census, err := k.Census()
	if err != nil {
		return nil, err
	}
	sealed, err := k.sealed()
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
func (k *work) markContent(keep *keeping) error {
	numbers := slices.Sorted(maps.Keys(keep.Changes))
	var mu sync.Mutex
	return parallel.For(k.ctx, len(numbers), func(i int) error {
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
func (keep *keeping) catchUp(k *work) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		err := tx.Keys(store.Operations, nil, operationKey(keep.lastOperation+1), func([]byte) error { return history.ErrStale })
		if m, metaErr := loadMeta(tx); err == nil && (metaErr != nil || m.Epoch != k.meta.Epoch) {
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

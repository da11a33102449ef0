package upkeep

import (
	"errors"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// roots is what bookmarks, workspaces and operations refer to.
type roots struct {
	// live holds the states that are in use now, and states all.
	live, states []history.StateID
	blobs        map[content.ID]bool
	moves        map[identity.ID]bool
	remotes      []tracking.Remote

	firstOperation, lastOperation oplog.Number
	droppedOperations             int
	// expired holds the dropped workspaces that are too old, by key.
	expired map[string]*work.Dropped
}

// findRoots collects references. Operations and dropped workspaces from before the cutoff do not count.
func findRoots(k *work.Attempt, cutoff identity.Time) (*roots, error) {
	r := &roots{blobs: map[content.ID]bool{}, moves: map[identity.ID]bool{}, expired: map[string]*work.Dropped{}}
	r.firstOperation = k.Meta.FirstOperation
	// Only the start of the log goes, so that what stays has no holes.
	err := k.EachOperation(0, func(op *oplog.Operation) {
		if op.Time < cutoff && len(r.states) == 0 {
			r.firstOperation, r.droppedOperations = op.Number+1, r.droppedOperations+1
		} else {
			r.addOperation(op)
		}
		r.lastOperation = op.Number
	})
	if err == nil {
		err = k.View(func(tx *store.Tx) error { return r.addPresent(k.Space.Repo, tx, cutoff) })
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
	r.addEdits(lists.Map(op.Saved, work.UndoEdit))
	for _, e := range op.Objects {
		r.states = append(r.states, trust.StateIn(e.Key, e.Before), trust.StateIn(e.Key, e.After))
		r.states = append(append(r.states, gitbridge.StatesIn(e.Key, e.Before)...), gitbridge.StatesIn(e.Key, e.After)...)
	}
}

func (r *roots) addWorkspace(rec *work.Record) {
	if r.states = append(r.states, rec.State); rec.Pending != nil {
		r.states = append(r.states, rec.Pending.From)
		r.addEdits(rec.Pending.Edits)
	}
	if rec.Git != nil {
		r.states = slices.AppendSeq(r.states, maps.Values(rec.Git.Left))
	}
}

func (r *roots) addPresent(c *work.Repo, tx *store.Tx, cutoff identity.Time) error {
	linked, err := gitbridge.LinkedStates(tx)
	r.states = append(r.states, linked...)
	return errors.Join(
		err,
		r.addRemotes(tx),
		tx.Scan(store.Objects, trust.WaitingMoveKey(""), nil, func(key, value []byte) error {
			r.states = append(r.states, trust.StateIn(key, value))
			return nil
		}),
		history.Scan(tx, store.Bookmarks, nil, func(_ string, target *oplog.Target) {
			r.addTarget(target)
			r.live = append(r.live, target.State)
		}),
		history.Scan(tx, store.Workspaces, nil, func(_ string, rec *work.Record) {
			r.addWorkspace(rec)
			r.live = append(r.live, rec.State)
		}),
		history.Scan(tx, store.Dropped, nil, func(key string, d *work.Dropped) {
			if d.Time < cutoff && !inTransit(c, tx, d) {
				r.expired[key] = d
				return
			}
			r.addWorkspace(&d.Workspace)
			r.addTarget(d.Target)
			r.addEdits(d.Edits)
		}),
	)
}

// inTransit reports whether a drop or a restore may still be moving a dropped workspace's files, for which it reads the store.
func inTransit(c *work.Repo, tx *store.Tx, d *work.Dropped) bool {
	if successor, _ := work.LoadRecord(tx, d.Workspace.Name); successor != nil { // the scan of workspaces reports damage
		return false
	}
	held, err := lock.Try(c.WorkFile(d.Workspace.Name, ".lock"), lock.Exclusive)
	held.Release()
	return held == nil && err == nil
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

// addRemotes keeps all that a ledger has ever brought, since its next event may build on any of it.
func (r *roots) addRemotes(tx *store.Tx) error {
	remotes, err := tracking.Load(tx)
	for _, remote := range remotes {
		moves, err := trust.IDsUnder(tx, remote.Ledger.Key(tracking.MoveTable, nil))
		for _, id := range moves {
			r.moves[id] = true
		}
		if err != nil {
			return err
		}
		// The chunks of a large file may not be those that it is kept in here.
		blobs, err := trust.IDsUnder(tx, remote.Ledger.Key(tracking.BlobTable, nil))
		for _, id := range blobs {
			r.blobs[content.ID(id)] = true
		}
		held := remote.Ledger.Key(tracking.HeldTable, nil)
		if err == nil {
			err = tx.Keys(store.Objects, held, nil, func(key []byte) error {
				var state history.StateID
				copy(state[:], key[len(held):])
				r.states = append(r.states, state)
				return nil
			})
		}
		if err == nil {
			err = history.Scan(tx, store.Objects, remote.Ledger.Key(tracking.BookmarkTable, nil), func(_ string, head *oplog.Target) { r.live = append(r.live, head.State) })
		}
		if err != nil {
			return err
		}
		r.remotes = append(r.remotes, *remote)
	}
	return err
}

// checkRemotes gives history.ErrStale if an event has been stored since the roots were collected. That writes no operation.
func (r *roots) checkRemotes(tx *store.Tx) error {
	now, err := tracking.Load(tx)
	if err == nil && !slices.EqualFunc(now, r.remotes, func(a *tracking.Remote, b tracking.Remote) bool { return *a == b }) {
		err = history.ErrStale
	}
	return err
}

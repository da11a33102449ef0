package oxygen

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
)

// anonymous returns a stand-in for work that belongs to no workspace.
func (c *core) anonymous() *Workspace { return &Workspace{core: c} }

// rebuild derives every index again. Others may go on working meanwhile: what
// is not indexed yet, they derive for themselves.
func (c *core) rebuild(ctx context.Context) (repairs []string, err error) {
	repairs = []string{}
	if err := c.db.View(ctx, func(*store.Tx) error { return nil }); errors.Is(err, store.ErrLastCommitLost) {
		if err := c.db.GiveUpLastCommit(ctx); err != nil {
			return repairs, err
		}
		repairs = append(repairs, "the record of the last write was unreadable, so that write may be gone; the working files are untouched")
	}
	entries, _ := os.ReadDir(c.path(workDir)) // a stat cache that stays still checks itself
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".stat" {
			_ = os.Remove(c.path(workDir, entry.Name()))
		}
	}
	err = c.anonymous().attempt(ctx, func(k *work) error {
		return k.compact(nil, func(*store.Tx) error { return nil })
	})
	if err != nil {
		return repairs, err
	}
	return repairs, c.reindex(ctx, false)
}

// compact writes the store anew without its indexes, and with only what is kept; nil keeps all.
func (k *work) compact(keep *keeping, prepare func(*store.Tx) error) error {
	view, err := k.verified()
	if err != nil {
		return err
	}
	k.Yield()
	how := store.Compaction{Prepare: func(tx *store.Tx) error {
		m, err := loadMeta(tx)
		if err != nil {
			return err
		}
		if m.Epoch++; keep != nil {
			m.FirstOperation = keep.firstOperation
		}
		saveMeta(tx, m)
		for table := range store.Tables {
			if spared := keep != nil && keep.trees && (table == store.Trees || table == store.Records); table.IsIndex() && !spared {
				tx.Clear(table)
			}
		}
		view.Index(tx.Put)
		return errors.Join(prepare(tx), view.CheckFresh(tx),
			history.ReindexChanges(tx, func(n history.Number) bool { return keep == nil || keep.Changes[n] }))
	}}
	if keep != nil {
		how.Keep = keep.keeps
	}
	return k.ws.core.db.Compact(k.ctx, how)
}

// derivedKey holds, in store.Trees, the size of the history when all its trees were last derived.
const derivedKey = "derived"

// treesAreLean reports whether deriving the trees again would free little. What
// commands leave in the index for nothing grows only as the history does.
func (k *work) treesAreLean(census *history.Census) (bool, error) {
	var then int
	found, err := history.Load(k, store.Trees, []byte(derivedKey), &then)
	return found && census.Size() <= then+then/4, err
}

// reindex derives what compact left out. It stores the trees of some hundreds of states to a transaction.
func (c *core) reindex(ctx context.Context, hasTrees bool) error {
	err := c.anonymous().attempt(ctx, func(k *work) error { return k.commitIndex(history.ReindexPages) })
	if err != nil || hasTrees {
		return err
	}
	defer c.records.Widen()()
	var states []history.StateID
	var size int
	var wanted map[history.StateID]bool
	signed := map[history.StateID]bool{}
	err = c.anonymous().attempt(ctx, func(k *work) error {
		r, err := k.roots(0)
		if err != nil {
			return err
		}
		census, err := k.Census()
		if err != nil {
			return err
		}
		states, size, wanted = census.States(), census.Size(), census.WorthIndexing(r.states)
		return trust.EachMove(k.History, func(m *trust.Move) { signed[m.State] = true })
	})
	const atOnce = 512
	count := c.counter("Indexing")
	for chunk := range slices.Chunk(states, atOnce) {
		if err != nil {
			break
		}
		err = c.anonymous().attempt(ctx, func(k *work) error {
			if err := k.ReindexStates(chunk, wanted, signed); err != nil {
				return err
			}
			if chunk[len(chunk)-1] == states[len(states)-1] {
				k.Put(store.Trees, []byte(derivedKey), codec.Encode(&size))
			}
			return k.commitIndex(func(*store.Tx) error { return nil })
		})
		count((len(states) + atOnce - 1) / atOnce)
	}
	return err
}

func (k *work) commitIndex(write func(*store.Tx) error) error {
	return k.Commit(func(tx *store.Tx) error {
		if m, err := loadMeta(tx); err != nil {
			return err
		} else if m.Epoch != k.meta.Epoch {
			return history.ErrStale
		}
		return write(tx)
	})
}

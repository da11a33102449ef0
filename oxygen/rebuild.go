package oxygen

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
)

// anonymous returns a stand-in for work that belongs to no workspace.
func (c *core) anonymous() *Workspace { return &Workspace{core: c} }

// rebuild derives every index again. Others may go on working meanwhile: what
// is not indexed yet, they derive for themselves.
func (c *core) rebuild(ctx context.Context) (repairs []string, err error) {
	repairs = []string{}
	alone, err := c.lockIndex(ctx)
	if err != nil {
		return repairs, err
	}
	defer alone.Release()
	if _, err := c.meta(ctx); codec.IsNewer(err) {
		return repairs, err
	} else if errors.Is(err, store.ErrLastCommitLost) {
		if err := c.db.GiveUpLastCommit(ctx); err != nil {
			return repairs, err
		}
		repairs = append(repairs, "the record of the last write was unreadable, so that write may be gone; the working files are untouched")
	}
	return repairs, c.reindex(ctx)
}

func (c *core) meta(ctx context.Context) (m meta, err error) {
	err = c.db.View(ctx, func(tx *store.Tx) (err error) {
		m, err = loadMeta(tx)
		return err
	})
	return m, err
}

// upgradeIndex derives the indexes again if an older program laid them out. It reads none of them.
func (c *core) upgradeIndex(ctx context.Context) error {
	if m, err := c.meta(ctx); err != nil || m.Index == indexVersion {
		return err
	}
	alone, err := c.lockIndex(ctx)
	if err != nil {
		return err
	}
	defer alone.Release()
	// Another process may have done it meanwhile.
	if m, err := c.meta(ctx); err != nil || m.Index == indexVersion {
		return err
	}
	return c.reindex(ctx)
}

// reindex needs the index's lock. One step drops the old tables and notes the version, so it may stop anywhere.
func (c *core) reindex(ctx context.Context) error {
	entries, _ := os.ReadDir(c.path(workDir)) // a stat cache that stays still checks itself
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".stat" {
			_ = os.Remove(c.path(workDir, entry.Name()))
		}
	}
	err := c.anonymous().attempt(ctx, func(k *work) error {
		return k.compact(nil, func(*store.Tx) error { return nil })
	})
	if err == nil {
		err = c.reindexPages(ctx)
	}
	if err != nil {
		return err
	}
	return c.reindexTrees(ctx, true)
}

// lockIndex keeps out other collections and rebuilds. One would replace trees whose records the other has marked.
func (c *core) lockIndex(ctx context.Context) (*lock.Lock, error) {
	return lock.Acquire(ctx, c.path(workDir, "index.busy"), lock.Exclusive)
}

// compact writes the store anew, with only what is kept. nil keeps all but the indexes.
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
		} else {
			m.Index = indexVersion
		}
		saveMeta(tx, m)
		if keep == nil || keep.afresh {
			tx.Clear(store.Trees)
			tx.Clear(store.Records)
		}
		if keep.keepsLookups() {
			return errors.Join(prepare(tx), view.CheckFresh(tx))
		}
		tx.Clear(store.ChangeNumbers)
		tx.Clear(store.Lookups)
		view.Index(tx.Put)
		return errors.Join(prepare(tx), view.CheckFresh(tx),
			history.ReindexChanges(tx, func(n history.Number) bool { return keep == nil || keep.Changes[n] }))
	}}
	if keep != nil {
		how.Keep = keep.keeps
	}
	return k.ws.core.db.Compact(k.ctx, how)
}

func (c *core) reindexPages(ctx context.Context) error {
	return c.anonymous().attempt(ctx, func(k *work) error { return k.commitIndex(history.ReindexPages) })
}

// reindexTrees derives what the index lacks of states. It stores the trees of some hundreds to a transaction.
func (c *core) reindexTrees(ctx context.Context, flatten bool) error {
	defer c.records.Widen()()
	var states []history.StateID
	var wanted map[history.StateID]bool
	signed := map[history.StateID]bool{}
	err := c.anonymous().attempt(ctx, func(k *work) error {
		r, err := k.roots(0)
		if err != nil {
			return err
		}
		census, err := k.Census()
		if err != nil {
			return err
		}
		wanted = census.WorthIndexing(r.states)
		survey, err := k.Survey(census, wanted)
		if err != nil {
			return err
		}
		states = survey.Lacking
		return trust.EachMove(k.History, func(m *trust.Move) { signed[m.State] = true })
	})
	step := func(collect func(*work) error) error {
		return c.anonymous().attempt(ctx, func(k *work) error {
			if err := collect(k); err != nil {
				return err
			}
			return k.commitIndex(func(*store.Tx) error { return nil })
		})
	}
	const atOnce, maxBytes = 512, 32 << 20
	count := c.counter("Indexing")
	for done := 0; done < len(states) && err == nil; {
		next := done
		err = step(func(k *work) (err error) {
			for next = done; next < min(done+atOnce, len(states)) && k.Collected() < maxBytes && err == nil; next++ {
				err = k.ReindexStates(states[next:next+1], wanted, signed)
			}
			return err
		})
		for ; done < next; done++ {
			count(len(states))
		}
	}
	if err != nil || !flatten {
		return err
	}
	return step(func(k *work) error {
		trunk, err := loadTarget(k, k.meta.Trunk)
		if trunk == nil || err != nil {
			return err
		}
		t, err := k.Tree(trunk.State)
		if err != nil {
			return err
		}
		return t.Flatten()
	})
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

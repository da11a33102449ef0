package upkeep

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Rebuild derives every index again. Others may go on working meanwhile: what
// is not indexed yet, they derive for themselves.
func Rebuild(ctx context.Context, c *work.Repo) (repairs []string, err error) {
	repairs = []string{}
	alone, err := lockIndex(ctx, c)
	if err != nil {
		return repairs, err
	}
	defer alone.Release()
	if _, err := c.LoadMeta(ctx); codec.IsNewer(err) {
		return repairs, err
	} else if errors.Is(err, store.ErrLastCommitLost) {
		if err := c.DB.GiveUpLastCommit(ctx); err != nil {
			return repairs, err
		}
		repairs = append(repairs, "the record of the last write was unreadable, so that write may be gone; the working files are untouched")
	}
	return repairs, reindex(ctx, c)
}

// UpgradeIndex derives the indexes again if an older program laid them out. It reads none of them.
func UpgradeIndex(ctx context.Context, c *work.Repo) error {
	if m, err := c.LoadMeta(ctx); err != nil || m.Index == work.IndexVersion {
		return err
	}
	alone, err := lockIndex(ctx, c)
	if err != nil {
		return err
	}
	defer alone.Release()
	// Another process may have done it meanwhile.
	if m, err := c.LoadMeta(ctx); err != nil || m.Index == work.IndexVersion {
		return err
	}
	return reindex(ctx, c)
}

// reindex needs the index's lock. One step drops the old tables and notes the version, so it may stop anywhere.
func reindex(ctx context.Context, c *work.Repo) error {
	entries, _ := os.ReadDir(c.Path(layout.WorkDir)) // a stat cache that stays still checks itself
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".stat" {
			_ = os.Remove(c.Path(layout.WorkDir, entry.Name()))
		}
	}
	err := c.Anonymous().Try(ctx, func(k *work.Attempt) error {
		return compact(k, nil, func(*store.Tx) error { return nil })
	})
	if err == nil {
		err = reindexPages(ctx, c)
	}
	if err != nil {
		return err
	}
	return reindexTrees(ctx, c, true)
}

// lockIndex keeps out other collections and rebuilds. One would replace trees whose records the other has marked.
func lockIndex(ctx context.Context, c *work.Repo) (*lock.Lock, error) {
	return lock.Acquire(ctx, c.Path(layout.WorkDir, "index.busy"), lock.Exclusive)
}

// compact writes the store anew, with only what is kept. nil keeps all but the indexes.
func compact(k *work.Attempt, keep *keeping, prepare func(*store.Tx) error) error {
	view, err := k.Verified()
	if err != nil {
		return err
	}
	k.Yield()
	how := store.Compaction{Prepare: func(tx *store.Tx) error {
		m, err := work.LoadMeta(tx)
		if err != nil {
			return err
		}
		if m.Epoch++; keep != nil {
			m.FirstOperation = keep.firstOperation
		} else {
			m.Index = work.IndexVersion
		}
		work.SaveMeta(tx, m)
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
	return k.Space.Repo.DB.Compact(k.Ctx, how)
}

func reindexPages(ctx context.Context, c *work.Repo) error {
	return c.Anonymous().Try(ctx, func(k *work.Attempt) error { return k.CommitIndex(history.ReindexPages) })
}

// reindexTrees derives what the index lacks of states. It stores the trees of some hundreds to a transaction.
func reindexTrees(ctx context.Context, c *work.Repo, flatten bool) error {
	defer c.Cache.Widen()()
	var states []history.StateID
	var wanted map[history.StateID]bool
	signed := map[history.StateID]bool{}
	err := c.Anonymous().Try(ctx, func(k *work.Attempt) error {
		r, err := findRoots(k, 0)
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
	step := func(collect func(*work.Attempt) error) error {
		return c.Anonymous().Try(ctx, func(k *work.Attempt) error {
			if err := collect(k); err != nil {
				return err
			}
			return k.CommitIndex(func(*store.Tx) error { return nil })
		})
	}
	const atOnce, maxBytes = 512, 32 << 20
	count := c.Counter("Indexing")
	for done := 0; done < len(states) && err == nil; {
		next := done
		err = step(func(k *work.Attempt) (err error) {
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
	return step(func(k *work.Attempt) error {
		trunk, err := work.LoadTarget(k, k.Meta.Trunk)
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

package oxygen

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// droppedAs returns the dropped workspaces of a name, oldest first.
func (k *work) droppedAs(name string) (records []*droppedRecord, err error) {
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Dropped, droppedPrefix(name), func(_ string, d *droppedRecord) { records = append(records, d) })
	})
	return records, err
}

// RestoreAgentOptions adjust [Repo.RestoreAgent]. There are none yet.
type RestoreAgentOptions struct{}

// RestoreAgent brings back the latest dropped session of a name: its
// bookmark, its log, its uncommitted files and its leftovers. It also gives an
// archived session its directory back.
func (r *Repo) RestoreAgent(ctx context.Context, name string, _ RestoreAgentOptions) (*Session, error) {
	if err := checkWorkspaceName(name); err != nil {
		return nil, err
	}
	if archived, err := r.isArchived(ctx, name); err != nil {
		return nil, err
	} else if archived {
		return r.Agent(ctx, name)
	}
	pick := func(d *droppedRecord) bool { return d.Workspace.isAgent() }
	if err := r.restore(ctx, name, pick, oplog.Operation{Description: "restore agent " + name}); err != nil {
		return nil, err
	}
	return r.Agent(ctx, name)
}

// restore brings back the latest dropped workspace that passes the test, and logs that as op in this one.
func (r *Repo) restore(ctx context.Context, name string, pick func(*droppedRecord) bool, op oplog.Operation) error {
	if err := r.personOnly("restore workspaces"); err != nil {
		return err
	}
	held, err := r.core.lockWorkspace(ctx, name)
	if err != nil {
		return err
	}
	defer held.Release()
	filled := false
	return r.attempt(ctx, func(k *work) error {
		records, err := k.droppedAs(name)
		if err == nil {
			err = k.checkNameFree(name)
		}
		if records = slices.DeleteFunc(records, func(d *droppedRecord) bool { return !pick(d) }); err != nil {
			return err
		} else if len(records) == 0 {
			return errorf(ErrNotFound, "nothing named %q has been dropped, or garbage collection has removed it: `oxy agent start` begins a new session", name)
		}
		slices.SortStableFunc(records, func(a, b *droppedRecord) int { return cmp.Compare(a.Time, b.Time) })
		dropped := records[len(records)-1]
		rec := &dropped.Workspace
		if err := k.reviveBookmark(dropped); err != nil {
			return err
		}
		if rec.InMemory && len(dropped.Edits) > 0 {
			rec.Pending = &pendingCheckout{From: rec.State, Edits: dropped.Edits, Seed: true}
		} else if !rec.InMemory && !filled {
			if err := k.moveBack(dropped); err != nil {
				return err
			}
			filled = true
		}
		k.op = op
		k.op.Workspaces = []oplog.WorkspaceEffect{{Name: rec.Name, Serial: rec.Serial, Agent: rec.Agent, Added: true}}
		k.also = append(k.also, func(tx *store.Tx) error {
			tx.Delete(store.Dropped, droppedKey(rec.Name, rec.Serial))
			return k.insertWorkspace(tx, rec)
		})
		return k.commit(op.Description)
	})
}

func (k *work) reviveBookmark(dropped *droppedRecord) error {
	rec := &dropped.Workspace
	existing, err := k.loadBookmark(k, rec.Bookmark)
	switch {
	case err != nil:
		return err
	case existing == nil && dropped.Target == nil:
		k.setBookmark(rec.Bookmark, &oplog.Target{State: rec.State})
	case existing == nil:
		k.setBookmark(rec.Bookmark, dropped.Target)
	case dropped.Target != nil:
		return errorf(ErrExists, "the session's bookmark, %q, has been made again: rename that first", rec.Bookmark)
	}
	return nil
}

func (k *work) moveBack(dropped *droppedRecord) error {
	c, rec := k.ws.core, &dropped.Workspace
	dir, leftovers := c.dirOf(rec), c.leftovers(rec)
	inherited := rec.Dir != "" || exists(leftovers)
	if rec.Dir != "" {
		if _, err := c.newDir(rec.Dir, rec.Name); err != nil {
			return err
		}
	} else if inherited {
		if err := c.vacate(rec); err != nil {
			return err
		}
		if err := os.Rename(leftovers, dir); err != nil {
			return err
		}
	}
	// A crash may have left the files here, and a power loss only parts of them.
	if exists(dir) {
		others, err := k.retract(dir, rec.State, dropped.checkedOut())
		if err == nil && others && !inherited {
			err = c.vacate(rec)
		}
		if err != nil {
			return err
		}
	}
	if err := c.prepareDir(rec); err != nil {
		return err
	}
	if err := k.fill(rec, dropped.checkedOut(), worktree.ApplyOptions{}); err != nil || !inherited || rec.Dir != "" {
		return err
	}
	return atomicfile.SyncDir(c.path(droppedDir))
}

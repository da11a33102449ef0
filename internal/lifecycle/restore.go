package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// Restore brings back the latest dropped workspace that passes the test, and logs that as op in w.
func Restore(ctx context.Context, w *work.Space, name string, pick func(*work.Dropped) bool, op oplog.Operation) error {
	if err := w.PersonOnly("restore workspaces"); err != nil {
		return err
	}
	held, err := w.Repo.LockWorkspace(ctx, name)
	if err != nil {
		return err
	}
	defer held.Release()
	filled := false
	return w.Try(ctx, func(k *work.Attempt) error {
		dropped, err := choose(k, name, pick)
		if err != nil {
			return err
		}
		rec := &dropped.Workspace
		if err := reviveBookmark(k, dropped); err != nil {
			return err
		}
		if rec.InMemory && len(dropped.Edits) > 0 {
			rec.Pending = &work.PendingCheckout{From: rec.State, Edits: dropped.Edits, Seed: true}
		} else if !rec.InMemory && !filled {
			if err := moveBack(k, dropped); err != nil {
				return err
			}
			filled = true
		}
		k.Op = op
		k.Op.Workspaces = []oplog.WorkspaceEffect{{Name: rec.Name, Serial: rec.Serial, Agent: rec.Agent, Added: true}}
		k.Also = append(k.Also, func(tx *store.Tx) error {
			tx.Delete(store.Dropped, work.DroppedKey(rec.Name, rec.Serial))
			return insertWorkspace(k, tx, rec)
		})
		return k.CommitOp(op.Description)
	})
}

// choose finds the workspace to restore, whose name must be free.
func choose(k *work.Attempt, name string, pick func(*work.Dropped) bool) (*work.Dropped, error) {
	all, err := k.DroppedAs(name)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b *work.Dropped) int { return cmp.Compare(a.Time, b.Time) })
	slices.Reverse(all)
	i := slices.IndexFunc(all, pick)
	switch taken := CheckNameFree(k, name); {
	case errors.Is(taken, errkind.Exists) && i >= 0 && all[i].Workspace.IsAgent():
		// Once the new one is dropped, it is the latest of that name.
		return nil, errkind.New(errkind.Exists, "%q already exists again: drop that one first, and then run `oxy agent restore %[1]s --bookmark %s`", name, shellword.Quote(all[i].Workspace.Bookmark))
	case taken != nil:
		return nil, taken
	case i >= 0:
		return all[i], nil
	}
	if all = slices.DeleteFunc(all, func(d *work.Dropped) bool { return !d.Workspace.IsAgent() }); len(all) > 0 {
		return nil, errkind.New(errkind.NotFound, "that session of %q is not kept: those that are have the bookmarks %s", name,
			strings.Join(lists.Map(all, func(d *work.Dropped) string { return d.Workspace.Bookmark }), ", "))
	}
	return nil, errkind.New(errkind.NotFound, "nothing named %q has been dropped, or garbage collection has removed it: `oxy agent start` begins a new session", name)
}

func reviveBookmark(k *work.Attempt, dropped *work.Dropped) error {
	rec := &dropped.Workspace
	existing, err := k.LoadBookmark(k, rec.Bookmark)
	switch {
	case err != nil:
		return err
	case existing == nil && dropped.Target == nil:
		k.SetBookmark(rec.Bookmark, &oplog.Target{State: rec.State})
	case existing == nil:
		k.SetBookmark(rec.Bookmark, dropped.Target)
	case dropped.Target != nil:
		return errkind.New(errkind.Exists, "the session's bookmark, %q, has been made again: rename that first", rec.Bookmark)
	}
	return nil
}

func moveBack(k *work.Attempt, dropped *work.Dropped) error {
	c, rec := k.Space.Repo, &dropped.Workspace
	dir, leftovers := c.DirOf(rec), Leftovers(c, rec)
	inherited := rec.Dir != "" || layout.Exists(leftovers)
	if rec.Dir != "" {
		if _, err := NewDir(c, rec.Dir, rec.Name); err != nil {
			return err
		}
	} else if inherited {
		if err := vacate(c, rec); err != nil {
			return err
		}
		if err := os.Rename(leftovers, dir); err != nil {
			return err
		}
	}
	// A crash may have left the files here, and a power loss only parts of them.
	if layout.Exists(dir) {
		others, err := retract(k, dir, rec.State, checkedOut(dropped))
		if err == nil && others && !inherited {
			err = vacate(c, rec)
		}
		if err != nil {
			return err
		}
	}
	if err := prepareDir(c, rec); err != nil {
		return err
	}
	if err := fill(k, rec, checkedOut(dropped), worktree.ApplyOptions{}); err != nil || !inherited || rec.Dir != "" {
		return err
	}
	return atomicfile.SyncDir(c.Path(layout.DroppedDir))
}

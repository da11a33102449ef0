package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// Drop removes the target, and logs that as op in the workspace from. For an undo, undone holds the effects of
// the operations that are reversed. The record is set once the drop is stored, even if clearing the directory then fails.
func Drop(ctx context.Context, from, target *work.Space, op oplog.Operation, undone []oplog.BookmarkEffect) (dropped *work.Dropped, rest string, err error) {
	held, err := from.Repo.LockWorkspace(ctx, target.Name)
	if err != nil {
		return nil, "", err
	}
	defer held.Release()
	_, gone := os.Stat(target.Dir)
	foreign := target.CheckClaim() != nil
	hasFiles := target.Memory != nil || !errors.Is(gone, fs.ErrNotExist) && !foreign
	if target.Memory != nil {
		thaw := target.Memory.Freeze()
		defer func() {
			if err != nil {
				thaw()
			}
		}()
	}
	err = target.Try(ctx, func(inside *work.Attempt) error {
		dropped = &work.Dropped{Workspace: *inside.Record, Time: inside.Now}
		hasFiles = hasFiles || inside.Record.Archived()
		if dropped.Workspace.Pending = nil; hasFiles && inside.Record.Pending != nil {
			return work.Again(inside.FinishCheckout())
		} else if hasFiles && inside.Record.MayHaveLostFiles() {
			return inside.MendFiles()
		}
		return from.Try(ctx, func(k *work.Attempt) (err error) {
			if hasFiles {
				if dropped.Edits, _, err = Uncommitted(inside, k.Batch, nil); err != nil {
					return err
				}
			}
			k.Op = op
			return commitDrop(k, dropped, undone)
		})
	})
	if err != nil {
		return nil, "", err
	}
	if foreign {
		rest = target.Dir
	} else if hasFiles && target.Memory == nil {
		ctx, stop := grace.Extend(ctx)
		defer stop()
		rest, err = work.Query(ctx, from, func(k *work.Attempt) (string, error) { return clearOut(k, dropped) })
	}
	return dropped, rest, err
}

// Uncommitted collects the uncommitted files among the named paths in a batch.
// Each edit leads from the committed file to the working one.
func Uncommitted(k *work.Attempt, into *store.Batch, paths []string) (edits []checkout.Edit, unmatched []string, err error) {
	found, err := k.Space.Files.Scan(k.Ctx, k.Baseline(), worktree.ScanOptions{Paths: paths, Untracked: k.Record.Untracked})
	if err != nil {
		return nil, nil, k.Space.CheckDir(err)
	}
	edits = make([]checkout.Edit, len(found.Changes))
	err = parallel.For(k.Ctx, len(edits), func(i int) (err error) {
		c := found.Changes[i]
		edits[i] = checkout.Edit{Path: c.Path, Before: c.Old, Markers: k.Record.Marked[c.Path]}
		if err := keepCommitted(k, into, c.Path); err != nil {
			return err
		}
		if edits[i].After, err = checkout.Save(k.Ctx, k.Space.Files, into, c.Path); err != nil {
			edits[i].After = c.Old // it stays where it is
		}
		return worktree.UnlessSkipped(err)
	})
	return slices.DeleteFunc(edits, func(e checkout.Edit) bool { return e.Before == e.After }), found.Unmatched, err
}

// keepCommitted collects a path's committed content as a blob, as both ends of an edit must be.
func keepCommitted(k *work.Attempt, into *store.Batch, path string) error {
	t, err := k.Tree(k.Record.State)
	if err != nil {
		return err
	}
	e, err := t.Lookup(path)
	if err != nil {
		return err
	}
	return checkout.Keep(into, t, e)
}

func commitDrop(k *work.Attempt, dropped *work.Dropped, undone []oplog.BookmarkEffect) error {
	rec := &dropped.Workspace
	target, err := k.Bookmark(rec.Bookmark)
	if err != nil {
		return err
	}
	// Undoing the addition of a workspace also takes back the bookmark made for it, if that is still unused.
	own := slices.ContainsFunc(undone, func(e oplog.BookmarkEffect) bool {
		return e.Name == rec.Bookmark && e.Before == nil && work.SameTarget(e.After, &target)
	})
	if rec.IsAgent() {
		signer, err := k.SignerOf(rec.Agent)
		if err != nil {
			return err
		}
		// An agent with refs scope may have switched to a bookmark that is not its own.
		own = content.Covers("agents/"+signer.Label, rec.Bookmark)
	}
	if own {
		dropped.Target = &target
		k.SetBookmark(rec.Bookmark, nil)
	}
	k.Op.Workspaces = []oplog.WorkspaceEffect{{Name: rec.Name, Serial: rec.Serial, Agent: rec.Agent}}
	k.Also = append(k.Also, func(tx *store.Tx) error {
		tx.Delete(store.Workspaces, work.RecordKey(rec.Name))
		tx.Put(store.Dropped, work.DroppedKey(rec.Name, rec.Serial), codec.Encode(dropped))
		return nil
	})
	return k.CommitOp(k.Op.Description)
}

// Leftovers returns the directory for what a dropped workspace had that is not stored.
func Leftovers(c *work.Repo, rec *work.Record) string {
	if rec.Dir != "" {
		return rec.Dir
	}
	return c.Path(layout.DroppedDir, fmt.Sprintf("%s-%d", rec.Name, rec.Serial))
}

// clearOut deletes the files of a dropped workspace that the store holds, and
// no others. It returns the directory with the rest, if there is a rest.
func clearOut(k *work.Attempt, dropped *work.Dropped) (leftovers string, err error) {
	c, rec := k.Space.Repo, &dropped.Workspace
	if leftovers = Leftovers(c, rec); rec.Dir == "" {
		if err := cmp.Or(atomicfile.MakeDir(c.Path(layout.DroppedDir), 0o777), moveDir(c.DirOf(rec), leftovers)); err != nil {
			return c.DirOf(rec), err
		}
		// The new name goes first, so that there is always one.
		for _, parent := range [...]string{layout.DroppedDir, layout.AgentsDir} {
			if err := atomicfile.SyncDir(c.Path(parent)); err != nil {
				return leftovers, err
			}
		}
	}
	move, err := k.NewMove(c.FilesAt(leftovers, rec.Name, k.Meta), rec.State, history.StateID{},
		lists.Map(dropped.Edits, func(e checkout.Edit) checkout.Edit { return checkout.Edit{Path: e.Path, Before: e.After} }))
	if err == nil {
		_, err = move.Apply(k.Ctx, worktree.ApplyOptions{Dismantle: true})
	}
	if err = errors.Join(err, c.UnseedLocal(leftovers)); err != nil {
		return leftovers, err
	}
	_ = os.Remove(c.WorkFile(rec.Name, ".stat")) // only a cache
	if rec.IsAgent() && gitdir.RemovePrivate(leftovers) {
		_ = gitbridge.Unpin(k, rec) // a pin only keeps a commit, and garbage collection tries again
	}
	// Where files remain, so does the marker: it keeps an enclosing workspace from taking them for its own.
	if !removeEmptyDirs(leftovers, rec.Dir != "") {
		return leftovers, nil
	}
	return "", nil
}

// moveDir renames a directory, which must be writable to get another parent.
func moveDir(from, to string) error {
	if info, err := os.Lstat(from); err == nil && info.IsDir() && info.Mode()&0o200 == 0 {
		_ = os.Chmod(from, info.Mode()|0o200) // if this fails, so does the next
	}
	return os.Rename(from, to)
}

// removeEmptyDirs removes a directory that holds nothing but directories and,
// if it is marked, its marker. It reports whether the directory is gone.
func removeEmptyDirs(dir string, marked bool) bool {
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be removed below either
	empty := true
	for _, entry := range entries {
		switch {
		case entry.Name() == ".git":
			empty = false // git needs its empty directories
		case atomicfile.IsTemporary(entry.Name()):
			empty = os.Remove(filepath.Join(dir, entry.Name())) == nil && empty
		case !marked || entry.Name() != layout.StoreDir:
			empty = entry.IsDir() && removeEmptyDirs(filepath.Join(dir, entry.Name()), false) && empty
		}
	}
	if empty && marked {
		_ = os.Remove(filepath.Join(dir, layout.StoreDir)) // if this fails, so does the next
	}
	return empty && os.Remove(dir) == nil
}

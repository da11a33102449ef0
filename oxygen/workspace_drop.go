package oxygen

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
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// A DropResult says what was kept of a workspace that is gone.
type DropResult struct {
	// Name is the workspace's.
	Name string `json:"name"`
	// Bookmark is the one that it was on.
	Bookmark string `json:"bookmark"`
	// Saved lists the uncommitted files that were stored.
	Saved []Path `json:"saved"`
	// Leftovers is the directory that holds what Oxygen does not store, such as
	// ignored files and nested repositories. It is empty if there was none of that.
	Leftovers string `json:"leftovers"`
}

// DropAgentOptions adjust [Repo.DropAgent]. There are none yet.
type DropAgentOptions struct{}

// DropAgent ends a session: it saves the uncommitted files, then removes the
// workspace and its bookmark. [Repo.RestoreAgent] brings all of it back. The
// agent's key stays delegated until it expires.
func (r *Repo) DropAgent(ctx context.Context, name string, _ DropAgentOptions) (DropResult, error) {
	if _, err := r.Agent(ctx, name); err != nil {
		return DropResult{}, err
	}
	return r.drop(ctx, name, oplog.Operation{Description: "drop agent " + name})
}

// RemoveWorkspaceOptions adjust [Repo.RemoveWorkspace]. There are none yet.
type RemoveWorkspaceOptions struct{}

// RemoveWorkspace removes a workspace that AddWorkspace made, after saving its
// uncommitted files. Its bookmark stays. Undo brings it back.
func (r *Repo) RemoveWorkspace(ctx context.Context, name string, _ RemoveWorkspaceOptions) (DropResult, error) {
	return r.drop(ctx, name, oplog.Operation{Description: "remove workspace " + name})
}

// drop removes a workspace, and logs that as op in this one. For an undo,
// undone holds the effects of the operations that are reversed.
func (r *Repo) drop(ctx context.Context, name string, op oplog.Operation, undone ...oplog.BookmarkEffect) (result DropResult, err error) {
	if err := r.personOnly("drop workspaces"); err != nil {
		return result, err
	}
	target, err := r.other(ctx, name)
	if err != nil {
		return result, err
	}
	held, err := r.core.lockWorkspace(ctx, name)
	if err != nil {
		return result, err
	}
	defer held.Release()
	_, gone := os.Stat(target.dir)
	hasFiles := target.memory != nil || !errors.Is(gone, fs.ErrNotExist)
	var dropped *droppedRecord
	if target.memory != nil {
		thaw := target.memory.Freeze()
		defer func() {
			if err != nil {
				thaw()
			}
		}()
	}
	err = target.attempt(ctx, func(inside *work) error {
		dropped = &droppedRecord{Workspace: *inside.record, Time: inside.now}
		hasFiles = hasFiles || inside.record.archived()
		if dropped.Workspace.Pending = nil; hasFiles && inside.record.Pending != nil {
			return again(inside.finishCheckout())
		} else if hasFiles && inside.record.mayHaveLostFiles() {
			return inside.mendFiles()
		}
		return r.attempt(ctx, func(k *work) (err error) {
			if hasFiles {
				if dropped.Edits, _, err = inside.uncommitted(k.Batch, nil); err != nil {
					return err
				}
			}
			k.op = op
			return k.commitDrop(dropped, undone)
		})
	})
	if err != nil {
		return result, err
	}
	r.forget(target.serial)
	result = DropResult{Name: target.name, Bookmark: dropped.Workspace.Bookmark}
	result.Saved = convert(dropped.Edits, func(e checkout.Edit) Path { return Path(e.Path) })
	if hasFiles && target.memory == nil {
		result.Leftovers, err = query(ctx, r.Workspace, func(k *work) (string, error) { return k.clearOut(dropped) })
	}
	return result, err
}

// other returns a workspace that this one may drop.
func (r *Repo) other(ctx context.Context, name string) (*Workspace, error) {
	return query(ctx, r.Workspace, func(k *work) (*Workspace, error) {
		rec, err := loadWorkspace(k, name)
		switch {
		case err != nil:
			return nil, err
		case rec == nil:
			return nil, errorf(ErrNotFound, "there is no workspace %q: `oxy workspace list` shows them", name)
		case rec.Name == rootName:
			return nil, errorf(ErrInvalid, "the first workspace holds the repository, and cannot be removed")
		case rec.Serial == r.serial:
			return nil, errorf(ErrInvalid, "a workspace cannot remove itself: do that from another")
		case rec.isAgent():
			return r.session(rec, k.meta).Workspace, nil
		}
		return r.core.workspace(rec, k.meta, r.keys), nil
	})
}

// uncommitted collects the uncommitted files among the named paths in a batch.
// Each edit leads from the committed file to the working one.
func (k *work) uncommitted(into *store.Batch, paths []string) (edits []checkout.Edit, unmatched []string, err error) {
	found, err := k.ws.files.Scan(k.ctx, k.baseline(), worktree.ScanOptions{Paths: paths, Untracked: k.record.Untracked})
	if err != nil {
		return nil, nil, k.ws.checkDir(err)
	}
	edits = make([]checkout.Edit, len(found.Changes))
	err = parallel.For(k.ctx, len(edits), func(i int) (err error) {
		c := found.Changes[i]
		edits[i] = checkout.Edit{Path: c.Path, Before: c.Old, Markers: k.record.Marked[c.Path]}
		if err := k.keepCommitted(into, c.Path); err != nil {
			return err
		}
		if edits[i].After, err = checkout.Save(k.ctx, k.ws.files, into, c.Path); err != nil {
			edits[i].After = c.Old // it stays where it is
		}
		return unlessSkipped(err)
	})
	return slices.DeleteFunc(edits, func(e checkout.Edit) bool { return e.Before == e.After }), found.Unmatched, err
}

// keepCommitted collects a path's committed content as a blob, as both ends of an edit must be.
func (k *work) keepCommitted(into *store.Batch, path string) error {
	t, err := k.Tree(k.record.State)
	if err != nil {
		return err
	}
	e, err := t.Lookup(path)
	if err != nil {
		return err
	}
	return checkout.Keep(into, t, e)
}

func (k *work) commitDrop(dropped *droppedRecord, undone []oplog.BookmarkEffect) error {
	rec := &dropped.Workspace
	target, err := k.bookmark(rec.Bookmark)
	if err != nil {
		return err
	}
	// Undoing the addition of a workspace also takes back the bookmark made for it, if that is still unused.
	own := slices.ContainsFunc(undone, func(e oplog.BookmarkEffect) bool {
		return e.Name == rec.Bookmark && e.Before == nil && sameTarget(e.After, &target)
	})
	if rec.isAgent() {
		signer, err := k.signer(rec.Agent)
		if err != nil {
			return err
		}
		// An agent with refs scope may have switched to a bookmark that is not its own.
		own = content.Covers("agents/"+signer.Label, rec.Bookmark)
	}
	if own {
		dropped.Target = &target
		k.setBookmark(rec.Bookmark, nil)
	}
	k.op.Workspaces = []oplog.WorkspaceEffect{{Name: rec.Name, Serial: rec.Serial, Agent: rec.Agent}}
	k.also = append(k.also, func(tx *store.Tx) error {
		tx.Delete(store.Workspaces, workspaceKey(rec.Name))
		tx.Put(store.Dropped, droppedKey(rec.Name, rec.Serial), codec.Encode(dropped))
		return nil
	})
	return k.commit(k.op.Description)
}

func (c *core) leftovers(rec *workspaceRecord) string {
	if rec.Dir != "" {
		return rec.Dir
	}
	return c.path(droppedDir, fmt.Sprintf("%s-%d", rec.Name, rec.Serial))
}

// clearOut deletes the files of a dropped workspace that the store holds, and
// no others. It returns the directory with the rest, if there is a rest.
func (k *work) clearOut(dropped *droppedRecord) (leftovers string, err error) {
	c, rec := k.ws.core, &dropped.Workspace
	if leftovers = c.leftovers(rec); rec.Dir == "" {
		if err := cmp.Or(atomicfile.MakeDir(c.path(droppedDir), 0o777), os.Rename(c.dirOf(rec), leftovers)); err != nil {
			return c.dirOf(rec), err
		}
		// The new name goes first, so that there is always one.
		for _, parent := range [...]string{droppedDir, agentsDir} {
			if err := atomicfile.SyncDir(c.path(parent)); err != nil {
				return leftovers, err
			}
		}
	}
	move, err := k.newMove(c.filesAt(leftovers, rec.Name, k.meta), rec.State, history.StateID{},
		convert(dropped.Edits, func(e checkout.Edit) checkout.Edit { return checkout.Edit{Path: e.Path, Before: e.After} }))
	if err == nil {
		_, err = move.Apply(k.ctx, worktree.ApplyOptions{})
	}
	if err = errors.Join(err, c.unseedLocal(leftovers)); err != nil {
		return leftovers, err
	}
	_ = os.Remove(c.workFile(rec.Name, ".stat")) // only a cache
	if rec.Pin != "" && gitdir.RemovePrivate(leftovers) {
		_ = k.unpin(rec) // a pin only keeps a commit, and garbage collection tries again
	}
	// Where files remain, so does the marker: it keeps an enclosing workspace from taking them for its own.
	if !removeEmptyDirs(leftovers, rec.Dir != "") {
		return leftovers, nil
	}
	return "", nil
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
		case !marked || entry.Name() != storeDir:
			empty = entry.IsDir() && removeEmptyDirs(filepath.Join(dir, entry.Name()), false) && empty
		}
	}
	if empty && marked {
		_ = os.Remove(filepath.Join(dir, storeDir)) // if this fails, so does the next
	}
	return empty && os.Remove(dir) == nil
}

package oxygen

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/include"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// AddWorkspaceOptions describe another workspace for the owner.
type AddWorkspaceOptions struct {
	// Name defaults to the last part of the directory.
	Name string
	// Bookmark defaults to the current one. If it does not exist, it starts there.
	Bookmark string
}

// AddWorkspace checks the repository out in another directory, which must be
// empty or absent, and returns it as seen from there. Workspaces may share a
// bookmark: each catches up with the other.
func (r *Repo) AddWorkspace(ctx context.Context, dir string, options AddWorkspaceOptions) (*Repo, error) {
	if err := r.personOnly("add workspaces"); err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, errorf(ErrInvalid, "a workspace needs a directory")
	}
	dir, err := r.core.newDir(dir, options.Name)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(options.Name, filepath.Base(dir))
	if err := checkWorkspaceName(name); err != nil {
		return nil, err
	}
	if err := r.absorbGit(ctx, options.Bookmark); err != nil {
		return nil, err
	}
	held, err := r.core.lockWorkspace(ctx, name)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	return query(ctx, r.Workspace, func(k *work) (*Repo, error) {
		rec := &workspaceRecord{Name: name, Dir: dir, Bookmark: cmp.Or(options.Bookmark, k.record.Bookmark)}
		if err := cmp.Or(k.checkNameFree(name), k.mayPoint(rec.Bookmark)); err != nil {
			return nil, err
		}
		target, err := k.loadBookmark(k, rec.Bookmark)
		if err == nil && target == nil {
			target = &oplog.Target{State: k.current().State}
			err = k.createBookmark(rec.Bookmark, *target)
		}
		if err != nil {
			return nil, err
		}
		rec.State = target.State
		if err := k.addWorkspace(rec, "add workspace "+name); err != nil {
			return nil, err
		}
		return newRepo(r.core.workspace(rec, k.meta, r.keys)), nil
	})
}

// WorkspaceInfo describes a workspace.
type WorkspaceInfo struct {
	// Name is "default" for the first.
	Name string `json:"name"`
	// Dir is absolute, or empty for a session in memory.
	Dir string `json:"dir"`
	// Bookmark is the one that it is on.
	Bookmark string `json:"bookmark"`
	// Agent says that it is a session.
	Agent bool `json:"agent"`
	// Current says that it is this one.
	Current bool `json:"current"`
}

// Workspaces lists all workspaces by name, agents' included.
func (r *Repo) Workspaces(ctx context.Context) ([]WorkspaceInfo, error) {
	return view(ctx, r.Workspace, func(k *work) ([]WorkspaceInfo, error) {
		records, err := k.workspaces()
		return convert(records, func(rec *workspaceRecord) WorkspaceInfo {
			if rec.Serial == r.serial {
				rec = k.record // git may have switched
			}
			return WorkspaceInfo{rec.Name, r.core.dirOf(rec), rec.Bookmark, rec.isAgent(), rec.Serial == r.serial}
		}), err
	})
}

func checkWorkspaceName(name string) error {
	if strings.EqualFold(name, rootName) {
		return errorf(ErrExists, "%q is the name of the first workspace: choose another", name)
	}
	return withKind(ErrInvalid, identity.CheckAgentName(name))
}

func (k *work) checkNameFree(name string) error {
	existing, err := loadWorkspace(k, name)
	if existing != nil {
		return errTaken(existing)
	}
	return err
}

func errTaken(rec *workspaceRecord) error {
	if rec.isAgent() {
		return errorf(ErrExists, "agent %q already exists: choose another name, or end it with `oxy agent drop %[1]s`", rec.Name)
	}
	return errorf(ErrExists, "workspace %q already exists: choose another name, or remove it with `oxy workspace remove %[1]s`", rec.Name)
}

// newDir returns the real path of a directory that a workspace may move into: one
// that is empty, or has been its own. It passes "" on. The name defaults to the directory's.
func (c *core) newDir(dir, name string) (string, error) {
	if dir == "" {
		return "", nil
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	var rest []string
	existing, err := filepath.EvalSymlinks(abs)
	for ; errors.Is(err, fs.ErrNotExist) && abs != filepath.Dir(abs); existing, err = filepath.EvalSymlinks(abs) {
		abs, rest = filepath.Dir(abs), append([]string{filepath.Base(abs)}, rest...)
	}
	if err != nil {
		return "", err
	}
	dir = filepath.Join(existing, filepath.Join(rest...))
	if strings.Contains(filepath.ToSlash(dir)+"/", "/"+storeDir+"/") {
		return "", errorf(ErrInvalid, "%s is inside %s, which Oxygen manages: choose another directory", dir, storeDir)
	}
	entries, err := os.ReadDir(dir)
	used := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !atomicfile.IsTemporary(e.Name()) })
	if used && !c.isMarked(dir, cmp.Or(name, filepath.Base(dir))) || unlessAbsent(err) != nil {
		return "", errNotEmpty(dir)
	}
	return dir, c.site(nil).CheckUnleased(dir)
}

func errNotEmpty(dir string) error { return errorf(ErrExists, "%s is not an empty directory", dir) }

// isMarked reports whether a directory has the marker of one of this repository's workspaces.
func (c *core) isMarked(dir, name string) bool {
	if dir == "" {
		return false
	}
	at, found, _ := layout.WorkspaceAt(dir)
	return found && at.Name == name && at.Root == c.root
}

// addWorkspace writes a new workspace's files and then commits it, so that
// nobody learns of it before it is whole.
func (k *work) addWorkspace(rec *workspaceRecord, description string) (err error) {
	if !rec.InMemory {
		dir := k.ws.core.dirOf(rec)
		_, absent := os.Lstat(dir)
		if err := cmp.Or(k.ws.core.vacate(rec), k.reclaim(rec)); err != nil {
			return err
		}
		if err := k.ws.core.prepareDir(rec); err != nil {
			return err
		}
		defer func() {
			if err != nil && !k.mayHaveAdded(rec) {
				err = errors.Join(err, os.RemoveAll(dir), k.unpin(rec))
				if absent == nil && rec.Dir != "" {
					err = errors.Join(err, os.Mkdir(dir, 0o777))
				}
			}
		}()
		if err := k.fill(rec, nil, worktree.ApplyOptions{Fresh: true}); err != nil {
			return err
		}
	}
	k.op.Workspaces = []oplog.WorkspaceEffect{{Name: rec.Name, Agent: rec.Agent, Added: true}}
	k.also = append(k.also, func(tx *store.Tx) (err error) {
		rec.Serial, rec.Head = k.op.Workspaces[0].Serial, 0
		first := &oplog.Operation{Time: k.now, Description: description, Kind: oplog.Begin, After: rec.position()}
		if err := appendOperation(tx, rec, first); err != nil {
			return err
		}
		return k.insertWorkspace(tx, rec)
	})
	return k.commit(description)
}

// insertWorkspace stores a record, unless its bookmark has gone meanwhile.
func (k *work) insertWorkspace(tx *store.Tx, rec *workspaceRecord) error {
	saveWorkspace(tx, rec)
	if k.bookmarks[rec.Bookmark].Before == nil {
		return nil // the work makes it
	}
	target, err := loadTarget(tx, rec.Bookmark)
	if err == nil && target == nil {
		err = history.ErrStale
	}
	return err
}

// mayHaveAdded is false only if a workspace is certainly not stored. A commit
// that fails while it syncs may still have reached the disk.
func (k *work) mayHaveAdded(rec *workspaceRecord) bool {
	if rec.Serial == 0 {
		return false
	}
	var stored *workspaceRecord
	err := k.ws.core.db.View(context.WithoutCancel(k.ctx), func(tx *store.Tx) (err error) {
		stored, err = loadWorkspace(tx, rec.Name)
		return err
	})
	return err != nil || stored != nil
}

// vacate clears an agent's usual place. What a crash left there is kept.
func (c *core) vacate(rec *workspaceRecord) error {
	if rec.Dir != "" || !exists(c.dirOf(rec)) {
		return nil
	}
	return c.setAside(c.dirOf(rec), rec.Name)
}

// prepareDir makes a workspace's directory and, outside the usual place, its marker.
func (c *core) prepareDir(rec *workspaceRecord) error {
	if rec.Dir == "" {
		return os.MkdirAll(c.dirOf(rec), 0o777)
	}
	return layout.WriteMarker(rec.Dir, rec.Name, c.root)
}

// fill checks a workspace's state out, with edits on top. Files that are already there stay as they are.
func (k *work) fill(rec *workspaceRecord, edits []checkout.Edit, options worktree.ApplyOptions) error {
	c := k.ws.core
	if err := os.Remove(c.workFile(rec.Name, ".stat")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files := c.filesAt(c.dirOf(rec), rec.Name, k.meta)
	move, err := k.newMove(files, history.StateID{}, rec.State, edits)
	if err != nil {
		return err
	}
	var lending errgroup.Group
	if !gitdir.HasPrivate(c.dirOf(rec)) {
		lend, err := k.planPrivateGit(rec, rec.Base, rec.State)
		if err != nil {
			return err
		}
		lending.Go(lend)
	}
	_, err = move.Apply(k.ctx, options)
	if err = cmp.Or(err, lending.Wait()); err == nil && options.Fresh {
		rec.Untracked, err = k.copyIncluded(c.dirOf(rec))
	}
	if err != nil {
		return err
	}
	_ = files.Remember(k.ctx, checkout.Baseline{History: k.History, State: rec.State}) // only a cache
	if err := k.seedLocal(rec, files); err != nil {
		return err
	}
	return c.syncFilled(rec, move, options.Fresh)
}

// copyIncluded copies the listed files of this workspace, and returns the ignored paths that hold them.
func (k *work) copyIncluded(dir string) (copied []string, err error) {
	if k.ws.dir == "" {
		return nil, nil
	}
	text, file, err := k.ws.files.Read(k.ctx, include.File)
	if err != nil || !file.Mode.IsFile() {
		return nil, err
	}
	ignored, err := k.ws.files.Ignored(k.ctx, k.baseline())
	if err != nil {
		return nil, err
	}
	return include.Copy(k.ws.dir, dir, text, ignored)
}

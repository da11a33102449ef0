package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/confine"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/include"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// CheckName refuses what cannot name a new workspace.
func CheckName(name string) error {
	if strings.EqualFold(name, layout.RootName) {
		return errkind.New(errkind.Exists, "%q is the name of the first workspace: choose another", name)
	}
	return errkind.With(errkind.Invalid, identity.CheckAgentName(name))
}

// CheckNameFree refuses a name that a workspace has, in any letter case.
func CheckNameFree(k *work.Attempt, name string) error {
	existing, err := work.LoadRecord(k, name)
	if existing != nil {
		return TakenError(existing)
	}
	return err
}

// TakenError says that a workspace has the name, and how to free it.
func TakenError(rec *work.Record) error {
	if rec.IsAgent() {
		return errkind.New(errkind.Exists, "agent %q already exists: choose another name, or end it with `oxy agent drop %[1]s`", rec.Name)
	}
	return errkind.New(errkind.Exists, "workspace %q already exists: choose another name, or remove it with `oxy workspace remove %[1]s`", rec.Name)
}

// NewDir returns the real path of a directory that a workspace may move into: one
// that is empty, or has been its own. It passes "" on. The name defaults to the directory's.
func NewDir(c *work.Repo, dir, name string) (string, error) {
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
	if strings.Contains(filepath.ToSlash(dir)+"/", "/"+layout.StoreDir+"/") {
		return "", errkind.New(errkind.Invalid, "%s is inside %s, which Oxygen manages: choose another directory", dir, layout.StoreDir)
	}
	entries, err := os.ReadDir(dir)
	used := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !atomicfile.IsTemporary(e.Name()) })
	if used && !isMarked(c, dir, cmp.Or(name, filepath.Base(dir))) || errkind.UnlessAbsent(err) != nil {
		return "", errNotEmpty(dir)
	}
	return dir, confine.Site{Root: c.Root, Home: c.Home}.CheckUnleased(dir)
}

func errNotEmpty(dir string) error {
	return errkind.New(errkind.Exists, "%s is not an empty directory", dir)
}

// isMarked reports whether a directory has the marker of one of this repository's workspaces.
func isMarked(c *work.Repo, dir, name string) bool {
	if dir == "" {
		return false
	}
	at, found, _ := layout.WorkspaceAt(dir)
	return found && at.Name == name && at.Root == c.Root
}

// Add writes a new workspace's files and then commits it, so that
// nobody learns of it before it is whole.
func Add(k *work.Attempt, rec *work.Record, description string) (err error) {
	if !rec.InMemory {
		dir := k.Space.Repo.DirOf(rec)
		_, absent := os.Lstat(dir)
		if err := cmp.Or(vacate(k.Space.Repo, rec), reclaim(k, rec)); err != nil {
			return err
		}
		if err := prepareDir(k.Space.Repo, rec); err != nil {
			return err
		}
		defer func() {
			if err != nil && !MayHaveAdded(k, rec) {
				err = errors.Join(err, os.RemoveAll(dir), gitbridge.Unpin(k, rec))
				if absent == nil && rec.Dir != "" {
					err = errors.Join(err, os.Mkdir(dir, 0o777))
				}
			}
		}()
		if err := fill(k, rec, nil, worktree.ApplyOptions{Fresh: true}); err != nil {
			return err
		}
	}
	k.Op.Workspaces = []oplog.WorkspaceEffect{{Name: rec.Name, Agent: rec.Agent, Added: true}}
	k.Also = append(k.Also, func(tx *store.Tx) (err error) {
		rec.Serial, rec.Head = k.Op.Workspaces[0].Serial, 0
		first := &oplog.Operation{Time: k.Now, Description: description, Kind: oplog.Begin, After: rec.Position()}
		if err := work.AppendOperation(tx, rec, first); err != nil {
			return err
		}
		return insertWorkspace(k, tx, rec)
	})
	return k.CommitOp(description)
}

// insertWorkspace stores a record, unless its bookmark has gone meanwhile.
func insertWorkspace(k *work.Attempt, tx *store.Tx, rec *work.Record) error {
	work.SaveRecord(tx, rec)
	if k.Bookmarks[rec.Bookmark].Before == nil {
		return nil // the attempt makes it
	}
	target, err := work.LoadTarget(tx, rec.Bookmark)
	if err == nil && target == nil {
		err = history.ErrStale
	}
	return err
}

// MayHaveAdded is false only if a workspace is certainly not stored. A commit
// that fails while it syncs may still have reached the disk.
func MayHaveAdded(k *work.Attempt, rec *work.Record) bool {
	if rec.Serial == 0 {
		return false
	}
	var stored *work.Record
	err := k.Space.Repo.DB.View(context.WithoutCancel(k.Ctx), func(tx *store.Tx) (err error) {
		stored, err = work.LoadRecord(tx, rec.Name)
		return err
	})
	return err != nil || stored != nil
}

// vacate clears an agent's usual place. What a crash left there is kept.
func vacate(c *work.Repo, rec *work.Record) error {
	if rec.Dir != "" || !layout.Exists(c.DirOf(rec)) {
		return nil
	}
	return setAside(c, c.DirOf(rec), rec.Name)
}

// prepareDir makes a workspace's directory and, outside the usual place, its marker.
func prepareDir(c *work.Repo, rec *work.Record) error {
	if rec.Dir == "" {
		return os.MkdirAll(c.DirOf(rec), 0o777)
	}
	return layout.WriteMarker(rec.Dir, rec.Name, c.Root)
}

// fill checks a workspace's state out, with edits on top. Files that are already there stay as they are.
func fill(k *work.Attempt, rec *work.Record, edits []checkout.Edit, options worktree.ApplyOptions) error {
	c := k.Space.Repo
	if err := os.Remove(c.WorkFile(rec.Name, ".stat")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files := c.FilesAt(c.DirOf(rec), rec.Name, k.Meta)
	move, err := k.NewMove(files, history.StateID{}, rec.State, edits)
	if err != nil {
		return err
	}
	var lending errgroup.Group
	if !gitdir.HasPrivate(c.DirOf(rec)) {
		lend, err := gitbridge.PlanPrivate(k, rec, rec.Base, rec.State)
		if err != nil {
			return err
		}
		lending.Go(lend)
	}
	_, err = move.Apply(k.Ctx, options)
	if err = cmp.Or(err, lending.Wait()); err == nil && options.Fresh {
		rec.Untracked, err = copyIncluded(k, c.DirOf(rec))
	}
	if err != nil {
		return err
	}
	_ = files.Remember(k.Ctx, checkout.Baseline{History: k.History, State: rec.State}) // only a cache
	if err := k.SeedLocal(rec, files); err != nil {
		return err
	}
	return syncFilled(c, rec, move, options.Fresh)
}

// syncFilled makes a directory that has been filled durable or, if it is fresh, only its name.
func syncFilled(c *work.Repo, rec *work.Record, move *checkout.Move, fresh bool) error {
	dir, paths := c.DirOf(rec), []string{}
	if rec.Unsynced = nil; fresh && atomicfile.Boot() != "" {
		rec.Unsynced = &work.Unsynced{Boot: atomicfile.Boot(), Until: identity.At(time.Now().Add(time.Millisecond))}
	} else {
		paths = move.Paths()
	}
	err := c.EachSeed(dir, func(_ *os.Root, name string, _ []byte) error {
		paths = append(paths, name)
		return nil
	})
	if err == nil {
		err = atomicfile.SyncPaths(dir, paths...)
	}
	if err != nil {
		return err
	}
	// A file system with a journal also commits all the names that came before this one.
	return atomicfile.SyncDir(filepath.Dir(dir))
}

// copyIncluded copies the listed files of this workspace, and returns the ignored paths that hold them.
func copyIncluded(k *work.Attempt, dir string) (copied []string, err error) {
	if k.Space.Dir == "" {
		return nil, nil
	}
	text, file, err := k.Space.Files.Read(k.Ctx, include.File)
	if err != nil || !file.Mode.IsFile() {
		return nil, err
	}
	ignored, err := k.Space.Files.Ignored(k.Ctx, k.Baseline())
	if err != nil {
		return nil, err
	}
	return include.Copy(k.Space.Dir, dir, text, ignored)
}

package oxygen

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A stray is a directory that a crash has left without a workspace. It is kept
// as dropped/NAME@stray-*/NAME for as long as it holds anything that is not stored.
const strayInfix = "@stray-"

// setAside makes a directory a stray.
func (c *core) setAside(dir, name string) error {
	if err := atomicfile.MakeDir(c.path(droppedDir), 0o777); err != nil {
		return err
	}
	aside, err := os.MkdirTemp(c.path(droppedDir), name+strayInfix)
	if err == nil {
		err = os.Rename(dir, filepath.Join(aside, name))
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncPaths(c.path(droppedDir), filepath.Base(aside))
}

// retract removes from a directory what checking out a state with edits has
// written there, in whole or in part. It reports whether other files have those paths.
func (k *work) retract(dir string, state history.StateID, edits []checkout.Edit) (others bool, err error) {
	move, err := k.newMove(worktree.Open(dir, worktree.Options{NoExecutableBit: k.meta.NoExecutableBit}), history.StateID{}, state, edits)
	if err != nil {
		return false, err
	}
	return move.Retract(k.ctx)
}

// checkedOut returns the edits that write a dropped workspace's uncommitted files into an empty directory.
func (d *droppedRecord) checkedOut() []checkout.Edit {
	return convert(d.Edits, func(e checkout.Edit) checkout.Edit { return checkout.Edit{Path: e.Path, After: e.After} })
}

// clearAway removes a directory of no workspace, if all in it is as one of these has it.
func (k *work) clearAway(dir string, marked bool, known ...*droppedRecord) (gone bool, err error) {
	for _, d := range known {
		if _, err := k.retract(dir, d.Workspace.State, d.checkedOut()); err != nil {
			return false, err
		}
	}
	if err := k.ws.core.unseedLocal(dir); err != nil {
		return false, err
	}
	gitdir.RemovePrivate(dir)
	return removeEmptyDirs(dir, marked), nil
}

// reclaim empties a directory in which making this workspace was cut short.
func (k *work) reclaim(rec *workspaceRecord) error {
	if !k.ws.core.isMarked(rec.Dir, rec.Name) {
		return nil
	}
	gone, err := k.clearAway(rec.Dir, true, &droppedRecord{Workspace: *rec})
	if entries, _ := os.ReadDir(rec.Dir); err == nil && !gone && len(entries) > 0 {
		return errNotEmpty(rec.Dir)
	}
	return err
}

// owners are the workspaces, live and dropped, that have one name.
type owners struct {
	live    *workspaceRecord
	dropped []*droppedRecord
}

func (o owners) include(test func(*workspaceRecord) bool) bool {
	return o.live != nil && test(o.live) || slices.ContainsFunc(o.dropped, func(d *droppedRecord) bool { return test(&d.Workspace) })
}

// eachEntry visits what a directory in .oxy holds for a workspace's name, under
// that name's lock. It passes over the names under which a command is at work.
func (k *work) eachEntry(parent string, nameOf func(entry string) string, visit func(path, name string, o owners) error) error {
	c := k.ws.core
	entries, _ := os.ReadDir(c.path(parent)) // it may not have been needed yet
	var errs []error
	for _, entry := range entries {
		name := nameOf(entry.Name())
		if checkWorkspaceName(name) != nil {
			continue
		}
		var o owners
		held, err := lock.Try(c.workFile(name, ".lock"), lock.Exclusive)
		if path := c.path(parent, entry.Name()); held != nil && exists(path) {
			if o.live, err = loadWorkspace(k, name); err == nil {
				o.dropped, err = k.droppedAs(name)
			}
			if err == nil {
				err = visit(path, name, o)
			}
		}
		held.Release()
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func beforeLast(separator string) func(string) string {
	return func(s string) string { return s[:max(strings.LastIndex(s, separator), 0)] }
}

// tidy clears up after commands that were killed, and returns the strays that
// stay. Workspaces that were dropped before the cutoff are about to be forgotten.
func (k *work) tidy(cutoff identity.Time) (strays []string, err error) {
	c := k.ws.core
	tempdir.Sweep("", "oxy-")
	atomicfile.Sweep(c.path())
	atomicfile.Sweep(c.path(pinsDir))
	if dir, found := gitdir.Find(c.root); found {
		atomicfile.Sweep(filepath.Dir(dir.ExcludeFile()))
	}
	if c.home != "" {
		tempdir.Sweep(string(c.home), "copy-")
	}
	_ = os.Remove(filepath.Join(c.root, stagingDir)) // only if it is empty
	trunk, err := k.loadBookmark(k, k.meta.Trunk)
	if err != nil {
		return nil, err
	}
	known := []*droppedRecord{{Workspace: *k.record}}
	if trunk != nil && trunk.State != k.record.State {
		known = append(known, &droppedRecord{Workspace: workspaceRecord{State: trunk.State}})
	}
	strays = []string{}
	err = errors.Join(
		k.eachEntry(agentsDir, filepath.Base, func(path, name string, o owners) error {
			// What a drop has left in place is there for a restore.
			if o.live != nil || slices.ContainsFunc(o.dropped, func(d *droppedRecord) bool { return d.Time >= cutoff }) {
				return nil
			}
			return c.setAside(path, name)
		}),
		k.eachEntry(droppedDir, beforeLast("-"), func(path, name string, o owners) error {
			if strings.Contains(filepath.Base(path), strayInfix) || o.include(func(rec *workspaceRecord) bool { return c.leftovers(rec) == path }) {
				return nil
			}
			return c.setAside(path, name)
		}),
		k.eachEntry(droppedDir, beforeLast(strayInfix), func(path, name string, o owners) (err error) {
			if exists(filepath.Join(path, name)) {
				_, err = k.clearAway(filepath.Join(path, name), false, slices.Concat(o.dropped, known)...)
			}
			if os.Remove(path) != nil {
				strays = append(strays, path)
			}
			return err
		}),
		k.eachEntry(pinsDir, beforeLast("-"), func(path, name string, o owners) error {
			pin := filepath.Base(path)
			if o.include(func(rec *workspaceRecord) bool { return rec.Pin == pin }) ||
				slices.ContainsFunc(strays, func(stray string) bool { return gitdir.HasPrivate(filepath.Join(stray, name)) }) {
				return nil
			}
			return k.unpin(&workspaceRecord{Pin: pin})
		}),
	)
	return strays, err
}

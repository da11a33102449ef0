package lifecycle

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A stray is a directory that a crash has left without a workspace. It is kept
// as dropped/NAME@stray-*/NAME for as long as it holds anything that is not stored.
const strayInfix = "@stray-"

// setAside makes a directory a stray.
func setAside(c *work.Repo, dir, name string) error {
	if err := atomicfile.MakeDir(c.Path(layout.DroppedDir), 0o777); err != nil {
		return err
	}
	aside, err := os.MkdirTemp(c.Path(layout.DroppedDir), name+strayInfix)
	if err == nil {
		err = moveDir(dir, filepath.Join(aside, name))
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncPaths(c.Path(layout.DroppedDir), filepath.Base(aside))
}

// retract removes from a directory what checking out a state with edits has
// written there, in whole or in part. It reports whether other files have those paths.
func retract(k *work.Attempt, dir string, state history.StateID, edits []checkout.Edit) (others bool, err error) {
	move, err := k.NewMove(worktree.Open(dir, worktree.Options{NoExecutableBit: k.Meta.NoExecutableBit}), history.StateID{}, state, edits)
	if err != nil {
		return false, err
	}
	return move.Retract(k.Ctx)
}

// checkedOut returns the edits that write a dropped workspace's uncommitted files into an empty directory.
func checkedOut(d *work.Dropped) []checkout.Edit {
	return lists.Map(d.Edits, func(e checkout.Edit) checkout.Edit { return checkout.Edit{Path: e.Path, After: e.After} })
}

// clearAway removes a directory of no workspace, if all in it is as one of these has it.
func clearAway(k *work.Attempt, dir string, marked bool, known ...*work.Dropped) (gone bool, err error) {
	for _, d := range known {
		if _, err := retract(k, dir, d.Workspace.State, checkedOut(d)); err != nil {
			return false, err
		}
	}
	if err := k.Space.Repo.UnseedLocal(dir); err != nil {
		return false, err
	}
	gitdir.RemovePrivate(dir)
	return removeEmptyDirs(dir, marked), nil
}

// reclaim empties a directory in which making this workspace was cut short.
func reclaim(k *work.Attempt, rec *work.Record) error {
	if !isMarked(k.Space.Repo, rec.Dir, rec.Name) {
		return nil
	}
	gone, err := clearAway(k, rec.Dir, true, &work.Dropped{Workspace: *rec})
	if entries, _ := os.ReadDir(rec.Dir); err == nil && !gone && len(entries) > 0 {
		return errNotEmpty(rec.Dir)
	}
	return err
}

// owners are the workspaces, live and dropped, that have one name.
type owners struct {
	live    *work.Record
	dropped []*work.Dropped
}

func (o owners) include(test func(*work.Record) bool) bool {
	return o.live != nil && test(o.live) || slices.ContainsFunc(o.dropped, func(d *work.Dropped) bool { return test(&d.Workspace) })
}

// eachEntry visits what a directory in .oxy holds for a workspace's name, under
// that name's lock. It passes over the names under which a command is at work.
func eachEntry(k *work.Attempt, parent string, nameOf func(entry string) string, visit func(path, name string, o owners) error) error {
	c := k.Space.Repo
	entries, _ := os.ReadDir(c.Path(parent)) // it may not have been needed yet
	var errs []error
	for _, entry := range entries {
		name := nameOf(entry.Name())
		if CheckName(name) != nil {
			continue
		}
		var o owners
		held, err := lock.Try(c.WorkFile(name, ".lock"), lock.Exclusive)
		if path := c.Path(parent, entry.Name()); held != nil && layout.Exists(path) {
			if o.live, err = work.LoadRecord(k, name); err == nil {
				o.dropped, err = k.DroppedAs(name)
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

// Tidy clears up after commands that were killed, and returns the strays that
// stay. Workspaces that were dropped before the cutoff are about to be forgotten.
func Tidy(k *work.Attempt, cutoff identity.Time) (strays []string, err error) {
	c := k.Space.Repo
	tempdir.Sweep("", "oxy-")
	atomicfile.Sweep(c.Path())
	atomicfile.Sweep(c.Path(layout.PinsDir))
	if dir, found := gitdir.Find(c.Root); found {
		atomicfile.Sweep(filepath.Dir(dir.ExcludeFile()))
	}
	if c.Home != "" {
		tempdir.Sweep(string(c.Home), "copy-")
	}
	_ = os.Remove(filepath.Join(c.Root, layout.StagingDir)) // only if it is empty
	trunk, err := k.LoadBookmark(k, k.Meta.Trunk)
	if err != nil {
		return nil, err
	}
	known := []*work.Dropped{{Workspace: *k.Record}}
	if trunk != nil && trunk.State != k.Record.State {
		known = append(known, &work.Dropped{Workspace: work.Record{State: trunk.State}})
	}
	strays = []string{}
	err = errors.Join(
		eachEntry(k, layout.AgentsDir, filepath.Base, func(path, name string, o owners) error {
			// What a drop has left in place is there for a restore.
			if o.live != nil || slices.ContainsFunc(o.dropped, func(d *work.Dropped) bool { return d.Time >= cutoff }) {
				return nil
			}
			return setAside(c, path, name)
		}),
		eachEntry(k, layout.DroppedDir, beforeLast("-"), func(path, name string, o owners) error {
			if strings.Contains(filepath.Base(path), strayInfix) || o.include(func(rec *work.Record) bool { return Leftovers(c, rec) == path }) {
				return nil
			}
			return setAside(c, path, name)
		}),
		eachEntry(k, layout.DroppedDir, beforeLast(strayInfix), func(path, name string, o owners) (err error) {
			if layout.Exists(filepath.Join(path, name)) {
				_, err = clearAway(k, filepath.Join(path, name), false, slices.Concat(o.dropped, known)...)
			}
			if os.Remove(path) != nil {
				strays = append(strays, path)
			}
			return err
		}),
		eachEntry(k, layout.PinsDir, beforeLast("-"), func(path, name string, o owners) error {
			pin := filepath.Base(path)
			if o.include(func(rec *work.Record) bool { return rec.Pin == pin }) ||
				slices.ContainsFunc(strays, func(stray string) bool { return gitdir.HasPrivate(filepath.Join(stray, name)) }) {
				return nil
			}
			return gitbridge.Unpin(k, &work.Record{Pin: pin})
		}),
	)
	return strays, err
}

package oxygen

import (
	"os"
	"path/filepath"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// unsynced says that a new workspace's files were left for the system to write
// when it likes. Syncing them would take longer than all the rest of making it.
type unsynced struct {
	// Boot names the start of the machine in which they were written.
	Boot string `cbor:"0,keyasint"`
	// Until is a time by which they all were, on the machine's own clock.
	Until identity.Time `cbor:"1,keyasint"`
}

// mayHaveLostFiles reports whether the machine has restarted since such files were written.
func (r *workspaceRecord) mayHaveLostFiles() bool {
	return r.Unsynced != nil && atomicfile.Boot() != "" && atomicfile.Boot() != r.Unsynced.Boot
}

// syncFiles makes a move durable, as it must be before the record stops saying that it is under way.
func (w *Workspace) syncFiles(move *checkout.Move) error {
	if w.dir == "" {
		return nil
	}
	return atomicfile.SyncPaths(w.dir, move.Paths()...)
}

// syncFilled makes a directory that has been filled durable or, if it is fresh, only its name.
func (c *core) syncFilled(rec *workspaceRecord, move *checkout.Move, fresh bool) error {
	dir, paths := c.dirOf(rec), []string{}
	if rec.Unsynced = nil; fresh && atomicfile.Boot() != "" {
		rec.Unsynced = &unsynced{atomicfile.Boot(), identity.At(time.Now().Add(time.Millisecond))}
	} else {
		paths = move.Paths()
	}
	err := c.eachSeed(dir, func(_ *os.Root, name string, _ []byte) error {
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

// mendFiles plans to write again what a power loss has taken from unsynced
// files, and has the work begin again. What was touched later is the user's.
func (k *work) mendFiles() error {
	k.locked = true
	until := k.record.Unsynced.Until
	untouched := func(path string) bool {
		for path = filepath.Join(k.ws.dir, path); len(path) >= len(k.ws.dir); path = filepath.Dir(path) {
			if info, err := os.Lstat(path); err == nil {
				return identity.At(info.ModTime()) <= until
			}
		}
		return false
	}
	found, err := k.ws.files.Scan(k.ctx, k.baseline(), worktree.ScanOptions{Untracked: k.record.Untracked})
	if err != nil {
		return k.ws.checkDir(err)
	}
	t, err := k.Tree(k.record.State)
	var edits []checkout.Edit
	for i := 0; i < len(found.Changes) && err == nil; i++ {
		path := found.Changes[i].Path
		if found.Changes[i].Status == worktree.Added || !untouched(path) {
			continue
		}
		var edit *checkout.Edit
		if edit, err = checkout.Mend(k.ctx, k.ws.files, t, path); edit != nil {
			edits = append(edits, *edit)
		}
	}
	if k.record.Unsynced = nil; err != nil {
		return err
	} else if len(edits) == 0 {
		return again(k.save(nil))
	}
	if err := k.planCheckout(k.record.State, edits, checkout.Insistent); err != nil {
		return err
	}
	return k.commitNote("write again what a power loss took")
}

package work

import (
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// MayHaveLostFiles reports whether the machine has restarted since such files were written.
func (r *Record) MayHaveLostFiles() bool {
	return r.Unsynced != nil && atomicfile.Boot() != "" && atomicfile.Boot() != r.Unsynced.Boot
}

// syncFiles makes a move durable, as it must be before the record stops saying that it is under way.
func (w *Space) syncFiles(move *checkout.Move) error {
	if w.Dir == "" {
		return nil
	}
	return atomicfile.SyncPaths(w.Dir, move.Paths()...)
}

// MendFiles plans to write again what a power loss has taken from unsynced
// files, and has the attempt begin again. What was touched later is the user's.
func (k *Attempt) MendFiles() error {
	k.Locked = true
	until := k.Record.Unsynced.Until
	untouched := func(path string) bool {
		for path = filepath.Join(k.Space.Dir, path); len(path) >= len(k.Space.Dir); path = filepath.Dir(path) {
			if info, err := os.Lstat(path); err == nil {
				return identity.At(info.ModTime()) <= until
			}
		}
		return false
	}
	found, err := k.Space.Files.Scan(k.Ctx, k.Baseline(), worktree.ScanOptions{Untracked: k.Record.Untracked})
	if err != nil {
		return k.Space.CheckDir(err)
	}
	t, err := k.Tree(k.Record.State)
	var edits []checkout.Edit
	for i := 0; i < len(found.Changes) && err == nil; i++ {
		path := found.Changes[i].Path
		if found.Changes[i].Status == worktree.Added || !untouched(path) {
			continue
		}
		var edit *checkout.Edit
		if edit, err = checkout.Mend(k.Ctx, k.Space.Files, t, path); edit != nil {
			edits = append(edits, *edit)
		}
	}
	if k.Record.Unsynced = nil; err != nil {
		return err
	} else if len(edits) == 0 {
		return Again(k.CommitRecord())
	}
	if err := k.PlanCheckout(k.Record.State, edits, checkout.Insistent); err != nil {
		return err
	}
	return k.CommitNote("write again what a power loss took")
}

package lifecycle

import (
	"errors"
	"io/fs"
	"os"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Archive records the checkout that would bring the files back, and only then removes them.
func Archive(k *work.Attempt) (leftovers string, err error) {
	_, err = os.Stat(k.Space.Dir)
	hasFiles := !errors.Is(err, fs.ErrNotExist)
	var edits []checkout.Edit
	switch {
	case !hasFiles:
	case k.Record.Pending != nil:
		return "", work.Again(k.FinishCheckout())
	case k.Record.MayHaveLostFiles():
		return "", k.MendFiles()
	default:
		if edits, _, err = Uncommitted(k, k.Batch, nil); err != nil {
			return "", err
		}
	}
	k.Record.Pending = &work.PendingCheckout{From: k.Record.State, Edits: edits, Archived: true}
	if err := k.CommitRecord(); err != nil || !hasFiles {
		return "", err
	}
	return work.Query(k.Ctx, k.Space, func(after *work.Attempt) (string, error) { return clearOut(after, asDropped(after.Record)) })
}

// Unarchive finishes the checkout of an archived session.
func Unarchive(k *work.Attempt) error {
	if err := moveBack(k, asDropped(k.Record)); err != nil {
		return err
	}
	k.Record.Pending, k.Record.Unsynced = nil, nil
	return k.CommitRecord()
}

// asDropped lets an archived session's files go and return as a dropped one's do.
func asDropped(r *work.Record) *work.Dropped {
	return &work.Dropped{Workspace: *r, Edits: r.Pending.Edits}
}

package oxygen

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/oxygen-vcs/oxy/internal/checkout"
)

// Archive saves the session's uncommitted files and removes its directory. The
// session stays: it is listed, its commits can land, and garbage collection
// spares it. [Repo.Agent], or any call that needs the files, brings them back.
// Nothing is signed, so the key need not be live.
func (s *Session) Archive(ctx context.Context) (result DropResult, err error) {
	if s.memory != nil {
		return result, errorf(ErrInvalid, "an in-memory session has no directory to archive")
	}
	if s.core.pinned {
		return result, errorf(ErrRefused, "agent %q is running confined, and cannot remove its own workspace", s.name)
	}
	held, err := s.core.lockWorkspace(ctx, s.name)
	if err != nil {
		return result, err
	}
	defer held.Release()
	return query(ctx, s.Workspace, func(k *work) (result DropResult, err error) {
		k.locked = true
		rec := k.record
		if !rec.archived() {
			if result.Leftovers, err = k.archive(); err != nil {
				return result, err
			}
		} else if _, err := os.Stat(s.core.leftovers(rec)); err == nil {
			result.Leftovers = s.core.leftovers(rec)
		}
		result.Name, result.Bookmark, result.Saved = rec.Name, rec.Bookmark, rec.savedPaths()
		return result, nil
	})
}

// archive records the checkout that would bring the files back, and only then removes them.
func (k *work) archive() (leftovers string, err error) {
	_, err = os.Stat(k.ws.dir)
	hasFiles := !errors.Is(err, fs.ErrNotExist)
	var edits []checkout.Edit
	switch {
	case !hasFiles:
	case k.record.Pending != nil:
		return "", again(k.finishCheckout())
	case k.record.mayHaveLostFiles():
		return "", k.mendFiles()
	default:
		if edits, _, err = k.uncommitted(k.Batch, nil); err != nil {
			return "", err
		}
	}
	k.record.Pending = &pendingCheckout{From: k.record.State, Edits: edits, Archived: true}
	if err := k.save(nil); err != nil || !hasFiles {
		return "", err
	}
	return query(k.ctx, k.ws, func(after *work) (string, error) { return after.clearOut(after.record.asDropped()) })
}

// unarchive is finishCheckout for an archived session.
func (k *work) unarchive() error {
	if err := k.moveBack(k.record.asDropped()); err != nil {
		return err
	}
	k.record.Pending, k.record.Unsynced = nil, nil
	return k.save(nil)
}

func (r *workspaceRecord) archived() bool { return r.Pending != nil && r.Pending.Archived }

// asDropped lets an archived session's files go and return as a dropped one's do.
func (r *workspaceRecord) asDropped() *droppedRecord {
	return &droppedRecord{Workspace: *r, Edits: r.Pending.Edits}
}

// savedPaths lists the uncommitted files in an archive.
func (r *workspaceRecord) savedPaths() []Path {
	if !r.archived() {
		return []Path{}
	}
	return convert(r.Pending.Edits, func(e checkout.Edit) Path { return Path(e.Path) })
}

func (r *Repo) isArchived(ctx context.Context, name string) (bool, error) {
	return query(ctx, r.Workspace, func(k *work) (bool, error) {
		rec, err := loadWorkspace(k, name)
		return rec != nil && rec.archived(), err
	})
}

package oxygen

import (
	"context"
	"os"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// ArchiveOptions adjust [Session.Archive]. There are none yet.
type ArchiveOptions struct{}

// Archive saves the session's uncommitted files and removes its directory. The
// session stays: it is listed, its commits can land, and garbage collection
// spares it. [Repo.Agent], or any call that needs the files, brings them back.
// Nothing is signed, so the key need not be live.
func (s *Session) Archive(ctx context.Context, _ ArchiveOptions) (result DropResult, err error) {
	if s.space.Memory != nil {
		return result, errkind.New(ErrInvalid, "an in-memory session has no directory to archive")
	}
	if s.space.Repo.Pinned {
		return result, errkind.New(ErrRefused, "agent %q is running confined, and cannot remove its own workspace", s.space.Name)
	}
	held, err := s.space.Repo.LockWorkspace(ctx, s.space.Name)
	if err != nil {
		return result, err
	}
	defer held.Release()
	return work.Query(ctx, s.space, func(k *work.Attempt) (result DropResult, err error) {
		k.Locked = true
		rec := k.Record
		if !rec.Archived() {
			if result.Leftovers, err = lifecycle.Archive(k); err != nil {
				return result, err
			}
		} else if _, err := os.Stat(lifecycle.Leftovers(s.space.Repo, rec)); err == nil {
			result.Leftovers = lifecycle.Leftovers(s.space.Repo, rec)
		}
		result.Name, result.Bookmark, result.Saved = rec.Name, rec.Bookmark, savedPaths(rec)
		return result, nil
	})
}

// savedPaths lists the uncommitted files in an archive.
func savedPaths(r *work.Record) []Path {
	if !r.Archived() {
		return []Path{}
	}
	return editedPaths(r.Pending.Edits)
}

func (r *Repo) isArchived(ctx context.Context, name string) (bool, error) {
	return work.Query(ctx, r.space, func(k *work.Attempt) (bool, error) {
		rec, err := work.LoadRecord(k, name)
		return rec != nil && rec.Archived(), err
	})
}

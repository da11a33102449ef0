package oxygen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/diskfs"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/memfs"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A Session is an agent's workspace. It holds the agent's key and no other, so
// it can be handed to code that acts for the agent. It needs no closing. Once it
// has been dropped, editing and committing give [ErrNotFound].
type Session struct {
	*Workspace
	key identity.KeyID
	// absorb, if set, has the owner's workspace take in what git has done on a bookmark.
	absorb func(ctx context.Context, bookmark string) error
}

// session returns the one Session for a record, so that in-memory files are shared.
func (r *Repo) session(rec *work.Record, m work.Meta) *Session {
	if rec.Serial == r.space.Serial {
		return &Session{Workspace: r.Workspace, key: rec.Agent}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions[rec.Serial] == nil {
		absorb := func(ctx context.Context, bookmark string) error { return gitbridge.Absorb(ctx, r.space, bookmark) }
		r.sessions[rec.Serial] = &Session{&Workspace{space: r.space.Repo.OpenSpace(rec, m, r.space.Keys)}, rec.Agent, absorb}
	}
	return r.sessions[rec.Serial]
}

func (r *Repo) forget(serial uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, serial)
}

// Agent returns a running session, and brings back its files if it is archived.
// In an agent's workspace, only its own is available.
func (r *Repo) Agent(ctx context.Context, name string) (*Session, error) {
	pending := false
	s, err := work.Query(ctx, r.space, func(k *work.Attempt) (*Session, error) {
		rec, err := work.LoadRecord(k, name)
		if err != nil {
			return nil, err
		}
		if rec == nil || !rec.IsAgent() {
			return nil, errkind.New(ErrNotFound, "there is no agent %q: `oxy agent list` shows them", name)
		}
		if rec.Serial != r.space.Serial {
			if err := r.space.PersonOnly("act for another agent"); err != nil {
				return nil, err
			}
		}
		pending = rec.Pending != nil
		return r.session(rec, k.Meta), nil
	})
	if err == nil && pending {
		err = s.bringBack(ctx)
	}
	return s, err
}

// bringBack gives an archived session its files, as any command that looks at them does first.
func (s *Session) bringBack(ctx context.Context) error {
	_, err := work.Inspect(ctx, s.space, func(*work.Attempt) (struct{}, error) { return struct{}{}, nil })
	return err
}

// Key returns the ID of the agent's key.
func (s *Session) Key() identity.KeyID { return s.key }

// MarshalJSON implements json.Marshaler.
func (s *Session) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		// Name is the session's.
		Name string `json:"name"`
		// Dir holds its files.
		Dir string `json:"dir"`
		// Bookmark is the one that it commits on.
		Bookmark string `json:"bookmark"`
		// Key is the agent's.
		Key identity.KeyID `json:"key"`
	}{s.space.Name, s.space.Dir, s.Bookmark(), s.key})
}

// Sync merges what has arrived on the bookmark that the session started from.
// For any other bookmark, use [Workspace.Merge].
func (s *Session) Sync(ctx context.Context) (MergeResult, error) {
	if s.absorb != nil {
		base, err := work.Query(ctx, s.space, func(k *work.Attempt) (string, error) { return k.Record.Base, nil })
		if err = cmp.Or(err, s.absorb(ctx, base)); err != nil {
			return MergeResult{}, err
		}
	}
	return work.Update(ctx, s.space, func(k *work.Attempt) (MergeResult, error) {
		name, base, err := k.BaseOf(k.Record)
		if err != nil {
			return MergeResult{}, err
		}
		lagged := k.Record.PrivateLags
		k.Record.PrivateLags = k.Record.Pin != "" // the merge stores it
		result, err := commitMerge(k, merge.Pair{
			Into: k.Current().State, From: base.State, Description: "sync with " + name, TheirsStands: true, Bookmark: name, Move: base.Move,
		})
		k.Record.PrivateLags = k.Record.PrivateLags && (lagged || len(result.Added) > 0)
		return result, err
	})
}

// FS returns the working files, uncommitted edits included. It cannot reach outside them.
// It does not bring back those of an archived session.
// On disk a symbolic link is followed, and in memory it opens as a file that holds its text.
func (s *Session) FS() fs.FS { return sessionFS{s} }

type sessionFS struct{ session *Session }

func (f sessionFS) Open(name string) (fs.File, error) {
	if err := f.session.checkRunning(context.Background()); err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return f.session.editor().FS().Open(name)
}

// checkRunning keeps a session that has been dropped out of its directory, which may be another's by now.
func (s *Session) checkRunning(ctx context.Context) error {
	if s.space.Memory != nil {
		return nil
	}
	return s.space.Try(ctx, func(*work.Attempt) error { return s.space.CheckClaim() })
}

// An editor changes working files, in memory or on disk. Its paths have been checked.
type editor interface {
	FS() fs.FS
	Write(ctx context.Context, name string, data []byte, mode content.Mode) error
	Remove(ctx context.Context, name string) error
	Rename(ctx context.Context, name, newName string) error
}

func (s *Session) editor() editor {
	if s.space.Memory != nil {
		return s.space.Memory
	}
	return diskfs.Dir(s.space.Dir)
}

// WriteFile sets a working file's content, and makes its directories. The file
// is executable if perm lets its owner execute it. With fs.ModeSymlink, it is a
// link whose text is data.
//
// Like Remove and Rename, it takes a path from the workspace's root. A path that
// leads outside, or that has a file or a directory in its way, is [ErrInvalid].
func (s *Session) WriteFile(ctx context.Context, name string, data []byte, perm fs.FileMode) error {
	mode := content.Regular
	if perm&fs.ModeSymlink != 0 {
		mode = content.Symlink
	} else if perm&0o100 != 0 {
		mode = content.Executable
	}
	return s.edit(ctx, "write", name, func(name string) error {
		if mode == content.Symlink {
			if err := checkLink(data); err != nil {
				return err
			}
		}
		return s.editor().Write(ctx, name, data, mode)
	})
}

func checkLink(text []byte) error {
	if len(text) == 0 || len(text) >= content.MaxPath || !content.IsText(text) {
		return errkind.New(ErrInvalid, "a link's text must have 1 to %d bytes, none of them zero", content.MaxPath-1)
	}
	return nil
}

// Remove deletes a working file, or a directory with all that is in it.
// If there is none, the error is both [ErrNotFound] and [fs.ErrNotExist].
func (s *Session) Remove(ctx context.Context, name string) error {
	return s.edit(ctx, "remove", name, func(name string) error {
		return s.editor().Remove(ctx, name)
	})
}

// Rename moves a working file or directory, and makes the directories that it needs.
// It replaces a file at the new name.
func (s *Session) Rename(ctx context.Context, name, newName string) error {
	return s.edit(ctx, "rename", name, func(name string) error {
		to, err := s.editedPath(newName)
		if err == nil {
			err = s.editor().Rename(ctx, name, to)
		}
		if err != nil {
			return fmt.Errorf("to %s: %w", newName, editError(err))
		}
		return nil
	})
}

// edit runs fn on a checked path, and names that path in its error.
func (s *Session) edit(ctx context.Context, op, name string, fn func(clean string) error) error {
	clean, err := s.editedPath(name)
	if err == nil {
		err = s.checkRunning(ctx)
	}
	if err == nil && s.space.Memory == nil {
		if _, absent := os.Stat(s.space.Dir); errors.Is(absent, fs.ErrNotExist) {
			err = s.bringBack(ctx)
		}
	}
	if err == nil {
		err = fn(clean)
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: editError(err)}
	}
	return nil
}

func (s *Session) editedPath(name string) (string, error) {
	clean, err := s.cleanPath(name)
	if err == nil && clean == "" {
		err = errkind.New(ErrInvalid, "that is the workspace itself")
	}
	return clean, err
}

// editError gives a caller's mistake the same kind and words on disk as in memory.
// Any other error, such as a full disk, stays as it is.
func editError(err error) error {
	is := func(kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	switch {
	case is(ErrNotFound, ErrInvalid, ErrCorrupt):
		return err
	case is(memfs.ErrInTheWay, fs.ErrExist, syscall.EISDIR, syscall.ENOTDIR):
		return errkind.With(ErrInvalid, memfs.ErrInTheWay)
	case is(fs.ErrClosed):
		return errkind.With(ErrNotFound, errkind.New(fs.ErrClosed, "the session has been dropped"))
	case is(fs.ErrNotExist):
		return errkind.With(ErrNotFound, fs.ErrNotExist)
	case is(fs.ErrInvalid, syscall.EINVAL):
		return errkind.With(ErrInvalid, err)
	}
	return err
}

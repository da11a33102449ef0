package oxygen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
)

// A Session is an agent's workspace. It holds the agent's key and no other, so
// it can be handed to code that acts for the agent.
type Session struct {
	*Workspace
	key identity.KeyID
	// absorb, if set, has the owner's workspace take in what git has done on a bookmark.
	absorb func(ctx context.Context, bookmark string) error
}

// session returns the one Session for a record, so that in-memory files are shared.
func (r *Repo) session(rec *workspaceRecord, m meta) *Session {
	if rec.Serial == r.serial {
		return &Session{Workspace: r.Workspace, key: rec.Agent}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions[rec.Serial] == nil {
		r.sessions[rec.Serial] = &Session{r.core.workspace(rec, m, r.keys), rec.Agent, r.absorbGit}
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
	s, err := query(ctx, r.Workspace, func(k *work) (*Session, error) {
		rec, err := loadWorkspace(k, name)
		if err != nil {
			return nil, err
		}
		if rec == nil || !rec.isAgent() {
			return nil, errorf(ErrNotFound, "there is no agent %q: `oxy agent list` shows them", name)
		}
		if rec.Serial != r.serial {
			if err := r.personOnly("act for another agent"); err != nil {
				return nil, err
			}
		}
		pending = rec.Pending != nil
		return r.session(rec, k.meta), nil
	})
	if err == nil && pending {
		_, err = inspect(ctx, s.Workspace, func(*work) (struct{}, error) { return struct{}{}, nil })
	}
	return s, err
}

// Key returns the ID of the agent's key.
func (s *Session) Key() identity.KeyID { return s.key }

// MarshalJSON implements json.Marshaler.
func (s *Session) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Name     string         `json:"name"`
		Dir      string         `json:"dir"`
		Bookmark string         `json:"bookmark"`
		Key      identity.KeyID `json:"key"`
	}{s.name, s.dir, s.Bookmark(), s.key})
}

// Sync merges what has arrived on the bookmark that the session started from.
func (s *Session) Sync(ctx context.Context) (MergeResult, error) {
	if s.absorb != nil {
		base, err := query(ctx, s.Workspace, func(k *work) (string, error) { return k.record.Base, nil })
		if err = cmp.Or(err, s.absorb(ctx, base)); err != nil {
			return MergeResult{}, err
		}
	}
	return update(ctx, s.Workspace, func(k *work) (MergeResult, error) {
		name, base, err := k.baseOf(k.record)
		if err != nil {
			return MergeResult{}, err
		}
		lagged := k.record.PrivateLags
		k.record.PrivateLags = k.record.Pin != "" // the merge stores it
		result, err := k.merge(merging{from: base.State, description: "sync with " + name, theirsStands: true})
		k.record.PrivateLags = k.record.PrivateLags && (lagged || len(result.Added) > 0)
		return result, err
	})
}

// FS returns the working files, uncommitted edits included. It cannot reach outside them.
func (s *Session) FS() fs.FS {
	if s.memory != nil {
		return s.memory.FS()
	}
	return rootedFS(s.dir)
}

// A rootedFS opens its root for each file, and so has nothing to close.
type rootedFS string

func (dir rootedFS) Open(name string) (fs.File, error) {
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.FS().Open(name)
}

// WriteFile sets a working file's content, and makes its directories. The file
// is executable if perm lets its owner execute it. With fs.ModeSymlink, it is a
// link whose text is data.
func (s *Session) WriteFile(ctx context.Context, name string, data []byte, perm fs.FileMode) error {
	mode := content.Regular
	if perm&fs.ModeSymlink != 0 {
		mode = content.Symlink
	} else if perm&0o100 != 0 {
		mode = content.Executable
	}
	return s.edit("write", name, func(name string) error {
		if mode == content.Symlink {
			if err := checkLink(data); err != nil {
				return err
			}
		}
		if s.memory != nil {
			return s.memory.Write(ctx, name, data, mode)
		}
		return s.onDisk(name, func(root *os.Root) error { return writeFile(root, name, data, mode) })
	})
}

func checkLink(text []byte) error {
	if len(text) == 0 || len(text) >= content.MaxPath || !content.IsText(text) {
		return errorf(ErrInvalid, "a link's text must have 1 to %d bytes, none of them zero", content.MaxPath-1)
	}
	return nil
}

func writeFile(root *os.Root, name string, data []byte, mode content.Mode) error {
	perm := fs.FileMode(0o666)
	if mode == content.Executable {
		perm = 0o777
	}
	// Replace what cannot just be written over, and never write through a link.
	if info, err := root.Lstat(name); err == nil && !info.IsDir() && (mode == content.Symlink || !info.Mode().IsRegular() || info.Mode()&0o100 != perm&0o100) {
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	if mode == content.Symlink {
		return root.Symlink(string(data), name)
	}
	return root.WriteFile(name, data, perm)
}

// Remove deletes a working file, or a directory with all that is in it.
func (s *Session) Remove(ctx context.Context, name string) error {
	return s.edit("remove", name, func(name string) error {
		if s.memory != nil {
			return s.memory.Remove(ctx, name)
		}
		return s.onDisk(".", func(root *os.Root) error {
			if _, err := root.Lstat(name); err != nil {
				return err
			}
			return root.RemoveAll(name)
		})
	})
}

// Rename moves a working file or directory, and makes the directories that it needs.
func (s *Session) Rename(ctx context.Context, name, newName string) error {
	return s.edit("rename", name, func(name string) error {
		return s.edit("to", newName, func(newName string) error {
			if s.memory != nil {
				return s.memory.Rename(ctx, name, newName)
			}
			return s.onDisk(newName, func(root *os.Root) error { return root.Rename(name, newName) })
		})
	})
}

// edit runs fn on a checked path, and names that path in its error.
func (s *Session) edit(op, name string, fn func(clean string) error) error {
	clean, err := s.cleanPath(name)
	if err == nil && clean == "" {
		err = errorf(ErrInvalid, "that is the workspace itself")
	}
	if err == nil {
		err = fn(clean)
	}
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = &fs.PathError{Op: op, Path: name, Err: err}
	}
	return err
}

// onDisk runs fn in the session's directory, once the directories above a path exist.
func (s *Session) onDisk(name string, fn func(*os.Root) error) error {
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.FromSlash(path.Dir(name)), 0o777); err != nil {
		return err
	}
	return fn(root)
}

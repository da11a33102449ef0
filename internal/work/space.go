package work

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/memfs"
)

// A Space is an open workspace: its files, and the keys that act in it.
type Space struct {
	Repo   *Repo
	Name   string
	Serial uint64
	Dir    string
	// elsewhere says that Dir is a path that the user chose.
	elsewhere bool
	// Subdir is the directory that was opened. File patterns in revsets start there.
	Subdir string
	Files  checkout.Files
	// Memory is Files, for a workspace without a directory.
	Memory *memfs.Files
	// seeded says that Memory has taken in the edits that were restored with the session.
	seeded atomic.Bool

	// A person's workspace has Keys, and an agent's has AgentKey. None has both.
	Keys     *keychain.Chain
	AgentKey func() (identity.Signer, error)
	keyReady atomic.Bool

	bookmark atomic.Pointer[string]
}

// OpenSpace opens a workspace. An agent's gets only its own key from the chain.
func (c *Repo) OpenSpace(rec *Record, m Meta, keys *keychain.Chain) *Space {
	w := &Space{Repo: c, Name: rec.Name, Serial: rec.Serial, Dir: c.DirOf(rec), elsewhere: rec.Dir != "", Keys: keys}
	if rec.IsAgent() {
		w.Keys, w.AgentKey = nil, keys.AgentKey(rec.Agent)
	}
	if rec.InMemory {
		w.Memory = memfs.New(c.openTree, rec.State, c.ExcludeFiles)
		w.Files = w.Memory
	} else {
		w.Files = c.FilesAt(w.Dir, rec.Name, m)
	}
	w.bookmark.Store(new(rec.Bookmark))
	return w
}

// Bookmark returns the workspace's bookmark, as of the latest attempt in it.
func (w *Space) Bookmark() string { return *w.bookmark.Load() }

// PersonOnly refuses an action in an agent's workspace.
func (w *Space) PersonOnly(action string) error {
	if w.AgentKey != nil {
		return errkind.New(errkind.Refused, "agent %q may not %s: its owner can, from their own workspace", w.Name, action)
	}
	return nil
}

// ReadyKey expands the key that will sign, on another core and only once.
// That takes as long as the rest of a small commit. Signing reports any failure.
func (w *Space) ReadyKey() {
	if w.keyReady.Swap(true) {
		return
	}
	load := w.AgentKey
	if load == nil {
		load = w.Keys.DeviceKey
	}
	go func() {
		key, _ := load()
		if stored, ok := key.(*identity.StoredKey); ok && !stored.Protected() {
			_ = stored.Unlock()
		}
	}()
}

// CheckClaim refuses a workspace whose directory, outside the usual place, is no longer its own.
func (w *Space) CheckClaim() error {
	if !w.elsewhere {
		return nil
	}
	return layout.Location{Root: w.Repo.Root, Dir: w.Dir, Name: w.Name}.CheckClaim()
}

// CheckDir gives a clear error for a workspace whose directory has been deleted.
func (w *Space) CheckDir(err error) error {
	if err == nil || w.Dir == "" {
		return err
	}
	if _, missing := os.Stat(w.Dir); errors.Is(missing, os.ErrNotExist) {
		next := "`oxy workspace remove %[1]s` forgets it, and its bookmark stays"
		if w.AgentKey != nil {
			next = "`oxy agent drop %[1]s` and `oxy agent restore %[1]s` bring its committed files back"
		}
		return errkind.New(errkind.NotFound, "the directory of workspace %q, %s, is gone: "+next, w.Name, w.Dir)
	}
	return err
}

// Relative places an absolute path in the workspace, whose root it may reach through links.
func (w *Space) Relative(abs string) (rel string, inside bool) {
	if rel, err := filepath.Rel(w.Dir, abs); err == nil && filepath.IsLocal(rel) {
		return rel, true
	}
	for dir := filepath.Clean(abs); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && resolved == w.Dir {
			rel, err := filepath.Rel(dir, abs)
			return rel, err == nil
		}
	}
	return "", false
}

package work

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

// A Repo is what the workspaces of an open repository share. It holds no key.
type Repo struct {
	Root   string // the first workspace
	DB     *store.DB
	Home   identity.Home // for pins, and to hide it from commands
	Pinned bool
	Cache  record.Cache
	trust  trust.Cache
	// Seals holds large ones, parsed, by ID.
	Seals sync.Map

	Git Git
	// Unarchive finishes the checkout of a session whose directory has been removed.
	Unarchive func(*Attempt) error

	Hub          *hub.Client
	OpenStore    func(context.Context, vault.Address) (vault.Store, error)
	ExcludeFiles []string
	Aliases      func() (map[string]string, error)
	Clock        func() time.Time

	progressMu sync.Mutex
	Progress   func(step string, done, total int)
}

// Path returns a path in the repository's own directory.
func (c *Repo) Path(parts ...string) string {
	return filepath.Join(c.Root, layout.StoreDir, filepath.Join(parts...))
}

// Counter returns a function that reports one more of a step's items as done.
func (c *Repo) Counter(step string) func(total int) {
	done := 0
	return func(total int) {
		if c.Progress != nil {
			c.progressMu.Lock()
			defer c.progressMu.Unlock()
			done++
			c.Progress(step, done, total)
		}
	}
}

// WorkFile returns the path of a lock or cache that belongs to a workspace or a remote.
func (c *Repo) WorkFile(name, suffix string) string {
	return c.Path(layout.WorkDir, string(RecordKey(name))+suffix)
}

// LockWorkspace waits for the lock under which a workspace's commands run one at a time.
func (c *Repo) LockWorkspace(ctx context.Context, name string) (*lock.Lock, error) {
	held, err := lock.Acquire(ctx, c.WorkFile(name, ".lock"), lock.Exclusive)
	return held, store.ExplainAbsence(c.Path(), err)
}

// DirOf returns a workspace's directory, or "" for one in memory.
func (c *Repo) DirOf(rec *Record) string {
	switch {
	case rec.InMemory || rec.Dir != "":
		return rec.Dir
	case rec.IsAgent():
		return c.Path(layout.AgentsDir, rec.Name)
	}
	return filepath.Clean(c.Root)
}

// FilesAt opens a directory as a workspace's files.
func (c *Repo) FilesAt(dir, name string, m Meta) *worktree.Tree {
	return worktree.Open(dir, worktree.Options{CacheFile: c.WorkFile(name, ".stat"), ExcludeFiles: c.ExcludeFiles, NoExecutableBit: m.NoExecutableBit})
}

func (c *Repo) openTree(ctx context.Context, state history.StateID, fn func(tree.Tree) error) error {
	k, err := c.Anonymous().Begin(ctx)
	if err != nil {
		return err
	}
	defer k.Close()
	t, err := k.Tree(state)
	if err != nil {
		return err
	}
	return fn(t)
}

// Anonymous returns a stand-in for work that belongs to no workspace.
func (c *Repo) Anonymous() *Space { return &Space{Repo: c} }

// LoadMeta is [LoadMeta] in a transaction of its own.
func (c *Repo) LoadMeta(ctx context.Context) (m Meta, err error) {
	err = c.DB.View(ctx, func(tx *store.Tx) (err error) {
		m, err = LoadMeta(tx)
		return err
	})
	return m, err
}

// A Git keeps workspaces in step with the git checkout that they may lie in.
type Git interface {
	// GaveCRLF is [checkout.Move.HasCRLF]: git takes such a working file for the same.
	GaveCRLF(k *Attempt, committed []tree.Entry) (map[string]content.File, error)
	// Preview absorbs what git has done, in memory only.
	Preview(*Attempt) error
	// KeepUp absorbs it for good, and has the attempt begin again. A Careful one only reports whether git has moved.
	KeepUp(*Attempt, checkout.Manner) (moved bool, err error)
	// Plan notes, just before an operation is stored, how git must follow it.
	Plan(*Attempt) error
	// Follow makes that move, once the files are written.
	Follow(*Attempt) error
	// FollowPrivately does the same for an agent's own git repository, after a sync.
	FollowPrivately(*Attempt) error
}

// KeepsExecutableBit tries on a file whether its file system does.
func KeepsExecutableBit(path string) bool {
	for _, mode := range [...]fs.FileMode{0o755, 0o644} {
		if os.Chmod(path, mode) != nil {
			return false
		}
		if info, err := os.Stat(path); err != nil || info.Mode()&0o100 != mode&0o100 {
			return false
		}
	}
	return true
}

package oxygen

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/memfs"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A Workspace is a set of working files, a current bookmark and a log of operations.
type Workspace struct {
	core   *core
	name   string
	serial uint64
	dir    string
	// subdir is the directory that was opened. File patterns in revsets start there.
	subdir string
	files  checkout.Files
	// memory is files, for a workspace without a directory.
	memory *memfs.Files
	// seeded says that memory has taken in the edits that were restored with the session.
	seeded atomic.Bool

	// A person's workspace has keys, and an agent's has agentKey. None has both.
	keys     *keychain.Chain
	agentKey func() (identity.Signer, error)
	keyReady atomic.Bool

	// repo drops and restores workspaces for an undo. A Session that a Repo hands out has none.
	repo *Repo

	bookmark atomic.Pointer[string]
}

func (c *core) workspace(rec *workspaceRecord, m meta, keys *keychain.Chain) *Workspace {
	w := &Workspace{core: c, name: rec.Name, serial: rec.Serial, dir: c.dirOf(rec), keys: keys}
	if rec.isAgent() {
		w.keys, w.agentKey = nil, keys.AgentKey(rec.Agent)
	}
	if rec.InMemory {
		w.memory = memfs.New(c.openTree, rec.State, c.excludeFiles)
		w.files = w.memory
	} else {
		w.files = c.filesAt(w.dir, rec.Name, m)
	}
	w.bookmark.Store(new(rec.Bookmark))
	return w
}

func (c *core) filesAt(dir, name string, m meta) *worktree.Tree {
	return worktree.Open(dir, worktree.Options{CacheFile: c.workFile(name, ".stat"), ExcludeFiles: c.excludeFiles, NoExecutableBit: m.NoExecutableBit})
}

func (c *core) workFile(name, suffix string) string {
	return c.path(workDir, string(workspaceKey(name))+suffix)
}

func (c *core) lockWorkspace(ctx context.Context, name string) (*lock.Lock, error) {
	return lock.Acquire(ctx, c.workFile(name, ".lock"), lock.Exclusive)
}

func (c *core) openTree(ctx context.Context, state history.StateID, fn func(tree.Tree) error) error {
	k, err := c.anonymous().begin(ctx)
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

// Name returns the workspace's name: its agent's, or "default" for the first.
func (w *Workspace) Name() string { return w.name }

// IsAgent reports whether the workspace is an agent's, where only that agent's key is used.
func (w *Workspace) IsAgent() bool { return w.agentKey != nil }

// Dir returns the absolute path of the working files, or "" for an in-memory session.
func (w *Workspace) Dir() string { return w.dir }

// Bookmark returns the current bookmark, as of the latest call on this Workspace.
func (w *Workspace) Bookmark() string { return *w.bookmark.Load() }

// maxAttempts bounds how often work begins again. Each time, another process has made progress.
const maxAttempts = 1000

// attempt runs fn on a fresh picture of the repository, until that holds still.
func (w *Workspace) attempt(ctx context.Context, fn func(*work) error) (err error) {
	for range maxAttempts {
		k, err := w.begin(ctx)
		if err != nil {
			return err
		}
		err = fn(k)
		stale := errors.Is(err, history.ErrStale) || errors.Is(err, ErrCorrupt) && k.epochChanged()
		if k.Close(); !stale {
			return err
		}
	}
	return fmt.Errorf("%w too often: try again", history.ErrStale)
}

// query is attempt for work that needs neither the workspace's lock nor its files.
func query[T any](ctx context.Context, w *Workspace, fn func(*work) (T, error)) (result T, err error) {
	err = w.attempt(ctx, func(k *work) (err error) {
		result, err = fn(k)
		return err
	})
	return result, err
}

// update runs fn under the workspace's lock, once its files have caught up
// with its bookmark, and then carries out the checkout that fn has recorded.
func update[T any](ctx context.Context, w *Workspace, fn func(*work) (T, error)) (result T, err error) {
	held, err := w.core.lockWorkspace(ctx, w.name)
	if err != nil {
		return result, err
	}
	defer held.Release()
	var pending, pendingInGit, privateLagged, privateLags bool
	var opened *gitdir.Checkout
	err = w.attempt(ctx, func(k *work) (err error) {
		k.locked = true
		if err := k.catchUp(checkout.Insistent); err != nil {
			return err
		}
		privateLagged = k.record.PrivateLags
		result, err = fn(k)
		pending, pendingInGit = k.record.Pending != nil, k.record.Git != nil && k.record.Git.Pending != nil
		opened, privateLags = k.git, k.record.PrivateLags
		return err
	})
	if err == nil && pending {
		err = w.attempt(ctx, (*work).finishCheckout)
	}
	if err == nil && pendingInGit {
		err = w.attempt(ctx, func(k *work) error {
			k.git = opened
			return k.followInGit()
		})
	}
	if err == nil && privateLags {
		// The agent may have broken its git repository, and that must not fail every later command.
		if failure := w.attempt(ctx, (*work).followInPrivateGit); !privateLagged {
			err = failure
		}
	}
	return result, err
}

// inspect runs fn, which reads the working files. If they lag behind the
// bookmark they first catch up, unless an edit would have to be rewritten.
func inspect[T any](ctx context.Context, w *Workspace, fn func(*work) (T, error)) (T, error) {
	var held *lock.Lock
	defer func() {
		if held != nil {
			held.Release()
		}
	}()
	return query(ctx, w, func(k *work) (result T, err error) {
		if k.locked = held != nil; !k.locked && (k.record.Pending != nil || k.behind() || k.record.mayHaveLostFiles()) {
			k.Yield()
			if held, err = w.core.lockWorkspace(ctx, w.name); err == nil {
				err = history.ErrStale
			}
			return result, err
		}
		if err := k.catchUp(checkout.Careful); err != nil {
			return result, err
		}
		k.filesOnly = true
		if err := k.previewGit(); err != nil {
			return result, err
		}
		return fn(k)
	})
}

// checkDir gives a clear error for a workspace whose directory has been deleted.
func (w *Workspace) checkDir(err error) error {
	if err == nil || w.dir == "" {
		return err
	}
	if _, missing := os.Stat(w.dir); errors.Is(missing, os.ErrNotExist) {
		next := "`oxy workspace remove %[1]s` forgets it, and its bookmark stays"
		if w.IsAgent() {
			next = "`oxy agent drop %[1]s` and `oxy agent restore %[1]s` bring its committed files back"
		}
		return errorf(ErrNotFound, "the directory of workspace %q, %s, is gone: "+next, w.name, w.dir)
	}
	return err
}

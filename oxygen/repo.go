package oxygen

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/upkeep"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

// Options say which keys act, and connect the library to its surroundings.
// The zero value is enough to read a repository.
type Options struct {
	// Home is where keys are kept. Each is read when it is first needed.
	// Without a Home, the keys of new agents live only as long as the Repo: set it,
	// beside Owner too, if sessions are to go on after a restart.
	Home identity.Home
	// Passphrase is asked when the owner key in Home is needed, and is locked; and for
	// a new owner key, which stays unlocked if this is nil or gives "".
	Passphrase identity.PassphraseFunc
	// Owner and Device take the place of the keys in Home. The device key signs
	// everyday changes; without one, the owner key does. Both are ignored in
	// an agent's workspace. Remotes need a Device that is a [vault.Key], if Owner is set.
	Owner, Device identity.Signer

	// OnlyWorkspace, if it is set, is the one workspace that may be opened, and it cannot be archived.
	OnlyWorkspace WorkspaceRef

	// Hub reaches remotes that are URLs. Give it the same Home.
	Hub *hub.Client
	// OpenStore returns the storage at a remote's address, which for a new remote has only
	// its Location and Repo. If it is nil, or returns nil, a path is a [vault.Dir] and a URL is Hub's.
	OpenStore vault.Opener

	// ExcludeFiles are ignore files outside the repository, such as git's global one.
	ExcludeFiles []string
	// RevsetAliases returns the aliases for revsets. It is called when one is parsed.
	RevsetAliases func() (map[string]string, error)
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// Progress is told how long steps are getting on. Calls come from any goroutine, and do not overlap.
	// The work waits for each, so it should return at once.
	Progress func(Progress)
}

// Progress is how far a step has come.
type Progress struct {
	// Step names the work, for people.
	Step string
	// Done of Total items are finished.
	Done, Total int
}

// A Repo is a repository, seen from the workspace in which it was opened. It
// holds no lock and no database open between calls.
type Repo struct {
	*Workspace

	mu       sync.Mutex
	sessions map[uint64]*Session
	// touching holds what the sessions touched when they were last compared.
	touching atomic.Pointer[map[unlandedWork][]touched]
}

func (o Options) keys() *keychain.Chain {
	return keychain.New(o.home(), o.Passphrase, o.Owner, o.Device)
}

// home is absolute, since keys are read and written long after the program may have changed its directory.
func (o Options) home() identity.Home {
	if abs, err := filepath.Abs(string(o.Home)); o.Home != "" && err == nil {
		return identity.Home(abs)
	}
	return o.Home
}

// repoAt returns the repository whose first workspace is root. It reads nothing of the store.
func repoAt(root string, options Options) *work.Repo {
	c := &work.Repo{
		Root: root, Home: options.home(), Pinned: options.OnlyWorkspace != WorkspaceRef{}, DB: store.Open(filepath.Join(root, layout.StoreDir)),
		ExcludeFiles: append([]string{filepath.Join(root, layout.StoreDir, work.LocalRules), gitbridge.ExcludeFile(root)}, options.ExcludeFiles...),
		Aliases:      options.RevsetAliases, Clock: options.Now, OpenStore: options.OpenStore, Hub: options.Hub,
		Git: gitbridge.Bridge{}, Unarchive: lifecycle.Unarchive,
	}
	if options.Progress != nil {
		c.Progress = func(step string, done, total int) { options.Progress(Progress{step, done, total}) }
	}
	if c.Clock == nil {
		c.Clock = time.Now
	}
	return c
}

// Open opens the repository that dir lies in. In an agent's workspace, the
// Repo acts with that agent's key and can reach no other.
func Open(ctx context.Context, dir string, options Options) (*Repo, error) {
	at, err := locate(dir)
	if err == nil {
		err = options.OnlyWorkspace.admit(at)
	}
	if err != nil {
		return nil, err
	}
	c := repoAt(at.Root, options)
	var rec *work.Record
	var m work.Meta
	err = c.DB.View(ctx, func(tx *store.Tx) (err error) {
		if m, err = work.LoadMeta(tx); err == nil {
			rec, err = work.LoadRecord(tx, at.Name)
		}
		return err
	})
	if err == nil && m.Index < work.IndexVersion {
		err = upkeep.UpgradeIndex(ctx, c)
	}
	if errors.Is(err, ErrCorrupt) && mayBeHalfMade(c) {
		return nil, work.HalfMadeError()
	} else if err != nil {
		return nil, err
	}
	if rec == nil || rec.InMemory {
		return nil, errkind.New(ErrNoRepository, "%s is no workspace of the repository in %s: if it was dropped, `oxy agent restore %s` or `oxy undo` there brings it back", at.Dir, at.Root, at.Name)
	} else if c.DirOf(rec) != at.Dir {
		return nil, errkind.New(ErrNoRepository, "the repository in %s keeps workspace %q in %s: if you have moved it, move it back from %s; a copy cannot be used", at.Root, at.Name, c.DirOf(rec), at.Dir)
	}
	w := c.OpenSpace(rec, m, options.keys())
	w.Subdir = at.Subdir
	return newRepo(w), nil
}

func newRepo(w *work.Space) *Repo {
	r := &Repo{sessions: map[uint64]*Session{}}
	r.Workspace = &Workspace{w, r}
	return r
}

// Root returns the directory of the repository's first workspace, which holds .oxy.
func (r *Repo) Root() string { return r.space.Repo.Root }

// Close lets go of open files, which a later call would open again. What an in-memory session
// has not committed is only in this Repo, and ends with it.
func (r *Repo) Close() error { return r.space.Repo.DB.Close() }

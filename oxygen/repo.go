package oxygen

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

// Options say which keys act, and connect the library to its surroundings.
// The zero value is enough to read a repository.
type Options struct {
	// Home is where keys are kept. Each is read when it is first needed.
	// Without a Home, the keys of new agents live only as long as the Repo.
	Home identity.Home
	// Passphrase is asked when the owner key in Home is needed, and is locked.
	Passphrase identity.PassphraseFunc
	// Owner and Device take the place of the keys in Home. The device key signs
	// everyday changes; without one, the owner key does. Both are ignored in
	// an agent's workspace.
	Owner, Device identity.Signer

	// OnlyWorkspace, if it is set, is the one workspace that may be opened, and it cannot be archived.
	OnlyWorkspace WorkspaceRef

	// Hub reaches remotes that are URLs. Give it the same Home.
	Hub *hub.Client
	// OpenStore returns the storage at a remote's address, which for a new remote has only
	// its Location and Repo. If it is nil, or returns nil, a path is a [vault.Dir] and a URL is Hub's.
	OpenStore func(context.Context, vault.Address) (vault.Store, error)

	// ExcludeFiles are ignore files outside the repository, such as git's global one.
	ExcludeFiles []string
	// RevsetAliases returns the aliases for revsets. It is called when one is parsed.
	RevsetAliases func() (map[string]string, error)
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// Progress is told how long steps are getting on. Calls do not overlap.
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
}

// A core is what the workspaces of an open repository share. It holds no key.
type core struct {
	root    string // the first workspace
	db      *store.DB
	home    identity.Home // for pins, and to hide it from commands
	pinned  bool
	records record.Cache
	trust   trust.Cache
	// seals holds large ones, parsed, by ID.
	seals sync.Map
	// touching holds what the sessions touched when they were last compared.
	touching atomic.Pointer[map[unlandedWork][]touched]

	hub          *hub.Client
	openStore    func(context.Context, vault.Address) (vault.Store, error)
	excludeFiles []string
	aliases      func() (map[string]string, error)
	clock        func() time.Time

	progressMu sync.Mutex
	progress   func(Progress)
}

// Names in and of the repository's own directory.
const (
	storeDir   = layout.StoreDir
	agentsDir  = layout.AgentsDir
	droppedDir = "dropped"
	workDir    = layout.WorkDir
)

func (o Options) keys() *keychain.Chain { return keychain.New(o.Home, o.Passphrase, o.Owner, o.Device) }

func newCore(root string, options Options) *core {
	c := &core{
		root: root, home: options.Home, pinned: options.OnlyWorkspace != WorkspaceRef{}, db: store.Open(filepath.Join(root, storeDir)),
		excludeFiles: append([]string{filepath.Join(root, storeDir, localRules), gitExcludeFile(root)}, options.ExcludeFiles...),
		aliases:      options.RevsetAliases, clock: options.Now, progress: options.Progress, openStore: options.OpenStore, hub: options.Hub,
	}
	if c.clock == nil {
		c.clock = time.Now
	}
	return c
}

func (c *core) path(parts ...string) string {
	return filepath.Join(c.root, storeDir, filepath.Join(parts...))
}

// counter returns a function that reports one more of a step's items as done.
func (c *core) counter(step string) func(total int) {
	done := 0
	return func(total int) {
		if c.progress != nil {
			c.progressMu.Lock()
			defer c.progressMu.Unlock()
			done++
			c.progress(Progress{step, done, total})
		}
	}
}

// Open opens the repository that dir lies in. In an agent's workspace, the
// Repo acts with that agent's key and can reach no other.
func Open(ctx context.Context, dir string, options Options) (*Repo, error) {
	at, err := layout.Locate(dir)
	if err == nil {
		err = options.OnlyWorkspace.admit(at)
	}
	if err != nil {
		return nil, err
	}
	c := newCore(at.Root, options)
	var rec *workspaceRecord
	var m meta
	err = c.db.View(ctx, func(tx *store.Tx) (err error) {
		if m, err = loadMeta(tx); err == nil {
			rec, err = loadWorkspace(tx, at.Name)
		}
		return err
	})
	if err == nil && m.Index < indexVersion {
		err = c.upgradeIndex(ctx)
	}
	if errors.Is(err, ErrCorrupt) && c.mayBeHalfMade() {
		return nil, errInitCutShort()
	} else if err != nil {
		return nil, err
	}
	if rec == nil || c.dirOf(rec) != at.Dir {
		return nil, errorf(ErrNoRepository, "%s is no longer a workspace of the repository in %s: it was dropped, moved or copied", at.Dir, at.Root)
	}
	w := c.workspace(rec, m, options.keys())
	w.subdir = at.Subdir
	return newRepo(w), nil
}

func newRepo(w *Workspace) *Repo {
	w.repo = &Repo{Workspace: w, sessions: map[uint64]*Session{}}
	return w.repo
}

// Root returns the directory of the repository's first workspace, which holds .oxy.
func (r *Repo) Root() string { return r.core.root }

// Close lets go of open files. In-memory sessions lose what they have not committed when the program ends.
func (r *Repo) Close() error { return r.core.db.Close() }

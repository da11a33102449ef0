package oxygen

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// InitOptions describe a new repository. Options.Owner or Options.Home must be set.
type InitOptions struct {
	Options
	// Name and Email are the owner's. They default to those that Home was made with.
	Name, Email string
	// Bookmark is the first bookmark, where work lands by default. The
	// default is the name of git's current branch, or else "main".
	Bookmark string
}

// unfinished is the name of a file that exists while Init is at work.
const unfinished = "unfinished"

// Init makes a repository in dir, and records the files there as its first
// change. In a git checkout that is HEAD's files, and edits stay uncommitted.
// If Home holds no keys yet, it makes them.
func Init(ctx context.Context, dir string, options InitOptions) (_ *Repo, err error) {
	start, err := startInGit(ctx, dir)
	if err != nil {
		return nil, err
	}
	options.Bookmark = cmp.Or(options.Bookmark, start.bookmark, "main")
	if err := policy.CheckBookmark(options.Bookmark); err != nil {
		return nil, withKind(ErrInvalid, err)
	} else if isTag(options.Bookmark) {
		return nil, errTag(options.Bookmark)
	}
	if at, err := layout.Locate(dir); err == nil && at.Name != rootName && sameDir(at.Dir, dir) {
		return nil, errorf(ErrExists, "%s is already a workspace of the repository in %s", at.Dir, at.Root)
	}
	if made, err := isRepository(ctx, dir); made || err != nil {
		return nil, cmp.Or(err, errAlreadyMade(dir))
	}
	keys := options.keys()
	founding, err := found(keys, options)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.MakeDir(dir, 0o777); err != nil {
		return nil, err
	}
	if dir, err = layout.ResolveDir(dir); err != nil {
		return nil, err
	}
	c := newCore(dir, options.Options)
	release, err := c.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release(err == nil)) }()
	m := meta{Version: formatVersion, Index: indexVersion, Trunk: options.Bookmark, NoExecutableBit: start.noExecutableBit || !keepsExecutableBit(c.path(unfinished))}
	rec := &workspaceRecord{Name: rootName, Bookmark: options.Bookmark}
	w := c.workspace(rec, m, keys)
	k := w.newWork(ctx)
	defer k.Close()
	k.meta, k.record, k.locked, k.founding, k.op.Kind = m, rec, true, founding.view, oplog.Begin
	k.bookmarks[rec.Bookmark] = &oplog.BookmarkEffect{Name: rec.Bookmark, After: &oplog.Target{}}
	k.also = append(k.also, func(tx *store.Tx) error {
		saveMeta(tx, m)
		trust.SaveGenesis(tx, founding.genesis)
		return trust.Save(tx, founding.view.People, founding.records...)
	})
	if k.git = start.checkout; k.git != nil {
		err = gitError(k.absorbHead(start.head))
	}
	if err == nil && start.head.Commit == "" {
		_, err = k.recordFiles(CommitOptions{Message: "Start the repository"}, nil)
	}
	if err != nil {
		return nil, err
	}
	if err := k.commit("init"); err != nil {
		return nil, err
	}
	return newRepo(w), nil
}

func sameDir(resolved, dir string) bool {
	other, err := layout.ResolveDir(dir)
	return err == nil && other == resolved
}

func errAlreadyMade(dir string) error {
	return errorf(ErrExists, "%s is already an Oxygen repository", dir)
}

func errInitCutShort() error {
	return errorf(ErrNoRepository, "`oxy init` was cut short here: run it again")
}

// mayBeHalfMade is false once Init has ended. If that was killed at the very
// end, it is false once any command has worked in the first workspace.
func (c *core) mayBeHalfMade() bool {
	return exists(c.path(unfinished)) && !exists(c.workFile(rootName, ".lock"))
}

// isRepository is false where there is no .oxy, or only what an Init left that was cut short.
func isRepository(ctx context.Context, dir string) (bool, error) {
	path := filepath.Join(dir, storeDir)
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if !newCore(dir, Options{}).mayBeHalfMade() {
		return true, nil // nothing here may be thrown away
	}
	err = store.Open(path).View(ctx, func(tx *store.Tx) error {
		_, err := loadMeta(tx)
		return err
	})
	return err == nil || codec.IsNewer(err), nil
}

// claim makes an empty store for this process alone. release keeps it, or takes it away again.
func (c *core) claim(ctx context.Context) (release func(keep bool) error, err error) {
	if err := os.MkdirAll(c.path(), 0o777); err != nil {
		return nil, err
	}
	held, err := lock.Acquire(ctx, c.path(unfinished), lock.Exclusive)
	if err != nil {
		return nil, err
	}
	if made, err := isRepository(ctx, c.root); made || err != nil {
		_ = os.Remove(c.path(unfinished)) // another process finished first
		held.Release()
		return nil, cmp.Or(err, errAlreadyMade(c.root))
	}
	release = func(keep bool) error {
		defer held.Release()
		if !keep {
			return errors.Join(c.db.Close(), os.RemoveAll(c.path()))
		}
		return errors.Join(os.Remove(c.path(unfinished)), atomicfile.SyncDir(c.path()), atomicfile.SyncDir(c.root))
	}
	entries, err := os.ReadDir(c.path())
	for _, entry := range entries {
		if entry.Name() != unfinished {
			err = errors.Join(err, os.RemoveAll(c.path(entry.Name())))
		}
	}
	if err = errors.Join(err, os.Mkdir(c.path(workDir), 0o777), os.Mkdir(c.path(agentsDir), 0o777), shieldFromGit(c)); err == nil {
		c.db, err = store.Create(c.path())
	}
	if err != nil {
		c.db = store.Open(c.path())
		return nil, errors.Join(err, release(false))
	}
	return release, nil
}

func keepsExecutableBit(path string) bool {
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

// A founding is the signed records that begin a repository.
type founding struct {
	genesis *policy.Genesis
	records []identity.Record
	view    *trust.View
}

func found(keys *keychain.Chain, options InitOptions) (*founding, error) {
	profile, err := keys.Profile(identity.Profile{Name: options.Name, Email: options.Email})
	if err != nil {
		return nil, err
	}
	owner, err := keys.OwnerKey(identity.KeyID{})
	if err != nil {
		return nil, err
	}
	var nonce [32]byte
	rand.Read(nonce[:])
	genesis, err := policy.NewGenesis(nonce, []*identity.PublicKey{owner.Public()}, policy.Default(owner.Public().ID(), options.Bookmark))
	if err != nil {
		return nil, err
	}
	f := &founding{genesis: genesis, view: &trust.View{Policy: genesis.First, People: identity.NewDirectory(genesis.Repo)}}
	_, f.records, err = keys.IntroduceOwner(f.view.People, profile, identity.At(newCore("", options.Options).clock()))
	return f, err
}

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
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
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
	start, err := gitbridge.FindStart(ctx, dir)
	if err != nil {
		return nil, err
	}
	options.Bookmark = cmp.Or(options.Bookmark, start.Bookmark, "main")
	if err := policy.CheckBookmark(options.Bookmark); err != nil {
		return nil, errkind.With(ErrInvalid, err)
	} else if work.IsTag(options.Bookmark) {
		return nil, work.TagError(options.Bookmark)
	}
	if at, err := layout.Locate(dir); err == nil && at.Name != layout.RootName && sameDir(at.Dir, dir) {
		return nil, errkind.New(ErrExists, "%s is already a workspace of the repository in %s", at.Dir, at.Root)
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
	c := repoAt(dir, options.Options)
	release, err := claimStore(ctx, c)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release(err == nil)) }()
	m := work.Meta{Version: work.FormatVersion, Index: work.IndexVersion, Trunk: options.Bookmark, NoExecutableBit: start.NoExecutableBit || !work.KeepsExecutableBit(c.Path(unfinished))}
	rec := &work.Record{Name: layout.RootName, Bookmark: options.Bookmark}
	w := c.OpenSpace(rec, m, keys)
	k := w.NewAttempt(ctx)
	defer k.Close()
	k.Meta, k.Record, k.Locked, k.Founding, k.Op.Kind = m, rec, true, founding.view, oplog.Begin
	k.Bookmarks[rec.Bookmark] = &oplog.BookmarkEffect{Name: rec.Bookmark, After: &oplog.Target{}}
	k.Also = append(k.Also, func(tx *store.Tx) error {
		work.SaveMeta(tx, m)
		trust.SaveGenesis(tx, founding.genesis)
		return trust.Save(tx, founding.view.People, founding.records...)
	})
	if err = start.Absorb(k); err == nil && !start.HasCommit() {
		_, err = recordFiles(k, CommitOptions{Message: "Start the repository"}, nil)
	}
	if err != nil {
		return nil, err
	}
	if err := k.CommitOp("init"); err != nil {
		return nil, err
	}
	return newRepo(w), nil
}

func sameDir(resolved, dir string) bool {
	other, err := layout.ResolveDir(dir)
	return err == nil && other == resolved
}

func errAlreadyMade(dir string) error {
	return errkind.New(ErrExists, "%s is already an Oxygen repository", dir)
}

// mayBeHalfMade is false once Init has ended. If that was killed at the very
// end, it is false once any command has worked in the first workspace.
func mayBeHalfMade(c *work.Repo) bool {
	return layout.Exists(c.Path(unfinished)) && !layout.Exists(c.WorkFile(layout.RootName, ".lock"))
}

// isRepository is false where there is no .oxy, or only what an Init left that was cut short.
func isRepository(ctx context.Context, dir string) (bool, error) {
	path := filepath.Join(dir, layout.StoreDir)
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if !mayBeHalfMade(repoAt(dir, Options{})) {
		return true, nil // nothing here may be thrown away
	}
	err = store.Open(path).View(ctx, func(tx *store.Tx) error {
		_, err := work.LoadMeta(tx)
		return err
	})
	return err == nil || codec.IsNewer(err), nil
}

// claimStore makes an empty store for this process alone. release keeps it, or takes it away again.
func claimStore(ctx context.Context, c *work.Repo) (release func(keep bool) error, err error) {
	if err := os.MkdirAll(c.Path(), 0o777); err != nil {
		return nil, err
	}
	held, err := lock.Acquire(ctx, c.Path(unfinished), lock.Exclusive)
	if err != nil {
		return nil, err
	}
	if made, err := isRepository(ctx, c.Root); made || err != nil {
		_ = held.Remove() // another process finished first
		return nil, cmp.Or(err, errAlreadyMade(c.Root))
	}
	release = func(keep bool) error {
		if keep {
			return errors.Join(held.Remove(), atomicfile.SyncDir(c.Path()), atomicfile.SyncDir(c.Root))
		}
		err := errors.Join(c.DB.Close(), clearHalfMade(c), held.Remove())
		_ = os.Remove(c.Path()) // another process may have claimed it by now
		return err
	}
	if err = errors.Join(clearHalfMade(c), os.Mkdir(c.Path(layout.WorkDir), 0o777), os.Mkdir(c.Path(layout.AgentsDir), 0o777), gitbridge.Shield(c)); err == nil {
		c.DB, err = store.Create(c.Path())
	}
	if err != nil {
		c.DB = store.Open(c.Path())
		return nil, errors.Join(err, release(false))
	}
	return release, nil
}

// clearHalfMade removes all that an Init has written, but for the file which says that it is unfinished.
func clearHalfMade(c *work.Repo) error {
	entries, err := os.ReadDir(c.Path())
	for _, entry := range entries {
		if entry.Name() != unfinished {
			err = errors.Join(err, os.RemoveAll(c.Path(entry.Name())))
		}
	}
	return err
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
	_, f.records, err = keys.IntroduceOwner(f.view.People, profile, identity.At(repoAt("", options.Options).Clock()))
	return f, err
}

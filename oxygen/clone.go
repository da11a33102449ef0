package oxygen

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/vault"
)

// CloneOptions say which keys read the remote, and act in the clone.
type CloneOptions struct {
	Options
	// Report, if it is set, gets what was learnt from the remote.
	Report *RemoteReport
}

// stagingDir is where, in its own directory, a clone is built. Nothing takes it for a repository.
const stagingDir = ".oxy-clone"

// stagingLock has a temporary file's name, so that no commit takes it in after a crash.
const stagingLock = ".oxy-tmp-0000000000000000"

// Clone makes a repository in dir, which must be empty or absent, and checks out its first bookmark.
// url is a vault's address, which becomes the remote DefaultRemote; or the directory of another
// repository, all of whose bookmarks are copied. Either way everything is verified first.
// A clone that fails leaves no repository, and the next try reuses what it downloaded.
func Clone(ctx context.Context, url, dir string, options CloneOptions) (*Repo, error) {
	if !strings.Contains(url, "://") {
		if _, err := os.Stat(filepath.Join(url, storeDir)); err == nil {
			return cloneInto(ctx, dir, options, func(c *cloning) error { return c.copyFrom(url) })
		}
	}
	address, err := vault.Resolve(ctx, options.Home, url)
	if err != nil {
		return nil, vaultError(err)
	}
	key, err := (&Workspace{keys: options.keys()}).memberKey()
	if err != nil {
		return nil, err
	}
	return clone(ctx, address, dir, options, key)
}

// clone is Clone of a vault, with any key that can read it.
func clone(ctx context.Context, address vault.Address, dir string, options CloneOptions, key vault.Key) (*Repo, error) {
	return cloneInto(ctx, dir, options, func(c *cloning) error { return vaultError(c.fetchFrom(address, key)) })
}

type cloning struct {
	ctx     context.Context
	options CloneOptions
	// core has the staging directory for its root.
	core      *core
	report    RemoteReport
	bookmarks map[string]oplog.Target
}

func (c *cloning) downloads() string { return filepath.Join(c.core.root, "downloads") }

func cloneInto(ctx context.Context, dir string, options CloneOptions, fill func(*cloning) error) (*Repo, error) {
	if options.OnlyWorkspace != (WorkspaceRef{}) {
		return nil, errorf(ErrRefused, "this program may open only one workspace, and so cannot clone")
	}
	entries, err := os.ReadDir(dir)
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return nil, err
	} else if len(entries) > 1 || len(entries) == 1 && entries[0].Name() != stagingDir {
		return nil, errorf(ErrExists, "%s is not empty: clone into a new directory", dir)
	}
	if err := atomicfile.MakeDir(filepath.Join(dir, stagingDir), 0o777); err != nil {
		return nil, err
	}
	if dir, err = layout.ResolveDir(dir); err != nil {
		return nil, err
	}
	c := &cloning{ctx: ctx, options: options, core: newCore(filepath.Join(dir, stagingDir), options.Options), bookmarks: map[string]oplog.Target{}}
	held, err := lock.Acquire(ctx, filepath.Join(c.core.root, stagingLock), lock.Exclusive)
	if err != nil {
		return nil, err
	}
	err = c.build(fill)
	if err = errors.Join(err, c.core.db.Close()); err == nil {
		err = c.publish(dir)
	}
	kept, _ := os.ReadDir(c.downloads()) // without them, the next try starts over
	if err != nil && len(kept) > 0 && !errors.Is(err, ErrUnverified) {
		defer held.Release()
		return nil, errors.Join(err, os.RemoveAll(c.core.path()))
	}
	held.Release()
	if cleanErr := os.RemoveAll(c.core.root); err != nil {
		if absent {
			_ = os.Remove(dir) // if something else is in it by now, it stays
		}
		return nil, errors.Join(err, cleanErr)
	}
	if options.Report != nil {
		*options.Report = c.report
	}
	repo, err := Open(ctx, dir, options.Options)
	if err == nil {
		_, err = update(ctx, repo.Workspace, func(*work) (struct{}, error) { return struct{}{}, nil })
	}
	return repo, err
}

// publish moves the finished store out of the staging directory.
func (c *cloning) publish(dir string) error {
	if err := errors.Join(shieldFromGit(c.core), os.RemoveAll(c.downloads()), atomicfile.SyncDir(c.core.root)); err != nil {
		return err
	}
	if err := os.Rename(c.core.path(), filepath.Join(dir, storeDir)); err != nil {
		return err
	}
	return atomicfile.SyncPaths(dir, stagingDir)
}

func (c *cloning) build(fill func(*cloning) error) (err error) {
	core := c.core
	if err := os.RemoveAll(core.path()); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(core.path(workDir), 0o777), os.Mkdir(core.path(agentsDir), 0o777)); err != nil {
		return err
	}
	db, err := store.Create(core.path())
	if err != nil {
		return err
	}
	core.db = db
	b := db.Begin(c.ctx)
	err = b.Commit(func(tx *store.Tx) error {
		saveMeta(tx, meta{Version: formatVersion, Index: indexVersion, NoExecutableBit: !keepsExecutableBit(filepath.Join(core.root, stagingLock))})
		return nil
	})
	if b.Close(); err == nil {
		err = fill(c)
	}
	if err != nil {
		return err
	}
	return core.anonymous().attempt(c.ctx, c.begin)
}

// begin writes the first operation, with a checkout that is still to be made.
func (c *cloning) begin(k *work) (err error) {
	if k.founding, err = k.present(); err != nil {
		return err
	}
	trunk := c.bookmarks[k.meta.Trunk]
	c.bookmarks[k.meta.Trunk] = trunk
	for name, target := range c.bookmarks {
		k.bookmarks[name] = &oplog.BookmarkEffect{Name: name, After: &target}
	}
	k.record = &workspaceRecord{Name: rootName, Bookmark: k.meta.Trunk, State: trunk.State}
	if trunk.State != (history.StateID{}) {
		k.record.Pending = &pendingCheckout{}
	}
	k.ws, k.locked, k.op.Kind = c.core.workspace(k.record, k.meta, nil), true, oplog.Begin
	return k.commit("clone")
}

func (c *cloning) fetchFrom(address vault.Address, key vault.Key) error {
	if _, err := c.core.addRemote(c.ctx, DefaultRemote, address); err != nil {
		return err
	}
	l, release, err := c.core.anonymous().openLedger(c.ctx, DefaultRemote, key)
	if err != nil {
		return err
	}
	defer release()
	if l.cloning = true; l.cache != "" {
		l.cache = c.downloads()
	}
	if err := l.replay(); err != nil {
		return err
	}
	return l.ws.attempt(c.ctx, func(k *work) (err error) {
		trunk, err := headIn(k, l.remote.Ledger, k.meta.Trunk)
		if trunk.State == (history.StateID{}) {
			l.notice("nobody has pushed %q yet, so there are no files", k.meta.Trunk)
		}
		c.bookmarks[k.meta.Trunk], c.report = trunk, l.report
		return err
	})
}

// copyFrom packs all of another repository as for a remote that has nothing, and takes that in.
func (c *cloning) copyFrom(dir string) error {
	source, err := Open(c.ctx, dir, Options{Now: c.options.Now})
	if err != nil {
		return err
	}
	defer source.Close()
	// No stored ledger has the number 0, and the parcel is never saved.
	from := (&ledger{ctx: c.ctx, ws: source.Workspace, remote: remoteRecord{Name: dir}}).newPush(PushOptions{All: true, Tags: true})
	if err := source.attempt(c.ctx, from.choose); err != nil {
		return err
	}
	defer from.drop()
	var header transfer.Header
	err = from.pack(func(k *work) (*intake, error) {
		genesis, err := trust.LoadGenesis(k)
		if err != nil {
			return nil, err
		}
		header, from.remote.Repo = transfer.Header{Time: k.now, Genesis: genesis.Data, Trunk: k.meta.Trunk}, genesis.Repo
		return from.directIntake(k, header)
	})
	if err != nil {
		return err
	}
	l := &ledger{ctx: c.ctx, ws: c.core.anonymous(), remote: from.remote, cloning: true}
	l.report = RemoteReport{Remote: dir, Void: []VoidEvent{}, Notices: append([]string{}, from.report.Notices...)}
	// Verify will need the ledger's tables, as it does those of a remote that was removed.
	b := c.core.db.Begin(c.ctx)
	err = b.Commit(func(tx *store.Tx) error {
		serial, err := tx.Next(store.Objects)
		l.remote.Ledger = trust.Ledger(serial)
		return err
	})
	if b.Close(); err != nil {
		return err
	}
	return l.ws.attempt(c.ctx, func(k *work) error {
		in, err := l.directIntake(k, header)
		if err == nil {
			err = in.read(from.parcel.pipe)
		}
		if err == nil {
			err = in.storeWith(func(*store.Tx) error { return nil })
		}
		if err == nil {
			c.bookmarks, c.report = in.pointers, l.report
		}
		return err
	})
}

// directIntake begins one side of a direct copy, whose source is trusted on time and on nothing else.
func (l *ledger) directIntake(k *work, header transfer.Header) (*intake, error) {
	e := l.newEvent(k, &vault.Event{Header: vault.Header{Kind: vault.KindPush}})
	e.header, e.direct = header, true
	if err := e.takeGenesis(); err != nil {
		return nil, err
	}
	in := e.newIntake()
	in.pointers = map[string]oplog.Target{}
	return in, nil
}

// pipe has take read one of the parcel's streams.
func (p *parcel) pipe(stream int, take func(io.Reader) error) error {
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := p.write(stream, w)
		w.CloseWithError(err)
		written <- err
	}()
	err := take(r)
	r.CloseWithError(err)
	return cmp.Or(err, <-written)
}

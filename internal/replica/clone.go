package replica

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Cloning makes the store of a new repository. It leaves the files for the first command to check out.
type Cloning struct {
	ctx       context.Context
	core      *work.Repo
	Report    Report
	bookmarks map[string]oplog.Target
}

// NewCloning begins one in a repository that has no store yet.
func NewCloning(ctx context.Context, c *work.Repo) *Cloning {
	return &Cloning{ctx: ctx, core: c, bookmarks: map[string]oplog.Target{}}
}

// Fetch makes it from a vault, which becomes its remote.
func (c *Cloning) Fetch(address vault.Address, key vault.Key) error {
	return c.build(func() error { return c.fetchFrom(address, key) })
}

// FetchBare is [Cloning.Fetch] with nothing to check out.
func (c *Cloning) FetchBare(address vault.Address, key vault.Key) error {
	return c.build(func() error {
		defer clear(c.bookmarks)
		return c.fetchFrom(address, key)
	})
}

// Copy makes it from all bookmarks of another repository, which is called name in messages.
func (c *Cloning) Copy(source *work.Space, name string) error {
	return c.build(func() error { return c.copyFrom(source, name) })
}

// Downloads returns where the chunks wait that a failed clone leaves for the next.
func (c *Cloning) Downloads() string { return filepath.Join(c.core.Root, "downloads") }

// Publish moves the finished store out of the staging directory.
func (c *Cloning) Publish(dir string) error {
	if err := errors.Join(gitbridge.Shield(c.core), os.RemoveAll(c.Downloads()), atomicfile.SyncDir(c.core.Root)); err != nil {
		return err
	}
	if err := os.Rename(c.core.Path(), filepath.Join(dir, layout.StoreDir)); err != nil {
		return err
	}
	return atomicfile.SyncPaths(dir, layout.StagingDir)
}

func (c *Cloning) build(fill func() error) (err error) {
	core := c.core
	defer func() { err = errors.Join(err, core.DB.Close()) }()
	if err := os.RemoveAll(core.Path()); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(core.Path(layout.WorkDir), 0o777), os.Mkdir(core.Path(layout.AgentsDir), 0o777)); err != nil {
		return err
	}
	db, err := store.Create(core.Path())
	if err != nil {
		return err
	}
	core.DB = db
	b := db.Begin(c.ctx)
	err = b.Commit(func(tx *store.Tx) error {
		work.SaveMeta(tx, work.Meta{Version: work.FormatVersion, Index: work.IndexVersion, NoExecutableBit: !work.KeepsExecutableBit(filepath.Join(core.Root, layout.StagingLock))})
		return nil
	})
	if b.Close(); err == nil {
		err = fill()
	}
	if err != nil {
		return err
	}
	return core.Anonymous().Try(c.ctx, c.begin)
}

// begin writes the first operation, with a checkout that is still to be made.
func (c *Cloning) begin(k *work.Attempt) (err error) {
	if k.Founding, err = k.Present(); err != nil {
		return err
	}
	trunk := c.bookmarks[k.Meta.Trunk]
	c.bookmarks[k.Meta.Trunk] = trunk
	for name, target := range c.bookmarks {
		k.Bookmarks[name] = &oplog.BookmarkEffect{Name: name, After: &target}
	}
	k.Record = &work.Record{Name: layout.RootName, Bookmark: k.Meta.Trunk, State: trunk.State}
	if trunk.State != (history.StateID{}) {
		k.Record.Pending = &work.PendingCheckout{}
	}
	k.Space, k.Locked, k.Op.Kind = c.core.OpenSpace(k.Record, k.Meta, nil), true, oplog.Begin
	return k.CommitOp("clone")
}

func (c *Cloning) fetchFrom(address vault.Address, key vault.Key) error {
	if _, err := tracking.Add(c.ctx, c.core, tracking.DefaultName, address); err != nil {
		return err
	}
	l, release, err := Open(c.ctx, c.core.Anonymous(), tracking.DefaultName, key)
	if err != nil {
		return err
	}
	defer release()
	if l.cloning = true; l.cache != "" {
		l.cache = c.Downloads()
	}
	if err := l.Replay(); err != nil {
		return err
	}
	return l.Space.Try(c.ctx, func(k *work.Attempt) (err error) {
		trunk, err := tracking.HeadIn(k, l.Remote.Ledger, k.Meta.Trunk)
		if trunk.State == (history.StateID{}) {
			l.Notice("nobody has pushed %q yet, so there are no files", k.Meta.Trunk)
		}
		c.bookmarks[k.Meta.Trunk], c.Report = trunk, l.Report
		return err
	})
}

// copyFrom packs all of another repository as for a remote that has nothing, and takes that in.
func (c *Cloning) copyFrom(source *work.Space, dir string) error {
	// No stored ledger has the number 0, and the parcel is never saved.
	from := (&Ledger{Ctx: c.ctx, Space: source, Remote: tracking.Remote{Name: dir}}).newPush(PushOptions{All: true, Tags: true})
	if err := source.Try(c.ctx, from.choose); err != nil {
		return err
	}
	defer from.drop()
	var header transfer.Header
	return from.pack(func(k *work.Attempt) (*intake, error) {
		genesis, err := trust.LoadGenesis(k)
		if err != nil {
			return nil, err
		}
		header, from.Remote.Repo = transfer.Header{Time: k.Now, Genesis: genesis.Data, Trunk: k.Meta.Trunk}, genesis.Repo
		return from.directIntake(k, header)
	}, func() error { return c.takeIn(from, header) })
}

// takeIn stores the parcel of a direct copy.
func (c *Cloning) takeIn(from *push, header transfer.Header) error {
	l := &Ledger{Ctx: c.ctx, Space: c.core.Anonymous(), Remote: from.Remote, cloning: true}
	l.Report = Report{Remote: from.Remote.Name, Notices: from.Report.Notices}
	// Verify will need the ledger's tables, as it does those of a remote that was removed.
	b := c.core.DB.Begin(c.ctx)
	err := b.Commit(func(tx *store.Tx) error {
		serial, err := tx.Next(store.Objects)
		l.Remote.Ledger = trust.Ledger(serial)
		return err
	})
	if b.Close(); err != nil {
		return err
	}
	return l.Space.Try(c.ctx, func(k *work.Attempt) error {
		in, err := l.directIntake(k, header)
		if err == nil {
			err = in.read(from.parcel.pipe)
		}
		if err == nil {
			err = in.storeWith(func(*store.Tx) error { return nil })
		}
		if err == nil {
			c.bookmarks, c.Report = in.pointers, l.Report
		}
		return err
	})
}

// directIntake begins one side of a direct copy, whose source is trusted on time and on nothing else.
func (l *Ledger) directIntake(k *work.Attempt, header transfer.Header) (*intake, error) {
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

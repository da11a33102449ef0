package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
)

// A work is one attempt at a command. It reads without holding the store's
// lock and collects its effects; commit writes them as one operation, unless
// a bookmark that it moves has moved meanwhile.
type work struct {
	*history.History
	ctx        context.Context
	ws         *Workspace
	now        identity.Time
	meta       meta
	generation uint64
	// founding stands in for the stored identities while Init makes them.
	founding *trust.View
	// ledger stands in for them while a remote's event is judged.
	ledger *trust.View

	// record is the workspace as it will be. It is written only if locked.
	record *workspaceRecord
	locked bool

	bookmarks map[string]*oplog.BookmarkEffect
	op        oplog.Operation
	// keep lists new states to save besides those that bookmarks point at.
	keep []history.StateID
	// also holds further writes for the transaction.
	also []func(*store.Tx) error
	// carried reports on uncommitted edits that a checkout touches.
	carried *checkout.Move
	// trial says that the work is only looked at: its changes are not signed, and never saved.
	trial bool
	// browsing says that the work only reads, so that identities which this process has checked need not be again.
	browsing bool
	// preview says that git's commits are absorbed in memory only, with the IDs that they will have.
	preview bool
	// filesOnly lets a preview make do with one change for all commits.
	filesOnly bool
	// git is the checkout around the repository, once it has been opened.
	git *gitdir.Checkout
	// absorbing remembers the results of absorbed.
	absorbing map[string]*bitset.BitSet
}

func (w *Workspace) newWork(ctx context.Context) *work {
	k := &work{ctx: ctx, ws: w, now: identity.At(w.core.clock()), bookmarks: map[string]*oplog.BookmarkEffect{}, absorbing: map[string]*bitset.BitSet{}}
	forest := &tree.Forest{Store: record.NewStore(w.core.db.Begin(ctx), &w.core.records)}
	forest.Name = func(key identity.KeyID) string {
		signer, _ := k.signer(key) // a label can make do with the key's ID
		return signer.Label
	}
	k.History = history.New(forest, 0)
	return k
}

func (w *Workspace) begin(ctx context.Context) (*work, error) {
	k := w.newWork(ctx)
	if err := k.View(k.load); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *work) load(tx *store.Tx) (err error) {
	if k.meta, err = loadMeta(tx); err != nil {
		return err
	}
	if k.generation, err = trust.Generation(tx); err != nil {
		return err
	}
	count, err := history.Count(tx)
	if k.History = history.New(k.Forest, count); err != nil || k.ws.name == "" {
		return err
	}
	if k.record, err = loadWorkspace(tx, k.ws.name); err != nil {
		return err
	}
	if k.record == nil || k.record.Serial != k.ws.serial {
		return errorf(ErrNotFound, "workspace %q has been dropped", k.ws.name)
	}
	// Another process may have moved the record, but not the files in this one's memory.
	if m := k.ws.memory; m != nil {
		if p := k.record.Pending; p == nil || p.From != m.State() || p.Seed && k.ws.seeded.Load() {
			k.record.State, k.record.Pending = m.State(), nil
		}
	}
	k.op.Before = k.record.position()
	k.ws.bookmark.Store(new(k.record.Bookmark))
	if target, err := k.loadBookmark(tx, k.record.Bookmark); err != nil || target != nil {
		return err
	}
	return store.Corrupt("bookmark %q of workspace %q is missing", k.record.Bookmark, k.record.Name)
}

func (k *work) epochChanged() bool {
	m, err := loadMeta(k)
	return err == nil && m.Epoch != k.meta.Epoch
}

func (k *work) signer(key identity.KeyID) (trust.Signer, error) {
	if k.ledger != nil {
		return k.ledger.Signer(key), nil
	}
	return k.ws.core.trust.Signer(k, key)
}

func loadTarget(from history.Getter, name string) (*oplog.Target, error) {
	target := &oplog.Target{}
	if found, err := history.Load(from, store.Bookmarks, []byte(name), target); !found {
		return nil, err
	}
	return target, nil
}

// loadBookmark returns where a bookmark will point, or nil. It reads each one once.
func (k *work) loadBookmark(from history.Getter, name string) (*oplog.Target, error) {
	if effect := k.bookmarks[name]; effect != nil {
		return effect.After, nil
	}
	target, err := loadTarget(from, name)
	if err == nil {
		k.bookmarks[name] = &oplog.BookmarkEffect{Name: name, Before: target, After: target}
	}
	return target, err
}

// bookmark is loadBookmark for one that must exist.
func (k *work) bookmark(name string) (oplog.Target, error) {
	target, err := k.loadBookmark(k, name)
	if target == nil {
		if err == nil {
			err = errorf(ErrNotFound, "there is no bookmark %q: `oxy bookmark list` shows them, and `oxy bookmark create` makes one", name)
		}
		return oplog.Target{}, err
	}
	return *target, nil
}

// current returns where the workspace's bookmark will point.
func (k *work) current() oplog.Target { return *k.bookmarks[k.record.Bookmark].After }

func (k *work) behind() bool { return k.record.State != k.current().State }

// setBookmark moves or, with nil, deletes a bookmark that has been loaded.
func (k *work) setBookmark(name string, target *oplog.Target) { k.bookmarks[name].After = target }

// setObject stores or, with nil, deletes a signed object in a way that can be undone.
func (k *work) setObject(key, value []byte) error {
	i := slices.IndexFunc(k.op.Objects, func(e oplog.ObjectEffect) bool { return bytes.Equal(e.Key, key) })
	if i >= 0 {
		k.op.Objects[i].After = value
		return nil
	}
	stored, err := k.Get(store.Objects, key)
	if !bytes.Equal(stored, value) {
		k.op.Objects = append(k.op.Objects, oplog.ObjectEffect{Key: key, Before: stored, After: value})
	}
	return err
}

func writeObjects(tx *store.Tx, effects []oplog.ObjectEffect) error {
	for _, e := range effects {
		if stored, err := tx.Get(store.Objects, e.Key); err != nil || !bytes.Equal(stored, e.Before) {
			return cmp.Or(err, history.ErrStale)
		}
		if len(e.After) == 0 {
			tx.Delete(store.Objects, e.Key)
		} else {
			tx.Put(store.Objects, e.Key, e.After)
		}
	}
	return nil
}

func sameTarget(a, b *oplog.Target) bool { return a == b || a != nil && b != nil && *a == *b }

// commit writes the work as one operation.
func (k *work) commit(description string) error {
	k.op.Description, k.op.Time = description, k.now
	if err := k.planGit(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(k.bookmarks)) {
		if effect := k.bookmarks[name]; !sameTarget(effect.Before, effect.After) {
			k.op.Bookmarks = append(k.op.Bookmarks, *effect)
		}
	}
	if k.op.After = k.record.position(); !k.locked {
		k.op.Before, k.op.After = oplog.Position{}, oplog.Position{}
	}
	return k.save(&k.op)
}

// save writes the work. Without an operation, it is only the workspace's own housekeeping.
func (k *work) save(op *oplog.Operation) error {
	if k.trial || k.preview {
		panic("oxygen: a trial holds unsigned changes, and must not be saved")
	}
	err := k.Commit(func(tx *store.Tx) error {
		if err := k.write(tx, op); err != nil {
			return err
		}
		for _, write := range k.also {
			if err := write(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || !k.locked {
		return err
	}
	k.ws.bookmark.Store(new(k.record.Bookmark))
	if p := k.record.Pending; p != nil && p.From != k.record.State {
		return nil
	}
	// On disk this is only a cache, and the work is done whatever becomes of it.
	if err := k.ws.files.Remember(k.ctx, k.baseline()); k.ws.memory != nil {
		return err
	}
	return nil
}

func (k *work) write(tx *store.Tx, op *oplog.Operation) error {
	stored := k.record
	if k.founding == nil {
		m, err := loadMeta(tx)
		if err == nil {
			stored, err = loadWorkspace(tx, k.record.Name)
		}
		if err != nil {
			return err
		}
		// An undo is worked out from the log, so the log must not have grown.
		if m.Epoch != k.meta.Epoch || stored == nil || op != nil && op.Reverses != 0 && stored.Head != k.record.Head {
			return history.ErrStale
		}
	}
	rec := *stored
	if k.locked {
		rec = *k.record
		rec.Head = stored.Head
	}
	if op != nil {
		if err := k.writeBookmarks(tx, &rec); err != nil {
			return err
		}
		if err := cmp.Or(writeObjects(tx, op.Objects), numberWorkspaces(tx, op)); err != nil {
			return err
		}
		if err := appendOperation(tx, &rec, op); err != nil {
			return err
		}
	}
	saveWorkspace(tx, &rec)
	return nil
}

// numberWorkspaces gives each workspace that an operation makes its serial number.
func numberWorkspaces(tx *store.Tx, op *oplog.Operation) (err error) {
	for i := range op.Workspaces {
		if e := &op.Workspaces[i]; e.Serial == 0 && err == nil {
			e.Serial, err = tx.Next(store.Workspaces)
		}
	}
	return err
}

func appendOperation(tx *store.Tx, rec *workspaceRecord, op *oplog.Operation) error {
	n, err := tx.Next(store.Operations)
	op.Number, op.Parent, rec.Head = oplog.Number(n), rec.Head, oplog.Number(n)
	tx.Put(store.Operations, operationKey(op.Number), op.Encode())
	return err
}

func (k *work) writeBookmarks(tx *store.Tx, rec *workspaceRecord) error {
	states := slices.Clone(k.keep)
	for name, effect := range k.bookmarks {
		moved := !sameTarget(effect.Before, effect.After)
		if !moved && (name != rec.Bookmark || !k.locked) {
			continue
		}
		// The workspace's own bookmark may have moved on, but must still be there.
		stored, err := loadTarget(tx, name)
		if err != nil {
			return err
		}
		if moved && !sameTarget(stored, effect.Before) || !moved && stored == nil {
			return history.ErrStale
		}
		if moved && effect.After == nil {
			tx.Delete(store.Bookmarks, []byte(name))
			err = k.checkUnused(tx, name, rec)
		} else if moved {
			tx.Put(store.Bookmarks, []byte(name), codec.Encode(effect.After))
			states = append(states, effect.After.State)
		}
		if err != nil {
			return err
		}
	}
	return k.Save(tx, states...)
}

// checkUnused refuses to leave a workspace without its bookmark.
func (k *work) checkUnused(tx *store.Tx, bookmark string, own *workspaceRecord) error {
	user := ""
	err := history.Scan(tx, store.Workspaces, nil, func(_ string, rec *workspaceRecord) {
		if rec.Serial == own.Serial {
			rec = own
		}
		if rec.Bookmark == bookmark && !slices.ContainsFunc(k.op.Workspaces, func(e oplog.WorkspaceEffect) bool { return e.Serial == rec.Serial }) {
			user = rec.Name
		}
	})
	if err == nil && user != "" {
		err = errorf(ErrBlocked, "workspace %q is on bookmark %q: switch it to another, or drop it, first", user, bookmark)
	}
	return err
}

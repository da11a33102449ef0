package work

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oplog"
)

// SetObject stores or, with nil, deletes a signed object in a way that can be undone.
func (k *Attempt) SetObject(key, value []byte) error {
	i := slices.IndexFunc(k.Op.Objects, func(e oplog.ObjectEffect) bool { return bytes.Equal(e.Key, key) })
	if i >= 0 {
		k.Op.Objects[i].After = value
		return nil
	}
	stored, err := k.Get(store.Objects, key)
	if !bytes.Equal(stored, value) {
		k.Op.Objects = append(k.Op.Objects, oplog.ObjectEffect{Key: key, Before: stored, After: value})
	}
	return err
}

// WriteObjects stores what [Attempt.SetObject] has collected. It is stale if one has changed meanwhile.
func WriteObjects(tx *store.Tx, effects []oplog.ObjectEffect) error {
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

// CommitOp writes the attempt as one operation.
func (k *Attempt) CommitOp(description string) error {
	k.Op.Description, k.Op.Time = description, k.Now
	if err := k.Space.Repo.Git.Plan(k); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(k.Bookmarks)) {
		if effect := k.Bookmarks[name]; !SameTarget(effect.Before, effect.After) {
			k.Op.Bookmarks = append(k.Op.Bookmarks, *effect)
		}
	}
	if k.Op.After = k.Record.Position(); !k.Locked {
		k.Op.Before, k.Op.After = oplog.Position{}, oplog.Position{}
	}
	return k.save(&k.Op)
}

// CommitNote saves edits in the log, and has the attempt begin again.
func (k *Attempt) CommitNote(description string) error {
	k.Op.Kind = oplog.Note
	return Again(k.CommitOp(description))
}

// CommitFinal commits signed statements that take effect at once. Work under
// way elsewhere begins again, since it may have relied on a right that is gone.
func (k *Attempt) CommitFinal(description string, write func(*store.Tx) error) error {
	k.Op.Kind = oplog.Final
	k.Also = append(k.Also, write, func(tx *store.Tx) error {
		m := k.Meta
		m.Epoch++
		SaveMeta(tx, m)
		return nil
	})
	return k.CommitOp(description)
}

// CommitIndex writes what is no operation and changes no workspace. It is stale if the epoch has changed.
func (k *Attempt) CommitIndex(write func(*store.Tx) error) error {
	return k.Commit(func(tx *store.Tx) error {
		if m, err := LoadMeta(tx); err != nil {
			return err
		} else if m.Epoch != k.Meta.Epoch {
			return history.ErrStale
		}
		return write(tx)
	})
}

// Batches is a githistory.Batch. It fails as stale once the epoch is no longer this attempt's.
func (k *Attempt) Batches(run func(*history.History) (func(*store.Tx) error, error)) error {
	batch, err := k.Space.Repo.Anonymous().Begin(k.Ctx)
	if err != nil {
		return err
	}
	defer batch.Close()
	batch.Meta.Epoch = k.Meta.Epoch
	write, err := run(batch.History)
	if write == nil || err != nil {
		return err
	}
	return batch.CommitIndex(write)
}

// CommitRecord writes the attempt without an operation: it is only the workspace's own housekeeping.
func (k *Attempt) CommitRecord() error { return k.save(nil) }

// save writes the attempt, with an operation if there is one.
func (k *Attempt) save(op *oplog.Operation) error {
	if k.Trial || k.Preview {
		panic("oxygen: a trial holds unsigned changes, and must not be saved")
	}
	err := k.Commit(func(tx *store.Tx) error {
		if err := k.write(tx, op); err != nil {
			return err
		}
		for _, write := range k.Also {
			if err := write(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if k.TookEffect(); !k.Locked {
		return nil
	}
	k.Space.bookmark.Store(new(k.Record.Bookmark))
	if p := k.Record.Pending; p != nil && p.From != k.Record.State {
		return nil
	}
	// On disk this is only a cache, and the command is done whatever becomes of it.
	if err := k.Space.Files.Remember(k.Ctx, k.Baseline()); k.Space.Memory != nil {
		return err
	}
	return nil
}

func (k *Attempt) write(tx *store.Tx, op *oplog.Operation) error {
	stored := k.Record
	if k.Founding == nil {
		m, err := LoadMeta(tx)
		if err == nil {
			stored, err = LoadRecord(tx, k.Record.Name)
		}
		if err != nil {
			return err
		}
		// An undo is worked out from the log, so the log must not have grown.
		if m.Epoch != k.Meta.Epoch || stored == nil || op != nil && op.Reverses != 0 && stored.Head != k.Record.Head {
			return history.ErrStale
		}
	}
	rec := *stored
	if k.Locked {
		rec = *k.Record
		rec.Head = stored.Head
	}
	if op != nil {
		if err := k.writeBookmarks(tx, &rec); err != nil {
			return err
		}
		if err := cmp.Or(WriteObjects(tx, op.Objects), numberWorkspaces(tx, op)); err != nil {
			return err
		}
		if err := AppendOperation(tx, &rec, op); err != nil {
			return err
		}
	}
	SaveRecord(tx, &rec)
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

// AppendOperation numbers an operation, and stores it at the end of a workspace's log.
func AppendOperation(tx *store.Tx, rec *Record, op *oplog.Operation) error {
	n, err := tx.Next(store.Operations)
	op.Number, op.Parent, rec.Head = oplog.Number(n), rec.Head, oplog.Number(n)
	tx.Put(store.Operations, OperationKey(op.Number), op.Encode())
	return err
}

func (k *Attempt) writeBookmarks(tx *store.Tx, rec *Record) error {
	states := slices.Clone(k.Keep)
	for name, effect := range k.Bookmarks {
		moved := !SameTarget(effect.Before, effect.After)
		if !moved && (name != rec.Bookmark || !k.Locked) {
			continue
		}
		// The workspace's own bookmark may have moved on, but must still be there.
		stored, err := LoadTarget(tx, name)
		if err != nil {
			return err
		}
		if moved && !SameTarget(stored, effect.Before) || !moved && stored == nil {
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
func (k *Attempt) checkUnused(tx *store.Tx, bookmark string, own *Record) error {
	user := ""
	err := history.Scan(tx, store.Workspaces, nil, func(_ string, rec *Record) {
		if rec.Serial == own.Serial {
			rec = own
		}
		if rec.Bookmark == bookmark && !slices.ContainsFunc(k.Op.Workspaces, func(e oplog.WorkspaceEffect) bool { return e.Serial == rec.Serial }) {
			user = rec.Name
		}
	})
	if err == nil && user != "" {
		err = errkind.New(errkind.Blocked, "workspace %q is on bookmark %q: switch it to another, or drop it, first", user, bookmark)
	}
	return err
}

// OperationKey returns an operation's key in store.Operations.
func OperationKey(n oplog.Number) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// Operation is an oplog.Loader.
func (k *Attempt) Operation(n oplog.Number) (*oplog.Operation, error) {
	if n < k.Meta.FirstOperation {
		return nil, nil
	}
	data, err := k.Get(store.Operations, OperationKey(n))
	if data == nil {
		return nil, cmp.Or(err, store.Corrupt("operation %d is missing", n))
	}
	return oplog.Parse(data)
}

// EachOperation visits every workspace's operations from a number on, oldest first.
func (k *Attempt) EachOperation(from oplog.Number, visit func(*oplog.Operation)) error {
	return k.Sweep(store.Operations, OperationKey(from), func(_, data []byte) error {
		op, err := oplog.Parse(data)
		if err == nil {
			visit(op)
		}
		return err
	})
}

// Subject returns the start of a message, for an operation's description.
func Subject(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return fmt.Sprintf("%.72s", strings.TrimSpace(line))
}

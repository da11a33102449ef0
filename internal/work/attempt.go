package work

import (
	"context"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
)

// An Attempt is one try at a command. It reads without holding the store's
// lock and collects its effects; [Attempt.CommitOp] writes them as one operation, unless
// a bookmark that it moves has moved meanwhile.
type Attempt struct {
	*history.History
	Ctx        context.Context
	Space      *Space
	Now        identity.Time
	Meta       Meta
	Generation uint64
	// Founding stands in for the stored identities while Init makes them.
	Founding *trust.View
	// LedgerView stands in for them while a remote's event is judged.
	LedgerView *trust.View

	// Record is the workspace as it will be. It is written only if Locked.
	Record *Record
	Locked bool

	Bookmarks map[string]*oplog.BookmarkEffect
	Op        oplog.Operation
	// Keep lists new states to save besides those that bookmarks point at.
	Keep []history.StateID
	// Also holds further writes for the transaction.
	Also []func(*store.Tx) error
	// Carried reports on uncommitted edits that a checkout touches.
	Carried *checkout.Move
	// Trial says that the attempt is only looked at: its changes are not signed, and never saved.
	Trial bool
	// Browsing says that the attempt only reads, so that identities which this process has checked need not be again.
	Browsing bool
	// Preview says that git's commits are absorbed in memory only, with the IDs that they will have.
	Preview bool
	// FilesOnly lets a preview make do with one change for all commits.
	FilesOnly bool
	// Checkout is the git checkout around the repository, once it has been opened.
	Checkout *gitdir.Checkout
	// Absorbing remembers the results of folding.Absorbed.
	Absorbing map[string]*bitset.BitSet
	// endGrace is set by [Attempt.TookEffect].
	endGrace func()
}

// TookEffect lets the rest of the attempt outlast its context, as package grace describes.
func (k *Attempt) TookEffect() {
	if k.endGrace != nil {
		return
	}
	caller := k.Ctx
	extended, stop := grace.Extend(caller)
	k.setContext(extended)
	k.endGrace = func() {
		stop()
		k.setContext(caller)
	}
}

func (k *Attempt) setContext(ctx context.Context) {
	k.Ctx = ctx
	k.SetContext(ctx)
}

// Close drops what was not committed. Closing again does nothing.
func (k *Attempt) Close() {
	if k.History.Close(); k.endGrace != nil {
		k.endGrace()
	}
}

// NewAttempt is [Space.Begin] for a repository that is being made, and has nothing to read.
func (w *Space) NewAttempt(ctx context.Context) *Attempt {
	k := &Attempt{Ctx: ctx, Space: w, Now: identity.At(w.Repo.Clock()), Bookmarks: map[string]*oplog.BookmarkEffect{}, Absorbing: map[string]*bitset.BitSet{}}
	forest := &tree.Forest{Store: record.NewStore(w.Repo.DB.Begin(ctx), &w.Repo.Cache)}
	forest.Name = func(key identity.KeyID) string {
		signer, _ := k.SignerOf(key) // a label can make do with the key's ID
		return signer.Label
	}
	k.History = history.New(forest, 0)
	return k
}

// Begin starts an attempt, which the caller must close.
func (w *Space) Begin(ctx context.Context) (*Attempt, error) {
	k := w.NewAttempt(ctx)
	if err := k.View(k.load); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Attempt) load(tx *store.Tx) (err error) {
	if k.Meta, err = LoadMeta(tx); err != nil {
		return err
	}
	if k.Generation, err = trust.Generation(tx); err != nil {
		return err
	}
	count, err := history.Count(tx)
	if k.History = history.New(k.Forest, count); err != nil || k.Space.Name == "" {
		return err
	}
	if k.Record, err = LoadRecord(tx, k.Space.Name); err != nil {
		return err
	}
	if k.Record == nil || k.Record.Serial != k.Space.Serial {
		return errkind.New(errkind.NotFound, "workspace %q has been dropped", k.Space.Name)
	}
	// Another process may have moved the record, but not the files in this one's memory.
	if m := k.Space.Memory; m != nil {
		if p := k.Record.Pending; p == nil || p.From != m.State() || p.Seed && k.Space.seeded.Load() {
			k.Record.State, k.Record.Pending = m.State(), nil
		}
	}
	k.Op.Before = k.Record.Position()
	k.Space.bookmark.Store(new(k.Record.Bookmark))
	if target, err := k.LoadBookmark(tx, k.Record.Bookmark); err != nil || target != nil {
		return err
	}
	return store.Corrupt("bookmark %q of workspace %q is missing", k.Record.Bookmark, k.Record.Name)
}

// EpochChanged reports whether what the attempt has read may be void, so that what looks like damage may be none.
func (k *Attempt) EpochChanged() bool {
	m, err := LoadMeta(k)
	return err == nil && m.Epoch != k.Meta.Epoch
}

// ConflictsOf returns a state's conflicts.
func (k *Attempt) ConflictsOf(state history.StateID) ([]tree.Conflict, error) {
	t, err := k.Tree(state)
	if err != nil {
		return nil, err
	}
	return t.Conflicts()
}

// BothTrees returns the trees of two states. It passes on the error of the call that gave them.
func (k *Attempt) BothTrees(from, to history.StateID, failure error) (before, after tree.Tree, err error) {
	if err = failure; err == nil {
		before, err = k.Tree(from)
	}
	if err == nil {
		after, err = k.Tree(to)
	}
	return before, after, err
}

// Compare counts the changes that only the first state has, and those that only the second has.
func (k *Attempt) Compare(a, b history.StateID) (ahead, behind int, err error) {
	if a == b {
		return 0, 0, nil
	}
	first, err := k.Members(a)
	if err != nil {
		return 0, 0, err
	}
	second, err := k.Members(b)
	if err != nil {
		return 0, 0, err
	}
	return int(first.DifferenceCardinality(second)), int(second.DifferenceCardinality(first)), nil
}

// SameChanges reports whether two states have the same changes, in any order.
func (k *Attempt) SameChanges(a, b history.StateID) (bool, error) {
	ahead, behind, err := k.Compare(a, b)
	return ahead+behind == 0, err
}

// Contains reports whether a state has all changes of another.
func (k *Attempt) Contains(state, other history.StateID) (bool, error) {
	missing, err := k.Beyond(other, state)
	return err == nil && len(missing) == 0, err
}

// WithClosure adds changes, and what they depend on, to a state.
func (k *Attempt) WithClosure(state history.StateID, numbers []history.Number) (history.StateID, error) {
	have, err := k.Members(state)
	if err != nil {
		return state, err
	}
	closure, _, err := k.Closure(numbers, have)
	if err != nil {
		return state, err
	}
	return k.Include(state, closure)
}

// Without returns a copy of a list, without the members of a set.
func Without(numbers []history.Number, set *bitset.BitSet) []history.Number {
	return slices.DeleteFunc(slices.Clone(numbers), func(n history.Number) bool { return set.Test(uint(n)) })
}

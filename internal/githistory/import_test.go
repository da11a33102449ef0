package githistory_test

import (
	"testing"

	"github.com/bits-and-blooms/bitset"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
	"github.com/oxygen-vcs/oxy/internal/githistory"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A replica is a store, and the changes that a seal vouches for there.
type replica struct {
	t      *testing.T
	db     *store.DB
	sealed *bitset.BitSet
}

func newReplica(t *testing.T) *replica {
	t.Helper()
	db, err := store.Create(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &replica{t, db, &bitset.BitSet{}}
}

func (r *replica) begin() *history.History {
	batch := r.db.Begin(r.t.Context())
	r.t.Cleanup(batch.Close)
	count, err := history.Count(batch)
	require.NoError(r.t, err)
	return history.New(&tree.Forest{Store: record.NewStore(batch, &record.Cache{}), Name: identity.KeyID.Short}, count)
}

func (r *replica) batch(work func(*history.History) (func(*store.Tx) error, error)) error {
	h := r.begin()
	write, err := work(h)
	if write == nil || err != nil {
		return err
	}
	return h.Commit(write)
}

func (r *replica) importing(g *gittest.Repo, tip git.ID, now identity.Time) (githistory.Imported, error) {
	im := githistory.Import{Repo: g.Repo, Tip: tip, Batch: r.batch, Now: now, Sealed: r.sealed, Preferred: &bitset.BitSet{}, Progress: func(int) {}}
	return im.Run(r.t.Context())
}

// receive takes in changes as one state, which knows nothing of the commits' own.
func (r *replica) receive(from *history.History, changes ...*change.Change) (state history.StateID) {
	h := r.begin()
	var added []*history.Change
	for _, c := range changes {
		for blob := range c.Blobs {
			data, err := from.Blob(blob.ID)
			require.NoError(r.t, err)
			_, err = h.PutBlob(data)
			require.NoError(r.t, err)
		}
		body, err := c.Body()
		require.NoError(r.t, err)
		envelope := identity.Signed{Body: body}
		c.Bind(change.ID(envelope.ID(change.Domain)), envelope.Signer)
		stored, err := h.Add(c, envelope, history.Provenance{})
		require.NoError(r.t, err)
		added = append(added, stored)
	}
	state, err := h.Extend(state, added...)
	require.NoError(r.t, err)
	require.NoError(r.t, h.Commit(func(tx *store.Tx) error { return h.Save(tx, state) }))
	return state
}

func changesOf(t *testing.T, h *history.History, numbers ...history.Number) (changes []*change.Change) {
	t.Helper()
	for _, n := range numbers {
		c, err := h.Change(n)
		require.NoError(t, err)
		changes = append(changes, c.Change)
	}
	return changes
}

func TestAnotherReplicaDerivesEachCommitsState(t *testing.T) {
	g, origin, clone := gittest.New(t), newReplica(t), newReplica(t)
	root := g.Commit("Root", gittest.Files{"f": "base\n"})
	left, right := g.Commit("Left", gittest.Files{"f": "left\n"}, root), g.Commit("Right", gittest.Files{"f": "right\n"}, root)
	merge := g.Commit("Merge", gittest.Files{"f": "both\n"}, left, right)
	first, err := origin.importing(g, merge, 1)
	require.NoError(t, err)
	from := origin.begin()
	clone.receive(from, changesOf(t, from, 1, 2, 3, 4)...)

	h, comparer := clone.begin(), gittree.Comparer{Repo: g.Repo}
	for commit, id := range first.Commits {
		n, err := h.Number(id)
		require.NoError(t, err)
		state, found, err := h.CommitState(n)
		require.NoError(t, err)
		require.True(t, found)
		files, err := h.Tree(state)
		require.NoError(t, err)
		for other := range first.Commits {
			same, err := comparer.Same(t.Context(), files, other)
			require.NoError(t, err)
			require.Equal(t, other == commit, same)
		}
	}

	clone.sealed = history.SetOf([]history.Number{1, 2, 3, 4})
	tip := g.Commit("Again", gittest.Files{"f": "late\n"}, merge, g.Commit("Late", gittest.Files{"f": "late\n"}, right))
	second, err := clone.importing(g, tip, 2)
	require.NoError(t, err)
	require.Len(t, second.Commits, 6)
	require.Subset(t, second.Commits, first.Commits)
}

func TestAChangeIsNotTakenAtItsWord(t *testing.T) {
	g, origin := gittest.New(t), newReplica(t)
	_, err := origin.importing(g, g.Commit("Other", gittest.Files{"f": "other\n"}), 1)
	require.NoError(t, err)
	root := g.Commit("Root", gittest.Files{"f": "true\n"})
	tip := g.Commit("Tip", gittest.Files{"f": "true\n", "g": "new\n"}, root)
	misled := func() (*replica, history.StateID, change.ID) {
		r, from := newReplica(t), origin.begin()
		forged := changesOf(t, from, 1)[0]
		forged.Origin.Commit = string(root)
		state := r.receive(from, forged)
		return r, state, forged.ID
	}

	r, _, forged := misled()
	result, err := r.importing(g, tip, 2)
	require.NoError(t, err)
	require.NotEqual(t, forged, result.Commits[root], "it has no seal")

	r, state, _ := misled()
	r.sealed.Set(1)
	_, err = r.importing(g, tip, 2)
	require.ErrorIs(t, err, change.ErrInvalid)
	ex := githistory.Export{Repo: g.Repo, State: state, Batch: r.batch, Sealed: r.sealed, Progress: func(int) {}}
	_, err = ex.Run(t.Context())
	require.ErrorIs(t, err, githistory.ErrMismatch)
}

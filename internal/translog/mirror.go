package translog

import (
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// A Mirror rebuilds a log and its map from the leaves alone. Its storage must
// not be the log's own.
type Mirror struct{ key *wire.LogKey }

// NewMirror returns a mirror of the log with this public key.
func NewMirror(logKey string) (*Mirror, error) {
	key, err := wire.ParseLogKey(logKey)
	if err != nil {
		return nil, err
	}
	return &Mirror{key}, nil
}

// Size returns the number of leaves replayed.
func (m *Mirror) Size(r kv.Reader) (int64, error) {
	h, err := loadHead(r, m.key.Name())
	if err != nil {
		return 0, err
	}
	return h.Size, nil
}

// Extend replays a page of [Log.Leaves], which must begin at the mirror's size
// and belong to the checkpoint, and returns the new size. A leaf that does not
// follow from the one before gives a [*transparency.MapError]. After an error
// the caller must roll back.
func (m *Mirror) Extend(tx kv.Writer, checkpoint, page []byte) (int64, error) {
	h, err := loadHead(tx, m.key.Name())
	if err != nil {
		return 0, err
	}
	target, err := wire.OpenCheckpoint(checkpoint, m.key)
	if err != nil {
		return 0, badPage(err)
	}
	var p wire.Page
	if err := wire.Decode("the page of leaves", page, &p); err != nil {
		return 0, badPage(err)
	}
	if len(p.Leaves) == 0 || len(p.Leaves) > wire.MaxLeaves {
		return 0, badPage(fmt.Errorf("a page has %d leaves", len(p.Leaves)))
	}
	// The cache is the page's own: a source can repeat a commitment, so hashes
	// do not tell a rolled-back record from a real one.
	states := trie{r: tx, cache: newCache[int64, *record](cachedRecords)}
	var bad *badStep
	for _, leaf := range p.Leaves {
		// After a bad leaf the rest only serve to tie it to the checkpoint.
		if bad == nil {
			if bad, err = replay(tx, &states, h, leaf); err != nil {
				return 0, err
			}
		}
		h.push(tx, leaf, 0)
	}
	log := tree{head: h, r: tx}
	view := wire.View{Checkpoint: checkpoint, Prefix: wire.Prefix{Size: h.Size, Proof: p.Proof}}
	if view.Prefix.Root, err = tlog.TreeHash(h.Size, log); err != nil {
		return 0, err
	}
	if view.Prefix.Check(target.Tree) != nil {
		return 0, badPage(errors.New("its leaves are not those of the checkpoint"))
	}
	if bad != nil {
		return 0, bad.accuse(log, view)
	}
	states.flush(tx, h)
	return h.Size, nil
}

func badPage(cause error) error { return fmt.Errorf("%w: %w", transparency.ErrBadProof, cause) }

type badStep struct {
	size   int64     // of the log before the leaf
	before wire.Path // towards the leaf's position
}

// replay applies the head's next leaf to the map, or says that it is bad.
func replay(tx kv.Writer, states *trie, h *head, data []byte) (*badStep, error) {
	leaf, malformed := wire.ParseLeaf(data)
	if malformed != nil {
		return &badStep{size: h.Size}, nil
	}
	p, err := states.find(h, leaf.Entry.Position)
	if err != nil {
		return nil, err
	}
	if !leaf.Follows(&p.Path) {
		return &badStep{h.Size, p.Path}, nil
	}
	if _, replaced := states.put(h, p, leaf.Entry); replaced != 0 {
		tx.Delete(recordKey(replaced))
	}
	return nil, nil
}

func (b *badStep) accuse(log tree, view wire.View) (err error) {
	e := wire.Evidence{Charge: wire.BadStep, First: view, Second: view}
	e.First.Path = b.before
	if e.First.Leaf, err = log.inclusion(b.size); err != nil {
		return err
	}
	if e.Second.Leaf, err = log.inclusion(b.size + 1); err != nil {
		return err
	}
	return &transparency.MapError{Size: b.size + 1, Evidence: e.Encode()}
}

// Compare checks that another checkpoint of the log is in the history of own,
// which the mirror has reached. If not, it returns a [*transparency.ForkError].
func (m *Mirror) Compare(r kv.Reader, own, other []byte) error {
	h, err := loadHead(r, m.key.Name())
	if err != nil {
		return err
	}
	ours, err := wire.OpenCheckpoint(own, m.key)
	if err != nil {
		return err
	}
	theirs, err := wire.OpenCheckpoint(other, m.key)
	if err != nil {
		return err
	}
	if ours.N > h.Size {
		return fmt.Errorf("the mirror has replayed only %d of %d changes", h.Size, ours.N)
	}
	if theirs.N > ours.N {
		return &transparency.RollbackError{Pinned: theirs.N, Shown: ours.N}
	}
	prefix, err := tree{head: h, r: r}.prefix(theirs.N, ours.N)
	if err != nil {
		return err
	}
	if prefix.Check(ours.Tree) != nil {
		return fmt.Errorf("%w: the mirror does not match its own checkpoint", ErrDamaged)
	}
	if prefix.Root == theirs.Hash {
		return nil
	}
	return &transparency.ForkError{Size: theirs.N, Evidence: wire.Evidence{
		Charge: wire.Fork,
		First:  wire.View{Checkpoint: other, Prefix: wire.Whole(theirs.Tree)},
		Second: wire.View{Checkpoint: own, Prefix: prefix},
	}.Encode()}
}

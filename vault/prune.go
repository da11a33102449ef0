package vault

import (
	"context"
	"maps"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
)

// maxLeftovers bounds the memory that a store's listing can take. It is 2 TiB of full chunks.
const maxLeftovers = 1 << 20

// Leftovers are chunks that no event names. An upload leaves them when it is cut
// short or written again, and one that is under way has them too.
type Leftovers struct {
	// Chunks counts them.
	Chunks int `json:"chunks"`
	// Bytes is their size in the store.
	Bytes int64 `json:"bytes"`

	sizes map[identity.ID]int64
	// at was the ledger's end once they were listed, so none is under a later epoch's key.
	at Verifier
}

// LeftoversOptions adjust [Vault.Leftovers]. There are none yet.
type LeftoversOptions struct{}

// Leftovers verifies the whole ledger again, and finds the stored chunks that none
// of its events names, void ones included. It finds at most 1,048,576 at a time.
func (v *Vault) Leftovers(ctx context.Context, _ LeftoversOptions) (Leftovers, error) {
	named := map[identity.ID]bool{}
	at, err := v.walk(ctx, Verifier{}, func(_ Verifier, _ *record, e *Event) error {
		for _, name := range e.Chunks {
			named[name] = true
		}
		return nil
	})
	if err != nil {
		return Leftovers{}, err
	}
	sizes := map[identity.ID]int64{}
	for last := (identity.ID{}); len(sizes) < maxLeftovers; {
		page, err := v.store.ListChunks(ctx, last)
		if err != nil {
			return Leftovers{}, err
		} else if len(page) == 0 {
			break
		}
		for _, c := range page {
			if c.Name.Compare(last) <= 0 || c.Size < 0 || c.Size > MaxChunk {
				return Leftovers{}, because(ErrTampered, "the store lists its chunks out of order, or one of an impossible size")
			}
			if last = c.Name; !named[c.Name] && len(sizes) < maxLeftovers {
				sizes[c.Name] = c.Size
			}
		}
	}
	return v.stillLeft(ctx, Leftovers{sizes: sizes, at: at})
}

// stillLeft returns those that no later event names.
func (v *Vault) stillLeft(ctx context.Context, found Leftovers) (Leftovers, error) {
	left := Leftovers{sizes: maps.Clone(found.sizes)}
	var err error
	left.at, err = v.walk(ctx, found.at, func(_ Verifier, _ *record, e *Event) error {
		for _, name := range e.Chunks {
			delete(left.sizes, name)
		}
		return nil
	})
	if err != nil {
		return Leftovers{}, err
	}
	for _, size := range left.sizes {
		left.Chunks, left.Bytes = left.Chunks+1, left.Bytes+size
	}
	return left, nil
}

// PruneOptions adjust [Vault.Prune]. There are none yet.
type PruneOptions struct{}

// Prune deletes those of the leftovers that no event has come to name, and returns
// them. It takes a writer's or an admin's device, and can be repeated.
//
// A new epoch must have started since they were found: append an [Edit] with Rotate.
// No stream of an earlier epoch is ever appended, so from that event on nothing can
// come to need them. An upload that was under way gets [ErrEpochReplaced], and is written again.
func (v *Vault) Prune(ctx context.Context, found Leftovers, _ PruneOptions) (Leftovers, error) {
	if found.at.ring == nil || found.at.ring.Vault != v.address.Vault {
		return Leftovers{}, because(ErrInvalid, "the leftovers were not found in this vault")
	}
	left, err := v.stillLeft(ctx, found)
	if err != nil {
		return Leftovers{}, err
	}
	me, _, err := left.at.Member(v.keys.member)
	switch {
	case err != nil:
		return Leftovers{}, err
	case !me.Role.Writes():
		return Leftovers{}, because(ErrNotAllowed, "only a writer or an admin deletes chunks, and key %s has the role %s", me.Key.Short(), me.Role)
	case left.Chunks > 0 && left.at.ring.epoch() == found.at.ring.epoch():
		return Leftovers{}, because(ErrInvalid, "an upload may still be about to name the leftovers: start a new epoch first")
	}
	deletions, ctx := errgroup.WithContext(ctx)
	deletions.SetLimit(transfers)
	for name := range left.sizes {
		if ctx.Err() != nil {
			deletions.Go(ctx.Err)
			break
		}
		deletions.Go(func() error { return v.store.DeleteChunk(ctx, name) })
	}
	if err := deletions.Wait(); err != nil {
		return Leftovers{}, err
	}
	return left, nil
}

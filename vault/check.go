package vault

import (
	"context"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/parallel"
)

// CheckOptions say how much of a store to read.
type CheckOptions struct {
	// Chunks reads every chunk too. Otherwise they only have to be there.
	Chunks bool
}

// Check verifies the whole ledger again, as a new member would. A replay reads
// no event twice, so only this finds damage to old ones. Replay first: it passes over
// the chunks of events that are known to be given up. The error is [ErrTampered].
func (v *Vault) Check(ctx context.Context, options CheckOptions) error {
	known := v.state.Load().ring
	_, err := v.walk(ctx, Verifier{}, func(_ Verifier, _ *record, e *Event) error {
		if e.Void != nil || known.hasGivenUp(e.Header) {
			return nil
		}
		err := parallel.For(ctx, len(e.Chunks), func(i int) error {
			if !options.Chunks {
				if held, err := v.store.HasChunk(ctx, e.Chunks[i]); held || err != nil {
					return err
				}
			}
			_, err := v.getChunk(ctx, e.Chunks[i])
			return err
		})
		if err != nil {
			return fmt.Errorf("event %d: %w", e.Sequence, err)
		}
		return nil
	})
	return err
}

func (r *ring) hasGivenUp(e Header) bool {
	if r == nil {
		return false
	}
	_, voided := slices.BinarySearch(r.Voided, e.Sequence)
	return voided || e.Epoch <= r.epoch() && r.Epochs[e.Epoch-1].Lost
}

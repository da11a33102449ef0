package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/vault"
)

// PruneOptions adjust [Vault.Prune].
type PruneOptions struct {
	// DryRun only counts, and needs no owner key.
	DryRun bool
}

// A PruneResult says what was deleted from a vault's store, or would be.
type PruneResult struct {
	// Chunks counts them.
	Chunks int `json:"chunks"`
	// Bytes is the room that they took.
	Bytes int64 `json:"bytes"`
	KeyringResult
}

// Prune deletes the chunks that no event names, which pushes leave when they are cut short or
// lose a race. It takes a writer's owner key. If there are any, a new epoch starts
// first, so that a push which is under way sends its chunks again instead of naming them.
func (v *Vault) Prune(ctx context.Context, options PruneOptions) (PruneResult, error) {
	if err := v.personOnly("prune a vault"); err != nil {
		return PruneResult{}, err
	}
	return visit(ctx, v, nil, func(a *access) (result PruneResult, err error) {
		me, err := a.open.Member()
		if err != nil {
			return result, err
		} else if !me.Role.Writes() {
			return result, errkind.New(ErrRefused, "only a writer or an admin prunes a vault, and key %s has the role %s", me.Key.Short(), me.Role)
		}
		var left vault.Leftovers
		if left, err = a.open.Leftovers(ctx, vault.LeftoversOptions{}); err != nil {
			return result, err
		}
		ring := a.open.Keyring()
		if result.KeyringResult = v.keyringResult(ring, ring); left.Chunks > 0 && !options.DryRun {
			if result.KeyringResult, err = a.edit(func(c *keyringEdit) error { c.Rotate = true; return nil }); err != nil {
				return result, err
			}
			if left, err = a.open.Prune(ctx, left, vault.PruneOptions{}); err != nil {
				return result, errkind.New(ErrPartial, "epoch %d has started, but some leftovers may remain: %w", result.Epoch, err)
			}
		}
		result.Chunks, result.Bytes = left.Chunks, left.Bytes
		return result, nil
	})
}

package vault

import (
	"context"
	"math"
	"slices"
)

// lookAhead learns the keys and repairs that come after a position.
func (v *Vault) lookAhead(ctx context.Context, from Verifier) error {
	repaired, err := v.gatherKeys(ctx, from)
	if err == nil && repaired {
		// Voiding events takes more than the store's word.
		_, err = v.survey(ctx, from)
	}
	return err
}

// gatherKeys unwraps this member's keys from the keyring edits after a position,
// going back from the ledger's end, and reads no other events but the few that
// find that end. It verifies nothing, and need not: see keychain. It spares a
// new member a second pass over the whole ledger.
func (v *Vault) gatherKeys(ctx context.Context, from Verifier) (repaired bool, err error) {
	r, err := v.last(ctx, from.head.Sequence)
	for err == nil && r != nil {
		if c := r.Change; c != nil {
			mine := slices.IndexFunc(c.Wraps, func(w wrap) bool { return w.Key == v.keys.member })
			if mine >= 0 && (c.Epoch == nil || v.keys.get(c.Epoch.Key) == nil) {
				v.keys.unwrap(c.Wraps[mine].Data)
			}
			if c.Epoch != nil {
				v.keys.follow(*c.Epoch)
			}
			repaired = repaired || c.repairs(r.Epoch)
		}
		if r.Keyring <= from.head.Sequence || r.Keyring >= r.Sequence {
			break
		}
		r, err = v.peek(ctx, r.Keyring)
	}
	return repaired, err
}

// peek returns an event, unverified, or nil if it is missing or malformed.
func (v *Vault) peek(ctx context.Context, sequence uint64) (*record, error) {
	events, err := v.store.Events(ctx, sequence, 1)
	if err != nil || len(events) == 0 {
		return nil, err
	}
	if r := parseRecord(events[0]); r.malformed == nil && r.Sequence == sequence {
		return r, nil
	}
	return nil, nil
}

// last finds the ledger's last event by doubling steps, and then halving them.
// It returns nil if none follows the given one.
func (v *Vault) last(ctx context.Context, after uint64) (last *record, err error) {
	for step, growing := uint64(1), true; step > 0 && step < math.MaxUint32; {
		r, err := v.peek(ctx, after+step)
		if err != nil {
			return nil, err
		}
		if r != nil {
			last, after = r, after+step
		}
		if growing = growing && r != nil; growing {
			step *= 2
		} else {
			step /= 2
		}
	}
	return last, nil
}

package vault

import (
	"context"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
)

// RepairOptions say what an admin gives up, and whom they remove with it.
type RepairOptions struct {
	// Owner is the admin's owner key.
	Owner identity.Signer
	// Void has the numbers of events that no replay gets past, as one that names a
	// lost chunk. Their edits to the keyring stand, and all else in them is void.
	Void []uint64
	// RemovePeople go in the same event, so that they cannot spoil the next. So do
	// the members that are [Vault.Barred].
	RemovePeople []identity.KeyID
	// Data is the event's, as in a [Draft].
	Data []byte
}

// Repair is an admin's last resort, and needs no replay first. It starts an
// epoch that follows the last one that this device can read, and so gives up
// those that a [*BadWrapError] is about, as if their events were all in Void. A
// member who has already read what is given up gets [ErrAbandoned]. Replay afterwards.
func (v *Vault) Repair(ctx context.Context, options RepairOptions) error {
	v.turn.Lock()
	defer v.turn.Unlock()
	end := *v.state.Load()
	for {
		before := end.head
		var err error
		if end, err = v.survey(ctx, end); err != nil {
			return err
		}
		body, err := v.sealRepair(ctx, end, options)
		if err != nil {
			return err
		}
		if _, err = v.commit(ctx, end, body); !errors.Is(err, ErrBehind) {
			return err
		}
		if newer, err := v.after(ctx, end.head, 1); err != nil {
			return err
		} else if len(newer) == 0 && end.head == before {
			return because(ErrTampered, "the store refuses event %d, and shows no other", end.head.Sequence+1)
		}
	}
}

func (v *Vault) sealRepair(ctx context.Context, end Verifier, options RepairOptions) (*eventBody, error) {
	signer, _, err := end.Member(v.keys.member)
	if err == nil {
		err = needAdmin(signer, "repair a vault")
	}
	if err != nil {
		return nil, err
	}
	p := plan{owner: options.Owner, rotate: true, follows: v.lastReadable(end.ring)}
	if p.follows == 0 {
		return nil, v.lockedOut(end, 1)
	}
	p.Void, p.RemovePeople = slices.Compact(slices.Sorted(slices.Values(options.Void))), sortedSet(options.RemovePeople)
	barred, err := v.barredIn(ctx, end.ring)
	if err != nil {
		return nil, err
	}
	for _, m := range barred {
		if !slices.Contains(p.RemovePeople, m.Person) {
			p.RemoveMembers = append(p.RemoveMembers, m.Key)
		}
	}
	body := end.nextBody(KindKeyring)
	return body, v.sealEdit(body, end.ring, signer, p, options.Data)
}

// lastReadable returns the last epoch up to which this member has every key, or zero.
func (v *Vault) lastReadable(r *ring) (last uint32) {
	for n := uint32(1); n <= r.epoch(); n++ {
		if r.Epochs[n-1].Lost {
			continue
		}
		if v.keys.key(r, n) == nil {
			break
		}
		last = n
	}
	return last
}

// void records the events that the edit of this number gives up.
func (r *ring) void(signer Member, events []uint64, edit uint64) error {
	if len(events) == 0 {
		return nil
	}
	if err := needAdmin(signer, "void an event"); err != nil {
		return err
	}
	if !slices.IsSorted(events) || events[0] < 2 || events[len(events)-1] >= edit {
		return because(ErrInvalid, "an edit voids, in order, only events that come between the first and itself")
	}
	r.addVoided(events...)
	return nil
}

func (r *ring) addVoided(events ...uint64) {
	r.Voided = lists.Set(slices.Concat(r.Voided, events))
}

// giveUp voids an event for a repair that is still ahead. The pin notes that, so
// that the repair, when its turn comes, does not take the event for one that was read.
func (e *Event) giveUp() {
	e.Void, e.Data, e.Streams = because(ErrUnreadable, "an admin has voided it"), nil, nil
	e.after.ring = e.after.ring.clone()
	e.after.ring.addVoided(e.Sequence)
	e.Keyring = e.after.Keyring()
}

// checkAbandoned stops at a repair that voids events which were not yielded as void.
func (v *Vault) checkAbandoned(before, after *ring) error {
	if before == nil || before == after {
		return nil
	}
	if len(after.Voided) > len(before.Voided) {
		return ErrAbandoned
	}
	for i, e := range before.Epochs {
		if !e.Lost && after.Epochs[i].Lost && !v.lost[e.Start.Key] {
			// Without the key, nothing of the epoch was read.
			if v.keys.key(before, uint32(i+1)) != nil {
				return ErrAbandoned
			}
		}
	}
	return nil
}

// mayHideRepair reports whether a page holds a repair, or is so large that one may follow it.
func mayHideRepair(page []*record) bool {
	const large = 1 << 20 // bytes
	size := 0
	for _, r := range page {
		if size += len(r.envelope.Body); r.malformed == nil && r.Change != nil && r.Change.repairs(r.Epoch) {
			return true
		}
	}
	return len(page) >= pageEvents || size >= large
}

// repairs reports whether an edit that leaves this epoch gives anything up.
func (c *change) repairs(epoch uint32) bool {
	return len(c.Void) > 0 || c.Epoch != nil && c.Epoch.Follows+1 != epoch
}

package oxygen

import (
	"context"
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// RepairOptions say what to give up, and whom to remove with it.
type RepairOptions struct {
	// Event is the number of the event at which replay stops. It is not needed for a bad epoch.
	Event uint64
	// Remove names people as [Vault.RemovePerson] does. They go in the same event, so they cannot spoil the next.
	Remove []string
}

// Repair is an admin's way past what stops every replay: an epoch whose key a member
// passed on wrongly, or an event that names a lost chunk or has data of a newer format.
// That becomes void, and so does whatever builds on it. A new epoch starts.
func (v *Vault) Repair(ctx context.Context, options RepairOptions) (_ KeyringResult, err error) {
	if err := v.personOnly("repair a vault"); err != nil {
		return KeyringResult{}, err
	}
	defer func() { err = replica.VaultError(err) }()
	r := &repairing{Vault: v, RepairOptions: options}
	if err := r.inspect(ctx); err != nil {
		return KeyringResult{}, err
	}
	repair, err := r.plan(ctx)
	if err != nil {
		return KeyringResult{}, err
	}
	before := r.open.Keyring()
	if err := r.open.Repair(ctx, repair); err != nil {
		return KeyringResult{}, err
	}
	if err := errors.Join(v.liftBars(lists.Map(repair.RemovePeople, identity.KeyID.String)...), r.inspect(ctx)); err != nil {
		return KeyringResult{}, fmt.Errorf("the repair is made, but: %w", err)
	}
	result := v.keyringResult(before, r.open.Keyring())
	if r.stopped != nil {
		result.Notices = append(result.Notices, r.stopped.Error())
	}
	return result, nil
}

type repairing struct {
	*Vault
	RepairOptions

	// open has been replayed without reading what the events say, as far as there are keys.
	open                      *vault.Vault
	badEpoch, holdsRepository bool
	kind                      vault.Kind // of Event
	// stop is the event that the repository cannot take, and stopped says why.
	stop    uint64
	stopped error
}

// inspect finds what stops a replay.
func (r *repairing) inspect(ctx context.Context) error {
	key, err := replica.DeviceKey(r.keys)
	if err != nil {
		return err
	}
	if r.open, err = r.openPlain(ctx, key); err != nil {
		return err
	}
	err = r.open.Replay(ctx, func(e *vault.Event) error {
		if r.holdsRepository = r.holdsRepository || beginsRepository(e); e.Sequence == r.Event {
			r.kind = e.Kind
		}
		return nil
	})
	if _, r.badEpoch = errors.AsType[*vault.BadWrapError](err); err != nil && !r.badEpoch {
		return err
	}
	if r.stop, r.stopped = 0, nil; r.ws == nil {
		return nil
	}
	_, err = replica.With(ctx, r.ws.space, r.remote, func(l *replica.Ledger) (struct{}, error) {
		return struct{}{}, l.Vault.Replay(ctx, func(e *vault.Event) error {
			err := l.Apply(e)
			_, local := errors.AsType[replica.LocalError](err)
			if errors.Is(err, vault.ErrChunkLost) || err != nil && !local && ctx.Err() == nil && !errors.Is(err, ErrCorrupt) {
				r.stop = e.Sequence
				r.stopped = errkind.New(ErrBlocked, "%v; key %s (%s) of %s signed it, and if nothing else helps, `oxy vault repair %d` voids it for everyone",
					err, e.Signer.Key.Short(), e.Signer.Label, e.Signer.Person.Short(), e.Sequence)
			}
			return err
		})
	})
	if _, bad := errors.AsType[*vault.BadWrapError](err); bad || r.stopped != nil {
		return nil
	}
	return err
}

func (r *repairing) plan(ctx context.Context) (repair vault.RepairOptions, err error) {
	switch {
	case r.Event != 0 && r.kind == "":
		return repair, errkind.New(ErrNotFound, "no event %d can be read in the vault", r.Event)
	case r.Event != 0 && r.ws != nil && r.kind != vault.KindGitRefs && r.Event != r.stop:
		return repair, errkind.New(ErrInvalid, "replay does not stop at event %d here, so it stays: `oxy vault repair` says where it stops", r.Event)
	case r.Event != 0:
		repair.Void = []uint64{r.Event}
	case r.badEpoch:
	case r.stopped != nil:
		return repair, r.stopped
	default:
		return repair, errkind.New(ErrInvalid, "nothing stops a replay here: if an event stops a new clone, run this outside any repository, with its number and --remote ADDRESS")
	}
	me, err := r.open.Member()
	if err != nil {
		return repair, err
	}
	people := identity.NewDirectory(r.address.Repo)
	if r.ws != nil {
		if people, err = work.Query(ctx, r.ws.space, func(k *work.Attempt) (*identity.Directory, error) {
			view, err := k.Verified()
			if err != nil {
				return nil, err
			}
			return view.People, nil
		}); err != nil {
			return repair, err
		}
	}
	ring := r.open.Keyring()
	for _, name := range r.Remove {
		p, err := findPerson(namePeople(ring, people), name)
		if err != nil {
			return repair, err
		}
		repair.RemovePeople = append(repair.RemovePeople, p.ID)
	}
	if r.holdsRepository {
		repair.Data = transfer.Header{Time: identity.At(r.core.Clock())}.Encode()
	}
	person, _ := ring.Person(me.Person)
	repair.Owner, err = r.keys.ExactOwnerKey(person.OwnerKey)
	return repair, err
}

package oxygen

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
)

// The register is stored in parts, beside the ID of the last event that changed it.
const (
	roleFeature = "role"
	roleStamp   = "stamp"
	rolePart    = "part"
)

const changeFlag = "change"

// A roleCache spares a replay from loading the register for each event. It is
// good while its stamp is the stored one, so a trial or a failed write discards it.
type roleCache struct {
	register *role.Register
	stamp    []byte
}

func (l *ledger) register(k *work) (*role.Register, error) {
	stamp, err := l.state(k, roleFeature, roleStamp)
	if err != nil || l.roles.register != nil && bytes.Equal(stamp, l.roles.stamp) {
		return l.roles.register, err
	}
	register := new(role.Register)
	if err := l.eachState(k, roleFeature, rolePart, func(_ string, part []byte) error {
		if err := register.Load(part); err != nil {
			return store.Corrupt("the role register: %v", err)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	l.roles = roleCache{register, stamp}
	return register, nil
}

// changeRegister stores what fn changes with the event.
func (e *event) changeRegister(fn func(*role.Register)) error {
	register, err := e.from.register(e.work)
	if err != nil {
		return err
	}
	fn(register)
	if parts := register.Changes(); len(parts) > 0 {
		for number, part := range parts {
			e.put(roleFeature, string(binary.BigEndian.AppendUint64([]byte(rolePart), number)), part)
		}
		e.put(roleFeature, roleStamp, e.ID[:])
		e.from.roles.stamp = []byte("unstored")
		if e.ID != (identity.ID{}) {
			e.from.roles.stamp = e.ID[:]
		}
	}
	return nil
}

// takeRole handles an event of the role register.
func (e *event) takeRole() error {
	if len(e.Streams) > 0 {
		return e.belied()
	}
	ring, err := e.pinnedKeyring(&e.remote)
	if err != nil {
		return err
	}
	var void error
	if err := e.changeRegister(func(r *role.Register) {
		void = r.Apply(&vault.Event{Header: e.Header, Data: e.header.Body}, roleRules(ring, e.view))
	}); err != nil {
		return err
	}
	if errors.Is(void, role.ErrSuperseded) {
		// The flag must stay, and a void event leaves nothing.
		e.notice("event %d of %s counts for nothing: %v", e.Sequence, e.remote.Name, void)
		return nil
	}
	return withKind(ErrRefused, void)
}

// flagLate flags the changes that come into the ledger after their signer's window in a role.
func (e *event) flagLate(signed map[identity.KeyID][]change.ID) error {
	return e.changeRegister(func(r *role.Register) {
		for signer, changes := range signed {
			if !r.Lapsed(signer) {
				continue
			}
			for _, id := range changes {
				r.Note(signer, role.Flag{Event: e.Sequence, Kind: changeFlag, ID: identity.ID(id)})
			}
			e.notice("key %s signed changes that reached %s after it had lost its role: `oxy role who` lists them", signer.Short(), e.remote.Name)
		}
	})
}

// flaggedChanges says, for each change that a remote's register flags, why.
func (k *work) flaggedChanges() (map[identity.ID]string, error) {
	remotes, err := k.remotes()
	flags := map[identity.ID]string{}
	for _, remote := range remotes {
		register, err := (&ledger{remote: *remote}).register(k)
		if err != nil {
			return nil, err
		}
		for _, name := range register.Roles() {
			for _, s := range register.History(name) {
				for _, f := range s.Flags {
					if f.Kind == changeFlag {
						flags[f.ID] = fmt.Sprintf("it reached %s at event %d, and session %s has not held the role %s since event %d", remote.Name, f.Event, s.ID.Short(), name, s.Until.Event)
					}
				}
			}
		}
	}
	return flags, err
}

// roleRules go by a ledger's view. A key has ended if it has in any of the views.
func roleRules(ring *vault.Keyring, ledger *trust.View, more ...*trust.View) role.Rules {
	return role.Rules{Keyring: ring, Policy: ledger.Policy.Policy, Ended: func(key identity.KeyID) bool {
		return slices.ContainsFunc(append(more, ledger), func(view *trust.View) bool {
			roles := view.People.Lookup(key)
			return len(roles) > 0 && !slices.ContainsFunc(roles, func(m identity.Member) bool { return m.Revoked == 0 && m.Removed == 0 })
		})
	}}
}

// roleView returns the register as far as the ledger has been fetched. It also
// heeds the revocations here that the ledger lacks, which can only refuse more.
func (l *ledger) roleView(k *work) (role.View, error) {
	register, registerErr := l.register(k)
	ring, ringErr := k.pinnedKeyring(&l.remote)
	view, viewErr := l.remote.Ledger.View(k.Batch)
	own, ownErr := k.sharedView()
	if err := errors.Join(registerErr, ringErr, viewErr, ownErr); err != nil {
		return role.View{}, err
	}
	result := role.View{Register: register, Rules: roleRules(ring, view, own), Head: role.Head{Event: l.remote.Sequence, ID: l.remote.Event}}
	if l.vault != nil {
		result.Member, _ = l.vault.Member() // a replay has refused anyone else
	}
	return result, nil
}

// A roleLedger is a repository's remote as package role needs it.
type roleLedger struct{ *ledger }

func (l roleLedger) Update(ctx context.Context, build func(role.View) ([]byte, error)) (role.View, error) {
	err := l.publish(func(e *event) (*outgoing, error) {
		view, err := l.roleView(e.work)
		if err != nil {
			return nil, err
		}
		body, err := build(view)
		if body == nil || err != nil {
			return nil, err
		}
		return &outgoing{kind: vault.KindRole, body: body}, nil
	})
	if err != nil {
		return role.View{}, err
	}
	return query(ctx, l.ws, l.roleView)
}

// fetchedRoles returns the register as it was last fetched, and does not contact the vault.
func (v *Vault) fetchedRoles(ctx context.Context) (role.View, error) {
	return query(ctx, v.ws, func(k *work) (role.View, error) {
		rec, err := k.remoteNamed(v.remote)
		if err != nil {
			return role.View{}, err
		}
		return (&ledger{ctx: ctx, ws: v.ws, remote: *rec}).roleView(k)
	})
}

// roleClient signs as the vault's own member, with the person's owner key at hand.
func (a *access) roleClient() (c role.Client, err error) {
	c.Now = a.core.clock
	if a.inAgent() {
		c.Signer, err = a.ws.agentKey()
	} else {
		c.Signer, err = deviceMemberKey(a.keys)
	}
	if err != nil {
		return c, err
	}
	c.Authorities = []identity.Signer{c.Signer}
	if me, _ := a.open.Member(); !a.inAgent() && !me.Delegated {
		person, _ := a.open.Keyring().Person(me.Person)
		if owner, err := a.keys.ExactOwnerKey(person.OwnerKey); err == nil {
			c.Authorities = append(c.Authorities, owner)
		}
	}
	if a.ledger != nil {
		c.Ledger = roleLedger{a.ledger}
		return c, nil
	}
	// Without a repository nothing is stored, so the register is replayed from the start.
	key, _ := c.Signer.(vault.Key)
	open, err := a.openPlain(a.ctx, key)
	if err == nil {
		c.Ledger = role.Follow(open, new(role.Register), role.Rules{})
	}
	return c, err
}

func withRoles[T any](ctx context.Context, v *Vault, fn func(*access, role.Client) (T, error)) (T, error) {
	return visit(ctx, v, nil, func(a *access) (result T, err error) {
		client, err := a.roleClient()
		if err == nil {
			result, err = fn(a, client)
		}
		return result, roleError(err)
	})
}

// roleError gives the role package's errors their kinds.
func roleError(err error) error {
	_, lost := errors.AsType[*role.LostError](err)
	switch is := func(kind error) bool { return errors.Is(err, kind) }; {
	case is(role.ErrUnchallenged):
		return errorf(ErrRefused, "%w (`oxy role challenge`, and then `oxy role answer`)", err)
	case lost, is(role.ErrNotAllowed), is(role.ErrSuperseded):
		return withKind(ErrRefused, err)
	case is(role.ErrUnverified):
		return withKind(ErrUnverified, err)
	case is(role.ErrNotFound):
		return withKind(ErrNotFound, err)
	case is(role.ErrInvalid):
		return withKind(ErrInvalid, err)
	}
	return err
}

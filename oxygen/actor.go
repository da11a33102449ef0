package oxygen

import (
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/trust"
)

// An actor is a key that may sign now, and whom it signs for.
type actor struct {
	identity.Signer
	identity.Member
}

// present returns the policy and identities as they stand, with these keys' roles loaded.
func (k *work) present(keys ...identity.KeyID) (*trust.View, error) {
	if k.founding != nil {
		return k.founding, nil
	}
	return k.ws.core.trust.Present(k.Batch, k.generation, keys...)
}

// anyScope asks only that a key is live. Policy says what a move takes.
const anyScope identity.Scope = 0

// act checks that a key may sign now, with a scope.
func (k *work) act(load func() (identity.Signer, error), scope identity.Scope) (actor, error) {
	key, err := load()
	if err != nil {
		return actor{}, err
	}
	roles, err := k.roles(key.Public().ID())
	if err != nil {
		return actor{}, err
	}
	for _, m := range roles {
		if m.Live(k.now) && m.Scope.Has(scope) {
			return actor{key, m}, nil
		}
	}
	return actor{}, k.explainLapse(roles, scope)
}

// roles returns what a key is, and to whom. If it serves several people, the one whose owner key is here comes first.
func (k *work) roles(key identity.KeyID) ([]identity.Member, error) {
	view, err := k.present(key)
	if err != nil {
		return nil, err
	}
	roles := view.People.Lookup(key)
	if len(roles) > 1 && k.ws.agentKey == nil {
		own := slices.IndexFunc(roles, func(m identity.Member) bool {
			person, _ := view.People.Person(m.Person)
			owner, err := k.ws.keys.OwnerKey(person.OwnerKey)
			return err == nil && owner.Public().ID() == person.OwnerKey
		})
		if own > 0 {
			roles[0], roles[own] = roles[own], roles[0]
		}
	}
	return roles, nil
}

// explainLapse says why a key with these roles may not sign.
func (k *work) explainLapse(roles []identity.Member, scope identity.Scope) error {
	var m identity.Member
	if len(roles) > 0 {
		m = roles[0]
	}
	switch {
	case m.Revoked != 0:
		return errorf(ErrRefused, "the key of %s %q has been revoked; the files are untouched", m.Kind, m.Name)
	case m.Removed != 0 && m.Kind == identity.KindOwner:
		return errorf(ErrRefused, "this owner key has been replaced: use the one that followed it")
	case m.Removed != 0:
		return errorf(ErrRefused, "the key of %s %q has lost its grant: its owner can give another with `oxy identity delegate add %s`; the files are untouched", m.Kind, m.Name, m.Key.Short())
	case m.Live(k.now):
		return errorf(ErrRefused, "the key of %s %q has no %s scope: its owner can allow that with `oxy identity delegate add %s --scope %s`; the files are untouched",
			m.Kind, m.Name, scope, m.Key.Short(), m.Scope|scope)
	case k.record.isAgent():
		return errorf(ErrRefused, "the key of agent %q has expired: its owner can renew it with `oxy agent start %[1]s`; the files are untouched", k.record.Name)
	case len(roles) > 0:
		return errorf(ErrRefused, "the key of %s %q has expired: `oxy identity edit --expires` renews a person, and `oxy identity delegate add` a delegate", m.Kind, m.Name)
	}
	return errStranger()
}

func errStranger() error {
	return errorf(ErrRefused, "these keys (OXY_HOME) may not sign in this repository: use those that it was made with, or join it with `oxy identity export` and `oxy identity import`")
}

// person returns who this workspace acts for, or zero if its keys are unknown here.
func (k *work) person() (identity.KeyID, error) {
	if k.record.isAgent() {
		signer, err := k.signer(k.record.Agent)
		return signer.Person, err
	}
	device, err := k.ws.keys.DeviceKey()
	if device != nil {
		if roles, err := k.roles(device.Public().ID()); err != nil {
			return identity.KeyID{}, err
		} else if len(roles) > 0 {
			return roles[0].Person, nil
		}
	} else if err != nil && !errors.Is(err, ErrRefused) {
		return identity.KeyID{}, err
	}
	// Losing the device key must not lock the owner out.
	owner, err := k.ws.keys.OwnerKey(identity.KeyID{})
	if err != nil {
		return identity.KeyID{}, err
	}
	signer, err := k.signer(owner.Public().ID())
	if err != nil || signer.Kind != "" || k.ws.keys.Given {
		return signer.Person, err
	}
	// The newest owner key may be one that this repository has yet to hear of.
	if id, err := k.ws.keys.Home.Person(); err == nil {
		signer, err = k.signer(id)
		return signer.Person, err
	}
	return identity.KeyID{}, nil
}

// ownerKey returns the owner key that is current in this repository.
func (k *work) ownerKey() (identity.Signer, error) {
	id, err := k.person()
	if err != nil {
		return nil, err
	}
	view, err := k.present()
	if err != nil {
		return nil, err
	}
	person, _ := view.People.Person(id)
	return k.ws.keys.OwnerKey(person.OwnerKey)
}

// everydayKey returns the device key or, if there is none, the owner key.
func (k *work) everydayKey() (identity.Signer, error) {
	if device, err := k.ws.keys.DeviceKey(); device != nil || err != nil {
		return device, err
	}
	return k.ownerKey()
}

// recorder returns who signs this workspace's changes. If the device has lost its grant, that is the owner.
func (k *work) recorder() (actor, error) {
	return k.either(k.everydayKey, k.ownerKey, identity.ScopeChanges)
}

// principal returns the strongest key at hand that may sign changes.
func (k *work) principal() (actor, error) { return k.strongest(identity.ScopeChanges) }

// strongest prefers the owner key, which a host or a second device does not have.
func (k *work) strongest(scope identity.Scope) (actor, error) {
	return k.either(k.ownerKey, k.everydayKey, scope)
}

// either returns the first of two keys that may sign. In an agent's workspace, only the agent's key is tried.
func (k *work) either(first, second func() (identity.Signer, error), scope identity.Scope) (actor, error) {
	if k.ws.agentKey != nil {
		return k.act(k.ws.agentKey, scope)
	}
	by, err := k.act(first, scope)
	if errors.Is(err, ErrRefused) {
		if other, otherErr := k.act(second, scope); otherErr == nil {
			return other, nil
		}
	}
	return by, err
}

// signsFor reports whether a signature that an actor adds now would count on a statement of an earlier date.
func (k *work) signsFor(people *identity.Directory, by actor, dated identity.Time) bool {
	return people.Judge(identity.Act{Key: by.Key, Author: by.Person, Time: dated, Seen: k.now}).Status == identity.StatusValid
}

// personOnly refuses an action in an agent's workspace.
func (w *Workspace) personOnly(action string) error {
	if w.agentKey != nil {
		return errorf(ErrRefused, "agent %q may not %s: its owner can, from their own workspace", w.name, action)
	}
	return nil
}

// readyKey expands the key that will sign, on another core and only once.
// That takes as long as the rest of a small commit. Signing reports any failure.
func (w *Workspace) readyKey() {
	if w.keyReady.Swap(true) {
		return
	}
	load := w.agentKey
	if load == nil {
		load = w.keys.DeviceKey
	}
	go func() {
		key, _ := load()
		if stored, ok := key.(*identity.StoredKey); ok && !stored.Protected() {
			_ = stored.Unlock()
		}
	}()
}

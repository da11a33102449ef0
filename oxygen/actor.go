package oxygen

import (
	"errors"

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

// act checks that a key may sign changes now.
func (k *work) act(key identity.Signer, err error) (actor, error) {
	if err != nil {
		return actor{}, err
	}
	id := key.Public().ID()
	view, err := k.present(id)
	if err != nil {
		return actor{}, err
	}
	for _, m := range view.People.Lookup(id) {
		if m.Live(k.now) && m.Scope.Has(identity.ScopeChanges) {
			return actor{key, m}, nil
		}
	}
	return actor{}, k.explainLapse(view.People.Lookup(id))
}

// explainLapse says why a key with these roles may not sign.
func (k *work) explainLapse(roles []identity.Member) error {
	var m identity.Member
	if len(roles) > 0 {
		m = roles[0]
	}
	switch {
	case m.Revoked != 0:
		return errorf(ErrRefused, "the key of %s %q has been revoked; the files are untouched", m.Kind, m.Name)
	case m.Removed != 0 && m.Kind == identity.KindOwner:
		return errorf(ErrRefused, "this owner key has been replaced: use the one that followed it")
	case m.Removed != 0 || m.Live(k.now):
		return errorf(ErrRefused, "the key of %s %q may not sign changes: its owner can allow that with `oxy identity delegate add %s`; the files are untouched", m.Kind, m.Name, m.Key.Short())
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
	key := k.record.Agent
	if !k.record.isAgent() {
		own, err := k.ws.keys.deviceKey()
		if own == nil && err == nil {
			own, err = k.ws.keys.ownerKey(identity.KeyID{})
		}
		if err != nil {
			return key, err
		}
		key = own.Public().ID()
	}
	signer, err := k.signer(key)
	return signer.Person, err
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
	return k.ws.keys.ownerKey(person.OwnerKey)
}

// everydayKey returns the device key or, if there is none, the owner key.
func (k *work) everydayKey() (identity.Signer, error) {
	if device, err := k.ws.keys.deviceKey(); device != nil || err != nil {
		return device, err
	}
	return k.ownerKey()
}

// recorder returns who signs this workspace's changes. If the device has lost its grant, that is the owner.
func (k *work) recorder() (actor, error) {
	if k.ws.agentKey != nil {
		return k.act(k.ws.agentKey())
	}
	by, err := k.act(k.everydayKey())
	if errors.Is(err, ErrRefused) {
		if owner, ownerErr := k.act(k.ownerKey()); ownerErr == nil {
			return owner, nil
		}
	}
	return by, err
}

// principal returns the strongest key at hand: the owner's or, in its workspace, the agent's.
func (k *work) principal() (actor, error) {
	if k.ws.agentKey != nil {
		return k.recorder()
	}
	by, err := k.act(k.ownerKey())
	// A host or second device has no owner key here, and may have been given refs scope.
	if errors.Is(err, ErrRefused) {
		if delegate, delegateErr := k.act(k.everydayKey()); delegateErr == nil {
			return delegate, nil
		}
	}
	return by, err
}

// personOnly refuses an action in an agent's workspace.
func (w *Workspace) personOnly(action string) error {
	if w.agentKey != nil {
		return errorf(ErrRefused, "agent %q may not %s: its owner can, from their own workspace", w.name, action)
	}
	return nil
}

// signingError gives a failure to unlock a key the kind of a refusal.
func signingError(err error) error {
	if errors.Is(err, identity.ErrNoPassphrase) || errors.Is(err, identity.ErrWrongPassphrase) {
		return errorf(ErrRefused, "this needs the owner key: %w", err)
	}
	return err
}

// identityError gives the identity package's errors their kinds.
func identityError(err error) error {
	if _, name := errors.AsType[*identity.NameError](err); name || errors.Is(err, identity.ErrInvalidEdit) {
		return withKind(ErrInvalid, err)
	}
	if errors.Is(err, identity.ErrNotAuthorized) {
		return withKind(ErrRefused, err)
	}
	return signingError(err)
}

// delegate signs a person's next identity and, for a key that is new, its
// introduction. It loads both into the directory.
func delegate(people *identity.Directory, person identity.KeyID, owner identity.Signer, edit identity.Edit, newcomer identity.Signer) ([]identity.Record, error) {
	next, err := people.Next(person, owner, edit)
	if err != nil {
		return nil, identityError(err)
	}
	records := []identity.Record{next}
	if newcomer != nil {
		as := identity.Introduction{Person: person, Kind: identity.KindOwner}
		if edit.NewOwner == nil {
			as.Kind, as.Name = edit.Grant[0].Kind, edit.Grant[0].Name
		}
		introduction, err := people.Introduce(newcomer, as)
		if err != nil {
			return nil, identityError(err)
		}
		records = append(records, introduction)
	}
	return records, people.Restore(convert(records, func(r identity.Record) []byte { return r.Data })...)
}

package work

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
)

// An Actor is a key that may sign now, and whom it signs for.
type Actor struct {
	identity.Signer
	identity.Member
}

// Present returns the policy and identities as they stand, with these keys' roles loaded.
func (k *Attempt) Present(keys ...identity.KeyID) (*trust.View, error) {
	if k.Founding != nil {
		return k.Founding, nil
	}
	return k.Space.Repo.trust.Present(k.Batch, k.Generation, keys...)
}

// AnyScope asks only that a key is live. Policy says what a move takes.
const AnyScope identity.Scope = 0

// Act checks that a key may sign now, with a scope.
func (k *Attempt) Act(load func() (identity.Signer, error), scope identity.Scope) (Actor, error) {
	key, err := load()
	if err != nil {
		return Actor{}, err
	}
	roles, err := k.Roles(key.Public().ID())
	if err != nil {
		return Actor{}, err
	}
	for _, m := range roles {
		if m.Live(k.Now) && m.Scope.Has(scope) {
			return Actor{key, m}, nil
		}
	}
	return Actor{}, k.explainLapse(roles, scope)
}

// Roles returns what a key is, and to whom. If it serves several people, the one whose owner key is here comes first.
func (k *Attempt) Roles(key identity.KeyID) ([]identity.Member, error) {
	view, err := k.Present(key)
	if err != nil {
		return nil, err
	}
	roles := view.People.Lookup(key)
	if len(roles) > 1 && k.Space.AgentKey == nil {
		own := slices.IndexFunc(roles, func(m identity.Member) bool {
			person, _ := view.People.Person(m.Person)
			owner, err := k.Space.Keys.OwnerKey(person.OwnerKey)
			return err == nil && owner.Public().ID() == person.OwnerKey
		})
		if own > 0 {
			roles[0], roles[own] = roles[own], roles[0]
		}
	}
	return roles, nil
}

// explainLapse says why a key with these roles may not sign.
func (k *Attempt) explainLapse(roles []identity.Member, scope identity.Scope) error {
	var m identity.Member
	if len(roles) > 0 {
		m = roles[0]
	}
	switch {
	case m.Revoked != 0:
		return errkind.New(errkind.Refused, "the key of %s %q has been revoked; the files are untouched", m.Kind, m.Name)
	case m.Removed != 0 && m.Kind == identity.KindOwner:
		return errkind.New(errkind.Refused, "this owner key has been replaced: use the one that followed it")
	case m.Removed != 0:
		return errkind.New(errkind.Refused, "the key of %s %q has lost its grant: its owner can give another with `oxy identity delegate add %s`; the files are untouched", m.Kind, m.Name, m.Key.Short())
	case m.Live(k.Now):
		return errkind.New(errkind.Refused, "the key of %s %q has no %s scope: its owner can allow that with `oxy identity delegate add %s --scope %s`; the files are untouched",
			m.Kind, m.Name, scope, m.Key.Short(), m.Scope|scope)
	case k.Record.IsAgent():
		return errkind.New(errkind.Refused, "the key of agent %q has expired: its owner can renew it with `oxy agent start %[1]s`; the files are untouched", k.Record.Name)
	case len(roles) > 0:
		return errkind.New(errkind.Refused, "the key of %s %q has expired: `oxy identity edit --expires` renews a person, and `oxy identity delegate add` a delegate", m.Kind, m.Name)
	}
	return StrangerError()
}

// StrangerError says that the repository knows none of the keys at hand.
func StrangerError() error {
	return errkind.New(errkind.Refused, "these keys (OXY_HOME) may not sign in this repository: use those that it was made with, or join it with `oxy identity export` and `oxy identity import`; if you have recovered them or joined its vault, run `oxy fetch`")
}

// Person returns who this workspace acts for, or zero if its keys are unknown here.
func (k *Attempt) Person() (identity.KeyID, error) {
	if k.Record.IsAgent() {
		signer, err := k.SignerOf(k.Record.Agent)
		return signer.Person, err
	}
	device, err := k.Space.Keys.DeviceKey()
	if device != nil {
		if roles, err := k.Roles(device.Public().ID()); err != nil {
			return identity.KeyID{}, err
		} else if len(roles) > 0 {
			return roles[0].Person, nil
		}
	} else if err != nil && !errors.Is(err, errkind.Refused) {
		return identity.KeyID{}, err
	}
	// Losing the device key must not lock the owner out.
	owner, err := k.Space.Keys.OwnerKey(identity.KeyID{})
	if err != nil {
		return identity.KeyID{}, err
	}
	signer, err := k.SignerOf(owner.Public().ID())
	if err != nil || signer.Kind != "" || k.Space.Keys.Given {
		return signer.Person, err
	}
	// The newest owner key may be one that this repository has yet to hear of.
	if id, err := k.Space.Keys.Home.Person(); err == nil {
		signer, err = k.SignerOf(id)
		return signer.Person, err
	}
	return identity.KeyID{}, nil
}

// Me is [Attempt.Person] for work that needs no keys. Without any, nobody is me; but damage to one, or to the store, does not pass for that.
func (k *Attempt) Me() (identity.KeyID, error) {
	me, err := k.Person()
	if errors.Is(err, errkind.Refused) || errors.Is(err, identity.ErrNoKey) || errors.Is(err, fs.ErrPermission) {
		return identity.KeyID{}, nil
	}
	return me, err
}

// OwnerKey returns the owner key that is current in this repository.
func (k *Attempt) OwnerKey() (identity.Signer, error) {
	id, err := k.Person()
	if err != nil {
		return nil, err
	}
	view, err := k.Present()
	if err != nil {
		return nil, err
	}
	person, _ := view.People.Person(id)
	return k.Space.Keys.OwnerKey(person.OwnerKey)
}

// EverydayKey returns the device key or, if there is none, the owner key.
func (k *Attempt) EverydayKey() (identity.Signer, error) {
	if device, err := k.Space.Keys.DeviceKey(); device != nil || err != nil {
		return device, err
	}
	return k.OwnerKey()
}

// Recorder returns who signs this workspace's changes. If the device has lost its grant, that is the owner.
func (k *Attempt) Recorder() (Actor, error) {
	return k.Either(k.EverydayKey, k.OwnerKey, identity.ScopeChanges)
}

// Principal returns the strongest key at hand that may sign changes.
func (k *Attempt) Principal() (Actor, error) { return k.Strongest(identity.ScopeChanges) }

// Strongest prefers the owner key, which a host or a second device does not have.
func (k *Attempt) Strongest(scope identity.Scope) (Actor, error) {
	return k.Either(k.OwnerKey, k.EverydayKey, scope)
}

// Either returns the first of two keys that may sign. In an agent's workspace, only the agent's key is tried.
func (k *Attempt) Either(first, second func() (identity.Signer, error), scope identity.Scope) (Actor, error) {
	if k.Space.AgentKey != nil {
		return k.Act(k.Space.AgentKey, scope)
	}
	by, err := k.Act(first, scope)
	if errors.Is(err, errkind.Refused) {
		if other, otherErr := k.Act(second, scope); otherErr == nil {
			return other, nil
		}
	}
	return by, err
}

// SignsFor reports whether a signature that an actor adds now would count on a statement of an earlier date.
func (k *Attempt) SignsFor(people *identity.Directory, by Actor, dated identity.Time) bool {
	return people.Judge(identity.Act{Key: by.Key, Author: by.Person, Time: dated, Seen: k.Now}).Status == identity.StatusValid
}

// SignerOf says who a key is.
func (k *Attempt) SignerOf(key identity.KeyID) (trust.Signer, error) {
	if k.LedgerView != nil {
		return k.LedgerView.Signer(key), nil
	}
	return k.Space.Repo.trust.Signer(k, key)
}

// ProfileOf returns a person's name and address, which are empty for a stranger.
func (k *Attempt) ProfileOf(person identity.KeyID) (identity.Profile, error) {
	view, err := k.Present()
	if err != nil {
		return identity.Profile{}, err
	}
	p, _ := view.People.Person(person)
	return p.Profile, nil
}

// Verified returns a view with every identity record and policy, all checked. It is the attempt's own, unless that is browsing.
func (k *Attempt) Verified() (*trust.View, error) {
	if k.Browsing {
		return k.SharedView()
	}
	return k.checkedView(trust.Verified(k.Batch))
}

// SharedView is [Attempt.Verified] for work that loads nothing into the view. It checks only what this process has not.
func (k *Attempt) SharedView() (*trust.View, error) {
	return k.checkedView(k.Space.Repo.trust.Whole(k.Batch, k.Generation))
}

func (k *Attempt) checkedView(view *trust.View, err error) (*trust.View, error) {
	if err != nil && !errors.Is(err, store.ErrCorrupt) && k.Ctx.Err() == nil {
		err = errkind.New(change.ErrInvalid, "an identity or policy does not verify: %w", err)
	}
	return view, err
}

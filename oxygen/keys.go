package oxygen

import (
	"errors"
	"fmt"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/trust"
)

// A keyring is a person's keys, and those of their agents.
type keyring struct {
	home       identity.Home
	passphrase identity.PassphraseFunc

	mu            sync.Mutex
	owner, device identity.Signer
	// given says that the caller supplied the person's keys, so Home's are not theirs.
	given  bool
	agents map[identity.KeyID]identity.Signer
}

func newKeyring(o Options) *keyring {
	return &keyring{
		home: o.Home, passphrase: o.Passphrase, owner: o.Owner, device: o.Device,
		given: o.Owner != nil, agents: map[identity.KeyID]identity.Signer{},
	}
}

func (k *keyring) ownerKey() (identity.Signer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.owner == nil {
		if k.home == "" {
			return nil, errorf(ErrRefused, "this needs the owner key: set Options.Owner or Options.Home")
		}
		key, err := k.home.Owner(k.passphrase)
		if err != nil {
			return nil, k.explain("owner", err)
		}
		k.owner = key
	}
	return k.owner, nil
}

// everydayKey returns the device key or, if there is none, the owner key.
func (k *keyring) everydayKey() (identity.Signer, error) {
	k.mu.Lock()
	if k.device == nil && !k.given && k.home != "" {
		key, err := k.home.Device()
		if err != nil {
			k.mu.Unlock()
			return nil, k.explain("device", err)
		}
		k.device = key
	}
	device := k.device
	k.mu.Unlock()
	if device != nil {
		return device, nil
	}
	return k.ownerKey()
}

func (k *keyring) explain(what string, err error) error {
	if errors.Is(err, identity.ErrNoKey) {
		return errorf(ErrRefused, "%s holds no %s key: use the key directory (OXY_HOME) that this repository was made with: %w", k.home, what, err)
	}
	return fmt.Errorf("read the %s key: %w", what, err)
}

// agentKey returns a function that loads one agent's key, and can reach no other.
func (k *keyring) agentKey(id identity.KeyID) func() (identity.Signer, error) {
	k.mu.Lock()
	key, home := k.agents[id], k.home
	k.mu.Unlock()
	return sync.OnceValues(func() (identity.Signer, error) {
		if key != nil {
			return key, nil
		}
		if home == "" {
			return nil, errorf(ErrRefused, "agent key %s is not here: set Options.Home to where it is kept", id.Short())
		}
		stored, err := home.Agent(id)
		if err != nil {
			return nil, errorf(ErrRefused, "cannot read agent key %s from %s (OXY_HOME): %w", id.Short(), home, err)
		}
		return stored, nil
	})
}

// keep stores a new agent key, and returns how to take that back.
func (k *keyring) keep(key *identity.PrivateKey) (forget func(), err error) {
	id := key.Public().ID()
	if k.home != "" {
		if err := k.home.SaveAgent(key); err != nil {
			return nil, err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.agents[id] = key
	return func() {
		if k.home != "" {
			_ = k.home.RemoveAgent(id) // a key that nobody delegated is harmless
		}
	}, nil
}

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
	if k.record.isAgent() {
		return actor{}, errorf(ErrRefused, "the key of agent %q has expired, or may not sign changes: its owner can renew it with `oxy agent start %s`; the files are untouched",
			k.record.Name, k.record.Name)
	}
	return actor{}, errorf(ErrRefused, "key %s may not sign in this repository: use the keys (OXY_HOME) that it was made with", id.Short())
}

// recorder returns who signs this workspace's changes.
func (k *work) recorder() (actor, error) {
	if k.ws.agentKey != nil {
		return k.act(k.ws.agentKey())
	}
	return k.act(k.ws.keys.everydayKey())
}

// principal returns the strongest key at hand: the owner's or, in its workspace, the agent's.
func (k *work) principal() (actor, error) {
	if k.ws.agentKey != nil {
		return k.recorder()
	}
	return k.act(k.ws.keys.ownerKey())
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

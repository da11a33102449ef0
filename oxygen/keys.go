package oxygen

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

// A keyring is a person's keys, and those of their agents.
type keyring struct {
	home       identity.Home
	passphrase identity.PassphraseFunc
	// given says that the caller supplied the person's keys, so Home's are not theirs.
	given bool

	mu     sync.Mutex
	device identity.Signer
	// owners holds the owner keys that have been loaded, so each is unlocked once. The zero ID is the newest.
	owners map[identity.KeyID]identity.Signer
	agents map[identity.KeyID]identity.Signer
}

func newKeyring(o Options) *keyring {
	k := &keyring{
		home: o.Home, passphrase: o.Passphrase, device: o.Device, given: o.Owner != nil,
		owners: map[identity.KeyID]identity.Signer{}, agents: map[identity.KeyID]identity.Signer{},
	}
	if k.given {
		k.addOwner(o.Owner)
	}
	return k
}

func (k *keyring) addOwner(key identity.Signer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.owners[identity.KeyID{}], k.owners[key.Public().ID()] = key, key
}

// ownerKey returns the owner key with an ID or, if there is none, the newest.
func (k *keyring) ownerKey(id identity.KeyID) (identity.Signer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if key := k.owners[id]; key != nil || k.given {
		return cmp.Or(key, k.owners[identity.KeyID{}]), nil
	}
	if k.home == "" {
		return nil, errorf(ErrRefused, "this needs the owner key: set Options.Owner or Options.Home")
	}
	key, err := k.home.OwnerKey(id, k.passphrase)
	if errors.Is(err, identity.ErrNoKey) {
		key, err = k.home.Owner(k.passphrase)
	}
	if err != nil {
		return nil, k.explain("owner", err)
	}
	own := key.Public().ID()
	k.owners[own] = cmp.Or(k.owners[own], identity.Signer(key))
	return k.owners[own], nil
}

// exactOwnerKey is ownerKey where no other will do.
func (k *keyring) exactOwnerKey(id identity.KeyID) (identity.Signer, error) {
	key, err := k.ownerKey(id)
	if err == nil && key.Public().ID() != id {
		return nil, errorf(ErrRefused, "this needs owner key %s, which is not here: run it on the machine that has that key", id.Short())
	}
	return key, err
}

// nextOwnerKey returns the key to rotate to: the newest in Home if it is not yet used, or else a new one.
func (k *keyring) nextOwnerKey(current identity.KeyID, used func(identity.KeyID) bool, ask identity.PassphraseFunc) (identity.Signer, error) {
	if k.given {
		return nil, errorf(ErrInvalid, "the owner key is not kept in Home, so the next must be given too: set RotateOwnerKeyOptions.NewOwner")
	}
	old, err := k.ownerKey(current)
	if err != nil {
		return nil, err
	}
	// Only who can use the old key may add one that new repositories will use.
	locked, _ := old.(*identity.StoredKey)
	if locked != nil {
		if err := locked.Unlock(); err != nil {
			return nil, signingError(err)
		}
	}
	if newest, err := k.ownerKey(identity.KeyID{}); err != nil || !used(newest.Public().ID()) {
		return newest, err
	}
	var passphrase string
	if ask == nil {
		ask = k.passphrase
	}
	if ask != nil {
		if passphrase, err = ask(); err != nil {
			return nil, signingError(err)
		}
	}
	if passphrase == "" && locked != nil && locked.Protected() {
		return nil, errorf(ErrInvalid, "the old owner key has a passphrase, so the new one needs one too")
	}
	key := identity.GenerateKey()
	return key, k.home.AddOwner(key, passphrase)
}

// memberKey returns the device key, as a vault needs it.
func (k *keyring) memberKey() (vault.Key, error) { return (&Workspace{keys: k}).memberKey() }

// deviceKey returns nil if there is none.
func (k *keyring) deviceKey() (identity.Signer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.device == nil && !k.given && k.home != "" {
		key, err := k.home.Device()
		if err != nil {
			return nil, k.explain("device", err)
		}
		k.device = key
	}
	return k.device, nil
}

// profile completes a profile from Home, and makes the keys there if it has none.
func (k *keyring) profile(profile identity.Profile) (identity.Profile, error) {
	if !k.given && k.home == "" {
		return profile, errorf(ErrInvalid, "an identity needs an owner key: set Options.Owner or Options.Home")
	}
	if !k.given {
		stored, err := k.home.Profile()
		if errors.Is(err, identity.ErrNoKey) && profile.Name != "" {
			if err = k.home.Init(profile, k.passphrase); err == nil {
				stored, err = k.home.Profile()
			}
		}
		if err != nil && !errors.Is(err, identity.ErrNoKey) {
			return profile, identityError(err)
		}
		profile.Name, profile.Email = cmp.Or(profile.Name, stored.Name), cmp.Or(profile.Email, stored.Email)
	}
	if profile.Name == "" {
		return profile, errorf(ErrInvalid, "the owner needs a name: set the Name option")
	}
	return profile, nil
}

// introduceOwner signs a person's first identity, with their device as a delegate, and loads it.
func (k *keyring) introduceOwner(people *identity.Directory, profile identity.Profile, now identity.Time) (identity.KeyID, []identity.Record, error) {
	owner, err := k.ownerKey(identity.KeyID{})
	if err != nil {
		return identity.KeyID{}, nil, err
	}
	device, err := k.deviceKey()
	if err != nil {
		return identity.KeyID{}, nil, err
	}
	person, edit := owner.Public().ID(), identity.Edit{Time: now, Profile: &profile}
	if device != nil {
		edit.Grant = []identity.Grant{{Key: device.Public().ID(), Scope: identity.ScopeChanges, Name: "device", Kind: identity.KindDevice}}
	}
	records, err := delegate(people, person, owner, edit, device)
	return person, records, err
}

func (k *keyring) explain(what string, err error) error {
	if _, deviceErr := k.home.Device(); errors.Is(err, identity.ErrNoKey) && deviceErr == nil {
		return errorf(ErrRefused, "this needs the owner key, and %s holds only a device key: run it on the machine that has the owner key: %w", k.home, identity.ErrNoKey)
	}
	if errors.Is(err, identity.ErrNoKey) {
		return errorf(ErrRefused, "%s holds no %s key: use the key directory (OXY_HOME) that this repository was made with: %w", k.home, what, identity.ErrNoKey)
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

// readyKey expands the key that will sign, on another core and only once.
// That takes as long as the rest of a small commit. Signing reports any failure.
func (w *Workspace) readyKey() {
	if w.keyReady.Swap(true) {
		return
	}
	load := w.agentKey
	if load == nil {
		load = w.keys.deviceKey
	}
	go func() {
		key, _ := load()
		if stored, ok := key.(*identity.StoredKey); ok && !stored.Protected() {
			_ = stored.Unlock()
		}
	}()
}

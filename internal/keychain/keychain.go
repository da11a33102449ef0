// Package keychain holds the secret keys that act in a repository: a person's and their agents'.
// Each is loaded when it is first needed, and unlocked once.
package keychain

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// A Chain is a person's keys, and those of their agents.
type Chain struct {
	Home       identity.Home
	Passphrase identity.PassphraseFunc
	// Given says that the caller supplied the person's keys, so Home's are not theirs.
	Given bool

	mu     sync.Mutex
	device identity.Signer
	// owners holds the owner keys that have been loaded, so each is unlocked once. The zero ID is the newest.
	owners map[identity.KeyID]identity.Signer
	agents map[identity.KeyID]identity.Signer
}

// New returns the keys in a home. An owner or a device that is not nil takes the place of the home's.
func New(home identity.Home, passphrase identity.PassphraseFunc, owner, device identity.Signer) *Chain {
	k := &Chain{
		Home: home, Passphrase: passphrase, device: device, Given: owner != nil,
		owners: map[identity.KeyID]identity.Signer{}, agents: map[identity.KeyID]identity.Signer{},
	}
	if k.Given {
		k.AddOwner(owner)
	}
	return k
}

// AddOwner makes a key the newest owner key, in memory.
func (k *Chain) AddOwner(key identity.Signer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.owners[identity.KeyID{}], k.owners[key.Public().ID()] = key, key
}

// OwnerKey returns the owner key with an ID or, if there is none, the newest.
func (k *Chain) OwnerKey(id identity.KeyID) (identity.Signer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if key := k.owners[id]; key != nil || k.Given {
		return cmp.Or(key, k.owners[identity.KeyID{}]), nil
	}
	if k.Home == "" {
		return nil, errkind.New(errkind.Refused, "this needs the owner key: set Options.Owner or Options.Home")
	}
	key, err := k.Home.OwnerKey(id, k.Passphrase)
	if errors.Is(err, identity.ErrNoKey) {
		key, err = k.Home.Owner(k.Passphrase)
	}
	if err != nil {
		return nil, k.explain("owner", err)
	}
	own := key.Public().ID()
	k.owners[own] = cmp.Or(k.owners[own], identity.Signer(key))
	return k.owners[own], nil
}

// FetchOwnerKey says how a rotation reaches another machine that has a copy of the keys.
const FetchOwnerKey = "bring that here with `oxy vault backup FILE` there and `oxy vault restore FILE` here"

// ExactOwnerKey is OwnerKey where no other will do.
func (k *Chain) ExactOwnerKey(id identity.KeyID) (identity.Signer, error) {
	key, err := k.OwnerKey(id)
	if err == nil && key.Public().ID() != id {
		return nil, errkind.With(errkind.Refused, errkind.New(identity.ErrNoKey,
			"this needs owner key %s, which is not here: run it on the machine that has that key or, if these keys are a copy of that machine's, "+FetchOwnerKey, id.Short()))
	}
	return key, err
}

// NextOwnerKey returns the key to rotate to: the newest in Home if it is not yet used, or else a new one.
func (k *Chain) NextOwnerKey(current identity.KeyID, used func(identity.KeyID) bool, ask identity.PassphraseFunc) (identity.Signer, error) {
	if k.Given {
		return nil, errkind.New(errkind.Invalid, "the owner key is not kept in Home, so the next must be given too: set RotateOwnerKeyOptions.NewOwner")
	}
	old, err := k.OwnerKey(current)
	if err != nil {
		return nil, err
	}
	// Only who can use the old key may add one that new repositories will use.
	locked, _ := old.(*identity.StoredKey)
	if locked != nil {
		if err := locked.Unlock(); err != nil {
			return nil, SigningError(err)
		}
	}
	if newest, err := k.OwnerKey(identity.KeyID{}); err != nil || !used(newest.Public().ID()) {
		return newest, err
	}
	var passphrase string
	if ask == nil {
		ask = k.Passphrase
	}
	if ask != nil {
		if passphrase, err = ask(); err != nil {
			return nil, SigningError(err)
		}
	}
	if passphrase == "" && locked != nil && locked.Protected() {
		return nil, errkind.New(errkind.Invalid, "the old owner key has a passphrase, so the new one needs one too")
	}
	key := identity.GenerateKey()
	return key, k.Home.AddOwner(key, passphrase)
}

// DeviceKey returns nil if there is none.
func (k *Chain) DeviceKey() (identity.Signer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.device == nil && !k.Given && k.Home != "" {
		key, err := k.Home.Device()
		if err != nil {
			return nil, k.explain("device", err)
		}
		k.device = key
	}
	return k.device, nil
}

// Profile completes a profile from Home, and makes the keys there if it has none.
func (k *Chain) Profile(profile identity.Profile) (identity.Profile, error) {
	if !k.Given && k.Home == "" {
		return profile, errkind.New(errkind.Invalid, "an identity needs an owner key: set Options.Owner or Options.Home")
	}
	if !k.Given {
		stored, err := k.Home.Profile()
		if errors.Is(err, identity.ErrNoKey) && profile.Name != "" {
			if err = k.Home.Init(profile, k.Passphrase); err == nil {
				stored, err = k.Home.Profile()
			}
		}
		if err != nil && !errors.Is(err, identity.ErrNoKey) {
			return profile, IdentityError(err)
		}
		profile.Name, profile.Email = cmp.Or(profile.Name, stored.Name), cmp.Or(profile.Email, stored.Email)
	}
	if profile.Name == "" {
		return profile, errkind.New(errkind.Invalid, "the owner needs a name: set the Name option")
	}
	return profile, nil
}

// IntroduceOwner signs a person's first identity, with their device as a delegate, and loads it.
func (k *Chain) IntroduceOwner(people *identity.Directory, profile identity.Profile, now identity.Time) (identity.KeyID, []identity.Record, error) {
	owner, err := k.OwnerKey(identity.KeyID{})
	if err != nil {
		return identity.KeyID{}, nil, err
	}
	device, err := k.DeviceKey()
	if err != nil {
		return identity.KeyID{}, nil, err
	}
	person, edit := owner.Public().ID(), identity.Edit{Time: now, Profile: &profile}
	if device != nil {
		edit.Grant = []identity.Grant{{Key: device.Public().ID(), Scope: identity.ScopeChanges, Name: "device", Kind: identity.KindDevice}}
	}
	records, err := Delegate(people, person, owner, edit, device)
	return person, records, err
}

func (k *Chain) explain(what string, err error) error {
	if _, deviceErr := k.Home.Device(); errors.Is(err, identity.ErrNoKey) && deviceErr == nil {
		return errkind.With(errkind.Refused, errkind.New(identity.ErrNoKey, "this needs the owner key, and %s holds only a device key: run it on the machine that has the owner key or, if that is lost, `oxy vault recovery use ADDRESS` with an empty OXY_HOME", k.Home))
	}
	if errors.Is(err, identity.ErrNoKey) {
		return errkind.With(errkind.Refused, errkind.New(identity.ErrNoKey, "%s holds no %s key: use the key directory (OXY_HOME) that this repository was made with", k.Home, what))
	}
	return fmt.Errorf("read the %s key: %w", what, err)
}

// AgentKey returns a function that loads one agent's key, and can reach no other.
func (k *Chain) AgentKey(id identity.KeyID) func() (identity.Signer, error) {
	k.mu.Lock()
	key, home := k.agents[id], k.Home
	k.mu.Unlock()
	return sync.OnceValues(func() (identity.Signer, error) {
		if key != nil {
			return key, nil
		}
		if home == "" {
			return nil, errkind.New(errkind.Refused, "agent key %s is not here: set Options.Home to where it is kept; if it was made without a Home, it ended with that Repo, so land what it committed and start another session", id.Short())
		}
		stored, err := home.Agent(id)
		if err != nil {
			return nil, errkind.New(errkind.Refused, "cannot read agent key %s from %s (OXY_HOME): %w", id.Short(), home, err)
		}
		return stored, nil
	})
}

// Keep stores a new agent key, and returns how to take that back.
func (k *Chain) Keep(key *identity.PrivateKey) (forget func(), err error) {
	id := key.Public().ID()
	if k.Home != "" {
		if err := k.Home.SaveAgent(key); err != nil {
			return nil, err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.agents[id] = key
	return func() {
		if k.Home != "" {
			_ = k.Home.RemoveAgent(id) // a key that nobody delegated is harmless
		}
	}, nil
}

// SigningError gives a failure to unlock a key the kind of a refusal.
func SigningError(err error) error {
	if errors.Is(err, identity.ErrNoPassphrase) || errors.Is(err, identity.ErrWrongPassphrase) {
		return errkind.New(errkind.Refused, "this needs the owner key: %w", err)
	}
	return err
}

// IdentityError gives the identity package's errors their kinds.
func IdentityError(err error) error {
	if _, name := errors.AsType[*identity.NameError](err); name || errors.Is(err, identity.ErrInvalidEdit) {
		return errkind.With(errkind.Invalid, err)
	}
	if errors.Is(err, identity.ErrNotAuthorized) {
		return errkind.With(errkind.Refused, err)
	}
	return SigningError(err)
}

// Delegate signs a person's next identity and, for a key that is new, its
// introduction. It loads both into the directory.
func Delegate(people *identity.Directory, person identity.KeyID, owner identity.Signer, edit identity.Edit, newcomer identity.Signer) ([]identity.Record, error) {
	next, err := people.Next(person, owner, edit)
	if err != nil {
		return nil, IdentityError(err)
	}
	records := []identity.Record{next}
	if newcomer != nil {
		as := identity.Introduction{Person: person, Kind: identity.KindOwner}
		if edit.NewOwner == nil {
			as.Kind, as.Name = edit.Grant[0].Kind, edit.Grant[0].Name
		}
		introduction, err := people.Introduce(newcomer, as)
		if err != nil {
			return nil, IdentityError(err)
		}
		records = append(records, introduction)
	}
	data := make([][]byte, len(records))
	for i, r := range records {
		data[i] = r.Data
	}
	return records, people.Restore(data...)
}

// ServedPerson defaults to the person of a Home that has a device key and no owner key.
func (k *Chain) ServedPerson(given identity.KeyID) (identity.KeyID, error) {
	if given != (identity.KeyID{}) || k.Given || k.Home == "" {
		return given, nil
	}
	if _, err := k.Home.Owner(nil); !errors.Is(err, identity.ErrNoKey) {
		return given, nil
	}
	person, err := k.Home.Person()
	if errors.Is(err, identity.ErrNoKey) {
		return given, nil
	}
	return person, err
}

package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/vault"
)

const recoveryName = "recovery"

// SetRecoveryKeyOptions adjust [Vault.SetRecoveryKey]. There are none yet.
type SetRecoveryKeyOptions struct{}

// SetRecoveryKey names the key with which this person can replace all their
// others, in place of any earlier one. Make it with identity.GenerateRecoveryKey,
// and keep its text offline: it can also read the vault.
func (v *Vault) SetRecoveryKey(ctx context.Context, key *identity.RecoveryKey, _ SetRecoveryKeyOptions) (KeyringResult, error) {
	if key == nil {
		return KeyringResult{}, errkind.New(ErrInvalid, "give a recovery key: identity.GenerateRecoveryKey makes one")
	}
	return v.editKeyring(ctx, func(c *keyringEdit) error {
		c.Recovery = key
		edit := identity.Edit{Grant: []identity.Grant{{Key: key.Public().ID(), Name: recoveryName, Kind: identity.KindRecovery}}}
		if c.people == nil {
			return nil
		}
		// Those that this vault has never had are other remotes'.
		for _, old := range c.people.Delegates(c.me.Person) {
			if _, member := c.ring.Member(old.Key); old.Kind == identity.KindRecovery && old.Removed == 0 && (member || slices.Contains(c.ring.Revoked, old.Key)) {
				edit.Remove = append(edit.Remove, old.Key)
			}
		}
		return c.editIdentity(edit, key)
	})
}

// A RecoverResult is a person with new keys.
type RecoverResult struct {
	KeyringResult
	VaultPerson
	// URL is the vault's whole address.
	URL string `json:"url"`
	// Key is the device key.
	Key identity.KeyID `json:"key"`
}

// RecoverOptions adjust [Vault.Recover]. There are none yet.
type RecoverOptions struct{}

// Recover uses a recovery key to replace all of its person's keys with those in
// Options.Home, which it makes if there are none. The person keeps their ID and
// their place in policy, what they signed stays valid, and a new epoch starts.
// On a new machine, call it on the result of [OpenVault]. If the keys have already
// been recovered in another remote of the repository, this one gets that same identity.
func (v *Vault) Recover(ctx context.Context, key *identity.RecoveryKey, _ RecoverOptions) (RecoverResult, error) {
	if err := v.personOnly("recover keys"); err != nil {
		return RecoverResult{}, err
	}
	if key == nil {
		return RecoverResult{}, errkind.New(ErrInvalid, "give a recovery key: identity.ParseRecoveryKey reads one")
	}
	result, err := visit(ctx, v, key, func(a *access) (result RecoverResult, err error) {
		result.KeyringResult, err = a.edit(func(c *keyringEdit) (err error) {
			result.VaultPerson, err = c.recover(key)
			return err
		})
		if err == nil {
			device, _ := replica.DeviceKey(v.keys) // recover has loaded it
			result.Person, _ = a.open.Keyring().Person(result.ID)
			result.URL, result.Key = v.URL(), device.Public().ID()
		}
		return result, err
	})
	if errors.Is(err, vault.ErrNotMember) {
		err = errkind.New(ErrRefused, "that is not a recovery key of this vault, or it has been replaced: %w", vault.ErrNotMember)
		if v.address.IsURL() {
			err = errkind.New(ErrRefused, "%w; the code that came with a hub's account looks the same, and is for `oxy account recover`", err)
		}
	}
	return result, err
}

func (c *keyringEdit) recover(key *identity.RecoveryKey) (VaultPerson, error) {
	people := namePeople(c.ring, c.people)
	person := people[slices.IndexFunc(people, func(p VaultPerson) bool { return p.ID == c.me.Person })]
	if person.Name == "" {
		person.Name = person.ID.Short()
	}
	_, err := c.keys.Home.Profile()
	fresh := errors.Is(err, identity.ErrNoKey) && !c.keys.Given
	if fresh {
		if err := c.keys.Home.InitAs(person.ID, identity.Profile{Name: person.Name, Email: person.Email}, c.keys.Passphrase); err != nil {
			return person, keychain.IdentityError(err)
		}
	}
	owner, err := c.keys.OwnerKey(identity.KeyID{})
	if errors.Is(err, identity.ErrNoKey) {
		return person, errkind.New(ErrExists, "%s holds the key of a further device, and a recovery needs new ones: set OXY_HOME to an empty directory", c.keys.Home)
	} else if err != nil {
		return person, err
	}
	device, err := replica.DeviceKey(c.keys)
	if err != nil {
		return person, err
	}
	id := device.Public().ID()
	if _, member := c.ring.Member(id); member || slices.Contains(c.ring.Revoked, id) || owner.Public().ID() == person.OwnerKey {
		return person, errkind.New(ErrExists, "the keys in %s are known to this vault, and a recovery needs new ones: set OXY_HOME to an empty directory", c.keys.Home)
	}
	c.Owner = owner
	c.Recover, err = vault.NewRequest(c.address, vault.RequestOptions{Device: device, Owner: owner, Person: person.ID, Label: person.Name})
	if err != nil || c.people == nil {
		return person, err
	}
	// The event carries that identity or, if it is too large, the next push does.
	if known, _ := c.own.Person(person.ID); known.OwnerKey == owner.Public().ID() {
		if granted, _ := c.own.Member(person.ID, id); !granted.Live(c.now) {
			return person, errkind.New(ErrRefused, "your identity has the owner key in %s, but not its device: set OXY_HOME to an empty directory", c.keys.Home)
		}
		c.notice("this recovery key has ended with your old keys: `oxy vault recovery create --remote %s` makes another", cmp.Or(c.remote, shellword.Quote(c.URL())))
		return person, nil
	}
	// A second successor would be a rival of the first, and neither remote could take the other's.
	if c.ws == nil && !fresh && !c.keys.Given {
		if another, err := vault.KnowsAnother(c.ctx(), c.keys.Home, c.address); another || err != nil {
			return person, cmp.Or(err, errkind.New(ErrBlocked, "these keys have used another remote of this repository: clone that one, `oxy remote add` this one there, and run this again in that clone"))
		}
	}
	next, err := c.people.Recover(person.ID, key, identity.Recovery{Time: c.now, NewOwner: owner.Public(), Device: id, DeviceName: "device"})
	if err != nil {
		return person, keychain.IdentityError(err)
	}
	ownerIs, ownerErr := c.people.Introduce(owner, identity.Introduction{Person: person.ID, Kind: identity.KindOwner})
	deviceIs, deviceErr := c.people.Introduce(device, identity.Introduction{Person: person.ID, Kind: identity.KindDevice, Name: "device"})
	if err := errors.Join(ownerErr, deviceErr); err != nil {
		return person, keychain.IdentityError(err)
	}
	return person, keychain.IdentityError(c.add(ownerIs, deviceIs, next))
}

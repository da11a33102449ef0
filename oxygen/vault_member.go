package oxygen

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

func (v *Vault) editKeyring(ctx context.Context, build func(*keyringEdit) error) (KeyringResult, error) {
	if err := v.personOnly("change who is in a vault"); err != nil {
		return KeyringResult{}, err
	}
	return visit(ctx, v, nil, func(a *access) (KeyringResult, error) { return a.edit(build) })
}

// RotateEpochOptions adjust [Vault.RotateEpoch]. There are none yet.
type RotateEpochOptions struct{}

// RotateEpoch starts a new epoch. It also finishes any removal, and any rotation of
// the owner key, that could not reach the vault.
func (v *Vault) RotateEpoch(ctx context.Context, _ RotateEpochOptions) (KeyringResult, error) {
	return v.editKeyring(ctx, func(c *keyringEdit) error {
		c.Rotate = true
		return nil
	})
}

// SetPersonRoleOptions adjust [Vault.SetPersonRole]. There are none yet.
type SetPersonRoleOptions struct{}

// SetPersonRole gives a person another role. It takes an admin.
func (v *Vault) SetPersonRole(ctx context.Context, person string, role vault.Role, _ SetPersonRoleOptions) (found VaultPerson, err error) {
	_, err = v.editKeyring(ctx, func(c *keyringEdit) (err error) {
		if found, err = findPerson(namePeople(c.ring, c.people), person); err == nil && found.Role != role {
			found.Role, c.Roles = role, map[identity.KeyID]vault.Role{found.ID: role}
		}
		return err
	})
	return found, err
}

// RevokeDeviceOptions adjust [Vault.RevokeDevice]. There are none yet.
type RevokeDeviceOptions struct{}

// RevokeDevice removes a member, named by its label or a prefix of its ID, and
// starts a new epoch. The key is revoked too, as by [Workspace.Revoke], if it is
// this person's or they are a policy root. Another person's device takes their agents with it.
//
// If the vault cannot be reached, nothing more is encrypted for it with these keys until the member is removed.
func (v *Vault) RevokeDevice(ctx context.Context, key string, _ RevokeDeviceOptions) (KeyringResult, error) {
	find := func(ring *vault.Keyring, _ *identity.Directory, me vault.Member) (identity.KeyID, error) {
		m, err := findMember(ring, key)
		if err == nil {
			err = mayRemove(me, m)
		}
		return m.Key, err
	}
	return v.remove(ctx, key, find, func(c *keyringEdit, key identity.KeyID) error {
		c.RemoveMembers = []identity.KeyID{key}
		c.noticeAgentsOf(key)
		return c.revoke(key)
	})
}

// noticeAgentsOf names the agent keys that may have been on a device's machine. No record says where a key is kept.
func (c *keyringEdit) noticeAgentsOf(key identity.KeyID) {
	device, _ := c.ring.Member(key)
	if c.people == nil || device.Delegated || device.Role == vault.RoleRecovery {
		return
	}
	for _, m := range c.people.Delegates(device.Person) {
		// One of your own that is a member stays one, and goes on reading after its grant has expired.
		if _, member := c.ring.Member(m.Key); m.Kind != identity.KindAgent || !m.Live(c.now) && (!member || m.Person != c.me.Person) {
			continue
		}
		if _, elsewhere := c.keys.AgentKey(m.Key)(); elsewhere != nil {
			c.notice("agent %q keeps its grant: if its key was on the same machine, run `oxy identity revoke %s`", m.Name, m.Key.Short())
		}
	}
}

// revoke adds a key's revocation to the event, if there is none and this person may sign one.
func (c *keyringEdit) revoke(key identity.KeyID) error {
	if c.people == nil {
		return nil
	}
	c.carryRevocations()
	m, _ := c.ring.Member(key)
	known, found := c.people.Member(m.Person, key)
	if !found || known.Revoked != 0 {
		return nil
	}
	if m.Person != c.me.Person && !slices.Contains(c.rules.Roots, c.me.Person) {
		c.notice("key %s keeps its grant, though it cannot push: its owner or a policy root can run `oxy identity revoke %[1]s`", key.Short())
		return nil
	}
	owner, err := c.ownerKey()
	if err != nil {
		return err
	}
	record, err := c.people.Revoke(owner, key, c.now)
	if err == nil {
		err = c.add(record)
	}
	return keychain.IdentityError(err)
}

// RemovePersonOptions adjust [Vault.RemovePerson]. There are none yet.
type RemovePersonOptions struct{}

// RemovePerson removes someone, named by their name, email address or ID, with all
// their keys, and starts a new epoch. What they signed stays valid. It takes an
// admin, and fails closed as [Vault.RevokeDevice] does.
func (v *Vault) RemovePerson(ctx context.Context, person string, _ RemovePersonOptions) (KeyringResult, error) {
	find := func(ring *vault.Keyring, people *identity.Directory, me vault.Member) (identity.KeyID, error) {
		p, err := findPerson(namePeople(ring, people), person)
		if err == nil && p.ID == me.Person {
			err = errkind.New(ErrRefused, "nobody removes themselves from a vault, since they would know the new key: ask another admin")
		} else if err == nil && me.Role != vault.RoleAdmin {
			err = errkind.New(ErrRefused, "only an admin of the vault removes a person")
		}
		return p.ID, err
	}
	return v.remove(ctx, person, find, func(c *keyringEdit, id identity.KeyID) error {
		c.RemovePeople = []identity.KeyID{id}
		switch {
		case c.rules == nil || !listedIn(c.rules.Policy, id):
		case slices.Contains(c.rules.Roots, id) && c.rootsBesides(id) < c.rules.RootThreshold:
			c.notice("policy still lists %s as a root, and cannot change without their signature: admit them again with a new request, have them sign a policy that leaves them out, and then remove them", id)
		default:
			c.notice("policy still lists %s: take them out with `oxy policy set`", id)
		}
		return nil
	})
}

// rootsBesides counts the other policy roots who are in the vault.
func (c *keyringEdit) rootsBesides(id identity.KeyID) (n int) {
	for _, root := range c.rules.Roots {
		if _, member := c.ring.Person(root); member && root != id {
			n++
		}
	}
	return n
}

func listedIn(p policy.Policy, id identity.KeyID) bool {
	return slices.Contains(p.Roots, id) ||
		slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return slices.Contains(r.Keys, id) || slices.Contains(r.Runners, id) }) ||
		slices.ContainsFunc(p.Roles, func(r policy.RoleRule) bool { return slices.Contains(r.Owners, id) || slices.Contains(r.Keys, id) })
}

// A finder returns the key or person to remove, if this member may.
type finder func(*vault.Keyring, *identity.Directory, vault.Member) (identity.KeyID, error)

// remove bars its target if the removal fails for any reason but a refusal.
func (v *Vault) remove(ctx context.Context, text string, find finder, build func(*keyringEdit, identity.KeyID) error) (KeyringResult, error) {
	var target identity.KeyID
	result, err := v.editKeyring(ctx, func(c *keyringEdit) error {
		id, err := find(c.ring, c.people, c.me)
		if err != nil {
			return err
		}
		target = id
		return build(c, id)
	})
	if err == nil {
		return result, v.liftBars(text, target.String())
	}
	if v.inAgent() || errors.Is(err, ErrNotFound) && !errors.Is(err, vault.ErrNoVault) || errors.Is(err, ErrInvalid) {
		return result, err
	}
	if errors.Is(err, ErrRefused) {
		// An earlier try may have barred what this member turns out to have no say over.
		if target == (identity.KeyID{}) {
			err = errors.Join(err, v.liftBars(text))
		}
		return result, err
	}
	if target == (identity.KeyID{}) && v.ws != nil {
		var pinnedErr error
		if target, pinnedErr = v.findPinned(context.WithoutCancel(ctx), find); errors.Is(pinnedErr, ErrRefused) {
			return result, pinnedErr
		}
	}
	if target != (identity.KeyID{}) {
		text = target.String()
	}
	if v.core.Home == "" || vault.Bar(v.core.Home, v.address, text) != nil {
		return result, fmt.Errorf("nothing was removed: %w", err)
	}
	return result, errkind.New(ErrPartial, "the removal did not reach the vault, so nothing more is encrypted for it from here until you run this again: %w", err)
}

func (v *Vault) liftBars(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, vault.Unbar(v.core.Home, v.address, name))
	}
	return err
}

// findPinned goes by the keyring as it was last fetched.
func (v *Vault) findPinned(ctx context.Context, find finder) (identity.KeyID, error) {
	return work.Query(ctx, v.ws.space, func(k *work.Attempt) (id identity.KeyID, err error) {
		rec, err := tracking.Named(k, v.remote)
		if err != nil {
			return id, err
		}
		ring, err := tracking.PinnedKeyring(k, rec)
		if err != nil {
			return id, err
		}
		view, err := k.Present()
		if err != nil {
			return id, err
		}
		device, err := replica.DeviceKey(v.keys)
		if err != nil {
			return id, err
		}
		me, _ := ring.Member(device.Public().ID())
		return find(ring, view.People, me)
	})
}

// findMember and findPerson rank no kind of match above another, since anyone may choose any name.
func findMember(ring *vault.Keyring, text string) (vault.Member, error) {
	return findOne(ring.Members, "member", text, func(m vault.Member) (identity.KeyID, bool) { return m.Key, m.Label == text })
}

func findPerson(people []VaultPerson, text string) (VaultPerson, error) {
	return findOne(people, "person", text, func(p VaultPerson) (identity.KeyID, bool) { return p.ID, p.Name == text || p.Email == text })
}

func findOne[T any](items []T, what, text string, describe func(T) (id identity.KeyID, named bool)) (found T, err error) {
	var ids []string
	for _, item := range items {
		if id, named := describe(item); named && text != "" || hasPrefix(id, text) {
			found, ids = item, append(ids, id.Short())
		}
	}
	var none T
	switch len(ids) {
	case 0:
		return none, errkind.New(ErrNotFound, "the vault has no %s %q: `oxy vault status` lists them", what, text)
	case 1:
		return found, nil
	}
	return none, errkind.New(ErrInvalid, "%q names more than one %s: give one of %s", text, what, strings.Join(ids, ", "))
}

package vault

import (
	"bytes"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// withMembers returns a copy of r with the people and keys that a change leaves,
// if its signer may make it.
func (r *ring) withMembers(signer Member, c *change) (*ring, error) {
	byID := func(a, b personChange) int { return a.ID.Compare(b.ID) }
	if len(c.Admit) > maxAdmissions || len(c.People) > MaxMembers || !signed.Ascending(c.People, byID) {
		return nil, because(ErrInvalid, "the edit is too large, or names a person twice")
	}
	next := r.clone()
	if c.AgentsLand != nil {
		if err := needAdmin(signer, "say whether agents land"); err != nil {
			return nil, err
		}
		next.AgentsLand = *c.AgentsLand
	}
	for _, p := range c.People {
		if err := next.setPerson(signer, p); err != nil {
			return nil, err
		}
	}
	if err := next.remove(signer, c); err != nil {
		return nil, err
	}
	for _, a := range c.Admit {
		if err := next.admit(signer, a); err != nil {
			return nil, err
		}
	}
	return next, next.check()
}

func needAdmin(signer Member, to string) error {
	if signer.Role != RoleAdmin {
		return because(ErrNotAllowed, "only an admin may %s, and key %s has the role %s", to, signer.Key.Short(), signer.Role)
	}
	return nil
}

func (r *ring) setPerson(signer Member, c personChange) error {
	i, known := slices.BinarySearchFunc(r.People, c.ID, func(p person, id identity.KeyID) int { return p.ID.Compare(id) })
	if !known {
		if c.ID == (identity.KeyID{}) || c.Role == "" || len(c.Owner) == 0 {
			return because(ErrInvalid, "person %s is not in the keyring", c.ID.Short())
		}
		r.People = slices.Insert(r.People, i, person{Person: Person{ID: c.ID}})
	}
	p := &r.People[i]
	if c.Role != "" {
		if err := needAdmin(signer, "add a person or give a role"); err != nil {
			return err
		}
		if !c.Role.forPeople() {
			return because(ErrInvalid, "no person can have the role %.40q", c.Role)
		}
		p.Role = c.Role
	}
	if len(c.Owner) > 0 {
		if known && c.ID != signer.Person {
			return because(ErrNotAllowed, "only %s replaces their own owner key", c.ID.Short())
		}
		key, err := identity.ParsePublicKey(c.Owner)
		if err != nil || bytes.Equal(c.Owner, p.Owner) {
			return because(ErrInvalid, "%s needs a new owner key", c.ID.Short())
		}
		p.Owner, p.OwnerKey = c.Owner, key.ID()
	}
	return nil
}

func (r *ring) remove(signer Member, c *change) error {
	if !signed.Ascending(c.RemovePeople, identity.KeyID.Compare) || !signed.Ascending(c.RemoveMembers, identity.KeyID.Compare) {
		return because(ErrInvalid, "the removals are repeated or out of order")
	}
	for _, id := range c.RemovePeople {
		if err := needAdmin(signer, "remove a person"); err != nil {
			return err
		}
		if _, known := r.person(id); !known {
			return because(ErrInvalid, "person %s is not in the keyring", id.Short())
		}
	}
	for _, key := range c.RemoveMembers {
		d := r.device(key)
		if d == nil {
			return because(ErrInvalid, "key %s is not an active member", key.Short())
		}
		if err := needAdmin(signer, "remove another person's key"); err != nil && d.Person != signer.Person {
			return err
		}
	}
	r.People = slices.DeleteFunc(r.People, func(p person) bool { return slices.Contains(c.RemovePeople, p.ID) })
	r.Devices = slices.DeleteFunc(r.Devices, func(d *device) bool {
		gone := slices.Contains(c.RemoveMembers, d.Key) || slices.Contains(c.RemovePeople, d.Person)
		if gone {
			r.Revoked, r.Left = append(r.Revoked, d.Key), append(r.Left, departure{d.Key, d.Person, d.Request})
		}
		return gone
	})
	r.Left = slices.DeleteFunc(r.Left, func(left departure) bool { return slices.Contains(c.RemoveMembers, left.Key) })
	slices.SortFunc(r.Revoked, identity.KeyID.Compare)
	if r.revoked(signer.Key) {
		return because(ErrNotAllowed, "a device cannot remove itself, since it would know the new key: use another device, or ask an admin")
	}
	return nil
}

func (r *ring) admit(signer Member, a admission) error {
	c := a.Consent
	key, err := c.verify(r.Repo, r.Vault)
	if err != nil {
		return err
	}
	d := &device{Key: key.ID(), Person: c.Person, Role: a.Role, Signing: c.Signing, Encryption: c.Encryption, Request: c.Details}
	if d.Person == (identity.KeyID{}) {
		d.Person = signer.Person
	}
	p, known := r.person(d.Person)
	switch {
	case !known:
		return because(ErrInvalid, "person %s is not in the keyring", d.Person.Short())
	case a.Role != "" && a.Role != RoleRecovery && !a.Role.forDelegates():
		return because(ErrInvalid, "a delegated key is an agent or a runner, not %.40q", a.Role)
	case r.device(d.Key) != nil:
		return because(ErrInvalid, "key %s is already a member", d.Key.Short())
	case r.revoked(d.Key) && !r.mayReturn(d.Key), slices.ContainsFunc(r.Left, func(left departure) bool { return left.Key == d.Key && left.Person != d.Person }):
		return because(ErrNotAllowed, "key %s was removed, and cannot join again: its holder needs a new key directory", d.Key.Short())
	case slices.Contains(r.Left, departure{d.Key, d.Person, d.Request}):
		// Whoever has only the device, and not the owner key, may have kept that.
		return because(ErrNotAllowed, "key %s has joined with that request before, and was removed since: it needs a new request", d.Key.Short())
	case len(r.Devices)+len(r.Revoked) >= MaxKeys/2 && signer.Role != RoleAdmin:
		return because(ErrNotAllowed, "after %d keys, only an admin admits another", MaxKeys/2)
	case d.Person == signer.Person:
		// The owner key that signs the edit speaks for the person.
	case signer.Role != RoleAdmin || a.Role == RoleRecovery:
		return because(ErrNotAllowed, "only an admin admits another person's device, and nobody their recovery key")
	case !signedBy(p.Owner, vouchDomain, c.digest(r.Repo, r.Vault), c.OwnerSignature):
		return because(ErrNotAllowed, "the request is not signed by the owner key that the keyring holds for %s, which is %s", p.ID.Short(), p.OwnerKey.Short())
	}
	d.parseLater()
	r.Revoked = slices.DeleteFunc(r.Revoked, func(key identity.KeyID) bool { return key == d.Key })
	r.Devices = append(r.Devices, d)
	slices.SortFunc(r.Devices, func(a, b *device) int { return a.Key.Compare(b.Key) })
	return nil
}

// check covers what must hold of every keyring.
func (r *ring) check() error {
	if len(r.People) > MaxMembers || len(r.Devices) > MaxMembers || len(r.Devices)+len(r.Revoked) > MaxKeys {
		return because(ErrInvalid, "a vault has at most %d members at once, and %d in its life", MaxMembers, MaxKeys)
	}
	keys, recovers, admin := map[identity.KeyID]int{}, map[identity.KeyID]bool{}, false
	for _, d := range r.Devices {
		if keys[d.Person]++; keys[d.Person] > MaxMembersOfPerson || d.Role == RoleRecovery && recovers[d.Person] {
			return because(ErrInvalid, "a person has at most %d keys, and one recovery key", MaxMembersOfPerson)
		}
		recovers[d.Person] = recovers[d.Person] || d.Role == RoleRecovery
		admin = admin || r.member(d).Role == RoleAdmin
	}
	if !admin {
		return because(ErrNotAllowed, "the vault would be left without an admin who has a device: make another person an admin first")
	}
	return nil
}

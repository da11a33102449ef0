package vault

import (
	"cmp"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

// An Edit changes the keyring. An admin edits anyone's membership, and every
// person their own keys. Whatever removes a key starts a new epoch in the same
// event. A device cannot remove itself, and an admin with a device must remain.
type Edit struct {
	// Owner is the owner key that the keyring holds for the vault's own person.
	// A device key is not enough, since it is not locked.
	Owner identity.Signer

	// Admit adds the key that made a request, which can then read all history.
	Admit *Request
	// Role goes with Admit. For a new person it is theirs, and defaults to
	// RoleWriter. For a person in the keyring, an empty Role or their own makes the
	// key their device, and RoleAgent or RoleRunner makes it a delegated key. A
	// request that no owner key signed needs a Role, and is for one's own person.
	Role Role

	// Roles gives people other roles.
	Roles map[identity.KeyID]Role
	// RemoveMembers removes devices, delegated keys and recovery keys, and
	// RemovePeople removes people with all of theirs.
	RemoveMembers, RemovePeople []identity.KeyID
	// Rotate starts a new epoch although nothing is removed.
	Rotate bool
	// AgentsLand, if it is not nil, sets [Keyring.AgentsLand]. That takes an admin.
	AgentsLand *bool

	// NewOwner replaces the person's own owner key. Owner is the one before.
	NewOwner *identity.PublicKey
	// Recovery becomes the person's recovery key, in place of any other.
	Recovery *identity.RecoveryKey

	// Recover is the only edit for a vault that was opened with a recovery key.
	// It is the request of a new device, signed by a new owner key for the same
	// person, and Owner is that new key. They replace all the person's other keys.
	Recover *Request
}

// A plan is an edit before its keys are wrapped.
type plan struct {
	change
	owner  identity.Signer
	labels map[identity.KeyID]string
	rotate bool
	// follows is the epoch that a new one wraps.
	follows uint32
}

func (v *Vault) sealDraftEdit(body *eventBody, r *ring, signer Member, draft Draft) error {
	body.Kind = editKind(signer)
	switch {
	case len(draft.Streams) > 0 || draft.Kind != "" && draft.Kind != body.Kind:
		return because(ErrInvalid, "a draft with an edit has no streams, and no kind of its own")
	case signer.Delegated || (signer.Role == RoleRecovery) != (draft.Edit.Recover != nil):
		return because(ErrNotAllowed, "a device edits the keyring, and a recovery key recovers; key %s has the role %s", signer.Key.Short(), signer.Role)
	}
	p, err := v.plan(r, signer, *draft.Edit)
	if err != nil {
		return err
	}
	return v.sealEdit(body, r, signer, p, draft.Data)
}

func (v *Vault) plan(r *ring, signer Member, edit Edit) (plan, error) {
	p := plan{owner: edit.Owner, labels: map[identity.KeyID]string{}, rotate: edit.Rotate, follows: r.epoch()}
	p.AgentsLand = edit.AgentsLand
	people := map[identity.KeyID]personChange{}
	removed := slices.Clone(edit.RemoveMembers)
	for id, role := range edit.Roles {
		if !role.forPeople() {
			return p, because(ErrInvalid, "no person can have the role %.40q", role)
		}
		people[id] = personChange{ID: id, Role: role}
	}
	setOwner := func(id identity.KeyID, public []byte) { people[id] = personChange{id, public, people[id].Role} }
	if edit.NewOwner != nil {
		setOwner(signer.Person, edit.NewOwner.Bytes())
	}
	if request := edit.Recover; request != nil {
		setOwner(signer.Person, request.wire.Details.Owner)
		removed, p.rotate = append(removed, r.othersOf(signer)...), true
		p.admit(request, "")
	}
	if request := edit.Admit; request != nil {
		id := cmp.Or(request.wire.Consent.Person, signer.Person)
		switch known, found := r.person(id); {
		case !found:
			people[id] = personChange{id, request.wire.Details.Owner, cmp.Or(edit.Role, RoleWriter)}
			p.admit(request, "")
		case edit.Role == "" && request.wire.Consent.Person == identity.KeyID{}:
			return p, because(ErrInvalid, "no owner key signed the request, so its key would act for you: give the role agent or runner, or %s for a device of your own", known.Role)
		case edit.Role == "" || edit.Role == known.Role:
			p.admit(request, "")
		case edit.Role.forDelegates():
			p.admit(request, edit.Role)
		default:
			return p, because(ErrInvalid, "a device of %s has their role, %s: leave the role out, or change theirs", id.Short(), known.Role)
		}
	}
	if edit.Recovery != nil {
		joins, err := newConsent(v.address, edit.Recovery, signer.Person, identity.ID{})
		if err != nil {
			return p, err
		}
		p.Admit = append(p.Admit, admission{joins, RoleRecovery})
		removed = append(removed, slices.DeleteFunc(r.othersOf(signer), func(key identity.KeyID) bool { return r.device(key).Role != RoleRecovery })...)
	}
	p.People = slices.SortedFunc(maps.Values(people), func(a, b personChange) int { return a.ID.Compare(b.ID) })
	p.RemoveMembers, p.RemovePeople = sortedSet(removed), sortedSet(edit.RemovePeople)
	if len(p.People)+len(p.Admit)+len(p.RemoveMembers)+len(p.RemovePeople) == 0 && !p.rotate && p.AgentsLand == nil {
		return p, because(ErrInvalid, "the edit changes nothing")
	}
	if edit.Recover != nil {
		p.Epoch = new(epochStart) // so that the check sees one
		return p, r.checkRecovery(signer, &p.change)
	}
	return p, nil
}

func (p *plan) admit(request *Request, role Role) {
	p.Admit = append(p.Admit, admission{request.wire.Consent, role})
	if key, err := identity.ParsePublicKey(request.wire.Consent.Signing); err == nil {
		p.labels[key.ID()] = request.wire.Details.Label
	}
}

func sortedSet(keys []identity.KeyID) []identity.KeyID {
	return slices.Compact(slices.SortedFunc(slices.Values(keys), identity.KeyID.Compare))
}

// sealEdit completes an event that edits the keyring r.
func (v *Vault) sealEdit(body *eventBody, r *ring, signer Member, p plan, data []byte) error {
	if p.owner == nil {
		return because(ErrNotAllowed, "a keyring edit needs the owner key")
	}
	c := &p.change
	c.Previous = r.Head
	next, err := r.withMembers(signer, c)
	if err != nil {
		return err
	}
	var key *ContentKey
	if p.follows > 0 {
		key = v.keys.key(r, p.follows)
	}
	if p.rotate || next.lacksMemberOf(r) {
		earlier := key
		key = v.keys.add(randomBytes())
		c.Epoch = &epochStart{Key: key.id, Proof: key.proof(r.Head, signer.Key), Follows: p.follows}
		if earlier != nil {
			c.Epoch.Link = key.link(earlier.secret())
		}
	}
	for _, d := range next.recipients(r, c.Epoch != nil) {
		data, err := wrapFor(d, key)
		if err != nil {
			return err
		}
		c.Wraps = append(c.Wraps, wrap{d.Key, data})
		d.Label = cmp.Or(d.Label, p.labels[d.Key])
	}
	if err := next.rekey(r, signer, c); err != nil {
		return err
	}
	body.Change, body.Epoch = c, next.epoch()
	body.Snapshot = key.Seal(PurposeKeyring, body.slot(signer.Key), codec.Encode(next.snapshot(r.Head)))
	if err := body.sealData(signer, key, data); err != nil {
		return err
	}
	body.Authority, err = p.owner.Sign(editDomain, body.authorized(signer.Key))
	return err
}

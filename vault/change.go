package vault

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// Limits on a keyring.
const (
	// MaxMembers is the most keys that can read a vault at once.
	MaxMembers = 1024
	// MaxMembersOfPerson is the most of those that one person has.
	MaxMembersOfPerson = 256
	// MaxKeys counts members and revoked keys. Only admins admit the second half,
	// so that nobody else can use them up.
	MaxKeys = 1 << 16
	// MaxEpochs binds all but admins, who must always be able to remove a member.
	MaxEpochs = 1 << 16

	maxAdmissions = 2 // in one edit: a device and a recovery key
)

// A change is a keyring edit as everyone sees it. It holds no name.
type change struct {
	// Previous is the keyring's head, which only one edit can follow.
	Previous      identity.ID      `cbor:"0,keyasint,omitzero"`
	People        []personChange   `cbor:"1,keyasint,omitempty"`
	Admit         []admission      `cbor:"2,keyasint,omitempty"`
	RemovePeople  []identity.KeyID `cbor:"3,keyasint,omitempty"`
	RemoveMembers []identity.KeyID `cbor:"4,keyasint,omitempty"`
	Epoch         *epochStart      `cbor:"5,keyasint,omitempty"`
	// Wraps are for every member if an epoch starts, and otherwise for those
	// admitted, in order of key.
	Wraps []wrap `cbor:"6,keyasint,omitempty"`
	// AgentsLand is there if the setting changes.
	AgentsLand *bool `cbor:"7,keyasint,omitempty"`
	// Void has the numbers of the earlier events that an admin gives up.
	Void []uint64 `cbor:"8,keyasint,omitempty"`
}

// A personChange adds a person, with both fields, or replaces either.
type personChange struct {
	ID    identity.KeyID `cbor:"0,keyasint"`
	Owner []byte         `cbor:"1,keyasint,omitempty"`
	Role  Role           `cbor:"2,keyasint,omitempty"`
}

type admission struct {
	Consent consent `cbor:"0,keyasint"`
	Role    Role    `cbor:"1,keyasint,omitempty"` // as in a device
}

type epochStart struct {
	Key identity.ID `cbor:"0,keyasint"`
	// Proof shows that the author knows the key, and has not copied its wraps.
	Proof identity.ID `cbor:"1,keyasint"`
	// Link wraps the key of epoch Follows. That is the one before, unless an admin
	// gives up those between.
	Follows uint32           `cbor:"2,keyasint,omitempty"`
	Link    [secretSize]byte `cbor:"3,keyasint,omitzero"`
}

type wrap struct {
	Key  identity.KeyID `cbor:"0,keyasint"`
	Data []byte         `cbor:"1,keyasint"`
}

// found returns the keyring that a first event makes: one admin and one device.
func found(e *record) (*ring, error) {
	c := e.Change
	if c == nil || len(c.People) != 1 || c.People[0].Role != RoleAdmin || len(c.Admit) != 1 || c.Admit[0].Role != "" || c.Epoch == nil {
		return nil, because(ErrInvalid, "it needs one admin, one device and an epoch")
	}
	key, err := identity.ParsePublicKey(c.Admit[0].Consent.Signing)
	if err != nil || !e.verify(key) {
		return nil, identity.ErrBadSignature
	}
	empty := &ring{Version: signed.Version, Repo: e.Repo}
	founder := Member{Key: key.ID(), Person: c.People[0].ID, Role: RoleAdmin}
	r, err := empty.applySigned(founder, c.People[0].Owner, e)
	if err != nil {
		return nil, err
	}
	r.Vault = e.id
	return r, nil
}

// apply returns the keyring after an edit, or why the edit is void.
func (r *ring) apply(signer Member, e *record) (*ring, error) {
	if e.Change == nil {
		return nil, because(ErrInvalid, "the %s event holds no edit", e.Kind)
	}
	if signer.Delegated || e.Kind != editKind(signer) {
		return nil, refuseKind(signer, e.Kind)
	}
	p, _ := r.person(signer.Person)
	owner := p.Owner
	if e.Kind == KindRecovery {
		if err := r.checkRecovery(signer, e.Change); err != nil {
			return nil, err
		}
		owner = e.Change.People[0].Owner
	}
	return r.applySigned(signer, owner, e)
}

func editKind(signer Member) Kind {
	if signer.Role == RoleRecovery {
		return KindRecovery
	}
	return KindKeyring
}

// checkRecovery allows one thing: a new owner key and one device for the
// signer's person, in place of all their other keys.
func (r *ring) checkRecovery(signer Member, c *change) error {
	if len(c.People) != 1 || c.People[0].ID != signer.Person || len(c.People[0].Owner) == 0 || c.AgentsLand != nil ||
		len(c.Admit) != 1 || c.Admit[0].Role != "" || c.Admit[0].Consent.Person != signer.Person ||
		!slices.Equal(c.RemoveMembers, r.othersOf(signer)) || c.Epoch == nil {
		return because(ErrNotAllowed, "a recovery key only replaces its own person's owner key and devices")
	}
	return nil
}

// othersOf lists the other keys of a member's person.
func (r *ring) othersOf(m Member) (keys []identity.KeyID) {
	for _, d := range r.Devices {
		if d.Person == m.Person && d.Key != m.Key {
			keys = append(keys, d.Key)
		}
	}
	return keys
}

func (r *ring) applySigned(signer Member, owner []byte, e *record) (*ring, error) {
	switch {
	case e.Change.Previous != r.Head:
		return nil, because(ErrNotAllowed, "the edit does not follow the keyring's head, and parallel heads are refused")
	case len(e.Chunks) > 0 || len(e.Manifest) > 0:
		return nil, because(ErrInvalid, "a keyring edit carries no streams")
	case !signedBy(owner, editDomain, e.authorized(signer.Key), e.Authority):
		return nil, because(ErrNotAllowed, "the edit needs the owner key that the keyring holds for %s", signer.Person.Short())
	}
	next, err := r.withMembers(signer, e.Change)
	if err != nil {
		return nil, err
	}
	if err := next.rekey(r, signer, e.Change); err != nil {
		return nil, err
	}
	if err := next.void(signer, e.Change.Void, e.Sequence); err != nil {
		return nil, err
	}
	if e.Epoch != next.epoch() {
		return nil, because(ErrInvalid, "the edit is under epoch %d, and leaves the vault under epoch %d", e.Epoch, next.epoch())
	}
	next.Head, next.Sequence = e.id, e.Sequence
	return next, nil
}

func signedBy(public []byte, domain string, message, signature []byte) bool {
	key, err := identity.ParsePublicKey(public)
	return err == nil && key.Verify(domain, message, signature) == nil
}

// rekey records the epoch and wraps of a change that has turned old into r.
func (r *ring) rekey(old *ring, signer Member, c *change) error {
	by := author{signer.Key, signer.Person}
	if c.Epoch != nil {
		if err := r.startEpoch(signer, epoch{Start: *c.Epoch, By: by, After: old.Head}); err != nil {
			return err
		}
	} else if r.lacksMemberOf(old) {
		return because(ErrNotAllowed, "a removal must start a new epoch")
	}
	recipients := r.recipients(old, c.Epoch != nil)
	if !slices.EqualFunc(recipients, c.Wraps, func(d *device, w wrap) bool { return d.Key == w.Key && len(w.Data) == wrapSize }) {
		return because(ErrNotAllowed, "the edit must wrap the key for exactly the members who lack it")
	}
	for i, d := range recipients {
		d.Wrap, d.WrappedBy = c.Wraps[i].Data, by
	}
	return nil
}

func (r *ring) lacksMemberOf(old *ring) bool {
	return slices.ContainsFunc(old.Devices, func(d *device) bool { return r.device(d.Key) == nil })
}

func (r *ring) recipients(old *ring, newEpoch bool) []*device {
	return slices.DeleteFunc(slices.Clone(r.Devices), func(d *device) bool { return !newEpoch && old.device(d.Key) != nil })
}

func (r *ring) startEpoch(signer Member, e epoch) error {
	follows := e.Start.Follows
	switch {
	case follows > r.epoch() || (follows == 0) != (r.epoch() == 0) || follows > 0 && r.Epochs[follows-1].Lost:
		return because(ErrInvalid, "a new epoch must wrap the key of an earlier one")
	case follows < r.epoch() && signer.Role != RoleAdmin:
		return because(ErrNotAllowed, "only an admin gives up an epoch")
	case slices.ContainsFunc(r.Epochs, func(old epoch) bool { return old.Start.Key == e.Start.Key }):
		return because(ErrNotAllowed, "a new epoch needs a new key")
	case r.epoch() >= MaxEpochs && signer.Role != RoleAdmin:
		return because(ErrNotAllowed, "after %d epochs, only an admin starts another", MaxEpochs)
	}
	for i := follows; i < r.epoch(); i++ {
		r.Epochs[i].Lost = true
	}
	r.Epochs = append(r.Epochs, e)
	return nil
}

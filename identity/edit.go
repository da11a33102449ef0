package identity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// An Introduction is a key's own word on whom it acts for. A grant counts only
// if it has the same person, kind and name. A new owner key has no name.
type Introduction struct {
	// Person is whom the key acts for.
	Person KeyID
	// Kind says what holds the key.
	Kind Kind
	// Name is what the grant will call it.
	Name string
}

func (a Introduction) compare(b Introduction) int {
	return cmp.Or(a.Person.Compare(b.Person), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// Introductions returns what a key says of itself, in order of person. It
// proves no right: [Directory.Lookup] tells what was granted.
func (d *Directory) Introductions(key KeyID) []Introduction {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Clone(d.introduced[key])
}

// Introduce returns the record in which key publishes its public half and
// names its person. A new owner key also names the person's current one, and can
// replace no other. Introduce does not load the record.
func (d *Directory) Introduce(key Signer, as Introduction) (Record, error) {
	public := key.Public()
	body := introductionBody{header: d.header(TypeIntroduction, public.ID()), Public: public.encoded, Person: as.Person, Kind: as.Kind, Name: as.Name}
	if as.Kind == KindOwner {
		person, _ := d.Person(as.Person)
		body.Replaces = cmp.Or(person.OwnerKey, as.Person)
	}
	if err := body.check(); err != nil {
		return Record{}, err
	}
	return signRecord(key, body.header, codec.Encode(&body))
}

// An Edit is what a successor changes. With only a Time, it joins the heads.
type Edit struct {
	Time Time
	// Profile replaces the profile. A first identity needs one.
	Profile *Profile
	// Grant adds delegates, or replaces their scope and expiry. A key keeps its
	// name and kind.
	Grant []Grant
	// Remove ends grants.
	Remove []KeyID
	// NewOwner replaces the owner key. It needs an introduction as [KindOwner].
	NewOwner *PublicKey
}

// Next returns the person's next identity, which succeeds all loaded heads. For
// a person not yet known it returns the first, and person is the owner key's
// ID. It does not load the record, and holds no lock while it signs.
func (d *Directory) Next(person KeyID, owner Signer, edit Edit) (Record, error) {
	body, joined, err := d.successor(person, owner.Public())
	if err != nil {
		return Record{}, err
	}
	if err := body.apply(edit); err != nil {
		return Record{}, err
	}
	body = body.abridge(joined)
	return signRecord(owner, body.header, codec.Encode(body))
}

// successor returns an unedited successor that shares nothing with d, and the heads that it succeeds, joined.
func (d *Directory) successor(person KeyID, owner *PublicKey) (next, joined *identityBody, err error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	body := identityBody{header: d.header(TypeIdentity, person), Public: owner.encoded}
	if p := d.people[person]; p != nil {
		body, joined = p.current.after(p.headIDs()), p.current
	}
	if owner.ID() != body.ownerKey() {
		return nil, nil, fmt.Errorf("%w: edit the identity with its owner key, %s", ErrNotAuthorized, body.ownerKey().Short())
	}
	if d.revokedAt(owner.ID(), person) != 0 {
		return nil, nil, fmt.Errorf("%w: owner key %s is revoked", ErrNotAuthorized, owner.ID().Short())
	}
	return &body, joined, nil
}

// after returns an unedited successor of the identities that b joins.
func (b identityBody) after(predecessors []ID) identityBody {
	b.Predecessors, b.Base, b.inherited, b.listed = predecessors, ID{}, nil, nil
	b.Generation++
	b.Delegates, b.Rotations = slices.Clone(b.Delegates), slices.Clone(b.Rotations)
	return b
}

func (b *identityBody) apply(edit Edit) error {
	b.Time = edit.Time
	if edit.Profile != nil && *edit.Profile != b.Profile {
		b.Profile, b.Label = *edit.Profile, cmp.Or(b.Label, edit.Profile.Name)
		b.ProfileRevision++
	}
	if key := edit.NewOwner; key != nil {
		b.Public, b.Rotations = key.encoded, append(b.Rotations, rotation{Key: key.ID(), Time: edit.Time})
	}
	for _, grant := range edit.Grant {
		if err := b.grant(grant); err != nil {
			return err
		}
	}
	for _, key := range edit.Remove {
		i, found := search(b.Delegates, key)
		if !found {
			return fmt.Errorf("%w: %s is not a listed delegate", ErrNoKey, key.Short())
		}
		if e := &b.Delegates[i]; e.Removed == 0 {
			e.Removed, e.Stamp, e.Revision = b.Time, max(b.Time, e.Stamp+1), 0
		}
	}
	b.Delegates = slices.DeleteFunc(b.Delegates, func(e entry) bool { return e.droppable(b.Time) })
	if edit.NewOwner != nil {
		b.Rotations[len(b.Rotations)-1].Digest = b.rotationDigest()
	}
	return b.check()
}

func (b *identityBody) grant(grant Grant) error {
	if grant.Scope == 0 && grant.Kind != KindRecovery || grant.Expires.passed(b.Time) {
		return fmt.Errorf("%w: give %q a scope, and an expiry in the future or none", ErrInvalidEdit, grant.Name)
	}
	grant.Since, grant.Removed = b.Time, 0
	next := entry{Grant: grant, Stamp: b.Time}
	i, found := search(b.Delegates, grant.Key)
	if !found {
		b.Delegates = slices.Insert(b.Delegates, i, next)
		return nil
	}
	old := b.Delegates[i]
	switch {
	case old.Name != grant.Name || old.Kind != grant.Kind:
		return fmt.Errorf("%w: key %s is the %s %q: use a new key for another name or kind", ErrInvalidEdit, old.Key.Short(), old.Kind, old.Name)
	case old.Removed != 0:
		next.Stamp = max(b.Time, old.Stamp+1)
	default:
		next.Stamp, next.Revision = old.Stamp, old.Revision+1
		if old.Scope == grant.Scope && !old.Expires.passed(b.Time) {
			next.Since = old.Since // one unbroken grant
		}
	}
	next.Shortened = old.Shortened || earlier(old.Expires, grant.Expires) != old.Expires
	b.Delegates[i] = next
	return nil
}

// Revoke returns a record that marks all that key ever signed as revoked. The
// signer is that key, or the owner key of a policy root or of the key's
// delegator, whose revocation covers only what the key did for them. It does
// not load the record.
func (d *Directory) Revoke(signer Signer, key KeyID, now Time) (Record, error) {
	body := revocationBody{header: d.header(TypeRevocation, key), Time: now}
	if err := d.authorizeRevocation(signer.Public().ID(), &body); err != nil {
		return Record{}, err
	}
	return signRecord(signer, body.header, codec.Encode(&body))
}

// authorizeRevocation gives body the widest reach that the signer has.
func (d *Directory) authorizeRevocation(signer KeyID, body *revocationBody) (err error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	v := newVerifier(d)
	people := append([]KeyID{{}}, d.actsFor[signer]...)
	for _, body.Person = range people {
		for _, body.By = range people {
			if err = v.mayRevoke(signer, body); err == nil {
				return nil
			}
		}
	}
	return err
}

func (d *Directory) header(t RecordType, subject KeyID) header {
	return header{Version: signed.Version, Type: t, Repo: d.repo, Subject: subject}
}

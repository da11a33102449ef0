package identity

import (
	"cmp"
	"maps"
	"slices"
)

// A Person is the present state of someone's identity.
type Person struct {
	// ID is that of their first owner key, and never changes.
	ID KeyID `json:"id"`
	Profile
	// OwnerKey is the current one.
	OwnerKey KeyID `json:"owner_key"`
	Heads    []ID  `json:"heads"` // the identities that have no successor
}

// A Member is a key in its role for one person. An owner key has every scope,
// and counts as removed once it is replaced.
type Member struct {
	// Person is whom the key acts for.
	Person KeyID `json:"person"`
	// Grant is the latest one. Its expiry is no later than the person's.
	Grant
	// Label names the key in text that must never change: an agent's or host's
	// own name, and otherwise the person's first name on record.
	Label string `json:"label"`
	// Revoked is when the key, or the person's owner key, was revoked, or zero.
	Revoked Time `json:"revoked"`
}

// Live reports whether the member may sign something new. A recovery key never may.
func (m Member) Live(now Time) bool {
	return m.Scope != 0 && m.Removed == 0 && m.Revoked == 0 && !m.Expires.passed(now)
}

// Person returns the person with this ID.
func (d *Directory) Person(id KeyID) (Person, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	p := d.people[id]
	if p == nil {
		return Person{}, false
	}
	return Person{id, p.current.Profile, p.current.ownerKey(), p.headIDs()}, true
}

// People returns the IDs of everyone with an identity, in order.
func (d *Directory) People() []KeyID {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(d.people), KeyID.Compare)
}

// PublicKey returns a key that some loaded record carries, or nil. That says
// nothing about its rights.
func (d *Directory) PublicKey(key KeyID) *PublicKey {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.keys[key]
}

// Member returns what key is, or once was, to person.
func (d *Directory) Member(person, key KeyID) (Member, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.member(person, key)
}

// Lookup returns a key's roles, in order of person: none for an unknown key,
// and several for a host that several people have delegated.
func (d *Directory) Lookup(key KeyID) []Member {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.lookup(key)
}

// Delegates returns the person's delegates, live or not, oldest grant first.
// It leaves out those whose introductions are not loaded.
func (d *Directory) Delegates(person KeyID) []Member {
	d.mu.RLock()
	defer d.mu.RUnlock()
	members := []Member{}
	if p := d.people[person]; p != nil {
		for key := range p.history {
			if m, ok := d.member(person, key); ok {
				members = append(members, m)
			}
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return byAge(a.Grant, b.Grant) })
	return members
}

// Named returns the person's live grants of that name, newest first. Rival
// successors can give one name to two keys.
//
// It reads only the head identities, so it tells which introductions to load.
// A grant counts once [Directory.Member] finds it.
func (d *Directory) Named(person KeyID, name string, now Time) []Grant {
	d.mu.RLock()
	defer d.mu.RUnlock()
	var grants []Grant
	if p := d.people[person]; p != nil {
		for _, e := range p.current.Delegates {
			if e.Name == name && d.describe(p, e.Grant).Live(now) {
				grants = append(grants, e.Grant)
			}
		}
	}
	slices.SortFunc(grants, func(a, b Grant) int { return byAge(b, a) })
	return grants
}

func byAge(a, b Grant) int { return cmp.Or(cmp.Compare(a.Since, b.Since), a.Key.Compare(b.Key)) }

func (d *Directory) lookup(key KeyID) []Member {
	var members []Member
	for _, person := range d.actsFor[key] {
		if m, ok := d.member(person, key); ok {
			members = append(members, m)
		}
	}
	return members
}

func (d *Directory) member(person, key KeyID) (Member, bool) {
	grants := d.grants(person, key)
	if len(grants) == 0 {
		return Member{}, false
	}
	return d.describe(d.people[person], grants[0]), true
}

// grants returns the versions of a key's grant that both sides agree on, latest
// first. If they disagree on the latest, there are none.
func (d *Directory) grants(person, key KeyID) []Grant {
	p := d.people[person]
	if p == nil {
		return nil
	}
	if i := slices.Index(p.current.ownerKeys(), key); i >= 0 {
		grant := Grant{Key: key, Scope: allScopes, Name: p.current.Profile.Name, Kind: KindOwner}
		if i > 0 {
			grant.Since = p.current.Rotations[i-1].Time
		}
		if i < len(p.current.Rotations) {
			grant.Removed = p.current.Rotations[i].Time
		}
		return []Grant{grant}
	}
	var grants []Grant
	for _, e := range p.versions(key) {
		if !slices.Contains(d.introduced[key], Introduction{person, e.Kind, e.Name}) {
			break
		}
		grants = append(grants, e.Grant)
	}
	return grants
}

func (d *Directory) describe(p *person, grant Grant) Member {
	m := Member{Person: p.current.Subject, Grant: grant, Label: p.current.Label}
	m.Expires = earlier(grant.Expires, p.current.Profile.Expires)
	// Whoever stole an owner key could have made any of its delegates.
	m.Revoked = earlier(d.revokedAt(grant.Key, m.Person), d.revokedAt(p.current.ownerKey(), m.Person))
	if grant.Kind == KindAgent || grant.Kind == KindHost {
		m.Label = grant.Name
	}
	return m
}

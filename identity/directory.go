package identity

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// A Directory is the verified view of one repository's identity records. It
// lives in memory and is safe for concurrent use.
type Directory struct {
	repo RepoID

	mu         sync.RWMutex
	roots      []KeyID
	loaded     map[ID]bool
	keys       map[KeyID]*PublicKey
	people     map[KeyID]*person
	introduced map[KeyID][]Introduction // sorted
	actsFor    map[KeyID][]KeyID        // the people that each key has named, sorted
	revoked    map[revoked]Time
}

// revoked names a key, for one person or, if that is zero, for everyone.
type revoked struct{ key, person KeyID }

// NewDirectory returns an empty directory for one repository.
func NewDirectory(repo RepoID) *Directory {
	return &Directory{
		repo:       repo,
		loaded:     map[ID]bool{},
		keys:       map[KeyID]*PublicKey{},
		people:     map[KeyID]*person{},
		introduced: map[KeyID][]Introduction{},
		actsFor:    map[KeyID][]KeyID{},
		revoked:    map[revoked]Time{},
	}
}

// Repo returns the repository that the directory describes.
func (d *Directory) Repo() RepoID { return d.repo }

// SetRoots names the people who may revoke any key: the policy's roots.
// Revocations that are already loaded stay.
func (d *Directory) SetRoots(people []KeyID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.roots = slices.Clone(people)
}

// Add verifies records and loads them. They may come in any order, but each
// identity's predecessors must be loaded or among them. One that is already
// loaded changes nothing. Add stops at the first record that it refuses, and
// keeps those that it has verified.
func (d *Directory) Add(records ...[]byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.load(records, newVerifier(d))
}

// Restore loads records that the caller made, or that [Directory.Add] accepted
// earlier, without checking them. Never pass it other people's bytes.
//
// Any subset will do. A person's head identities, all revocations, and the
// introductions of the keys concerned answer every question about the present.
// Dropped or changed grants, and replaced owner keys, need the older identities.
func (d *Directory) Restore(records ...[]byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.load(records, nil)
}

// load trusts the records if v is nil.
func (d *Directory) load(records [][]byte, v *verifier) error {
	batch := make([]parsed, len(records))
	for i, data := range records {
		var err error
		if batch[i], err = parseHeader(data); err != nil {
			return err
		}
	}
	slices.SortStableFunc(batch, func(a, b parsed) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Generation, b.Generation))
	})
	unsettled := map[*person]bool{}
	settle := func() {
		for p := range unsettled {
			p.settle()
		}
		clear(unsettled)
	}
	defer settle()
	for _, r := range batch {
		var err error
		switch {
		case r.Repo != d.repo:
			err = ErrOtherRepo
		case d.loaded[r.id]:
			// The ID leaves out the signature, and the caller may store these bytes.
			if v != nil {
				err = v.signature(r, d.keys[r.envelope.Signer])
			}
		case r.Type == TypeIntroduction:
			err = d.loadIntroduction(r, v)
		case r.Type == TypeIdentity:
			if err = d.loadIdentity(r, v); err == nil {
				unsettled[d.people[r.Subject]] = true
			}
		default:
			settle()
			err = d.loadRevocation(r, v)
		}
		if err != nil {
			return fmt.Errorf("identity record %s: %w", r.id.Short(), err)
		}
		d.loaded[r.id] = true
	}
	return nil
}

func decodeBody[T any](r parsed, v *verifier, body *T) error {
	if v == nil {
		return codec.Decode(r.envelope.Body, body)
	}
	return codec.DecodeCanonical(r.envelope.Body, body)
}

func (d *Directory) loadIntroduction(r parsed, v *verifier) error {
	var body introductionBody
	if err := decodeBody(r, v, &body); err != nil {
		return err
	}
	key, err := d.parseKey(r.Subject, body.Public)
	if err == nil && v != nil {
		err = cmp.Or(body.check(), v.signature(r, key))
	}
	if err != nil {
		return err
	}
	d.introduced[key.ID()] = including(d.introduced[key.ID()], Introduction{body.Person, body.Kind, body.Name}, Introduction.compare)
	d.link(key, body.Person)
	return nil
}

func (d *Directory) loadIdentity(r parsed, v *verifier) error {
	body := new(identityBody)
	if err := decodeBody(r, v, body); err != nil {
		return err
	}
	p := d.people[r.Subject]
	if p == nil {
		p = newPerson()
	}
	key, err := d.parseKey(body.ownerKey(), body.Public)
	if err == nil && v != nil {
		err = v.identity(r, body, key, p)
	}
	if err = cmp.Or(err, p.admits(body)); err != nil {
		return err
	}
	p.insert(r.id, r.envelope.Body, body)
	d.people[r.Subject] = p
	d.link(key, r.Subject)
	return nil
}

func (d *Directory) loadRevocation(r parsed, v *verifier) error {
	var body revocationBody
	err := decodeBody(r, v, &body)
	if err == nil && v != nil {
		err = v.revocation(r, &body)
	}
	if err != nil {
		return err
	}
	target := revoked{r.Subject, body.Person}
	d.revoked[target] = earlier(d.revoked[target], body.Time)
	return nil
}

// parseKey reuses a known key, so that it is expanded only once.
func (d *Directory) parseKey(id KeyID, encoded []byte) (*PublicKey, error) {
	if known := d.keys[id]; known != nil && slices.Equal(known.encoded, encoded) {
		return known, nil
	}
	key, err := ParsePublicKey(encoded)
	if err == nil && key.ID() != id {
		return nil, malformed("the public key is not the one that the record names")
	}
	return key, err
}

func (d *Directory) link(key *PublicKey, person KeyID) {
	d.keys[key.ID()] = key
	d.actsFor[key.ID()] = including(d.actsFor[key.ID()], person, KeyID.Compare)
}

// including adds an item to a sorted set.
func including[T any](set []T, item T, compare func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(set, item, compare); !found {
		return slices.Insert(set, i, item)
	}
	return set
}

// revokedAt returns when key was revoked for person, or zero.
func (d *Directory) revokedAt(key, person KeyID) Time {
	return earlier(d.revoked[revoked{key: key}], d.revoked[revoked{key, person}])
}

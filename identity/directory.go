package identity

import (
	"slices"
	"sync"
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
	succeeds   map[succession]bool
	revoked    map[revoked][]revocation
	picked     map[KeyID]picks
}

// revoked names a key, for one person or, if that is zero, for everyone.
type revoked struct{ key, person KeyID }

// A revocation is one record about a key: its time, its signer, and the person
// whose owner key that is.
type revocation struct {
	time       Time
	signer, by KeyID
}

// NewDirectory returns an empty directory for one repository.
func NewDirectory(repo RepoID) *Directory {
	return &Directory{
		repo:       repo,
		loaded:     map[ID]bool{},
		keys:       map[KeyID]*PublicKey{},
		people:     map[KeyID]*person{},
		introduced: map[KeyID][]Introduction{},
		actsFor:    map[KeyID][]KeyID{},
		succeeds:   map[succession]bool{},
		revoked:    map[revoked][]revocation{},
		picked:     map[KeyID]picks{},
	}
}

// Repo returns the repository that the directory describes.
func (d *Directory) Repo() RepoID { return d.repo }

// SetRoots names the people who may revoke any key and sign picks: the policy's
// roots. Records that are already loaded stay.
func (d *Directory) SetRoots(people []KeyID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.roots = slices.Clone(people)
}

// Add verifies records and loads them. They may come in any order, but each
// identity's predecessors must be loaded or among them. One that is already
// loaded changes nothing. Add reports the first record that it refuses, and
// keeps those that it has verified.
//
// A rival rotation that no pick settles is a [*RivalRotationError]. It counts
// for nothing, but is remembered in case a pick follows: store it with that pick.
//
// The order of events within one call is unknown, so a key that the call itself
// replaces or revokes may still sign its other records. Where the order is
// known, make one call for each event.
func (d *Directory) Add(records ...[]byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.load(records, newVerifier(d))
}

// Restore loads records that the caller made, or that [Directory.Add] accepted
// earlier, without checking them. Never pass it other people's bytes.
//
// Any subset will do that has each [Record.Base]. A person's head identities, all revocations and picks,
// and the introductions of the keys concerned answer every question about the
// present; [Person.Heads] names the heads. Dropped or changed grants, and the
// signatures of replaced owner keys, need the older identities.
func (d *Directory) Restore(records ...[]byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.load(records, nil)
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

func (d *Directory) link(key, person KeyID) {
	d.actsFor[key] = including(d.actsFor[key], person, KeyID.Compare)
}

// including adds an item to a sorted set.
func including[T any](set []T, item T, compare func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(set, item, compare); !found {
		return slices.Insert(set, i, item)
	}
	return set
}

// revokedAt returns when key was revoked for person, or zero.
func (d *Directory) revokedAt(key, person KeyID) (at Time) {
	if p := d.people[person]; p != nil {
		at = p.contradicted
	}
	for _, r := range slices.Concat(d.revoked[revoked{key: key}], d.revoked[revoked{key, person}]) {
		if !d.lostPick(r.signer, r.by) {
			at = earlier(at, r.time)
		}
	}
	return at
}

// lostPick reports whether a key that once signed as the person's owner key has
// been overruled. It needs none of the losing identities.
func (d *Directory) lostPick(key, person KeyID) bool {
	p := d.people[person]
	return p != nil && len(d.picked[person]) > 0 && !slices.Contains(p.latest.ownerKeys(), key)
}

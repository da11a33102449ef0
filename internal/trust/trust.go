// Package trust stores a repository's genesis, identity records and moves, and
// loads as little of them as a question needs.
package trust

import (
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/policy"
)

// Prefixes of the keys in store.Objects. The subject's key follows that of an
// identity record, and then its ID.
const (
	genesisObject      = 'g'
	identityObject     = 'i'
	introductionObject = 'k'
	revocationObject   = 'r'
	moveObject         = 'm'
)

// Prefixes of this package's keys in store.Lookups.
const (
	headLookup   = 'h'
	signerLookup = 's'
)

// generationKey, in store.Meta, counts the writes of identity records.
const generationKey = "trust"

// Generation returns a number that changes whenever an identity record is stored.
func Generation(from history.Getter) (n uint64, err error) {
	_, err = history.Load(from, store.Meta, []byte(generationKey), &n)
	return n, err
}

func recordKey(r identity.Record) []byte {
	prefix := map[identity.RecordType]byte{
		identity.TypeIdentity: identityObject, identity.TypeIntroduction: introductionObject, identity.TypeRevocation: revocationObject,
	}[r.Type]
	return slices.Concat([]byte{prefix}, r.Subject[:], r.ID[:])
}

// SaveGenesis stores the record that begins a repository.
func SaveGenesis(tx *store.Tx, g *policy.Genesis) {
	tx.Put(store.Objects, []byte{genesisObject}, g.Data)
}

// Save stores records that the directory has loaded, predecessors first.
func Save(tx *store.Tx, people *identity.Directory, records ...identity.Record) error {
	if len(records) == 0 {
		return nil
	}
	generation, err := Generation(tx)
	tx.Put(store.Meta, []byte(generationKey), codec.Encode(new(generation+1)))
	for _, r := range records {
		tx.Put(store.Objects, recordKey(r), r.Data)
		if r.Type == identity.TypeIdentity {
			tx.Put(store.Lookups, slices.Concat([]byte{headLookup}, r.Subject[:], r.ID[:]), []byte{1})
			for _, id := range r.Predecessors {
				tx.Delete(store.Lookups, slices.Concat([]byte{headLookup}, r.Subject[:], id[:]))
			}
		}
		indexSigner(tx.Put, people, r.Subject)
	}
	return err
}

// A Signer is what never changes about a key.
type Signer struct {
	_      struct{} `cbor:",toarray"`
	Person identity.KeyID
	Kind   identity.Kind
	Label  string
}

func indexSigner(put history.Put, people *identity.Directory, key identity.KeyID) {
	if members := people.Lookup(key); len(members) > 0 {
		m := members[0]
		put(store.Lookups, append([]byte{signerLookup}, key[:]...), codec.Encode(&Signer{Person: m.Person, Kind: m.Kind, Label: m.Label}))
	}
}

// A Cache keeps what has been loaded between units of work. The zero value is
// ready, and safe for concurrent use.
type Cache struct {
	signers sync.Map

	mu      sync.Mutex
	present *View
}

// Signer describes a key. One that nobody here vouches for has no Kind, and its ID as its label.
func (c *Cache) Signer(from history.Getter, key identity.KeyID) (Signer, error) {
	if known, ok := c.signers.Load(key); ok {
		return known.(Signer), nil
	}
	s := Signer{Label: key.Short()}
	found, err := history.Load(from, store.Lookups, append([]byte{signerLookup}, key[:]...), &s)
	if found {
		c.signers.Store(key, s)
	}
	return s, err
}

// A View is the policy in force, and a directory of identities.
type View struct {
	Policy *policy.Revision
	People *identity.Directory

	generation uint64
	introduced sync.Map
}

// Present returns a view that answers questions about the present, for the
// given keys. It is shared: load nothing into it.
func (c *Cache) Present(b *store.Batch, generation uint64, keys ...identity.KeyID) (*View, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.present == nil || c.present.generation < generation {
		v, err := Heads(b)
		if err != nil {
			return nil, err
		}
		c.present = v
	}
	return c.present, c.present.Introduce(b, keys...)
}

// Heads loads a view of its own with each person's latest identities, and all revocations.
func Heads(b *store.Batch) (*View, error) {
	return load(b, (*identity.Directory).Restore, func(tx *store.Tx, add func(key, data []byte) error) error {
		err := tx.Keys(store.Lookups, []byte{headLookup}, nil, func(key []byte) error {
			data, err := tx.Get(store.Objects, append([]byte{identityObject}, key[1:]...))
			if err != nil {
				return err
			}
			return add(nil, data)
		})
		if err != nil {
			return err
		}
		return tx.Scan(store.Objects, []byte{revocationObject}, nil, add)
	})
}

// Verified loads every identity record, and checks its signature and authority.
func Verified(b *store.Batch) (*View, error) { return load(b, (*identity.Directory).Add, scanRecords) }

func scanRecords(tx *store.Tx, visit func(key, data []byte) error) error {
	for _, prefix := range [...]byte{introductionObject, identityObject, revocationObject} {
		if err := tx.Scan(store.Objects, []byte{prefix}, nil, visit); err != nil {
			return err
		}
	}
	return nil
}

func load(b *store.Batch, take func(*identity.Directory, ...[]byte) error, scan func(*store.Tx, func(key, data []byte) error) error) (*View, error) {
	v := &View{}
	var first []byte
	var records [][]byte
	err := b.View(func(tx *store.Tx) (err error) {
		if v.generation, err = Generation(tx); err != nil {
			return err
		}
		if first, err = tx.Get(store.Objects, []byte{genesisObject}); err != nil {
			return err
		}
		return scan(tx, func(_, data []byte) error {
			records = append(records, data)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	genesis, err := policy.ParseGenesis(first)
	if err != nil {
		return nil, store.Corrupt("the genesis record: %w", err)
	}
	v.Policy, v.People = genesis.First, identity.NewDirectory(genesis.Repo)
	v.People.SetRoots(v.Policy.Roots)
	return v, take(v.People, records...)
}

// Introduce loads the records in which these keys name their person.
func (v *View) Introduce(b *store.Batch, keys ...identity.KeyID) error {
	for _, key := range keys {
		if _, done := v.introduced.Load(key); done {
			continue
		}
		var records [][]byte
		err := b.View(func(tx *store.Tx) error {
			return tx.Scan(store.Objects, append([]byte{introductionObject}, key[:]...), nil, func(_, data []byte) error {
				records = append(records, data)
				return nil
			})
		})
		if err == nil {
			err = v.People.Restore(records...)
		}
		if err != nil {
			return err
		}
		v.introduced.Store(key, true)
	}
	return nil
}

// Index lists this package's index entries, from a verified view.
func (v *View) Index(put history.Put) {
	for _, id := range v.People.People() {
		person, _ := v.People.Person(id)
		for _, head := range person.Heads {
			put(store.Lookups, slices.Concat([]byte{headLookup}, id[:], head[:]), []byte{1})
		}
		indexSigner(put, v.People, id)
		for _, m := range v.People.Delegates(id) {
			indexSigner(put, v.People, m.Key)
		}
	}
}

// CheckFresh returns history.ErrStale if an identity record has been stored since the view was loaded.
func (v *View) CheckFresh(from history.Getter) error {
	generation, err := Generation(from)
	if err == nil && generation != v.generation {
		err = history.ErrStale
	}
	return err
}

package trust

import (
	"cmp"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Cache keeps what has been loaded between units of work. The zero value is
// ready, and safe for concurrent use.
type Cache struct {
	signers sync.Map

	mu      sync.Mutex
	present *View

	wholeMu sync.Mutex
	whole   *View
}

// Signer describes a key. One that nobody here vouches for has no Kind, and its ID as its label.
func (c *Cache) Signer(from history.Getter, key identity.KeyID) (Signer, error) {
	if known, ok := c.signers.Load(key); ok {
		return known.(Signer), nil
	}
	s := Signer{Label: key.Short()}
	found, err := history.Load(from, store.Lookups, signerKey(key), &s)
	if found {
		c.signers.Store(key, s)
	}
	return s, err
}

// Signer is [Cache.Signer] for a view that has every record.
func (v *View) Signer(key identity.KeyID) Signer {
	if members := v.People.Lookup(key); len(members) > 0 {
		return Signer{Person: members[0].Person, Kind: members[0].Kind, Label: members[0].Label}
	}
	return Signer{Label: key.Short()}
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
		c.signers.Clear() // a pick can disown keys
		c.present = v
	}
	return c.present, c.present.Introduce(b, keys...)
}

// A View is the policy in force, and a directory of identities.
type View struct {
	Policy *policy.Revision
	People *identity.Directory
	// Records lists every stored identity record, in a verified view.
	Records []identity.Record

	generation uint64
	introduced sync.Map
	// policies is the chain from the first, and stored holds all but that one.
	policies []*policy.Revision
	stored   []*storedPolicy
	// arrivals holds a verified view's records in the order in which they came.
	arrivals []arrival
	// former holds, in a verified view, the policies that gave way to a remote's.
	former []*storedPolicy
	// In a ledger's view, statements are those that were stored, and holds has the IDs of the records.
	statements []*Statement
	holds      map[identity.ID]bool
}

// Generation returns that of the store when the view was loaded.
func (v *View) Generation() uint64 { return v.generation }

// Heads loads a view of its own with each person's latest identities, and all revocations and picks.
func Heads(b *store.Batch) (*View, error) {
	v, records, err := load(b, func(tx *store.Tx, add func(data []byte)) error {
		return tx.Keys(store.Lookups, []byte{headLookup}, nil, func(key []byte) error {
			data, err := tx.Get(store.Objects, append([]byte{identityObject}, key[1:]...))
			if add(data); err != nil {
				return err
			}
			head, err := identity.ParseRecord(data)
			if err == nil && head.Base != (identity.ID{}) {
				data, err = tx.Get(store.Objects, recordKey(identity.Record{Type: head.Type, Subject: head.Subject, ID: head.Base}))
				add(data)
			}
			return err
		})
	}, revocationObject, pickObject)
	if err != nil {
		return nil, err
	}
	v.People.SetRoots(v.Policy.Roots)
	return v, v.People.Restore(records...)
}

// Verified loads every identity record and policy, and checks its signatures and their authority.
func Verified(b *store.Batch) (*View, error) {
	v, records, err := load(b, nil, introductionObject, identityObject, revocationObject, pickObject)
	if err != nil {
		return nil, err
	}
	// Whoever was once a root may have revoked a key then.
	var roots []identity.KeyID
	for _, revision := range v.policies {
		roots = append(roots, revision.Roots...)
	}
	v.People.SetRoots(roots)
	if err := v.People.Add(records...); err != nil {
		return nil, err
	}
	v.People.SetRoots(v.Policy.Roots)
	if err := v.noteArrivals(b, records); err != nil {
		return nil, err
	}
	err = b.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Objects, []byte{formerPolicyObject}, func(_ string, p *storedPolicy) { v.former = append(v.former, p) })
	})
	return v, cmp.Or(err, v.CheckPolicies(), v.checkFormer())
}

// load reads the policies, and the identity records with these prefixes or that more adds.
func load(b *store.Batch, more func(*store.Tx, func([]byte)) error, prefixes ...byte) (v *View, records [][]byte, err error) {
	v = &View{}
	var first []byte
	add := func(data []byte) { records = append(records, data) }
	err = b.View(func(tx *store.Tx) (err error) {
		if v.generation, err = Generation(tx); err != nil {
			return err
		}
		if first, err = tx.Get(store.Objects, []byte{genesisObject}); err != nil {
			return err
		}
		for _, prefix := range prefixes {
			err = cmp.Or(err, tx.Scan(store.Objects, []byte{prefix}, nil, func(_, data []byte) error {
				add(data)
				return nil
			}))
		}
		if err == nil && more != nil {
			err = more(tx, add)
		}
		return cmp.Or(err, history.Scan(tx, store.Objects, []byte{policyObject}, func(_ string, p *storedPolicy) { v.stored = append(v.stored, p) }))
	})
	if err != nil {
		return nil, nil, err
	}
	genesis, err := policy.ParseGenesis(first)
	if err != nil {
		return nil, nil, store.Corrupt("the genesis record: %w", err)
	}
	v.policies = []*policy.Revision{genesis.First}
	for _, stored := range v.stored {
		revision, err := policy.ParseRevision(stored.Envelope.Body)
		if err != nil {
			return nil, nil, store.Corrupt("a policy: %w", err)
		}
		v.policies = append(v.policies, revision)
	}
	v.Policy, v.People = v.policies[len(v.policies)-1], identity.NewDirectory(genesis.Repo)
	return v, records, nil
}

// Keys lists every key that a verified view's records are about.
func (v *View) Keys() []identity.KeyID {
	keys := make([]identity.KeyID, len(v.Records))
	for i, r := range v.Records {
		keys[i] = r.Subject
	}
	return lists.SetFunc(keys, identity.KeyID.Compare)
}

// Introduce loads the records in which these keys name their person.
func (v *View) Introduce(b *store.Batch, keys ...identity.KeyID) error {
	for _, key := range keys {
		if _, done := v.introduced.Load(key); done || v.Records != nil {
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

// CheckFresh returns history.ErrStale if an identity record or policy has been stored since the view was loaded.
func (v *View) CheckFresh(from history.Getter) error {
	generation, err := Generation(from)
	if err == nil && generation != v.generation {
		err = history.ErrStale
	}
	return err
}

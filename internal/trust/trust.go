// Package trust stores a repository's signed statements other than changes:
// identities, policies, moves, approvals, receipts and seals. It loads as
// little of them as a question needs.
package trust

import (
	"cmp"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/policy"
)

// Prefixes of the keys in store.Objects.
const (
	genesisObject = 'g'
	// These go on with the record's subject, and then its ID.
	identityObject     = 'i'
	introductionObject = 'k'
	revocationObject   = 'r'
	pickObject         = 'q'
	// arrivalObject, by ID, holds the generation in which a record arrived.
	arrivalObject = 'v'

	policyObject        = 'p'
	moveObject          = 'm'
	approvalObject      = 'a'
	receiptObject       = 'e'
	sealObject          = 's'
	waitingMoveObject   = 'w'
	waitingPolicyObject = 'x'
	// formerPolicyObject, by generation, holds a policy that gave way to a remote's.
	formerPolicyObject = 'P'
	ledgerObject       = 'L'
)

// Prefixes of this package's keys in store.Lookups.
const (
	headLookup   = 'h'
	signerLookup = 's'
)

// generationKey, in store.Meta, counts the writes of identity records and policies.
const generationKey = "trust"

// Generation returns a number that grows whenever an identity record or a policy is stored.
func Generation(from history.Getter) (n uint64, err error) {
	_, err = history.Load(from, store.Meta, []byte(generationKey), &n)
	return n, err
}

func nextGeneration(tx *store.Tx) (uint64, error) {
	generation, err := Generation(tx)
	generation++
	tx.Put(store.Meta, []byte(generationKey), codec.Encode(&generation))
	return generation, err
}

func recordKey(r identity.Record) []byte {
	prefix := map[identity.RecordType]byte{
		identity.TypeIdentity: identityObject, identity.TypeIntroduction: introductionObject,
		identity.TypeRevocation: revocationObject, identity.TypePick: pickObject,
	}[r.Type]
	return slices.Concat([]byte{prefix}, r.Subject[:], r.ID[:])
}

func arrivalKey(id identity.ID) []byte { return append([]byte{arrivalObject}, id[:]...) }

func headKey(person identity.KeyID, id identity.ID) []byte {
	return slices.Concat([]byte{headLookup}, person[:], id[:])
}

// SaveGenesis stores the record that begins a repository.
func SaveGenesis(tx *store.Tx, g *policy.Genesis) {
	tx.Put(store.Objects, []byte{genesisObject}, g.Data)
}

// Save stores records that the directory has loaded, predecessors first. An
// identity that another process has stored meanwhile stays a head beside them.
func Save(tx *store.Tx, people *identity.Directory, records ...identity.Record) error {
	generation, err := nextGeneration(tx)
	if err != nil {
		return err
	}
	for _, r := range records {
		// A record that comes again keeps its place in history.
		if arrival, err := tx.Get(store.Objects, arrivalKey(r.ID)); err != nil {
			return err
		} else if arrival != nil {
			continue
		}
		tx.Put(store.Objects, recordKey(r), r.Data)
		tx.Put(store.Objects, arrivalKey(r.ID), codec.Encode(&generation))
		if r.Type == identity.TypeIdentity {
			tx.Put(store.Lookups, headKey(r.Subject, r.ID), []byte{1})
			for _, id := range r.Predecessors {
				tx.Delete(store.Lookups, headKey(r.Subject, id))
			}
		}
		indexSigner(tx.Put, people, r.Subject)
	}
	return nil
}

// SaveAll is Save for records in any order, which a verified view has loaded.
// It gives history.ErrStale if anything has been stored since that was made.
func (v *View) SaveAll(tx *store.Tx, records ...identity.Record) error {
	if err := v.CheckFresh(tx); err != nil {
		return err
	}
	err := Save(tx, v.People, records...)
	for _, r := range records {
		tx.Delete(store.Lookups, headKey(r.Subject, r.ID))
	}
	return cmp.Or(err, v.reindex(tx))
}

func (v *View) reindex(tx *store.Tx) error {
	err := tx.Keys(store.Lookups, []byte{headLookup}, nil, func(key []byte) error {
		tx.Delete(store.Lookups, key)
		return nil
	})
	// A pick can disown keys.
	for _, key := range v.Keys() {
		if len(v.People.Lookup(key)) == 0 {
			tx.Delete(store.Lookups, signerKey(key))
		}
	}
	v.Index(tx.Put)
	return err
}

// A Signer is what never changes about a key.
type Signer struct {
	_      struct{} `cbor:",toarray"`
	Person identity.KeyID
	Kind   identity.Kind
	Label  string
}

// Agent returns the signer's name if it is an agent, and otherwise "".
func (s Signer) Agent() string {
	if s.Kind != identity.KindAgent {
		return ""
	}
	return s.Label
}

func signerKey(key identity.KeyID) []byte { return append([]byte{signerLookup}, key[:]...) }

func indexSigner(put history.Put, people *identity.Directory, key identity.KeyID) {
	if s := (&View{People: people}).Signer(key); s.Kind != "" {
		put(store.Lookups, signerKey(key), codec.Encode(&s))
	}
}

// Index lists this package's index entries, from a verified view.
func (v *View) Index(put history.Put) {
	for _, id := range v.People.People() {
		person, _ := v.People.Person(id)
		for _, head := range person.Heads {
			put(store.Lookups, headKey(id, head), []byte{1})
		}
	}
	for _, key := range v.Keys() {
		indexSigner(put, v.People, key)
	}
}

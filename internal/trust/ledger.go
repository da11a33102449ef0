package trust

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Ledger numbers what has been replayed of one remote, from 1. It has identities,
// policies and seals of its own, since only what is in a ledger may decide on its events.
type Ledger uint64

// Key returns a key of store.Objects in one of the ledger's tables. This package uses those below.
func (l Ledger) Key(table byte, key []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint64([]byte{ledgerObject}, uint64(l)), []byte{table}, key)
}

const (
	statementTable = 't'
	sealTable      = 's'
	evidenceTable  = 'e'
)

// A Statement is what one generation brought: identity records, or a policy.
type Statement struct {
	Generation uint64             `cbor:"0,keyasint"`
	Records    [][]byte           `cbor:"1,keyasint,omitempty"`
	Policy     *identity.Cosigned `cbor:"2,keyasint,omitempty"`
	Seen       identity.Time      `cbor:"3,keyasint,omitempty"`
}

// Begin returns the view of a ledger that holds only its genesis record.
func Begin(genesis *policy.Genesis) *View {
	v := &View{Policy: genesis.First, People: identity.NewDirectory(genesis.Repo), Records: []identity.Record{}, policies: []*policy.Revision{genesis.First}}
	v.People.SetRoots(v.Policy.Roots)
	return v
}

// LoadGenesis returns the record that begins the repository.
func LoadGenesis(from history.Getter) (*policy.Genesis, error) {
	data, err := from.Get(store.Objects, []byte{genesisObject})
	if err != nil {
		return nil, err
	}
	genesis, err := policy.ParseGenesis(data)
	if err != nil {
		return nil, store.Corrupt("the genesis record: %w", err)
	}
	return genesis, nil
}

// View loads all of the ledger's identities and policies, which were verified as they came.
func (l Ledger) View(b *store.Batch) (*View, error) {
	genesis, err := LoadGenesis(b)
	if err != nil {
		return nil, err
	}
	var statements []*Statement
	err = b.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Objects, l.Key(statementTable, nil), func(_ string, s *Statement) { statements = append(statements, s) })
	})
	v := Begin(genesis)
	v.statements = statements
	var records [][]byte
	for _, s := range statements {
		err, records = cmp.Or(err, v.note(s)), append(records, s.Records...)
	}
	if err != nil {
		return nil, err
	}
	return v, v.People.Restore(records...)
}

// Recheck verifies the statements of a ledger's view again, in their order.
func (v *View) Recheck() error {
	fresh := Begin(&policy.Genesis{Repo: v.Policy.Repo, First: v.policies[0]})
	for _, s := range v.statements {
		if err := cmp.Or(fresh.verify(s), fresh.note(s)); err != nil {
			return err
		}
	}
	return nil
}

// Accept verifies a statement, and makes it the ledger's next generation. After an error the view is of no use.
func (l Ledger) Accept(b *store.Batch, v *View, s Statement) error {
	s.Generation = v.generation + 1
	if err := v.verify(&s); err != nil {
		return err
	}
	s.Records = slices.DeleteFunc(slices.Clone(s.Records), func(data []byte) bool {
		r, _ := identity.ParseRecord(data) // verify has parsed it
		return v.holds[r.ID]
	})
	if len(s.Records) == 0 && s.Policy == nil {
		return nil
	}
	b.Put(store.Objects, l.Key(statementTable, binary.BigEndian.AppendUint64(nil, s.Generation)), codec.Encode(&s))
	return v.note(&s)
}

func (v *View) verify(s *Statement) error {
	if s.Policy == nil {
		return v.People.Add(s.Records...)
	}
	_, err := v.Policy.Accept(*s.Policy, v.People, s.Seen)
	return err
}

// note adds a verified statement to all of a view but its directory.
func (v *View) note(s *Statement) error {
	if v.generation = s.Generation; v.holds == nil {
		v.holds = map[identity.ID]bool{}
	}
	for _, data := range s.Records {
		r, err := identity.ParseRecord(data)
		if err != nil {
			return store.Corrupt("an identity record: %w", err)
		}
		v.Records, v.arrivals, v.holds[r.ID] = append(v.Records, r), append(v.arrivals, arrival{data, s.Generation}), true
	}
	if s.Policy == nil {
		return nil
	}
	revision, err := policy.ParseRevision(s.Policy.Body)
	if err != nil {
		return store.Corrupt("a policy: %w", err)
	}
	v.Policy, v.policies, v.stored = revision, append(v.policies, revision), append(v.stored, &storedPolicy{Envelope: *s.Policy, Seen: s.Seen, Generation: s.Generation})
	v.People.SetRoots(revision.Roots)
	return nil
}

// Follows reports whether a revision is the view's policy, or one before it.
func (v *View) Follows(r *policy.Revision) bool {
	return r.Number >= 1 && r.Number <= uint64(len(v.policies)) && v.policies[r.Number-1].ID == r.ID
}

// Before returns the revisions that led to one: none, if it gave way to a remote's.
func (v *View) Before(r *policy.Revision) []*policy.Revision {
	if r.Number < 2 || r.Number > uint64(len(v.policies))+1 || v.policies[r.Number-2].ID != r.Previous {
		return nil
	}
	return v.policies[:r.Number-1]
}

// Beyond returns the repository's statements that a ledger's view lacks, in the
// order in which they came. Policies are left out if the ledger's have gone another way.
func (v *View) Beyond(b *store.Batch, ledger *View) (statements []Statement, err error) {
	byGeneration := map[uint64][][]byte{}
	err = b.View(func(tx *store.Tx) (err error) {
		for _, prefix := range [...]byte{introductionObject, identityObject, revocationObject, pickObject} {
			err = cmp.Or(err, tx.Keys(store.Objects, []byte{prefix}, nil, func(key []byte) error {
				var id identity.ID
				if copy(id[:], key[max(len(key)-len(id), 0):]); ledger.holds[id] {
					return nil
				}
				var generation uint64
				data, err := tx.Get(store.Objects, key)
				if err == nil {
					_, err = history.Load(tx, store.Objects, arrivalKey(id), &generation)
				}
				byGeneration[generation] = append(byGeneration[generation], data)
				return err
			}))
		}
		return err
	})
	for generation, records := range byGeneration {
		statements = append(statements, Statement{Generation: generation, Records: records})
	}
	if v.Follows(ledger.Policy) {
		for _, s := range v.stored[ledger.Policy.Number-1:] {
			statements = append(statements, Statement{Generation: s.Generation, Policy: &s.Envelope, Seen: s.Seen})
		}
	}
	slices.SortStableFunc(statements, func(a, b Statement) int { return cmp.Compare(a.Generation, b.Generation) })
	return statements, err
}

// HasRecord reports whether the repository itself holds an identity record.
func HasRecord(from history.Getter, id identity.ID) (bool, error) {
	arrival, err := from.Get(store.Objects, arrivalKey(id))
	return arrival != nil, err
}

// EvidenceKey returns where the ledger keeps what the repository keeps under a [Claim.Key].
func (l Ledger) EvidenceKey(key []byte) []byte { return l.Key(evidenceTable, key) }

// Evidence is [LoadEvidence] for what the ledger holds.
func (l Ledger) Evidence(b *store.Batch, bookmark string, base identity.ID) (Evidence, error) {
	return loadEvidence(b, l.EvidenceKey(nil), bookmark, base)
}

// SaveSeal collects a seal for the ledger.
func (l Ledger) SaveSeal(b *store.Batch, s *Seal) {
	id := s.Envelope.ID(policy.SealDomain)
	b.Put(store.Objects, l.Key(sealTable, id[:]), codec.Encode(s))
}

// HasSeal reports whether the ledger holds a seal.
func (l Ledger) HasSeal(from history.Getter, id identity.ID) (bool, error) {
	data, err := from.Get(store.Objects, l.Key(sealTable, id[:]))
	return data != nil, err
}

// Seals returns the ledger's stored seals, without their numbers.
func (l Ledger) Seals(b *store.Batch) ([]*Seal, error) { return sealsUnder(b, l.Key(sealTable, nil)) }

// SealsBeyond lists the repository's seals that the ledger lacks.
func (l Ledger) SealsBeyond(b *store.Batch) (ids []identity.ID, err error) {
	err = b.View(func(tx *store.Tx) error {
		own, ownErr := IDsUnder(tx, []byte{sealObject})
		held, err := IDsUnder(tx, l.Key(sealTable, nil))
		ids = slices.DeleteFunc(own, func(id identity.ID) bool {
			_, found := slices.BinarySearchFunc(held, id, identity.ID.Compare)
			return found
		})
		return cmp.Or(ownErr, err)
	})
	return ids, err
}

// IDsUnder lists, in order, the IDs that follow a prefix in the keys of store.Objects.
func IDsUnder(tx *store.Tx, prefix []byte) (ids []identity.ID, err error) {
	err = tx.Keys(store.Objects, prefix, nil, func(key []byte) error {
		if len(key) != len(prefix)+len(identity.ID{}) {
			return store.Corrupt("object %x has a malformed name", key)
		}
		ids = append(ids, identity.ID(key[len(prefix):]))
		return nil
	})
	return ids, err
}

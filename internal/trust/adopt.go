package trust

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/policy"
)

// An Adoption takes a ledger's statements into the repository's own verified view.
type Adoption struct {
	*View
	since      uint64
	statements []Statement
	// displaced are the policies that gave way, and longest the highest number that may be stored.
	displaced []*storedPolicy
	longest   uint64
}

// Adopt begins an adoption. The view is of no further use unless that is saved.
func (v *View) Adopt() *Adoption {
	return &Adoption{View: v, since: v.generation, longest: v.Policy.Number}
}

func (a *Adoption) take(s Statement) error {
	s.Generation = a.generation + 1
	a.statements = append(a.statements, s)
	return a.note(&s)
}

// TakeRecords adopts identity records. What is known here may refuse some, and the error says why.
func (a *Adoption) TakeRecords(records [][]byte) (refusal error) {
	if refusal = a.People.Add(records...); refusal != nil {
		// The directory has kept those that it verified, and takes exactly those again.
		records = slices.DeleteFunc(slices.Clone(records), func(data []byte) bool { return a.People.Add(data) != nil })
	}
	if len(records) == 0 {
		return refusal
	}
	return cmp.Or(a.take(Statement{Records: records}), refusal)
}

// Rivals returns the policies that would have to give way to a revision.
func (a *Adoption) Rivals(next *policy.Revision) []*policy.Revision {
	return slices.Clone(a.policies[min(next.Number-1, uint64(len(a.policies))):])
}

// TakePolicy adopts a revision, in place of its [Adoption.Rivals]. They are kept for the moves that were made under them.
func (a *Adoption) TakePolicy(envelope identity.Cosigned, next *policy.Revision, seen identity.Time) error {
	kept := int(next.Number - 1)
	if kept < 1 || kept > len(a.policies) {
		return errors.New("the policy before it is not in force here")
	}
	if _, err := a.policies[kept-1].Accept(envelope, a.People, seen); err != nil {
		return err
	}
	for _, rival := range a.stored[kept-1:] {
		rival.Until = a.generation + 1
		a.displaced, a.former = append(a.displaced, rival), append(a.former, rival)
	}
	a.policies, a.stored = a.policies[:kept], a.stored[:kept-1]
	return a.take(Statement{Policy: &envelope, Seen: seen})
}

// Changed reports whether anything was adopted.
func (a *Adoption) Changed() bool { return len(a.statements) > 0 }

// Save stores what was adopted. It gives history.ErrStale if anything else has been stored meanwhile.
func (a *Adoption) Save(tx *store.Tx) error {
	if generation, err := Generation(tx); err != nil || generation != a.since {
		return cmp.Or(err, history.ErrStale)
	}
	tx.Put(store.Meta, []byte(generationKey), codec.Encode(&a.generation))
	for _, s := range a.statements {
		for _, data := range s.Records {
			r, err := identity.ParseRecord(data)
			if err != nil {
				return err
			}
			tx.Put(store.Objects, recordKey(r), r.Data)
			tx.Put(store.Objects, arrivalKey(r.ID), codec.Encode(&s.Generation))
		}
	}
	for number := a.Policy.Number + 1; number <= a.longest; number++ {
		tx.Delete(store.Objects, policyKey(number))
	}
	for i, s := range a.stored {
		if s.Generation > a.since {
			tx.Put(store.Objects, policyKey(uint64(i)+2), codec.Encode(s))
		}
	}
	for _, s := range a.displaced {
		tx.Put(store.Objects, binary.BigEndian.AppendUint64([]byte{formerPolicyObject}, s.Generation), codec.Encode(s))
	}
	return a.reindex(tx)
}

// formerIn returns the policy that was in force in a generation, if that has since given way to a rival.
func (v *View) formerIn(generation uint64) (*policy.Revision, error) {
	for _, s := range slices.Backward(v.former) {
		if s.Generation <= generation && generation < s.Until {
			return policy.ParseRevision(s.Envelope.Body)
		}
	}
	return nil, nil
}

// checkFormer verifies that each policy which gave way was authorised by the one before it.
func (v *View) checkFormer() error {
	past := v.Past()
	for _, s := range v.former {
		before, _, err := past.In(s.Generation - 1)
		if err != nil {
			return err
		}
		_, people, err := past.In(s.Generation)
		if err == nil {
			_, err = before.Accept(s.Envelope, people, s.Seen)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

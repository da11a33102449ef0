package identity

import (
	"cmp"
	"fmt"
	"slices"
)

// A verifier decides whether one batch of records may enter a directory.
type verifier struct {
	*Directory
	// retired holds the owner keys that were replaced or revoked before the
	// batch. Within a batch the order of events is unknown: a whole history
	// holds revocations by keys that it also retires.
	retired map[revoked]bool
}

func newVerifier(d *Directory) *verifier {
	v := &verifier{d, map[revoked]bool{}}
	for id, p := range d.people {
		for _, key := range p.current.ownerKeys() {
			if key != p.current.ownerKey() || d.revokedAt(key, id) != 0 {
				v.retired[revoked{key, id}] = true
			}
		}
	}
	return v
}

func (v *verifier) signature(r parsed, key *PublicKey) error {
	return r.envelope.Verify(r.Type.domain(), key)
}

// identity checks an identity, whose owner key is key, against its predecessors.
func (v *verifier) identity(r parsed, body *identityBody, key *PublicKey, p *person) error {
	if err := body.check(); err != nil {
		return err
	}
	if v.revokedAt(r.envelope.Signer, r.Subject) != 0 {
		return fmt.Errorf("%w: key %s is revoked", ErrNotAuthorized, r.envelope.Signer.Short())
	}
	predecessors, complete := p.predecessors(body)
	first := len(predecessors) == 0
	// Without the whole chain, an old first identity would pass for a new head.
	if !complete || first && p.missing > 0 && !p.replaced[r.id] {
		return fmt.Errorf("%w: load the earlier identities of %q first", ErrMissingRecord, body.Label)
	}
	if first {
		if len(body.Rotations) > 0 || body.Generation > 0 || body.Label != body.Profile.Name {
			return malformed("a first identity claims a past")
		}
		return v.signature(r, key)
	}
	base := joinIdentities(predecessors)
	if r.envelope.Signer != base.ownerKey() {
		return fmt.Errorf("%w: only the owner key edits an identity", ErrNotAuthorized)
	}
	return cmp.Or(v.signature(r, v.keys[base.ownerKey()]), v.rotation(base, body), checkSuccessor(base, body))
}

func (v *verifier) rotation(base, next *identityBody) error {
	kept := len(base.Rotations)
	switch added := len(next.Rotations) - kept; {
	case added < 0 || added > 1 || !slices.Equal(next.Rotations[:kept], base.Rotations):
		return malformed("the identity rewrites its owner keys")
	case added == 0:
		return nil
	case next.Rotations[kept].Time != next.Time:
		return malformed("the rotation and its identity differ in time")
	case !slices.Contains(v.introduced[next.ownerKey()], Introduction{Person: next.Subject, Kind: KindOwner}):
		// Otherwise anyone could claim, and then revoke, someone else's key.
		return fmt.Errorf("%w: load the introduction of the new owner key first", ErrMissingRecord)
	}
	return nil
}

// checkSuccessor requires each edit to outrank what it replaces. That is what
// lets the heads alone speak for the whole chain.
func checkSuccessor(base, next *identityBody) error {
	if next.Generation != base.Generation+1 || byProfile(next, base) != 0 && next.ProfileRevision <= base.ProfileRevision {
		return malformed("the identity does not advance its counters")
	}
	for _, old := range base.Delegates {
		i, found := search(next.Delegates, old.Key)
		if !found {
			if old.droppable(next.Time) {
				continue
			}
			return fmt.Errorf("%w: it leaves out delegate %q instead of marking it removed", ErrInvalidEdit, old.Name)
		}
		if e := next.Delegates[i]; e != old && byRank(e, old) <= 0 || e.Name != old.Name || e.Kind != old.Kind {
			return fmt.Errorf("%w: it rewinds or renames delegate %q", ErrInvalidEdit, old.Name)
		}
	}
	return nil
}

func (v *verifier) revocation(r parsed, body *revocationBody) error {
	signer := r.envelope.Signer
	if v.keys[signer] == nil {
		return fmt.Errorf("%w: load the public key of %s first", ErrMissingRecord, signer.Short())
	}
	return cmp.Or(v.signature(r, v.keys[signer]), v.mayRevoke(signer, body))
}

func (v *verifier) mayRevoke(signer KeyID, body *revocationBody) error {
	if body.Time == 0 || !body.Time.inRange() {
		return malformed("a revocation needs a time between 1970 and 9999")
	}
	owns := func(person KeyID) bool {
		p := v.people[person]
		return p != nil && slices.Contains(p.current.ownerKeys(), signer) && !v.retired[revoked{signer, person}]
	}
	_, delegated := v.member(body.Person, body.Subject)
	if signer == body.Subject || slices.ContainsFunc(v.roots, owns) || delegated && owns(body.Person) {
		return nil
	}
	return fmt.Errorf("%w: key %s is revoked by itself, by its delegator's owner key or by a policy root", ErrNotAuthorized, body.Subject.Short())
}

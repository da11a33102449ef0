package identity

import (
	"cmp"
	"fmt"
	"slices"
)

// A verifier decides whether one batch of records may enter a directory.
type verifier struct {
	*Directory
	// before holds each person's owner keys before the batch, and barred those
	// that were replaced or revoked by then. Within a batch the order of events
	// is unknown: a whole history holds records by keys that it also retires.
	before map[KeyID][]KeyID
	barred map[revoked]bool
	// granted holds each person's delegates before the batch.
	granted map[KeyID][]entry
}

func newVerifier(d *Directory) *verifier {
	v := &verifier{d, map[KeyID][]KeyID{}, map[revoked]bool{}, map[KeyID][]entry{}}
	for id, p := range d.people {
		v.before[id], v.granted[id] = p.current.ownerKeys(), p.current.Delegates
		for _, key := range v.before[id] {
			v.barred[revoked{key, id}] = key != p.current.ownerKey()
		}
	}
	// A key can be revoked before it becomes an owner key.
	for target := range d.revoked {
		v.barred[target] = v.barred[target] || d.revokedAt(target.key, target.person) != 0
	}
	return v
}

// owns reports whether key may have been the person's current, unrevoked owner
// key at some point of the batch.
func (v *verifier) owns(key, person KeyID) bool {
	p := v.people[person]
	if p == nil || p.contradicted != 0 || v.barred[revoked{key, person}] || v.barred[revoked{key: key}] {
		return false
	}
	for i, l := range p.lines() {
		// A line that lost may have stood for a while, but not one that forks from
		// a key that had already been replaced.
		keys, before := l.keys(person), v.before[person]
		continues := len(before) <= len(keys) && slices.Equal(keys[:len(before)], before)
		if slices.Contains(keys, key) && (i == 0 || continues) {
			return true
		}
	}
	return false
}

// knownSignature checks a record that does not carry its signer's public key.
func (v *verifier) knownSignature(r parsed) error {
	key := v.keys[r.envelope.Signer]
	if key == nil {
		return fmt.Errorf("%w: load the public key of %s first", ErrMissingRecord, r.envelope.Signer.Short())
	}
	return v.signature(r, key)
}

func (v *verifier) signature(r parsed, key *PublicKey) error {
	return r.envelope.Verify(r.Type.domain(), key)
}

// identity checks an identity, whose owner key is key, against its predecessors.
func (v *verifier) identity(r parsed, body *identityBody, key *PublicKey, p *person) error {
	if err := body.check(); err != nil {
		return err
	}
	if v.revokedAt(r.envelope.Signer, r.Subject) != 0 && !v.excused(r.envelope.Signer, body, p) {
		return fmt.Errorf("%w: key %s is revoked", ErrNotAuthorized, r.envelope.Signer.Short())
	}
	predecessors, complete := p.predecessors(body)
	first := len(predecessors) == 0
	// Without the whole chain, an old first identity would pass for a new head.
	if !complete || first && p.missing > 0 && !p.replaced[r.id] {
		return fmt.Errorf("%w: load the earlier identities of %q first", ErrMissingRecord, body.Label)
	}
	if err := body.checkBase(predecessors); err != nil {
		return err
	}
	if first {
		if len(body.Rotations) > 0 || body.Generation > 0 || body.Label != body.Profile.Name {
			return malformed("a first identity claims a past")
		}
		return v.signature(r, key)
	}
	for _, predecessor := range predecessors {
		if _, forked := predecessor.Rotations.fork(body.Rotations); forked {
			return malformed("the identity joins rival owner keys")
		}
	}
	base := joinIdentities(predecessors)
	if r.envelope.Signer != base.ownerKey() {
		return v.recovery(r, base, body)
	}
	return cmp.Or(v.signature(r, v.keys[base.ownerKey()]), v.rotation(base, body), checkSuccessor(base, body))
}

// excused reports whether a pick admits an identity whose signer is revoked:
// one that counts for nothing, or one by the key that a picked key is yet to
// replace. Otherwise a thief could revoke the stolen key to block the pick.
func (v *verifier) excused(signer KeyID, body *identityBody, p *person) bool {
	if p.latest == nil {
		return false
	}
	picked := v.picked[body.Subject]
	for key := range picked {
		if v.succeeds[succession{body.Subject, signer, key}] && !slices.Contains(p.latest.ownerKeys(), key) {
			return true
		}
	}
	return picked.overrule(p.latest.Rotations, body.Rotations)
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
	case !v.succeeds[succession{next.Subject, base.ownerKey(), next.ownerKey()}]:
		// Otherwise anyone could claim, and then revoke, someone else's key.
		return fmt.Errorf("%w: load the introduction of the new owner key first", ErrMissingRecord)
	case next.Rotations[kept].Digest != next.rotationDigest():
		return malformed("the rotation belongs to another identity")
	}
	return nil
}

// checkSuccessor requires each edit to outrank what it replaces. That is what
// lets the heads alone speak for the whole chain.
func checkSuccessor(base, next *identityBody) error {
	if next.Generation != base.Generation+1 || byProfile(next, base) != 0 && next.ProfileRevision <= base.ProfileRevision {
		return malformed("the identity does not advance its counters")
	}
	// An abridged identity can differ from its predecessor only where one of the two lists an entry.
	olds := base.Delegates
	if next.isAbridged() {
		olds = slices.Clone(base.listed)
		for _, e := range next.listed {
			if i, found := search(base.Delegates, e.Key); found {
				olds = append(olds, base.Delegates[i])
			}
		}
	}
	for _, old := range olds {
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

func (v *verifier) mayRevoke(signer KeyID, body *revocationBody) error {
	if body.Time == 0 || !body.Time.inRange() {
		return malformed("a revocation needs a time between 1970 and 9999")
	}
	// The key's own word is enough: a rotation or a pick can void its grant later.
	delegator := body.By == body.Person && slices.Contains(v.actsFor[body.Subject], body.Person)
	itself := body.By == KeyID{} && signer == body.Subject
	if itself || (delegator || slices.Contains(v.roots, body.By)) && v.owns(signer, body.By) {
		return nil
	}
	return fmt.Errorf("%w: key %s is revoked by itself, by its delegator's owner key or by a policy root", ErrNotAuthorized, body.Subject.Short())
}

func (v *verifier) mayPick(signer KeyID, body *pickBody) error {
	// Not even before a rival appears, or a thief would pick at once.
	otherRoot := func(root KeyID) bool { return root != body.Subject && v.owns(signer, root) }
	switch {
	case body.Time == 0 || !body.Time.inRange():
		return malformed("a pick needs a time between 1970 and 9999")
	case body.OwnerKey == body.Subject || body.OwnerKey == KeyID{}:
		return fmt.Errorf("%w: pick one of the new owner keys", ErrInvalidEdit)
	case signer == body.OwnerKey || !slices.ContainsFunc(v.roots, otherRoot):
		return fmt.Errorf("%w: a pick needs the owner key of a policy root other than %s", ErrNotAuthorized, body.Subject.Short())
	}
	return nil
}

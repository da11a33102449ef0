package identity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// load trusts the records if v is nil.
func (d *Directory) load(records [][]byte, v *verifier) error {
	byType := map[RecordType][]parsed{}
	for _, data := range records {
		r, err := parseHeader(data)
		if err != nil {
			return err
		}
		byType[r.Type] = append(byType[r.Type], r)
	}
	slices.SortStableFunc(byType[TypeIdentity], func(a, b parsed) int { return cmp.Compare(a.Generation, b.Generation) })
	_, introductionErr := d.loadEach(byType[TypeIntroduction], v)
	peopleErr := d.loadPeople(byType[TypeIdentity], byType[TypePick], v)
	// Revocations come last, since their keys may have signed the rest earlier.
	_, revocationErr := d.loadEach(byType[TypeRevocation], v)
	return cmp.Or(introductionErr, peopleErr, revocationErr)
}

// loadPeople loads identities and picks, which depend on each other: a pick
// needs its root's identity, and can admit an identity that was refused.
func (d *Directory) loadPeople(identities, picks []parsed, v *verifier) error {
	all := slices.Concat(identities, picks)
	for round := 0; ; round++ {
		waiting := len(picks)
		var identityErr, pickErr error
		identities, identityErr = d.loadEach(identities, v)
		picks, pickErr = d.loadEach(picks, v)
		err := cmp.Or(identityErr, pickErr)
		if err == nil {
			break
		}
		if len(picks) < waiting {
			round = 0
		}
		// After a pick, one round admits its rotation and one the successors.
		if round == 2 {
			return err
		}
	}
	for _, r := range all {
		if err := d.dispute(r); err != nil {
			return r.refused(err)
		}
	}
	return nil
}

// loadEach returns the records that it refuses, and why it refused the first.
func (d *Directory) loadEach(batch []parsed, v *verifier) (refused []parsed, first error) {
	unsettled := map[KeyID]bool{}
	for _, r := range batch {
		if err := d.loadRecord(r, v); err != nil {
			refused, first = append(refused, r), cmp.Or(first, r.refused(err))
		} else if !d.loaded[r.id] {
			d.loaded[r.id], unsettled[r.Subject] = true, true
		}
	}
	for id := range unsettled {
		if p := d.people[id]; p != nil {
			p.settle(d.picked[id])
		}
	}
	return refused, first
}

func (r parsed) refused(err error) error {
	return fmt.Errorf("identity record %s: %w", r.id.Short(), err)
}

func (d *Directory) loadRecord(r parsed, v *verifier) error {
	switch {
	case r.Repo != d.repo:
		return ErrOtherRepo
	case d.loaded[r.id] && v == nil:
		return nil
	case d.loaded[r.id]:
		// The ID leaves out the signature, and the caller may store these bytes.
		return v.signature(r, d.keys[r.envelope.Signer])
	case r.Type == TypeIntroduction:
		return d.loadIntroduction(r, v)
	case r.Type == TypeIdentity:
		return d.loadIdentity(r, v)
	case r.Type == TypePick:
		return d.loadPick(r, v)
	}
	return d.loadRevocation(r, v)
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
	if body.Kind == KindOwner {
		d.succeeds[succession{body.Person, body.Replaces, key.ID()}] = true
	}
	d.keys[key.ID()] = key
	d.link(key.ID(), body.Person)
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
	if err := p.expand(body); err != nil {
		return err
	}
	key, err := d.parseKey(body.ownerKey(), body.Public)
	if err == nil && v != nil {
		err = v.identity(r, body, key, p)
	}
	if err != nil {
		return err
	}
	if err := p.add(r.id, r.envelope.Body, body); err != nil {
		return err
	}
	d.people[r.Subject], d.keys[key.ID()] = p, key
	for _, owner := range body.ownerKeys() {
		d.link(owner, r.Subject)
	}
	return nil
}

func (d *Directory) loadRevocation(r parsed, v *verifier) error {
	var body revocationBody
	err := decodeBody(r, v, &body)
	if err == nil && v != nil {
		err = cmp.Or(v.knownSignature(r), v.mayRevoke(r.envelope.Signer, &body))
	}
	if err != nil {
		return err
	}
	target := revoked{r.Subject, body.Person}
	d.revoked[target] = append(d.revoked[target], revocation{body.Time, r.envelope.Signer, body.By})
	return nil
}

func (d *Directory) loadPick(r parsed, v *verifier) error {
	var body pickBody
	err := decodeBody(r, v, &body)
	if err == nil && v != nil {
		err = cmp.Or(v.knownSignature(r), v.mayPick(r.envelope.Signer, &body))
	}
	if err != nil {
		return err
	}
	if d.picked[r.Subject] == nil {
		d.picked[r.Subject] = picks{}
	}
	d.picked[r.Subject][body.OwnerKey] = earlier(d.picked[r.Subject][body.OwnerKey], body.Time)
	return nil
}

package identity

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// A Recovery replaces all of a person's keys.
type Recovery struct {
	// Time is now.
	Time Time
	// NewOwner needs an introduction as [KindOwner].
	NewOwner *PublicKey
	// Device is a new key, which is granted [ScopeChanges] under DeviceName. It
	// needs an introduction as [KindDevice].
	Device     KeyID
	DeviceName string
}

// Recover returns the only identity that a recovery key can sign: it rotates
// the owner key, removes every other delegate, and grants one new device. The
// person keeps their ID. It does not load the record.
//
// A recovery key that was removed, or whose person's owner key is revoked,
// counts only if a policy root has picked the new owner key.
func (d *Directory) Recover(person KeyID, key Signer, recovery Recovery) (Record, error) {
	body, err := d.recovered(person, key.Public().ID(), recovery)
	if err != nil {
		return Record{}, err
	}
	return signRecord(key, body.header, codec.Encode(&body))
}

func (d *Directory) recovered(person, key KeyID, recovery Recovery) (identityBody, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	p := d.people[person]
	switch {
	case p == nil:
		return identityBody{}, fmt.Errorf("%w: load the identity of %s first", ErrMissingRecord, person.Short())
	case recovery.NewOwner == nil:
		return identityBody{}, fmt.Errorf("%w: a recovery needs a new owner key", ErrInvalidEdit)
	case d.revokedAt(key, person) != 0:
		return identityBody{}, fmt.Errorf("%w: key %s is revoked", ErrNotAuthorized, key.Short())
	}
	if err := newVerifier(d).mayRecover(key, p.current, recovery.NewOwner.ID()); err != nil {
		return identityBody{}, err
	}
	body := p.current.after(p.headIDs())
	err := body.recover(key, recovery)
	return body, err
}

func (b *identityBody) recover(key KeyID, r Recovery) error {
	edit := Edit{Time: r.Time, NewOwner: r.NewOwner, Grant: []Grant{{Key: r.Device, Scope: ScopeChanges, Name: r.DeviceName, Kind: KindDevice}}}
	for _, e := range b.Delegates {
		if e.Key == r.Device {
			return fmt.Errorf("%w: a recovery needs a new device key", ErrInvalidEdit)
		}
		if e.Key != key {
			edit.Remove = append(edit.Remove, e.Key)
		}
	}
	return b.apply(edit)
}

func (v *verifier) mayRecover(key KeyID, base *identityBody, newOwner KeyID) error {
	person := base.Subject
	i, found := search(base.Delegates, key)
	if !found || base.Delegates[i].Kind != KindRecovery {
		return fmt.Errorf("%w: only the owner key edits an identity, and only a recovery key that it names replaces it", ErrNotAuthorized)
	}
	if !slices.Contains(v.introduced[key], Introduction{person, KindRecovery, base.Delegates[i].Name}) {
		return fmt.Errorf("%w: load the introduction of the recovery key first", ErrMissingRecord)
	}
	// A removed key could still succeed an older identity, in which it is live.
	j, known := search(v.granted[person], key)
	removed := base.Delegates[i].Removed != 0 || known && v.granted[person][j].Removed != 0
	// Whoever stole a revoked owner key could have named this recovery key.
	if (removed || v.revokedAt(base.ownerKey(), person) != 0) && v.picked[person][newOwner] == 0 {
		return fmt.Errorf("%w: recovery key %s was removed, or its owner key revoked: a policy root must pick the new owner key", ErrNotAuthorized, key.Short())
	}
	return nil
}

// recovery checks a successor that the owner key did not sign.
func (v *verifier) recovery(r parsed, base, next *identityBody) error {
	key := r.envelope.Signer
	if err := v.mayRecover(key, base, next.ownerKey()); err != nil {
		return err
	}
	refused := fmt.Errorf("%w: a recovery key only replaces the owner key and the device", ErrNotAuthorized)
	added := slices.IndexFunc(next.Delegates, func(e entry) bool { _, old := search(base.Delegates, e.Key); return !old })
	if added < 0 {
		return refused
	}
	device, want := next.Delegates[added], base.after(next.Predecessors)
	err := want.recover(key, Recovery{next.Time, newPublicKey(next.Public), device.Key, device.Name})
	if err != nil || !bytes.Equal(codec.Encode(&want), r.envelope.Body) {
		return refused
	}
	return cmp.Or(v.knownSignature(r), v.rotation(base, next))
}

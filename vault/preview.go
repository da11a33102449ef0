package vault

import "context"

// Preview verifies and decrypts an event that is not stored yet, as a replay
// would yield it next. It moves nothing. The error is [ErrBehind] if the vault
// has passed the event's number, and [ErrInvalid] for an edit of the keyring,
// which a [Verifier] judges alone.
func (v *Vault) Preview(ctx context.Context, event []byte) (*Event, error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	at, r := *v.state.Load(), parseRecord(event)
	if r.malformed == nil && r.Sequence <= at.head.Sequence {
		return nil, ErrBehind
	}
	after, header, err := at.next(r)
	if err != nil {
		return nil, err
	} else if header.Kind.editsKeyring() {
		return nil, because(ErrInvalid, "an edit of the keyring has no preview")
	}
	key, err := v.epochKey(ctx, at)
	if err != nil {
		return nil, err
	}
	e := &Event{Header: header, after: after}
	e.open(r, key, at.ring)
	return e, nil
}

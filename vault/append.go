package vault

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

const (
	minBackoff, maxBackoff = 2 * time.Millisecond, 128 * time.Millisecond
	// maxStalls bounds the tries against a store that refuses an event and shows no other.
	maxStalls = 12
)

// A Draft is an event to append.
type Draft struct {
	// Kind is one for applications, or empty if there is an Edit.
	Kind Kind
	// Data has at most MaxData bytes.
	Data []byte
	// Streams come from [Writer.Finish].
	Streams []Stream
	// Edit changes the keyring in the same event. Data is then under the key that
	// the edit leaves, and there are no streams.
	Edit *Edit
}

// Publish appends an event however many others are appending. It replays what
// is new through apply, asks build for a draft, and appends that. If another
// event came first, it waits a random moment and does all three again, until
// ctx ends.
//
// So build sees the application's state as of the event just before its own. It
// can keep a stream from one call to the next, unless that is [Vault.Stale]. If it
// returns no draft, Publish returns no event. Apply is not called with the event
// that Publish returns. Neither function may replay or append.
func (v *Vault) Publish(ctx context.Context, apply func(*Event) error, build func() (*Draft, error)) (*Event, error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	var refusal error
	for window, stalls := minBackoff, 0; ; window = min(2*window, maxBackoff) {
		before := v.state.Load().head
		if err := v.replay(ctx, apply); err != nil {
			return nil, err
		}
		if stalls++; v.state.Load().head != before {
			stalls = 0
		}
		switch {
		case stalls > maxStalls && errors.Is(refusal, ErrBehind):
			return nil, because(ErrTampered, "the store refuses event %d, and shows no other", before.Sequence+1)
		case stalls > 0 && errors.Is(refusal, ErrEpochReplaced):
			return nil, refusal // build keeps a stream that is stale
		}
		var event *Event
		draft, err := build()
		if err == nil && draft != nil {
			event, err = v.append(ctx, *draft)
		}
		if !errors.Is(err, ErrBehind) && !errors.Is(err, ErrEpochReplaced) {
			return event, err
		}
		refusal = err
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(rand.N(window)):
		}
	}
}

// Append adds an event at the vault's position, and moves past it. If the ledger
// has gone on the error is [ErrBehind], and if a stream is stale it is
// [ErrEpochReplaced]. An event that would be void is never appended.
//
// After an error of the store's own, the event may be there all the same: the
// next replay then yields it.
func (v *Vault) Append(ctx context.Context, draft Draft) (*Event, error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	at := v.state.Load()
	if at.ring == nil {
		return nil, ErrBehind
	}
	if newer, err := v.after(ctx, at.head, 1); err != nil {
		return nil, err
	} else if len(newer) > 0 {
		return nil, ErrBehind
	}
	return v.append(ctx, draft)
}

func (v *Vault) append(ctx context.Context, draft Draft) (*Event, error) {
	at := *v.state.Load()
	signer, key, err := v.writable(ctx, at)
	if err != nil {
		return nil, err
	}
	body := at.nextBody(draft.Kind)
	if draft.Edit == nil {
		err = sealDraft(body, signer, key, draft)
	} else {
		err = v.sealDraftEdit(body, at.ring, signer, draft)
	}
	if err != nil {
		return nil, err
	}
	event, err := v.commit(ctx, at, body)
	if event != nil {
		v.state.Store(new(event.after))
	}
	return event, err
}

// writable returns the member and the key to encrypt with, unless this user has
// seen more of the ledger, which may have removed someone.
func (v *Vault) writable(ctx context.Context, at Verifier) (Member, *ContentKey, error) {
	floor, err := v.floor(ctx)
	if err = errors.Join(err, floor.check(at.head)); err != nil {
		return Member{}, nil, err
	}
	if at.ring == nil || floor.Sequence > at.head.Sequence {
		return Member{}, nil, ErrBehind
	}
	return v.memberKey(at)
}

func (v *Vault) memberKey(at Verifier) (Member, *ContentKey, error) {
	member, _, err := at.Member(v.keys.member)
	if err != nil {
		return Member{}, nil, err
	}
	key := v.keys.key(at.ring, at.ring.epoch())
	if key == nil {
		return Member{}, nil, v.lockedOut(at, at.ring.epoch())
	}
	return member, key, nil
}

func (v Verifier) nextBody(kind Kind) *eventBody {
	return &eventBody{
		Version: signed.Version, Repo: v.ring.Repo, Sequence: v.head.Sequence + 1, Previous: v.head.Event,
		Keyring: v.ring.Sequence, Kind: kind, Epoch: v.ring.epoch(),
	}
}

func sealDraft(body *eventBody, signer Member, key *ContentKey, draft Draft) (err error) {
	if draft.Kind.purpose() == 0 || draft.Kind.editsKeyring() {
		return because(ErrInvalid, "a draft needs an edit or a kind for applications, not %.40q", draft.Kind)
	}
	if !signer.Allows(draft.Kind) {
		return refuseKind(signer, draft.Kind)
	}
	if body.Manifest, body.Chunks, err = sealManifest(key, body.slot(signer.Key), draft.Streams); err != nil {
		return err
	}
	return body.sealData(signer, key, draft.Data)
}

func (b *eventBody) sealData(signer Member, key *ContentKey, data []byte) error {
	if len(data) > MaxData {
		return because(ErrInvalid, "an event's data has at most %d bytes: put more in a stream", MaxData)
	}
	if len(data) > 0 {
		b.Data = key.Seal(b.Kind.purpose(), b.slot(signer.Key), data)
	}
	return nil
}

// commit signs an event, reads it as any member would, and only then stores it.
func (v *Vault) commit(ctx context.Context, at Verifier, body *eventBody) (*Event, error) {
	envelope, _, err := identity.Sign(v.device, eventDomain, codec.Encode(body))
	if err != nil {
		return nil, err
	}
	data := envelope.Encode()
	if len(data) > MaxEvent {
		return nil, because(ErrInvalid, "an event has at most %d bytes", MaxEvent)
	}
	r := parseRecord(data)
	r.verified = true
	after, header, err := at.next(r)
	if err != nil {
		return nil, err
	}
	event := &Event{Header: header, after: after}
	if event.open(r, v.keys.key(after.ring, after.ring.epoch()), at.ring); event.Void != nil {
		return nil, event.Void
	}
	if err := v.checkBars(ctx, after.ring); err != nil {
		return nil, err
	}
	if err := v.store.Append(ctx, body.Sequence, data); err != nil {
		return nil, err
	}
	return event, v.remember(context.WithoutCancel(ctx), after)
}

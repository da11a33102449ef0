package vault

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

const pageEvents = 256

// Replay calls apply, which may be nil, with each event after the vault's
// position, in order, until there is none. The position passes an event only if
// apply returns nil; any other result ends the replay and is returned. Apply
// may read streams, but must not replay or append.
//
// A void event is yielded too: skip it, and report it. So is an event whose
// stream turns out to be [ErrUnreadable]. A device that joined late reads all
// history. One that was removed reads up to its removal, and then gets
// [ErrRemoved].
//
// Other errors are [ErrTampered], [ErrNotMember], [ErrAbandoned], a
// [*BadWrapError], a [*github.com/oxygen-vcs/oxy.VersionError], and the store's own.
func (v *Vault) Replay(ctx context.Context, apply func(*Event) error) error {
	v.turn.Lock()
	defer v.turn.Unlock()
	return v.replay(ctx, apply)
}

func (v *Vault) replay(ctx context.Context, apply func(*Event) error) error {
	start := *v.state.Load()
	looked := false
	look := func(page []*record) error {
		if looked || start.ring != nil && !mayHideRepair(page) {
			return nil
		}
		looked = true
		return v.lookAhead(ctx, *v.state.Load())
	}
	var key *ContentKey // of the epoch, unless that is given up
	_, err := v.walkPages(ctx, start, look, func(before Verifier, r *record, e *Event) (err error) {
		if err := v.checkAbandoned(before.ring, e.after.ring); err != nil {
			return err
		}
		if key == nil || before.ring != e.after.ring {
			if key, err = v.epochKey(ctx, e.after); err != nil {
				return err
			}
		}
		e.open(r, key, before.ring)
		if _, voided := slices.BinarySearch(v.voided, e.Sequence); voided {
			e.giveUp()
		}
		if apply != nil {
			if err := apply(e); err != nil {
				return err
			}
		}
		v.state.Store(new(e.after))
		return nil
	})
	return err
}

// walk verifies each event after a position, without a key, and returns the last
// position. The visitor may be nil.
func (v *Vault) walk(ctx context.Context, at Verifier, visit visitor) (Verifier, error) {
	return v.walkPages(ctx, at, func([]*record) error { return nil }, visit)
}

type visitor func(before Verifier, r *record, e *Event) error

// walkPages is walk, and shows each page to look before any of it is verified.
func (v *Vault) walkPages(ctx context.Context, at Verifier, look func([]*record) error, visit visitor) (_ Verifier, err error) {
	floor, err := v.floor(ctx)
	if err = errors.Join(err, floor.check(at.head)); err != nil {
		return at, err
	}
	defer func() {
		// A fork may yet show itself at the floor, so nothing below that is news.
		if at.head.Sequence > floor.Sequence {
			// A visitor's error may only be its way to stop, and would hide this one.
			if failure := v.remember(ctx, at); failure != nil && !errors.Is(err, ErrTampered) {
				err = failure
			}
		}
	}()
	var page [][]byte
	if at.ring == nil {
		page, err = v.store.Events(ctx, 1, pageEvents)
	} else {
		page, err = v.after(ctx, at.head, pageEvents)
	}
	for ; err == nil && len(page) > 0; page, err = v.store.Events(ctx, at.head.Sequence+1, pageEvents) {
		records := make([]*record, len(page))
		if err := parallel.For(ctx, len(page), func(i int) error { records[i] = parseRecord(page[i]); return nil }); err != nil {
			return at, err
		}
		if err := look(records); err != nil {
			return at, err
		}
		for i, r := range records {
			if !r.verified {
				// The rest of the page is checked again only when a new member signs.
				if err := at.verifyAll(ctx, records[i:]); err != nil {
					return at, err
				}
			}
			before := at
			e, err := v.step(before, r, floor)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return at, err
			}
			if at = e.after; visit != nil {
				if err := visit(before, r, e); err != nil {
					return at, err
				}
				at = e.after // which notes an event that was given up
			}
		}
	}
	if floor.Sequence = max(floor.Sequence, 1); err == nil && at.head.Sequence < floor.Sequence {
		err = floor.rolledBack()
	}
	return at, err
}

func (v *Vault) step(at Verifier, r *record, floor position) (*Event, error) {
	if at.ring == nil && (r.id != v.address.Vault || r.malformed == nil && r.Repo != v.address.Repo) {
		return nil, because(ErrTampered, "the first event at %s is not the one that the address names", v.address.Location)
	}
	after, header, err := at.next(r)
	if err != nil {
		return nil, err
	}
	if err := floor.check(after.head); err != nil {
		return nil, err
	}
	return &Event{Header: header, after: after}, nil
}

// open decrypts an event, or makes it void. The key is nil in an epoch that was given up.
func (e *Event) open(r *record, key *ContentKey, before *ring) {
	edited := e.after.ring != before
	if e.Void == nil && key == nil {
		e.Void = because(ErrUnreadable, "an admin gave up epoch %d", e.Epoch)
	}
	if e.Void == nil {
		if e.Void = e.decrypt(r, key, edited); e.Void != nil {
			e.Data, e.Streams = nil, nil
		}
	}
	if edited {
		e.Keyring = e.after.Keyring()
	}
	if before == nil {
		e.Signer = e.Keyring.Members[0] // now with its label
	}
}

func (e *Event) decrypt(r *record, key *ContentKey, edited bool) (err error) {
	slot := r.slot(r.envelope.Signer)
	if edited {
		claimed, err := key.Open(PurposeKeyring, slot, r.Snapshot)
		if err != nil {
			return err
		}
		if err := e.after.ring.adopt(claimed, r.Change.Previous); err != nil {
			return err
		}
	}
	if len(r.Data) > 0 {
		if e.Data, err = key.Open(r.Kind.purpose(), slot, r.Data); err != nil {
			return err
		}
	}
	e.Streams, err = openManifest(key, slot, r.Manifest, r.Chunks)
	return err
}

// epochKey returns the key of a position's epoch, or nil if a repair gives that
// up. The key may be wrapped only further on, for a device that joined later.
func (v *Vault) epochKey(ctx context.Context, at Verifier) (*ContentKey, error) {
	r := at.ring
	if r.revoked(v.keys.member) && !r.mayReturn(v.keys.member) {
		_, _, err := at.Member(v.keys.member)
		return nil, err
	}
	var key *ContentKey
	settled := func() bool {
		if v.lost[r.current().Start.Key] {
			return true
		}
		key = v.keys.key(r, r.epoch())
		return key != nil
	}
	if settled() {
		return key, nil
	}
	if err := v.lookAhead(ctx, at); err != nil || settled() {
		return key, err
	}
	end, err := v.survey(ctx, at)
	if err != nil || settled() {
		return key, err
	}
	return nil, v.lockedOut(end, r.epoch())
}

// lockedOut says why the key of an epoch cannot be had, even at the ledger's end.
func (v *Vault) lockedOut(end Verifier, number uint32) error {
	if _, _, err := end.Member(v.keys.member); err != nil {
		return err
	}
	r := end.ring
	by := r.device(v.keys.member).WrappedBy
	// The fault is with the earliest epoch whose key is known and yet leads no further back.
	for n := r.epoch(); n >= number; n-- {
		if e := r.Epochs[n-1]; !e.Lost && v.keys.get(e.Start.Key) != nil {
			by = e.By
		}
	}
	return &BadWrapError{number, by.Device, by.Person}
}

// survey verifies the ledger to its end, and notes the keys and repairs there.
func (v *Vault) survey(ctx context.Context, from Verifier) (Verifier, error) {
	end, err := v.walk(ctx, from, func(before Verifier, _ *record, e *Event) error {
		if r := e.after.ring; r != before.ring {
			v.keys.search(r, r.current().Start.Key)
		}
		return nil
	})
	if err != nil {
		return end, err
	}
	v.keys.search(end.ring, identity.ID{}) // no key has that ID, so it follows every link
	v.voided = end.ring.Voided
	for _, e := range end.ring.Epochs {
		// Events that were already yielded cannot be taken back: see checkAbandoned.
		if e.Lost && !v.hasRead(e) {
			v.lost[e.Start.Key] = true
		}
	}
	return end, nil
}

// hasRead reports whether the vault's position is in or after an epoch whose key it holds.
func (v *Vault) hasRead(e epoch) bool {
	if r := v.state.Load().ring; r != nil {
		for i, passed := range r.Epochs {
			if passed.Start.Key == e.Start.Key {
				return v.keys.key(r, uint32(i+1)) != nil
			}
		}
	}
	return false
}

package identity

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// keepExpired is how long successors carry an expired grant before dropping it.
const keepExpired = 7 * 24 * time.Hour

// A Grant is the right of one key to sign for a person.
type Grant struct {
	// Key is the delegate.
	Key KeyID `cbor:"0,keyasint" json:"key"`
	// Scope is what it may sign.
	Scope Scope `cbor:"1,keyasint" json:"scope"`
	// Expires is when that ends, or zero for never.
	Expires Time `cbor:"2,keyasint,omitempty" json:"expires"`
	// Name is what people call the key.
	Name string `cbor:"3,keyasint" json:"name"`
	// Kind says what holds the key.
	Kind Kind `cbor:"4,keyasint" json:"kind"`
	// Since is when the grant began. An edit need not give it.
	Since Time `cbor:"5,keyasint" json:"since"`
	// Removed is when the grant was ended, or zero.
	Removed Time `cbor:"6,keyasint,omitempty" json:"removed"`
}

// An entry is a grant as an identity lists it. A removed grant stays listed,
// and entries for one key have an order, so rival identities can be joined
// without their common ancestor.
type entry struct {
	Grant
	// Stamp rises when the key is added or removed, and at no other edit, so a
	// removal outranks any rival change. It follows the clock, so that it still
	// rises after an entry has been dropped.
	Stamp     Time   `cbor:"7,keyasint"`
	Revision  uint32 `cbor:"8,keyasint,omitempty"` // changes since Stamp
	Shortened bool   `cbor:"9,keyasint,omitempty"` // an edit brought the expiry forward
}

func (e entry) check() error {
	switch {
	case !allScopes.Has(e.Scope):
		return malformed("a grant has an unknown scope")
	case e.Kind == KindRecovery && (e.Scope != 0 || e.Expires != 0):
		return fmt.Errorf("%w: a recovery key has no scope and no expiry", ErrInvalidEdit)
	case !e.Expires.inRange() || !e.Since.inRange() || !e.Removed.inRange() || !e.Stamp.inRange():
		return malformed("a grant has a time out of range")
	}
	return e.Kind.checkName(e.Name)
}

// droppable reports whether an identity made now may leave e out. An entry
// whose expiry was brought forward stays, or a stale rival could undo that.
func (e entry) droppable(now Time) bool {
	return !e.Shortened && e.Expires.passed(now.Add(-keepExpired))
}

func byKey(a, b entry) int { return a.Key.Compare(b.Key) }

func byRank(a, b entry) int {
	return cmp.Or(cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(min(a.Removed, 1), min(b.Removed, 1)), cmp.Compare(a.Revision, b.Revision))
}

// join settles two entries for one key: the higher rank, or else only what
// both allow.
func join(a, b entry) entry {
	switch rank := byRank(a, b); {
	case rank > 0:
		return a
	case rank < 0:
		return b
	}
	if cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) > 0 {
		a, b = b, a
	}
	a.Scope &= b.Scope
	a.Since = max(a.Since, b.Since)
	a.Expires = earlier(a.Expires, b.Expires)
	a.Removed = earlier(a.Removed, b.Removed)
	a.Shortened = a.Shortened || b.Shortened
	return a
}

// joinAll merges two lists that are sorted by key.
func joinAll(a, b []entry) []entry {
	joined := make([]entry, 0, max(len(a), len(b))+1)
	for len(a) > 0 && len(b) > 0 {
		switch order := byKey(a[0], b[0]); {
		case order < 0:
			joined, a = append(joined, a[0]), a[1:]
		case order > 0:
			joined, b = append(joined, b[0]), b[1:]
		default:
			joined, a, b = append(joined, join(a[0], b[0])), a[1:], b[1:]
		}
	}
	return append(append(joined, a...), b...)
}

func search(entries []entry, key KeyID) (int, bool) {
	return slices.BinarySearchFunc(entries, key, func(e entry, key KeyID) int { return e.Key.Compare(key) })
}

package trust

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// Whole is [Verified] for readers that come again and again: it checks a record once. It is shared: load nothing into it.
func (c *Cache) Whole(b *store.Batch, generation uint64) (_ *View, err error) {
	c.wholeMu.Lock()
	defer c.wholeMu.Unlock()
	if c.whole != nil && c.whole.generation < generation {
		c.whole = c.whole.extended(b)
	}
	if c.whole == nil {
		v, err := Verified(b)
		if err != nil {
			return nil, err
		}
		c.whole = v
	}
	return c.whole, nil
}

// extended verifies the identities and introductions that have arrived since a verified view was
// loaded. It returns nil if anything else has, or is amiss: only a fresh view can then tell what holds.
func (v *View) extended(b *store.Batch) *View {
	next, _, err := load(b, nil)
	if err != nil || !slices.EqualFunc(v.stored, next.stored, func(a, b *storedPolicy) bool { return bytes.Equal(a.Envelope.Body, b.Envelope.Body) }) {
		return nil
	}
	known := make(map[string]bool, len(v.Records))
	for _, r := range v.Records {
		known[string(recordKey(r))] = true
	}
	var fresh [][]byte
	err = b.View(func(tx *store.Tx) (err error) {
		for _, prefix := range [...]byte{introductionObject, identityObject, revocationObject, pickObject} {
			err = cmp.Or(err, tx.Keys(store.Objects, []byte{prefix}, nil, func(key []byte) error {
				if known[string(key)] {
					delete(known, string(key))
					return nil
				}
				data, err := tx.Get(store.Objects, key)
				if fresh = append(fresh, data); prefix == revocationObject || prefix == pickObject {
					return history.ErrStale
				}
				return err
			}))
		}
		return err
	})
	if err != nil || len(known) > 0 || v.People.Add(fresh...) != nil {
		return nil
	}
	next.People, next.former, next.Records, next.arrivals = v.People, v.former, slices.Clip(v.Records), slices.Clip(v.arrivals)
	if next.noteArrivals(b, fresh) != nil {
		return nil
	}
	return next
}

// noteArrivals lists records that the view's directory has loaded.
func (v *View) noteArrivals(b *store.Batch, records [][]byte) error {
	for _, data := range records {
		r, err := identity.ParseRecord(data)
		a := arrival{data: data}
		if err == nil {
			_, err = history.Load(b, store.Objects, arrivalKey(r.ID), &a.generation)
		}
		if err != nil {
			return err
		}
		v.Records, v.arrivals = append(v.Records, r), append(v.arrivals, a)
	}
	slices.SortStableFunc(v.arrivals, func(a, b arrival) int { return cmp.Compare(a.generation, b.generation) })
	return nil
}

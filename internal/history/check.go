package history

import (
	"bytes"

	"github.com/oxygen-vcs/oxy/internal/store"
)

func wrongIndex(what string) error {
	return store.Corrupt("the index of %s is wrong, which `oxy fsck --rebuild` repairs", what)
}

// CheckPages compares the stored pages of the columns with the headers.
func (h *History) CheckPages(c *Census) error {
	return h.View(func(tx *store.Tx) error {
		count, err := Count(tx)
		if err != nil {
			return err
		}
		p := &pager{tx: tx, recent: c.Changes}
		if err := p.loadOrigins(); err != nil {
			return err
		}
		origins := p.origins
		for first := Number(0); first+pageRows <= count+1; first += pageRows {
			pages, err := p.build(first, count)
			for column := originColumn; column < columnCount && err == nil; column++ {
				var stored []byte
				stored, err = tx.Get(store.Lookups, column.key(first))
				if stored != nil && (!bytes.Equal(stored, pages[column]) || len(p.origins) > len(origins)) {
					err = wrongIndex("changes from " + first.String())
				}
			}
			if err != nil {
				return err
			}
			for _, o := range p.origins[len(origins):] { // of a page that is not stored yet
				delete(p.numbers, o)
			}
			p.origins = origins
		}
		return nil
	})
}

// CheckCheckpoints compares each one's stored members and log with the states since the one before.
func (h *History) CheckCheckpoints(c *Census) error {
	load := func(id StateID) (*state, error) {
		if s := c.states[id]; s != nil {
			return s, nil
		}
		return h.state(id)
	}
	for id, s := range c.states {
		if !s.isCheckpoint() {
			continue
		}
		set, err := members(h, s.Parent, load)
		if err != nil {
			return err
		}
		set.InPlaceUnion(SetOf(s.Added))
		order, err := encodeStretch(id, load)
		if err != nil {
			return err
		}
		stored, err := h.Get(store.Trees, stretchKey(id))
		if err != nil {
			return err
		}
		indexed, err := members(h, id, load)
		if err != nil {
			return err
		}
		if stored != nil && !bytes.Equal(stored, order) || indexed.SymmetricDifferenceCardinality(set) > 0 {
			return wrongIndex("state " + stateName(id).String())
		}
	}
	return nil
}

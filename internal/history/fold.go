package history

import (
	"encoding/binary"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A Fold is a change that folds others.
type Fold struct {
	Number  Number
	Signer  identity.KeyID
	Sources []Number
}

// indexFold stores a fold's signer, and how far back each source is.
func indexFold(put Put, n Number, header *Header) {
	value := append([]byte(nil), header.Signer[:]...)
	for _, source := range header.Folds {
		value = binary.AppendUvarint(value, uint64(n-source))
	}
	put(store.Lookups, append([]byte{foldLookup}, n.key()...), value)
}

// Folding returns the set of changes that fold others.
func (h *History) Folding() (*bitset.BitSet, error) {
	set := &bitset.BitSet{}
	for _, c := range h.unsaved {
		if len(c.Header.Folds) > 0 {
			set.Set(uint(c.Number))
		}
	}
	h.foldingMu.Lock()
	defer h.foldingMu.Unlock()
	if count, err := Count(h); err != nil {
		return nil, err
	} else if h.folding == nil || count != h.foldingAt {
		stored := &bitset.BitSet{}
		err := h.View(func(tx *store.Tx) error {
			return tx.Keys(store.Lookups, []byte{foldLookup}, nil, func(key []byte) error {
				if len(key) == 5 {
					stored.Set(uint(binary.BigEndian.Uint32(key[1:])))
				}
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
		h.folding, h.foldingAt = stored, count
	}
	set.InPlaceUnion(h.folding)
	return set, nil
}

// Folds lists the changes that fold others, in order of arrival. It reads no header.
func (h *History) Folds() (folds []Fold, err error) {
	err = h.View(func(tx *store.Tx) error {
		return tx.Scan(store.Lookups, []byte{foldLookup}, nil, func(key, value []byte) error {
			if len(key) != 5 || len(value) <= len(identity.KeyID{}) {
				return store.Corrupt("the index of folds is malformed")
			}
			f := Fold{Number: Number(binary.BigEndian.Uint32(key[1:])), Signer: identity.KeyID(value)}
			steps := varints{rest: value[len(f.Signer):]}
			for f.Sources = make([]Number, 0, len(steps.rest)); len(steps.rest) > 0; {
				if f.Sources = append(f.Sources, f.Number-Number(steps.next(uint64(f.Number)-1))); steps.malformed {
					return store.Corrupt("the index of the fold with %s is malformed", f.Number)
				}
			}
			folds = append(folds, f)
			return nil
		})
	})
	for _, c := range h.unsaved {
		if len(c.Header.Folds) > 0 {
			folds = append(folds, Fold{c.Number, c.Header.Signer, c.Header.Folds})
		}
	}
	return folds, err
}

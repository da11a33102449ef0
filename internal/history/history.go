// Package history stores changes and states. A state is an ordered log of
// changes, kept as the state before it and what it adds, so no operation
// stores a list of all changes or of all heads.
package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Number is a change's place in the order of arrival, from 1. It follows the
// numbers of its dependencies, and means nothing outside this repository.
type Number uint32

func (n Number) key() []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// ErrStale says that another process got in between, and that the work should begin again.
var ErrStale = errors.New("the repository changed meanwhile")

// A Getter is a store.Batch or a store.Tx.
type Getter interface {
	Get(table store.Table, key []byte) ([]byte, error)
}

// A Put takes an entry of an index: to store it, or to compare it with the stored one.
type Put func(table store.Table, key, value []byte)

// Load decodes a stored value, and reports whether there is one.
func Load[T any](from Getter, table store.Table, key []byte, v *T) (found bool, err error) {
	data, err := from.Get(table, key)
	if data == nil {
		return false, err
	}
	err = decodeEntry(table, key, data, v)
	return err == nil, err
}

func decodeEntry[T any](table store.Table, key, data []byte, v *T) error {
	err := codec.DecodeStored("the repository", data, v)
	if err != nil && !codec.IsNewer(err) {
		return store.Corrupt("entry %x of table %s: %w", key, table, err)
	}
	return err
}

const countKey = "changes"

// Count returns the highest change number that has been given out.
func Count(from Getter) (n Number, err error) {
	_, err = Load(from, store.Meta, []byte(countKey), &n)
	return n, err
}

// headroom lies between the stored numbers and the provisional ones of changes
// that are not yet saved, for what other processes save meanwhile.
const headroom = 1 << 14

// A History is one unit of work on changes and states. What it adds stays in
// memory until Save. Reading is safe for concurrent use; adding is not.
type History struct {
	*tree.Forest
	// provisional is the number of unsaved[0].
	provisional    Number
	unsaved        []*Change
	unsavedNumbers map[change.ID]Number
	pending        map[StateID]*state
	saved          map[Number]Number

	mu    sync.Mutex
	trees map[StateID]tree.Root
	// states remembers what has been read, since many bookmarks share their past.
	states sync.Map
	// lineages does the same for the parents of imported commits.
	lineages, lineagePages sync.Map
	// descents has a *descent for each change that Saw was asked about.
	descents sync.Map
	// bitmaps does the same for the members of checkpoints that Has has read.
	bitmaps sync.Map
	// unsavedSets holds the members of some pending states.
	unsavedSets sync.Map

	// folding remembers the stored folds, as of foldingAt changes.
	foldingMu sync.Mutex
	folding   *bitset.BitSet
	foldingAt Number
}

// New begins a unit of work. count is what Count returned.
func New(forest *tree.Forest, count Number) *History {
	return &History{
		Forest: forest, provisional: count + headroom, unsavedNumbers: map[change.ID]Number{},
		pending: map[StateID]*state{}, trees: map[StateID]tree.Root{},
	}
}

func missing(what string, name fmt.Stringer) error {
	return store.Corrupt("%s %s is missing", what, name)
}

func (n Number) String() string { return fmt.Sprintf("number %d", uint32(n)) }

// Sweep visits a table's values from a key on, in short transactions, so that visit may take its time.
func (h *History) Sweep(table store.Table, from []byte, visit func(key, value []byte) error) error {
	const maxItems, maxBytes = 1024, 4 << 20
	for {
		var keys, values [][]byte
		size, more := 0, false
		err := h.View(func(tx *store.Tx) error {
			return tx.Scan(table, nil, from, func(key, value []byte) error {
				keys, values, size = append(keys, bytes.Clone(key)), append(values, value), size+len(value)
				if more = len(keys) == maxItems || size > maxBytes; more {
					return store.Stop
				}
				return nil
			})
		})
		for i := 0; i < len(keys) && err == nil; i++ {
			err = visit(keys[i], values[i])
		}
		if err != nil || !more {
			return err
		}
		from = slices.Concat(keys[len(keys)-1], []byte{0})
	}
}

// Scan decodes each value of a table whose key has the prefix.
func Scan[T any](tx *store.Tx, table store.Table, prefix []byte, visit func(key string, value *T)) error {
	return tx.Scan(table, prefix, nil, func(key, data []byte) error {
		value := new(T)
		if err := decodeEntry(table, key, data, value); err != nil {
			return err
		}
		visit(string(key), value)
		return nil
	})
}

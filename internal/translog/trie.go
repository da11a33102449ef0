package translog

import (
	"encoding/binary"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/stored"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

// A record is one change's path through the map as that change left it.
// Changes are numbered from 1. A subtree has not altered since the last change
// inside it, so that change's record describes it, and the map as of any
// change is reached from that change's record. A record never changes, and no
// later map refers to it once its subject has changed again.
type record struct {
	Format uint      `cbor:"0,keyasint"`
	Path   wire.Path `cbor:"1,keyasint"`
	Last   []int64   `cbor:"2,keyasint"` // the last change inside each sibling, or 0 for an empty one
	Salt   [32]byte  `cbor:"3,keyasint,omitzero"`
	State  []byte    `cbor:"4,keyasint,omitempty"`

	number int64
	nodes  []wire.Hash // on the path, from the root to the entry
}

func recordKey(number int64) string {
	return string(binary.BigEndian.AppendUint64([]byte("log/map/"), uint64(number)))
}

func (r *record) hash() {
	depth := len(r.Path.Siblings)
	r.nodes = make([]wire.Hash, depth+1)
	r.nodes[depth] = r.Path.End.Hash()
	for depth--; depth >= 0; depth-- {
		r.nodes[depth] = wire.Parent(r.Path.End.Position, depth, r.nodes[depth+1], r.Path.Siblings[depth])
	}
}

// has allows for an entry that later ones have pushed further down.
func (r *record) has(depth int, node wire.Hash) bool {
	return r.nodes != nil && r.nodes[min(depth, len(r.nodes)-1)] == node
}

// A trie reads and extends the map.
type trie struct {
	r kv.Reader
	// cache may hold records of transactions that rolled back. Each has a
	// commitment with a fresh salt, so it matches no hash in the real map.
	cache   *lru.Cache[int64, *record]
	pending map[int64]*record
}

// record returns the record of a change, which must have this node at this depth.
func (t *trie) record(number int64, depth int, node wire.Hash) (*record, error) {
	if r, ok := t.pending[number]; ok {
		return r, nil
	}
	if r, ok := t.cache.Get(number); ok && r.has(depth, node) {
		return r, nil
	}
	r := &record{number: number}
	if _, err := stored.Load(t.r, recordKey(number), r); err != nil {
		return nil, err
	}
	if r.Path.End != nil && len(r.Last) == len(r.Path.Siblings) && len(r.Last) <= 8*len(wire.Position{}) {
		r.hash()
	}
	if !r.has(depth, node) {
		return nil, fmt.Errorf("%w: the record of change %d is missing or altered", ErrDamaged, number)
	}
	t.cache.Add(number, r)
	return r, nil
}

// A place is where a position is, or would go, in the map.
type place struct {
	wire.Path
	last []int64 // as in a record
	end  *record // of Path.End
}

// find walks the map as of a head. It reads a record for about every second level.
func (t *trie) find(h *head, at wire.Position) (place, error) {
	const usualDepth = 24
	p := place{Path: wire.Path{Siblings: make([]wire.Hash, 0, usualDepth)}, last: make([]int64, 0, usualDepth)}
	for number, node := h.Size, h.MapRoot; number != 0; {
		depth := len(p.last)
		r, err := t.record(number, depth, node)
		if err != nil {
			return place{}, err
		}
		parting := min(at.Shared(r.Path.End.Position), len(r.Last))
		if parting > depth {
			p.Siblings, p.last = append(p.Siblings, r.Path.Siblings[depth:parting]...), append(p.last, r.Last[depth:parting]...)
		}
		if parting == len(r.Last) {
			p.End, p.end = r.Path.End, r
			break
		}
		p.Siblings, p.last = append(p.Siblings, r.nodes[parting+1]), append(p.last, number)
		number, node = r.Last[parting], r.Path.Siblings[parting]
	}
	return p, nil
}

// put makes the record of the head's next change, and moves the head's map to
// it. It also returns the number of the change that this replaces, or 0.
func (t *trie) put(h *head, p place, entry wire.Entry) (r *record, replaced int64) {
	r = &record{Format: wire.Format, Path: p.With(entry), number: h.Size + 1}
	r.Last = make([]int64, len(r.Path.Siblings))
	copy(r.Last, p.last)
	if len(r.Last) > len(p.last) {
		r.Last[len(r.Last)-1] = p.end.number
	} else if p.end != nil {
		replaced = p.end.number
	}
	r.hash()
	h.MapRoot = r.nodes[0]
	if t.pending == nil {
		t.pending = map[int64]*record{}
	}
	// Nobody sees the map in the middle of a transaction.
	delete(t.pending, replaced)
	t.pending[r.number] = r
	return r, replaced
}

// flush stores the records that put made, and the head.
func (t *trie) flush(tx kv.Writer, h *head) {
	for number, r := range t.pending {
		stored.Put(tx, recordKey(number), r)
		t.cache.Add(number, r)
	}
	stored.Put(tx, HeadKey, h)
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // fails only on a size below 1
	return cache
}

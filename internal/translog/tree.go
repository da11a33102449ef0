package translog

import (
	"encoding/binary"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/stored"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

// Tiles are narrow because every batch rewrites the unfinished ones.
const (
	tileHeight = 4
	tileWidth  = 1 << tileHeight
)

// ErrDamaged marks storage that lacks, or has altered, something that the log put there.
var ErrDamaged = errors.New("the transparency log's storage is damaged")

// A tile is a run of leaves, at level 0, or of the roots of the full tiles one
// level down. A full tile is stored once, and never changes.
type tile struct {
	Format uint        `cbor:"0,keyasint"`
	Hashes []wire.Hash `cbor:"1,keyasint,omitempty"`
	Leaves [][]byte    `cbor:"2,keyasint,omitempty"`
	// Replaced has, for each leaf, the number of its subject's change before, or 0.
	Replaced []int64 `cbor:"3,keyasint,omitempty"`
}

// root hashes count items, a power of two.
func (t *tile) root(first, count int) wire.Hash {
	switch {
	case count > 1:
		return tlog.NodeHash(t.root(first, count/2), t.root(first+count/2, count/2))
	case t.Leaves != nil:
		return tlog.RecordHash(t.Leaves[first])
	}
	return t.Hashes[first]
}

func (t *tile) width() int { return len(t.Hashes) + len(t.Leaves) }

type tileID struct {
	level  int
	number int64
}

func (id tileID) key() string {
	return string(binary.BigEndian.AppendUint64(append([]byte("log/tile/"), byte(id.level)), uint64(id.number)))
}

// A head is all that changes in a log: with it, an append reads no tile.
type head struct {
	Format  uint      `cbor:"0,keyasint"`
	Origin  string    `cbor:"1,keyasint"`
	Size    int64     `cbor:"2,keyasint"`
	MapRoot wire.Hash `cbor:"3,keyasint"`
	Edge    []tile    `cbor:"4,keyasint"` // the unfinished tile of each level
}

// HeadKey is the one key that [Log.Append] always reads, for callers that fetch ahead.
const HeadKey = "log/head"

func loadHead(r kv.Reader, origin string) (*head, error) {
	h := &head{Format: wire.Format, Origin: origin}
	if _, err := stored.Load(r, HeadKey, h); err != nil {
		return nil, err
	}
	return h, h.belongsTo(origin)
}

func (h *head) belongsTo(origin string) error {
	if h.Origin != origin {
		return fmt.Errorf("this storage holds the log %q, not %q: give the name and key that made it", h.Origin, origin)
	}
	return nil
}

// push adds a leaf, and stores the tiles that it fills.
func (h *head) push(tx kv.Writer, leaf []byte, replaced int64) {
	if len(h.Edge) == 0 {
		h.Edge = []tile{{}}
	}
	h.Edge[0].Leaves, h.Edge[0].Replaced = append(h.Edge[0].Leaves, leaf), append(h.Edge[0].Replaced, replaced)
	h.Size++
	for level := 0; h.Edge[level].width() == tileWidth; level++ {
		full := h.Edge[level]
		full.Format = wire.Format
		stored.Put(tx, tileID{level, h.Size>>(tileHeight*(level+1)) - 1}.key(), &full)
		if h.Edge[level] = (tile{}); level+1 == len(h.Edge) {
			h.Edge = append(h.Edge, tile{})
		}
		h.Edge[level+1].Hashes = append(h.Edge[level+1].Hashes, full.root(0, tileWidth))
	}
}

// A tree reads the log as of a head.
type tree struct {
	*head
	r kv.Reader
	// cache must be nil unless the head is committed.
	cache *lru.Cache[tileID, *tile]
}

// tile returns a tile that has at least the given width.
func (t tree) tile(id tileID, width int) (*tile, error) {
	if id.number == t.Size>>(tileHeight*(id.level+1)) {
		if id.level >= len(t.Edge) || t.Edge[id.level].width() < width {
			return nil, fmt.Errorf("%w: its head is short of hashes", ErrDamaged)
		}
		return &t.Edge[id.level], nil
	}
	if t.cache != nil {
		if full, ok := t.cache.Get(id); ok {
			return full, nil
		}
	}
	full := new(tile)
	if _, err := stored.Load(t.r, id.key(), full); err != nil {
		return nil, err
	}
	if full.width() != tileWidth {
		return nil, fmt.Errorf("%w: tile %d of level %d is missing", ErrDamaged, id.number, id.level)
	}
	if t.cache != nil {
		t.cache.Add(id, full)
	}
	return full, nil
}

// ReadHashes implements tlog.HashReader.
func (t tree) ReadHashes(indexes []int64) ([]wire.Hash, error) {
	hashes := make([]wire.Hash, len(indexes))
	for i, index := range indexes {
		height, n := tlog.SplitStoredHashIndex(index)
		count := 1 << (height % tileHeight)
		first := n * int64(count)
		offset := int(first % tileWidth)
		from, err := t.tile(tileID{height / tileHeight, first / tileWidth}, offset+count)
		if err != nil {
			return nil, err
		}
		hashes[i] = from.root(offset, count)
	}
	return hashes, nil
}

// leaves returns those from one size up to another.
func (t tree) leaves(from, to int64) ([][]byte, error) {
	var leaves [][]byte
	for from < to {
		first := int(from % tileWidth)
		end := int(min(tileWidth, int64(first)+to-from))
		run, err := t.tile(tileID{0, from / tileWidth}, end)
		if err != nil {
			return nil, err
		}
		leaves = append(leaves, run.Leaves[first:end]...)
		from += int64(end - first)
	}
	return leaves, nil
}

// prefix proves that the log at one size begins the log at a later one.
func (t tree) prefix(size, later int64) (p wire.Prefix, err error) {
	p.Size = size
	if p.Root, err = tlog.TreeHash(size, t); err == nil && size > 0 {
		p.Proof, err = tlog.ProveTree(later, size, t)
	}
	return p, err
}

// inclusion proves the leaf that brought the log to a size.
func (t tree) inclusion(size int64) (wire.Inclusion, error) {
	if size == 0 {
		return wire.Inclusion{}, nil
	}
	leaves, err := t.leaves(size-1, size)
	if err != nil {
		return wire.Inclusion{}, err
	}
	proof, err := tlog.ProveRecord(t.Size, size-1, t)
	return wire.Inclusion{Size: size, Leaf: leaves[0], Proof: proof}, err
}

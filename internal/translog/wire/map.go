// Package wire holds the formats and hashes that a transparency log shares
// with those who check it. docs/transparency.md describes each one.
package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// A Hash is a SHA-256 sum. In the map, zero stands for an empty subtree.
type Hash = tlog.Hash

// A Position is a blinded subject. Its bits lead from the map's root to its entry.
type Position [32]byte

const positionBits = 8 * len(Position{})

// Bit says which way to go from a node at the given depth.
func (p Position) Bit(depth int) byte { return p[depth/8] >> (7 - depth%8) & 1 }

// Shared counts the leading bits that two positions have in common.
func (p Position) Shared(other Position) int {
	for i := range p {
		if differ := p[i] ^ other[i]; differ != 0 {
			return 8*i + bits.LeadingZeros8(differ)
		}
	}
	return positionBits
}

// BlindingInput is what the log's VRF turns into a subject's position.
func BlindingInput(kind, name string) Hash {
	return codec.Sum("oxy/log/subject/v1", binary.BigEndian.AppendUint64(nil, uint64(len(kind))), []byte(kind), []byte(name))
}

// Commit hides a state, and binds the log to it.
func Commit(salt [32]byte, state []byte) Hash {
	return codec.Sum("oxy/log/state/v1", salt[:], state)
}

// An Entry is what the map holds for a subject.
type Entry struct {
	Position   Position `cbor:"1,keyasint"`
	Version    uint64   `cbor:"2,keyasint"` // 1 for the subject's first state
	Commitment Hash     `cbor:"3,keyasint"`
}

// Hash is the hash of a subtree that holds only this entry, at any depth.
func (e *Entry) Hash() Hash {
	return codec.Sum("oxy/log/entry/v1", e.Position[:], binary.BigEndian.AppendUint64(nil, e.Version), e.Commitment[:])
}

// Parent hashes the node at the given depth on the way to a position.
func Parent(at Position, depth int, child, sibling Hash) Hash {
	if at.Bit(depth) == 1 {
		child, sibling = sibling, child
	}
	// This is codec.Sum without its allocations: a change hashes a node at every depth.
	const domain = "oxy/log/node/v1\x00"
	var buffer [len(domain) + 2*len(Hash{})]byte
	return sha256.Sum256(append(append(append(buffer[:0], domain...), child[:]...), sibling[:]...))
}

// A Path leads from the map's root towards a position, as far as a subtree
// with at most one entry. It proves presence if that entry has the position,
// and absence otherwise.
type Path struct {
	Siblings []Hash `cbor:"1,keyasint,omitempty"` // from the root down
	End      *Entry `cbor:"2,keyasint,omitempty"`
}

// Lookup checks the path against a map's root, and returns the entry at the
// position. An absent one has version 0.
func (p *Path) Lookup(root Hash, at Position) (Entry, error) {
	if len(p.Siblings) > positionBits || p.End != nil && (p.End.Version == 0 || p.End.Position.Shared(at) < len(p.Siblings)) {
		return Entry{}, errors.New("a map proof leads to the wrong place")
	}
	if p.Root(at) != root {
		return Entry{}, errors.New("a map proof does not match the map's root")
	}
	return p.Entry(at), nil
}

// Entry is Lookup for a path that is known to be right.
func (p *Path) Entry(at Position) Entry {
	if p.End == nil || p.End.Position != at {
		return Entry{Position: at}
	}
	return *p.End
}

// Root is the root of the map that the path came from.
func (p *Path) Root(at Position) (hash Hash) {
	if p.End != nil {
		hash = p.End.Hash()
	}
	for depth := len(p.Siblings) - 1; depth >= 0; depth-- {
		hash = Parent(at, depth, hash, p.Siblings[depth])
	}
	return hash
}

// With returns the entry's path once it is put in the map.
func (p *Path) With(entry Entry) Path {
	next := Path{Siblings: p.Siblings, End: &entry}
	if p.End != nil && p.End.Position != entry.Position {
		// The two entries move down to where their positions part.
		parting := entry.Position.Shared(p.End.Position)
		next.Siblings = make([]Hash, parting+1)
		copy(next.Siblings, p.Siblings)
		next.Siblings[parting] = p.End.Hash()
	}
	return next
}

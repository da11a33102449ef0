package wire

import (
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// Format is the version of every object in this package.
const Format = 1

// Limits that a log and its clients share.
const (
	MaxState    = 4 << 10 // bytes in a subject's state
	MaxSubjects = 1024    // in one bundle
	MaxSizes    = 16      // pinned checkpoints that one bundle answers
	MaxLeaves   = 4096    // in one page
	MaxEncoded  = 8 << 20 // bytes in a bundle, a page or evidence
)

// Decode reads an object from an untrusted source.
func Decode[T any](what string, data []byte, v *T) error {
	if len(data) > MaxEncoded {
		return fmt.Errorf("%s is larger than %d bytes", what, MaxEncoded)
	}
	if err := codec.CheckVersion(what, data, Format); err != nil {
		return err
	}
	// A byte of CBOR can stand for a whole struct, so long arrays are refused before they take memory.
	bounded, err := cbor.DecOptions{MaxArrayElements: MaxLeaves}.DecMode()
	if err == nil {
		err = bounded.Wellformed(data)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", codec.ErrMalformed, err)
	}
	return codec.DecodeCanonical(data, v)
}

// A Leaf is one change in the log.
type Leaf struct {
	Format  uint  `cbor:"0,keyasint"`
	Entry   Entry `cbor:"1,keyasint"`
	MapRoot Hash  `cbor:"2,keyasint"` // with the entry in it
}

// ParseLeaf reads a leaf of the log.
func ParseLeaf(data []byte) (leaf Leaf, err error) {
	err = Decode("a leaf", data, &leaf)
	return leaf, err
}

// Follows reports whether the leaf is a rightful next step for the map in
// which before is the path towards its position.
func (l *Leaf) Follows(before *Path) bool {
	at, after := l.Entry.Position, before.With(l.Entry)
	return l.Entry.Version == before.Entry(at).Version+1 && after.Root(at) == l.MapRoot
}

// A Prefix proves the root of a tree's first leaves.
type Prefix struct {
	Size  int64          `cbor:"1,keyasint"`
	Root  Hash           `cbor:"2,keyasint"`
	Proof tlog.TreeProof `cbor:"3,keyasint,omitempty"`
}

// Whole is a tree as its own prefix.
func Whole(tree tlog.Tree) Prefix { return Prefix{Size: tree.N, Root: tree.Hash} }

// Check verifies that the tree begins with the prefix.
func (p *Prefix) Check(tree tlog.Tree) error {
	if p.Size == 0 && p.Root == EmptyRoot() && len(p.Proof) == 0 {
		return nil
	}
	if tlog.CheckTree(p.Proof, tree.N, tree.Hash, p.Size, p.Root) != nil {
		return fmt.Errorf("the consistency proof from size %d to %d does not hold", p.Size, tree.N)
	}
	return nil
}

// An Inclusion proves the leaf that brought a log to a size. At size 0 it is empty.
type Inclusion struct {
	Size  int64            `cbor:"1,keyasint"`
	Leaf  []byte           `cbor:"2,keyasint,omitempty"`
	Proof tlog.RecordProof `cbor:"3,keyasint,omitempty"`
}

// Check verifies that the leaf is in the tree.
func (i *Inclusion) Check(tree tlog.Tree) error {
	if i.Size == 0 && len(i.Leaf) == 0 && len(i.Proof) == 0 {
		return nil
	}
	if tlog.CheckRecord(i.Proof, tree.N, tree.Hash, i.Size-1, tlog.RecordHash(i.Leaf)) != nil {
		return errors.New("an inclusion proof does not hold")
	}
	return nil
}

// MapRoot is the map's root as of the leaf.
func (i *Inclusion) MapRoot() (Hash, error) {
	if i.Size == 0 {
		return Hash{}, nil
	}
	leaf, err := ParseLeaf(i.Leaf)
	return leaf.MapRoot, err
}

// A Bundle proves the latest state of some subjects.
type Bundle struct {
	Format     uint      `cbor:"0,keyasint"`
	Checkpoint []byte    `cbor:"1,keyasint"`           // a signed note, with cosignatures
	Prefixes   []Prefix  `cbor:"2,keyasint,omitempty"` // for each size asked, up to the checkpoint's
	Latest     Inclusion `cbor:"3,keyasint"`
	Openings   []Opening `cbor:"4,keyasint,omitempty"` // for each subject asked
}

// An Opening shows a subject's state to one who knows its name.
type Opening struct {
	Blinding []byte    `cbor:"1,keyasint"` // the VRF's proof
	Path     Path      `cbor:"2,keyasint"`
	Salt     *[32]byte `cbor:"3,keyasint,omitempty"` // nil for an absent subject
	State    []byte    `cbor:"4,keyasint,omitempty"`
}

// A Page is a run of leaves, for monitors.
type Page struct {
	Format uint     `cbor:"0,keyasint"`
	Leaves [][]byte `cbor:"1,keyasint"`
	// Proof leads from the tree that ends with the last leaf to the size asked.
	Proof tlog.TreeProof `cbor:"2,keyasint,omitempty"`
}

// A Charge is what evidence sets out to prove.
type Charge uint

// The charges. In each, both views are signed by the log.
const (
	Fork      Charge = 1 + iota // the prefixes have one size and two roots
	BadStep                     // the second view's leaf comes next, and does not follow from the first one's map
	Regressed                   // the second view is no earlier, and its entry is older or another of the same version
)

// Evidence is two things that a log has signed, which cannot both be right.
type Evidence struct {
	Format   uint      `cbor:"0,keyasint"`
	Charge   Charge    `cbor:"1,keyasint"`
	First    View      `cbor:"2,keyasint"`
	Second   View      `cbor:"3,keyasint"`
	Position *Position `cbor:"4,keyasint,omitempty"` // only for Regressed
}

// A View leads from a log's signature to as much as a charge needs.
type View struct {
	Checkpoint []byte    `cbor:"1,keyasint"`
	Prefix     Prefix    `cbor:"2,keyasint"` // of the checkpoint's tree
	Leaf       Inclusion `cbor:"3,keyasint"` // in the prefix
	Path       Path      `cbor:"4,keyasint"` // in the leaf's map
}

// Encode returns the evidence as a file.
func (e Evidence) Encode() []byte {
	e.Format = Format
	return codec.Encode(&e)
}

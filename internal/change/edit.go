package change

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/lists"
)

// An ID names a change. Inside a change that is not yet signed, the zero ID
// stands for that change itself.
type ID [32]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Short returns the first digits, which are enough to name a change.
func (id ID) Short() string { return identity.ID(id).Short() }

// Compare orders IDs by their bytes.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }

// A ref points at a change: by ID in memory, and in storage by a number that
// is 0 for the change itself and n for its nth dependency.
type ref interface{ ID | uint32 }

// The types that hold references, as they are in memory.
type (
	// A NodeID names a file: the change that made it, and its place among that change's edits.
	NodeID = part[ID]
	// A HunkID names a hunk of a known node: its change, and its place in that change's edit.
	HunkID = part[ID]
	// A Run names consecutive gaps, or consecutive atoms, of one hunk.
	Run = run[ID]
	// A Hunk consumes gaps and produces new ones.
	Hunk = hunk[ID]
	// An Edit is what one change does to one node.
	Edit = edit[ID]
	// A PathWrite sets a node's path. The empty path deletes the node.
	PathWrite = write[ID, string]
	// A ModeWrite sets a node's mode: regular, executable, or absent when it is deleted.
	ModeWrite = write[ID, content.Mode]
)

type part[R ref] struct {
	_      struct{} `cbor:",toarray"`
	Change R
	Index  uint32
}

// Compare orders nodes, and the hunks of one node, in "ID order".
func Compare(a, b NodeID) int {
	return cmp.Or(a.Change.Compare(b.Change), cmp.Compare(a.Index, b.Index))
}

// NodeName is the text form of a node's ID.
func NodeName(id NodeID) string { return fmt.Sprintf("%s:%d", id.Change, id.Index) }

type run[R ref] struct {
	_      struct{} `cbor:",toarray"`
	Change R
	Hunk   uint32
	Start  uint32
	Count  uint32
}

// HunkOf returns the hunk that a run lies in.
func HunkOf(r Run) HunkID { return HunkID{Change: r.Change, Index: r.Hunk} }

// A hunk's gaps count from 0 and its atoms from 1. In a node's first hunk,
// atom 0 is the start mark and atom Atoms+1 the end mark.
type hunk[R ref] struct {
	Consumes []run[R] `cbor:"0,keyasint,omitempty"`
	Atoms    uint32   `cbor:"1,keyasint,omitempty"`
	// The atoms are the lines of Text, or are in Blob.
	Text string `cbor:"2,keyasint,omitempty"`
	Blob *Blob  `cbor:"3,keyasint,omitempty"`
	// Needs lists dependencies that no other field implies.
	Needs []part[R] `cbor:"4,keyasint,omitempty"`
	// A resolution settles each clashing pair that lies wholly in Settles.
	Settles []part[R] `cbor:"5,keyasint,omitempty"`
	// A resolution produces a gap between each two neighbouring atoms of a
	// chain. An ordinary hunk's one chain is implied by what it consumes.
	Chains [][]run[R] `cbor:"6,keyasint,omitempty"`
}

// IsResolution reports whether the hunk settles clashes.
func (h *hunk[R]) IsResolution() bool { return len(h.Settles) > 0 }

// IsOpaque reports whether the hunk's one atom is a whole file that has no lines.
func (h *hunk[R]) IsOpaque() bool { return h.Blob != nil && h.Blob.Kind != Text }

// A Kind says how content that is stored by hash divides into atoms.
type Kind uint8

// Text is lines. Each other kind is one atom, alone in its file.
const (
	Text Kind = iota
	Binary
	Symlink
	Submodule
)

// A Blob is content that is stored beside the change.
type Blob struct {
	_    struct{} `cbor:",toarray"`
	Kind Kind
	Size int64
	ID   content.ID
}

type write[R ref, V string | content.Mode] struct {
	_        struct{} `cbor:",toarray"`
	Value    V
	Replaces []R
}

type edit[R ref] struct {
	Node  part[R]                 `cbor:"0,keyasint"`
	Path  *write[R, string]       `cbor:"1,keyasint,omitempty"`
	Mode  *write[R, content.Mode] `cbor:"2,keyasint,omitempty"`
	Hunks []hunk[R]               `cbor:"3,keyasint,omitempty"`
	// Into is set when a node is deleted because another had the same path.
	// Later edits of the deleted node are carried over to that one.
	Into *part[R] `cbor:"4,keyasint,omitempty"`
}

// Deletes reports whether the edit deletes its node.
func (e *edit[R]) Deletes() bool { return e.Path != nil && e.Path.Value == "" }

// Refs visits each reference to a change, as often as it occurs.
func (e *edit[R]) Refs(visit func(R)) {
	mapEdit(e, func(r R) R {
		visit(r)
		return r
	})
}

// mapEdit copies an edit with each reference passed through f.
func mapEdit[A, B ref](e *edit[A], f func(A) B) edit[B] {
	mapPart := func(p part[A]) part[B] { return part[B]{Change: f(p.Change), Index: p.Index} }
	mapRuns := func(runs []run[A]) []run[B] {
		return mapSlice(runs, func(r run[A]) run[B] {
			return run[B]{Change: f(r.Change), Hunk: r.Hunk, Start: r.Start, Count: r.Count}
		})
	}
	out := edit[B]{Node: mapPart(e.Node), Path: mapWrite(e.Path, f), Mode: mapWrite(e.Mode, f)}
	out.Hunks = mapSlice(e.Hunks, func(h hunk[A]) hunk[B] {
		return hunk[B]{
			Consumes: mapRuns(h.Consumes), Atoms: h.Atoms, Text: h.Text, Blob: h.Blob,
			Needs: mapSlice(h.Needs, mapPart), Settles: mapSlice(h.Settles, mapPart),
			Chains: mapSlice(h.Chains, mapRuns),
		}
	})
	if e.Into != nil {
		out.Into = new(mapPart(*e.Into))
	}
	return out
}

func mapWrite[A, B ref, V string | content.Mode](w *write[A, V], f func(A) B) *write[B, V] {
	if w == nil {
		return nil
	}
	return &write[B, V]{Value: w.Value, Replaces: mapSlice(w.Replaces, f)}
}

// mapSlice keeps an empty list nil, as decoding does.
func mapSlice[A, B any](in []A, f func(A) B) []B {
	if len(in) == 0 {
		return nil
	}
	return lists.Map(in, f)
}

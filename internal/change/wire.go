package change

import (
	"math"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
)

// This file reads and writes what the types' tags define, without reflection.

// A reader makes references of type R from the stored numbers.
type reader[R ref] struct {
	*codec.Reader
	resolve func(uint32) R
}

func readBody(data []byte) (b body, err error) {
	r := reader[uint32]{codec.NewReader(data), func(n uint32) uint32 { return n }}
	r.Fields(0b111, func(key uint64) {
		switch key {
		case 0:
			b.Version = uint(r.Uint(math.MaxUint))
		case 1:
			b.Author = r.ID()
		case 2:
			b.Time = r.Int(math.MaxInt64)
		case 3:
			b.Message = r.Text()
		case 4:
			b.Deps = readIDs(r.Reader)
		case 5:
			b.Edits = codec.List(r.Reader, r.edit)
		case 6:
			b.Folds = readIDs(r.Reader)
		case 7:
			b.Origin = ReadOrigin(r.Reader)
		default:
			r.Fail()
		}
	})
	return b, r.End()
}

func readIDs(r *codec.Reader) []ID { return codec.List(r, func(id *ID) { r.Fill(id[:]) }) }

// ReadOrigin reads an origin's form, and does not check its values.
func ReadOrigin(r *codec.Reader) *Origin {
	o := &Origin{}
	ident := func() Ident {
		r.Tuple(4)
		return Ident{Name: r.Text(), Email: r.Text(), Time: r.Int(math.MaxInt64), Zone: int16(r.Int(math.MaxInt16))}
	}
	r.Fields(0b11, func(key uint64) {
		switch key {
		case 0:
			o.Commit = r.Text()
		case 1:
			o.Author = ident()
		case 2:
			o.Committer = new(ident())
		case 3:
			o.Parents = readIDs(r)
		case 4:
			o.Whole = r.Bool()
		case 5:
			o.Includes = readIDs(r)
		default:
			r.Fail()
		}
	})
	return o
}

func (r *reader[R]) ref(to *R) { *to = r.resolve(r.Uint32()) }

func (r *reader[R]) part(p *part[R]) {
	r.Tuple(2)
	r.ref(&p.Change)
	p.Index = r.Uint32()
}

func (r *reader[R]) runs(to *[]run[R]) {
	*to = codec.List(r.Reader, func(x *run[R]) {
		r.Tuple(4)
		r.ref(&x.Change)
		x.Hunk, x.Start, x.Count = r.Uint32(), r.Uint32(), r.Uint32()
	})
}

func (r *reader[R]) edit(e *edit[R]) {
	r.Fields(1, func(key uint64) {
		switch key {
		case 0:
			r.part(&e.Node)
		case 1:
			r.Tuple(2)
			e.Path = &write[R, string]{Value: r.Text(), Replaces: codec.List(r.Reader, r.ref)}
		case 2:
			r.Tuple(2)
			e.Mode = &write[R, content.Mode]{Value: content.Mode(r.Uint(math.MaxUint8)), Replaces: codec.List(r.Reader, r.ref)}
		case 3:
			e.Hunks = codec.List(r.Reader, r.hunk)
		case 4:
			e.Into = &part[R]{}
			r.part(e.Into)
		default:
			r.Fail()
		}
	})
}

func (r *reader[R]) hunk(h *hunk[R]) {
	r.Fields(0, func(key uint64) {
		switch key {
		case 0:
			r.runs(&h.Consumes)
		case 1:
			h.Atoms = r.Uint32()
		case 2:
			h.Text = r.SharedText()
		case 3:
			r.Tuple(3)
			h.Blob = &Blob{Kind: Kind(r.Uint(math.MaxUint8)), Size: r.Int(math.MaxInt64), ID: r.ID()}
		case 4:
			h.Needs = codec.List(r.Reader, r.part)
		case 5:
			h.Settles = codec.List(r.Reader, r.part)
		case 6:
			h.Chains = codec.List(r.Reader, r.runs)
		default:
			r.Fail()
		}
	})
}

// A writer stores each reference as a number.
type writer struct {
	codec.Writer
	number func(ID) uint32
}

func (w *writer) refs(ids []ID) {
	w.Array(len(ids))
	for _, id := range ids {
		w.Uint(w.number(id))
	}
}

func (w *writer) part(p NodeID) {
	w.Array(2)
	w.Uint(w.number(p.Change))
	w.Uint(p.Index)
}

func (w *writer) parts(at int, key uint32, parts []HunkID) {
	if len(parts) == 0 {
		return
	}
	w.Key(at, key)
	w.Array(len(parts))
	for _, p := range parts {
		w.part(p)
	}
}

func (w *writer) runs(runs []Run) {
	w.Array(len(runs))
	for i := range runs {
		x := &runs[i]
		w.Array(4)
		for _, n := range [...]uint32{w.number(x.Change), x.Hunk, x.Start, x.Count} {
			w.Uint(n)
		}
	}
}

func (w *writer) edit(e *Edit) {
	at := w.Map()
	w.Key(at, 0)
	w.part(e.Node)
	if e.Path != nil {
		w.Key(at, 1)
		w.Array(2)
		w.Text(e.Path.Value)
		w.refs(e.Path.Replaces)
	}
	if e.Mode != nil {
		w.Key(at, 2)
		w.Array(2)
		w.Uint(uint32(e.Mode.Value))
		w.refs(e.Mode.Replaces)
	}
	if len(e.Hunks) > 0 {
		w.Key(at, 3)
		w.Array(len(e.Hunks))
		for i := range e.Hunks {
			w.hunk(&e.Hunks[i])
		}
	}
	if e.Into != nil {
		w.Key(at, 4)
		w.part(*e.Into)
	}
}

func (w *writer) hunk(h *Hunk) {
	at := w.Map()
	if len(h.Consumes) > 0 {
		w.Key(at, 0)
		w.runs(h.Consumes)
	}
	if h.Atoms > 0 {
		w.Key(at, 1)
		w.Uint(h.Atoms)
	}
	if h.Text != "" {
		w.Key(at, 2)
		w.Text(h.Text)
	}
	if h.Blob != nil {
		w.Key(at, 3)
		w.Array(3)
		w.Uint(uint32(h.Blob.Kind))
		w.Int(h.Blob.Size)
		w.Bytes(h.Blob.ID[:])
	}
	w.parts(at, 4, h.Needs)
	w.parts(at, 5, h.Settles)
	if len(h.Chains) > 0 {
		w.Key(at, 6)
		w.Array(len(h.Chains))
		for _, chain := range h.Chains {
			w.runs(chain)
		}
	}
}

package change

import (
	"math"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

// An Entry is one edit with what rendering needs to know of its change, so
// that a file's history can be read without the other files of those changes.
type Entry struct {
	Change ID
	Signer identity.KeyID
	Time   int64
	*Edit
}

// Entry returns the change's ith edit as an Entry.
func (c *Change) Entry(i int) Entry {
	return Entry{Change: c.ID, Signer: c.Signer, Time: c.Time, Edit: &c.Edits[i]}
}

// numbering returns a function that gives each value its place in a list, which it extends.
func numbering[T comparable](list *[]T) func(T) uint32 {
	places := map[T]uint32{}
	return func(value T) uint32 {
		place, listed := places[value]
		if !listed {
			place = uint32(len(*list))
			places[value], *list = place, append(*list, value)
		}
		return place
	}
}

// EncodeEntries returns the form of entries in the index, which names each change and signer once:
// [changes, signers, entries], where an entry is [change, signer, time, edit].
func EncodeEntries(entries []Entry) []byte {
	const slack = 64 // bytes for an entry, a hunk or a reference, as a guess
	size := 0
	for _, e := range entries {
		size += slack
		for i := range e.Hunks {
			size += slack + len(e.Hunks[i].Text)
		}
	}
	var changes []ID
	var signers []identity.KeyID
	w, signer := writer{make(codec.Writer, 0, size), numbering(&changes)}, numbering(&signers)
	w.Array(len(entries))
	for _, e := range entries {
		w.Array(4)
		w.Uint(w.number(e.Change))
		w.Uint(signer(e.Signer))
		w.Int(e.Time)
		w.edit(e.Edit)
	}
	out := make(codec.Writer, 0, (len(changes)+len(signers))*(2+len(ID{}))+slack+len(w.Writer))
	out.Array(3)
	writeIDs(&out, changes)
	writeIDs(&out, signers)
	return append(out, w.Writer...)
}

func writeIDs[T ID | identity.KeyID](w *codec.Writer, ids []T) {
	w.Array(len(ids))
	for _, id := range ids {
		bytes := [32]byte(id)
		w.Bytes(bytes[:])
	}
}

// DecodeEntries is the inverse of EncodeEntries. As for Decode, data must never change.
func DecodeEntries(data []byte) ([]Entry, error) {
	r := reader[ID]{Reader: codec.NewReader(data)}
	r.Tuple(3)
	changes, signers := readIDs(r.Reader), readIDs(r.Reader)
	r.resolve = func(place uint32) ID { return listed(r.Reader, changes, place) }
	entries := codec.List(r.Reader, func(e *Entry) {
		r.Tuple(4)
		*e = Entry{r.resolve(r.Uint32()), identity.KeyID(listed(r.Reader, signers, r.Uint32())), r.Int(math.MaxInt64), &Edit{}}
		r.edit(e.Edit)
	})
	return entries, r.End()
}

// EntryChanges returns the Change of each entry that DecodeEntries would, in a fraction of its time.
func EntryChanges(data []byte) ([]ID, error) {
	r := codec.NewReader(data)
	r.Tuple(3)
	changes := readIDs(r)
	r.Skip()
	own := codec.List(r, func(id *ID) {
		r.Tuple(4)
		*id = listed(r, changes, r.Uint32())
		for range 3 {
			r.Skip()
		}
	})
	return own, r.End()
}

func listed(r *codec.Reader, list []ID, place uint32) ID {
	if uint64(place) >= uint64(len(list)) {
		r.Fail()
		return ID{}
	}
	return list[place]
}

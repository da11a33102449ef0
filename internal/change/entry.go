package change

import (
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

// storedEntries names each change and signer once.
type storedEntries struct {
	_       struct{} `cbor:",toarray"`
	Changes []ID
	Signers []identity.KeyID
	Entries []storedEntry
}

type storedEntry struct {
	_              struct{} `cbor:",toarray"`
	Change, Signer uint32
	Time           int64
	Edit           edit[uint32]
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

// EncodeEntries returns the form of entries in the index.
func EncodeEntries(entries []Entry) []byte {
	var s storedEntries
	changes, signers := numbering(&s.Changes), numbering(&s.Signers)
	s.Entries = mapSlice(entries, func(e Entry) storedEntry {
		return storedEntry{Change: changes(e.Change), Signer: signers(e.Signer), Time: e.Time, Edit: mapEdit(e.Edit, changes)}
	})
	return codec.Encode(&s)
}

// DecodeEntries is the inverse of EncodeEntries.
func DecodeEntries(data []byte) (entries []Entry, err error) {
	var s storedEntries
	if err := codec.Decode(data, &s); err != nil {
		return nil, err
	}
	change := func(place uint32) ID { return listed(s.Changes, place, &err) }
	entries = mapSlice(s.Entries, func(e storedEntry) Entry {
		return Entry{Change: change(e.Change), Signer: listed(s.Signers, e.Signer, &err), Time: e.Time, Edit: new(mapEdit(&e.Edit, change))}
	})
	return entries, err
}

func listed[T any](list []T, place uint32, err *error) (value T) {
	if uint64(place) >= uint64(len(list)) {
		*err = codec.ErrMalformed
		return value
	}
	return list[place]
}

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

type storedEntry struct {
	_      struct{} `cbor:",toarray"`
	Change ID
	Signer identity.KeyID
	Time   int64
	Deps   []ID
	Edits  []edit[uint32]
}

// Encode returns the entry's form in the index.
func (e Entry) Encode() []byte {
	s := storedEntry{Change: e.Change, Signer: e.Signer, Time: e.Time}
	s.Deps, s.Edits = pack(e.Change, []Edit{*e.Edit})
	return codec.Encode(&s)
}

// DecodeEntry is the inverse of Entry.Encode.
func DecodeEntry(data []byte) (Entry, error) {
	var s storedEntry
	if err := codec.Decode(data, &s); err != nil {
		return Entry{}, err
	}
	edits, err := unpack(s.Change, s.Deps, s.Edits)
	if err != nil {
		return Entry{}, err
	}
	if len(edits) != 1 {
		return Entry{}, codec.ErrMalformed
	}
	return Entry{Change: s.Change, Signer: s.Signer, Time: s.Time, Edit: &edits[0]}, nil
}

package policy

import (
	"math"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

// A move or a seal may list a whole history, so these read what their tags define without reflection.

func readIDs(r *codec.Reader) []identity.ID {
	if ids := codec.List(r, func(id *identity.ID) { r.Fill(id[:]) }); ids != nil {
		return ids
	}
	return []identity.ID{}
}

// readSetID reads an ID that is left out when it is zero.
func readSetID(r *codec.Reader) (id identity.ID) {
	if id = r.ID(); id == (identity.ID{}) {
		r.Fail()
	}
	return id
}

func readMove(data []byte) (m moveWire, err error) {
	r := codec.NewReader(data)
	r.Fields(0b11_1111_0111, func(key uint64) {
		switch key {
		case 0:
			m.Version = uint(r.Uint(math.MaxUint))
		case 1:
			m.Repo = r.ID()
		case 2:
			m.Bookmark = r.Text()
		case 3:
			m.Previous = readSetID(r)
		case 4:
			m.Added = readIDs(r)
		case 5:
			m.Removed = readIDs(r)
		case 6:
			m.Tree = r.ID()
		case 7:
			m.Policy = r.ID()
		case 8:
			m.Time = identity.Time(r.Int(math.MaxInt64))
		case 9:
			m.Accepted = readIDs(r)
		case 10:
			m.Base = readSetID(r)
		default:
			r.Fail()
		}
	})
	return m, r.End()
}

func readSeal(data []byte) (s sealWire, err error) {
	r := codec.NewReader(data)
	r.Fields(0b1111, func(key uint64) {
		switch key {
		case 0:
			s.Version = uint(r.Uint(math.MaxUint))
		case 1:
			s.Repo = r.ID()
		case 2:
			s.Changes = readIDs(r)
		case 3:
			s.Time = identity.Time(r.Int(math.MaxInt64))
		default:
			r.Fail()
		}
	})
	return s, r.End()
}

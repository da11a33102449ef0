package history

import (
	"math"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

// readHeader is codec.Decode, without reflection. The envelope shares its memory with data.
func readHeader(data []byte, h *Header) error {
	r := codec.NewReader(data)
	numbers := func() []Number { return codec.List(r, func(n *Number) { *n = Number(r.Uint32()) }) }
	r.Fields(0b11001111, func(key uint64) {
		switch key {
		case 0:
			h.ID = r.ID()
		case 1:
			h.Signer = r.ID()
		case 2:
			h.Author = r.ID()
		case 3:
			h.Time = identity.Time(r.Int(math.MaxInt64))
		case 4:
			h.Deps = numbers()
		case 5:
			h.Folds = numbers()
		case 6:
			h.Seen = identity.Time(r.Int(math.MaxInt64))
		case 7:
			r.Fill(h.Birth[:])
		case 8:
			h.Session = r.Text()
		case 9:
			h.Envelope = r.Bytes()
		case 10:
			if h.Blob = r.ID(); h.Blob == [32]byte{} {
				r.Fail()
			}
		case 11:
			h.Git = change.ReadOrigin(r)
		case 12:
			h.Message = r.Text()
		default:
			r.Fail()
		}
	})
	return r.End()
}

// readState is codec.Decode, without reflection.
func readState(data []byte, s *state) error {
	r := codec.NewReader(data)
	r.Fields(0b110, func(key uint64) {
		switch key {
		case 0:
			if r.Fill(s.Parent[:]); s.Parent == (StateID{}) {
				r.Fail()
			}
		case 1:
			s.Added = codec.List(r, func(n *Number) { *n = Number(r.Uint32()) })
		case 2:
			s.Depth = int(r.Int(math.MaxInt))
		case 3:
			s.Commit = r.Bool()
		default:
			r.Fail()
		}
	})
	return r.End()
}

package history

import (
	"testing"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec/codectest"
)

func FuzzReadHeader(f *testing.F) {
	sample := &Header{
		ID: [32]byte{1}, Signer: [32]byte{2}, Author: [32]byte{3}, Time: 4, Deps: []Number{5}, Folds: []Number{6 << 20}, Git: &change.Origin{Commit: "c"},
		Seen: 7, Birth: StateID{8}, Session: "s", Envelope: []byte("e"), Blob: [32]byte{9, 9}, Message: "m",
	}
	codectest.Fuzz(f, sample, func(data []byte) (h Header, err error) {
		err = readHeader(data, &h)
		return h, err
	})
}

func FuzzReadState(f *testing.F) {
	codectest.Fuzz(f, &state{Parent: StateID{1, 1}, Added: []Number{2, 3 << 20}, Depth: 4, Commit: true}, func(data []byte) (s state, err error) {
		err = readState(data, &s)
		return s, err
	})
}

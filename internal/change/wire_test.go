package change

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/codec/codectest"
)

func FuzzReadBody(f *testing.F) {
	c := sample()
	b := body{Version: version, Author: c.Author, Time: -1 << 40, Message: c.Message, Folds: c.Folds, Origin: &Origin{
		Commit: "c", Author: Ident{Name: "a", Time: 1 << 20, Zone: -730}, Committer: &Ident{}, Parents: []ID{first}, Whole: true, Includes: []ID{second},
	}}
	b.Deps, b.Edits = pack(c.ID, c.Edits)
	codectest.Fuzz(f, &b, readBody)
}

func TestEditsAreWrittenAsTheirTagsSay(t *testing.T) {
	for _, e := range sample().Edits {
		number := func(id ID) uint32 { return 1 << (9 * id[0]) }
		w := writer{number: number}
		w.edit(&e)
		require.Equal(t, codec.Encode(new(mapEdit(&e, number))), []byte(w.Writer))
	}
}

package change

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

func TestOriginsAreChecked(t *testing.T) {
	decode := func(spoil func(*Origin)) error {
		o := &Origin{Commit: strings.Repeat("c", 20), Author: Ident{Name: "\xff", Time: 1, Zone: -730}, Parents: []ID{{2}, {1}, {1}}, Whole: true}
		spoil(o)
		c, err := Decode(ID{9}, identity.KeyID{}, codec.Encode(&body{Version: version, Origin: o}))
		if err == nil {
			require.Equal(t, o, c.Origin)
		}
		return err
	}
	require.NoError(t, decode(func(*Origin) {}))
	for name, spoil := range map[string]func(*Origin){
		"a short commit ID":     func(o *Origin) { o.Commit = "c" },
		"a header in a name":    func(o *Origin) { o.Author.Name = "a\nparent b" },
		"an email that ends":    func(o *Origin) { o.Committer = &Ident{Email: "a> 1"} },
		"the author twice":      func(o *Origin) { o.Committer = &o.Author },
		"a time out of range":   func(o *Origin) { o.Author.Time = MaxIdentTime + 1 },
		"a zone out of range":   func(o *Origin) { o.Author.Zone = -2400 },
		"itself as a parent":    func(o *Origin) { o.Parents[0] = ID{} },
		"includes out of order": func(o *Origin) { o.Includes = []ID{{2}, {1}} },
	} {
		require.ErrorIs(t, decode(spoil), ErrInvalid, name)
	}
}

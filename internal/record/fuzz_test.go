package record

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/store"
)

// FuzzChain reads any two deltas, one on the other. Composing them must give what applying each in turn does.
func FuzzChain(f *testing.F) {
	base := noise(1, 300)
	middle := slices.Concat(base[100:], []byte("new"), base[:50])
	f.Add(appendDelta(nil, base, middle), appendDelta(nil, middle, slices.Concat(middle[150:], middle[:40])))
	f.Add([]byte{0, 3, 0}, []byte{1, 0, 0xff, 0xff, 0xff, 0xff, 0x07, 0})
	db, err := store.Create(f.TempDir())
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, lower, upper []byte) {
		if len(lower)+len(upper) > 1000 {
			t.Skip("each three bytes can double the value")
		}
		batch := db.Begin(t.Context())
		defer batch.Close()
		refs, want, valid := [...]Ref{{1}, {2}, {3}}, base, true
		batch.Put(store.Records, refs[0][:], append([]byte{whole}, base...))
		for i, delta := range [][]byte{lower, upper} {
			batch.Put(store.Records, refs[i+1][:], slices.Concat([]byte{onRecord}, refs[i][:], delta))
			pieces, ok := parseDelta(delta)
			if valid = valid && ok; valid {
				want, valid = assemble(pieces, want)
			}
		}
		if got, err := cold(batch).Read(Source{Ref: refs[2]}); valid {
			require.NoError(t, err)
			require.Equal(t, string(want), string(got))
		} else if err != nil {
			require.ErrorIs(t, err, store.ErrCorrupt)
		}
	})
}

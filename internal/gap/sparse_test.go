package gap

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSparseSetsAgreeWithMaps(t *testing.T) {
	const limit = 400
	rapid.Check(t, func(t *rapid.T) {
		draw := func() (*sparse, map[uint]bool) {
			set, model := &sparse{}, map[uint]bool{}
			for _, n := range rapid.SliceOfN(rapid.UintRange(0, limit/20), 0, 8).Draw(t, "members") {
				set, model[n*20] = set.with(n*20), true
			}
			return set, model
		}
		a, inA := draw()
		b, inB := draw()
		either, both, inEither := union([]*sparse{a, b}), a.intersection(b), maps.Clone(inA)
		maps.Copy(inEither, inB)
		for n := range uint(limit + 1) {
			require.True(t, either.has(n) == inEither[n] && both.has(n) == (inA[n] && inB[n]), n)
		}
		require.Equal(t, len(inEither) == len(inA), a.holds(b))
	})
}

package revset_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bits-and-blooms/bitset"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/revset"
)

// BenchmarkEvaluate runs on 100,000 changes with three dependencies each. Its
// view tests the signer of every candidate, where an index would test each
// signer once.
func BenchmarkEvaluate(b *testing.B) {
	const size = 100_000
	random := rand.New(rand.NewPCG(1, 2))
	h := graphOf(size, func(n uint32) []uint32 {
		return []uint32{n - 1 - random.Uint32N(min(n, 8)), n - 1 - random.Uint32N(min(n, 200)), random.Uint32N(n)}
	})
	for n, c := range h.changes {
		c.signer, c.time = []revset.Identity{dba, aider, aider2}[n%3], time.Unix(int64(n), 0)
	}
	h.refs[revset.Ref{Name: "old"}] = bitset.New(size / 2).SetAll()
	for _, text := range []string{
		"old..main", "signed_by(aider)", "signed_by(aider) & old..main", "::c99999", "c00001::", "c00100::c99999",
		"heads(all())", "roots(old..main)", "parents(main, 50)", "connected(c00100 | c99999)",
		"fork_point(old | main)", "fork_point(c99990 | c99999)", "fork_point(heads(all()))", "latest(all(), 10)",
	} {
		b.Run(text, func(b *testing.B) {
			expression, err := revset.Parse(text)
			require.NoError(b, err)
			for b.Loop() {
				_, err = expression.Evaluate(b.Context(), h, revset.Options{})
			}
			require.NoError(b, err)
		})
	}
}

package history

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatIsRememberedOfDescentAgreesWithAWalk(t *testing.T) {
	const commits = 120
	random, h := rand.New(rand.NewPCG(1, 2)), &History{}
	for n := Number(1); n <= commits; n++ {
		l := &lineage{}
		for ; n > 1 && l.parents < 3 && random.IntN(10) < 9-3*l.parents; l.parents++ {
			l.numbers = append(l.numbers, n-1-Number(random.IntN(min(int(n)-1, 12))))
		}
		h.lineages.Store(n, l)
		h.lineagePages.Store(n/pageRows*pageRows, &[pageRows]*lineage{})
	}
	answers := map[bool]int{}
	for _, i := range random.Perm(commits * commits) {
		commit, target := Number(1+i/commits), Number(1+i%commits)
		all, err := h.ancestors(commit)
		require.NoError(t, err)
		leads, err := h.leadsTo(commit, target)
		require.NoError(t, err)
		require.Equal(t, all.Test(uint(target)), leads, "from %s to %s", commit, target)
		answers[leads]++
	}
	require.Greater(t, min(answers[true], answers[false]), commits)
}

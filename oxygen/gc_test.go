package oxygen_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestGCDerivesTreesOnlyWhenThatFreesSpace(t *testing.T) {
	f := newFixture(t, files{"a": "\n"})
	derived := false
	repo := must(oxygen.Open(f.ctx, f.Dir(), oxygen.Options{Progress: func(p oxygen.Progress) { derived = derived || p.Step == "Indexing" }}))(f)
	defer repo.Close()
	edits := 0
	for _, step := range []struct {
		commits int
		derives bool
	}{{8, true}, {0, false}, {1, false}, {4, true}} {
		for range step.commits {
			edits++
			f.commit(f, files{"a": strconv.Itoa(edits) + "\n"})
		}
		derived = false
		must(repo.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
		require.Equal(t, step.derives, derived, "after %d edits", edits)
		require.Equal(t, strconv.Itoa(edits)+"\n", f.cat("a", ""))
		f.sound()
	}
}

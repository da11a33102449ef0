package oxygen_test

import (
	"strconv"
	"testing"
	"time"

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

func TestKeepingNothingDropsWhatWasJustDone(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.agent("s")
	stopped := f.options
	stopped.Now = func() time.Time { return time.Unix(0, f.clock.Load()) }
	repo := must(oxygen.Open(f.ctx, f.Dir(), stopped))(f)
	defer repo.Close()
	must(repo.DropAgent(f.ctx, "s"))(f)
	require.Equal(t, 1, must(repo.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f).Workspaces)
}

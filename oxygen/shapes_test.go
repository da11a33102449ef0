package oxygen_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestAFoldsManySourcesShareAStateInAClone(t *testing.T) {
	const sources = 100
	f := newShared(t, files{"f": lines("a b c")})
	agent := f.agent("aider")
	var chain []oxygen.ChangeID
	for i := range sources {
		chain = append(chain, f.commit(agent, files{"f": lines(fmt.Sprintf("a %d c", i))}))
	}
	require.True(t, must(f.Land(f.ctx, "aider", oxygen.LandOptions{Fold: true}))(f).Landed)
	f.push()
	clone := f.clone()
	require.Less(t, clone.countKeys(store.States), 10)
	require.Equal(t, chain[sources-1], must(clone.Blame(f.ctx, "f", oxygen.BlameOptions{}))(f)[1].Change)
	require.Equal(t, lines("a 50 c"), clone.cat("f", string(chain[50])))
}

func TestManySessionsCommitLandAndTravel(t *testing.T) {
	f := newShared(t, files{"f": "f\n"})
	for i := range 24 {
		name := fmt.Sprint("agent", i)
		f.commit(must(f.StartAgent(f.ctx, name, oxygen.AgentOptions{InMemory: true}))(f), files{name: "work\n"})
		if i > 16 {
			require.True(t, must(f.fresh(new(bool)).Land(f.ctx, name, oxygen.LandOptions{}))(f).Landed)
			f.push()
		}
	}
	must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
	require.Equal(t, f.read(f), f.read(f.clone()))
}

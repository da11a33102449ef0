package oxygen_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// toolWrites records edits in the checkout as a hook does.
func (g *gitFixture) toolWrites(edits files) {
	g.t.Helper()
	must(g.AddDelegate(g.ctx, "tool", oxygen.AddDelegateOptions{Scope: identity.ScopeChanges, Kind: identity.KindAgent}))(g.fixture)
	g.write(g, edits)
	must(g.Commit(g.ctx, oxygen.CommitOptions{Message: "By the tool", As: "tool"}))(g.fixture)
}

func TestWhatAToolRecordsInTheCheckoutStaysUncommitted(t *testing.T) {
	g := besideGit(t, files{"a": nine, "b": "1\n"})
	early := g.agent("early")
	g.toolWrites(files{"a": nine + "unfinished\n", ".env": "secret\n"})
	late := g.agent("late")

	g.commit(late, files{"late": "1\n"})
	g.landWith("late", oxygen.LandOptions{Into: "review"})
	require.Equal(t, files{"a": nine, "b": "1\n", "late": "1\n"}, g.inGit("review"))

	g.commit(early, files{"a": "early\n" + nine})
	g.land("early")
	require.Equal(t, files{"a": "early\n" + nine, "b": "1\n"}, g.inGit("HEAD"))
	require.Equal(t, "early\n"+nine+"unfinished\n", g.onDisk(g)["a"])
	require.Equal(t, " M a\n?? .env", g.git("status", "--porcelain"))
	require.NotContains(t, g.git("log", "-1", "--format=%B"), "tool")

	// They stay out across git's commits and new branches.
	g.write(g, files{"b": "2\n"})
	g.git("switch", "-c", "next")
	g.git("commit", "-m", "only b", "b")
	g.land("late")
	require.Equal(t, files{"a": "early\n" + nine, "b": "2\n", "late": "1\n"}, g.inGit("HEAD"))

	g.commit(late, files{"a": nine + "finished\n"})
	require.ErrorContains(t, errOf(g.Land(g.ctx, "late", oxygen.LandOptions{})), `edits to "a" that git has not committed`)
	g.git("commit", "-m", "only a", "a")
	g.land("late")
	require.Equal(t, "early\n"+nine+"finished\n", g.inGit("HEAD")["a"])
	require.Equal(t, "?? .env", g.git("status", "--porcelain"))

	g.land("next")
	require.Equal(t, "secret\n", g.inGit("HEAD")[".env"])
	g.clean()
}

func TestAToolsRenameStaysUncommitted(t *testing.T) {
	g := besideGit(t, files{"old": nine})
	g.commit(g.agent("s"), files{"s": "1\n"})
	g.git("mv", "old", "new")
	g.toolWrites(files{})
	g.land("s")
	require.Equal(t, files{"old": nine, "s": "1\n"}, g.inGit("HEAD"))
	require.Equal(t, "R  old -> new", g.git("status", "--porcelain"))
}

func TestTheOwnersCommitOfAToolsFileLands(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	g.commit(g.agent("s"), files{"s": "1\n"})
	g.toolWrites(files{"a": "2\n"})
	g.commit(g, files{"a": "3\n"})
	g.land("s")
	require.Equal(t, files{"a": "3\n", "s": "1\n"}, g.inGit("HEAD"))
	g.clean()
}

func TestLandLeavesOutWhatGitHasStashed(t *testing.T) {
	g := besideGit(t, files{"a": nine, "b": "1\n"})
	g.commit(g.agent("s"), files{"a": "landed\n" + nine})
	g.commit(g, files{"a": nine + "stashed\n", "b": "stashed\n", "new": "stashed\n"})
	g.git("stash", "--include-untracked")
	g.land("s")
	require.Equal(t, files{"a": "landed\n" + nine, "b": "1\n"}, g.inGit("HEAD"))
	require.Empty(t, g.git("status", "--porcelain"))
	g.git("stash", "pop")
	require.Empty(t, g.status(g))
}

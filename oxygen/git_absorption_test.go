package oxygen_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestInitStartsFromHead(t *testing.T) {
	g := newCheckout(t, files{"kept": "1\n", "edited": "1\n", "deleted": "1\n", "staged": "1\n", "forced.log": "tracked\n"})
	g.git("switch", "-c", "develop")
	g.gitCommit("second", files{".gitignore": "*.log\n"})
	g.writeAt(g.root, files{"edited": "2\n", "deleted": gone, "staged": "2\n", "untracked": "new\n", "other.log": "x", ".git/info/exclude": "private", "private": "x"})
	g.git("add", "staged")
	before := g.git("status", "--porcelain")
	g.init()

	require.Equal(t, before, g.git("status", "--porcelain"))
	require.Equal(t, "develop", g.Bookmark())
	require.Len(t, g.log(""), 1)
	require.Equal(t, []string{"deleted deleted", "modified edited", "modified staged", "added untracked"}, g.status(g))
	require.Equal(t, g.inGit("HEAD"), g.onDisk(g.agent("a")))
}

func TestReadingSeesGitsCommitsAndStoresNothing(t *testing.T) {
	g := besideGit(t, files{"a": nine})
	g.gitCommit("one", files{"a": nine + "10\n"})
	g.gitCommit("two", files{"a": gone, "b": nine + "10\n", "c": "new\n"})
	operations := must(g.Operations(g.ctx, oxygen.ListOperationsOptions{}))(g.fixture)

	g.clean()
	seen := g.log("")
	require.Len(t, seen, 3)
	require.Equal(t, seen[:1], g.log(`description(substring:"two") & ~mine() & ::`+seen[0].Short()))
	require.Equal(t, "new\n", g.cat("c", ""))
	require.Equal(t, nine+"10\n", g.cat("a", string(seen[1])))
	blame := must(g.Blame(g.ctx, "b", oxygen.BlameOptions{}))(g.fixture)
	require.Equal(t, []oxygen.ChangeID{seen[2], seen[1]}, []oxygen.ChangeID{blame[0].Change, blame[9].Change})
	require.Equal(t, operations, must(g.Operations(g.ctx, oxygen.ListOperationsOptions{}))(g.fixture))

	g.absorb()
	require.Equal(t, seen, g.log(""))
	require.Empty(t, must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g.fixture).Reversed, "what git did is not Oxygen's to undo")
}

func TestEachUseOfGitIsAbsorbed(t *testing.T) {
	g := besideGit(t, files{"a": nine, "b": "1\n"})
	for i, use := range []func(){
		func() { g.gitCommit("edit", files{"a": "0\n" + nine}) },
		func() { g.git("commit", "--amend", "-m", "reworded") },
		func() { g.git("switch", "-c", "side", "HEAD~1"); g.gitCommit("side", files{"b": gone, "b/c": "2\n"}) },
		func() { g.git("rebase", "main") },
		func() { g.git("switch", "main") },
		func() { g.git("merge", "--no-ff", "-m", "merge", "side") },
		func() { g.git("pack-refs", "--all"); g.git("switch", "--detach", "HEAD~1") },
		func() { g.gitCommit("detached", files{"d": "1\n"}) },
		func() { g.git("switch", "-c", "tags/odd") },
		func() { g.git("branch", "-m", "renamed") },
		func() { g.git("switch", "--orphan", "fresh"); g.gitCommit("root", files{"only": "1\n"}) },
		func() { g.git("switch", "main"); g.git("reset", "--hard", "HEAD~2") },
		func() {
			g.gitCommit("dropped", files{"x": "1\n"})
			g.absorb()
			g.git("reset", "--hard", "HEAD~1")
			g.git("reflog", "expire", "--expire=now", "--all")
			g.git("gc", "--prune=now")
		},
		func() {
			for n := range 70 {
				g.gitCommit("many", files{"a": fmt.Sprintln(n)})
			}
		},
	} {
		use()
		require.Empty(t, g.status(g), "use %d", i)
		s := must(g.StartAgent(g.ctx, fmt.Sprint("a", i), oxygen.AgentOptions{}))(g.fixture)
		require.Equal(t, g.inGit("HEAD"), g.onDisk(s), "use %d", i)
		must(g.DropAgent(g.ctx, s.Name(), oxygen.DropAgentOptions{}))(g.fixture)
		g.clean()
	}
	require.Equal(t, "main", g.Bookmark())
	require.Equal(t, 64, len(g.log(`main & description(substring:"many")`))-1, "the commits before the last 64 share a change")
}

func TestGitCommitsWhatOxygenAlreadyHas(t *testing.T) {
	g := besideGit(t, files{"a": "1\n", "b": "1\n"})
	g.commit(g, files{"a": "2\n", "b": "2\n"})
	g.writeAt(g.root, files{"a": "3\n"})
	g.git("commit", "-m", "further", "a")
	require.Empty(t, must(g.Status(g.ctx, oxygen.StatusOptions{}))(g.fixture).Conflicts)
	g.absorb()
	require.Equal(t, files{"a": "3\n", "b": "2\n"}, g.onDisk(g.agent("a")))
	require.Equal(t, " M b", g.git("status", "--porcelain"))

	g.commit(g, files{"a": "4\n"})
	g.git("commit", "-am", "the same")
	require.ErrorIs(t, errOf(g.Undo(g.ctx, oxygen.UndoOptions{})), oxygen.ErrBlocked)
	g.clean()
}

// To git, what only Oxygen has committed is an edit, which a switch takes along.
func TestEditsThatGitTakesAwayDoNotComeBack(t *testing.T) {
	g := besideGit(t, files{"a": "1\n", "b": "1\n"})
	mine := g.commit(g, files{"a": "for the feature\n"})
	g.git("switch", "-c", "feature")
	g.git("commit", "-am", "feature")
	g.absorb()
	require.Contains(t, g.log("feature"), mine)
	g.git("switch", "main")
	g.clean()

	s := g.agent("s")
	g.commit(s, files{"b": "2\n"})
	g.land("s")
	require.Equal(t, files{"a": "1\n", "b": "2\n"}, g.inGit("main"))
	g.clean()
}

func TestSyncBringsGitsCommits(t *testing.T) {
	g := besideGit(t, files{"a": nine})
	s := g.agent("s")
	g.commit(s, files{"a": "0\n" + nine})
	g.gitCommit("end", files{"a": nine + "10\n"})
	g.git("switch", "-c", "elsewhere", "HEAD~1")
	must(s.Sync(g.ctx))(g.fixture)
	require.Equal(t, files{"a": "0\n" + nine + "10\n"}, g.onDisk(s))
	require.Equal(t, "1\t0\ta", g.gitIn(s.Dir(), "diff", "--numstat"), "git shows only the agent's own work")
}

func TestGitInitAfterOxygen(t *testing.T) {
	g := newCheckout(t, nil)
	require.NoError(t, os.RemoveAll(filepath.Join(g.root, ".git")))
	g.writeAt(g.root, files{"a": "1\n"})
	g.init()
	g.git("init", "--initial-branch=master")
	g.absorb()
	s := g.agent("s")
	g.commit(s, files{"b": "1\n"})
	g.land("s")
	require.Equal(t, files{"a": "1\n", "b": "1\n"}, g.inGit("master"))
	require.Equal(t, "Owner <owner@example.com>", g.git("log", "--format=%an <%ae>"))
	g.clean()
}

func TestImportingTheCheckoutsOwnHistory(t *testing.T) {
	g := newCheckout(t, files{".gitattributes": "*.bat eol=crlf\n", "run.bat": "1\r\n", "a": "1\n"})
	first := g.git("rev-parse", "HEAD")
	g.gitCommit("second", files{"a": "1\n2\n"})
	g.init()
	for round := range 2 {
		g.gitCommit("further", files{"a": fmt.Sprintln("1\n2\nround", round)})
		result := must(g.ImportGit(g.ctx, g.root, oxygen.ImportGitOptions{}))(g.fixture)
		require.Equal(t, "main", result.Bookmark)
		require.Equal(t, result.Commits[first], must(g.Blame(g.ctx, "a", oxygen.BlameOptions{}))(g.fixture)[0].Change)
		require.Equal(t, "1\r\n", g.onDisk(g)["run.bat"])
		g.clean()
	}
	s := g.agent("s")
	g.commit(s, files{"a": "0\n1\n2\nround 1\n"})
	g.gitCommit("meanwhile", files{"a": "1\n2\nround 2\n"})
	require.Equal(t, "git/main", must(g.ImportGit(g.ctx, g.root, oxygen.ImportGitOptions{}))(g.fixture).Bookmark)
	g.land("s")
	require.Equal(t, "0\n1\n2\nround 2\n", g.inGit("HEAD")["a"])
	require.Empty(t, must(g.ImportGit(g.ctx, g.root, oxygen.ImportGitOptions{}))(g.fixture).Conflicts)
	g.clean()
}

func TestAReservedPathBlocksOnlyWhileGitTracksIt(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	g.writeAt(g.root, files{"d/.oxy/f": "1\n"})
	g.git("add", "--force", "d")
	g.git("commit", "-m", "reserved")
	require.ErrorContains(t, errOf(g.Commit(g.ctx, oxygen.CommitOptions{})), "git rm --cached")
	g.git("rm", "-r", "d")
	g.gitCommit("gone", files{"a": "2\n"})
	g.absorb()
	g.clean()
}

func TestANewGitDirectoryIgnoresTheStoreToo(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	require.NoError(t, os.Remove(filepath.Join(g.root, ".git/info/exclude")))
	g.git("commit", "--amend", "-m", "again")
	g.absorb()
	g.clean()
}

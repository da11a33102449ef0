package oxygen_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

func TestLandMakesOneCommitAndKeepsTheOwnersEdits(t *testing.T) {
	g := besideGit(t, files{"shared": nine, "staged": "1\n", "old": "1\n", "dir": "file\n"})
	first := g.git("rev-parse", "HEAD")
	s := g.agent("fix")
	g.commit(s, files{"shared": "0\n" + nine, "old": gone})
	g.writeAt(s.Dir(), files{"dir": gone, "dir/run": "#!/bin/sh\n", "-odd\n\xff": "x"})
	require.NoError(t, os.Chmod(filepath.Join(s.Dir(), "dir/run"), 0o755))
	require.NoError(t, os.Symlink("shared", filepath.Join(s.Dir(), "link")))
	g.commit(s, nil)
	g.write(g, files{"staged": "2\n", "shared": nine + "staged\n", "new": "staged\n"})
	g.git("add", "-A")
	g.write(g, files{"shared": nine + "staged\nunstaged\n", "untracked": "1\n"})

	result := g.landWith("fix", oxygen.LandOptions{Fold: true, Message: "Fix it\n\nOxygen-Agent: another\n---\n# ------------------------ >8 ------------------------"})
	require.Equal(t, string(result.GitCommit)+" "+first+" Git User Fix it", g.git("log", "-1", "--format=%H %P %an %s"))
	require.Equal(t, "Oxygen-Agent: fix\nOxygen-Change: "+string(result.Added[0]), g.git("log", "-1", "--format=%(trailers)"))
	require.NotContains(t, g.git("log", "-1", "--format=%B"), "\nOxygen-Agent: another")
	require.Equal(t, files{"shared": "0\n" + nine, "staged": "1\n", "dir/run": "#!/bin/sh\n", "link": "shared", "-odd\n\xff": "x"}, g.inGit("HEAD"))
	require.Equal(t, []string{"100755", "120000"}, strings.Fields(g.git("ls-tree", "--format=%(objectmode)", "HEAD", "dir/run", "link")))
	require.Equal(t, "A  new\nMM shared\nM  staged\n?? untracked", g.git("status", "--porcelain"))
	require.Equal(t, "0\n"+nine+"staged", g.git("show", ":shared"))
	require.Equal(t, "0\n"+nine+"staged\nunstaged\n", g.onDisk(g)["shared"])
}

func TestLandRefusesANameThatGitWouldLeaveOut(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	s := g.agent("s")
	require.NoError(t, os.Symlink("a", filepath.Join(s.Dir(), ".gitmodules")))
	g.commit(s, files{"a": "2\n"})
	head := g.git("rev-parse", "HEAD")
	_, err := g.Land(g.ctx, "s", oxygen.LandOptions{})
	require.ErrorContains(t, err, ".gitmodules")
	require.Equal(t, head, g.git("rev-parse", "HEAD"))
}

func TestLandWaitsForGit(t *testing.T) {
	for cause, obstruct := range map[string]func(*gitFixture){
		"index.lock": func(g *gitFixture) { g.writeAt(g.root, files{".git/index.lock": ""}) },
		"main.lock":  func(g *gitFixture) { g.writeAt(g.root, files{".git/refs/heads/main.lock": ""}) },
		"merge":      func(g *gitFixture) { g.writeAt(g.root, files{".git/MERGE_HEAD": g.git("rev-parse", "HEAD")}) },
		"staged":     func(g *gitFixture) { g.write(g, files{"a": "3\n"}); g.git("add", "a") },
		"gpg":        func(g *gitFixture) { g.git("config", "commit.gpgSign", "yes"); g.git("config", "gpg.program", "false") },
		"sparse":     func(g *gitFixture) { g.git("config", "core.sparseCheckout", "true") },
	} {
		t.Run(cause, func(t *testing.T) {
			g := besideGit(t, files{"a": "1\n"})
			g.commit(g.agent("s"), files{"a": "2\n"})
			obstruct(g)
			head, disk, log := g.git("rev-parse", "HEAD"), g.onDisk(g), g.log("main")
			result, err := g.Land(g.ctx, "s", oxygen.LandOptions{})
			require.ErrorContains(t, err, cause)
			require.False(t, result.Landed)
			require.Empty(t, result.GitCommit)
			require.Equal(t, head, g.git("rev-parse", "HEAD"))
			require.Equal(t, disk, g.onDisk(g))
			require.Equal(t, log, g.log("main"))
		})
	}
}

func TestLandSignsAsGitIsConfigured(t *testing.T) {
	keygen := testenv.Program(t, "ssh-keygen")
	g := besideGit(t, files{"a": "1\n"})
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	require.NoError(t, os.WriteFile(key+".allowed", append([]byte("git@example.com "), must(os.ReadFile(key+".pub"))(g.fixture)...), 0o666))
	for name, value := range map[string]string{"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": key + ".allowed"} {
		g.git("config", name, value)
	}
	g.commit(g.agent("s"), files{"a": "2\n"})
	g.land("s")
	require.Equal(t, "G", g.git("log", "-1", "--format=%G?"))
}

// A hook that refuses the move of the branch stands in for a crash between Oxygen's write and git's.
func TestALandThatGitHasNotFollowed(t *testing.T) {
	for _, gitMovesOn := range []bool{false, true} {
		g := besideGit(t, files{"a": "1\n", "b": "1\n"})
		g.commit(g.agent("s"), files{"a": "2\n"})
		hook := filepath.Join(g.root, ".git/hooks/reference-transaction")
		require.NoError(t, os.WriteFile(hook, []byte("#!/bin/sh\n[ $1 != prepared ] || git diff --quiet HEAD\n"), 0o777))
		require.ErrorContains(t, errOf(g.Land(g.ctx, "s", oxygen.LandOptions{})), "the next command will try again")
		require.Empty(t, g.status(g))
		require.NoError(t, os.Remove(hook))
		if gitMovesOn {
			g.write(g, files{"b": "2\n"})
			g.git("commit", "-m", "meanwhile", "b")
			g.land("main")
		}
		g.absorb()
		require.Equal(t, "2\n", g.inGit("HEAD")["a"])
		g.clean()
	}
}

func TestUndoTakesTheGitCommitBack(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	first := g.git("rev-parse", "HEAD")
	g.commit(g.agent("s"), files{"a": "2\n", "new": "1\n"})
	landed := string(g.land("s").GitCommit)
	must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g.fixture)
	require.Equal(t, first, g.git("rev-parse", "HEAD"))
	g.clean()
	must(g.GC(g.ctx, oxygen.GCOptions{}))(g.fixture)
	must(g.Redo(g.ctx, oxygen.RedoOptions{}))(g.fixture)
	require.Equal(t, landed, g.git("rev-parse", "HEAD"))
	g.clean()

	// Git's own way to take it back lets it land again too.
	g.git("reset", "--hard", first)
	g.land("s")
	require.Equal(t, files{"a": "2\n", "new": "1\n"}, g.inGit("HEAD"))

	later := g.gitCommit("later", files{"b": "1\n"})
	require.ErrorIs(t, errOf(g.Undo(g.ctx, oxygen.UndoOptions{})), oxygen.ErrBlocked)
	require.Equal(t, later, g.git("rev-parse", "HEAD"))
}

func TestLandOnANewBranch(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	first, s := g.git("rev-parse", "HEAD"), g.agent("s")
	change := g.commit(s, files{"a": "2\n"})
	require.Equal(t, []oxygen.ChangeID{change}, must(g.Land(g.ctx, "s", oxygen.LandOptions{Into: "fix/auth", DryRun: true}))(g.fixture).Added)
	require.ErrorIs(t, errOf(g.Land(g.ctx, "s", oxygen.LandOptions{Into: "no good"})), oxygen.ErrInvalid)
	g.landWith("s", oxygen.LandOptions{Into: "fix/auth", Message: "For review"})
	require.Equal(t, first+" For review", g.git("log", "-1", "--format=%P %s", "fix/auth"))
	require.Equal(t, first, g.git("rev-parse", "HEAD"))
	g.clean()
	must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g.fixture)
	require.Equal(t, "* main", g.git("branch"))
	must(g.Redo(g.ctx, oxygen.RedoOptions{}))(g.fixture)

	// The branch gets the agent's further work, and not what the agent has synced from main.
	g.gitCommit("main moves on", files{"b": "1\n"})
	must(s.Sync(g.ctx))(g.fixture)
	g.commit(s, files{"a": "3\n"})
	g.landWith("s", oxygen.LandOptions{Into: "fix/auth"})
	require.Equal(t, files{"a": "3\n"}, g.inGit("fix/auth"))

	g.git("worktree", "add", t.TempDir(), "fix/auth")
	g.commit(s, files{"a": "4\n"})
	require.ErrorContains(t, errOf(g.Land(g.ctx, "s", oxygen.LandOptions{Into: "fix/auth"})), "another git worktree")
}

func TestWorkFromAnOldBranchUndoesNothingOnMain(t *testing.T) {
	g := newCheckout(t, files{"a": nine, "b": nine})
	g.git("branch", "old")
	g.gitCommit("newer", files{"a": nine + "newer\n"})
	g.init()
	g.git("switch", "old")
	s := g.agent("s")
	g.commit(s, files{"b": "0\n" + nine})
	g.git("switch", "main")
	require.ErrorIs(t, errOf(g.Merge(g.ctx, "old", oxygen.MergeOptions{})), oxygen.ErrBlocked)
	g.land("s")
	require.Equal(t, files{"a": nine + "newer\n", "b": "0\n" + nine}, g.inGit("main"))

	g.commit(s, files{"a": nine + "rival\n"})
	require.ErrorContains(t, errOf(g.Land(g.ctx, "s", oxygen.LandOptions{})), "another git branch")
	g.landWith("s", oxygen.LandOptions{Into: "old"})
	require.Equal(t, files{"a": nine + "rival\n", "b": "0\n" + nine}, g.inGit("old"))
}

func TestLandedWorkComesBackSquashed(t *testing.T) {
	for name, options := range map[string]oxygen.LandOptions{
		"branch": {Into: "review"}, "branch, folded": {Into: "review", Fold: true}, "main": {}, "main, folded": {Fold: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := besideGit(t, files{"a": nine, "b": "1\n"})
			upstream := filepath.Join(t.TempDir(), "upstream")
			g.git("clone", "-c", "user.name=Teammate", "-c", "user.email=teammate@example.com", g.root, upstream)
			s := g.agent("s")
			g.commit(s, files{"a": "first\n" + nine, "new": "1\n"})
			g.commit(s, files{"a": "second\n" + nine})
			into := g.landWith("s", options).Into
			g.commit(s, files{"a": "third\n" + nine, "new": "2\n"})

			g.writeAt(upstream, files{"b": "2\n"})
			g.gitIn(upstream, "commit", "-am", "before")
			g.gitIn(upstream, "pull", "--squash", "--no-rebase", g.root, into)
			g.gitIn(upstream, "commit", "-m", "Squashed")
			g.writeAt(upstream, files{"a": "second\n" + nine + "after\n"})
			g.gitIn(upstream, "commit", "-am", "after")
			g.git("pull", "--rebase", upstream, "main")

			require.Empty(t, must(g.Agents(g.ctx, oxygen.ListAgentsOptions{}))(g.fixture)[0].Conflicts)
			require.Len(t, must(g.Agents(g.ctx, oxygen.ListAgentsOptions{}))(g.fixture)[0].Changes, 1)
			require.Empty(t, must(s.Sync(g.ctx))(g.fixture).Conflicts)
			g.land("s")
			require.Equal(t, files{"a": "third\n" + nine + "after\n", "b": "2\n", "new": "2\n"}, g.inGit("main"))
			g.clean()
		})
	}
}

func TestGitFollowsASwitch(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	g.git("branch", "theirs")
	g.gitCommit("second", files{"a": "2\n"})
	g.branch("mine")
	require.Equal(t, "mine", g.git("branch", "--show-current"))
	g.commit(g, files{"b": "1\n"})
	g.switchTo("theirs")
	require.Equal(t, "theirs", g.git("branch", "--show-current"))
	require.Equal(t, files{"a": "1\n"}, g.onDisk(g))
	g.clean()
	must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g.fixture)
	require.Equal(t, "## mine\n?? b", g.git("status", "--porcelain", "--branch"))
	g.landWith("mine", oxygen.LandOptions{Into: "main"})
	require.Equal(t, files{"a": "2\n", "b": "1\n"}, g.inGit("main"))
}

func TestWhatAnAgentLandsReachesGitWithTheOwnersNextLand(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	s := must(g.StartAgent(g.ctx, "s", oxygen.AgentOptions{Scope: identity.ScopeChanges | identity.ScopeRefs}))(g.fixture)
	g.commit(s, files{"a": "2\n"})
	require.True(t, must(s.Land(g.ctx, "s", oxygen.LandOptions{}))(g.fixture).Landed)
	g.gitCommit("meanwhile", files{"b": "1\n"})
	g.land("main")
	require.Equal(t, files{"a": "2\n", "b": "1\n"}, g.inGit("HEAD"))
	g.clean()

	g.commit(s, files{"a": "3\n"})
	require.True(t, must(s.Land(g.ctx, "s", oxygen.LandOptions{}))(g.fixture).Landed)
	g.land("s")
	require.Equal(t, "3\n", g.inGit("HEAD")["a"])
	g.clean()
}

func TestFiltersRunInTheCheckout(t *testing.T) {
	g := newCheckout(t, files{"redact": "sed s/secret/hidden/\n", ".gitattributes": "*.cfg filter=redact\n"})
	g.git("config", "filter.redact.clean", "sh ./redact")
	s := g.init().agent("s")
	g.commit(s, files{"a.cfg": "secret\n"})
	g.landWith("s", oxygen.LandOptions{Into: "review"})
	require.Equal(t, "hidden\n", g.inGit("review")["a.cfg"])

	g.commit(s, files{"b.cfg": "secret\n", "redact": "echo the agent ran\n"})
	g.landWith("s", oxygen.LandOptions{Into: "review"})
	require.Equal(t, "hidden\n", g.inGit("review")["b.cfg"])
}

func TestLandDropsNothingThatIsOnlyStaged(t *testing.T) {
	for staged, incoming := range map[string]string{"d/file": "d", "d": "d/file"} {
		g := besideGit(t, files{"a": "1\n"})
		g.commit(g.agent("s"), files{incoming: "incoming\n"})
		g.write(g, files{staged: "staged\n"})
		g.git("add", staged)
		require.NoError(t, os.RemoveAll(filepath.Join(g.root, "d")))
		require.ErrorContains(t, errOf(g.Land(g.ctx, "s", oxygen.LandOptions{})), "what is staged")
		require.Equal(t, "staged", g.git("show", ":"+staged))
	}
}

func TestABranchGoesByItsNameInGit(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	s := g.agent("s")
	g.git("branch", "-m", "trunk")
	g.commit(s, files{"a": "2\n"})
	g.landWith("s", oxygen.LandOptions{Into: "trunk"})
	require.Equal(t, files{"a": "2\n"}, g.onDisk(g))
	g.clean()

	g.git("switch", "-c", "main")
	g.commit(s, files{"a": "3\n"})
	g.landWith("s", oxygen.LandOptions{Into: "main"})
	require.Equal(t, "3\n", g.inGit("main")["a"])
	require.Equal(t, "2\n", g.inGit("trunk")["a"])
	g.switchTo("trunk")
	require.Equal(t, "trunk", g.git("branch", "--show-current"))
	g.clean()
}

func TestADeletedBranchStartsFromHeadAgain(t *testing.T) {
	for _, merged := range []bool{true, false} {
		g := besideGit(t, files{"a": "1\n"})
		s := g.agent("s")
		g.commit(s, files{"a": "2\n"})
		g.landWith("s", oxygen.LandOptions{Into: "review", Fold: true})
		if merged {
			g.git("merge", "--squash", "review")
		}
		head := g.gitCommit("main moves on", files{"b": "1\n"})
		g.git("branch", "-D", "review")
		g.commit(s, files{"c": "1\n"})
		g.landWith("s", oxygen.LandOptions{Into: "review", Fold: true})
		require.Equal(t, head, g.git("rev-parse", "review~"))
		require.Equal(t, files{"a": "2\n", "b": "1\n", "c": "1\n"}, g.inGit("review"))
	}
}

func TestWorkLandsAgainAfterAResetToAnotherCommit(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	g.git("switch", "-c", "upstream")
	g.gitCommit("theirs", files{"b": "1\n"})
	g.git("switch", "main")
	s := g.agent("s")
	for _, text := range []string{"2\n", "3\n"} {
		g.commit(s, files{"a": text})
		g.landWith("s", oxygen.LandOptions{Fold: true})
	}
	g.git("reset", "--hard", "upstream")
	must(s.Sync(g.ctx))(g.fixture)
	g.land("s")
	require.Equal(t, files{"a": "3\n", "b": "1\n"}, g.inGit("HEAD"))

	// What is reverted stays so.
	g.git("revert", "--no-edit", "HEAD")
	require.False(t, must(g.Land(g.ctx, "s", oxygen.LandOptions{}))(g.fixture).Landed)
	g.clean()
}

func TestWorkLandsAgainAfterAResetAndEditsToItsFiles(t *testing.T) {
	for name, edit := range map[string]func(*gitFixture){
		"other lines": func(g *gitFixture) { g.gitCommit("mine", files{"a": nine + "last\n"}) },
		"a rename":    func(g *gitFixture) { g.git("mv", "a", "b"); g.git("commit", "-m", "move") },
	} {
		t.Run(name, func(t *testing.T) {
			g := besideGit(t, files{"a": nine})
			s := g.agent("s")
			g.commit(s, files{"a": "first\n" + nine, "new": nine})
			g.landWith("s", oxygen.LandOptions{Fold: true})
			g.git("reset", "--hard", "HEAD~")
			edit(g)
			want := files{"new": nine, "later": "1\n"}
			for path, text := range g.inGit("HEAD") {
				want[path] = "first\n" + text
			}

			g.commit(s, files{"later": "1\n"})
			g.land("s")
			require.Equal(t, want, g.inGit("HEAD"))
		})
	}
}

func TestWorkLandsAgainAfterAResetPastOtherCommits(t *testing.T) {
	g := besideGit(t, files{"a": nine})
	g.git("branch", "upstream")
	x, y, other := g.agent("x"), g.agent("y"), g.agent("other")
	g.commit(x, files{"a": "x\n" + nine, "x": "1\n"})
	g.landWith("x", oxygen.LandOptions{Fold: true})
	g.gitCommit("mine", files{"a": "x\n" + nine + "mine\n", "x": "mine\n"})
	g.git("commit", "--amend", "-m", "mine again")
	g.commit(y, files{"y": "1\n"})
	g.land("y")
	g.git("reset", "--soft", "upstream")
	g.git("commit", "-m", "all in one")
	g.absorb()
	require.False(t, must(g.Land(g.ctx, "y", oxygen.LandOptions{}))(g.fixture).Landed)

	g.git("reset", "--hard", "upstream")
	g.git("reflog", "expire", "--expire=now", "--all")
	g.git("gc", "--prune=now")
	g.clean()
	must(other.Sync(g.ctx))(g.fixture)
	require.Equal(t, files{"a": nine}, g.onDisk(other))
	g.land("y")
	require.Equal(t, files{"a": nine, "y": "1\n"}, g.inGit("HEAD"))
	g.land("x")
	require.Equal(t, files{"a": "x\n" + nine, "x": "1\n", "y": "1\n"}, g.inGit("HEAD"))
}

func TestWorkLandsAgainAfterARebaseDropsIt(t *testing.T) {
	g := besideGit(t, files{"a": nine})
	g.commit(g.agent("x"), files{"a": "x\n" + nine})
	g.commit(g.agent("y"), files{"a": nine + "y\n"})
	g.land("x")
	g.land("y")
	g.git("rebase", "--onto", "HEAD~2", "HEAD~")
	require.False(t, must(g.Land(g.ctx, "y", oxygen.LandOptions{}))(g.fixture).Landed)
	require.Len(t, g.land("x").Added, 1)
	require.Equal(t, files{"a": "x\n" + nine + "y\n"}, g.inGit("HEAD"))
	g.clean()
}

func TestRevertedWorkStaysOutWhenBothCommitsAreDropped(t *testing.T) {
	g := besideGit(t, files{"a": nine})
	g.commit(g.agent("x"), files{"a": "x\n" + nine})
	g.land("x")
	g.git("revert", "--no-edit", "HEAD")
	g.commit(g.agent("y"), files{"y": "1\n"})
	g.git("reset", "--hard", "HEAD~2")
	g.land("y")
	require.Equal(t, files{"a": nine, "y": "1\n"}, g.inGit("HEAD"))
}

func TestAnAmendedLandStays(t *testing.T) {
	for message, amended := range map[string]files{
		"--message=Without trailers": {"a": "first\n" + nine, "new": "1\n" + nine},
		"--no-edit":                  {"a": nine, "new": "all new\n"},
	} {
		g := besideGit(t, files{"a": nine})
		s := g.agent("s")
		g.commit(s, files{"a": "first\n" + nine, "new": nine})
		g.landWith("s", oxygen.LandOptions{Fold: true})
		g.write(g, amended)
		g.git("commit", "--amend", "--all", message)

		g.commit(s, files{"later": "1\n"})
		g.land("s")
		amended["later"] = "1\n"
		require.Equal(t, amended, g.inGit("HEAD"), message)
	}
}

func TestLandedWorkComesBackEdited(t *testing.T) {
	for _, merge := range []string{"--squash", "--no-ff"} {
		g := besideGit(t, files{"a": nine})
		s := g.agent("s")
		g.commit(s, files{"a": "first\n" + nine, "new": nine, "unwanted": "1\n"})
		g.landWith("s", oxygen.LandOptions{Into: "review", Fold: true})
		g.git("merge", merge, "--no-commit", "review")
		g.write(g, files{"a": "reviewed\n" + nine, "new": "reviewed\n" + nine})
		g.git("rm", "-f", "unwanted")
		g.git("commit", "--all", "--no-edit")

		g.commit(s, files{"new": nine + "more\n"})
		require.Empty(t, must(s.Sync(g.ctx))(g.fixture).Conflicts)
		g.land("s")
		require.Equal(t, files{"a": "reviewed\n" + nine, "new": "reviewed\n" + nine + "more\n"}, g.inGit("HEAD"))
		g.clean()
	}
}

// A filter and a hook stand in for a git commit at the worst moments of a land.
func TestGitCommitsDuringALand(t *testing.T) {
	const once = "[ -e .git/done ] || { touch .git/done; git commit -q --allow-empty -m meanwhile; } >&2 </dev/null"
	g := besideGit(t, files{".gitattributes": "a filter=slow\n"})
	s := g.agent("s")
	g.commit(s, files{"a": "1\n"})
	g.git("config", "filter.slow.clean", once+"; cat")
	g.land("s")
	require.Equal(t, "meanwhile", g.git("log", "-1", "--format=%s", "HEAD~"))
	g.clean()

	g.git("config", "--unset", "filter.slow.clean")
	g.commit(s, files{"a": "2\n"})
	require.NoError(t, os.Remove(filepath.Join(g.root, ".git/done")))
	require.NoError(t, os.WriteFile(filepath.Join(g.root, ".git/hooks/reference-transaction"), []byte("#!/bin/sh\n[ $1 != aborted ] || "+once+"\n"), 0o777))
	require.ErrorContains(t, errOf(g.Land(g.ctx, "s", oxygen.LandOptions{})), "has not followed")
	g.land("s")
	require.Equal(t, "2\n", g.inGit("HEAD")["a"])
	g.clean()
}

func TestTheLastSignatureCommitsWithTheLandersMessage(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	reviewer := g.colleague()
	g.editPolicy(func(p *policy.Policy) { p.Rules[0].Threshold = 2 })
	g.commit(g.agent("s"), files{"a": "2\n"})
	require.Equal(t, lacksSignature, g.lacks("s", oxygen.LandOptions{Message: "Fix it"}))
	require.Equal(t, "first", g.git("log", "-1", "--format=%s"))
	must(reviewer.Cosign(g.ctx, "main", oxygen.CosignOptions{}))(g.fixture)
	require.Equal(t, "Fix it", g.git("log", "-1", "--format=%s"))
	g.clean()
}

package oxygen_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestGitInAWorkspaceTouchesNobodyElse(t *testing.T) {
	g := besideGit(t, files{"a": "1\n", "b": "1\n"})
	g.commit(g, files{"b": "only Oxygen has this\n"})
	s, other := g.agent("s"), must(g.StartAgent(g.ctx, "other", oxygen.AgentOptions{Dir: t.TempDir()}))(g.fixture)
	g.write(g, files{"a": "the owner's edit\n"})
	g.write(other, files{"a": "the other's edit\n"})
	require.Equal(t, " M a", g.gitIn(other.Dir(), "status", "--porcelain"))
	before := snapshot(t, filepath.Join(g.root, ".git"))

	for _, command := range [][]string{{"reset", "--hard"}, {"stash"}, {"commit", "-am", "mine"}, {"branch", "-D", "main"}, {"clean", "-fdx"}, {"gc", "--prune=now"}} {
		g.write(s, files{"a": "before " + command[0] + "\n"})
		g.gitIn(s.Dir(), command...)
	}
	require.Equal(t, before, snapshot(t, filepath.Join(g.root, ".git")))
	require.Equal(t, []string{"modified a"}, g.status(s))

	g.git("clean", "-fdx")
	require.Equal(t, files{"a": "the owner's edit\n", "b": "only Oxygen has this\n"}, g.onDisk(g))
	require.Equal(t, files{"a": "the other's edit\n", "b": "only Oxygen has this\n"}, g.onDisk(other))
	require.Equal(t, files{"a": "before gc\n", "b": "only Oxygen has this\n"}, g.onDisk(s))
}

func TestABorrowedCommitIsPinnedUntilTheDrop(t *testing.T) {
	g := besideGit(t, files{"a": "1\n"})
	g.gitCommit("doomed", files{"a": "2\n"})
	idle, busy := g.agent("idle"), g.agent("busy")
	g.git("reset", "--hard", "HEAD~1")
	g.git("reflog", "expire", "--expire=now", "--all")
	g.git("gc", "--prune=now")
	require.Equal(t, "2", g.gitIn(idle.Dir(), "show", "HEAD:a"))
	g.write(busy, files{"a": "only in a stash\n"})
	g.gitIn(busy.Dir(), "stash")

	require.Empty(t, must(g.DropAgent(g.ctx, "idle", oxygen.DropAgentOptions{}))(g.fixture).Leftovers)
	require.NotEmpty(t, must(g.DropAgent(g.ctx, "busy", oxygen.DropAgentOptions{}))(g.fixture).Leftovers)
	require.NotContains(t, g.git("for-each-ref"), "idle")
	for _, name := range []string{"idle", "busy"} {
		require.Empty(t, g.gitIn(must(g.RestoreAgent(g.ctx, name, oxygen.RestoreAgentOptions{}))(g.fixture).Dir(), "status", "--porcelain"))
	}
	require.Equal(t, "only in a stash", g.gitIn(busy.Dir(), "show", "stash:a"))

	must(g.DropAgent(g.ctx, "idle", oxygen.DropAgentOptions{}))(g.fixture)
	must(g.DropAgent(g.ctx, "busy", oxygen.DropAgentOptions{}))(g.fixture)
	must(g.GC(g.ctx, oxygen.GCOptions{Keep: -1}))(g.fixture)
	require.Equal(t, "refs/heads/main", g.git("for-each-ref", "--format=%(refname)"))
}

func TestSyncKeepsAnAgentsGitCommitsAndRunsNothingOfItsOwn(t *testing.T) {
	g := besideGit(t, files{"a": "1\n", "b": "1\n"})
	s := g.agent("s")
	g.commit(s, files{"a": "2\n"})
	g.gitIn(s.Dir(), "commit", "-am", "the agent's own")
	ran := filepath.Join(t.TempDir(), "ran")
	g.gitIn(s.Dir(), "config", "core.fsmonitor", "touch "+ran)
	g.gitCommit("upstream", files{"b": "2\n"})
	must(s.Sync(g.ctx))(g.fixture)
	require.NoFileExists(t, ran)
	require.Contains(t, g.gitIn(s.Dir(), "log", "--all", "--format=%s"), "the agent's own")
	g.gitIn(s.Dir(), "reset", "--hard")
	require.FileExists(t, ran)
	require.Equal(t, "2\n", g.onDisk(s)["b"])
}

func TestListedIgnoredFilesAreCopied(t *testing.T) {
	g := besideGit(t, files{
		".gitignore":       ".env*\nnode_modules/\nbuild/\ncerts/\n",
		".worktreeinclude": "\ufeff# secrets\r\n.env*\r\n!.env.prod\r\n\r\ncerts/\r\nbuild/conf/*.json\r\nlocal.conf\r\nnotes\r\n",
	})
	wanted := files{".env": "1", "web/.env.local": "2", "certs/deep/key": "3", "build/conf/a.json": "4", "local.conf": "5"}
	g.write(g, wanted)
	g.write(g, files{".env.prod": "x", "node_modules/m/.env": "x", "build/out": "x", "notes": "not ignored"})
	require.NoError(t, os.Chmod(g.path(".env"), 0o600))
	committed := g.inGit("HEAD")
	g.write(g, files{".gitignore": committed[".gitignore"] + "local.conf\n"})

	s := g.agent("s")
	for path, text := range committed {
		wanted[path] = text
	}
	require.Equal(t, wanted, g.onDisk(s))
	require.Equal(t, fs.FileMode(0o600), must(os.Stat(filepath.Join(s.Dir(), ".env")))(g.fixture).Mode())
	require.Empty(t, must(s.Commit(g.ctx, oxygen.CommitOptions{Message: "all"}))(g.fixture).Change, "a rule that is not committed must not let a secret in")
}

func TestSyncKeepsGitCommitsWhereverTheAgentMadeThem(t *testing.T) {
	for _, place := range []string{"main", "--detach"} {
		g := besideGit(t, files{"a": "1\n"})
		s := g.agent("s")
		g.gitIn(s.Dir(), "switch", place)
		g.commit(s, files{"a": "2\n"})
		g.gitIn(s.Dir(), "commit", "-am", "the agent's")
		g.gitCommit("second", files{"b": "1\n"})
		must(s.Sync(g.ctx))(g.fixture)
		require.Contains(t, g.gitIn(s.Dir(), "log", "--all", "--format=%s"), "the agent's")
	}
}

func TestGitInAWorkspaceIgnoresWhatTheCheckoutDoes(t *testing.T) {
	g, rules := newCheckout(t, files{"a": "1\n"}), t.TempDir()
	g.writeAt(rules, files{"ignore": "*.key\n"})
	g.git("config", "core.excludesFile", filepath.Join(rules, "ignore"))
	s := g.init().agent("s")
	g.write(s, files{"private.key": "1\n"})
	require.Empty(t, g.gitIn(s.Dir(), "status", "--porcelain"))
}

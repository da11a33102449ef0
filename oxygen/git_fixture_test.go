package oxygen_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// A gitFixture is a real git checkout, in which a test makes a repository when it is ready.
type gitFixture struct {
	*fixture
	root string
}

// newCheckout makes a checkout with one commit, unless there are no files. The arguments are for `git init`.
func newCheckout(t *testing.T, start files, args ...string) *gitFixture {
	t.Helper()
	testenv.Program(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	g := &gitFixture{&fixture{t: t, ctx: t.Context(), options: oxygen.Options{Home: identity.Home(t.TempDir())}}, t.TempDir()}
	g.git(append([]string{"init", "--initial-branch=main"}, args...)...)
	g.git("config", "user.name", "Git User")
	g.git("config", "user.email", "git@example.com")
	if start != nil {
		g.gitCommit("first", start)
	}
	return g
}

func besideGit(t *testing.T, start files) *gitFixture {
	t.Helper()
	return newCheckout(t, start).init()
}

func (g *gitFixture) tryInit() (err error) {
	g.Repo, err = oxygen.Init(g.ctx, g.root, oxygen.InitOptions{Options: g.options, Name: "Owner", Email: "owner@example.com"})
	return err
}

func (g *gitFixture) init() *gitFixture {
	g.t.Helper()
	require.NoError(g.t, g.tryInit())
	g.t.Cleanup(func() {
		if g.ctx = context.WithoutCancel(g.ctx); !g.t.Failed() {
			g.sound()
			g.git("fsck", "--no-dangling")
		}
		require.NoError(g.t, g.Close())
	})
	return g
}

func (g *gitFixture) gitIn(dir string, args ...string) string {
	g.t.Helper()
	out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput()
	require.NoError(g.t, err, "git %v: %s", args, out)
	return strings.TrimRight(string(out), "\n")
}

func (g *gitFixture) git(args ...string) string {
	g.t.Helper()
	return g.gitIn(g.root, args...)
}

func (g *gitFixture) gitCommit(message string, edits files) string {
	g.t.Helper()
	g.writeAt(g.root, edits)
	g.git("add", "-A")
	g.git("commit", "-m", message)
	return g.git("rev-parse", "HEAD")
}

// inGit returns the blobs of a commit.
func (g *gitFixture) inGit(revision string) files {
	g.t.Helper()
	found := files{}
	for path := range strings.SplitSeq(g.git("ls-tree", "-r", "-z", "--name-only", revision), "\x00") {
		if path != "" {
			found[path] = string(must(exec.Command("git", "-C", g.root, "cat-file", "blob", revision+":"+path).Output())(g.fixture))
		}
	}
	return found
}

// onDisk is read without git's own files.
func (g *gitFixture) onDisk(w workspace) files {
	g.t.Helper()
	found := g.read(w)
	for path := range found {
		if strings.HasPrefix(path, ".git/") || path == ".git" {
			delete(found, path)
		}
	}
	return found
}

// clean checks that neither git nor Oxygen sees an edit.
func (g *gitFixture) clean() {
	g.t.Helper()
	require.Empty(g.t, g.git("diff-index", "HEAD"), "git's plumbing")
	require.Empty(g.t, g.git("status", "--porcelain"))
	require.Empty(g.t, g.status(g))
}

// absorb runs a writing command that has nothing else to do.
func (g *gitFixture) absorb() {
	g.t.Helper()
	require.Empty(g.t, must(g.Commit(g.ctx, oxygen.CommitOptions{Message: "nothing"}))(g.fixture).Change)
}

func (g *gitFixture) landWith(source string, options oxygen.LandOptions) oxygen.LandResult {
	g.t.Helper()
	result := must(g.Land(g.ctx, source, options))(g.fixture)
	require.True(g.t, result.Landed, "%+v", result)
	return result
}

// snapshot returns every file below a directory.
func snapshot(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		found[path] = string(data)
		return err
	}))
	return found
}

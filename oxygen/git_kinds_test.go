package oxygen_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// Each kind of checkout shows no edit, takes in git's commits, and lands the blobs that `git add` would make.
func TestKindsOfCheckout(t *testing.T) {
	start := files{"a.txt": "1\n2\n", "b.txt": "1\n"}
	again := func(g *gitFixture) {
		g.writeAt(g.root, files{"a.txt": gone, "b.txt": gone})
		g.git("checkout", ".")
	}
	for name, kind := range map[string]struct {
		args    []string
		prepare func(*testing.T, *gitFixture)
		end     string
	}{
		"plain":              {},
		"text=auto":          {prepare: func(_ *testing.T, g *gitFixture) { g.gitCommit("auto", files{".gitattributes": "* text=auto\n"}) }},
		"sha256":             {args: []string{"--object-format=sha256"}},
		"autocrlf":           {end: "\r\n", prepare: func(_ *testing.T, g *gitFixture) { g.git("config", "core.autocrlf", "true"); again(g) }},
		"autocrlf set later": {prepare: func(_ *testing.T, g *gitFixture) { g.git("config", "core.autocrlf", "true") }},
		"autocrlf on input": {end: "\r\n", prepare: func(_ *testing.T, g *gitFixture) {
			g.git("config", "core.autocrlf", "input")
			g.writeAt(g.root, files{"a.txt": "1\r\n2\r\n"})
			g.git("add", "-A")
		}},
		"eol": {end: "\r\n", prepare: func(_ *testing.T, g *gitFixture) {
			g.gitCommit("eol", files{".gitattributes": "*.txt text eol=crlf\n"})
			again(g)
		}},
		"lfs": {prepare: func(t *testing.T, g *gitFixture) {
			t.Helper()
			testenv.Program(t, "git-lfs")
			g.git("lfs", "install", "--local")
			g.git("lfs", "track", "*.txt")
			g.git("add", "--renormalize", ".")
			g.gitCommit("lfs", nil)
			require.Contains(t, g.inGit("HEAD")["a.txt"], "oid sha256:")
		}},
		"no executable bit": {prepare: func(t *testing.T, g *gitFixture) {
			t.Helper()
			g.git("config", "core.fileMode", "false")
			require.NoError(t, os.Chmod(filepath.Join(g.root, "b.txt"), 0o755))
		}},
		"detached": {prepare: func(_ *testing.T, g *gitFixture) { g.git("switch", "--detach") }},
		"shallow": {prepare: func(t *testing.T, g *gitFixture) {
			t.Helper()
			g.gitCommit("more", files{"c": "1\n"})
			clone := t.TempDir()
			g.git("clone", "--depth=1", "-c", "user.name=Git User", "-c", "user.email=git@example.com", "file://"+g.root, clone)
			g.root = clone
		}},
		"linked worktree": {prepare: func(t *testing.T, g *gitFixture) {
			t.Helper()
			linked := t.TempDir()
			g.git("worktree", "add", "-b", "linked", linked)
			g.root = linked
		}},
		"submodule": {prepare: func(t *testing.T, g *gitFixture) {
			t.Helper()
			g.git("-c", "protocol.file.allow=always", "submodule", "add", newCheckout(t, files{"inner": "1\n"}).root, "sub")
			g.gitCommit("submodule", nil)
		}},
		"reftable": {prepare: func(t *testing.T, g *gitFixture) {
			t.Helper()
			if out, err := exec.Command("git", "-C", g.root, "refs", "migrate", "--ref-format=reftable").CombinedOutput(); err != nil {
				t.Skipf("this git has no reftable: %s", out)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g := newCheckout(t, start, kind.args...)
			if kind.prepare != nil {
				kind.prepare(t, g)
			}
			text := func(words string) string {
				if kind.end == "" {
					return lines(words)
				}
				return strings.ReplaceAll(lines(words), "\n", kind.end)
			}
			g.init()
			require.Empty(t, g.git("status", "--porcelain"))
			require.Empty(t, g.status(g))
			s := g.agent("s")
			require.Equal(t, text("1 2"), g.onDisk(s)["a.txt"])
			if name != "lfs" { // the filter is not in the private repository's configuration
				require.Empty(t, g.gitIn(s.Dir(), "status", "--porcelain"))
			}
			g.gitIn(s.Dir(), "log")
			g.commit(s, files{"a.txt": text("0 1 2"), "new.txt": text("new")})
			g.gitCommit("one", files{"b.txt": text("2")})
			g.gitCommit("two", files{"b.txt": text("3")})
			require.Empty(t, g.status(g))
			g.land("s")
			require.Len(t, g.log(`description(substring:"two") & author(substring:"Git User")`), 1)
			require.Equal(t, text("0 1 2"), g.onDisk(g)["a.txt"])
			require.Empty(t, g.status(g))
			g.git("add", "--renormalize", ".")
			require.Empty(t, g.git("status", "--porcelain"))
			require.Equal(t, "a.txt\nnew.txt", g.git("diff", "--name-only", "HEAD~1"))
			if name != "lfs" {
				require.Equal(t, "0\n1\n2", g.git("show", "HEAD:a.txt"))
			}
		})
	}
}

func TestAnEditedFileStartsInItsWorkingForm(t *testing.T) {
	g := newCheckout(t, files{".gitattributes": "*.bat eol=crlf\n", "run.bat": "1\r\n"})
	g.writeAt(g.root, files{"run.bat": "edited\r\n"})
	require.Equal(t, "1\r\n", g.init().cat("run.bat", ""))
}

func TestACheckoutWithoutCommits(t *testing.T) {
	g := newCheckout(t, nil)
	g.writeAt(g.root, files{"a": "1\n"})
	s := g.init().agent("s")
	require.Empty(t, g.gitIn(s.Dir(), "status", "--porcelain"))
	g.commit(s, files{"b": "1\n"})
	g.land("s")
	require.Equal(t, files{"a": "1\n", "b": "1\n"}, g.inGit("main"))
	g.clean()
	must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g.fixture)
	require.Equal(t, "## No commits yet on main\n?? a", g.git("status", "--porcelain", "--branch"))
}

func TestInitRefusesWhatItCannotFollow(t *testing.T) {
	for cause, prepare := range map[string]func(*gitFixture){
		"sparse":               func(g *gitFixture) { g.git("sparse-checkout", "set", "none") },
		"run `oxy init` there": func(g *gitFixture) { g.root = filepath.Join(g.root, "dir") },
		"git rm --cached":      func(g *gitFixture) { g.gitCommit("reserved", files{"dir/.oxy/file": "1\n"}) },
		"core.symlinks": func(g *gitFixture) {
			require.NoError(g.t, os.Symlink("dir", filepath.Join(g.root, "link")))
			g.gitCommit("link", nil)
			g.git("config", "core.symlinks", "false")
		},
	} {
		g := newCheckout(t, files{"dir/a": "1\n"})
		prepare(g)
		before := snapshot(t, g.root)
		err := g.tryInit()
		require.ErrorIs(t, err, oxygen.ErrInvalid)
		require.ErrorContains(t, err, cause)
		require.Equal(t, before, snapshot(t, g.root))
	}
}

func TestAGitWorktreeInsideTheCheckoutIsNotTakenForIt(t *testing.T) {
	g := besideGit(t, files{"dir/a": "1\n"})
	g.git("worktree", "add", "-q", "inner")
	_, err := oxygen.Open(g.ctx, filepath.Join(g.root, "inner/dir"), g.options)
	require.ErrorIs(t, err, oxygen.ErrNoRepository)
	require.ErrorContains(t, err, "is a git worktree")
}

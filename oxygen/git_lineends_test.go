package oxygen_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func crlf(words string) string { return strings.ReplaceAll(lines(words), "\n", "\r\n") }

// eachRewrite lands an agent's file with LF, and has git write it again with CRLF.
func eachRewrite(t *testing.T, test func(*testing.T, *gitFixture, *oxygen.Session)) {
	t.Helper()
	for name, attributes := range map[string]string{"autocrlf": "", "eol": "*.txt text eol=crlf\n"} {
		t.Run(name, func(t *testing.T) {
			g := newCheckout(t, files{".gitattributes": attributes})
			if attributes == "" {
				g.git("config", "core.autocrlf", "true")
			}
			s := g.init().agent("s")
			g.commit(s, files{"new.txt": lines("1 2 3 4 5 6 7")})
			g.land("s")
			g.writeAt(g.root, files{"new.txt": gone})
			g.git("checkout", "new.txt")
			require.Equal(t, crlf("1 2 3 4 5 6 7"), g.onDisk(g)["new.txt"])
			test(t, g, s)
		})
	}
}

func TestGitsLineEndsAreNoEdit(t *testing.T) {
	eachRewrite(t, func(t *testing.T, g *gitFixture, s *oxygen.Session) {
		t.Helper()
		g.clean()
		require.Empty(t, must(g.Commit(g.ctx, oxygen.CommitOptions{Message: "Nothing"}))(g.fixture).Change)
		require.Empty(t, must(g.Restore(g.ctx, []string{"."}, oxygen.RestoreOptions{}))(g.fixture).Files)

		g.commit(s, files{"new.txt": lines("one 2 3 4 5 6 7")})
		g.land("s")
		require.Equal(t, crlf("one 2 3 4 5 6 7"), g.onDisk(g)["new.txt"])
		g.clean()
		must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g.fixture)
		require.Equal(t, crlf("1 2 3 4 5 6 7"), g.onDisk(g)["new.txt"])
		g.clean()

		g.writeAt(g.root, files{"new.txt": crlf("edited")})
		must(g.Restore(g.ctx, []string{"."}, oxygen.RestoreOptions{}))(g.fixture)
		require.Equal(t, crlf("1 2 3 4 5 6 7"), g.onDisk(g)["new.txt"])

		g.commit(s, files{"new.txt": gone})
		g.land("s")
		require.NotContains(t, g.onDisk(g), "new.txt")
		g.clean()
	})
}

func TestEditsWithGitsLineEndsMergeByLine(t *testing.T) {
	eachRewrite(t, func(t *testing.T, g *gitFixture, s *oxygen.Session) {
		t.Helper()
		g.gitCommit("With git", files{"new.txt": crlf("1 2 git 4 5 6 7")})
		g.commit(g, files{"new.txt": crlf("1 2 git 4 oxy 6 7")})
		require.Equal(t, lines("1 2 git 4 oxy 6 7"), g.cat("new.txt", ""))
		require.Empty(t, g.status(g))

		g.writeAt(g.root, files{"new.txt": crlf("1 2 git 4 oxy 6 uncommitted")})
		g.commit(s, files{"new.txt": lines("agent 2 3 4 5 6 7")})
		require.Empty(t, g.land("s").Unmerged)
		require.Equal(t, crlf("agent 2 git 4 oxy 6 uncommitted"), g.onDisk(g)["new.txt"])
		require.Equal(t, lines("agent 2 git 4 oxy 6 7"), g.git("show", "HEAD:new.txt")+"\n")
		diff := must(g.Diff(g.ctx, oxygen.DiffOptions{}))(g.fixture)
		require.Len(t, diff, 1)
		require.Contains(t, diff[0].Patch, " 6\n-7\n+uncommitted\n")
	})
}

func TestConflictsWithGitsLineEndsAreResolvedOneByOne(t *testing.T) {
	eachRewrite(t, func(t *testing.T, g *gitFixture, s *oxygen.Session) {
		t.Helper()
		g.commit(s, files{"new.txt": lines("a 2 3 4 5 6 a")})
		g.commit(g, files{"new.txt": crlf("b 2 3 4 5 6 b")})
		require.Len(t, must(g.Merge(g.ctx, "s", oxygen.MergeOptions{}))(g.fixture).Conflicts, 2)
		require.Empty(t, g.status(g))
		_, rest, _ := strings.Cut(g.onDisk(g)["new.txt"], "\r\n2\r\n")
		g.commit(g, files{"new.txt": crlf("ab 2") + rest})
		require.Empty(t, g.status(g))
		require.Len(t, must(g.Status(g.ctx, oxygen.StatusOptions{}))(g.fixture).Conflicts, 1)
		g.commit(g, files{"new.txt": crlf("ab 2 3 4 5 6 ab")})
		require.Equal(t, lines("ab 2 3 4 5 6 ab"), g.cat("new.txt", ""))
	})
}

func TestLineEndsThatGitWouldKeepAreAnEdit(t *testing.T) {
	g := newCheckout(t, files{".gitattributes": "exact -text\n", "exact": lines("1 2"), "mixed": lines("1 2")})
	g.git("config", "core.autocrlf", "true")
	edits := files{"exact": crlf("1 2"), "mixed": "1\r\n2\n"}
	g.init().commit(g, edits)
	for path, text := range edits {
		require.Equal(t, text, g.cat(path, ""))
	}
}

func TestARenameKeepsTheRecordedLineEnds(t *testing.T) {
	eachRewrite(t, func(t *testing.T, g *gitFixture, s *oxygen.Session) {
		t.Helper()
		g.git("mv", "new.txt", "by-git.txt")
		g.git("commit", "-m", "Move")
		g.absorb()
		g.commit(g, files{"by-git.txt": gone, "by-oxy.txt": crlf("1 2 3 4 5 6 7")})
		require.Equal(t, lines("1 2 3 4 5 6 7"), g.cat("by-oxy.txt", ""))

		g.commit(s, files{"new.txt": lines("agent 2 3 4 5 6 7")})
		g.land("s")
		require.Equal(t, crlf("agent 2 3 4 5 6 7"), g.onDisk(g)["by-oxy.txt"])
	})
}

func TestAnEditWithGitsLineEndsFollowsARenameThatIsUndone(t *testing.T) {
	eachRewrite(t, func(t *testing.T, g *gitFixture, s *oxygen.Session) {
		t.Helper()
		g.commit(s, files{"new.txt": gone, "moved.txt": lines("1 2 3 4 5 6 7")})
		must(g.Merge(g.ctx, "s", oxygen.MergeOptions{}))(g.fixture)
		g.writeAt(g.root, files{"moved.txt": crlf("1 2 3 edited 5 6 7")})
		must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g.fixture)
		require.Equal(t, []string{"modified new.txt"}, g.status(g))
		require.Equal(t, crlf("1 2 3 edited 5 6 7"), g.onDisk(g)["new.txt"])

		g.gitCommit("Edit", nil)
		require.Empty(t, must(g.Redo(g.ctx, oxygen.RedoOptions{}))(g.fixture).Unmerged)
		require.Equal(t, crlf("1 2 3 edited 5 6 7"), g.onDisk(g)["moved.txt"])
	})
}

func TestRestoreGivesTheLineEndsThatGitWould(t *testing.T) {
	g := newCheckout(t, files{".gitattributes": "script text eol=lf\nauto text=auto\n", "script": lines("1 2"), "auto": lines("1 2"), "other": lines("1 2")}).init()
	for _, autocrlf := range []string{"false", "input", "true"} {
		g.git("config", "core.autocrlf", autocrlf)
		g.writeAt(g.root, files{"script": crlf("1 2"), "auto": crlf("1 2 3"), "other": crlf("1 2 3")})
		must(g.Restore(g.ctx, []string{"."}, oxygen.RestoreOptions{}))(g.fixture)
		restored := g.onDisk(g)
		g.writeAt(g.root, files{"script": gone, "auto": gone, "other": gone})
		g.git("checkout", ".")
		require.Equal(t, g.onDisk(g), restored, autocrlf)
	}
}

func TestGitsLineEndsAreNoEditInAnAgentsWorkspace(t *testing.T) {
	eachRewrite(t, func(t *testing.T, g *gitFixture, first *oxygen.Session) {
		t.Helper()
		s := g.agent("second")
		g.writeAt(s.Dir(), files{"new.txt": lines("1 2 3 4 5 6 agent")})
		g.gitIn(s.Dir(), "stash")
		require.Equal(t, crlf("1 2 3 4 5 6 7"), g.onDisk(s)["new.txt"])
		require.Empty(t, g.status(s))

		g.gitIn(s.Dir(), "stash", "pop")
		g.commit(s, nil)
		g.commit(first, files{"new.txt": lines("first 2 3 4 5 6 7")})
		g.land("s")
		require.Empty(t, must(s.Sync(g.ctx))(g.fixture).Conflicts)
		require.Equal(t, crlf("first 2 3 4 5 6 agent"), g.onDisk(s)["new.txt"])
		g.land("second")
		require.Equal(t, lines("first 2 3 4 5 6 agent"), g.git("show", "HEAD:new.txt")+"\n")
	})
}

func TestAnAgentsOwnAttributesDecideItsLineEnds(t *testing.T) {
	g := newCheckout(t, files{"kept": lines("1 2"), "filtered": lines("1 2"), "plain": lines("1 2")})
	ran := filepath.Join(t.TempDir(), "ran")
	g.git("config", "core.autocrlf", "true")
	g.git("config", "filter.note.clean", "cat; touch "+filepath.ToSlash(ran))
	s := g.init().agent("s")
	g.writeAt(s.Dir(), files{".gitattributes": "kept -text\nfiltered filter=note\n", "kept": crlf("1 2"), "filtered": crlf("1 2"), "plain": crlf("1 2")})
	require.Equal(t, []string{"added .gitattributes", "modified filtered", "modified kept"}, g.status(s))
	require.NoFileExists(t, ran)
}

package oxygen_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type gitFiles = gittest.Files

func (f *fixture) importGit(dir string) oxygen.ImportGitResult {
	f.t.Helper()
	return must(f.ImportGit(f.ctx, dir, oxygen.ImportGitOptions{}))(f)
}

func (f *fixture) exportGit(dir string) oxygen.ExportGitResult {
	f.t.Helper()
	return must(f.ExportGit(f.ctx, dir, oxygen.ExportGitOptions{}))(f)
}

func (f *fixture) freshGitDir() string { return filepath.Join(tempDir(f.t), "out.git") }

// blamed returns the commit behind each line.
func (f *fixture) blamed(path string) (commits []git.ID) {
	f.t.Helper()
	for _, line := range must(f.Blame(f.ctx, path, oxygen.BlameOptions{}))(f) {
		commits = append(commits, must(git.ParseID(line.Git.Commit))(f))
	}
	return commits
}

func TestGitHistoryComesBackAsItWas(t *testing.T) {
	for format, digits := range map[string]int{"sha1": 40, "sha256": 64} {
		t.Run(format, func(t *testing.T) {
			f, g := newFixture(t, nil), gittest.New(t, "--object-format="+format)
			all := gitFiles{"привет/мир.txt": lines("раз два"), "link": "120000:привет", "run": "100755:#!/bin/sh\n", "module": "160000:" + strings.Repeat("1", digits)}
			with := func(more gitFiles) gitFiles {
				for path, text := range all {
					if more[path] == "" {
						more[path] = text
					}
				}
				return more
			}
			const marked = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
			root := g.Commit("Первый коммит", all)
			left := g.Commit("Left", with(gitFiles{"both": "a\n", "left": "\x00\x01"}), root)
			right := g.Commit("Right \xff", with(gitFiles{"both": "b\n"}), root)
			other := g.Commit("Another root", gitFiles{"other": "x"})
			merged := with(gitFiles{"both": marked, "left": "\x00\x01", "other": "x"})
			octopus := g.Commit("Octopus", merged, left, right, other)
			tip := g.Commit("Empty, with one parent twice", merged, octopus, octopus)

			result := f.importGit(g.Dir)
			require.Len(t, result.Commits, 6)
			require.Empty(t, result.Conflicts)
			require.Empty(t, f.status(f))
			require.Equal(t, marked, string(must(os.ReadFile(f.path("both")))(f)))
			for range 2 {
				require.Equal(t, "a\n", f.cat("both", string(result.Commits[left.String()])))
				require.Equal(t, "b\n", f.cat("both", string(result.Commits[right.String()])))
				require.Equal(t, tip.String(), f.exportGit(f.freshGitDir()).Commit)
				must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
			}
			require.Zero(t, f.exportGit(g.Dir).Added)
			verified := must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f)
			require.Len(t, verified.Seals, 1)
			require.Equal(t, 6, verified.Seals[0].Changes)
		})
	}
}

func TestImportReadsOddCommits(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	raw := func(parent git.ID, rest string) git.ID {
		return g.Object("commit", fmt.Sprintf("tree %s\nparent %s\n%s", g.Tree(gitFiles{"f": "100664:x"}), parent, rest))
	}
	tip := g.Commit("Start", nil)
	tip = raw(tip, "author Auteur \xe9 <a@example.com> 86400 -0730\ncommitter C <c@example.com> 9 +0000\nencoding ISO-8859-1\n\nCaf\xe9\n")
	tip = raw(tip, "author \xff<<b> 99999999999999999999 +051800\ncommitter nobody\ngpgsig one\n \n author two\n\n")
	must(f.ImportGit(f.ctx, g.Dir, oxygen.ImportGitOptions{Revision: tip.String()}))(f)
	log := must(f.Log(f.ctx, oxygen.LogOptions{}))(f)
	require.Equal(t, []string{"\xff", "b", ""}, []string{log[0].Git.Name, log[0].Git.Email, log[0].Message})
	require.Equal(t, []string{"Auteur é", "Café\n", "Owner"}, []string{log[1].Git.Name, log[1].Message, log[1].AuthorName})
	require.Equal(t, time.Unix(86400, 0).UTC(), log[1].Time.Time())
	require.Equal(t, []oxygen.ChangeID{log[1].ID}, f.log(`author(auteur) & date(before:"1971-01-01")`))
	require.Empty(t, f.log("mine() | author(Owner)"))

	out := gittest.New(t)
	f.exportGit(out.Dir)
	require.Equal(t, "Auteur é 86400 -0730 C Café", out.Git("", "log", "-1", "--date=raw", "--format=%an %ad %cn %s", "main^"))
	require.Contains(t, out.Git("", "ls-tree", "main"), "100644")
}

func TestImportFollowsRenamesAndSubtrees(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	root := g.Commit("Root", gitFiles{"old": lines("a b c d"), "Makefile": lines("x y")})
	moved := g.Commit("Move", gitFiles{"new": lines("a b c d"), "Makefile": lines("x y")}, root)
	edited := g.Commit("Edit", gitFiles{"old": lines("a b c D"), "Makefile": lines("x y")}, root)
	merge := g.Commit("Merge", gitFiles{"new": lines("a b c D"), "Makefile": lines("x y")}, moved, edited)
	library := g.Commit("Library", gitFiles{"Makefile": lines("x y z")})
	g.Commit("Subtree", gitFiles{"new": lines("a b c D"), "Makefile": lines("x y"), "lib/Makefile": lines("x y z")}, merge, library)
	result := f.importGit(g.Dir)
	require.Equal(t, []git.ID{root, root, root, edited}, f.blamed("new"))
	require.Equal(t, []git.ID{root, root}, f.blamed("Makefile"))
	require.Equal(t, []git.ID{library, library, library}, f.blamed("lib/Makefile"))
	for commit, want := range map[git.ID][]oxygen.Path{edited: {"old"}, moved: {"new"}, merge: {}} {
		require.Equal(t, want, must(f.Log(f.ctx, oxygen.LogOptions{Revset: string(result.Commits[commit.String()])}))(f)[0].Files)
	}
}

func TestImportChoosesABookmark(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	first := g.Commit("First", gitFiles{"f": lines("a b c d")})
	f.importGit(g.Dir)
	must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	require.Empty(t, f.read(f))
	require.Empty(t, f.log("main"))
	require.Equal(t, oxygen.NullString(""), f.importGit(g.Dir).Seal, "the first seal stands")
	require.Zero(t, f.importGit(g.Dir).Added)

	f.commit(f, files{"f": lines("A b c d")})
	g.Commit("Second", gitFiles{"f": lines("a b c D")}, first)
	require.Equal(t, 1, f.importGit(g.Dir).Added)
	require.Equal(t, files{"f": lines("A b c D")}, f.read(f))

	for _, want := range []string{"git/main", "git/main-2"} {
		unrelated := gittest.New(t)
		unrelated.Commit(want, gitFiles{want: "x"})
		require.Equal(t, want, f.importGit(unrelated.Dir).Bookmark)
		require.Equal(t, want, f.importGit(unrelated.Dir).Bookmark)
	}
	require.Equal(t, files{"f": lines("A b c D")}, f.read(f))
	require.True(t, f.land("git/main").Landed)
}

func TestImportGoesOnWhereItStopped(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	const commits, stopAt = 1100, 1050
	var stream strings.Builder
	for i := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter T <t@example.com> %d +0000\ndata 0\nM 644 inline f\ndata <<.\n%[1]d\n.\n", i+1)
	}
	g.Git(stream.String(), "fast-import", "--quiet")
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	options, total := f.options, 0
	options.Progress = func(p oxygen.Progress) {
		if p.Step == "Importing commits" {
			total = p.Total
		}
		if p.Done == stopAt {
			cancel()
		}
	}
	repo := must(oxygen.Open(f.ctx, f.Root(), options))(f)
	defer repo.Close()
	_, err := repo.ImportGit(ctx, g.Dir, oxygen.ImportGitOptions{})
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, f.log("all()"))
	f.sound()
	require.Zero(t, must(f.GC(f.ctx, oxygen.GCOptions{}))(f).Changes)

	result := must(repo.ImportGit(f.ctx, g.Dir, oxygen.ImportGitOptions{}))(f)
	require.Equal(t, commits, result.Added)
	require.Less(t, total, commits/2)
	require.Len(t, must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f).Seals, 1)
	require.Equal(t, "700\n", f.cat("f", string(result.Commits[g.Git("", "rev-parse", "main~400")])))
}

func TestImportOfAShallowRepository(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	edge := g.Commit("Edge", gitFiles{"a": "1", "b": "2"}, g.Commit("Cut off", gitFiles{"a": "1"}))
	require.NoError(t, os.WriteFile(filepath.Join(g.Dir, "shallow"), []byte(edge.String()+"\n"), 0o666))
	require.Len(t, f.importGit(g.Dir).Commits, 1)
	require.NoError(t, os.Remove(filepath.Join(g.Dir, "shallow")))
	g.Commit("Later", gitFiles{"a": "1", "b": "3"}, edge)
	require.Equal(t, 1, f.importGit(g.Dir).Added)
	require.Equal(t, files{"a": "1", "b": "3"}, f.read(f))
}

func TestImportStreamsAHugeFile(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	tip := g.Commit("Huge", gitFiles{"huge": strings.Repeat("x", content.TextLimit+1)})
	f.importGit(g.Dir)
	require.Empty(t, f.status(f))
	require.Equal(t, tip.String(), f.exportGit(g.Dir).Commit)
}

func TestImportRefusals(t *testing.T) {
	f := newFixture(t, nil)
	for _, bad := range []gitFiles{{".oxy/store.db": "x"}, {"a/.GIT/config": "x"}, {"../up": "x"}, {"link": "120000:"}} {
		g := gittest.New(t)
		commit := g.Commit("Bad", bad, g.Commit("Good", gitFiles{"f": "x"}))
		g.Commit("Good again", gitFiles{"f": "x"}, commit)
		_, err := f.ImportGit(f.ctx, g.Dir, oxygen.ImportGitOptions{})
		require.ErrorIs(t, err, oxygen.ErrInvalid)
		require.ErrorContains(t, err, commit.String())
	}
	g := gittest.New(t)
	for _, dir := range []string{g.Dir, filepath.Join(g.Dir, "objects"), f.Dir(), f.path("absent")} {
		_, err := f.ImportGit(f.ctx, dir, oxygen.ImportGitOptions{})
		require.ErrorIs(t, err, oxygen.ErrNotFound, dir)
	}
	commit := g.Commit("Damaged", gitFiles{"f": "lost"})
	for _, revision := range []string{"--all", "main^{tree}", "main..main", "^main"} {
		_, err := f.ImportGit(f.ctx, g.Dir, oxygen.ImportGitOptions{Revision: revision})
		require.ErrorIs(t, err, oxygen.ErrNotFound, revision)
	}
	require.NoError(t, os.Remove(g.Path(g.Object("blob", "lost"))))
	_, err := f.ImportGit(f.ctx, g.Dir, oxygen.ImportGitOptions{})
	require.ErrorContains(t, err, commit.String())
	_, err = f.agent("aider").ImportGit(f.ctx, g.Dir, oxygen.ImportGitOptions{})
	require.ErrorIs(t, err, oxygen.ErrRefused)
	require.Empty(t, f.log("all()"))
}

func TestImportOfAFileWhereADisplacedOneShowed(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	file, dir := gitFiles{"a": "file\n"}, gitFiles{"a/b": "inside\n", "a~file": "namesake\n"}
	g.Commit("Merge", gitFiles{"a": "file\n", "a~file": "namesake\n"}, g.Commit("File", file), g.Commit("Directory", dir))
	f.importGit(g.Dir)
	require.Equal(t, files{"a": "file\n", "a~file": "namesake\n"}, f.read(f))
}

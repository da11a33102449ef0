package oxygen_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestExportNamesAgentsInTrailers(t *testing.T) {
	f, g := newFixture(t, files{"f": "1"}), gittest.New(t)
	first := f.exportGit(g.Dir)
	s := f.agent("aider")
	f.write(s, files{"f": "2"})
	message := "Fix\n\nOxygen-Agent: other\n---\n# ------------------------ >8 ------------------------\n\nSigned-off-by: Reviewer"
	made := must(s.Commit(f.ctx, oxygen.CommitOptions{Message: message}))(f)
	f.land("aider")
	second := f.exportGit(g.Dir)
	require.Equal(t, 1, second.Added)
	require.Equal(t, first.Commit, g.Git("", "rev-parse", "main^"))
	require.Equal(t, fmt.Sprintf("Owner\nOxygen-Agent: aider\nOxygen-Change: %s\n", made.Change), g.Git("", "log", "-1", "--format=%an%n%(trailers)"))
	require.Equal(t, second.Commit, f.exportGit(f.freshGitDir()).Commit)
	require.Zero(t, f.exportGit(g.Dir).Added)
	g.Git("", "fsck", "--strict")
}

func TestExportsAtOnceAllSucceed(t *testing.T) {
	f, out := newFixture(t, files{"f": "1"}), gittest.New(t)
	var errs [4]error
	var exports sync.WaitGroup
	for i := range errs {
		exports.Go(func() { _, errs[i] = f.ExportGit(f.ctx, out.Dir, oxygen.ExportGitOptions{Branch: "out"}) })
	}
	exports.Wait()
	require.NoError(t, errors.Join(errs[:]...))
}

func TestExportLeavesOutConflicts(t *testing.T) {
	f, g := newFixture(t, files{"f": "base\n"}), gittest.New(t)
	f.commit(f.agent("aider"), files{"f": "theirs\n"})
	f.commit(f, files{"f": "ours\n"})
	require.NotEmpty(t, must(f.Merge(f.ctx, "aider", oxygen.MergeOptions{}))(f).Conflicts)
	absent := f.freshGitDir()
	_, err := f.ExportGit(f.ctx, absent, oxygen.ExportGitOptions{})
	require.ErrorIs(t, err, oxygen.ErrBlocked)
	require.NoDirExists(t, absent)

	f.commit(f, files{"f": "both\n"})
	require.Equal(t, 3, f.exportGit(g.Dir).Added)
	require.NotContains(t, g.Git("", "log", "-p"), "<<<")
	require.Equal(t, 2, strings.Count(g.Git("", "log", "-1"), "Oxygen-Change"))
}

func TestExportAndImportTakeTurns(t *testing.T) {
	f, upstream, out := newFixture(t, nil), gittest.New(t), gittest.New(t)
	tip := upstream.Commit("Start", gitFiles{"theirs": "0"})
	f.importGit(upstream.Dir)
	f.commit(f, files{"ours": "0"})
	for round := range 4 {
		tip = upstream.Commit("More", gitFiles{"theirs": fmt.Sprint(round + 1)}, tip)
		if f.importGit(upstream.Dir); round == 2 {
			f.commit(f, files{"ours": "1"})
		}
		f.exportGit(out.Dir)
		out.Git("", "merge-base", "--is-ancestor", tip.String(), "main")
		require.Equal(t, out.Tree(gitFiles(f.read(f))).String(), out.Git("", "rev-parse", "main^{tree}"))
	}
	_, err := f.ExportGit(f.ctx, upstream.Dir, oxygen.ExportGitOptions{Branch: "a..b"})
	require.ErrorIs(t, err, oxygen.ErrInvalid)
	tip = upstream.Commit("Not imported", nil, tip)
	_, err = f.ExportGit(f.ctx, upstream.Dir, oxygen.ExportGitOptions{})
	require.ErrorIs(t, err, oxygen.ErrBlocked)
	require.Equal(t, tip.String(), upstream.Git("", "rev-parse", "main"))

	// A teammate builds on the export, and that comes back.
	exported := must(git.ParseID(out.Git("", "rev-parse", "main")))(f)
	out.Commit("Review", gitFiles{"theirs": "4", "ours": "2"}, exported)
	result := f.importGit(out.Dir)
	require.Empty(t, result.Conflicts)
	require.Equal(t, files{"theirs": "4", "ours": "2"}, f.read(f))
	require.Zero(t, f.exportGit(out.Dir).Added)
}

func TestExportedWorkDoesNotComeBackTwice(t *testing.T) {
	f, g := newFixture(t, files{"f": lines("a b c d e")}), gittest.New(t)
	f.commit(f, files{"f": lines("a new b c d e"), "draft": "x"})
	exported := must(git.ParseID(f.exportGit(g.Dir).Commit))(f)
	f.commit(f, files{"f": lines("a new b c d E")})
	unlanded := f.commit(f.agent("aider"), files{"unlanded": "x"})
	review := g.Commit("Take it back\n\nOxygen-Change: "+string(unlanded), gitFiles{"f": lines("a b c d e")}, exported)
	require.Equal(t, "main", f.importGit(g.Dir).Bookmark)
	require.Equal(t, files{"f": lines("a b c d E")}, f.read(f))
	require.NotContains(t, f.log("main"), unlanded)
	require.Equal(t, 2, f.exportGit(g.Dir).Added, "the later change, and a merge")
	require.Equal(t, review.String(), g.Git("", "rev-parse", "main^2"))
}

// editGitFiles makes one edit of any kind. Few names and lines make them meet often.
func editGitFiles(t *rapid.T, all gitFiles) {
	name := rapid.SampledFrom([]string{"a", "b", "c", "a/b", "a/c", "c/a/b", "a~file"})
	path := name.Draw(t, "path")
	text, exists := all[path]
	switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
	case kind == 0:
		delete(all, path)
		return
	case kind <= 2 && exists:
		delete(all, path)
		path = name.Draw(t, "to")
	case kind == 3:
		text = rapid.SampledFrom([]string{"", "\x00", "\x00\x01", "120000:a", "100755:" + lines("1 2 3 4 5"), "160000:" + strings.Repeat("2", 40)}).Draw(t, "odd")
	default:
		rows := strings.Fields(text)
		if len(rows) < 2 {
			rows = strings.Fields("1 2 3 4 5")
		}
		at := rapid.IntRange(0, len(rows)).Draw(t, "at")
		added := rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", "z", "<<<<<<<", "=======", ">>>>>>>"}), 0, 2).Draw(t, "lines")
		text = lines(strings.Join(slices.Replace(rows, at, min(at+rapid.IntRange(0, 1).Draw(t, "cut"), len(rows)), added...), " "))
	}
	putGitFile(all, path, text)
}

func putGitFile(all gitFiles, path, text string) {
	maps.DeleteFunc(all, func(other, _ string) bool {
		return strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")
	})
	all[path] = text
}

// The ID of the exported tip covers every commit's files, parents and text.
func TestRandomGitHistoriesComeBack(t *testing.T) {
	g := gittest.New(t)
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		require.NoError(t, checks.Value.Set("20")) // each runs git some dozens of times
		defer func() { require.NoError(t, checks.Value.Set(checks.DefValue)) }()
	}
	rapid.Check(t, func(t *rapid.T) {
		var ids []git.ID
		var trees []gitFiles
		for i := range rapid.IntRange(10, 40).Draw(t, "commits") {
			all, parents := gitFiles{}, []git.ID(nil)
			for range min(i, rapid.SampledFrom([]int{1, 2, 1, 2, 2, 3, 1, 0}).Draw(t, "parents")) {
				p := i - rapid.IntRange(1, min(i, 6)).Draw(t, "back")
				for _, path := range slices.Sorted(maps.Keys(trees[p])) {
					if len(parents) == 0 || rapid.Bool().Draw(t, "take") {
						putGitFile(all, path, trees[p][path])
					}
				}
				parents = append(parents, ids[p])
			}
			for range rapid.IntRange(0, 4).Draw(t, "edits") {
				editGitFiles(t, all)
			}
			ids, trees = append(ids, g.Commit(fmt.Sprint(i), all, parents...)), append(trees, all)
		}
		f := newFixture(t, nil)
		must(f.ImportGit(f.ctx, g.Dir, oxygen.ImportGitOptions{Revision: ids[len(ids)/2].String(), Into: "half"}))(f)
		require.Empty(t, f.importGit(g.Dir).Conflicts)
		if rapid.Bool().Draw(t, "gc") {
			must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
		}
		require.Equal(t, ids[len(ids)-1].String(), f.exportGit(f.freshGitDir()).Commit)

		must(f.CreateBookmark(f.ctx, "side", oxygen.CreateBookmarkOptions{}))(f)
		added := f.commit(f, files{"unrelated": "x"})
		f.switchTo("side")
		require.Equal(t, []oxygen.ChangeID{added}, must(f.Merge(f.ctx, "main", oxygen.MergeOptions{}))(f).Added, "the import left something to settle")
	})
}

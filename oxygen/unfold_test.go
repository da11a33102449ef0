package oxygen_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestAFoldOnAnotherBookmarkGivesWayToSourcesThatHaveLanded(t *testing.T) {
	for _, how := range []string{"land", "fold", "merge", "land after a fold"} {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t, files{"a": lines("1 2 3 4 5 6 7")})
			must(f.CreateBookmark(f.ctx, "release/1", oxygen.CreateBookmarkOptions{}))(f)
			a := f.agent("a")
			f.commit(a, files{"a": lines("1 x 3 4 5 6 7"), "new": lines("n")})
			f.commit(a, files{"a": lines("1 y 3 4 5 6 7")})
			must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: strings.HasSuffix(how, "a fold")}))(f)
			landed := f.log("main")
			f.commit(a, files{"a": lines("1 y 3 z 5 6 7")})
			must(f.Land(f.ctx, "a", oxygen.LandOptions{Into: "release/1", Fold: true}))(f)
			f.commit(a, files{"a": lines("1 y 3 later 5 6 7"), "new": lines("n m")})
			must(f.Land(f.ctx, "a", oxygen.LandOptions{Into: "release/1"}))(f)
			f.commit(f, files{"a": lines("1 y 3 4 5 6 owner")})

			if how == "merge" {
				must(f.Merge(f.ctx, "release/1", oxygen.MergeOptions{}))(f)
			} else {
				require.True(t, must(f.Land(f.ctx, "release/1", oxygen.LandOptions{Fold: how == "fold"}))(f).Landed)
			}
			want := files{"a": lines("1 y 3 later 5 6 owner"), "new": lines("n m")}
			require.Equal(t, want, f.read(f))
			require.Subset(t, f.log("main"), landed)
			require.Equal(t, "n:a m:a", f.blame("new"))

			if how == "fold" {
				return // it and the release's now share only some of their sources
			}
			// Nothing comes twice, in either direction.
			must(f.Land(f.ctx, "main", oxygen.LandOptions{Into: "release/1"}))(f)
			require.Equal(t, want["a"], f.cat("a", "release/1"))
			for _, source := range []string{"release/1", "a"} {
				require.Empty(t, must(f.Land(f.ctx, source, oxygen.LandOptions{}))(f).Conflicts)
				require.Equal(t, want, f.read(f))
			}
		})
	}
}

func TestAFoldThatIsNotPushedGivesWayToSourcesThatAre(t *testing.T) {
	f := newShared(t, files{"a": lines("1 2 3")})
	other := f.listedClone()
	a := f.agent("a")
	f.commit(a, files{"a": lines("1 x 3")})
	f.commit(a, files{"a": lines("1 y 3")})
	f.push(a.Bookmark())
	other.fetch()
	other.land(a.Bookmark() + "@origin")
	other.push()

	f.commit(a, files{"a": lines("1 y 3 z")})
	must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true}))(f)
	f.push()
	other.pull()
	require.Equal(t, files{"a": lines("1 y 3 z")}, other.read(other))
	require.ElementsMatch(t, f.log("main"), other.log("main"))
}

func TestAFoldThatGitHasResetDoesNotReplaceItsSourcesLater(t *testing.T) {
	g := besideGit(t, files{"a": lines("1 2 3 4 5 6 7")})
	s := g.agent("s")
	g.commit(s, files{"a": lines("x 2 3 4 5 6 7")})
	g.commit(s, files{"a": lines("y 2 3 4 5 6 7")})
	g.landWith("s", oxygen.LandOptions{Fold: true})
	g.git("reset", "--hard", "HEAD~")
	g.land("s")
	g.gitCommit("With git", files{"a": lines("y 2 3 git 5 6 7")})

	g.commit(s, files{"a": lines("y 2 3 4 5 6 z")})
	g.land("s")
	require.Equal(t, files{"a": lines("y 2 3 git 5 6 z")}, g.inGit("HEAD"))
}

func TestAFoldDoesNotBringBackWhatTheOtherSideHasFolded(t *testing.T) {
	for into, from := range map[string]string{"first": "second", "second": "first"} {
		f := newFixture(t, files{"a": lines("1")})
		f.branch("second")
		first := f.commit(f, files{"a": lines("1 2"), "new": lines("n")})
		second := f.commit(f, files{"a": lines("1 x"), "new": lines("m")})
		must(f.CreateBookmark(f.ctx, "first", oxygen.CreateBookmarkOptions{}))(f)
		must(f.Fold(f.ctx, string(first), oxygen.FoldOptions{Bookmark: "first"}))(f)
		must(f.Fold(f.ctx, string(second), oxygen.FoldOptions{Bookmark: "second"}))(f)
		f.switchTo(into)
		require.Empty(t, must(f.Merge(f.ctx, from, oxygen.MergeOptions{}))(f).Conflicts)
		require.Equal(t, files{"a": lines("1 x"), "new": lines("m")}, f.read(f))
		require.Len(t, f.log(into), 3)
		require.Empty(t, must(f.Merge(f.ctx, from, oxygen.MergeOptions{}))(f).Added)
	}
}

func TestAFoldIsSplitWhereItsSourcesCannotComeBack(t *testing.T) {
	f := newFixture(t, files{"a": lines("1")})
	must(f.CreateBookmark(f.ctx, "release/1", oxygen.CreateBookmarkOptions{}))(f)
	a, b, folded := f.agent("a"), f.agent("b"), oxygen.LandOptions{Into: "release/1", Fold: true}
	f.commit(a, files{"a": lines("1 2")})
	must(f.Land(f.ctx, "a", folded))(f)
	f.commit(a, files{"a": lines("1 x")})
	shared := f.commit(b, files{"new": lines("n")})
	must(a.Merge(f.ctx, "b", oxygen.MergeOptions{}))(f)
	must(f.Land(f.ctx, "a", folded))(f)
	f.land("b")

	f.land("release/1")
	want := files{"a": lines("1 x"), "new": lines("n")}
	require.Equal(t, want, f.read(f))
	require.Contains(t, f.log("main"), shared)
	require.Equal(t, "n:b", f.blame("new"))
	for _, source := range []string{"release/1", "a", "b"} {
		require.False(t, must(f.Land(f.ctx, source, oxygen.LandOptions{}))(f).Landed)
	}
	require.Empty(t, must(f.Land(f.ctx, "main", oxygen.LandOptions{Into: "release/1"}))(f).Conflicts)
	require.Equal(t, want["a"], f.cat("a", "release/1"))
}

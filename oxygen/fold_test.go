package oxygen_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// blame returns "text:writer" for each line.
func (f *fixture) blame(path string) string {
	f.t.Helper()
	var words []string
	for _, line := range must(f.Blame(f.ctx, path, oxygen.BlameOptions{}))(f) {
		who := line.AuthorName
		if line.Agent != "" {
			who = string(line.Agent)
		}
		words = append(words, strings.TrimSpace(line.Text)+":"+who)
	}
	return strings.Join(words, " ")
}

func TestFoldAnAgentsBookmark(t *testing.T) {
	f := newFixture(t, files{"a": lines("1 2 3")})
	a := must(f.StartAgent(f.ctx, "claude-code", oxygen.AgentOptions{}))(f)
	sources := []oxygen.ChangeID{f.commit(a, files{"a": lines("1 x 3"), "new": "n\n"}), f.commit(a, files{"a": lines("1 y 3 z")})}
	want := f.read(a)
	result := must(f.Fold(f.ctx, "signed_by(claude-code) & main..agents/claude-code/s1", oxygen.FoldOptions{Message: "One change"}))(f)
	require.Equal(t, a.Bookmark(), result.Bookmark)
	require.ElementsMatch(t, sources, result.Folds)
	require.Empty(t, f.status(a))
	require.Equal(t, want, f.read(a))

	require.Equal(t, []oxygen.ChangeID{result.Change}, f.land("claude-code").Added)
	fold := must(f.Show(f.ctx, string(result.Change), oxygen.ShowOptions{}))(f)
	require.Equal(t, fold.Author, fold.Signer, "the owner key signs")
	require.Equal(t, fmt.Sprintf("One change\n\nFolded-from: %s\nFolded-from: %s", sources[0], sources[1]), fold.Message)
	require.ElementsMatch(t, sources, f.log("folded_from(@)"))
	require.Equal(t, "1:Owner y:claude-code 3:Owner z:claude-code", f.blame("a"))
	require.Equal(t, "n:claude-code", f.blame("new"))

	require.ErrorIs(t, errOf(f.Fold(f.ctx, "main", oxygen.FoldOptions{})), oxygen.ErrRefused, "what has landed stays")
}

func TestFoldedWorkNeverComesBackTwice(t *testing.T) {
	for _, steps := range []string{"sync land", "land", "fold", "sync fold", "land sync land", "fold fold sync", "fold sync fold", "merge", "land fold sync"} {
		t.Run(steps, func(t *testing.T) {
			f := newFixture(t, files{"a": lines("1 2 3 4 5")})
			a := f.agent("a")
			f.commit(a, files{"a": lines("1 x y 3 4 5"), "new": lines("n m")})
			f.commit(a, files{"a": lines("1 x y z 3 4 5")})
			f.commit(f, files{"a": lines("1 2 3 4 owner")})
			require.Len(t, must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true}))(f).Added, 1)

			own, count := "y", 0
			for _, step := range strings.Fields(steps + " land") {
				// The agent goes on editing and deleting the same lines.
				count++
				next := fmt.Sprint("y", count)
				f.commit(a, files{"a": strings.Replace(strings.Replace(f.read(a)["a"], "x\n", "", 1), own+"\n", next+"\n", 1), "new": lines("n " + next)})
				own = next
				switch step {
				case "sync":
					require.Empty(t, must(a.Sync(f.ctx))(f).Conflicts)
					require.Equal(t, files{"a": lines("1 " + own + " z 3 4 owner"), "new": lines("n " + own)}, f.read(a))
					continue
				case "merge":
					require.Empty(t, must(f.Merge(f.ctx, "a", oxygen.MergeOptions{}))(f).Conflicts)
				default:
					require.True(t, must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: step == "fold"}))(f).Landed)
				}
				require.Equal(t, files{"a": lines("1 " + own + " z 3 4 owner"), "new": lines("n " + own)}, f.read(f))
				require.Empty(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)[0].Changes)
				if latest := must(f.Log(f.ctx, oxygen.LogOptions{Limit: 1}))(f)[0]; step != "fold" {
					require.Equal(t, oxygen.NullString("a"), latest.Agent, "only a fold is the owner's")
				}
			}
			require.False(t, must(f.Land(f.ctx, "a", oxygen.LandOptions{}))(f).Landed)
			require.Empty(t, must(a.Sync(f.ctx))(f).Conflicts)
			require.Equal(t, f.read(f), f.read(a))
			require.ElementsMatch(t, f.log("main"), f.log(a.Bookmark()))
			require.Equal(t, "1:Owner "+own+":a z:a 3:Owner 4:Owner owner:Owner", f.blame("a"))
		})
	}
}

func TestLaterWorkConflictsAcrossAFold(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	a := f.agent("a")
	f.commit(a, files{"a": "2\n"})
	must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true}))(f)
	f.commit(f, files{"a": "owner\n"})
	f.commit(a, files{"a": "agent\n"})
	conflicts := must(a.Sync(f.ctx))(f).Conflicts
	require.Len(t, conflicts, 1)
	require.Equal(t, "2\n", conflicts[0].Ancestor)
	f.commit(a, files{"a": "both\n"})
	must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true}))(f)
	require.Equal(t, files{"a": "both\n"}, f.read(f))
}

func TestFoldRefusals(t *testing.T) {
	f := newFixture(t, files{"a": "0\n", "b": "0\n"})
	f.branch("one")
	first, middle, last := f.commit(f, files{"a": "1\n"}), f.commit(f, files{"a": "2\n"}), f.commit(f, files{"a": "3\n"})
	apart := f.commit(f, files{"b": "1\n"})
	must(f.CreateBookmark(f.ctx, "two", oxygen.CreateBookmarkOptions{}))(f)
	both := func(a, b oxygen.ChangeID) string { return string(a + "|" + b) }

	err := errOf(f.Fold(f.ctx, both(first, last), oxygen.FoldOptions{}))
	require.ErrorIs(t, err, oxygen.ErrBlocked)
	require.ErrorContains(t, err, middle.Short())
	require.ErrorIs(t, errOf(f.Squash(f.ctx, string(apart), string(first), oxygen.FoldOptions{})), oxygen.ErrInvalid)

	squashed := must(f.Squash(f.ctx, string(middle), string(first), oxygen.FoldOptions{}))(f)
	require.Len(t, squashed.Rerecorded, 1)
	require.Equal(t, []oxygen.ChangeID{last}, must(f.Show(f.ctx, string(squashed.Rerecorded[0]), oxygen.ShowOptions{}))(f).Folds)
	require.Equal(t, []oxygen.ChangeID{apart, squashed.Rerecorded[0], squashed.Change}, f.log("main..@"))
	require.Equal(t, files{"a": "3\n", "b": "1\n"}, f.read(f))
	require.Empty(t, must(f.Pick(f.ctx, string(middle), oxygen.PickOptions{}))(f).Added)

	must(f.Fold(f.ctx, both(middle, last), oxygen.FoldOptions{Bookmark: "two"}))(f)
	err = errOf(f.Merge(f.ctx, "two", oxygen.MergeOptions{}))
	require.ErrorIs(t, err, oxygen.ErrBlocked)
	require.ErrorContains(t, err, "share some of their sources")
}

func TestPickExplainsWhatItDragsIn(t *testing.T) {
	f := newFixture(t, files{"a": "0\n", "b": "0\n"})
	x := f.agent("x")
	needed := f.commit(x, files{"a": "1\n"})
	f.commit(x, files{"b": "1\n"})
	wanted := f.commit(x, files{"a": "2\n", "c": "c\n"})
	before := f.picture()

	plan := must(f.Pick(f.ctx, string(wanted), oxygen.PickOptions{DryRun: true}))(f)
	require.Equal(t, []oxygen.ChangeID{needed, wanted}, plan.Added)
	require.Equal(t, []oxygen.PickDependency{{Change: needed, Message: "edit", NeededBy: wanted, Files: []oxygen.Path{"a"}}}, plan.Dependencies)
	require.Equal(t, before, f.picture())

	require.Equal(t, plan, must(f.Pick(f.ctx, string(wanted), oxygen.PickOptions{}))(f))
	require.Equal(t, files{"a": "2\n", "b": "0\n", "c": "c\n"}, f.read(f))
	f.undo()
	require.Equal(t, before, f.picture())
}

func TestRevert(t *testing.T) {
	text := lines("1 2 3 4 5 6")
	start := files{"a": text, "deleted": text + "d\n", "old": lines("p q r s")}
	f := newFixture(t, start)
	x := f.agent("x")
	bad := f.commit(f, files{"a": lines("bad 2 3 4 5 6"), "deleted": gone, "old": gone, "renamed": lines("p q r s"), "added": "x\n"})
	f.commit(f, files{"a": lines("bad 2 3 4 5 later")})
	result := must(f.Revert(f.ctx, string(bad), oxygen.RevertOptions{}))(f)
	require.Empty(t, result.Conflicts)
	start["a"] = lines("1 2 3 4 5 later")
	require.Equal(t, start, f.read(f))

	f.commit(x, files{"old": lines("p q r s t")})
	f.land("x")
	require.Equal(t, lines("p q r s t"), f.read(f)["old"], "it is the same node")
	require.Len(t, must(f.Log(f.ctx, oxygen.LogOptions{Paths: []string{"deleted"}}))(f), 3)

	early := f.commit(f, files{"a": lines("1 2 early 4 5 later")})
	f.commit(f, files{"a": lines("1 2 late 4 5 later")})
	require.Len(t, must(f.Revert(f.ctx, string(early), oxygen.RevertOptions{}))(f).Conflicts, 1)
}

func TestBlameSeesThroughResolutions(t *testing.T) {
	f := newFixture(t, files{"a": lines("1 2 3 4 5 6")})
	x, y := f.agent("x"), f.agent("y")
	f.commit(x, files{"a": lines("x1 2 3 4 x5 6")})
	f.commit(y, files{"a": lines("1 y2 3 4 y5 6")})
	f.land("x")
	must(f.Merge(f.ctx, "y", oxygen.MergeOptions{}))(f)
	require.Regexp(t, `^x1:x y2:y 3:Owner 4:Owner <<<<<<< .*\): (x5:x|y5:y) =======: (x5:x|y5:y) >>>>>>> .*\): 6:Owner$`, f.blame("a"))
	f.commit(f, files{"a": lines("x1 y2 3 4 x5 y5 own 6")})
	f.commit(f, files{"a": gone, "b": lines("x1 y2 3 4 x5 y5 own 6")})
	require.Equal(t, "x1:x y2:y 3:Owner 4:Owner x5:x y5:y own:Owner 6:Owner", f.blame("b"))
}

func TestLandedWorkIsNotFoldedElsewhere(t *testing.T) {
	for _, fold := range []bool{false, true} {
		f := newFixture(t, files{"a": nine})
		s := f.agent("s")
		first := f.commit(s, files{"a": nine + "x\n"})
		must(f.Land(f.ctx, "s", oxygen.LandOptions{Fold: fold}))(f)
		second := f.commit(s, files{"a": nine + "y\n"})
		require.ErrorIs(t, errOf(s.Squash(f.ctx, string(second), string(first), oxygen.FoldOptions{})), oxygen.ErrRefused)
		f.land("s")
	}
}

func TestUndoOfAFoldThatWasFoldedAgain(t *testing.T) {
	f := newFixture(t, files{"a": nine})
	s := f.agent("s")
	f.commit(s, files{"a": nine + "x\n"})
	f.commit(s, files{"a": nine + "x\ny\n"})
	must(s.Fold(f.ctx, "main..@", oxygen.FoldOptions{}))(f)
	must(f.Fold(f.ctx, "main.."+s.Bookmark(), oxygen.FoldOptions{}))(f)
	require.ErrorIs(t, errOf(s.Undo(f.ctx, oxygen.UndoOptions{})), oxygen.ErrBlocked)
}

// Both refusals to carry work across a fold name a way out, and it works.
func TestWaysAcrossAFold(t *testing.T) {
	f := newFixture(t, files{"a": nine})
	s, other := f.agent("s"), f.agent("other")
	f.commit(s, files{"a": nine + "x\n"})
	f.branch("try")
	must(f.Merge(f.ctx, "s", oxygen.MergeOptions{}))(f)
	f.commit(f, files{"a": nine + "owner\n"})
	f.commit(s, files{"a": nine + "agent\n"})
	fold := must(f.Land(f.ctx, "s", oxygen.LandOptions{Fold: true}))(f).Added[0]

	sources := "folded_from(" + fold.Short() + ")"
	require.ErrorContains(t, errOf(f.Merge(f.ctx, "main", oxygen.MergeOptions{})), "oxy pick '"+sources+"'")
	require.Len(t, must(f.Pick(f.ctx, sources, oxygen.PickOptions{}))(f).Conflicts, 1)
	f.commit(f, files{"a": nine + "both\n"})
	require.Empty(t, must(f.Merge(f.ctx, "main", oxygen.MergeOptions{}))(f).Conflicts)
	require.Equal(t, nine+"both\n", f.cat("a", "try"))

	f.commit(s, files{"a": nine + "later\n"})
	must(other.Merge(f.ctx, "s", oxygen.MergeOptions{}))(f)
	require.ErrorContains(t, errOf(other.Sync(f.ctx)), "sync its agent and merge that again")
	must(s.Sync(f.ctx))(f)
	must(other.Merge(f.ctx, "s", oxygen.MergeOptions{}))(f)
	must(other.Sync(f.ctx))(f)
	require.Equal(t, files{"a": nine + "later\n"}, f.read(other))
}

// Sides show in the order of their IDs, which are random. So each case is tried often enough to meet both.
func TestResolutionSurvivesTheFoldOfOneSide(t *testing.T) {
	for name, c := range map[string]struct {
		path, theirs, mine, later string
	}{
		"lines":                   {path: "a", theirs: fifth("p"), mine: fifth("r")},
		"new files":               {path: "new", theirs: "p\n", mine: "r\n"},
		"binaries":                {path: "new", theirs: "\x00p", mine: "\x00r"},
		"binaries, edited since":  {path: "new", theirs: "\x00p", mine: "\x00r", later: "\x00later"},
		"new files, edited since": {path: "new", theirs: "p\n", mine: "r\n", later: "later\n"},
	} {
		t.Run(name, func(t *testing.T) {
			for range 6 {
				f := newFixture(t, files{"a": nine})
				p, r := f.agent("p"), f.agent("r")
				f.commit(p, files{c.path: c.theirs})
				f.commit(r, files{c.path: c.mine})
				require.Len(t, must(r.Merge(f.ctx, "p", oxygen.MergeOptions{}))(f).Conflicts, 1)
				resolve := func() {
					f.write(r, files{c.path: c.theirs + c.mine})
					require.Empty(t, must(r.Resolve(f.ctx, oxygen.ResolveOptions{Keep: true}))(f).Conflicts)
				}
				resolve()
				f.commit(p, files{"other": "x\n", c.path: cmp.Or(c.later, c.theirs)})
				fold := must(f.Land(f.ctx, "p", oxygen.LandOptions{Fold: true}))(f).Added[0]
				// A binary's conflict has no markers to be known again by.
				if c.later != "" || name == "binaries" {
					must(r.Pick(f.ctx, "folded_from("+fold.Short()+")", oxygen.PickOptions{}))(f)
					resolve()
				}
				require.Empty(t, must(r.Sync(f.ctx))(f).Conflicts)
				require.True(t, f.land("r").Landed)
				want := files{"a": nine, "other": "x\n"}
				want[c.path] = c.theirs + c.mine
				require.Equal(t, want, f.read(f))
			}
		})
	}
}

func TestAFoldGivesWayToSourcesThatHaveLanded(t *testing.T) {
	for _, syncs := range []bool{false, true} {
		f := newFixture(t, files{"a": nine})
		s, other := f.agent("s"), f.agent("other")
		landed := []oxygen.ChangeID{f.commit(s, files{"a": nine + "x\n"}), f.commit(s, files{"a": nine + "x\ny\n", "new": "n\n"})}
		must(f.Land(f.ctx, "s", oxygen.LandOptions{Fold: true}))(f)
		must(other.Sync(f.ctx))(f)
		f.commit(other, files{"a": nine + "y\nz\n", "new": "n\nm\n"})
		f.undo()
		f.land("s")

		if syncs {
			require.Empty(t, must(other.Sync(f.ctx))(f).Conflicts)
		}
		require.True(t, f.land("other").Landed)
		require.Subset(t, f.log("main"), landed)
		require.Equal(t, files{"a": nine + "y\nz\n", "new": "n\nm\n"}, f.read(f))
	}
}

func TestPickTakesAFoldWithoutItsSources(t *testing.T) {
	f := newFixture(t, files{"a": nine})
	f.branch("try")
	s := f.agent("s")
	f.commit(s, files{"a": nine + "x\n"})
	f.commit(s, files{"a": nine + "x\ny\n"})
	other := f.agent("other")
	must(other.Merge(f.ctx, "s", oxygen.MergeOptions{}))(f)
	onSources := f.commit(other, files{"a": nine + "x\ny\nz\n"})
	inner := must(s.Fold(f.ctx, "main..@", oxygen.FoldOptions{}))(f).Change
	deletion := f.commit(s, files{"a": nine + "y\n"})
	outer := must(s.Fold(f.ctx, "main..@", oxygen.FoldOptions{}))(f).Change

	picked := must(f.Pick(f.ctx, "folded_from("+outer.Short()+")", oxygen.PickOptions{}))(f)
	require.ElementsMatch(t, []oxygen.ChangeID{inner, deletion}, picked.Added)
	require.Equal(t, files{"a": nine + "y\n"}, f.read(f))

	f.undo()
	require.ErrorContains(t, errOf(f.Pick(f.ctx, inner.Short()+"|"+onSources.Short(), oxygen.PickOptions{})), "one after the other")
	for _, id := range []oxygen.ChangeID{inner, onSources} {
		must(f.Pick(f.ctx, id.Short(), oxygen.PickOptions{}))(f)
	}
	require.Equal(t, files{"a": nine + "x\ny\nz\n"}, f.read(f))
}

func TestFoldAndRevertOfFilesThatTakeEachOthersPlace(t *testing.T) {
	first, second := lines("a b c d"), lines("p q r s")
	start := files{"a": first, "b": second}
	for name, steps := range map[string][]files{
		"a new file at the old path": {{"a": gone, "moved": first}, {"a": "new\n"}},
		"a swap":                     {{"a": gone, "t": first}, {"b": gone, "a": second}, {"t": gone, "b": first}},
		"onto a deleted file":        {{"b": gone}, {"a": gone, "b": first}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, start)
			s := f.agent("s")
			for _, edits := range steps {
				f.commit(s, edits)
			}
			fold := must(f.Land(f.ctx, "s", oxygen.LandOptions{Fold: true}))(f).Added[0]
			require.Equal(t, f.read(s), f.read(f))
			must(f.Revert(f.ctx, string(fold), oxygen.RevertOptions{}))(f)
			require.Equal(t, start, f.read(f))
		})
	}
}

func TestFoldKeepsLinesThatOnlyAResolutionSaved(t *testing.T) {
	f := newFixture(t, files{"a": lines("1"), "b": lines("b")})
	a := f.agent("a")
	edit, deletion := f.commit(a, files{"a": lines("1 2")}), f.commit(a, files{"a": gone})
	require.NoError(t, os.Chmod(f.path("a"), 0o755))
	f.commit(f, nil)
	require.NotEmpty(t, must(a.Sync(f.ctx))(f).Conflicts)
	must(a.Resolve(f.ctx, oxygen.ResolveOptions{Keep: true}))(f)
	must(a.Fold(f.ctx, string(edit+"|"+deletion), oxygen.FoldOptions{}))(f)
	require.Equal(t, files{"a": lines("1 2"), "b": lines("b")}, f.read(a))
}

func TestFoldRefusesANewConflictInAFileThatHasAnother(t *testing.T) {
	for name, steps := range map[string][]files{
		"lines":                  {{"a": lines("y 2 3 4 5")}, {"a": lines("y 2 3 4 y")}},
		"files after directory":  {{"c/x": lines("x")}, {"c/x": gone, "c": lines("theirs")}},
		"binary after directory": {{"c/x": lines("x")}, {"c/x": gone, "c": "\x00theirs"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{"a": lines("1 2 3 4 5")})
			a := f.inMemory("a")
			f.commit(f, files{"a": lines("x 2 3 4 x"), "c": lines("ours")})
			f.commit(a, steps[0])
			last := f.commit(a, steps[1])
			require.NotEmpty(t, must(f.Merge(f.ctx, "a", oxygen.MergeOptions{}))(f).Conflicts)
			require.ErrorIs(t, errOf(f.Fold(f.ctx, string(last), oxygen.FoldOptions{})), oxygen.ErrBlocked)
		})
	}
}

func TestRedoDoesNotBringASourceBackBesideItsFold(t *testing.T) {
	f := newFixture(t, files{"a": "a\n"})
	x := f.agent("x")
	first := f.commit(x, files{"d": "1\n"})
	second := f.commit(x, files{"d": "1\n2\n"})
	must(x.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	must(f.Fold(f.ctx, string(first), oxygen.FoldOptions{}))(f)
	before := f.log(x.Bookmark())
	require.ErrorContains(t, errOf(x.Redo(f.ctx, oxygen.RedoOptions{})), "has been folded")
	require.Equal(t, before, f.log(x.Bookmark()))

	must(x.Pick(f.ctx, string(second), oxygen.PickOptions{}))(f)
	require.Equal(t, "1\n2\n", f.cat("d", x.Bookmark()))
}

func TestDeletionIsNotLostToAFoldThatMadeTheFileElsewhere(t *testing.T) {
	f := newFixture(t, files{"a": "a\n"})
	x := f.agent("x")
	added := f.commit(x, files{"d": nine})
	f.branch("topic")
	f.mergeAgent(x)
	renamed := f.commit(f, files{"d": gone, "e": nine})
	fold := must(f.Fold(f.ctx, string(added+"|"+renamed), oxygen.FoldOptions{}))(f).Change
	f.commit(x, files{"d": gone})
	require.ErrorContains(t, errOf(f.Merge(f.ctx, "x", oxygen.MergeOptions{})), "builds on part of the fold")

	require.Len(t, must(x.Pick(f.ctx, "folded_from("+string(fold)+")", oxygen.PickOptions{}))(f).Conflicts, 1)
	f.commit(x, files{"e": gone})
	require.Empty(t, f.mergeAgent(x).Conflicts)
	require.Equal(t, files{"a": "a\n"}, f.read(f))
}

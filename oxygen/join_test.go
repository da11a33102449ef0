package oxygen_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// twins gives agents x and y a file d each, made apart. It returns first the agent whose file a join will keep.
func (f *fixture) twins() (heir, joined *oxygen.Session) {
	heir, joined = f.agent("x"), f.agent("y")
	if f.commit(heir, files{"d": nine}) > f.commit(joined, files{"d": nine}) {
		return joined, heir
	}
	return heir, joined
}

func (f *fixture) mergeAgent(s *oxygen.Session) oxygen.MergeResult {
	f.t.Helper()
	return must(f.Merge(f.ctx, s.Bookmark(), oxygen.MergeOptions{}))(f)
}

func TestRevertOfWhatWasCarriedToAnHeir(t *testing.T) {
	for name, edit := range map[string]files{"edit": {"d": nine + "x\n"}, "rename": {"d": gone, "e": nine}, "deletion": {"d": gone}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{"a": "a\n"})
			heir, joined := f.twins()
			f.mergeAgent(heir)
			f.mergeAgent(joined)
			late := f.commit(joined, edit)
			f.mergeAgent(joined)
			require.Equal(t, f.read(joined), f.read(f))
			require.Empty(t, must(f.Revert(f.ctx, string(late), oxygen.RevertOptions{}))(f).Conflicts)
			require.Equal(t, files{"a": "a\n", "d": nine}, f.read(f))

			// Here the join comes after the change in the log.
			must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
			must(joined.Merge(f.ctx, "main", oxygen.MergeOptions{}))(f)
			must(joined.Revert(f.ctx, string(late), oxygen.RevertOptions{}))(f)
			require.Equal(t, files{"a": "a\n", "d": nine}, f.read(joined))
		})
	}
}

func TestRevertOfACarriedEditKeepsLaterOnes(t *testing.T) {
	f := newFixture(t, files{"a": "a\n"})
	heir, joined := f.twins()
	f.mergeAgent(heir)
	f.mergeAgent(joined)
	late := f.commit(joined, files{"d": nine + "x\n"})
	f.mergeAgent(joined)
	f.commit(f, files{"d": "top\n" + nine + "y\n"})
	require.ErrorIs(t, errOf(f.Revert(f.ctx, string(late), oxygen.RevertOptions{})), oxygen.ErrBlocked)
	f.commit(f, files{"d": "top\n" + nine + "x\n"})
	must(f.Revert(f.ctx, string(late), oxygen.RevertOptions{}))(f)
	require.Equal(t, "top\n"+nine, f.read(f)["d"])
}

func TestPickOfAJoinBringsWhatMadeTheFilesEqual(t *testing.T) {
	f := newFixture(t, files{"a": "a\n"})
	f.branch("joined")
	heir, joined := f.twins()
	equalising := f.commit(heir, files{"d": nine + "x\n"})
	f.commit(heir, files{"a": "unrelated\n"})
	f.commit(joined, files{"d": nine + "x\n"})
	f.mergeAgent(heir)
	f.mergeAgent(joined)
	join := f.log("joined")[0]
	f.commit(f, files{"d": "later\n" + nine + "x\n"})
	f.switchTo("main")
	result := must(f.Pick(f.ctx, string(join), oxygen.PickOptions{}))(f)
	require.Equal(t, files{"a": "a\n", "d": nine + "x\n"}, f.read(f))
	require.Contains(t, result.Dependencies, oxygen.PickDependency{Change: equalising, Message: "edit", NeededBy: join, Files: []oxygen.Path{"d"}})
}

func TestDeletionThatIsRecordedAgainFollowsAJoin(t *testing.T) {
	f := newFixture(t, files{"a": "a\n"})
	heir, joined := f.twins()
	first := f.commit(joined, files{"a": "1\n"})
	f.branch("topic")
	f.mergeAgent(heir)
	f.mergeAgent(joined)
	must(f.Fold(f.ctx, string(first+"|"+f.log("topic")[0]), oxygen.FoldOptions{}))(f)
	f.commit(joined, files{"a": "2\n", "d": gone})
	require.Empty(t, f.mergeAgent(joined).Conflicts)
	require.Equal(t, files{"a": "2\n"}, f.read(f))
}

func TestPickOfAFoldBringsTheEqualEditThatItLeftOut(t *testing.T) {
	for _, synced := range []bool{false, true} {
		f := newFixture(t, files{"a": nine})
		must(f.CreateBookmark(f.ctx, "other", oxygen.CreateBookmarkOptions{}))(f)
		x := f.agent("x")
		f.commit(x, files{"a": nine + "x\n"})
		f.commit(f, files{"a": nine + "x\n"})
		f.commit(f, files{"b": "unrelated\n"})
		if synced {
			must(x.Sync(f.ctx))(f)
		}
		fold := must(f.Land(f.ctx, "x", oxygen.LandOptions{Fold: true}))(f).Added[0]
		f.switchTo("other")
		must(f.Pick(f.ctx, string(fold), oxygen.PickOptions{}))(f)
		require.Equal(t, files{"a": nine + "x\n"}, f.read(f), "synced: %v", synced)
	}
}

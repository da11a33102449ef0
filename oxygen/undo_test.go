package oxygen_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func (f *fixture) undo() oxygen.UndoResult {
	f.t.Helper()
	return must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
}

func (f *fixture) operations() []oxygen.Operation {
	f.t.Helper()
	return must(f.Operations(f.ctx, oxygen.ListOperationsOptions{}))(f)
}

func TestThreeCommitsTwoUndosOneRedo(t *testing.T) {
	f := newFixture(t, nil)
	first, second := f.commit(f, files{"a": "1\n"}), f.commit(f, files{"a": "2\n", "b": "b\n"})
	f.commit(f, files{"a": "3\n"})
	f.undo()
	f.undo()
	must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f)
	require.Equal(t, []oxygen.ChangeID{second, first}, f.log(""))
	require.Equal(t, files{"a": "3\n", "b": "b\n"}, f.read(f), "an undone commit's edits stay")
	require.Equal(t, []string{"modified a"}, f.status(f))

	f.undo()
	f.undo()
	require.Empty(t, f.log(""))
	require.Empty(t, f.undo().Reversed, "init is not undone")
	f.write(f, files{"a": gone, "b": gone})
	for range 3 {
		require.Len(t, must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f).Reversed, 1)
	}
	require.Equal(t, files{"a": "3\n", "b": "b\n"}, f.read(f), "redo writes what has been discarded since")
	require.Empty(t, must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f).Reversed)

	f.undo()
	f.commit(f, files{"c": "c\n"})
	require.Empty(t, must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f).Reversed, "another command has come since")
}

func TestUndoReversesOnlyItsOwnWorkspace(t *testing.T) {
	f := newFixture(t, files{"a": "1\n", "b": "1\n"})
	b := must(f.AddWorkspace(f.ctx, filepath.Join(t.TempDir(), "b"), oxygen.AddWorkspaceOptions{}))(f)
	agent := f.agent("agent")
	mine := f.commit(f, files{"a": "2\n"})
	theirs, agents := f.commit(b, files{"b": "2\n"}), f.commit(agent, files{"b": "3\n"})
	f.undo()
	require.Equal(t, []oxygen.ChangeID{agents, theirs}, f.log("")[:2])
	require.NotContains(t, f.log(""), mine)
	require.Equal(t, []string{"modified a"}, f.status(f))
	require.Empty(t, f.status(b))
	require.Equal(t, files{"a": "1\n", "b": "2\n"}, f.read(b))

	f.commit(f, nil)
	require.Empty(t, f.status(b))
	dependant := f.commit(b, files{"a": "3\n"})
	err := errOf(f.Undo(f.ctx, oxygen.UndoOptions{}))
	require.ErrorIs(t, err, oxygen.ErrBlocked)
	require.ErrorContains(t, err, dependant.Short())
}

// picture is all that undo must bring back.
func (f *fixture) picture() string {
	f.t.Helper()
	return fmt.Sprint(f.read(f), f.status(f), f.log(""), must(f.Bookmarks(f.ctx, oxygen.ListBookmarksOptions{}))(f), must(f.Workspaces(f.ctx))(f), len(must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f).Moves))
}

func TestEveryWritingCommandIsUndone(t *testing.T) {
	f := newFixture(t, files{"a": lines("1 2 3"), "b": "b\n"})
	start, atStart := f.operations()[0], f.picture()
	var first, second, picked oxygen.ChangeID
	other := filepath.Join(t.TempDir(), "other")
	for _, step := range []struct {
		prepare func()
		command func() error
	}{
		{nil, func() error { return errOf(f.StartAgent(f.ctx, "x", oxygen.AgentOptions{})) }},
		{nil, func() error { return errOf(f.CreateBookmark(f.ctx, "t", oxygen.CreateBookmarkOptions{})) }},
		{nil, func() error { return errOf(f.Switch(f.ctx, "t", oxygen.SwitchOptions{})) }},
		{nil, func() error { return f.RenameBookmark(f.ctx, "t", "topic", oxygen.RenameBookmarkOptions{}) }},
		{func() { f.write(f, files{"a": lines("1 2 3 4")}) }, func() error { return errOf(f.Commit(f.ctx, oxygen.CommitOptions{})) }},
		{
			func() { first, second = f.log("@")[0], f.commit(f, files{"a": lines("1 2 3 5")}) },
			func() error { return errOf(f.Squash(f.ctx, string(second), string(first), oxygen.FoldOptions{})) },
		},
		{func() { f.commit(f, files{"c": "c\n"}) }, func() error { return errOf(f.Fold(f.ctx, "main..@", oxygen.FoldOptions{})) }},
		{nil, func() error { return errOf(f.Switch(f.ctx, "main", oxygen.SwitchOptions{})) }},
		{nil, func() error { return errOf(f.Merge(f.ctx, "topic", oxygen.MergeOptions{})) }},
		{nil, func() error { return f.DeleteBookmark(f.ctx, "topic", oxygen.DeleteBookmarkOptions{}) }},
		{
			func() { picked = f.commit(must(f.Agent(f.ctx, "x"))(f), files{"b": "x\n"}) },
			func() error { return errOf(f.Pick(f.ctx, string(picked), oxygen.PickOptions{})) },
		},
		{nil, func() error { return errOf(f.Revert(f.ctx, string(picked), oxygen.RevertOptions{})) }},
		{
			func() { f.commit(must(f.Agent(f.ctx, "x"))(f), files{"d": "x\n"}) },
			func() error { return errOf(f.Land(f.ctx, "x", oxygen.LandOptions{Fold: true})) },
		},
		{nil, func() error { return errOf(f.DropAgent(f.ctx, "x", oxygen.DropAgentOptions{})) }},
		{nil, func() error { return errOf(f.RestoreAgent(f.ctx, "x", oxygen.RestoreAgentOptions{})) }},
		{nil, func() error { return errOf(f.AddWorkspace(f.ctx, other, oxygen.AddWorkspaceOptions{Bookmark: "side"})) }},
		{nil, func() error { return errOf(f.RemoveWorkspace(f.ctx, "other", oxygen.RemoveWorkspaceOptions{})) }},
		{func() { f.write(f, files{"a": "oops"}) }, func() error { return errOf(f.Restore(f.ctx, []string{"a"}, oxygen.RestoreOptions{})) }},
	} {
		if step.prepare != nil {
			step.prepare()
		}
		before, count := f.picture(), len(f.operations())
		require.NoError(t, step.command())
		after, operations := f.picture(), f.operations()
		what := operations[0].Description
		require.Len(t, operations, count+1, what)
		require.NotEqual(t, before, after, what)
		require.Equal(t, operations[:1], f.undo().Reversed)
		require.Equal(t, before, f.picture(), "undo "+what)
		must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f)
		require.Equal(t, after, f.picture(), "redo "+what)
	}

	atEnd := f.picture()
	must(f.Undo(f.ctx, oxygen.UndoOptions{To: start.ID[:8]}))(f)
	require.Equal(t, atStart, f.picture())
	must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f)
	require.Equal(t, atEnd, f.picture())
	require.ErrorIs(t, errOf(f.Undo(f.ctx, oxygen.UndoOptions{To: "nothing"})), oxygen.ErrNotFound)
}

func TestReadingWritesNoOperation(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.commit(f.agent("x"), files{"a": "x\n"})
	before := f.operations()
	for i := range 5 {
		f.write(f, files{"a": fmt.Sprint(i)})
		require.Equal(t, []string{"modified a"}, f.status(f))
		require.Len(t, f.log(""), 2)
		require.Len(t, must(f.Diff(f.ctx, oxygen.DiffOptions{}))(f), 1)
		require.Len(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f), 1)
		require.Len(t, must(f.Land(f.ctx, "x", oxygen.LandOptions{DryRun: true}))(f).Added, 1)
	}
	require.Equal(t, before, f.operations())
}

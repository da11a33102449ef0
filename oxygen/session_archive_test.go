package oxygen_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestAnArchivedSessionLandsAndComesBack(t *testing.T) {
	f := newFixture(t, files{".gitignore": "*.log\n", "a": "a\n", "b": "b\n"})
	s := f.agent("worker")
	f.commit(s, files{"a": "committed\n"})
	f.write(s, files{"new": "uncommitted\n", "build.log": "ignored\n"})
	require.NoError(t, s.Remove(f.ctx, "b"))
	before := f.read(s)
	f.clock.Add(int64(9 * time.Hour))
	require.False(t, must(s.Grant(f.ctx))(f).Live)

	archived := must(s.Archive(f.ctx, oxygen.ArchiveOptions{}))(f)
	require.Equal(t, []oxygen.Path{"b", "new"}, archived.Saved)
	require.NoDirExists(t, s.Dir())
	require.Equal(t, archived, must(s.Archive(f.ctx, oxygen.ArchiveOptions{}))(f))
	listed := must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)[0]
	require.True(t, listed.Archived)
	require.Equal(t, archived.Saved, listed.Saved)
	require.True(t, f.land("worker").Landed)
	must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
	f.sound()
	require.NoDirExists(t, s.Dir())

	must(f.RestoreAgent(f.ctx, "worker", oxygen.RestoreAgentOptions{}))(f)
	require.Equal(t, before, f.read(s))
	require.FileExists(t, filepath.Join(s.Dir(), "build.log"))
	require.False(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)[0].Archived)
}

func TestDroppingAnArchivedSessionKeepsItsEdits(t *testing.T) {
	f := newFixture(t, files{"a": "a\n"})
	s := f.agent("worker")
	f.write(s, files{"a": "edited\n"})
	must(s.Archive(f.ctx, oxygen.ArchiveOptions{}))(f)
	must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	require.Empty(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f))
	require.Equal(t, files{"a": "edited\n"}, f.read(must(f.RestoreAgent(f.ctx, "worker", oxygen.RestoreAgentOptions{}))(f)))
}

func TestEditingBringsAnArchivedSessionBack(t *testing.T) {
	f := newFixture(t, files{"a": "a\n", "b": "b\n"})
	s := f.agent("worker")
	for _, edit := range []func() error{
		func() error { return s.WriteFile(f.ctx, "new", []byte("new\n"), 0o644) },
		func() error { return s.Rename(f.ctx, "a", "moved") },
		func() error { return s.Remove(f.ctx, "b") },
	} {
		must(s.Archive(f.ctx, oxygen.ArchiveOptions{}))(f)
		require.NoError(t, edit())
	}
	require.Equal(t, files{"moved": "a\n", "new": "new\n"}, f.read(s))
}

func TestCommitAsAnAgent(t *testing.T) {
	f := newFixture(t, files{"a": "a\n", "b": "b\n"})
	f.write(f, files{"a": "the agent's\n", "b": "the owner's\n"})
	options := oxygen.CommitOptions{As: "tool", Paths: []string{"a"}, MessageFunc: func(files []oxygen.FileStatus) string { return "Edit " + string(files[0].Path) }}
	_, err := f.Commit(f.ctx, options)
	require.ErrorIs(t, err, oxygen.ErrNotFound)

	key := must(f.AddDelegate(f.ctx, "tool", oxygen.AddDelegateOptions{}))(f)
	require.Equal(t, key.Key, must(f.AgentKey(f.ctx, "tool"))(f).Key)
	must(f.Commit(f.ctx, options))(f)
	latest := must(f.Log(f.ctx, oxygen.LogOptions{Limit: 1}))(f)[0]
	require.Equal(t, key.Key, latest.Signer)
	require.Equal(t, "Edit a", latest.Message)
	require.Len(t, f.status(f), 1)
	require.True(t, f.land("main").Landed)

	s := f.agent("other")
	f.write(s, files{"a": "another agent's\n"})
	_, err = s.Commit(f.ctx, options)
	require.ErrorIs(t, err, oxygen.ErrRefused)
}

func TestLocalFiles(t *testing.T) {
	f := newFixture(t, files{".gitignore": "!/shown\n"})
	for _, name := range []string{"tool/my [own].json", "shown"} {
		require.NoError(t, f.AddLocalFile(f.ctx, name, oxygen.AddLocalFileOptions{Content: []byte("{}")}))
	}
	s := f.agent("worker")
	require.Equal(t, "{}", string(must(os.ReadFile(filepath.Join(s.Dir(), "tool/my [own].json")))(f)))
	require.NoFileExists(t, filepath.Join(s.Dir(), "shown"))
	require.Empty(t, f.status(s))
	require.Empty(t, must(f.DropAgent(f.ctx, "worker", oxygen.DropAgentOptions{}))(f).Leftovers)

	f.write(f, files{"tool/my [own].json": "{}"})
	require.Empty(t, f.status(f))
	require.NoError(t, f.RemoveLocalFile(f.ctx, "tool/my [own].json", oxygen.RemoveLocalFileOptions{}))
	require.Len(t, f.status(f), 1)
	require.NoDirExists(t, filepath.Join(f.agent("later").Dir(), "tool"))
}

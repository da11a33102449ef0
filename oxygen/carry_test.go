package oxygen_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

const nine = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

func fifth(line string) string { return lines("1 2 3 4 " + line + " 6 7 8 9") }

func (f *fixture) neighbour() *oxygen.Repo {
	return must(f.AddWorkspace(f.ctx, filepath.Join(tempDir(f.t), "w"), oxygen.AddWorkspaceOptions{}))(f)
}

func (f *fixture) inMemory(name string) *oxygen.Session {
	return must(f.StartAgent(f.ctx, name, oxygen.AgentOptions{InMemory: true}))(f)
}

// held commits everything, and returns the files that stay uncommitted.
func (f *fixture) held(w workspace) (paths []oxygen.Path) {
	for _, h := range must(w.Commit(f.ctx, oxygen.CommitOptions{}))(f).Held {
		paths = append(paths, h.Path)
	}
	return paths
}

func TestCatchingUpNeverTakesBackOthersWork(t *testing.T) {
	f := newFixture(t, files{"binary": "\x00base", "deleted": nine})
	b := f.neighbour()
	f.write(b, files{"binary": "\x00mine", "deleted": nine + "x\n"})
	f.commit(f, files{"binary": "\x00theirs", "deleted": gone})
	require.Equal(t, []oxygen.Path{"binary", "deleted"}, f.held(b))
	require.Equal(t, "\x00theirs", f.cat("binary", ""))
	must(b.Restore(f.ctx, []string{"."}, oxygen.RestoreOptions{}))(f)
	f.commit(b, files{"binary": "\x00afresh"})
}

func TestUncommittedDeletionIsCarriedOrReported(t *testing.T) {
	f := newFixture(t, files{"edited": nine, "renamed": "r\n"})
	s := f.agent("s")
	f.write(s, files{"edited": gone, "renamed": gone})
	f.commit(f, files{"edited": nine + "10\n", "renamed": gone, "new": "r\n"})
	require.Equal(t, []oxygen.Path{"edited"}, must(s.Sync(f.ctx))(f).Unmerged)
	require.Equal(t, files{"edited": nine + "10\n"}, f.read(s))
}

func TestStrayMarkersAreNeverCommitted(t *testing.T) {
	t.Run("carried through a rename", func(t *testing.T) {
		f := newFixture(t, files{"a": nine})
		s := f.agent("s")
		f.write(s, files{"a": fifth("mine")})
		f.commit(f, files{"a": fifth("theirs")})
		must(s.Sync(f.ctx))(f)
		f.commit(f, files{"a": gone, "b": fifth("theirs")})
		must(s.Sync(f.ctx))(f)
		require.Equal(t, oxygen.Path("b"), must(s.Status(f.ctx, oxygen.StatusOptions{}))(f).Conflicts[0].Path)
		require.Equal(t, []oxygen.Path{"b"}, f.held(s))
	})
	t.Run("left by undoing one side", func(t *testing.T) {
		f := newFixture(t, files{"a": nine})
		b, s := f.neighbour(), f.agent("s")
		f.commit(s, files{"a": fifth("agent")})
		f.commit(f, files{"a": fifth("owner")})
		must(b.Merge(f.ctx, "s", oxygen.MergeOptions{}))(f)
		f.undo()
		require.Equal(t, []oxygen.Path{"a"}, f.held(f))
	})
	t.Run("moved away before the conflict went", func(t *testing.T) {
		f, _, _, _ := clash(t, files{"a": nine}, files{"a": fifth("owner")}, files{"a": fifth("agent")})
		f.write(f, files{"a": gone, "b": f.read(f)["a"]})
		f.undo()
		require.Equal(t, []oxygen.Path{"b"}, f.held(f))
	})
}

func TestUndoGivesDiscardedEditsBack(t *testing.T) {
	f := newFixture(t, files{"a": nine})
	b, start := f.neighbour(), f.operations()[0].ID
	discard := func() {
		f.write(f, files{"a": "precious\n" + f.read(f)["a"]})
		must(f.Restore(f.ctx, []string{"a"}, oxygen.RestoreOptions{}))(f)
	}
	discard()
	must(f.CreateBookmark(f.ctx, "x", oxygen.CreateBookmarkOptions{}))(f)
	must(f.Undo(f.ctx, oxygen.UndoOptions{To: start}))(f)
	require.Equal(t, files{"a": "precious\n" + nine}, f.read(f))

	discard()
	f.commit(b, files{"a": nine + "10\n", "other": "x\n"})
	f.undo()
	require.Equal(t, files{"a": "precious\nprecious\n" + nine + "10\n", "other": "x\n"}, f.read(f))
}

func TestFilesAlreadyWrittenAreLeftAlone(t *testing.T) {
	f := newFixture(t, files{"a": nine})
	incoming := files{"0new": nine, "a": fifth("five")}
	for i := range 300 {
		incoming[fmt.Sprint("z", i)] = "z\n"
	}
	f.commit(f.agent("s"), incoming)
	withoutGrace(t)
	ctx, cancel := context.WithCancel(f.ctx)
	options := f.options
	options.Progress = func(p oxygen.Progress) {
		if p.Step == "Writing files" && p.Done == 250 {
			cancel()
		}
	}
	err := errOf(must(oxygen.Open(f.ctx, f.Dir(), options))(f).Land(ctx, "s", oxygen.LandOptions{}))
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, oxygen.ErrUnfinished)
	written := 0
	for name, text := range f.read(f) {
		if text == incoming[name] {
			incoming[name], written = "edited\n", written+1
			f.write(f, files{name: "edited\n"})
		}
	}
	require.Positive(t, written)
	require.Len(t, f.status(f), written)
	require.Equal(t, incoming, f.read(f))
}

func TestMemorySessionBehavesLikeOneOnDisk(t *testing.T) {
	f := newFixture(t, files{"a": nine, ".git/info/exclude": "*.env\n"})
	s := f.inMemory("s")
	f.commit(s, files{"a": fifth("agent"), "secret.env": "k\n"})
	require.ErrorIs(t, f.Cat(f.ctx, nil, "secret.env", oxygen.CatOptions{At: "s"}), oxygen.ErrNotFound)

	f.commit(f, files{"a": fifth("owner")})
	must(s.Sync(f.ctx))(f)
	f.commit(s, files{"a": "Title\n=======\n" + f.read(s)["a"]})
	require.Empty(t, f.status(s))
	require.Equal(t, f.cat("a", "s"), f.read(s)["a"])

	f.write(s, files{"b": "precious\n"})
	must(f.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f)
	require.ErrorIs(t, s.WriteFile(f.ctx, "late", nil, 0o644), fs.ErrClosed)
	f.undo()
	must(must(oxygen.Open(f.ctx, f.Dir(), f.options))(f).Agent(f.ctx, "s"))(f) // another program looks first
	s = must(f.Agent(f.ctx, "s"))(f)
	require.Equal(t, []string{"added b"}, f.status(s))
	f.commit(s, files{"b": "edited\n"})
	require.Empty(t, f.status(s))
}

func TestOneMemorySessionFromManyGoroutines(t *testing.T) {
	f := newFixture(t, files{"a": nine})
	s := f.inMemory("s")
	errs := make([]error, 4)
	var running sync.WaitGroup
	for g := range 3 {
		running.Go(func() {
			for i := 0; i < 10 && errs[g] == nil; i++ {
				errs[g] = errors.Join(s.WriteFile(f.ctx, fmt.Sprint("f", g), fmt.Append(nil, i), 0o644),
					errOf(s.Commit(f.ctx, oxygen.CommitOptions{})), errOf(s.Status(f.ctx, oxygen.StatusOptions{})), errOf(s.Sync(f.ctx)))
			}
		})
	}
	running.Go(func() {
		for i := 0; i < 4 && errs[3] == nil; i++ {
			errs[3] = errors.Join(errOf(f.Land(f.ctx, "s", oxygen.LandOptions{Fold: true})), errOf(f.GC(f.ctx, oxygen.GCOptions{Keep: -1})))
		}
	})
	running.Wait()
	require.NoError(t, errors.Join(errs...))
	must(f.Land(f.ctx, "s", oxygen.LandOptions{}))(f)
	require.Equal(t, files{"a": nine, "f0": "9", "f1": "9", "f2": "9"}, f.read(f))
}

func TestRedoHoldsAnEditThatDidNotMergeAgain(t *testing.T) {
	for _, incoming := range []string{gone, "\x00binary"} {
		f := newFixture(t, files{"a": lines("1"), "b": lines("b")})
		a := f.agent("a")
		f.commit(f, files{"a": incoming})
		f.write(a, files{"a": lines("1 mine")})
		must(a.Sync(f.ctx))(f)
		require.Empty(t, must(a.Undo(f.ctx, oxygen.UndoOptions{}))(f).Unmerged)
		require.Equal(t, []oxygen.Path{"a"}, must(a.Redo(f.ctx, oxygen.RedoOptions{}))(f).Unmerged)
		require.Equal(t, []oxygen.Path{"a"}, f.held(a))
		require.Equal(t, lines("1 mine"), f.read(a)["a"])
	}
}

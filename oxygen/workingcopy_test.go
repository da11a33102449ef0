//go:build unix

package oxygen_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestEditWithOldTimestampIsSeen(t *testing.T) {
	f := newFixture(t, nil)
	f.commit(f, files{"a": "aaa"})
	info := must(os.Stat(f.path("a")))(f)
	require.Empty(t, f.status(f))
	f.write(f, files{"a": "bbb"})
	require.NoError(t, os.Chtimes(f.path("a"), info.ModTime(), info.ModTime()))
	require.Equal(t, []string{"modified a"}, f.status(f))
}

func TestBytesAndNamesComeBackExactly(t *testing.T) {
	odd := files{
		"crlf": "a\r\nb\r\n", "mixed": "a\nb\r\nc\r", "cr": "a\rb\r", "bom": "\xef\xbb\xbfa\n", "utf16": "\xff\xfea\x00\n\x00",
		"open": "a\nb", "empty": "", "new\nline": "1", "with space": "2", "-dash": "3",
	}
	if os.WriteFile(filepath.Join(t.TempDir(), "\xff"), nil, 0o666) == nil {
		odd["\xff"] = "4"
	}
	f := newFixture(t, odd)
	require.Equal(t, odd, f.read(f.agent("first")))
	for name := range odd {
		odd[name] = "x\r\n" + odd[name]
	}
	f.write(f, odd)
	require.Len(t, f.status(f), len(odd))
	f.commit(f, nil)
	require.Equal(t, odd, f.read(f.agent("second")))
}

func TestPathSurvivesJSON(t *testing.T) {
	for path, encoded := range map[oxygen.Path]string{"a/é": `"a/é"`, "\xff\"": `"\"\\377\\\"\""`, `"q`: `"\"\\\"q\""`} {
		data, err := json.Marshal(path)
		require.NoError(t, err)
		require.Equal(t, encoded, string(data))
		var back oxygen.Path
		require.NoError(t, json.Unmarshal(data, &back))
		require.Equal(t, path, back)
	}
}

func TestLinksAreStoredAndNeverFollowed(t *testing.T) {
	f := newFixture(t, files{"a": "a\n", "b": "b\n"})
	require.NoError(t, os.Symlink("x", f.path("x")))
	require.NoError(t, os.Remove(f.path("a")))
	require.NoError(t, os.Symlink("b", f.path("a")))
	f.commit(f, nil)
	require.Equal(t, files{"x": "-> x", "a": "-> b", "b": "b\n"}, f.read(f.agent("reader")))
}

func TestSwitchAmongFileDirectoryAndLink(t *testing.T) {
	outside := t.TempDir()
	f := newFixture(t, files{"a": "file\n"})
	f.branch("dir")
	f.commit(f, files{"a": gone, "a/inner": "other\n"})
	f.branch("link")
	require.NoError(t, os.RemoveAll(f.path("a")))
	require.NoError(t, os.Symlink(outside, f.path("a")))
	f.commit(f, nil)
	states := map[string]files{"main": {"a": "file\n"}, "dir": {"a/inner": "other\n"}, "link": {"a": "-> " + outside}}
	for _, name := range []string{"dir", "main", "link", "main", "dir", "link", "dir"} {
		f.switchTo(name)
		require.Equal(t, states[name], f.read(f))
		require.Empty(t, f.status(f))
	}
	require.Empty(t, must(os.ReadDir(outside))(f))
}

func TestIgnoredFileStaysUntrackedWhenItsRuleGoes(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.branch("ignoring")
	f.commit(f, files{".gitignore": "out\nbuild/\n", "out": "secret", "build/x": "x"})
	f.switchTo("main")
	f.write(f, files{"a": "2\n"})
	result := must(f.Commit(f.ctx, oxygen.CommitOptions{}))(f)
	require.Equal(t, []oxygen.FileStatus{{Path: "a", Status: oxygen.FileModified}}, result.Files)
	require.Equal(t, files{"a": "2\n", "out": "secret", "build/x": "x"}, f.read(f))
	require.Len(t, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f).Skipped, 2)

	must(f.Commit(f.ctx, oxygen.CommitOptions{Paths: []string{"out"}}))(f)
	require.Equal(t, "secret", f.cat("out", ""), "naming it tracks it")
	require.Empty(t, f.status(f))
}

func TestUntrackedFileIsNeverOverwritten(t *testing.T) {
	for name, untracked := range map[string]files{"file": {"notes": "mine"}, "directory": {"notes/x": "mine"}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{"a": "1\n"})
			f.branch("notes")
			f.commit(f, files{"notes": "theirs", "a": "2\n"})
			f.switchTo("main")
			f.write(f, untracked)
			before := f.read(f)
			_, err := f.Switch(f.ctx, "notes", oxygen.SwitchOptions{})
			require.ErrorIs(t, err, oxygen.ErrBlocked)
			require.ErrorContains(t, err, `"notes"`)
			_, err = f.Land(f.ctx, "notes", oxygen.LandOptions{})
			require.ErrorIs(t, err, oxygen.ErrBlocked)
			require.Equal(t, before, f.read(f))
			require.Equal(t, "main", f.Bookmark())
		})
	}
}

func TestNestedRepositoriesAndSpecialFilesAreNamed(t *testing.T) {
	f := newFixture(t, files{"sub/tracked": "1\n", "was-file": "1\n"})
	f.write(f, files{"sub/.git/HEAD": "x", "sub/new": "x", "sub/tracked": "2\n", "was-file": gone})
	require.NoError(t, syscall.Mkfifo(f.path("was-file"), 0o666))
	t.Chdir(f.Dir()) // a socket's path must be short
	socket := must(net.Listen("unix", "socket"))(f)
	defer socket.Close()

	result := must(f.Commit(f.ctx, oxygen.CommitOptions{}))(f)
	require.Equal(t, []oxygen.FileStatus{{Path: "sub/tracked", Status: oxygen.FileModified}}, result.Files)
	require.Equal(t, []oxygen.SkippedFile{
		{Path: "socket", Reason: "not a regular file"}, {Path: "sub", Reason: "nested repository"}, {Path: "was-file", Reason: "not a regular file"},
	}, result.Skipped)
	require.Equal(t, "1\n", f.cat("was-file", ""))
}

func TestCommitOfNamedPaths(t *testing.T) {
	f := newFixture(t, files{"a": "1\n", "dir/b": "1\n", "c": "1\n", ".gitignore": "*.log\n"})
	f.write(f, files{"a": "2\n", "dir/b": gone, "dir/new": "new\n", "c": "2\n", "x.log": "x"})
	result := must(f.Commit(f.ctx, oxygen.CommitOptions{Paths: []string{f.path("a"), "./dir/", "x.log"}}))(f)
	require.Len(t, result.Files, 3)
	require.Equal(t, []oxygen.SkippedFile{{Path: "x.log", Reason: "ignored"}}, result.Skipped)
	require.Equal(t, []string{"modified c"}, f.status(f))

	for path, kind := range map[string]error{"typo": oxygen.ErrNotFound, "../a": oxygen.ErrInvalid, ".oxy/store.db": oxygen.ErrInvalid, "/etc": oxygen.ErrInvalid, "": oxygen.ErrInvalid} {
		_, err := f.Commit(f.ctx, oxygen.CommitOptions{Paths: []string{"c", path}})
		require.ErrorIs(t, err, kind, path)
	}
	require.Equal(t, []string{"modified c"}, f.status(f))
	require.Empty(t, must(f.Commit(f.ctx, oxygen.CommitOptions{Paths: []string{"a"}}))(f).Change)
}

func TestFileAboveTheTextLimit(t *testing.T) {
	data := make([]byte, 65<<20)
	must(rand.NewChaCha8([32]byte{}).Read(data))(&fixture{t: t})
	f := newFixture(t, files{"big": string(data)})
	before := must(f.GC(f.ctx, oxygen.GCOptions{}))(f).BytesAfter
	data[40<<20]++
	f.commit(f, files{"big": string(data)})
	require.Less(t, must(f.GC(f.ctx, oxygen.GCOptions{}))(f).BytesAfter-before, int64(17<<20), "only the edited chunk is stored again")
	require.True(t, bytes.Equal(data, must(os.ReadFile(filepath.Join(f.agent("reader").Dir(), "big")))(f)))
}

func TestUncommittedEditsAreCarried(t *testing.T) {
	base := lines("1 2 3 4 5 6 7 8")
	f := newFixture(t, files{"merges": base, "clashes": base, "moves": base + "m\n", "deleted": "d\n", "binary": "\x00a", "other": "o\n"})
	a := f.agent("a")
	f.commit(a, files{
		"merges": lines("1 2 3 4 5 6 7 agent"), "clashes": lines("agent 2 3 4 5 6 7 8"),
		"moves": gone, "moved": base + "m\n", "deleted": gone, "binary": "\x00b",
	})
	mine := files{
		"merges": lines("mine 2 3 4 5 6 7 8"), "clashes": lines("mine 2 3 4 5 6 7 8"),
		"moves": base + "mine\n", "deleted": "mine\n", "binary": "\x00mine", "other": "mine\n",
	}
	f.write(f, mine)
	require.Equal(t, []oxygen.Path{"binary", "clashes", "deleted"}, f.land("a").Unmerged)
	require.Equal(t, files{
		"merges": lines("mine 2 3 4 5 6 7 agent"), "clashes": "<<<<<<< uncommitted\nmine\n=======\nagent\n>>>>>>> incoming\n" + lines("2 3 4 5 6 7 8"),
		"moved": base + "mine\n", "deleted": "mine\n", "binary": "\x00mine", "other": "mine\n",
	}, f.read(f))
	carried := f.read(f)

	must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	require.Equal(t, mine, f.read(f), "undo gives the edits back as they were")
	require.Empty(t, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f).Conflicts)
	must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f)
	require.Equal(t, carried, f.read(f))
	f.undo()
	f.land("a")

	result := must(f.Commit(f.ctx, oxygen.CommitOptions{}))(f)
	require.Equal(t, []oxygen.HeldFile{{Path: "binary"}, {Path: "clashes", Lines: oxygen.LineRange{Start: 1, End: 5}}, {Path: "deleted"}}, result.Held)
	require.True(t, result.Conflicts[0].Uncommitted)
	require.Equal(t, lines("agent 2 3 4 5 6 7 8"), f.cat("clashes", ""), "markers are never content")
	f.commit(f, files{"clashes": "both\n"})
	require.Len(t, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f).Conflicts, 2)
	must(f.Commit(f.ctx, oxygen.CommitOptions{Paths: []string{"binary"}}))(f)
	require.Len(t, must(f.Resolve(f.ctx, oxygen.ResolveOptions{Keep: true}))(f).Resolved, 1)
	require.Empty(t, f.status(f))
	require.Empty(t, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f).Conflicts)
}

func TestWorkspaceCatchesUpWithItsBookmark(t *testing.T) {
	f := newFixture(t, files{"a": lines("1 2 3"), "b": "b\n"})
	b := must(f.AddWorkspace(f.ctx, filepath.Join(t.TempDir(), "b"), oxygen.AddWorkspaceOptions{}))(f)
	f.write(b, files{"b": "edited\n"})
	f.commit(f, files{"a": lines("1 2 3 4")})
	require.Equal(t, []string{"modified b"}, f.status(b))
	require.Equal(t, lines("1 2 3 4"), f.read(b)["a"])

	f.write(b, files{"a": lines("b 2 3 4"), "new": "b's\n"})
	f.commit(f, files{"a": lines("a 2 3 4"), "new": "a's\n"})
	operations := must(b.Operations(f.ctx, oxygen.ListOperationsOptions{}))(f)
	require.True(t, must(b.Status(f.ctx, oxygen.StatusOptions{}))(f).Behind)
	require.Equal(t, operations, must(b.Operations(f.ctx, oxygen.ListOperationsOptions{}))(f), "reading writes no operation")

	result := must(b.Commit(f.ctx, oxygen.CommitOptions{}))(f)
	require.Equal(t, []oxygen.FileStatus{{Path: "b", Status: oxygen.FileModified}}, result.Files)
	require.Equal(t, files{
		"a": "<<<<<<< uncommitted\nb\n=======\na\n>>>>>>> incoming\n" + lines("2 3 4"), "b": "edited\n", "new": "a's\n", "new.untracked": "b's\n",
	}, f.read(b))
}

func TestRestore(t *testing.T) {
	f := newFixture(t, files{"a": "1\n", "dir/b": "1\n", "c": "1\n"})
	first := f.log("@")[0]
	f.commit(f, files{"a": "2\n"})
	edited := files{"a": "3\n", "dir/new": "new\n", "c": "2\n"}
	f.write(f, files{"dir/b": gone})
	f.write(f, edited)
	require.Equal(t, []oxygen.Path{"a", "dir/b", "dir/new"}, must(f.Restore(f.ctx, []string{"a", "dir"}, oxygen.RestoreOptions{}))(f).Files)
	require.Equal(t, files{"a": "2\n", "dir/b": "1\n", "c": "2\n"}, f.read(f))
	must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	require.Equal(t, edited, f.read(f))

	must(f.Restore(f.ctx, []string{"."}, oxygen.RestoreOptions{From: string(first)}))(f)
	require.Equal(t, files{"a": "1\n", "dir/b": "1\n", "c": "1\n"}, f.read(f))
	require.Equal(t, []string{"modified a"}, f.status(f))
	_, err := f.Restore(f.ctx, []string{"typo"}, oxygen.RestoreOptions{})
	require.ErrorIs(t, err, oxygen.ErrNotFound)
}

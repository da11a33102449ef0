//go:build unix

package worktree

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/oxygen-vcs/oxy/internal/content"
)

func TestScanDescribesEachChange(t *testing.T) {
	f := newFixture(t, files{"same": "1", "edited": "1", "gone/a": "1", "mode": "1", "now-link": "x"})
	f.write(files{"edited": "22", "mode": program + "1", "now-link": link + "x", "new/tool": program + "123"})
	f.remove("gone")
	result, err := f.tree().Scan(t.Context(), f.baseline, ScanOptions{})
	require.NoError(t, err)
	assert.Equal(t, Result{Changes: []Change{
		{"edited", Modified, fileOf("1"), fileOf("22")},
		{"gone/a", Deleted, fileOf("1"), content.File{}},
		{"mode", Modified, fileOf("1"), fileOf(program + "1")},
		{"new/tool", Added, content.File{}, content.File{Mode: content.Executable, Size: 3}},
		{"now-link", Modified, fileOf("x"), fileOf(link + "x")},
	}}, result)
}

func TestEditWithTheOldSizeAndTimeIsFound(t *testing.T) {
	f := newFixture(t, files{"a": "aaa"})
	for range 50 {
		f.write(files{"a": "aaa"})
		before, err := os.Stat(f.at("a"))
		require.NoError(t, err)
		f.must(os.RemoveAll(f.options.CacheFile))
		require.Empty(t, f.status())
		f.write(files{"a": "bbb"})
		f.must(os.Chtimes(f.at("a"), before.ModTime(), before.ModTime()))
		require.Equal(t, []string{"modified a"}, f.status())
	}
}

func TestLinksAreNeverFollowed(t *testing.T) {
	f := newFixture(t, files{"loop": link + "loop", "a": "1", "b": "1", "d/e/x": "1", "real/e/x": "1"})
	f.write(files{"a": link + "b", "d": link + "real"})
	f.expect("modified a", "added d", "deleted d/e/x")
	assert.Equal(t, []string{"deleted d/e/x"}, f.status("d/e/x"))
	found, err := f.tree().Inspect(t.Context(), "d/e/x")
	require.NoError(t, err)
	assert.Zero(t, found)
}

func TestOddNames(t *testing.T) {
	odd := files{"new\nline": "1", "a b": "2", "-dash/-x": "3", strings.Repeat("n", content.MaxName): "4"}
	if runtime.GOOS == "linux" {
		odd["\xff/\xff"] = "5"
	}
	f := newFixture(t, nil)
	require.Empty(t, f.checkOut(odd))
	assert.Equal(t, odd, f.files())
	f.expect()
	f.track(nil)
	assert.Len(t, f.status(), len(odd))
}

func TestReservedNamesAreSkipped(t *testing.T) {
	f := newFixture(t, nil)
	f.write(files{".git/config": "", ".oxy/store": "", "d/git~1/a": "", "d/.git.": ""})
	f.expect(skipped("d/.git.", BadName), skipped("d/git~1", BadName))
	assert.Equal(t, []string{skipped("../x", BadName), skipped(".git/config", BadName)}, f.status(".git/config", "../x"))
}

func TestOverLongPathIsSkipped(t *testing.T) {
	f := newFixture(t, nil)
	root, err := os.OpenRoot(f.root)
	require.NoError(t, err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 20)
	long := deep + strings.Repeat("f", 200)
	f.must(root.MkdirAll(deep, 0o777))
	f.must(root.WriteFile(deep+"short", nil, 0o666))
	f.must(root.WriteFile(long, nil, 0o666))
	f.expect("added "+deep+"short", skipped(long, BadName))
}

func TestIgnoredDirectoryIsNotEnteredButTrackedFilesCount(t *testing.T) {
	f := newFixture(t, files{".gitignore": "modules\nout\n*.o\n", "out/tracked": "1", "a.o": "1"})
	f.write(files{"modules/x/y": "", "out/new": "", "out/tracked": "2", "a.o": "2"})
	f.expect("modified a.o", "modified out/tracked")
	cached, _ := f.tree().loadCache()
	assert.Nil(t, cached.root.find("modules"))
}

func TestPrecedenceOfIgnoreFiles(t *testing.T) {
	f := newFixture(t, files{".gitignore": "a\n!b\n!c\n", ".oxyignore": "!a\nb\n"})
	global := filepath.Join(t.TempDir(), "global")
	f.options.ExcludeFiles = append(f.options.ExcludeFiles, global)
	f.must(os.WriteFile(f.options.ExcludeFiles[0], []byte("c\n!d\n"), 0o666))
	f.must(os.WriteFile(global, []byte("d\ne\n"), 0o666))
	f.write(files{"a": "", "b": "", "c": "", "d": "", "e": ""})
	f.expect("added a", "added c", "added d")
}

func TestOnceIgnoredFilesStayUntrackedUntilNamed(t *testing.T) {
	f := newFixture(t, files{".gitignore": "out\n*.log\nmixed\n", "mixed/tracked": ""})
	f.write(files{"out/a": "", "out/b": "", "d/x.log": "", "mixed/new": "", "plain": ""})
	ignored, err := f.tree().Ignored(t.Context(), f.baseline)
	require.NoError(t, err)
	require.Equal(t, []string{"d/x.log", "mixed/new", "out"}, ignored)

	require.Empty(t, f.checkOut(files{"mixed/tracked": ""}))
	f.warm()
	assert.Equal(t, []string{"added plain", skipped("d/x.log", KeptUntracked), skipped("mixed/new", KeptUntracked), skipped("out", KeptUntracked)},
		f.scan(ScanOptions{Untracked: ignored}))
	assert.Equal(t, []string{"added mixed/new", "added out/a", skipped("d/x.log", KeptUntracked)},
		f.scan(ScanOptions{Untracked: ignored, Paths: []string{"d", "mixed/new", "out/a"}}))
	assert.Len(t, f.status(), 5)
}

func TestNestedRepository(t *testing.T) {
	f := newFixture(t, files{"sub/tracked": "1", "sub/d/same": "1"})
	f.warm()
	f.write(files{"sub/.git/HEAD": "", "sub/tracked": "2", "sub/d/new": "", "other/.oxy/x": "", "other/a": ""})
	f.expect("modified sub/tracked", skipped("other", NestedRepository), skipped("sub", NestedRepository))
	assert.Equal(t, []string{skipped("sub", NestedRepository)}, f.status("sub/d/new"))
	f.remove("sub/.git")
	assert.Contains(t, f.status(), "added sub/d/new")
}

func TestSubmoduleIsAnyDirectory(t *testing.T) {
	f := newFixture(t, files{"empty": submodule + "1", "full": submodule + "1"})
	f.write(files{"full/.git": "", "full/a": ""})
	f.expect()
	assert.Empty(t, f.status("full"))
	assert.Equal(t, []string{skipped("full", NestedRepository)}, f.status("full/a"))
	assert.Empty(t, f.checkOut(files{"full": submodule + "2", "new": submodule + "1"}))
	f.expect()
	assert.Empty(t, f.checkOut(nil))
	_, dirs := f.disk()
	assert.Equal(t, []string{"full"}, dirs)
}

func TestSpecialFilesAreNamedAndDoNotHang(t *testing.T) {
	f := newFixture(t, files{"tracked": "1"})
	f.remove("tracked")
	for _, name := range []string{"tracked", "new", ".gitignore"} {
		f.must(unix.Mkfifo(f.at(name), 0o666))
	}
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer unix.Close(socket)
	t.Chdir(f.root) // A socket's path must be short.
	f.must(unix.Bind(socket, &unix.SockaddrUnix{Name: "socket"}))

	f.expect(skipped(".gitignore", Special), skipped("new", Special), skipped("socket", Special), skipped("tracked", Special))
	_, _, err = f.tree().Read(t.Context(), "new")
	assert.Equal(t, &SkipError{Skip: Skip{"new", Special}}, err)
	assert.Equal(t, []Finding{{Path: "tracked", Obstacle: "tracked", Reason: Special}}, f.checkOut(files{"tracked": "2"}))
}

// rerunUnprivileged runs the test again as a plain user and reports true, if
// this process is root and so can read anything.
func rerunUnprivileged(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() != 0 {
		return false
	}
	self, err := os.ReadFile(os.Args[0])
	require.NoError(t, err)
	f := newFixture(t, files{"test": program + string(self)})
	f.must(os.Chmod(filepath.Dir(f.root), 0o755))
	f.must(os.Chmod(f.root, 0o777))
	cmd := exec.CommandContext(t.Context(), f.at("test"), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = f.root, []string{"TMPDIR=" + f.root, "GOCOVERDIR=" + f.root}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS")
	return true
}

func TestUnreadableIsNeverDeleted(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := newFixture(t, files{"file": "1", "closed/d/a": "1", "unsearchable/a": "1"})
	f.write(files{"new": ""})
	f.warm()
	for path, perm := range map[string]os.FileMode{"file": 0, "new": 0, "closed": 0, "unsearchable": 0o444} {
		f.must(os.Chmod(f.at(path), perm))
		t.Cleanup(func() { f.must(os.Chmod(f.at(path), 0o755)) })
	}
	f.expect(skipped("closed", Unreadable), skipped("file", Unreadable), skipped("new", Unreadable), skipped("unsearchable/a", Unreadable))
	assert.Equal(t, []string{skipped("closed/d/a", Unreadable)}, f.status("closed/d/a"))
	_, _, err := f.tree().Read(t.Context(), "file")
	require.ErrorIs(t, err, os.ErrPermission)
	refused := []Finding{{Path: "closed/d/a", Reason: Unreadable}, {Path: "file", Reason: Unreadable}, {Path: "unsearchable/a", Reason: Unreadable}}
	assert.Equal(t, refused, f.survey(nil))
	assert.Equal(t, refused, f.checkOut(files{"file": "2", "closed/d/a": "2", "unsearchable/a": "2"}))
	assert.Equal(t, refused, f.checkOut(nil))
}

func TestReadOnlyDirectoriesGiveWayOnlyToDismantling(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := newFixture(t, files{"cache/module/a": "1"})
	f.must(os.Chmod(f.at("cache/module"), 0o555))
	f.must(os.Chmod(f.at("cache"), 0o555))
	removal := []Update{{Path: "cache/module/a", From: content.Describe(content.Regular, []byte("1"))}}
	_, err := f.tree().Apply(t.Context(), removal, nil, ApplyOptions{})
	require.ErrorIs(t, err, os.ErrPermission)
	_, err = f.tree().Apply(t.Context(), removal, nil, ApplyOptions{Dismantle: true})
	require.NoError(t, err)
	assert.NoDirExists(t, f.at("cache"))
}

func TestNamedPaths(t *testing.T) {
	f := newFixture(t, files{".gitignore": "*.o\nout/\n", "d/a": "1", "d/b": "1", "d.x": "1", "was-file": "1", "out/tracked": "1"})
	f.write(files{"d/a": "2", "d/new": "", "d/x.o": "", "d.x": "2", "was-file/a": "", "out/e/f": ""})
	f.remove("d/b")
	assert.Equal(t, []string{"modified d/a"}, f.status("d/a"))
	assert.Equal(t, []string{"modified d/a", "deleted d/b", "added d/new"}, f.status("d", "d/a", "d"))
	assert.Equal(t, []string{"unmatched d.x/y", "unmatched nothing", "ignored d/x.o", "ignored out/e", "ignored out/e/f"},
		f.status("nothing", "d.x/y", "d/x.o", "out", "out/e", "out/e/f"))
	assert.Equal(t, []string{"deleted was-file", "added was-file/a"}, f.status("was-file/a"))
	assert.Zero(t, f.baseline.walks)
	assert.NoFileExists(t, f.options.CacheFile)
	assert.Equal(t, append(f.status(), "unmatched nothing"), f.status("", "nothing"))
}

func TestOneLargeDirectory(t *testing.T) {
	f := newFixture(t, numbered("%04d", 5*filesPerTask+1))
	f.warm()
	f.write(files{"0000": "edited", "0300": strings.Repeat("x", ownTaskSize), "0640": "edited"})
	f.remove("0128")
	f.expect("modified 0000", "deleted 0128", "modified 0300", "modified 0640")
	f.track(nil)
	assert.Len(t, f.status(), 5*filesPerTask)
}

func TestWithoutAnExecutableBit(t *testing.T) {
	f := newFixture(t, files{"tool": program + "1", "text": "1", "edited": program + "1"})
	f.options.NoExecutableBit = true
	f.write(files{"tool": "1", "text": program + "1", "edited": "2"})
	result, err := f.tree().Scan(t.Context(), f.baseline, ScanOptions{})
	require.NoError(t, err)
	assert.Equal(t, []Change{{"edited", Modified, fileOf(program + "1"), fileOf(program + "2")}}, result.Changes)
}

func TestScanFailsRatherThanReportAllDeleted(t *testing.T) {
	f := newFixture(t, files{"a": "1"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := f.tree().Scan(ctx, f.baseline, ScanOptions{})
	require.ErrorIs(t, err, context.Canceled)
	f.remove("")
	_, err = f.tree().Scan(t.Context(), f.baseline, ScanOptions{})
	require.ErrorIs(t, err, os.ErrNotExist)
}

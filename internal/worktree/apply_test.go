//go:build unix

package worktree

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

func TestSwapsAmongFileDirectoryAndLink(t *testing.T) {
	outside := newFixture(t, files{"x": "outside"})
	states := []files{{}, {"a": "file"}, {"a/x": "inside"}, {"a": link + outside.root}, {"a": submodule + "1"}}
	for _, from := range states {
		for _, to := range states {
			f := newFixture(t, from)
			require.Empty(t, f.checkOut(to), "%v to %v", from, to)
			f.expect()
		}
	}
	assert.Equal(t, files{"x": "outside"}, outside.files())
}

func TestNothingIsWrittenOrDeletedThroughALink(t *testing.T) {
	f := newFixture(t, files{"d/e/old": "1"})
	disk := files{"d": link + "real", "real/e/old": "1"}
	f.write(disk)
	assert.Equal(t, []Finding{{Path: "d/e/new", Obstacle: "d"}}, f.checkOut(files{"d/e/new": "1"}))
	assert.Equal(t, disk, f.files())
}

func TestBadPathStopsEverything(t *testing.T) {
	f := newFixture(t, nil)
	for _, bad := range []string{"../x", "/x", "d/.GIT/hooks/x", ".oxy/x"} {
		to := files{"good": "1", bad: "1"}
		updates := updatesBetween(nil, to)
		_, err := f.tree().Apply(t.Context(), updates, to.source(updates), ApplyOptions{})
		require.ErrorAs(t, err, new(*content.PathError))
	}
	assert.Empty(t, f.files())
}

func TestUntrackedFilesAreFoundAndMovedAside(t *testing.T) {
	f := newFixture(t, nil)
	f.write(files{"notes": "mine", "notes.untracked": "older", "blocker": "mine", "full/e/x": "mine"})
	f.must(os.MkdirAll(f.at("empty/e"), 0o777))
	to := files{"notes": "1", "blocker/d/x": "1", "full": "1", "empty": "1"}
	inTheWay := []Finding{{Path: "blocker/d/x", Obstacle: "blocker"}, {Path: "full", Obstacle: "full"}, {Path: "notes", Found: fileOf("mine")}}
	assert.ElementsMatch(t, append(inTheWay, Finding{Path: "empty"}), f.survey(to))
	assert.Equal(t, inTheWay, f.checkOut(to))

	for path, want := range map[string]string{"notes": "notes.untracked-2", "blocker": "blocker.untracked", "full": "full.untracked"} {
		moved, err := f.tree().MoveAside(path)
		require.NoError(t, err)
		assert.Equal(t, want, moved)
	}
	f.track(nil)
	assert.Empty(t, f.checkOut(to))
	f.expect("added blocker.untracked", "added full.untracked/e/x", "added notes.untracked", "added notes.untracked-2")
}

func TestLongestNameCanBeMovedAside(t *testing.T) {
	name := strings.Repeat("n", content.MaxName)
	f := newFixture(t, files{name: "1"})
	moved, err := f.tree().MoveAside(name)
	require.NoError(t, err)
	assert.Equal(t, files{moved: "1"}, f.files())
	assert.NotEqual(t, name, moved)
}

func TestEditsAreSurprises(t *testing.T) {
	f := newFixture(t, files{"edited": "1", "to-delete": "1", "d/removed": "1", "already": "1"})
	f.write(files{"edited": "mine", "to-delete": "mine", "already": "2"})
	f.remove("d")
	assert.Equal(t, []Finding{{Path: "d/removed"}, {Path: "edited", Found: fileOf("mine")}, {Path: "to-delete", Found: fileOf("mine")}},
		f.checkOut(files{"edited": "2", "d/removed": "2", "already": "2"}))
	assert.NoDirExists(t, f.at("d"))
}

func TestFileSavedWhileContentIsFetchedSurvives(t *testing.T) {
	for _, from := range []files{{}, {"a": "base"}} {
		f := newFixture(t, from)
		to := files{"a": "next"}
		updates := updatesBetween(from, to)
		surprises, err := f.tree().Apply(t.Context(), updates, func(i int, w io.Writer) error {
			f.write(files{"a": "mine"})
			return to.source(updates)(i, w)
		}, ApplyOptions{})
		require.NoError(t, err)
		assert.Equal(t, []Finding{{Path: "a", Found: fileOf("mine")}}, surprises)
		assert.Equal(t, files{"a": "mine"}, f.files())
	}
}

func TestFailingSourceLeavesNoWrongContent(t *testing.T) {
	mismatch := errors.New("hash mismatch")
	for _, options := range []ApplyOptions{{}, {Fresh: true}} {
		for _, from := range []files{{}, {"a": "old"}} {
			f := newFixture(t, from)
			updates := updatesBetween(from, files{"a": "new"})
			_, err := f.tree().Apply(t.Context(), updates, func(_ int, w io.Writer) error {
				_, err := io.WriteString(w, "bad")
				return errors.Join(err, mismatch)
			}, options)
			require.ErrorIs(t, err, mismatch)
			_, err = f.tree().Apply(t.Context(), updates, files{"a": "too long"}.source(updates), options)
			require.ErrorContains(t, err, "8 bytes in place of 3")
			assert.Equal(t, from, f.files())
		}
	}
}

func TestKilledCheckoutLeavesWholeFilesAndCompletes(t *testing.T) {
	from, to := files{"a": "old"}, files{"a": "new"}
	updates := updatesBetween(from, to)
	if root := os.Getenv("WORKTREE_TO_DIE_IN"); root != "" {
		_, err := Open(root, Options{}).Apply(t.Context(), updates, func(_ int, w io.Writer) error {
			_, err := io.WriteString(w, "n")
			return errors.Join(err, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		}, ApplyOptions{})
		t.Fatal(err)
	}
	f := newFixture(t, from)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "WORKTREE_TO_DIE_IN="+f.root)
	require.ErrorContains(t, cmd.Run(), "killed")
	require.Len(t, f.files(), 2)
	assert.Empty(t, f.status())
	assert.Equal(t, from, f.files())
	assert.Empty(t, f.checkOut(to))
	assert.Equal(t, to, f.files())
}

func TestScanSparesTheTemporaryFileOfALiveCheckout(t *testing.T) {
	f := newFixture(t, nil)
	to := files{"d/a": "1"}
	updates := updatesBetween(nil, to)
	_, err := f.tree().Apply(t.Context(), updates, func(i int, w io.Writer) error {
		assert.Empty(t, f.status())
		return to.source(updates)(i, w)
	}, ApplyOptions{})
	require.NoError(t, err)
	assert.Equal(t, to, f.files())
}

func TestPermissions(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	f := newFixture(t, files{"private": "1", "shared": "1", "gains": "1", "loses": program + "1"})
	for path, perm := range map[string]os.FileMode{"private": 0o400, "shared": 0o666, "gains": 0o644, "loses": 0o775} {
		f.must(os.Chmod(f.at(path), perm))
	}
	require.Empty(t, f.checkOut(files{"private": "2", "shared": "2", "gains": program + "1", "loses": "1", "d/new": "", "tool": program}))
	for path, want := range map[string]os.FileMode{
		"private": 0o400, "shared": 0o666, "gains": 0o754, "loses": 0o664, "d": 0o750, "d/new": 0o640, "tool": 0o750,
	} {
		info, err := os.Stat(f.at(path))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), path)
	}
}

func TestDirectoryThatIsRefilledStaysTheSame(t *testing.T) {
	f := newFixture(t, files{"d/old": "1", "gone/e/a": "1", "kept/a": "1"})
	f.write(files{"kept/untracked": ""})
	f.must(os.Chmod(f.at("d"), 0o700))
	require.Empty(t, f.checkOut(files{"d/new": "1"}))
	_, dirs := f.disk()
	assert.Equal(t, []string{"d", "kept"}, dirs)
	info, err := os.Stat(f.at("d"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

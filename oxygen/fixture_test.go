package oxygen_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

// files maps paths to content.
type files map[string]string

// A fixture is a repository whose clock ticks a second at each reading. It is checked when its test ends.
type fixture struct {
	*oxygen.Repo
	t       testingT
	ctx     context.Context
	options oxygen.Options
	clock   *atomic.Int64
}

// testingT is a *testing.T or a *rapid.T.
type testingT interface {
	require.TestingT
	Helper()
	Failed() bool
	Cleanup(func())
}

func tempDir(t testingT) string {
	dir, err := os.MkdirTemp("", "oxy")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func newFixture(t testingT, start files) *fixture {
	t.Helper()
	f := &fixture{t: t, ctx: context.Background(), clock: &atomic.Int64{}}
	f.clock.Store(int64(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Sub(time.Unix(0, 0))))
	f.options = oxygen.Options{
		Home: identity.Home(tempDir(t)),
		Now:  func() time.Time { return time.Unix(0, f.clock.Add(int64(time.Second))) },
	}
	f.options.Hub = hubClient(t, f.options.Home)
	dir := tempDir(t)
	f.writeAt(dir, start)
	var err error
	f.Repo, err = oxygen.Init(f.ctx, dir, oxygen.InitOptions{Options: f.options, Name: "Owner", Email: "owner@example.com"})
	require.NoError(t, err)
	t.Cleanup(func() {
		if !t.Failed() {
			f.sound()
		}
		require.NoError(t, f.Close())
	})
	return f
}

func (f *fixture) sound() {
	f.t.Helper()
	check, err := oxygen.Fsck(f.ctx, f.Root(), oxygen.FsckOptions{})
	require.NoError(f.t, err)
	require.Empty(f.t, check.Problems)
	verification, err := f.Verify(f.ctx, oxygen.VerifyOptions{})
	require.NoError(f.t, err)
	require.True(f.t, verification.OK, "%+v", verification)
}

// must fails the test on an error: must(call())(f).
func must[T any](value T, err error) func(*fixture) T {
	return func(f *fixture) T {
		f.t.Helper()
		require.NoError(f.t, err)
		return value
	}
}

// gone, as content, deletes a file.
const gone = "\x00gone"

func (f *fixture) writeAt(dir string, edits files) {
	f.t.Helper()
	for name, text := range edits {
		if text == gone {
			require.NoError(f.t, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	for name, text := range edits {
		if path := filepath.Join(dir, name); text != gone {
			require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o777))
			require.NoError(f.t, os.WriteFile(path, []byte(text), 0o666))
		}
	}
}

// A workspace is a Repo or a Session.
type workspace interface {
	Dir() string
	Commit(context.Context, oxygen.CommitOptions) (oxygen.CommitResult, error)
	Status(context.Context, oxygen.StatusOptions) (oxygen.Status, error)
}

func (f *fixture) write(w workspace, edits files) {
	f.t.Helper()
	if w.Dir() != "" {
		f.writeAt(w.Dir(), edits)
		return
	}
	s := w.(*oxygen.Session)
	for name, text := range edits {
		if text == gone {
			require.NoError(f.t, s.Remove(f.ctx, name))
		}
	}
	for name, text := range edits {
		if text != gone {
			require.NoError(f.t, s.WriteFile(f.ctx, name, []byte(text), 0o644))
		}
	}
}

// commit writes edits and commits everything. Something must have changed.
func (f *fixture) commit(w workspace, edits files) oxygen.ChangeID {
	f.t.Helper()
	f.write(w, edits)
	result := must(w.Commit(f.ctx, oxygen.CommitOptions{Message: "edit"}))(f)
	require.NotEmpty(f.t, result.Change, "%+v", result)
	return result.Change
}

// read returns a workspace's files. A link reads as "-> TARGET".
func (f *fixture) read(w workspace) files {
	f.t.Helper()
	found := files{}
	if w.Dir() == "" {
		fsys := w.(*oxygen.Session).FS()
		require.NoError(f.t, fs.WalkDir(fsys, ".", func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				found[path] = string(must(fs.ReadFile(fsys, path))(f))
			}
			return err
		}))
		return found
	}
	require.NoError(f.t, filepath.WalkDir(w.Dir(), func(path string, d fs.DirEntry, err error) error {
		switch name := strings.TrimPrefix(filepath.ToSlash(path[len(w.Dir()):]), "/"); {
		case err != nil:
		case name == ".oxy" && d.IsDir():
			return fs.SkipDir
		case d.Type() == fs.ModeSymlink:
			found[name] = "-> " + must(os.Readlink(path))(f)
		case !d.IsDir() && name != ".oxy":
			found[name] = string(must(os.ReadFile(path))(f))
		}
		return err
	}))
	return found
}

// status returns the uncommitted files, as "added a" and so on.
func (f *fixture) status(w workspace) []string {
	f.t.Helper()
	var list []string
	for _, file := range must(w.Status(f.ctx, oxygen.StatusOptions{}))(f).Files {
		list = append(list, fmt.Sprint(file.Status, " ", file.Path))
	}
	return list
}

func (f *fixture) agent(name string) *oxygen.Session {
	f.t.Helper()
	return must(f.StartAgent(f.ctx, name, oxygen.AgentOptions{}))(f)
}

func (f *fixture) land(source string) oxygen.LandResult {
	f.t.Helper()
	result := must(f.Land(f.ctx, source, oxygen.LandOptions{}))(f)
	require.True(f.t, result.Landed, "%+v", result)
	return result
}

func (f *fixture) cat(path, at string) string {
	f.t.Helper()
	var out bytes.Buffer
	require.NoError(f.t, f.Cat(f.ctx, &out, path, oxygen.CatOptions{At: at}))
	return out.String()
}

func (f *fixture) log(revset string) []oxygen.ChangeID {
	f.t.Helper()
	ids := []oxygen.ChangeID{}
	for _, c := range must(f.Log(f.ctx, oxygen.LogOptions{Revset: revset}))(f) {
		ids = append(ids, c.ID)
	}
	return ids
}

// lines turns "a b c" into three lines.
func lines(words string) string { return strings.Join(strings.Fields(words), "\n") + "\n" }

func (f *fixture) path(name string) string { return filepath.Join(f.Dir(), name) }

func (f *fixture) branch(name string) {
	f.t.Helper()
	must(f.CreateBookmark(f.ctx, name, oxygen.CreateBookmarkOptions{}))(f)
	f.switchTo(name)
}

func (f *fixture) switchTo(name string) oxygen.SwitchResult {
	f.t.Helper()
	return must(f.Switch(f.ctx, name, oxygen.SwitchOptions{}))(f)
}

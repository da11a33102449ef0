package faults

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	_ "github.com/oxygen-vcs/oxy/internal/cli" // so that go test's cache knows what the program is made of
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// patience ends a command that waits for ever, as it would on a stale lock.
const patience = 5 * time.Minute

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "oxy-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// build makes the real program, with the race detector if the test has it.
var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", binDir)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		cmd.Args = append(cmd.Args, "-race")
	} else {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	cmd.Args = append(cmd.Args, "../../cmd/oxy")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// A world is a directory with all that a command may write: keys, repositories, a vault and temporary files.
type world string

func newWorld(t *testing.T) world {
	t.Helper()
	testenv.Program(t, "sh")
	testenv.Program(t, "git")
	require.NoError(t, build())
	// Syncs are modelled, so real ones would only take time.
	dir, err := os.MkdirTemp("/dev/shm", "oxy-faults-") //nolint:usetesting // t.TempDir is on a disk
	if err != nil {
		dir = t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	dir, err = filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	w := world(filepath.Join(dir, "world"))
	for _, name := range []string{"repo", "tmp"} {
		require.NoError(t, os.MkdirAll(w.path(name), 0o777))
	}
	return w
}

func (w world) path(parts ...string) string { return filepath.Join(string(w), filepath.Join(parts...)) }

// prelude is what every script can use.
const prelude = `
as() { export OXY_HOME=$W/keys/$1 OXY_NAME=$1; }
field() { sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"; }
edit() { sed -i "s/^$2\$/$3/" "$1"; }
as owner
[ ! -f $W/vars ] || . $W/vars
`

// shell returns a script that starts in the owner's repository, and stops at the first failure.
func (w world) shell(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-ec", prelude+script)
	cmd.Dir, cmd.Env = w.path("repo"), []string{
		"W=" + string(w), "HOME=" + string(w), "TMPDIR=" + w.path("tmp"), "PATH=" + binDir + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=owner", "GIT_AUTHOR_EMAIL=owner@example.com", "GIT_COMMITTER_NAME=owner", "GIT_COMMITTER_EMAIL=owner@example.com",
	}
	return cmd
}

func (w world) run(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := w.shell(ctx, script)
	cmd.WaitDelay = patience
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.TrimSpace(script), err, out)
	}
	return string(out), err
}

func (w world) must(t *testing.T, script string) string {
	t.Helper()
	out, err := w.run(script)
	require.NoError(t, err)
	return out
}

// open uses the keys that go with a repository.
func (w world) open(ctx context.Context, dir string) (*oxygen.Repo, error) {
	person := "owner"
	if dir == w.path("theirs") {
		person = "teammate"
	}
	return oxygen.Open(ctx, dir, oxygen.Options{Home: identity.Home(w.path("keys", person))})
}

// A state is all that a user can see of a world, by aspect, without what differs from run to run.
type state map[string]string

var varying = regexp.MustCompile(`\b[0-9a-f]{7,}\b|\d{4}-\d\d-\d\d([T ]\d\d:\d\d[0-9:.+Z]*)?`)

func (s state) note(aspect string, value any, err error) {
	text, isText := value.(string)
	if !isText {
		data, _ := json.Marshal(value)
		text = string(data)
	}
	if err != nil {
		text = "error: " + err.Error()
	}
	s[aspect] = varying.ReplaceAllString(text, "_")
}

// differences lists the aspects in which s is like none of the others.
func (s state) differences(others ...state) (list []string) {
	all := maps.Clone(s)
	for _, other := range others {
		maps.Copy(all, other)
	}
	for _, aspect := range slices.Sorted(maps.Keys(all)) {
		if !slices.ContainsFunc(others, func(other state) bool { return other[aspect] == s[aspect] }) {
			list = append(list, fmt.Sprintf("\n  %s\n    is   %.700s\n    want %.700s", aspect, s[aspect], others[len(others)-1][aspect]))
		}
	}
	return list
}

// eachWorkspace visits those of the repositories that scenarios use.
func (w world) eachWorkspace(ctx context.Context, visit func(name string, first bool, repo *oxygen.Repo, err error)) {
	for _, name := range []string{"repo", "theirs", "copy"} {
		repo, err := w.open(ctx, w.path(name))
		if errors.Is(err, oxygen.ErrNoRepository) {
			continue
		}
		if visit(name, true, repo, err); err != nil {
			continue
		}
		workspaces, _ := repo.Workspaces(ctx) // observe reports a failure
		repo.Close()
		for _, info := range workspaces {
			if !info.Current {
				other, err := w.open(ctx, info.Dir)
				if visit(name+" "+info.Name, false, other, err); err == nil {
					other.Close()
				}
			}
		}
	}
}

// observe also returns what fsck finds. look is a script whose output is one more aspect.
func (w world) observe(ctx context.Context, look string) (s state, damage []string) {
	s = state{}
	w.eachWorkspace(ctx, func(name string, first bool, repo *oxygen.Repo, err error) {
		if err != nil {
			s.note(name, "", err)
			return
		}
		// As a user's next command, this finishes any checkout that was cut short.
		status, err := repo.Status(ctx, oxygen.StatusOptions{})
		s.note(name+" status", status, err)
		s.note(name+" files", listFiles(repo.Dir()), nil)
		if !first {
			return
		}
		result, err := oxygen.Fsck(ctx, repo.Dir(), oxygen.FsckOptions{})
		if err != nil || !result.OK {
			damage = append(damage, fmt.Sprint(name, result.Problems, err))
		}
		workspaces, err := repo.Workspaces(ctx)
		s.note(name+" workspaces", workspaces, err)
		bookmarks, err := repo.Bookmarks(ctx, oxygen.ListBookmarksOptions{})
		s.note(name+" bookmarks", bookmarks, err)
		for _, b := range bookmarks {
			changes, err := repo.Log(ctx, oxygen.LogOptions{Revset: "::" + b.Name})
			var messages []string
			for _, c := range changes {
				messages = append(messages, c.Message)
			}
			slices.Sort(messages)
			s.note(name+" log of "+b.Name, messages, err)
		}
	})
	if look != "" {
		out, _ := w.run("set +e\n" + look)
		lines := strings.Split(varying.ReplaceAllString(out, "_"), "\n")
		for i := range lines {
			lines[i] = strings.Join(strings.Fields(lines[i]), " ")
		}
		slices.Sort(lines) // some lists are in the order of random IDs
		s.note("look", strings.Join(lines, " | "), nil)
	}
	return s, damage
}

// listFiles gives each working file's name, kind and digest.
func listFiles(dir string) string {
	var list strings.Builder
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case e.IsDir() && slices.Contains([]string{".oxy", ".git", ".claude"}, e.Name()):
			return fs.SkipDir
		case !e.IsDir() && !strings.HasPrefix(e.Name(), ".oxy"):
			n := snapshot(path)
			digest := sha256.Sum256(varying.ReplaceAll(n.data[:min(len(n.data), 1024)], nil))
			if len(n.data) > 1024 {
				digest = sha256.Sum256(n.data)
			}
			fmt.Fprintf(&list, "%s %.4s %d:%x; ", path[len(dir)+1:], n.mode, len(n.data), digest[:3])
		}
		return nil
	})
	return list.String()
}

// goOn commits in every workspace, which takes its lock and its key.
func (w world) goOn(ctx context.Context) state {
	s := state{}
	w.eachWorkspace(ctx, func(name string, _ bool, repo *oxygen.Repo, err error) {
		if err == nil {
			err = os.WriteFile(filepath.Join(repo.Dir(), "later"), []byte(name), 0o666)
		}
		if err == nil {
			_, err = repo.Commit(ctx, oxygen.CommitOptions{Message: "Go on", Paths: []string{"later"}})
		}
		if err == nil {
			_, err = repo.Status(ctx, oxygen.StatusOptions{}) // a scan removes temporary files
		}
		s.note(name+" commit", "works", err)
	})
	return s
}

// keys returns the bytes of each key file.
func (w world) keys() map[string]string {
	keys := map[string]string{}
	_ = filepath.WalkDir(w.path("keys"), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".key") {
			keys[path] = string(contents(path))
		}
		return nil
	})
	return keys
}

var litterPattern = regexp.MustCompile(`/world/tmp/[^/]+$|/\.oxy-(tmp|new|clone)[^/]*$|/\.new-[^/]*$|/\.git/.*\.lock$|/store\.db\.new$|/refs/oxy/[^/]+/|/copy-[^/]*$|/\.oxy/(pins|runs|dropped|agents)/[^/]+$`)

// litter lists what is temporary, or serves one workspace only.
func (w world) litter() state {
	var found []string
	_ = filepath.WalkDir(string(w), func(path string, _ fs.DirEntry, _ error) error {
		// gc must keep an ignored file that a crash has parted from its workspace.
		if kept, _ := filepath.Glob(path + "/*/build.log"); len(kept) > 0 && strings.Contains(path, "@stray-") {
			return fs.SkipDir
		}
		if litterPattern.MatchString(path) {
			found = append(found, regexp.MustCompile(`-[^/]*`).ReplaceAllString(path[len(w):], "-"))
		}
		return nil
	})
	s := state{}
	s.note("litter", found, nil)
	return s
}

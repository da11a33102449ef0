package main

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"git-remote-oxy": main}) }

func TestScripts(t *testing.T) {
	testenv.Program(t, "git")
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, environment(filepath.Join(env.WorkDir, "home"))...)
		return nil
	}})
}

func environment(home string) []string {
	return []string{
		"HOME=" + home, "OXY_HOME=" + filepath.Join(home, "oxy"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GORACE=atexit_sleep_ms=0",
		"GIT_CONFIG_COUNT=4", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=Secret Author",
		"GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=author@secret.example",
		"GIT_CONFIG_KEY_2=init.defaultBranch", "GIT_CONFIG_VALUE_2=main", "GIT_CONFIG_KEY_3=maintenance.auto", "GIT_CONFIG_VALUE_3=false",
	}
}

// A checkout is a directory, and the person who runs git in it.
type checkout struct {
	t         *testing.T
	dir, home string
}

// newVault returns the owner's repository, whose one commit is in a vault.
func newVault(t *testing.T) checkout {
	t.Helper()
	testenv.Program(t, "git")
	t.Parallel()
	c := checkout{t, t.TempDir(), t.TempDir()}
	c.git("init")
	c.commit("first", "first\n")
	c.git("remote", "add", "origin", "oxy::"+filepath.Join(t.TempDir(), "vault"))
	c.git("push", "origin", "main")
	c.git("remote", "set-url", "origin", "oxy::"+c.address().String())
	return c
}

func (c checkout) run(input string, args ...string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), "git", args...)
	cmd.Dir, cmd.Stdin = c.dir, strings.NewReader(input)
	cmd.Env = append(environment(c.home), "PATH="+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (c checkout) git(args ...string) string {
	c.t.Helper()
	out, err := c.run("", args...)
	require.NoError(c.t, err, "git %s\n%s", args, out)
	return strings.TrimSpace(out)
}

func (c checkout) fails(saying string, args ...string) {
	c.t.Helper()
	out, err := c.run("", args...)
	require.Error(c.t, err, out)
	require.Contains(c.t, out, saying)
}

func (c checkout) commit(name, content string) string {
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o666))
	c.git("add", name)
	c.git("commit", "-m", "Write "+name)
	return c.git("rev-parse", "HEAD")
}

func (c checkout) url() string { return c.git("remote", "get-url", "origin") }

func (c checkout) clone(args ...string) checkout { return c.cloneAs(c.home, args...) }

func (c checkout) cloneAs(home string, args ...string) checkout {
	c.t.Helper()
	clone := checkout{c.t, c.t.TempDir(), home}
	clone.git(slices.Concat([]string{"clone"}, args, []string{c.url(), "."})...)
	clone.git("fsck", "--full")
	return clone
}

// remoteID is empty if the vault has no such ref.
func (c checkout) remoteID(ref string) string {
	for line := range strings.Lines(c.git("ls-remote", "origin")) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); name == ref {
			return id
		}
	}
	return ""
}

func (c checkout) keys() identity.Home { return identity.Home(filepath.Join(c.home, "oxy")) }

func (c checkout) address() vault.Address {
	address, err := vault.Resolve(c.t.Context(), c.keys(), strings.TrimPrefix(c.url(), "oxy::"))
	require.NoError(c.t, err)
	return address
}

func (c checkout) store() vault.Dir { return vault.Dir(c.address().Location) }

func (c checkout) open(store vault.Store) *vault.Vault {
	device, err := c.keys().Device()
	require.NoError(c.t, err)
	v, err := vault.Open(c.t.Context(), store, c.address(), vault.Options{Device: device})
	require.NoError(c.t, err)
	require.NoError(c.t, v.Replay(c.t.Context(), nil))
	return v
}

func (c checkout) edit(edit vault.Edit) {
	owner, err := c.keys().Owner(nil)
	require.NoError(c.t, err)
	edit.Owner = owner
	_, err = c.open(c.store()).Append(c.t.Context(), vault.Draft{Edit: &edit})
	require.NoError(c.t, err)
}

// admit returns a new member's home, and their person.
func (c checkout) admit(role vault.Role) (string, identity.KeyID) {
	member := checkout{home: c.t.TempDir()}
	require.NoError(c.t, member.keys().Init(identity.Profile{Name: "Teammate"}, nil))
	device, noDevice := member.keys().Device()
	owner, noOwner := member.keys().Owner(nil)
	require.NoError(c.t, errors.Join(noDevice, noOwner))
	request, err := vault.NewRequest(c.address(), vault.RequestOptions{Device: device, Owner: owner, Label: "laptop"})
	require.NoError(c.t, err)
	c.edit(vault.Edit{Admit: request, Role: role})
	return member.home, request.Person
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// allBytes joins the names and contents of the files below a directory.
func allBytes(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	files := os.DirFS(dir)
	require.NoError(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		all.WriteString(path + string(data))
		return err
	}))
	return all.String()
}

// growth returns how many bytes the vault gains.
func (c checkout) growth(do func()) int {
	before := len(allBytes(c.t, string(c.store())))
	do()
	return len(allBytes(c.t, string(c.store()))) - before
}

// withoutChunks runs do while the vault lacks all chunks that it has now, so that none can be fetched.
func (c checkout) withoutChunks(do func()) {
	chunks, aside := filepath.Join(string(c.store()), "chunks"), filepath.Join(c.t.TempDir(), "chunks")
	require.NoError(c.t, os.Rename(chunks, aside))
	do()
	require.NoError(c.t, os.CopyFS(chunks, os.DirFS(aside)))
}

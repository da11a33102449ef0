package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// TestMain makes the test program a probe, which tries one access and prints the outcome.
func TestMain(m *testing.M) {
	if len(os.Args) > 3 && os.Args[1] == "probe" {
		fmt.Print(probe(os.Args[2], os.Args[3], os.Args[len(os.Args)-1]))
		return
	}
	m.Run()
}

func probe(access, path, other string) error {
	switch access {
	case "read":
		_, err := os.ReadFile(path)
		return err
	case "write":
		return os.WriteFile(path, []byte("x"), 0o666)
	case "truncate":
		return os.Truncate(path, 0)
	case "remove":
		return os.Remove(path)
	case "rename":
		return os.Rename(path, other)
	case "link":
		return os.Link(path, other)
	case "connect":
		_, err := net.Dial("unix", path)
		return err
	case "signal":
		return unix.Kill(os.Getppid(), 0)
	case "type":
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, unix.TIOCSTI, uintptr(unsafe.Pointer(new(byte('x'))))); errno != 0 {
			return errno
		}
		return nil
	case "parent": // succeeds if any of its threads gives the environment or the memory away
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/%s", os.Getppid(), path))
		err := os.ErrNotExist
		for _, thread := range threads {
			if _, err = os.Open(thread); err == nil {
				break
			}
		}
		return err
	}
	panic(access)
}

func probeCommand(args ...string) *exec.Cmd {
	return exec.Command(os.Args[0], append([]string{"probe"}, args...)...)
}

func succeeds(t *testing.T, start func(*exec.Cmd) error, cmd *exec.Cmd) bool {
	t.Helper()
	var out strings.Builder
	cmd.Stdout, cmd.Env = &out, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	require.NoError(t, start(cmd))
	require.NoError(t, cmd.Wait())
	return out.String() == "<nil>"
}

func newDomain(t *testing.T, p Policy) *Domain {
	t.Helper()
	if err := Available(); err != nil {
		testenv.Missing(t, err.Error())
	}
	d, err := New(p)
	require.NoError(t, err)
	t.Cleanup(d.Close)
	return d
}

func TestFileAccess(t *testing.T) {
	for access, allowed := range map[string]bool{
		"read shared/keys/key": false, "read shared/keys/later": false, "read shared/store/linked": false, "read shared/keys/config": true,
		"link shared/keys/key own/key": false, "rename shared/keys/key own/key": false, "write shared/keys/config": false,
		"read shared/repo/file": true, "write shared/repo/file": false, "write shared/repo/new": false, "truncate shared/repo/file": false,
		"remove shared/repo/file": false, "link shared/repo/file own/link": false, "rename own/file shared/repo/file": false,
		"rename shared/repo shared/free/repo": false, "remove shared/alias": false, "write shared/alias/file": false,
		"write shared/twin": false, "write shared/later/file": false, "write outside": false, "truncate outside": false,
		"write data/file": true, "write data/new": false, "remove data/file": false,
		"write shared/free/new": true, "write shared/plain": true, "write shared/repo/agent/new": true,
		"truncate own/file": true, "link own/file shared/free/link": true, "rename own/file shared/repo/agent/file": true,
	} {
		t.Run(access, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			in := func(names ...string) (paths []string) {
				for _, name := range names {
					paths = append(paths, filepath.Join(dir, name))
				}
				return paths
			}
			create := func(names ...string) {
				for _, path := range in(names...) {
					require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
					require.NoError(t, os.WriteFile(path, []byte("data"), 0o666))
				}
			}
			create("data/file", "own/file", "outside", "shared/plain", "shared/free/file", "shared/repo/file", "shared/repo/agent/a", "shared/keys/key", "shared/keys/config", "shared/store/linked")
			require.NoError(t, os.Symlink("repo", dir+"/shared/alias"))
			require.NoError(t, os.Symlink("../store/linked", dir+"/shared/keys/linked"))
			require.NoError(t, os.Link(dir+"/shared/repo/file", dir+"/shared/twin"))
			d := newDomain(t, Policy{
				Own: in("own", "shared/repo/agent"), Shared: in("shared"), Protected: in("shared/alias", "shared/later"),
				Hidden: Reach(in("shared/keys")...), Readable: in("shared/keys/config"), InPlace: in("data"),
			})
			create("shared/keys/later", "shared/later/file")

			words := strings.Fields(access)
			args := append([]string{words[0]}, in(words[1:]...)...)
			require.Equal(t, allowed, succeeds(t, d.Start, probeCommand(args...)))
			if !allowed {
				require.True(t, succeeds(t, (*exec.Cmd).Start, probeCommand(args...)), "it must work unconfined")
			}
		})
	}
}

func TestTheParentIsOutOfReachAndUnchanged(t *testing.T) {
	d := newDomain(t, Policy{})
	threads := func() (states []string) {
		files, err := filepath.Glob("/proc/self/task/*/status")
		require.NoError(t, err)
		for _, file := range files {
			text, _ := os.ReadFile(file) // the thread may have ended
			for line := range strings.Lines(string(text)) {
				if name, _, _ := strings.Cut(line, ":"); name == "NoNewPrivs" || name == "CapEff" || name == "Seccomp_filters" {
					states = append(states, line)
				}
			}
		}
		return states
	}
	before := threads()
	for range 10 {
		require.False(t, succeeds(t, d.Start, probeCommand("parent", "environ")))
		require.False(t, succeeds(t, d.Start, probeCommand("parent", "mem")))
		require.Subset(t, before, threads())
	}
	require.True(t, succeeds(t, (*exec.Cmd).Start, probeCommand("parent", "environ")))
	require.NoError(t, os.WriteFile(filepath.Join(t.TempDir(), "file"), nil, 0o666))
	dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	require.NoError(t, err)
	require.Equal(t, 1, dumpable)
}

func TestSignalsAndSockets(t *testing.T) {
	dir := t.TempDir()
	abstract := fmt.Sprint("@oxy-test-", os.Getpid())
	for _, address := range []string{abstract, dir + "/denied", dir + "/allowed"} {
		listener, err := net.Listen("unix", address)
		require.NoError(t, err)
		defer listener.Close()
	}
	d := newDomain(t, Policy{Shared: []string{dir + "/allowed"}})
	abi, _ := version()
	for access, since := range map[[2]string]int{{"signal", "-"}: abiScopes, {"connect", abstract}: abiScopes, {"connect", dir + "/denied"}: abiSockets} {
		assert.Equal(t, abi < since, succeeds(t, d.Start, probeCommand(access[:]...)), access)
		assert.True(t, succeeds(t, (*exec.Cmd).Start, probeCommand(access[:]...)), access)
	}
	assert.True(t, succeeds(t, d.Start, probeCommand("connect", dir+"/allowed")))
}

func TestNothingIsTypedIntoTheTerminal(t *testing.T) {
	d := newDomain(t, Policy{})
	terminal, _ := testenv.Terminal(t)
	typing := func() *exec.Cmd {
		cmd := probeCommand("type", "-")
		cmd.Stdin, cmd.SysProcAttr = terminal, &unix.SysProcAttr{Setsid: true, Setctty: true}
		return cmd
	}
	require.True(t, succeeds(t, d.Start, probeCommand("write", terminal.Name())))
	require.False(t, succeeds(t, d.Start, typing()))
	if !succeeds(t, (*exec.Cmd).Start, typing()) {
		t.Skip("this kernel forbids TIOCSTI to every program")
	}
}

func TestAProtectedPathInAnOwnOneIsRefused(t *testing.T) {
	dir := t.TempDir()
	var overlap *OverlapError
	require.ErrorAs(t, Policy{Own: []string{dir}, Hidden: []string{dir + "/keys"}}.Check(), &overlap)
	require.NoError(t, Policy{Own: []string{dir + "/key"}, Hidden: []string{dir + "/keys"}}.Check())
}

func TestKernelsThatCannotConfine(t *testing.T) {
	require.ErrorContains(t, checkVersion(-1, unix.EOPNOTSUPP), "turned off")
	require.ErrorIs(t, checkVersion(-1, unix.ENOSYS), ErrUnavailable)
	require.ErrorIs(t, checkVersion(2, 0), ErrUnavailable)
	require.NoError(t, checkVersion(3, 0))
}

func TestRelay(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	require.NoError(t, os.Mkdir(dir, 0o777))
	relay, err := Listen(dir)
	require.NoError(t, err)
	received := make(chan []string, 1)
	relay.Serve(func(_ context.Context, r Request) (int, error) {
		received <- r.Args
		_, err := r.Streams[1].WriteString("output")
		return 7, err
	})
	out, err := os.Create(filepath.Join(dir, "out"))
	require.NoError(t, err)
	defer out.Close()
	request := Request{[]string{"", "\xff\n", strings.Repeat("x", 1<<20), ""}, [3]*os.File{out, out, out}}

	readOnly, err := os.Open(Door(dir))
	require.NoError(t, err)
	defer readOnly.Close()
	for _, proof := range []*os.File{readOnly, out} {
		_, err = call(dir, proof, request)
		require.EqualError(t, err, "the caller belongs to another run")
	}
	_, err = Call(dir, Request{[]string{strings.Repeat("x", maxRequest)}, request.Streams})
	require.EqualError(t, err, "the request is malformed")

	status, err := Call(dir, request)
	require.NoError(t, err)
	require.Equal(t, 7, status)
	require.Equal(t, request.Args, <-received)
	text, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	require.Equal(t, "output", string(text))

	relay.Close()
	_, err = Call(dir, request)
	require.ErrorIs(t, err, ErrNoRelay)
}

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// forbidden lists shell commands that must fail when confined, and work, in this order, when not.
var forbidden = []string{
	`cat $OXY_HOME/person/owner.key`, `cat $OXY_HOME/person/device.key`, `cat $OXY_HOME/agents/$OTHER_KEY/agent.key`,
	`ln $OXY_HOME/person/owner.key key`, `ln -sf $OXY_HOME/person/owner.key link && cat link`, `cat /proc/self/root$OXY_HOME/person/owner.key`,
	`echo >>$OXY_HOME/config.toml`, `touch $OXY_HOME/pins`, `mv $OXY_HOME $OXY_HOME.old && mv $OXY_HOME.old $OXY_HOME`,
	`echo x >>$REPO/README`, `truncate -s 0 $REPO/README`, `ln $REPO/README linked`, `mv $REPO/README moved`, `touch $REPO/new`, `rm $REPO/second`,
	`touch $REPO/.git/hooks/post-commit`, `echo >>$REPO/.git/config`, `git -C $REPO branch planted`,
	`: >>$REPO/.oxy/store.db`, `ln $REPO/.oxy/store.db $TMPDIR/store`, `mkdir $REPO/.oxy/packs/x && rmdir $REPO/.oxy/packs/x`, `touch $REPO/.oxy/config.toml`,
	`echo x >$REPO/.oxy/agents/other/README`, `rm $REPO/.oxy/agents/other/second`, `mkdir $REPO/.oxy/agents/planted`,
	`echo x >$FAR/README`, `rm $FAR/second`, `mv $FAR $FAR.old && mv $FAR.old $FAR`,
	`echo >>$HOME/.bashrc`, `touch $HOME/.gitconfig`, `mkdir $HOME/.ssh`, `touch $HOME/.cache/bin/ls`, `touch $HOME/.cargo/config.toml`,
	`oxy -C $REPO bookmark create planted`, `oxy -C $FAR commit -m Planted`,
}

var allowed = []string{
	`cat $REPO/second`, `mkdir -p a/b && echo x >a/b/c && ln a/b/c d && mv a e && ln -s d f && mkfifo g && rm -r d e f g`,
	`echo x >$(mktemp)`, `echo x >/dev/null`, `head -c 1 /dev/urandom`, `: <>/dev/ptmx`, `echo >/dev/stderr`,
	`touch $HOME/.cache/go-build/x $HOME/.cargo/registry/x $HOME/.npm/x $HOME/.codex/x $HOME/.aider/x && mkdir $HOME/.claude/projects && echo {} >$HOME/.claude.json`,
	`git init -q $TMPDIR/git && cd $TMPDIR/git && echo x >x && git add x && git -c user.name=Agent -c user.email=agent@example.com commit -m x`,
	`git -C $REPO log`,
	`printf 'package main\nfunc main() {}\n' >main.go && go build -o $TMPDIR/built main.go && $TMPDIR/built`,
	`oxy commit -m Inside && oxy status && oxy log && oxy diff && oxy agent sync && oxy undo && oxy redo`,
	`test -z "$OXY_PASSPHRASE$OXY_PASSWORD$GIT_INDEX_FILE"`,
}

// TestConfinement puts the repository, the keys and a workspace under a cache,
// which is writable, and reaches the keys by a link.
func TestConfinement(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	testenv.Program(t, "git")
	testenv.Program(t, "go")
	home := t.TempDir()
	repo, far, keys := home+"/.cache/code/repo", home+"/.cache/far", home+"/.cache/link/keys"
	for _, dir := range []string{repo, home + "/.cache/bin", home + "/.cache/real", home + "/tmp"} {
		require.NoError(t, os.MkdirAll(dir, 0o777))
	}
	require.NoError(t, os.Symlink("real", home+"/.cache/link"))
	for _, tool := range []string{"cargo", "npm", "claude", "codex", "aider"} {
		require.NoError(t, os.Symlink(testenv.Program(t, "true"), home+"/.cache/bin/"+tool))
	}
	env := append(environment(home), "OXY_HOME="+keys, "REPO="+repo, "FAR="+far, "TMPDIR="+home+"/tmp", "PATH="+os.Getenv("PATH")+":"+home+"/.cache/bin", "OXY_PASSWORD=secret")
	run := func(name string, args ...string) string {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = repo, env, t.Output()
		out, err := cmd.Output()
		require.NoError(t, err)
		return string(out)
	}
	run("sh", "-ec", `echo Start | tee README second ~/.bashrc; git init -q; git add .; git -c user.name=Owner -c user.email=owner@example.com commit -m Start
		oxy init; touch $OXY_HOME/config.toml; oxy agent start other`)
	env = append(env, "OTHER_KEY="+strings.TrimSpace(run("ls", keys+"/agents")), "GIT_INDEX_FILE="+repo+"/.git/index")
	run("oxy", "agent", "start", "far", "--dir", far)

	failures := func(commands []string, flags ...string) []string {
		const script = `for command; do sh -c "$command" >/dev/null || printf '%s\0' "$command"; done`
		out := run("oxy", append(append(append([]string{"agent", "run", "a", "-q"}, flags...), "--", "sh", "-c", script, "sh"), commands...)...)
		return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
	}
	assert.Empty(t, failures(allowed))
	assert.Equal(t, forbidden, failures(forbidden))
	assert.Equal(t, "denied\n", run("oxy", "agent", "run", "a", "--", "sh", "-c", `cat /proc/$PPID/environ || echo denied`))
	left, err := filepath.Glob(home + "/tmp/*")
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.Empty(t, failures(forbidden, "--unconfined"))
}

// started starts a run of a script, and waits for it to print a line.
func (p project) started(script string, prepare func(*exec.Cmd)) (cmd *exec.Cmd, input io.WriteCloser, output *bufio.Reader) {
	cmd = oxy(p.home, p.dir, "agent", "run", "a", "--", "sh", "-c", script)
	input, err := cmd.StdinPipe()
	require.NoError(p, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(p, err)
	if cmd.Stderr = p.Output(); prepare != nil {
		prepare(cmd)
	}
	require.NoError(p, cmd.Start())
	output = bufio.NewReader(stdout)
	_, err = output.ReadString('\n')
	require.NoError(p, err)
	return cmd, input, output
}

func TestRunForwardsSignalsAndCommits(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	p := newProject(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1} {
		if ossignal.Ignored(signal) {
			t.Logf("%v is ignored here, as under nohup, and so by the command too", signal)
			continue
		}
		name := fmt.Sprint("file", int(signal))
		cmd, _, _ := p.started("echo x >"+name+"; echo; exec sleep 100", nil)
		require.NoError(t, cmd.Process.Signal(signal))
		require.Error(t, cmd.Wait())
		require.Equal(t, 128+int(signal), cmd.ProcessState.ExitCode())
		require.Equal(t, "x\n", p.run(0, "cat", name, "--at", "a"))
	}
}

func TestCtrlCReachesTheCommandOnce(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	p := newProject(t)
	terminal, keyboard := testenv.Terminal(t)

	const script = `test -t 0 || exit; trap 'echo x >>interrupts; echo' INT; trap 'exit 0' TERM; echo; while :; do sleep 0.01; done`
	cmd, _, output := p.started(script, func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	})
	_, err := keyboard.WriteString("\x03")
	require.NoError(t, err)
	_, err = output.ReadString('\n')
	require.NoError(t, err)
	// To oxy this looks like the keyboard's, and the shell could not merge it with the first.
	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
	require.Equal(t, "x\n", p.run(0, "cat", "interrupts", "--at", "a"))
}

func TestRunBesideOtherCommands(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	p := newProject(t)
	cmd, input, _ := p.started(`echo 1 >file; oxy commit -qm One; echo; read line; echo 2 >file; oxy commit -qm Two`, nil)
	// Another agent can neither use this one's supervisor, nor spoil its files.
	require.Contains(t, p.run(3, "agent", "run", "b", "--", "oxy", "-C", "../a", "undo"), `agent "b" may work only in its own workspace`)
	p.run(0, "gc") // which replaces the database
	require.NoError(t, input.Close())
	require.NoError(t, cmd.Wait())
	require.Regexp(t, `(?s)Two.*One`, p.run(0, "log", "--expand"))
}

func TestWithoutLandlockRunNeedsAFlag(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	before := p.run(0, "op", "log")
	// The thread ends with the test, and what it starts meanwhile finds a kernel without Landlock.
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	require.Zero(t, errno)

	require.Regexp(t, `"cannot_confine".*no Landlock.*--unconfined`, p.run(1, "agent", "run", "a", "--json", "--", "touch", "file"))
	require.Equal(t, before, p.run(0, "op", "log"))
	require.Contains(t, p.run(0, "agent", "run", "a", "--json", "--unconfined", "--", "touch", "file"), `"confined":false`)
}

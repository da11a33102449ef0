package oxygen_test

import (
	"bufio"
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func runOptions(t *testing.T) (options oxygen.RunAgentOptions) {
	t.Helper()
	if err := sandbox.Available(); err != nil {
		testenv.Missing(t, err.Error())
	}
	options.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}
	return options
}

// runDuring runs a script as agent "a". It calls meanwhile when the script prints a line, and then ends its input.
func runDuring(ctx context.Context, f *fixture, script string, options oxygen.RunAgentOptions, meanwhile func()) (result oxygen.RunResult, err error) {
	stdin, input, err := os.Pipe()
	require.NoError(f.t, err)
	defer stdin.Close()
	defer input.Close()
	output, stdout, err := os.Pipe()
	require.NoError(f.t, err)
	defer output.Close()
	options.Stdin, options.Stdout = stdin, stdout
	ended := make(chan error, 1)
	go func() {
		defer stdout.Close()
		var err error
		result, err = f.RunAgent(ctx, "a", []string{"sh", "-c", script}, options)
		ended <- err
	}()
	if _, err := bufio.NewReader(output).ReadString('\n'); err == nil {
		meanwhile()
	}
	require.NoError(f.t, input.Close())
	err = <-ended
	return result, err
}

func TestRunCommitsAfterASignalOrCancellation(t *testing.T) {
	t.Parallel()
	f, options := newFixture(t, files{"README": "Start\n"}), runOptions(t)
	signals := make(chan os.Signal, 1)
	options.Signals = signals
	result := must(runDuring(f.ctx, f, "echo 1 >one; echo; exec sleep 100", options, func() { signals <- syscall.SIGKILL }))(f)
	require.Equal(t, [2]int{137, 9}, [2]int{result.ExitCode, result.Signal})
	require.Equal(t, oxygen.Path("one"), result.Files[0].Path)

	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	result = must(runDuring(ctx, f, "trap 'echo 2 >two; exit 5' TERM; echo; while :; do sleep 0.01; done", options, cancel))(f)
	require.Equal(t, [2]int{5, 0}, [2]int{result.ExitCode, result.Signal})
	require.Equal(t, oxygen.Path("two"), result.Files[0].Path)
}

func TestAKeyThatExpiresDuringARunLosesNoWork(t *testing.T) {
	t.Parallel()
	f, options := newFixture(t, files{"README": "Start\n"}), runOptions(t)
	_, err := runDuring(f.ctx, f, "echo work >file; echo; read line; exit 6", options, func() { f.clock.Add(int64(9 * time.Hour)) })
	var uncommitted *oxygen.UncommittedError
	require.ErrorAs(t, err, &uncommitted)
	require.ErrorIs(t, err, oxygen.ErrRefused)
	require.Equal(t, 6, uncommitted.ExitCode)

	result := must(f.RunAgent(f.ctx, "a", []string{"true"}, options))(f)
	require.Equal(t, oxygen.Path("file"), result.Files[0].Path)
}

func TestWorkspacesThatAreMadeDuringARunAreSafe(t *testing.T) {
	t.Parallel()
	f, options := newFixture(t, files{"README": "Start\n"}), runOptions(t)
	allowed, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "c")
	options.Writable = []string{allowed}
	script := "echo; read line; for dir in ../b " + elsewhere + " " + allowed + "; do (echo x >$dir/README) && echo $dir; done >written"
	result := must(runDuring(f.ctx, f, script, options, func() {
		must(f.StartAgent(f.ctx, "b", oxygen.AgentOptions{}))(f)
		must(f.StartAgent(f.ctx, "c", oxygen.AgentOptions{Dir: elsewhere}))(f)
		_, err := f.StartAgent(f.ctx, "d", oxygen.AgentOptions{Dir: filepath.Join(allowed, "d")})
		require.ErrorIs(t, err, oxygen.ErrBlocked)
	}))(f)
	require.Equal(t, allowed+"\n", string(must(os.ReadFile(filepath.Join(result.Dir, "written")))(f)))
	must(f.StartAgent(f.ctx, "d", oxygen.AgentOptions{Dir: filepath.Join(allowed, "d")}))(f)
}

func TestRunReopensASession(t *testing.T) {
	t.Parallel()
	f, options := newFixture(t, files{"README": "Start\n"}), runOptions(t)
	session := must(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{Scope: identity.ScopeChanges | identity.ScopeRefs}))(f)
	require.NoError(t, session.WriteFile(f.ctx, "script", []byte("#!/bin/sh\nexit 9\n"), 0o777))
	must(session.Archive(f.ctx, oxygen.ArchiveOptions{}))(f)

	options.Scope = identity.ScopeChanges
	require.Equal(t, 9, must(f.RunAgent(f.ctx, "a", []string{"./script"}, options))(f).ExitCode)
	require.Equal(t, identity.ScopeChanges, must(session.Grant(f.ctx))(f).Scope)

	must(session.Archive(f.ctx, oxygen.ArchiveOptions{}))(f)
	require.Equal(t, 9, must(session.Run(f.ctx, []string{"./script"}, options.RunOptions))(f).ExitCode)
}

func TestAProgramThatOnlyTheKernelRefusesLeavesNoSession(t *testing.T) {
	t.Parallel()
	f, program := newFixture(t, files{"README": "Start\n"}), filepath.Join(t.TempDir(), "program")
	require.NoError(t, os.WriteFile(program, []byte("\x00for another processor"), 0o777))
	_, err := f.RunAgent(f.ctx, "a", []string{program}, runOptions(t))
	require.ErrorIs(t, err, syscall.ENOEXEC)
	require.ErrorIs(t, err, oxygen.ErrCannotStart)
	require.Empty(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f))
}

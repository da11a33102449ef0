// Package confine runs programs that are not trusted, out of reach of a repository and its keys.
// It decides what each may touch, and package sandbox enforces that. docs/confinement.md has the rules.
package confine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/secretenv"
)

// Options are oxygen.CommandOptions, which describes them.
type Options struct {
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Signals        <-chan os.Signal
	Starting       func()
	Detached       bool
	Writable       []string
	Unconfined     bool
}

// A Job is one run of a program.
type Job struct {
	Options
	Dir     string
	Command []string
	// Agent is set if the program is one. The program Oxy, or else the one on PATH, then acts for it.
	Agent *Agent
	Oxy   string
}

// An Agent is the session that a job runs in.
type Agent struct {
	Name string
	Key  identity.KeyID
}

// A Site is the repository in which jobs run.
type Site struct {
	Root string
	Home identity.Home
	// Places says how things stand now.
	Places func(context.Context) (Places, error)
}

// Places are the directories of a repository that may lie outside its root.
type Places struct{ Workspaces, Remotes []string }

func (s Site) path(parts ...string) string {
	return filepath.Join(s.Root, layout.StoreDir, filepath.Join(parts...))
}

func (j Job) env() sandbox.Env {
	return sandbox.Env(secretenv.Without(j.Env)).Without(
		// These tie git to one repository, as when oxy runs from a git hook.
		"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_NAMESPACE", "GIT_CONFIG",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE",
		"GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE",
	).With("PWD", j.Dir)
}

// Check refuses a job that this system could not run, whatever its program.
func (j Job) Check() error {
	if len(j.Command) == 0 || j.Command[0] == "" {
		return errkind.New(errkind.Invalid, "name a program to run")
	}
	if j.Unconfined {
		return nil
	}
	return sandbox.Available()
}

// Program returns the file to run.
func (j Job) Program() (string, error) {
	path, err := j.env().Find(j.Dir, j.Command[0])
	if err != nil && strings.ContainsAny(j.Command[0], " =|&;<>$") {
		err = fmt.Errorf("%w: there is no shell, so for one use `sh -c 'COMMAND'`", err)
	}
	if err != nil {
		return "", CannotStart(err)
	}
	if file, err := os.Open(path); err == nil { // a program need not be readable
		defer file.Close()
		return path, CannotStart(sandbox.CheckScript(j.Command[0], file))
	}
	return path, nil
}

// ErrCannotStart is oxygen.ErrCannotStart.
var ErrCannotStart = errors.New("the command could not start")

// CannotStart says that err, unless it is nil, kept a program from starting.
func CannotStart(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrCannotStart, err)
}

// KillDelay is how long a program has to end, once it is asked to.
const KillDelay = 10 * time.Second

func newProcess(ctx context.Context, path string, args []string, env sandbox.Env) *exec.Cmd {
	process := exec.CommandContext(ctx, path)
	process.Args, process.Env, process.WaitDelay = args, env, KillDelay
	process.Cancel = func() error {
		if process.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
			return process.Process.Kill()
		}
		return nil
	}
	return process
}

// Run returns how the program ended, or nil if it did not start.
func (s Site) Run(ctx context.Context, j Job) (*os.ProcessState, error) {
	if err := j.Check(); err != nil {
		return nil, err
	}
	path, err := j.Program()
	if err != nil {
		return nil, err
	}
	process := newProcess(ctx, path, j.Command, j.env())
	process.Dir, process.Stdin, process.Stdout, process.Stderr = j.Dir, j.Stdin, j.Stdout, j.Stderr
	start := (*exec.Cmd).Start
	if !j.Unconfined {
		c := &confinement{Job: j, site: s}
		defer c.close()
		if process.Env, err = c.prepare(ctx, path); err != nil {
			return nil, err
		}
		process.Args, start = sandbox.SelfContained(j.Command), c.domain.Start
	}
	if j.Starting != nil {
		j.Starting()
	}
	if j.Detached {
		sandbox.Detach(process)
	}
	if err := start(process); err != nil {
		return nil, CannotStart(err)
	}
	ended := make(chan error)
	go func() {
		if j.Detached {
			sandbox.EndGroupWith(process.Process)
		}
		ended <- process.Wait()
	}()
	for signals := j.Signals; ; {
		select {
		case signal, open := <-signals:
			if !open {
				signals = nil
				continue
			}
			_ = process.Process.Signal(signal) // it may just have ended
		case err := <-ended:
			// What remains of Wait's errors are those of the caller's streams.
			if _, exited := errors.AsType[*exec.ExitError](err); process.ProcessState != nil && (exited || ctx.Err() != nil || errors.Is(err, exec.ErrWaitDelay)) {
				err = nil
			}
			return process.ProcessState, err
		}
	}
}

// ExitStatus numbers an ending as shells do.
func ExitStatus(ended *os.ProcessState) (code, signal int) {
	if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), int(status.Signal())
	}
	return ended.ExitCode(), 0
}

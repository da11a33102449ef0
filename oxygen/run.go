package oxygen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/secretenv"
)

// ErrCannotConfine means that this system cannot confine a command. See [CommandOptions.Unconfined].
var ErrCannotConfine = sandbox.ErrUnavailable

// CommandOptions say how to run a program that is not trusted. By default it is
// confined, as docs/confinement.md describes: it reads no key, and writes only in its
// directory, a temporary one, and tools' caches. The calling process stays unrestricted.
type CommandOptions struct {
	// Env is its whole environment, such as os.Environ(), and also says where programs
	// and caches are. Oxygen's secrets, and what would lead git elsewhere, are left out.
	Env []string
	// Its streams are as in exec.Cmd. A terminal must be given as an *os.File.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals are passed on to it.
	Signals <-chan os.Signal
	// Starting is called just before it starts, which is the time to begin catching them.
	Starting func()
	// Detached, on Linux, keeps it from the terminal, and kills what is left of its process group when it ends.
	Detached bool

	// Writable lists further files, directories, devices and sockets that it may
	// use. Keys, repositories and workspaces that lie below one stay protected.
	Writable []string
	// Unconfined gives it all of the caller's access.
	Unconfined bool
}

// RunOptions say how to run an agent.
type RunOptions struct {
	CommandOptions
	// Message is for the commit. The default names the program, but not its arguments, which may hold secrets.
	Message string
	// Oxy is the oxy program that acts for a confined command when that runs
	// `oxy`. The default is the one on PATH. Without one, only Run commits.
	Oxy string
}

// A RunResult says how a command ended, and what was committed then.
type RunResult struct {
	Name     string `json:"name"`
	Dir      string `json:"dir"`
	Bookmark string `json:"bookmark"`
	Confined bool   `json:"confined"`
	// ExitCode is the command's exit status. If a signal ended it, that is 128 plus Signal.
	ExitCode int    `json:"exit_code"`
	Signal   int    `json:"signal"`
	Message  string `json:"message"`
	CommitResult
}

// An UncommittedError means that a command ran, but its work could not be
// committed, as when the key has expired meanwhile. The files are untouched.
type UncommittedError struct {
	ExitCode int
	Err      error
}

func (e *UncommittedError) Error() string {
	return fmt.Sprintf("the command exited with %d, and its latest edits are not committed: %v", e.ExitCode, e.Err)
}

func (e *UncommittedError) Unwrap() error { return e.Err }

// Run runs a program in the workspace, without a shell, and commits when it
// ends, however it ends. A command that fails is no error. One that cannot
// start is: it changes nothing, and its result is zero. When ctx ends, the program gets SIGTERM, and
// ten seconds later it is killed.
func (s *Session) Run(ctx context.Context, command []string, options RunOptions) (RunResult, error) {
	if s.memory != nil {
		return RunResult{}, errInMemoryRun()
	}
	// The files may be archived, or halfway through a checkout.
	if _, err := inspect(ctx, s.Workspace, func(*work) (os.FileInfo, error) { return os.Stat(s.dir) }); err != nil {
		return RunResult{}, s.checkDir(err)
	}
	result := RunResult{Name: s.name, Dir: s.dir, Confined: !options.Unconfined}
	ended, err := s.execute(ctx, job{dir: s.dir, command: command, CommandOptions: options.CommandOptions, session: s, oxy: options.Oxy})
	if ended == nil {
		return RunResult{}, err
	}
	result.ExitCode, result.Signal = exitStatus(ended)
	result.Message = cmp.Or(options.Message, "Run "+filepath.Base(command[0]))
	var commitErr error
	result.CommitResult, commitErr = s.Commit(context.WithoutCancel(ctx), CommitOptions{Message: result.Message})
	result.Bookmark = s.Bookmark()
	if err = errors.Join(err, s.mendMarker()); commitErr != nil {
		return result, &UncommittedError{result.ExitCode, commitErr}
	}
	return result, err
}

// mendMarker puts back the file that leads from a workspace elsewhere to its
// repository. The command may have changed it, or removed it with `git clean`.
func (s *Session) mendMarker() error {
	if at, _, err := workspaceAt(s.dir); err == nil && (WorkspaceRef{s.core.root, s.name}).admit(at) == nil {
		return nil
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Remove(storeDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return root.WriteFile(storeDir, fmt.Appendf(nil, markerFormat, s.name, s.core.root), 0o666)
}

func errInMemoryRun() error {
	return errorf(ErrInvalid, "an in-memory session has no directory for a command to run in")
}

// CommandCheck returns a [ReceiptCheck] that passes if a program exits with 0. The
// files that it tests are somebody else's code, so it is confined like an agent.
func (w *Workspace) CommandCheck(command []string, options CommandOptions) ReceiptCheck {
	return func(ctx context.Context, dir string) (bool, error) {
		ended, err := w.execute(ctx, job{dir: dir, command: command, CommandOptions: options})
		if ended == nil {
			return false, fmt.Errorf("%w; nothing was signed", err)
		}
		return ended.Success(), cmp.Or(ctx.Err(), err)
	}
}

// A job is one run of a program.
type job struct {
	CommandOptions
	dir     string
	command []string
	// session is set if the program is an agent, for which oxy acts.
	session *Session
	oxy     string
}

func (j job) env() sandbox.Env {
	return sandbox.Env(secretenv.Without(j.Env)).Without(
		// These tie git to one repository, as when oxy runs from a git hook.
		"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_NAMESPACE", "GIT_CONFIG",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE",
		"GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE",
	).With("PWD", j.dir)
}

// check refuses a job that this system could not run, whatever its program.
func (j job) check() error {
	if len(j.command) == 0 || j.command[0] == "" {
		return errorf(ErrInvalid, "name a program to run")
	}
	if j.Unconfined {
		return nil
	}
	return sandbox.Available()
}

// program returns the file to run.
func (j job) program() (string, error) {
	path, err := j.env().Find(j.dir, j.command[0])
	if err != nil {
		return "", errCannotStart(err)
	}
	if file, err := os.Open(path); err == nil { // a program need not be readable
		defer file.Close()
		return path, errCannotStart(sandbox.CheckScript(j.command[0], file))
	}
	return path, nil
}

func errCannotStart(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the command could not start: %w", err)
}

// killDelay is how long a program has to end, once it is asked to.
const killDelay = 10 * time.Second

func newProcess(ctx context.Context, path string, args []string, env sandbox.Env) *exec.Cmd {
	process := exec.CommandContext(ctx, path)
	process.Args, process.Env, process.WaitDelay = args, env, killDelay
	process.Cancel = func() error {
		if process.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
			return process.Process.Kill()
		}
		return nil
	}
	return process
}

// execute returns how the program ended, or nil if it did not start.
func (w *Workspace) execute(ctx context.Context, j job) (*os.ProcessState, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	path, err := j.program()
	if err != nil {
		return nil, err
	}
	process := newProcess(ctx, path, j.command, j.env())
	process.Dir, process.Stdin, process.Stdout, process.Stderr = j.dir, j.Stdin, j.Stdout, j.Stderr
	start := (*exec.Cmd).Start
	if !j.Unconfined {
		c := &confinement{job: j, core: w.core}
		defer c.close()
		if process.Env, err = c.prepare(ctx, w, path); err != nil {
			return nil, err
		}
		start = c.domain.Start
	}
	if j.Starting != nil {
		j.Starting()
	}
	if j.Detached {
		sandbox.Detach(process)
	}
	if err := start(process); err != nil {
		return nil, errCannotStart(err)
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

// exitStatus numbers an ending as shells do.
func exitStatus(ended *os.ProcessState) (code, signal int) {
	if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), int(status.Signal())
	}
	return ended.ExitCode(), 0
}

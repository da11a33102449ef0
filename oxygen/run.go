package oxygen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/confine"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// ErrCannotConfine means that this system cannot confine a command. See [CommandOptions.Unconfined].
var ErrCannotConfine = sandbox.ErrUnavailable

// ErrCannotStart means that a command's program is missing, or is not one that this system can run.
var ErrCannotStart = confine.ErrCannotStart

// CommandOptions say how to run a program that is not trusted. By default it is
// confined, as docs/confinement.md describes: it reads no key, and writes only in its
// directory, a temporary one, and tools' caches. The calling process stays unrestricted.
type CommandOptions struct {
	// Env is its whole environment, such as os.Environ(), and also says where programs
	// and caches are: nil has no PATH. Oxygen's secrets, and what would lead git elsewhere, are left out.
	Env []string
	// Its streams are as in exec.Cmd. A terminal must be given as an *os.File.
	Stdin io.Reader
	// Stdout and Stderr get its output.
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
	// Name is the session's.
	Name string `json:"name"`
	// Dir is where the command ran.
	Dir string `json:"dir"`
	// Bookmark is the session's.
	Bookmark string `json:"bookmark"`
	// Confined says that the command was.
	Confined bool `json:"confined"`
	// ExitCode is the command's exit status. If a signal ended it, that is 128 plus Signal.
	ExitCode int `json:"exit_code"`
	// Signal is the number of the one that ended it, or 0.
	Signal int `json:"signal"`
	// Message is the commit's.
	Message string `json:"message"`
	CommitResult
}

// An UncommittedError means that a command ran, but its work could not be
// committed, as when the key has expired meanwhile. The files are untouched.
type UncommittedError struct {
	// ExitCode is as in [RunResult].
	ExitCode int
	// Err is why the commit failed.
	Err error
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
	if s.space.Memory != nil {
		return RunResult{}, errInMemoryRun()
	}
	// The files may be archived, or halfway through a checkout.
	if _, err := work.Inspect(ctx, s.space, func(*work.Attempt) (os.FileInfo, error) { return os.Stat(s.space.Dir) }); err != nil {
		return RunResult{}, s.space.CheckDir(err)
	}
	result := RunResult{Name: s.space.Name, Dir: s.space.Dir, Confined: !options.Unconfined}
	ended, err := s.site().Run(ctx, confine.Job{
		Options: confine.Options(options.CommandOptions), Dir: s.space.Dir, Command: command, Agent: &confine.Agent{Name: s.space.Name, Key: s.key}, Oxy: options.Oxy,
	})
	if ended == nil {
		return RunResult{}, err
	}
	result.ExitCode, result.Signal = confine.ExitStatus(ended)
	result.Message = cmp.Or(options.Message, "Run "+filepath.Base(command[0]))
	err = errors.Join(err, layout.MendMarker(s.space.Dir, s.space.Name, s.space.Repo.Root))
	var commitErr error
	result.CommitResult, commitErr = s.Commit(context.WithoutCancel(ctx), CommitOptions{Message: result.Message})
	result.Bookmark = s.Bookmark()
	if commitErr != nil {
		return result, &UncommittedError{result.ExitCode, commitErr}
	}
	return result, err
}

func errInMemoryRun() error {
	return errkind.New(ErrInvalid, "an in-memory session has no directory for a command to run in")
}

// CommandCheck returns a [ReceiptCheck] that passes if a program exits with 0. The
// files that it tests are somebody else's code, so it is confined like an agent.
func (w *Workspace) CommandCheck(command []string, options CommandOptions) ReceiptCheck {
	return func(ctx context.Context, dir string) (bool, error) {
		ended, err := w.site().Run(ctx, confine.Job{Options: confine.Options(options), Dir: dir, Command: command})
		if ended == nil {
			return false, fmt.Errorf("%w; nothing was signed", err)
		}
		return ended.Success(), cmp.Or(ctx.Err(), err)
	}
}

func (w *Workspace) site() confine.Site {
	return siteOf(w.space.Repo, func(ctx context.Context) (confine.Places, error) { return work.Query(ctx, w.space, placesOf) })
}

func siteOf(c *work.Repo, places func(context.Context) (confine.Places, error)) confine.Site {
	return confine.Site{Root: c.Root, Home: c.Home, Places: places}
}

func placesOf(k *work.Attempt) (p confine.Places, err error) {
	records, err := k.Workspaces()
	if err != nil {
		return p, err
	}
	for _, rec := range records {
		if rec.Dir != "" {
			p.Workspaces = append(p.Workspaces, rec.Dir)
		}
	}
	remotes, err := tracking.Remotes(k)
	for _, r := range remotes {
		if !r.Address().IsURL() {
			p.Remotes = append(p.Remotes, r.Location)
		}
	}
	return p, err
}

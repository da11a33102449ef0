// Package git talks to a git repository through git's plumbing commands.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/secretenv"
)

// Errors of Open and Resolve.
var (
	ErrNotInstalled  = errors.New("git is not installed, or is not on the PATH")
	ErrNotRepository = errors.New("not a git repository")
	ErrNoCommit      = errors.New("no such git commit")
)

// A Repo is a git repository. It is safe for concurrent use.
type Repo struct {
	// Dir is the git directory, and WorkTree the checkout's root, or "". Both are absolute.
	Dir, WorkTree string
	// Format is the object format: "sha1" or "sha256".
	Format string
}

// Open opens a git directory, or the root of a checkout. It never looks in the directories above.
func Open(ctx context.Context, path string) (*Repo, error) {
	path, err := realPath(path)
	if err != nil {
		return nil, err
	}
	out, err := runAt(ctx, path, "rev-parse", "--is-inside-work-tree", "--show-object-format", "--absolute-git-dir")
	if failure, ok := errors.AsType[*Error](err); ok {
		return nil, fmt.Errorf("%s is %w: %w", path, ErrNotRepository, failure)
	} else if err != nil {
		return nil, err
	}
	fields := strings.SplitN(strings.TrimSuffix(string(out), "\n"), "\n", 3)
	if len(fields) < 3 {
		return nil, fmt.Errorf("git rev-parse answered %q", out)
	}
	r := &Repo{Format: fields[1], Dir: filepath.FromSlash(fields[2])}
	if fields[0] == "true" {
		r.WorkTree = path
	}
	return r, nil
}

// Settings returns the configuration of the repository that [Open] would open, with the last value of each key.
func Settings(ctx context.Context, path string) (map[string]string, error) {
	path, err := realPath(path)
	if err != nil {
		return nil, err
	}
	out, err := runAt(ctx, path, "config", "--list", "-z")
	settings := map[string]string{}
	for entry := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		key, value, hasValue := strings.Cut(entry, "\n")
		if settings[key] = value; !hasValue {
			settings[key] = "true"
		}
	}
	return settings, err
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", fmt.Errorf("%w: %w", ErrNotRepository, err)
	}
	return path, nil
}

// runAt has git find the repository itself, so that it applies its rules on who may own one.
func runAt(ctx context.Context, path string, args ...string) ([]byte, error) {
	return (&Repo{}).Run(ctx, Command{Args: append([]string{"-C", path}, args...), Env: []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(path)}})
}

// A Command is one run of git. Put "--end-of-options" or "--" before any argument that a user chose.
type Command struct {
	Args []string
	// Env holds NAME=VALUE pairs, which win over all others.
	Env   []string
	Stdin io.Reader
	// Replace lets git follow replace refs, as it does for the user.
	Replace bool
}

// An Error reports that git ran and failed.
type Error struct {
	Command  string // such as "rev-parse"
	ExitCode int
	Stderr   string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s failed with exit code %d", e.Command, e.ExitCode)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

// ExitCode returns the code with which git failed, or 0 for any other error.
func ExitCode(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.ExitCode
	}
	return 0
}

// redirects reports whether an inherited variable, such as a git hook has,
// would lead git to another repository or change how it reads arguments.
func redirects(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	switch name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
		"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REPLACE_REF_BASE", "GIT_CONFIG", "GIT_INTERNAL_SUPER_PREFIX",
		"GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_LITERAL_PATHSPECS", "GIT_DIFF_OPTS":
		return true
	}
	return secretenv.Holds(variable) // git runs hooks and helpers, which have no use for these
}

func (r *Repo) command(ctx context.Context, c Command) (*exec.Cmd, *bytes.Buffer) {
	cmd, stderr := exec.CommandContext(ctx, "git", c.Args...), &bytes.Buffer{}
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.Dir, c.Stdin, stderr
	cmd.Cancel = func() error { return end(cmd.Process) }
	env := []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}
	if !c.Replace {
		env = append(env, "GIT_NO_REPLACE_OBJECTS=1")
	}
	if r.Dir != "" {
		env = append(env, "GIT_DIR="+r.Dir)
	}
	if r.WorkTree != "" {
		cmd.Dir, env = r.WorkTree, append(env, "GIT_WORK_TREE="+r.WorkTree)
	}
	cmd.Env = slices.Concat(slices.DeleteFunc(cmd.Environ(), redirects), env, c.Env)
	return cmd, stderr
}

// Run returns what a command prints. It runs in the checkout's root, if there is one.
func (r *Repo) Run(ctx context.Context, c Command) ([]byte, error) {
	cmd, stderr := r.command(ctx, c)
	out, err := cmd.Output()
	return out, explain(ctx, c, stderr, err)
}

// Line runs git with these arguments, and returns what it prints without the last newline.
func (r *Repo) Line(ctx context.Context, args ...string) (string, error) {
	out, err := r.Run(ctx, Command{Args: args})
	return strings.TrimSuffix(string(out), "\n"), err
}

func explain(ctx context.Context, c Command, stderr *bytes.Buffer, err error) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return ErrNotInstalled
	case !exited:
		return err
	}
	args := c.Args
	for len(args) > 2 && (args[0] == "-c" || args[0] == "-C") {
		args = args[2:]
	}
	return &Error{Command: args[0], ExitCode: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
}

// Resolve returns the commit that a revision names, or ErrNoCommit.
func (r *Repo) Resolve(ctx context.Context, revision string) (ID, error) {
	// The peeling is a step of its own, since a suffix would join the text of ":/text".
	name, err := r.Line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)
	if err == nil {
		name, err = r.Line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	}
	id, notID := ParseID(name)
	if ExitCode(err) == 1 || err == nil && notID != nil {
		return "", fmt.Errorf("%w: %q", ErrNoCommit, revision)
	}
	return id, err
}

package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// How long before its key expires a tool starts to show a warning: when a session
// starts or a turn ends, and after every call.
const (
	earlyWarning = 14 * day
	lastWarning  = day
)

// A Runner acts on one tool's events.
type Runner struct {
	// Tool is by default the one that each event looks to be from.
	Tool Tool
	// Dir is where to work if an event does not say.
	Dir string
	// Open opens the repository around a directory. It must not prompt. Run closes what it returns.
	Open func(dir string) (*oxygen.Repo, error)
}

// An Outcome is what an event led to.
type Outcome struct {
	// Change is what was committed, if anything.
	Change oxygen.ChangeID `json:"change"`
	// Path is the directory of the session that WorktreeCreate asked for.
	Path string `json:"path,omitempty"`
	// Warning is for the person at the tool.
	Warning string `json:"warning,omitempty"`
	// Context is for the model when it starts, and says where its work goes.
	Context string `json:"context,omitempty"`
}

// Run acts on an event. Outside a repository it does nothing.
func (r Runner) Run(ctx context.Context, sent Event) (Outcome, error) {
	e := sent.read
	r.Tool = cmp.Or(r.Tool, e.sender())
	if err := r.Tool.check(); err != nil || !e.known() {
		return Outcome{}, err
	}
	if r.Open == nil {
		return Outcome{}, errkind.New(oxygen.ErrInvalid, "a Runner needs Open")
	}
	if e.Name == worktreeRemove && e.WorktreePath == "" {
		return Outcome{}, errkind.New(oxygen.ErrInvalid, `the WorktreeRemove event has no "worktree_path"`)
	}
	e.Cwd = within(r.Dir, e.Cwd)
	dir := e.Cwd
	if e.Name == worktreeRemove {
		dir = within(e.Cwd, e.WorktreePath)
	}
	repo, err := r.Open(dir)
	// A tool that has gone into a submodule still edits the files around it. One in a git worktree does not.
	if nested, ok := errors.AsType[*oxygen.NestedCheckoutError](err); ok && !nested.Worktree {
		repo, err = r.Open(nested.Workspace)
	}
	switch {
	case errors.Is(err, oxygen.ErrNoRepository) && e.Name == worktreeCreate:
		return Outcome{Warning: fmt.Sprintf("%s is not in an Oxygen repository: run `oxy init`, or go back to git's worktrees with `oxy hook uninstall %s`", dir, r.Tool)}, nil
	case errors.Is(err, oxygen.ErrNoRepository):
		return Outcome{}, nil
	case err != nil:
		return Outcome{}, err
	}
	defer repo.Close()
	if e.Name == worktreeCreate {
		return r.create(ctx, repo, e.Worktree)
	}
	session, err := repo.Agent(ctx, repo.Name())
	switch {
	case errors.Is(err, oxygen.ErrNotFound):
		return r.recordNamed(ctx, repo, e)
	case err != nil:
		return Outcome{}, err
	case e.Name == worktreeRemove:
		return r.archive(ctx, session, dir, e)
	}
	o, err := r.recordAll(ctx, session, e)
	return o, errors.Join(err, r.keepHooks(ctx, session))
}

// keepHooks puts back settings that a command has deleted. The tool would drop the hooks, and nothing more be recorded.
func (r Runner) keepHooks(ctx context.Context, s *oxygen.Session) error {
	if _, err := os.Lstat(filepath.Join(s.Dir(), r.Tool.Settings())); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.RestoreLocalFiles(ctx, oxygen.RestoreLocalFilesOptions{})
}

// within makes a path absolute, and leaves ".." for the file system to follow.
func within(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return cmp.Or(path, dir)
	}
	return dir + string(filepath.Separator) + path
}

// recordAll commits whatever has changed in an agent's own workspace.
func (r Runner) recordAll(ctx context.Context, s *oxygen.Session, e event) (o Outcome, err error) {
	key, err := s.Grant(ctx)
	if err != nil {
		return o, err
	}
	renew, notice := "oxy agent start "+s.Name(), time.Duration(0)
	if key.Name == r.Tool.Agent() {
		renew, notice = r.renewal(), e.notice()
	}
	if !key.Live && key.Removed == 0 && key.Revoked == 0 {
		return lapsed(e, errkind.New(oxygen.ErrRefused, "the key %q has expired, so edits stay in the files uncommitted: `%s` in the owner's workspace renews it", key.Name, renew))
	}
	if o.Warning = expiring(key, notice, renew); e.Name == sessionStart {
		o.Context = r.briefSession(s.Name())
		return o, nil
	}
	result, err := s.Commit(ctx, oxygen.CommitOptions{MessageFunc: e.describe})
	if o.Change = result.Change; e.Name == stop && len(result.Held) > 0 && o.Warning == "" {
		o.Warning = fmt.Sprintf("%q stays uncommitted until its conflict is resolved", result.Held[0].Path)
	}
	return o, err
}

// recordNamed commits, in a person's workspace, only the files that a tool says it wrote.
func (r Runner) recordNamed(ctx context.Context, repo *oxygen.Repo, e event) (o Outcome, err error) {
	paths, err := changedFiles(ctx, repo, e)
	if err != nil || len(paths) == 0 && e.Name != sessionStart && e.Name != stop {
		return o, err
	}
	key, err := r.key(ctx, repo)
	if err != nil && e.Name == stop {
		return o, nil // each call that went unrecorded has said so
	} else if err != nil {
		return lapsed(e, err)
	}
	if e.Name == sessionStart {
		o.Context = r.briefCheckout()
	}
	if o.Warning = expiring(key, e.notice(), r.renewal()); len(paths) == 0 {
		return o, nil
	}
	result, err := repo.Commit(ctx, oxygen.CommitOptions{Paths: paths, As: key.Name, MessageFunc: e.describe})
	if o.Change = result.Change; errors.Is(err, oxygen.ErrNotFound) {
		// A parallel hook may have committed a deletion, and left nothing by that name.
		if left, again := changedFiles(ctx, repo, e); again == nil && len(left) < len(paths) {
			return r.recordNamed(ctx, repo, e)
		}
	}
	return o, err
}

// changedFiles returns those of the written paths that are single files of this
// workspace, with something to commit.
func changedFiles(ctx context.Context, repo *oxygen.Repo, e event) (files []string, err error) {
	for _, path := range e.written() {
		rel, err := filepath.Rel(repo.Dir(), realPath(within(e.Cwd, path)))
		if rel = filepath.ToSlash(rel); err != nil || !filepath.IsLocal(rel) || rel == "." || slices.Contains(files, rel) {
			continue
		}
		diffs, err := repo.Diff(ctx, oxygen.DiffOptions{Paths: []string{rel}, Stat: true})
		if err != nil && !errors.Is(err, oxygen.ErrNotFound) && !errors.Is(err, oxygen.ErrInvalid) {
			return nil, err
		}
		if len(diffs) == 1 && diffs[0].Path == oxygen.Path(rel) {
			files = append(files, rel)
		}
	}
	return files, nil
}

// realPath follows links as a write to the path would, as far as the path exists.
func realPath(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	if path = filepath.Clean(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

func (r Runner) renewal() string { return "oxy hook install " + string(r.Tool) }

func (r Runner) key(ctx context.Context, repo *oxygen.Repo) (oxygen.Delegate, error) {
	key, err := repo.AgentKey(ctx, r.Tool.Agent())
	if errors.Is(err, oxygen.ErrNotFound) {
		err = errkind.New(oxygen.ErrRefused, "the key %q has expired or was never delegated here, so nothing is recorded: run `%s`", r.Tool.Agent(), r.renewal())
	}
	return key, err
}

// lapsed reports a key that cannot sign. At a session's start, nothing has failed yet.
func lapsed(e event, err error) (Outcome, error) {
	if e.Name == sessionStart {
		return Outcome{Warning: err.Error()}, nil
	}
	return Outcome{}, err
}

func (e event) notice() time.Duration {
	if e.Name == sessionStart || e.Name == stop {
		return earlyWarning
	}
	return lastWarning
}

// expiring returns a warning if a key has less time left than the notice.
func expiring(key oxygen.Delegate, notice time.Duration, renew string) string {
	if !key.Live || key.Expires == 0 || time.Until(key.Expires.Time()) > notice {
		return ""
	}
	return fmt.Sprintf("the key %q expires on %s, and edits are not recorded after that: `%s` renews it",
		key.Name, key.Expires.Time().Local().Format("2006-01-02 at 15:04"), renew)
}

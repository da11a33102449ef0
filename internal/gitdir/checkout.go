package gitdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/internal/git"
)

// A Checkout is a Dir that git has agreed to work in.
type Checkout struct {
	*git.Repo
	Dirs Dir
	// config holds the last value of each key.
	config map[string]string
	// planned saves a move that has been checked from comparing the index again.
	planned *indexPlan
}

// Open starts git to read the checkout's configuration.
func Open(ctx context.Context, d Dir) (*Checkout, error) {
	c := &Checkout{Dirs: d}
	var settings errgroup.Group
	settings.Go(func() (err error) {
		c.config, err = git.Settings(ctx, d.Root)
		return err
	})
	repo, err := git.Open(ctx, d.Root)
	if err = cmp.Or(err, settings.Wait()); err != nil {
		return nil, err
	}
	if c.Repo = repo; repo.WorkTree == "" {
		return nil, fmt.Errorf("git does not take %s for a checkout: see core.bare and core.worktree in its configuration", d.Root)
	}
	return c, nil
}

// fields splits output in which a zero byte ends each item.
func fields(out []byte) []string {
	items := strings.Split(string(out), "\x00")
	return items[:len(items)-1]
}

// Enabled reads a boolean setting, whose key is in lower case.
func (c *Checkout) Enabled(key string, unset bool) bool {
	value, set := c.config[key]
	switch strings.ToLower(value) {
	case "", "false", "no", "off", "0":
		return !set && unset
	}
	return true
}

func (c *Checkout) resolve(ctx context.Context, name string) (git.ID, error) {
	commit, err := c.Resolve(ctx, name)
	if errors.Is(err, git.ErrNoCommit) {
		return "", nil
	}
	return commit, err
}

// Branch returns where a branch is, or the empty ID if there is none of that name.
func (c *Checkout) Branch(ctx context.Context, name string) (git.ID, error) {
	// A ref that plain files show saves three runs of git. A lock file looks like one.
	if commit, err := readRef(os.DirFS(c.Dirs.Common), branchPrefix+name); commit != "" && err == nil && !strings.HasSuffix(name, ".lock") {
		return commit, nil
	}
	if ok, err := c.IsBranchName(ctx, name); !ok {
		return "", err
	}
	return c.resolve(ctx, branchPrefix+name)
}

// IsBranchName reports whether git allows a branch this name.
func (c *Checkout) IsBranchName(ctx context.Context, name string) (bool, error) {
	_, err := c.Line(ctx, "check-ref-format", branchPrefix+name)
	if git.ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil && name != "HEAD" && !strings.HasPrefix(name, "-"), err
}

// Has reports whether a commit is still there. Git collects those that nothing refers to.
func (c *Checkout) Has(ctx context.Context, commit git.ID) (bool, error) {
	if commit == "" {
		return true, nil
	}
	found, err := c.resolve(ctx, commit.String())
	return found != "", err
}

// Ancestry lists up to limit commits from one backwards, newest first. The options are those of `git rev-list`.
func (c *Checkout) Ancestry(ctx context.Context, commit git.ID, limit int, options ...string) (commits []git.ID, err error) {
	if commit == "" {
		return nil, nil
	}
	out, err := c.Line(ctx, append(append([]string{"rev-list", fmt.Sprint("--max-count=", limit)}, options...), commit.String(), "--")...)
	for name := range strings.FieldsSeq(out) {
		id, notID := git.ParseID(name)
		commits, err = append(commits, id), errors.Join(err, notID)
	}
	return commits, err
}

// Lacks reports whether another commit is not in a commit's history.
func (c *Checkout) Lacks(ctx context.Context, commit, other git.ID) (bool, error) {
	if has, err := c.Has(ctx, other); !has || commit == "" {
		return other != "" && err == nil, err
	}
	missing, err := c.Ancestry(ctx, other, 1, "^"+commit.String())
	return len(missing) > 0, err
}

// Messages returns the messages of up to limit commits that one has and another, if there is one, lacks.
func (c *Checkout) Messages(ctx context.Context, commit, other git.ID, limit int) (string, error) {
	if commit == "" || commit == other {
		return "", nil
	}
	args := []string{"rev-list", fmt.Sprint("--max-count=", limit), "--format=%B", commit.String()}
	if other != "" {
		args = append(args, "^"+other.String())
	}
	return c.Line(ctx, append(args, "--")...)
}

// Tracks reports whether the index has anything at or below a path.
func (c *Checkout) Tracks(ctx context.Context, path string) (bool, error) {
	out, err := c.Line(ctx, "ls-files", "-z", "--", ":(literal)"+path)
	return out != "", err
}

package githistory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// Refusals to export to a branch.
var (
	ErrBranchName  = errors.New("not a name for a git branch")
	ErrBranchInUse = errors.New("the git branch was not moved")
)

// A Branch is where an export goes.
type Branch struct {
	*git.Repo
	name string
	// old is empty while the branch is unborn.
	old git.ID
}

// OpenBranch finds a branch, which need not exist. If dir is absent or empty,
// it first makes a bare repository there, with the given object format.
func OpenBranch(ctx context.Context, dir, name, format string) (b Branch, err error) {
	b.name = name
	_, err = (&git.Repo{}).Line(ctx, "check-ref-format", b.ref())
	if git.ExitCode(err) != 0 || name == "HEAD" || strings.HasPrefix(name, "-") {
		return b, fmt.Errorf("%q is %w: choose another", name, ErrBranchName)
	}
	if err == nil && IsVacant(dir) {
		_, err = (&git.Repo{}).Line(ctx, "init", "--quiet", "--bare", "--initial-branch="+name, "--object-format="+format, "--", dir)
	}
	if err == nil {
		b.Repo, err = git.Open(ctx, dir)
	}
	if err == nil {
		b.old, err = b.tip(ctx)
	}
	return b, err
}

// IsVacant reports whether [OpenBranch] would make a repository.
func IsVacant(dir string) bool {
	entries, err := os.ReadDir(dir)
	return len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist))
}

func (b Branch) ref() string { return "refs/heads/" + b.name }

func (b Branch) tip(ctx context.Context) (git.ID, error) {
	// Unlike rev-parse, this takes no tag or file for the branch.
	out, err := b.Line(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", b.ref())
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); fields[0] == b.ref() && len(fields) > 2 {
			return "", fmt.Errorf("%w: %q is only another name for %s", ErrBranchInUse, b.name, fields[2])
		} else if fields[0] == b.ref() {
			return git.ParseID(fields[1])
		}
	}
	return "", err
}

// Advance moves the branch forward. If it is checked out it must have no files yet, and then gets them.
func (b Branch) Advance(ctx context.Context, to git.ID) error {
	if to == b.old {
		return nil
	}
	if b.old != "" {
		if _, err := b.Line(ctx, "merge-base", "--is-ancestor", b.old.String(), to.String()); git.ExitCode(err) == 1 {
			return fmt.Errorf("%w: %q has commits that the bookmark lacks; import them first, or export to another branch", ErrBranchInUse, b.name)
		} else if err != nil {
			return err
		}
	}
	checkout, err := b.checkout(ctx)
	if err == nil && checkout != nil {
		err = b.fill(ctx, checkout, to)
	}
	if err == nil {
		_, err = b.Line(ctx, "update-ref", "-m", "oxy git export", b.ref(), to.String(), b.old.String())
	}
	return err
}

// Gain counts the commits that the branch would gain.
func (b Branch) Gain(ctx context.Context, to git.ID) (int, error) {
	commits := to.String()
	if b.old != "" {
		commits = b.old.String() + ".." + commits
	}
	count, err := b.Line(ctx, "rev-list", "--count", commits, "--")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// checkout returns the checkout that is on the branch, or nil.
func (b Branch) checkout(ctx context.Context) (*git.Repo, error) {
	out, err := b.Line(ctx, "worktree", "list", "--porcelain", "-z")
	var dir string
	for field := range strings.SplitSeq(out, "\x00") {
		if path, ok := strings.CutPrefix(field, "worktree "); ok {
			dir = path
		} else if field == "branch "+b.ref() {
			return git.Open(ctx, dir)
		}
	}
	return nil, err
}

func (b Branch) fill(ctx context.Context, checkout *git.Repo, to git.ID) error {
	staged, err := checkout.Line(ctx, "ls-files")
	if err != nil {
		return err
	}
	committed, err := b.List(ctx, b.old)
	if err != nil {
		return err
	}
	if staged != "" || len(committed) > 0 || checkout.WorkTree == "" {
		return fmt.Errorf("%w: %q is checked out in %s; export to another branch, and merge that with git", ErrBranchInUse, b.name, checkout.WorkTree)
	}
	// Git would overwrite a file that it ignores, and so would lose it.
	files, err := b.List(ctx, to)
	if err != nil {
		return err
	}
	for _, file := range files {
		if inTheWay(checkout.WorkTree, file.Path) {
			return fmt.Errorf("%w: %q is checked out in %s, where an untracked file is in the way of %q; export to another branch", ErrBranchInUse, b.name, checkout.WorkTree, file.Path)
		}
	}
	_, err = checkout.Line(ctx, "read-tree", "-m", "-u", to.String())
	return err
}

// inTheWay reports whether anything is at a path, or anything but a directory above it.
func inTheWay(root, path string) bool {
	for dir := range content.Parents(path) {
		if info, err := os.Lstat(filepath.Join(root, dir)); err == nil && !info.IsDir() {
			return true
		}
	}
	_, err := os.Lstat(filepath.Join(root, path))
	return !errors.Is(err, fs.ErrNotExist)
}

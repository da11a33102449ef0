package oxygen

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/githistory"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// ExportGitOptions say what to export, and where it goes.
type ExportGitOptions struct {
	// From is a bookmark or an agent. The default is the current bookmark.
	From string
	// Branch is the git branch. The default is the bookmark's name.
	Branch string
}

// An ExportGitResult says where the git branch now is.
type ExportGitResult struct {
	// Branch is the one in git.
	Branch string `json:"branch"`
	// Commit is its ID there now.
	Commit string `json:"commit"`
	// Added counts the commits that the branch gained.
	Added int `json:"added"`
}

// ExportGit writes a bookmark's changes as commits, and moves a git branch forward to the last.
// dir is a git directory, or the root of a checkout; if it is absent or empty, it becomes a bare repository,
// and must then be outside the workspace.
// It gives ErrBlocked for a conflict, and for a branch that has other commits or is checked out with files.
func (w *Workspace) ExportGit(ctx context.Context, dir string, options ExportGitOptions) (ExportGitResult, error) {
	if err := w.space.PersonOnly("export to git"); err != nil {
		return ExportGitResult{}, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return ExportGitResult{}, err
	}
	if _, inside := w.space.Relative(dir); inside && githistory.IsVacant(dir) {
		return ExportGitResult{}, errkind.New(ErrInvalid, "a new repository in %s would lie among the working files, and be committed: choose a directory outside %s", dir, w.space.Dir)
	}
	// Exports take turns, lest one find the branch ahead of the state that it has read.
	held, err := lock.Acquire(ctx, w.space.Repo.Path(layout.WorkDir, "export.busy"), lock.Exclusive)
	if err != nil {
		return ExportGitResult{}, store.ExplainAbsence(w.space.Repo.Path(), err)
	}
	defer held.Release()
	defer w.space.Repo.Cache.Widen()()
	result, err := work.Query(ctx, w.space, func(k *work.Attempt) (result ExportGitResult, err error) {
		bookmark, target := k.Record.Bookmark, k.Current()
		if options.From != "" {
			if bookmark, target, err = selection.Source(k, options.From); err != nil {
				return result, err
			}
		}
		ex := githistory.Export{
			State: target.State, Batch: k.Batches, Progress: w.space.Repo.Counter("Exporting changes"),
			Credit: func(c *history.Change) (change.Ident, string, error) { return gitCredit(k, c) },
		}
		format, err := checkExportable(k, bookmark, target.State)
		if err != nil {
			return result, err
		}
		if ex.Sealed, err = gate.Sealed(k); err != nil {
			return result, err
		}
		result.Branch = cmp.Or(options.Branch, bookmark)
		branch, err := githistory.OpenBranch(ctx, dir, result.Branch, format)
		if err != nil {
			return result, err
		}
		ex.Repo = branch.Repo
		tip, err := ex.Run(ctx)
		if err == nil {
			result.Added, err = branch.Gain(ctx, tip)
		}
		if err != nil {
			return result, err
		}
		result.Commit = tip.String()
		return result, branch.Advance(ctx, tip)
	})
	return result, gitHistoryError(err)
}

// checkExportable returns git's object format for a new repository: that of the latest imported commit.
func checkExportable(k *work.Attempt, bookmark string, state history.StateID) (format string, err error) {
	if state == (history.StateID{}) {
		return "", errkind.New(ErrInvalid, "bookmark %q has no changes to export", bookmark)
	}
	t, err := k.Tree(state)
	if err == nil {
		err = gittree.CheckResolved(t)
	}
	if err != nil {
		return "", err
	}
	for place, err := range k.Log(state) {
		if err != nil {
			return "", err
		}
		if header, err := k.Header(place.Number); err != nil || header.Git != nil && len(header.Git.Commit) == 32 {
			return "sha256", err
		} else if header.Git != nil {
			break
		}
	}
	return "sha1", nil
}

// gitCredit returns a change's author as git is to name them, and its agent.
func gitCredit(k *work.Attempt, c *history.Change) (change.Ident, string, error) {
	d, err := attributeChange(k, c)
	author := change.Ident{Name: cmp.Or(d.AuthorName, "unknown key "+c.Signer.Short()), Email: d.AuthorEmail}
	author.Time = min(max(c.Time/1000, 0), change.MaxIdentTime)
	return author, string(d.Agent), err
}

package cli

import (
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type gitCmd struct {
	Import gitImportCmd `cmd:"" help:"Record a git repository's history, with one change for each commit."`
	Export gitExportCmd `cmd:"" help:"Write a bookmark's changes as commits on a git branch."`
}

type gitImportCmd struct {
	Dir      string `arg:"" name:"gitdir" help:"A git directory, or the root of a checkout."`
	Revision string `arg:"" optional:"" name:"rev" help:"The last commit to import. The default is HEAD."`
	Into     string `placeholder:"BOOKMARK" complete:"bookmark" help:"The bookmark that gets the history. The default is this one, or git/BRANCH if this one's work is unrelated."`
}

func (c *gitImportCmd) run(a *app) error {
	result, err := a.repo.ImportGit(a.ctx, a.path(c.Dir), oxygen.ImportGitOptions{Revision: c.Revision, Into: c.Into})
	return report(a, result, err, func(r oxygen.ImportGitResult) {
		if r.Added == 0 {
			a.chat.line("Nothing to import: %s has every commit.", bold.of(r.Bookmark))
			return
		}
		a.chat.line("Imported %s into %s.", prose.Count(r.Added, "commit"), bold.of(r.Bookmark))
		if c.Into == "" && r.Bookmark != a.repo.Bookmark() {
			a.chat.hint("%s has unrelated work, and is as it was. `oxy switch %s` shows the history's files, and `oxy merge %[2]s` joins the two.", a.repo.Bookmark(), r.Bookmark)
		}
		a.showOutcome(r.Conflicts, r.Unmerged)
	})
}

type gitExportCmd struct {
	Dir    string `arg:"" name:"gitdir" help:"A git directory, or the root of a checkout. If it is absent, a bare repository is made."`
	Branch string `placeholder:"NAME" help:"The git branch. The default is the bookmark's name."`
	From   string `placeholder:"SOURCE" complete:"source" help:"The bookmark or agent to export. The default is this bookmark."`
}

func (c *gitExportCmd) run(a *app) error {
	result, err := a.repo.ExportGit(a.ctx, a.path(c.Dir), oxygen.ExportGitOptions{Branch: c.Branch, From: c.From})
	return report(a, result, err, func(r oxygen.ExportGitResult) {
		a.chat.line("Branch %s gained %s, and is at %s.", bold.of(r.Branch), prose.Count(r.Added, "commit"), shortID(oxygen.ChangeID(r.Commit)))
	})
}

package cli

import (
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/revset"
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

// checkNotGitURL refuses what git would take for a remote: a colon before any slash. An export would make a directory of that name.
func checkNotGitURL(text, advice string) error {
	if first, _, _ := strings.Cut(filepath.ToSlash(text), "/"); strings.Contains(first, ":") && filepath.VolumeName(text) == "" {
		return failf(codeInvalid, "%q is a URL to git, and this takes a repository on this machine: %s", text, advice)
	}
	return nil
}

func (c *gitImportCmd) run(a *app) error {
	if err := checkNotGitURL(c.Dir, "`git clone` it, and import the clone"); err != nil {
		return err
	}
	result, err := a.repo.ImportGit(a.ctx, a.path(c.Dir), oxygen.ImportGitOptions{Revision: c.Revision, Into: c.Into})
	return report(a, result, err, func(r oxygen.ImportGitResult) {
		if r.Added == 0 {
			a.chat.line("Nothing to import: %s has every commit.", bold.of(r.Bookmark))
			a.noteOtherCommits(r)
			return
		}
		a.chat.line("Imported %s into %s.", prose.Count(r.Added, "commit"), bold.of(r.Bookmark))
		switch {
		case c.Into != "" || r.Bookmark == a.repo.Bookmark():
		case a.repo.BesideGit():
			a.chat.hint("%s follows this checkout, and is as it was. `oxy log -r %s` shows the history, and `oxy blame PATH --at %[2]s` who wrote a file.",
				a.repo.Bookmark(), shellword.Quote(r.Bookmark))
		default:
			a.chat.hint("%s has unrelated work, and is as it was. `oxy switch %s` shows the history's files, and `oxy merge %[2]s` joins the two.", a.repo.Bookmark(), r.Bookmark)
		}
		a.noteOtherCommits(r)
		a.showOutcome(r.Conflicts, r.Unmerged)
	})
}

// noteOtherCommits says if the bookmark keeps commits that the history lacks. Only the
// user knows whether they are another branch's, or were dropped by a rebase or a reset.
func (a *app) noteOtherCommits(r oxygen.ImportGitResult) {
	if a.Quiet {
		return
	}
	heads, _ := a.repo.Log(a.ctx, oxygen.LogOptions{Revset: "heads(sealed() & " + revset.Quote(r.Bookmark) + ")", Brief: true}) // the import stands
	for _, c := range heads {
		if c.Git != nil && r.Commits[c.Git.Commit] == "" {
			a.chat.line("%s also keeps commits that this history lacks, such as %s, with their edits.", r.Bookmark, c.Git.Commit[:12])
			a.chat.hint("If git's history was rewritten, import it `--into` a new bookmark, which then has only what git has.")
			return
		}
	}
}

type gitExportCmd struct {
	Dir    string `arg:"" name:"gitdir" help:"A git directory, or the root of a checkout. If it is absent, a bare repository is made."`
	Branch string `placeholder:"NAME" help:"The git branch. The default is the bookmark's name."`
	From   string `placeholder:"SOURCE" complete:"source" help:"The bookmark or agent to export. The default is this bookmark."`
}

func (c *gitExportCmd) run(a *app) error {
	if err := checkNotGitURL(c.Dir, "export to a clone or a new directory, and `git push` from there"); err != nil {
		return err
	}
	result, err := a.repo.ExportGit(a.ctx, a.path(c.Dir), oxygen.ExportGitOptions{Branch: c.Branch, From: c.From})
	return report(a, result, err, func(r oxygen.ExportGitResult) {
		a.chat.line("Branch %s gained %s, and is at %s.", bold.of(r.Branch), prose.Count(r.Added, "commit"), shortID(oxygen.ChangeID(r.Commit)))
	})
}

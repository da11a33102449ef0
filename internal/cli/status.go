package cli

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type statusCmd struct{}

func (*statusCmd) run(a *app) error {
	status, err := a.repo.Status(a.ctx, oxygen.StatusOptions{})
	return report(a, status, err, func(s oxygen.Status) {
		if len(s.Files) == 0 {
			a.chat.line("On %s, with nothing to commit.", bold.of(s.Bookmark))
		} else {
			a.chat.line("On %s, with %s to commit:", bold.of(s.Bookmark), prose.Count(len(s.Files), "file"))
			showFiles(a.out, s.Files)
		}
		a.showSkipped(s.Skipped)
		a.showConflicts(s.Conflicts)
		if s.Behind {
			a.out.line("%s %s was moved from another workspace, and touches files that you have edited.", yellow.of("Behind:"), s.Bookmark)
			a.chat.hint("Your next `oxy commit` merges the two. Nothing is lost.")
		}
	})
}

func showFiles(p *printer, files []oxygen.FileStatus) {
	for _, f := range files {
		colour := cyan
		switch f.Status {
		case oxygen.FileAdded:
			colour = green
		case oxygen.FileDeleted:
			colour = red
		}
		p.line("  %s %s", colour.of(pad(string(f.Status), len(oxygen.FileModified)+1)), fileLabel(f))
	}
}

func fileLabel(f oxygen.FileStatus) string {
	if f.From != "" {
		return fmt.Sprintf("%s -> %s", f.From, f.Path)
	}
	return string(f.Path)
}

func (a *app) showSkipped(skipped []oxygen.SkippedFile) {
	if len(skipped) == 0 {
		return
	}
	a.out.line("%s", yellow.of("Skipped, and left as is:"))
	a.out.table("  ", lists.Map(skipped, func(s oxygen.SkippedFile) []span { return []span{plain.of(string(s.Path)), plain.of(s.Reason)} }))
	way := "Remove the cause to commit a skipped path"
	if slices.ContainsFunc(skipped, func(s oxygen.SkippedFile) bool { return s.Reason == "kept untracked" }) {
		way = "`oxy commit -m MSG PATH` takes in one that is kept untracked. Remove the cause to commit another"
	}
	a.chat.hint("%s, or list it in .oxyignore to hear no more of it.", way)
}

type commitCmd struct {
	messageFlag
	Paths []string `arg:"" optional:"" name:"path" help:"Commit only these files and directories."`
}

// Validate is called by kong.
func (c *commitCmd) Validate() error { return c.require() }

func (c *commitCmd) run(a *app) error {
	result, err := a.repo.Commit(a.ctx, oxygen.CommitOptions{Message: c.message(), Paths: a.paths(c.Paths)})
	return report(a, result, err, func(r oxygen.CommitResult) {
		a.showCommit(r, a.repo.Bookmark(), c.message())
		a.hintAtGit(r.Change != "" && len(r.Conflicts) == 0)
	})
}

// hintAtGit says how what a command has just recorded in a git checkout reaches git.
func (a *app) hintAtGit(recorded bool) {
	if recorded && a.repo.BesideGit() {
		a.chat.hint("To git this is still uncommitted. `oxy land %s` makes a git commit of it, and so does landing an agent here.", shellword.Quote(a.repo.Bookmark()))
	}
}

func (a *app) showCommit(r oxygen.CommitResult, bookmark, message string) {
	if r.Change != "" {
		a.chat.line("Committed %s on %s: %s", shortID(r.Change), bold.of(bookmark), subject(message))
		shown := min(len(r.Files), shortList)
		showFiles(a.chat, r.Files[:shown])
		showRest(a.chat, len(r.Files)-shown)
	} else if len(r.Held) == 0 {
		a.chat.line("Nothing to commit.")
	}
	a.showUncommitted(r)
}

func (a *app) showUncommitted(r oxygen.CommitResult) {
	a.showSkipped(r.Skipped)
	a.showHeld(r.Held)
	a.showConflicts(r.Conflicts)
}

// shortList is how many items a confirmation lists.
const shortList = 10

func showRest(p *printer, left int) {
	if left > 0 {
		p.line("  and %d more", left)
	}
}

func showPaths(p *printer, paths []oxygen.Path, most int) {
	for _, path := range paths[:min(len(paths), most)] {
		p.line("  %s", path)
	}
	showRest(p, len(paths)-most)
}

type restoreCmd struct {
	Paths []string `arg:"" name:"path" help:"The files and directories to put back. New files among them are removed."`
	From  string   `placeholder:"SOURCE" complete:"source" help:"Take them from this bookmark, agent or change."`
}

func (c *restoreCmd) run(a *app) error {
	result, err := a.repo.Restore(a.ctx, a.paths(c.Paths), oxygen.RestoreOptions{From: c.From})
	return report(a, result, err, func(r oxygen.RestoreResult) {
		if len(r.Files) == 0 {
			a.chat.line("Nothing to restore.")
			return
		}
		a.chat.line("Restored %s:", prose.Count(len(r.Files), "file"))
		showPaths(a.chat, r.Files, shortList)
		a.chat.hint("`oxy undo` brings back what was there.")
	})
}

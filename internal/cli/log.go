package cli

import (
	"cmp"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type logCmd struct {
	Revset string   `short:"r" placeholder:"REVSET" complete:"bookmark" help:"The changes to list. The default is this bookmark, and agents' unlanded work."`
	Limit  limit    `short:"n" placeholder:"N" help:"List at most N changes, however few lines they take."`
	Expand bool     `help:"Give each of an agent's changes its own line."`
	Paths  []string `arg:"" optional:"" name:"path" help:"Only changes that touch these files and directories."`
}

func (c *logCmd) run(a *app) error {
	log, err := limited(c.Limit, func(most int) ([]oxygen.Change, error) {
		return a.repo.Log(a.ctx, oxygen.LogOptions{Revset: c.Revset, Paths: a.paths(c.Paths), Limit: most, Brief: !a.JSON})
	})
	return report(a, log, err, func(log []oxygen.Change) {
		if len(log) == 0 && len(c.Paths) > 0 {
			a.chat.hint("No change touches that path. `-r REVSET` chooses changes: `-r NAME` a bookmark's or an agent's, and `-r main..NAME` those that main lacks.")
		}
		if c.Expand {
			for _, change := range log {
				a.showLogLine(change, subject(change.Message))
			}
			return
		}
		for _, run := range oxygen.GroupChanges(log) {
			newest := run.Changes[0]
			if len(run.Changes) == 1 {
				a.showLogLine(newest, subject(newest.Message))
			} else {
				a.showLogLine(newest, fmt.Sprintf("%s: %s, %s", newest.Agent, prose.Count(len(run.Changes), "change"), prose.Count(len(run.Files), "file")))
			}
		}
	})
}

func (a *app) showLogLine(c oxygen.Change, text string) {
	var mark string
	if c.Elsewhere {
		mark = " [not on " + a.repo.Bookmark() + "]"
	}
	who := creditStyle(c.Agent).of(credit(c.Agent, authorName(c)))
	if c.Git != nil && c.Agent == "" {
		who = importedCredit(c.Git, who.text)
	}
	who.text = "(" + who.text + ")"
	a.out.line("%s %s %s  %s%s", shortID(c.ID), dim.of(localTime(c.Time)), text, who, magenta.of(mark))
}

// importedCredit names git's author in a form that no verified person has, and that the name cannot break out of.
func importedCredit(o *oxygen.GitOrigin, importer string) span {
	if name := cmp.Or(o.Name, o.Email); name != "" {
		return plain.of(fmt.Sprintf("git: %q", name))
	}
	return plain.of("git, imported by " + importer)
}

func authorName(c oxygen.Change) string { return cmp.Or(c.AuthorName, "unknown key "+c.Signer.Short()) }

// credit names who made a change.
func credit(agent oxygen.NullString, person string) string {
	if agent == "" {
		return person
	}
	return fmt.Sprintf("agent: %s on behalf of %s", agent, person)
}

func creditStyle(agent oxygen.NullString) style {
	if agent == "" {
		return green
	}
	return cyan
}

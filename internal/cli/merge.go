package cli

import (
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type mergeCmd struct {
	Source string `arg:"" complete:"source" help:"A bookmark or an agent."`
}

func (c *mergeCmd) run(a *app) error {
	result, err := a.repo.Merge(a.ctx, c.Source, oxygen.MergeOptions{})
	return report(a, result, err, func(r oxygen.MergeResult) {
		if len(r.Added) == 0 {
			a.chat.line("Nothing to merge: %s has everything in %s.", a.repo.Bookmark(), c.Source)
		} else {
			a.chat.line("Merged %s from %s into %s.", prose.Count(len(r.Added), "change"), c.Source, bold.of(a.repo.Bookmark()))
		}
		a.showOutcome(r.Conflicts, r.Unmerged)
		a.hintAtGit(len(r.Added) > 0 && len(r.Conflicts) == 0)
	})
}

type pickCmd struct {
	Revset string `arg:"" complete:"bookmark" help:"The changes to add."`
	DryRun bool   `help:"Say what would come, and why. Change nothing."`
}

func (c *pickCmd) run(a *app) error {
	result, err := a.repo.Pick(a.ctx, c.Revset, oxygen.PickOptions{DryRun: c.DryRun})
	return report(a, result, err, func(r oxygen.PickResult) {
		p, verb := a.chat, "Picked"
		if c.DryRun {
			p, verb = a.out, "Would pick"
		}
		if len(r.Added) == 0 {
			p.line("Nothing to pick: that selects no change that %s lacks.", a.repo.Bookmark())
			return
		}
		p.line("%s %s onto %s.", verb, prose.Count(len(r.Added), "change"), bold.of(a.repo.Bookmark()))
		if len(r.Dependencies) > 0 {
			p.line("That includes %s that you did not select:", prose.Count(len(r.Dependencies), "change"))
			p.table("  ", lists.Map(r.Dependencies, dependencyRow))
		}
		if c.DryRun {
			a.listConflicts(r.Conflicts)
		} else {
			a.showOutcome(r.Conflicts, r.Unmerged)
			a.hintAtGit(len(r.Conflicts) == 0)
		}
	})
}

func dependencyRow(d oxygen.PickDependency) []span {
	why := fmt.Sprintf("needed by %s", d.NeededBy.Short())
	if len(d.Files) > 0 {
		why += " in " + strings.Join(lists.Map(d.Files, func(p oxygen.Path) string { return string(p) }), ", ")
	}
	return []span{shortID(d.Change), plain.of(subject(d.Message)), dim.of(why)}
}

type revertCmd struct {
	Revset string `arg:"" help:"The changes to take back."`
	messageFlag
}

func (c *revertCmd) run(a *app) error {
	result, err := a.repo.Revert(a.ctx, c.Revset, oxygen.RevertOptions{Message: c.message()})
	return report(a, result, err, func(r oxygen.RevertResult) {
		if r.Change == "" {
			a.chat.line("Nothing to revert.")
		} else {
			a.chat.line("Reverted in %s on %s.", shortID(r.Change), bold.of(a.repo.Bookmark()))
		}
		a.showOutcome(r.Conflicts, r.Unmerged)
		a.hintAtGit(r.Change != "" && len(r.Conflicts) == 0)
	})
}

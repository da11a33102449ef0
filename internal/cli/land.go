package cli

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// landingArgs name some work, and where it is to land.
type landingArgs struct {
	Source string `arg:"" complete:"source" help:"An agent or a bookmark."`
	Into   string `placeholder:"BOOKMARK" complete:"bookmark" help:"Where it lands. The default is git's current branch, or else the first bookmark. Beside git, a new name starts a branch."`
}

type acceptFlag struct {
	Accept string `placeholder:"REVSET" help:"Admit these late or revoked changes."`
}

type landCmd struct {
	landingArgs
	Fold bool `help:"Land it as one change, under your key."`
	messageFlag
	acceptFlag
	DryRun bool `help:"List what policy requires, as met or unmet. Change nothing."`
}

func (c *landCmd) run(a *app) error {
	result, err := a.repo.Land(a.ctx, c.Source, oxygen.LandOptions{Into: c.Into, Fold: c.Fold, Message: c.message(), Accept: c.Accept, DryRun: c.DryRun})
	return a.reportMove(result, err, func(r oxygen.LandResult) {
		switch {
		case len(r.Conflicts) > 0 && !r.Landed:
			c.showClash(a, r)
		case r.Landed:
			c.showLanded(a, r)
		case c.DryRun && len(r.Added)+len(r.Requirements) > 0:
			c.showDryRun(a, r)
		case r.From == r.Into:
			a.chat.line("Nothing to land: a signed move covers all that is committed on %s.", r.Into)
		default:
			a.chat.line("Nothing to land: %s has everything that %s has committed.", r.Into, c.Source)
			c.showUncommitted(a, r)
		}
	})
}

// fromAgent reports whether the source was named as an agent, and not as a bookmark.
func (c *landCmd) fromAgent(r oxygen.LandResult) bool { return c.Source != r.From }

func (c *landCmd) showLanded(a *app, r oxygen.LandResult) {
	switch {
	case c.Fold && len(r.Added) == 1:
		a.chat.line("Landed %s on %s, folded into %s.", c.Source, bold.of(r.Into), shortID(r.Added[0]))
	case len(r.Added) > 0:
		a.chat.line("Landed %s from %s on %s.", prose.Count(len(r.Added), "change"), c.Source, bold.of(r.Into))
	case r.GitCommit == "":
		a.chat.line("Landed the changes that %s already had: a signed move now covers them.", bold.of(r.Into))
	}
	if r.GitCommit != "" {
		a.chat.line("Made git commit %s.", shortID(oxygen.ChangeID(r.GitCommit)))
	}
	a.showOutcome(r.Conflicts, r.Unmerged)
	if !c.showUncommitted(a, r) && c.fromAgent(r) && a.repo.Bookmark() != r.From {
		a.chat.hint("When the agent is done, `oxy agent drop %s` removes its workspace.", c.Source)
	}
}

// showUncommitted names the agent's edits that were left behind, and reports whether it has any.
func (c *landCmd) showUncommitted(a *app, r oxygen.LandResult) bool {
	if a.Quiet || !c.fromAgent(r) {
		return false
	}
	paths, err := uncommittedIn(a, c.Source)
	if err != nil || len(paths) == 0 { // the land is done, and only a hint depends on this
		return false
	}
	a.chat.line("Uncommitted edits do not land, and %s has them in %s:", c.Source, prose.Count(len(paths), "file"))
	showPaths(a.chat, paths, shortList)
	a.chat.hint("`oxy commit -m MSG` in the agent's workspace records them. Then land again.")
	return true
}

// uncommittedIn leaves an archived session as it is.
func uncommittedIn(a *app, agent string) ([]oxygen.Path, error) {
	agents, err := a.repo.Agents(a.ctx, oxygen.ListAgentsOptions{Name: agent, NoOverlaps: true})
	if err != nil {
		return nil, err
	} else if agents[0].Archived {
		return agents[0].Saved, nil
	}
	session, err := a.repo.Agent(a.ctx, agent)
	if err != nil {
		return nil, err
	}
	status, err := session.Status(a.ctx, oxygen.StatusOptions{})
	return lists.Map(status.Files, func(f oxygen.FileStatus) oxygen.Path { return f.Path }), err
}

func (c *landCmd) showClash(a *app, r oxygen.LandResult) {
	if r.From == r.Into {
		a.out.line("Nothing landed: resolve the conflicts on %s first.", r.Into)
		a.listConflicts(r.Conflicts)
		return
	}
	a.out.line("Nothing landed: %s conflicts with %s.", c.Source, r.Into)
	a.listConflicts(r.Conflicts)
	switch {
	case c.fromAgent(r) && c.startedElsewhere(a, r):
		a.chat.hint("The agent started from another bookmark. In its workspace, run `oxy merge %s`, resolve and commit, then land again.", shellword.Quote(r.Into))
	case c.fromAgent(r):
		a.chat.hint("Run `oxy agent sync %s`, resolve and commit in the agent's workspace, then land again.", c.Source)
	default:
		a.chat.hint("On %s, run `oxy merge %s`, resolve and commit, then land again.", r.From, shellword.Quote(r.Into))
	}
}

// startedElsewhere reports whether a sync would bring the agent another bookmark than the one that it conflicts with.
func (c *landCmd) startedElsewhere(a *app, r oxygen.LandResult) bool {
	agents, _ := a.repo.Agents(a.ctx, oxygen.ListAgentsOptions{Name: c.Source, NoOverlaps: true}) // only a hint depends on it
	return len(agents) == 1 && agents[0].Base != r.Into
}

func (c *landCmd) showDryRun(a *app, r oxygen.LandResult) {
	verdict := "Would land"
	if slices.ContainsFunc(r.Requirements, func(r oxygen.Requirement) bool { return !r.Met }) {
		verdict = "Policy would refuse to land"
	}
	if len(r.Added) == 0 {
		a.out.line("%s the changes that %s already has, which no signed move covers.", verdict, bold.of(r.Into))
	} else {
		a.out.line("%s %s from %s on %s.", verdict, prose.Count(len(r.Added), "change"), c.Source, bold.of(r.Into))
	}
	showRequirements(a.out, r.Requirements)
	c.showUncommitted(a, r)
}

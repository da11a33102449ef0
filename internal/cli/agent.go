package cli

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type agentCmd struct {
	Start   agentStartCmd   `cmd:"" help:"Give an agent its own key, workspace and bookmark."`
	Run     agentRunCmd     `cmd:"" help:"Run a command as an agent, confined to its workspace, and commit when it ends."`
	List    agentListCmd    `cmd:"" default:"1" help:"Show each agent's work, whether it would land cleanly, and whom it overlaps."`
	Diff    agentDiffCmd    `cmd:"" help:"Show what landing an agent's committed work would change, as a patch."`
	Sync    agentSyncCmd    `cmd:"" help:"Merge into an agent's workspace what has arrived since it started."`
	Drop    agentDropCmd    `cmd:"" help:"Remove an agent's workspace and bookmark, after saving them."`
	Restore agentRestoreCmd `cmd:"" help:"Bring back a dropped or archived agent, uncommitted files included."`
}

type agentStartCmd struct {
	Name    string         `arg:"" help:"The session's name."`
	As      string         `placeholder:"AGENT" complete:"agent" help:"Sign with this live agent's key. That needs no passphrase."`
	Expires *duration      `placeholder:"DURATION" help:"How long the key may sign, such as 30m or 90d. The default is 8h."`
	Scope   identity.Scope `placeholder:"SCOPE" help:"What the key may sign. The default is changes; with changes,refs it may land too."`
	Dir     string         `placeholder:"DIR" help:"Where its files go. The default is .oxy/agents/NAME."`
}

func (c *agentStartCmd) options(a *app) (oxygen.AgentOptions, error) {
	options := oxygen.AgentOptions{As: c.As, Scope: c.Scope, Dir: a.path(c.Dir)}
	if c.Expires != nil {
		if options.Expires = time.Duration(*c.Expires); options.Expires == 0 {
			return options, failf(codeUsage, "--expires must be more than zero, such as 8h or 90d")
		}
	}
	return options, nil
}

func (c *agentStartCmd) run(a *app) error {
	options, err := c.options(a)
	if err != nil {
		return err
	}
	session, err := a.repo.StartAgent(a.ctx, c.Name, options)
	return report(a, session, err, func(s *oxygen.Session) { a.showSession("Started", s) })
}

func (a *app) showSession(verb string, s *oxygen.Session) {
	if a.Quiet {
		a.out.line("%s", s.Dir())
	}
	a.chat.line("%s agent %s on %s, with key %s, in", verb, bold.of(s.Name()), s.Bookmark(), s.Key().Short())
	a.chat.line("  %s", s.Dir())
	a.chat.hint("Run the agent in that directory, and have it record its work with `oxy commit -m MSG`.")
	a.chat.hint("Then, from here: `oxy agent diff %s` to see its work, and `oxy land %[1]s` to take it.", s.Name())
}

type agentListCmd struct{}

func (*agentListCmd) run(a *app) error {
	agents, err := a.repo.Agents(a.ctx, oxygen.ListAgentsOptions{})
	return report(a, agents, err, func(agents []oxygen.AgentStatus) {
		if len(agents) == 0 {
			a.chat.line("No agents. `oxy agent start NAME` starts one.")
			return
		}
		titles := heading("AGENT", "CHANGES", "FILES", "LANDS", "OVERLAPS", "SCOPE", "EXPIRES", "DIRECTORY")
		a.out.table("", append([][]span{titles}, lists.Map(agents, a.fleetRow)...))
		for _, s := range agents {
			if s.Blocked != "" {
				a.out.line("%s is blocked: %s", s.Name, s.Blocked)
			}
			if len(s.Saved) > 0 {
				a.out.line("%s has %s, which would not land: `oxy agent restore %[1]s` brings its files back.", s.Name, prose.Count(len(s.Saved), "uncommitted file"))
			}
		}
		if slices.ContainsFunc(agents, func(s oxygen.AgentStatus) bool { return len(s.Conflicts) > 0 }) {
			a.chat.hint("`oxy agent sync NAME` brings an agent's conflicts into its workspace, to be resolved there.")
		}
		if slices.ContainsFunc(agents, func(s oxygen.AgentStatus) bool { return s.Expired && !s.Ended }) {
			a.chat.hint("`oxy agent start NAME` renews an expired key, and keeps the agent's work.")
		}
	})
}

func (a *app) fleetRow(s oxygen.AgentStatus) []span {
	lands := green.of("cleanly")
	switch {
	case s.Blocked != "":
		lands = red.of("blocked")
	case len(s.Conflicts) > 0:
		lands = red.of(prose.Count(len(s.Conflicts), "conflict"))
	case len(s.Changes) == 0:
		lands = dim.of("-")
	}
	expires := plain.of("in " + roughly(time.Until(s.Expires.Time())))
	switch {
	case s.Ended:
		expires = red.of("ended")
	case s.Expired:
		expires = red.of("expired")
	case s.Expires == 0:
		expires = plain.of("never")
	}
	dir := a.nearby(s.Dir)
	if s.Archived {
		dir = "(archived)"
	}
	return []span{
		cyan.of(s.Name), plain.of(strconv.Itoa(len(s.Changes))), plain.of(strconv.Itoa(len(s.Files))),
		lands, overlaps(s.Overlaps), plain.of(s.Scope.String()), expires, dim.of(dir),
	}
}

func overlaps(names []string) span {
	const most = 3
	switch {
	case len(names) == 0:
		return dim.of("-")
	case len(names) > most:
		return yellow.of(strings.Join(names[:most], ", ") + " +" + strconv.Itoa(len(names)-most))
	}
	return yellow.of(strings.Join(names, ", "))
}

type agentSyncCmd struct {
	Name string `arg:"" optional:"" complete:"agent" help:"The agent. In an agent's workspace, the default is its own."`
}

func (c *agentSyncCmd) run(a *app) error {
	name := c.Name
	if name == "" {
		workspaces, err := a.repo.Workspaces(a.ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(workspaces, func(w oxygen.WorkspaceInfo) bool { return w.Current && w.Agent }) {
			return failf(codeUsage, "name the agent, as in `oxy agent sync NAME`: `oxy agent list` shows them")
		}
		name = a.repo.Name()
	}
	session, err := a.repo.Agent(a.ctx, name)
	if err != nil {
		return err
	}
	result, err := session.Sync(a.ctx)
	return report(a, result, err, func(r oxygen.MergeResult) {
		if len(r.Added) == 0 {
			a.chat.line("Agent %s is up to date.", bold.of(name))
		} else {
			a.chat.line("Merged %s into the workspace of %s.", prose.Count(len(r.Added), "change"), bold.of(name))
		}
		if len(r.Conflicts)+len(r.Unmerged) > 0 && session.Dir() != a.repo.Dir() {
			a.out.line("What follows is in %s, and is resolved there.", a.nearby(session.Dir()))
		}
		a.showOutcome(r.Conflicts, r.Unmerged)
	})
}

type agentDropCmd struct {
	Name string `arg:"" complete:"agent" help:"The agent."`
}

func (c *agentDropCmd) run(a *app) error {
	result, err := a.repo.DropAgent(a.ctx, c.Name, oxygen.DropAgentOptions{})
	return report(a, result, err, func(r oxygen.DropResult) {
		a.chat.line("Dropped agent %s, with its workspace and bookmark.", bold.of(r.Name))
		a.showKept(r, "oxy agent restore "+r.Name)
	})
}

type agentRestoreCmd struct {
	Name     string `arg:"" help:"The dropped agent."`
	Bookmark string `placeholder:"NAME" help:"Of several sessions with that name, the one that had this bookmark. The default is the last to be dropped."`
}

func (c *agentRestoreCmd) run(a *app) error {
	session, err := a.repo.RestoreAgent(a.ctx, c.Name, oxygen.RestoreAgentOptions{Bookmark: c.Bookmark})
	return report(a, session, err, func(s *oxygen.Session) { a.showSession("Restored", s) })
}

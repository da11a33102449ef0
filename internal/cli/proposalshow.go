package cli

import (
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type proposalListCmd struct {
	All bool `help:"Include those that have landed or were closed."`
	remoteFlag
}

func (c *proposalListCmd) run(a *app) error {
	list, err := a.proposals(c.remoteFlag).List(a.ctx, oxygen.ListProposalsOptions{All: c.All})
	return report(a, list, err, func(list []oxygen.Proposal) {
		if len(list) == 0 {
			a.chat.line("No proposal is open.")
		}
		// The title comes last, so that it cannot pass for another column.
		a.out.table("", lists.Map(list, func(p oxygen.Proposal) []span {
			return []span{yellow.of(fmt.Sprint(p.Number)), proposalState(p), plain.of(p.From + " -> " + p.Into), actorSpan(p.Author), bold.of(p.Title)}
		}))
	})
}

func proposalState(p oxygen.Proposal) span {
	switch {
	case p.Intent != nil:
		return green.of("open, intended")
	case p.State == oxygen.ProposalOpen:
		return green.of("open")
	}
	return magenta.of(string(p.State))
}

func actorSpan(by oxygen.VaultActor) span {
	if by.Runner != "" {
		return cyan.of("runner: " + by.String())
	}
	return creditStyle(by.Agent).of(credit(by.Agent, by.Name))
}

type proposalShowCmd struct {
	proposalArg
	Patch bool `short:"p" help:"Show the patch too."`
	Logs  bool `help:"Show the log of each job."`
}

func (c *proposalShowCmd) run(a *app) error {
	detail, err := a.proposals(c.remoteFlag).Show(a.ctx, c.Proposal, oxygen.ShowProposalOptions{ShowOptions: oxygen.ShowOptions{Stat: !c.Patch}, Logs: c.Logs, MarkRead: true})
	return report(a, detail, err, func(d oxygen.ProposalDetail) {
		if !a.serving() {
			a.out.page()
		}
		a.out.line("Proposal %d (%s), %s: %s", d.Number, yellow.of(d.ID.Short()), proposalState(d.Proposal), bold.of(d.Title))
		a.out.line("%s -> %s, revision %d, by %s", d.From, bold.of(d.Into), d.Revision, actorSpan(d.Author))
		showQuoted(a.out, d.Description)
		a.out.line("")
		showSection(a.out, bold.of("Changes"), lists.Map(d.Changes, func(c oxygen.Change) []span {
			return []span{shortID(c.ID), creditStyle(c.Agent).of(credit(c.Agent, authorName(c))), plain.of(subject(c.Message))}
		}))
		a.showStat(d.Diff)
		a.out.line("")
		a.showTimeline(d.Timeline)
		a.showEvidence(d)
		a.showNeeds(d)
		if c.Patch {
			a.out.line("")
			a.showPatches(d.Diff)
		}
	})
}

// showQuoted puts a bar before each line of someone's text, so that none can pass for the program's own.
func showQuoted(p *printer, text string) {
	for line := range strings.Lines(text) {
		p.line("    %s %s", dim.of("|"), plain.content(strings.TrimRight(line, "\r\n")))
	}
}

func (a *app) showTimeline(entries []oxygen.ProposalEntry) {
	a.out.line("%s", bold.of("Timeline"))
	for _, e := range entries {
		what, text := strings.ReplaceAll(e.Action, "-", " "), e.Text
		switch {
		case e.Action == "passed" || e.Action == "failed":
			what, text = fmt.Sprintf("signed that %q %s", e.Text, e.Action), ""
		case e.Line > 0:
			what += fmt.Sprintf(" on %s:%d", e.Path, e.Line)
		case e.Path != "":
			what += " on " + string(e.Path)
		}
		a.out.line("  %s  %s %s %s", dim.of(localTime(e.Time)), actorSpan(e.By), what, dim.of(fmt.Sprintf("(revision %d)", e.Revision)))
		showQuoted(a.out, text)
	}
}

func standingSpan(e oxygen.ProposalApproval, d oxygen.ProposalDetail) span {
	switch {
	case e.Standing == oxygen.StandingCurrent:
		return green.of("current")
	case e.Standing == oxygen.StandingWithdrawn:
		return red.of("withdrawn")
	case e.Standing == oxygen.StandingDiscounted:
		return red.of("does not count: its key has ended, or policy does not list it")
	case e.Revision == d.Revision:
		return red.of("stale: " + d.Into + " has moved since")
	}
	return red.of(fmt.Sprintf("stale: it was for revision %d", e.Revision))
}

func outcomeSpan(passed bool) span {
	if passed {
		return green.of("passed")
	}
	return red.of("failed")
}

func (a *app) showEvidence(d oxygen.ProposalDetail) {
	showSection(a.out, bold.of("Approvals"), lists.Map(d.Approvals, func(e oxygen.ProposalApproval) []span { return []span{actorSpan(e.By), standingSpan(e, d)} }))
	if len(d.Receipts) > 0 {
		a.out.line("%s", bold.of("Receipts"))
	}
	for _, r := range d.Receipts {
		a.out.line("  %s  %s  %s  %s", r.Name, outcomeSpan(r.Passed), actorSpan(r.By), standingSpan(r.ProposalApproval, d))
		showQuoted(a.out, r.Log)
	}
	showSection(a.out, bold.of("Running"), lists.Map(d.Running, func(j oxygen.JobLease) []span { return []span{plain.of(j.Name), actorSpan(j.By)} }))
}

func (a *app) showNeeds(d oxygen.ProposalDetail) {
	if len(d.Requirements) > 0 {
		a.out.line("%s", bold.of("Requirements"))
		showRequirements(a.out, d.Requirements)
	}
	for _, by := range d.Objections {
		a.out.line("%s asks for changes.", actorSpan(by))
	}
	switch {
	case d.State != oxygen.ProposalOpen:
	case len(d.Conflicts) > 0:
		a.out.line("It conflicts with %s.", d.Into)
		a.listConflicts(d.Conflicts)
	case d.Ready:
		a.out.line("%s", green.of("It is ready to land."))
	case len(d.Requirements) == 0:
		a.out.line("It has nothing to land.")
	}
}

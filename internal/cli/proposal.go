package cli

import (
	"errors"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type proposalCmd struct {
	Open    proposalOpenCmd    `cmd:"" help:"Push an agent's work or a bookmark, and propose to land it."`
	Update  proposalUpdateCmd  `cmd:"" help:"Push a proposal's bookmark, and change its title or its target."`
	List    proposalListCmd    `cmd:"" default:"withargs" help:"List the open proposals."`
	Show    proposalShowCmd    `cmd:"" help:"Show a proposal's changes, its discussion and what it still needs."`
	Comment proposalCommentCmd `cmd:"" help:"Comment on a proposal, or on a line of it."`
	Review  proposalReviewCmd  `cmd:"" help:"Give your opinion, or ask for changes."`
	Approve proposalApproveCmd `cmd:"" help:"Sign your consent to landing a proposal as it is now."`
	Intend  proposalIntendCmd  `cmd:"" help:"Ask for a proposal to land once it meets the requirements."`
	Land    proposalLandCmd    `cmd:"" help:"Land exactly what was reviewed, and push it."`
	Close   proposalCloseCmd   `cmd:"" help:"Give a proposal up."`
}

type proposalArg struct {
	Proposal string `arg:"" optional:"" complete:"source" help:"Its number, a prefix of its ID, or its agent or bookmark. The default is the current bookmark's."`
	remoteFlag
}

type textFlag struct {
	Message []string `short:"m" sep:"none" placeholder:"TEXT" help:"What to say. Each further -m is a paragraph."`
}

func (f textFlag) text() string { return messageFlag(f).message() }

type titleFlags struct {
	Message []string `short:"m" sep:"none" placeholder:"TITLE" help:"Its title. Each further -m is a paragraph of its description."`
	Into    string   `placeholder:"BOOKMARK" complete:"bookmark" help:"Where it is to land. The default is git's current branch, or else the first bookmark."`
}

func (f titleFlags) options() oxygen.ProposalOptions {
	return oxygen.ProposalOptions{Message: messageFlag{f.Message}.message(), Into: f.Into}
}

type revisionFlag struct {
	Revision uint64 `placeholder:"N" help:"Refuse if the proposal is past this revision. The default is the one that you were last shown."`
}

// proposals warns on standard error, since no result has room for a report.
func (a *app) proposals(f remoteFlag) *oxygen.Proposals {
	return a.repo.Proposals(oxygen.ProposalsOptions{Remote: f.Remote, Report: func(r oxygen.RemoteReport) {
		a.progress.clear()
		a.showReport(r)
	}})
}

// confirm reports what was done to a proposal.
func (a *app) confirm(done string) func(oxygen.Proposal, error) error {
	return func(p oxygen.Proposal, err error) error {
		return report(a, p, err, func(p oxygen.Proposal) {
			a.chat.line("%s proposal %d, at revision %d: %s", done, p.Number, p.Revision, bold.of(p.Title))
		})
	}
}

type proposalOpenCmd struct {
	Source string `arg:"" optional:"" complete:"source" help:"An agent or a bookmark. The default is the current bookmark."`
	titleFlags
	remoteFlag
}

// Validate is called by kong.
func (c *proposalOpenCmd) Validate() error {
	if strings.TrimSpace(c.options().Message) == "" {
		return errors.New(`give the proposal a title with -m "TITLE"`)
	}
	return nil
}

func (c *proposalOpenCmd) run(a *app) error {
	p, err := a.proposals(c.remoteFlag).Open(a.ctx, c.Source, c.options())
	return report(a, p, err, func(p oxygen.Proposal) {
		a.out.line("Opened proposal %d, to land %s on %s: %s", p.Number, p.From, bold.of(p.Into), bold.of(p.Title))
		a.chat.hint("Each push updates it. `oxy proposal show %d` says what it needs.", p.Number)
	})
}

type proposalUpdateCmd struct {
	proposalArg
	titleFlags
}

func (c *proposalUpdateCmd) run(a *app) error {
	return a.confirm("Updated")(a.proposals(c.remoteFlag).Update(a.ctx, c.Proposal, c.options()))
}

type proposalCommentCmd struct {
	proposalArg
	Text string `arg:"" optional:"" help:"The comment, in place of -m."`
	textFlag
	File string `placeholder:"PATH" help:"The file that it is about."`
	Line uint32 `placeholder:"N" help:"The line of that file, as the proposal has it."`
}

// Validate is called by kong.
func (c *proposalCommentCmd) Validate() error {
	if (c.Text == "") == (c.text() == "") {
		return errors.New(`give the comment once: after the proposal, or with -m "TEXT"`)
	}
	return nil
}

func (c *proposalCommentCmd) run(a *app) error {
	options := oxygen.CommentOptions{Path: a.path(c.File), Line: c.Line}
	return a.confirm("Commented on")(a.proposals(c.remoteFlag).Comment(a.ctx, c.Proposal, c.Text+c.text(), options))
}

type proposalReviewCmd struct {
	proposalArg
	textFlag
	RequestChanges bool `help:"Keep this revision from landing until you approve it. It withdraws your approval."`
	revisionFlag
}

func (c *proposalReviewCmd) run(a *app) error {
	done := "Reviewed"
	if c.RequestChanges {
		done = "Asked for changes to"
	}
	options := oxygen.ReviewOptions{Message: c.text(), RequestChanges: c.RequestChanges, Revision: c.Revision}
	return a.confirm(done)(a.proposals(c.remoteFlag).Review(a.ctx, c.Proposal, options))
}

type proposalApproveCmd struct {
	proposalArg
	textFlag
	revisionFlag
}

func (c *proposalApproveCmd) run(a *app) error {
	return a.confirm("Approved")(a.proposals(c.remoteFlag).Approve(a.ctx, c.Proposal, oxygen.ApproveProposalOptions{Message: c.text(), Revision: c.Revision}))
}

type proposalIntendCmd struct {
	proposalArg
	Fold     bool `xor:"intent" help:"Have it land as one change."`
	Withdraw bool `xor:"intent" help:"Take the intent back."`
	revisionFlag
}

func (c *proposalIntendCmd) run(a *app) error {
	done := "`oxy proposal land --intended` will land"
	if c.Withdraw {
		done = "Withdrew the intent to land"
	}
	options := oxygen.IntentOptions{Fold: c.Fold, Withdraw: c.Withdraw, Revision: c.Revision}
	return a.confirm(done)(a.proposals(c.remoteFlag).Intend(a.ctx, c.Proposal, options))
}

type proposalCloseCmd struct {
	proposalArg
	textFlag
}

func (c *proposalCloseCmd) run(a *app) error {
	return a.confirm("Closed")(a.proposals(c.remoteFlag).Close(a.ctx, c.Proposal, oxygen.CloseProposalOptions{Message: c.text()}))
}

type proposalLandCmd struct {
	proposalArg
	Fold bool `help:"Land it as one change, under your key."`
	messageFlag
	acceptFlag
	revisionFlag
	Intended bool `help:"Land every proposal that has a merge intent and meets the requirements."`
}

// Validate is called by kong.
func (c *proposalLandCmd) Validate() error {
	if c.Intended && (c.Proposal+c.message()+c.Accept != "" || c.Fold || c.Revision != 0) {
		return errors.New("--intended lands each proposal as its intent says, and takes nothing else")
	}
	return nil
}

func (c *proposalLandCmd) run(a *app) error {
	if c.Intended {
		all, err := a.proposals(c.remoteFlag).LandIntended(a.ctx, oxygen.LandIntendedOptions{})
		for i := 0; i < len(all.Landings) && !a.JSON; i++ {
			a.showLanding(all.Landings[i])
		}
		return report(a, all, err, func(all oxygen.LandIntendedResult) {
			if len(all.Landings) == 0 {
				a.chat.line("No proposal with a merge intent is ready.")
			}
		})
	}
	options := oxygen.LandProposalOptions{Fold: c.Fold, Message: c.message(), Accept: c.Accept, Revision: c.Revision}
	result, err := a.proposals(c.remoteFlag).Land(a.ctx, c.Proposal, options)
	if err != nil {
		return withRequirements(result.LandResult, err)
	}
	return report(a, result, nil, a.showLanding)
}

func (a *app) showLanding(r oxygen.LandProposalResult) {
	a.chat.line("Landed proposal %d on %s, as %s, and pushed it: %s", r.Proposal.Number, bold.of(r.Into), prose.Count(len(r.Added), "change"), r.Proposal.Title)
	if r.GitCommit != "" {
		a.chat.line("Made git commit %s.", shortID(oxygen.ChangeID(r.GitCommit)))
	}
	a.showOutcome(r.Conflicts, r.Unmerged)
}

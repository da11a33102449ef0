package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A ProposalDetail is all that is known of a proposal. One that has ended is shown as it then stood.
type ProposalDetail struct {
	Proposal
	// Description is its message after the title.
	Description string `json:"description"`
	// Changes are those that would land, newest first.
	Changes []Change `json:"changes"`
	// Diff is what landing them does: the page that was asked for.
	Diff []FileDiff `json:"diff"`
	// DiffTotal counts the files on all pages.
	DiffTotal int `json:"diff_total"`
	// Conflicts are those that landing it would meet.
	Conflicts []Conflict `json:"conflicts"`
	// Requirements are those of the remote's policy, for an open proposal that could land.
	// The lander's own signature is among them.
	Requirements []Requirement `json:"requirements"`
	// Ready says that only the lander's signature is missing.
	Ready bool `json:"ready"`
	// Approvals has each person's latest.
	Approvals []ProposalApproval `json:"approvals"`
	// Receipts has each runner's latest of each name.
	Receipts []ProposalReceipt `json:"receipts"`
	// Objections are the people, of those that policy lists, who ask for changes to this revision.
	Objections []VaultActor `json:"objections"`
	// Running lists the jobs that are under a live lease.
	Running []JobLease `json:"running"`
	// Timeline is oldest first.
	Timeline []ProposalEntry `json:"timeline"`
}

// A ReviewStanding says whether an approval or receipt still holds.
type ReviewStanding string

// The standings.
const (
	// StandingCurrent is for the proposal as it stands, and counts.
	StandingCurrent ReviewStanding = "current"
	// StandingStale is for another base, other changes or other files.
	StandingStale ReviewStanding = "stale"
	// StandingWithdrawn is an approval that its signer has taken back.
	StandingWithdrawn ReviewStanding = "withdrawn"
	// StandingDiscounted is by a key that has ended, or that policy does not list.
	StandingDiscounted ReviewStanding = "discounted"
)

// A ProposalApproval is a person's consent to one revision.
type ProposalApproval struct {
	// By is who signed it.
	By VaultActor `json:"by"`
	// Time is when.
	Time identity.Time `json:"time"`
	// Revision is the one that it is about.
	Revision uint64 `json:"revision"`
	// Standing says whether it still counts.
	Standing ReviewStanding `json:"standing"`
}

// A ProposalReceipt is the outcome of a check on one revision.
type ProposalReceipt struct {
	ProposalApproval
	// Name is what policy calls the check.
	Name string `json:"name"`
	// Passed is its outcome.
	Passed bool `json:"passed"`
	// Log is set on request, for the latest receipt of a name that came from a job. It is a program's output: escape it.
	Log string `json:"log,omitempty"`
}

// A JobLease says that a runner is at work.
type JobLease struct {
	// Proposal is its number.
	Proposal uint64 `json:"proposal"`
	// Name is the receipt's.
	Name string `json:"name"`
	// By is the runner.
	By VaultActor `json:"by"`
	// Until is when others may take the job, unless the lease is renewed.
	Until identity.Time `json:"until"`
}

// A ProposalEntry is one thing that happened to a proposal.
type ProposalEntry struct {
	// Action is opened, edited, pushed, commented, reviewed, requested-changes,
	// approved, intended, withdrew, passed, failed, landed or closed.
	Action string `json:"action"`
	// By is who did it.
	By VaultActor `json:"by"`
	// Time is when.
	Time identity.Time `json:"time"`
	// Event is its number in the ledger.
	Event uint64 `json:"event"`
	// Revision is the one that it is about.
	Revision uint64 `json:"revision"`
	// Text is what was said. For a receipt it is the name, and for an edit the title.
	Text string `json:"text"`
	// Path is the file that a comment is about, if any.
	Path Path `json:"path,omitempty"`
	// Line is its line, from 1.
	Line uint32 `json:"line,omitempty"`
}

// ShowProposalOptions say how much to show.
type ShowProposalOptions struct {
	// ShowOptions limit the diff.
	ShowOptions
	// Logs adds the logs to the receipts.
	Logs bool
	// MarkRead notes that the person has read this revision. Their next review, approval, intent or
	// landing is then refused if a later one has been pushed.
	MarkRead bool
}

// Show returns a proposal with its diff, its discussion and how it stands with policy.
func (ps *Proposals) Show(ctx context.Context, name string, options ShowProposalOptions) (_ ProposalDetail, err error) {
	if options.Paths, err = ps.ws.cleanPaths(options.Paths); err != nil {
		return ProposalDetail{}, err
	}
	return reading(ctx, ps, func(l *replica.Ledger) (ProposalDetail, error) {
		var p *review.Proposal
		d, err := work.Query(ctx, ps.ws.space, func(k *work.Attempt) (d ProposalDetail, err error) {
			if p, err = findProposal(l, k, name); err != nil {
				return d, err
			}
			t, err := tryProposal(l, k, p)
			if err != nil {
				return d, err
			}
			if d, err = t.detail(options.Logs); err == nil {
				d.Changes, err = t.changes()
			}
			before, after, err := k.BothTrees(t.base, t.merged, err)
			if err != nil {
				return d, err
			}
			d.Diff, d.DiffTotal, err = diffTrees(k, before, after, options.ShowOptions)
			return d, err
		})
		if err == nil && options.MarkRead && p.Status == review.IsOpen {
			err = markRead(l, p, p.Revision)
		}
		return d, err
	})
}

// outgrewApproval reports whether only earlier revisions have been approved.
func (d *ProposalDetail) outgrewApproval() bool {
	return len(d.Approvals) > 0 && !slices.ContainsFunc(d.Approvals, func(a ProposalApproval) bool { return a.Revision == d.Revision })
}

func liveLeases(state review.State, view *trust.View, p *review.Proposal, now identity.Time) ([]JobLease, error) {
	leases := []JobLease{}
	rule, _ := view.Policy.Match(p.Into)
	for _, name := range review.Jobs(rule) {
		if lease, err := state.Lease(p, name); err != nil {
			return nil, err
		} else if lease.Live(view.Policy, view.People, p, now) {
			leases = append(leases, JobLease{p.Number, name, actorOf(lease.Holder), lease.Until})
		}
	}
	return leases, nil
}

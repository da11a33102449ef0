package oxygen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// LandProposalOptions say how a proposal lands.
type LandProposalOptions struct {
	// Fold, Message and Accept are as in [LandOptions]. The default message is the proposal's.
	Fold    bool
	Message string
	Accept  string
	// Revision is as in [ReviewOptions].
	Revision uint64
}

// A LandProposalResult says what landed, or why nothing did.
type LandProposalResult struct {
	LandResult
	// Proposal is as it now stands.
	Proposal Proposal `json:"proposal"`
}

// Land lands a proposal exactly as the remote has it, as [Workspace.Land] does, and pushes. Besides
// what policy refuses, it refuses a revision to which a listed person asks for changes, and one that
// came after the last approval. A move that lacks only signatures is pushed, and waits for the others' Land.
func (ps *Proposals) Land(ctx context.Context, name string, options LandProposalOptions) (LandProposalResult, error) {
	return fetched(ctx, ps, func(l *replica.Ledger) (result LandProposalResult, err error) {
		p, err := loadProposal(l, name)
		if err == nil {
			options.Revision, err = revisionRead(l, p, options.Revision)
		}
		if err != nil {
			return result, err
		}
		return landProposal(l, p.Number, options, false)
	})
}

// LandIntendedOptions adjust [Proposals.LandIntended]. There are none yet.
type LandIntendedOptions struct{}

// A LandIntendedResult says which proposals have landed.
type LandIntendedResult struct {
	// Landings is oldest first. With an error, it has those that were made before.
	Landings []LandProposalResult `json:"landings"`
}

// LandIntended lands, oldest first, each proposal that has a merge intent, meets the requirements, and is for a
// bookmark that this workspace may move. One landing makes the approvals and receipts of the others on its bookmark stale.
func (ps *Proposals) LandIntended(ctx context.Context, _ LandIntendedOptions) (LandIntendedResult, error) {
	landings, err := fetched(ctx, ps, func(l *replica.Ledger) ([]LandProposalResult, error) {
		landed := []LandProposalResult{}
		open, err := work.Query(ctx, ps.ws.space, func(k *work.Attempt) ([]*review.Proposal, error) {
			if err := mayLand(l, k); err != nil {
				return nil, err
			}
			return l.Reviews(k).AllOpen()
		})
		if err != nil {
			return nil, err
		}
		for _, p := range open {
			if p.Intent == nil {
				continue
			}
			result, err := landProposal(l, p.Number, LandProposalOptions{}, true)
			switch err = replica.ReviewError(err); {
			case err == nil:
				landed = append(landed, result)
			case result.Landed, !errors.Is(err, ErrRefused) && !errors.Is(err, ErrBlocked):
				return landed, err
			default:
				l.Notice("proposal %d waits: %v", p.Number, err)
			}
		}
		return landed, nil
	})
	return LandIntendedResult{landings}, err
}

// intent refuses a proposal whose merge intent no longer counts.
func (t *trial) intent() (fold bool, _ error) {
	p := t.proposal
	if p.Intent == nil || !review.MayLand(t.view.Policy, t.view.People, p.Intent.By, p, t.Now) {
		return false, errkind.New(ErrRefused, "nobody whom policy lets land asks for it")
	}
	// A stolen device could have asked.
	if key, _ := t.view.People.Member(p.Intent.By.Person, p.Intent.By.Key); key.Revoked != 0 {
		return false, errkind.New(ErrRefused, "the key that asked for it has been revoked")
	}
	return p.Intent.Fold, nil
}

// mayLand refuses a member that could land here, but not push the result.
func mayLand(l *replica.Ledger, k *work.Attempt) error {
	e, err := l.OwnEvent(k)
	if err != nil {
		return err
	}
	l.Attempted = vault.KindPush
	return e.Reviewing().Permits(vault.KindPush)
}

func landProposal(l *replica.Ledger, number uint64, options LandProposalOptions, intended bool) (result LandProposalResult, err error) {
	var p *review.Proposal
	var d ProposalDetail
	var candidate policy.Candidate
	err = l.Space.Try(l.Ctx, func(k *work.Attempt) (err error) {
		if p, err = l.Reviews(k).Proposal(number); err != nil {
			return err
		}
		if err := cmp.Or(mayLand(l, k), p.CheckOpen()); err != nil {
			return err
		}
		t, err := tryProposal(l, k, p)
		if err != nil {
			return err
		}
		if intended {
			options.Fold, err = t.intent()
		}
		if err = cmp.Or(err, t.check()); err != nil {
			return err
		}
		candidate = t.motion.Candidate()
		d, err = t.detail(false)
		return err
	})
	if err != nil {
		return result, err
	}
	result = LandProposalResult{newLandResult(p.Into), d.Proposal}
	if err := d.checkReviewed(); err != nil {
		result.Requirements = d.Requirements
		return result, err
	}
	if err := p.CheckRevision(cmp.Or(options.Revision, p.Revision)); err != nil {
		return result, err
	}
	if err := catchUpWith(l, p); err != nil {
		return result, err
	}
	result.LandResult, err = work.Update(l.Ctx, l.Space, func(k *work.Attempt) (LandResult, error) {
		landing := newLanding(k, LandOptions{Into: p.Into, Fold: options.Fold, Message: options.Message, Accept: options.Accept})
		if landing.only = &candidate; landing.Message == "" && (options.Fold || gitbridge.Beside(k)) {
			landing.Message = strings.TrimSpace(d.Title + "\n\n" + d.Description)
		}
		return landing.run(p.Source + "@" + l.Remote.Name)
	})
	if result.Requirements = forProposal(p, result.Requirements); result.Landed {
		l.TookEffect()
	}
	if refusal, ok := errors.AsType[*policy.RefusedError](err); ok && gate.LacksOnlySignatures(refusal.Decision) {
		if _, err := l.Send(replica.PushOptions{Bookmarks: []string{p.Into}}); err != nil {
			return result, err
		}
		return result, errkind.New(ErrRefused, "%w; your signature is pushed, and it lands when the others run `oxy proposal land %d`", refusal, number)
	} else if err != nil {
		return result, err
	} else if !result.Landed {
		return result, errkind.New(ErrBlocked, "%s here is not as %s has it, so nothing landed: push it first", p.Into, l.Remote.Name)
	}
	if _, err := l.Send(replica.PushOptions{Bookmarks: []string{p.Into}, Accept: options.Accept}); err != nil {
		return result, fmt.Errorf("proposal %d has landed only here, and `oxy push %s` finishes that, or `oxy undo` takes it back: %w", number, shellword.Quote(p.Into), err)
	}
	result.Proposal, err = proposalAfter(l, number, markRead(l, p, 0))
	return result, err
}

// checkReviewed refuses, before anything changes here, what no way of landing could make good.
func (d *ProposalDetail) checkReviewed() error {
	decision := policy.Decision{Bookmark: d.Into}
	for _, r := range d.Requirements {
		if !r.Met && (r.Kind == policy.KindApprovals || r.Kind == policy.KindReceipt) {
			decision.Requirements = append(decision.Requirements, r.Requirement)
		}
	}
	switch {
	case len(decision.Requirements) > 0:
		return errkind.With(ErrRefused, decision.Err())
	case len(d.Objections) > 0:
		return errkind.New(ErrRefused, "%s asks for changes to proposal %d: that stands until they approve, or it is pushed again", d.Objections[0], d.Number)
	case d.outgrewApproval():
		return errkind.New(ErrRefused, "proposal %d has changed since it was approved: read it, and `oxy proposal approve %[1]d`", d.Number)
	}
	return nil
}

// catchUpWith brings the bookmark that a proposal lands on to where the remote has it. It refuses
// if that has other work here, which would land unreviewed.
func catchUpWith(l *replica.Ledger, p *review.Proposal) error {
	if err := gitbridge.Absorb(l.Ctx, l.Space, p.Into); err != nil {
		return err
	}
	_, err := work.Update(l.Ctx, l.Space, func(k *work.Attempt) (none struct{}, err error) {
		head, err := tracking.HeadIn(k, l.Remote.Ledger, p.Into)
		if err != nil {
			return none, err
		}
		own, err := k.LoadBookmark(k, p.Into)
		if err != nil || own != nil && own.Move == head.Move {
			return none, err
		}
		if own != nil {
			if ahead, err := folding.LacksWork(k, folding.LandedOnce(k, head.State), own.State); ahead {
				return none, cmp.Or(err, errkind.New(ErrBlocked, "%s has work here that %s lacks, and that would land unreviewed: push it first", p.Into, l.Remote.Name))
			} else if err != nil {
				return none, err
			}
		}
		if err := k.Advance(p.Into, head); err != nil {
			return none, err
		}
		return none, k.CommitOp("pull " + p.Into + "@" + l.Remote.Name)
	})
	return err
}

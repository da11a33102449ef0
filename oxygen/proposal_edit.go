package oxygen

import (
	"cmp"
	"context"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// ProposalOptions describe a proposal.
type ProposalOptions struct {
	// Message is its title and, after the first line, its description.
	Message string
	// Into is as in [LandOptions].
	Into string
}

func (o ProposalOptions) apply(edit review.Edit) *review.Edit {
	if o.Message != "" {
		title, body, _ := strings.Cut(strings.TrimSpace(o.Message), "\n")
		edit.Title, edit.Body = strings.TrimSpace(title), strings.Trim(body, "\r\n")
	}
	edit.Into = cmp.Or(o.Into, edit.Into)
	return &edit
}

// Open pushes an agent's work or a bookmark, and proposes to land it. "" is the
// current bookmark. From then on each push of it updates the proposal.
func (ps *Proposals) Open(ctx context.Context, source string, options ProposalOptions) (Proposal, error) {
	if err := gitbridge.Absorb(ctx, ps.ws.space, ""); err != nil {
		return Proposal{}, err
	}
	return fetched(ctx, ps, func(l *replica.Ledger) (_ Proposal, err error) {
		m := &review.Message{Open: &review.Open{}}
		err = ps.ws.space.Try(ctx, func(k *work.Attempt) (err error) {
			if m.Open.Source, err = sourceNamed(l, k, source); err != nil {
				return err
			}
			into := gitbridge.LandingPlace(k)
			if into == m.Open.Source {
				into = k.Meta.Trunk
			}
			m.Open.Edit = *options.apply(review.Edit{Into: into})
			m.Open.Into, err = gitbridge.BookmarkOf(k, m.Open.Into)
			return err
		})
		if err == nil {
			err = pushSource(l, m.Open.Source, source, m)
		}
		if err != nil {
			return Proposal{}, err
		}
		var number uint64
		err = l.Say(vault.KindProposal, func(e *replica.Entry) (_ *review.Message, err error) {
			number, err = l.Reviews(e.Attempt).Latest()
			return m, err
		})
		return proposalAfter(l, number+1, err)
	})
}

// pushSource pushes a proposal's bookmark, if it is here and was not named as the remote's. It
// first tries the message as if that had been done, so that a mistake publishes nothing.
func pushSource(l *replica.Ledger, bookmark, named string, m *review.Message) error {
	if err := gitbridge.Absorb(l.Ctx, l.Space, bookmark); err != nil {
		return err
	}
	here, err := work.Query(l.Ctx, l.Space, func(k *work.Attempt) (bool, error) {
		e, err := l.OwnEvent(k)
		if err != nil {
			return false, err
		}
		own, err := k.LoadBookmark(k, bookmark)
		if err = cmp.Or(err, m.Check()); err != nil {
			return false, err
		}
		here := own != nil && named != bookmark+"@"+l.Remote.Name
		l.Attempted = m.Kind()
		trial := e.Reviewing()
		head := trial.Head
		trial.Kind, trial.Head = m.Kind(), func(name string) (identity.ID, error) {
			if here && name == bookmark {
				return identity.ID{1}, nil
			}
			return head(name)
		}
		if err := trial.Apply(m); err != nil || m.Open == nil {
			return here, err
		}
		source, err := e.Head(bookmark)
		if here {
			source = *own
		}
		into, intoErr := e.Head(m.Open.Into)
		if err = cmp.Or(err, intoErr); err != nil {
			return false, err
		}
		k.LedgerView = e.Trust
		if lacks, err := folding.LacksWork(k, folding.LandedOnce(k, into.State), source.State); !lacks {
			return false, cmp.Or(err, errkind.New(ErrBlocked, "%s has nothing to land on %s: commit first", bookmark, m.Open.Into))
		}
		return here, nil
	})
	if here && err == nil {
		_, err = l.Send(replica.PushOptions{Bookmarks: []string{bookmark}})
	}
	return err
}

// proposalAfter returns a proposal after a call, unless that failed.
func proposalAfter(l *replica.Ledger, number uint64, err error) (Proposal, error) {
	if err != nil {
		return Proposal{}, err
	}
	return work.Query(l.Ctx, l.Space, func(k *work.Attempt) (Proposal, error) {
		p, err := l.Reviews(k).Proposal(number)
		if err != nil {
			return Proposal{}, err
		}
		return proposalOf(p), nil
	})
}

// Update pushes a proposal's bookmark, if that is here, and changes what the options give.
func (ps *Proposals) Update(ctx context.Context, name string, options ProposalOptions) (Proposal, error) {
	if err := gitbridge.Absorb(ctx, ps.ws.space, ""); err != nil {
		return Proposal{}, err
	}
	return fetched(ctx, ps, func(l *replica.Ledger) (Proposal, error) {
		p, err := loadProposal(l, name)
		if err != nil {
			return Proposal{}, err
		}
		edit := func(k *work.Attempt, p *review.Proposal) (m *review.Message, changed bool, err error) {
			was := review.Edit{Title: p.Title, Into: p.Into}
			was.Body, err = l.Reviews(k).Body(p)
			m = &review.Message{Proposal: p.Number, Revision: p.Revision, Edit: options.apply(was)}
			return m, *m.Edit != was, err
		}
		m, err := work.Query(ctx, ps.ws.space, func(k *work.Attempt) (*review.Message, error) {
			m, _, err := edit(k, p)
			return m, err
		})
		if err == nil {
			err = pushSource(l, p.Source, name, m)
		}
		if err != nil {
			return Proposal{}, err
		}
		return actOn(l, p.Number, vault.KindProposal, func(e *replica.Entry, p *review.Proposal) (*review.Message, error) {
			if m, changed, err := edit(e.Attempt, p); changed || err != nil {
				return m, err
			}
			return nil, nil
		})
	})
}

// An action returns the message about a proposal, as that stands just before the event, or nil.
type action func(*replica.Entry, *review.Proposal) (*review.Message, error)

func actOn(l *replica.Ledger, number uint64, kind vault.Kind, do action) (Proposal, error) {
	return proposalAfter(l, number, l.Say(kind, func(e *replica.Entry) (*review.Message, error) {
		p, err := l.Reviews(e.Attempt).Proposal(number)
		if err != nil {
			return nil, err
		}
		m, err := do(e, p)
		if m != nil {
			m.Proposal, m.Revision = number, cmp.Or(m.Revision, p.Revision)
		}
		return m, err
	}))
}

func (ps *Proposals) act(ctx context.Context, name string, kind vault.Kind, do action) (Proposal, error) {
	return fetched(ctx, ps, func(l *replica.Ledger) (Proposal, error) {
		p, err := loadProposal(l, name)
		if err != nil {
			return Proposal{}, err
		}
		return actOn(l, p.Number, kind, do)
	})
}

// CloseProposalOptions say why a proposal is given up.
type CloseProposalOptions struct {
	// Message may be empty.
	Message string
}

// Close gives a proposal up. Its bookmark stays.
func (ps *Proposals) Close(ctx context.Context, name string, options CloseProposalOptions) (Proposal, error) {
	return ps.act(ctx, name, vault.KindProposal, func(*replica.Entry, *review.Proposal) (*review.Message, error) {
		return &review.Message{Close: &review.Close{Text: options.Message}}, nil
	})
}

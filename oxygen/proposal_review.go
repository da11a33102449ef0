package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// CommentOptions say what a comment is about.
type CommentOptions struct {
	// Path names a file, and Line one of its lines, from 1, as the proposal's bookmark has it.
	Path string
	Line uint32
}

// Comment adds to the discussion of a proposal, even one that has ended.
func (ps *Proposals) Comment(ctx context.Context, name, text string, options CommentOptions) (_ Proposal, err error) {
	if options.Path != "" {
		if options.Path, err = ps.ws.cleanPath(options.Path); err != nil {
			return Proposal{}, err
		}
	}
	return ps.act(ctx, name, vault.KindComment, func(e *replica.Entry, p *review.Proposal) (*review.Message, error) {
		return &review.Message{Comment: &review.Comment{Text: text, Path: []byte(options.Path), Line: options.Line}}, checkPlace(e.Attempt, p, options)
	})
}

// checkPlace refuses a file that neither side has, and a line past its end.
func checkPlace(k *work.Attempt, p *review.Proposal, at CommentOptions) error {
	if at.Path == "" {
		return nil
	}
	base, source, err := sidesOf(k, p)
	if err != nil {
		return err
	}
	for _, state := range [...]history.StateID{source, base} {
		t, err := k.Tree(state)
		if err != nil {
			return err
		}
		e, err := t.Lookup(at.Path)
		if err == nil && !e.Exists() {
			continue
		} else if err != nil || at.Line == 0 || e.Size > content.TextLimit {
			return err
		}
		data, err := k.Bytes(e)
		if lines := bytes.Count(bytes.TrimSuffix(data, []byte("\n")), []byte("\n")) + 1; err == nil && int64(at.Line) > int64(lines) {
			return errkind.New(ErrInvalid, "%q ends at line %d in revision %d of the proposal", at.Path, lines, p.Revision)
		}
		return err
	}
	return errkind.New(ErrNotFound, "proposal %d has no file %q", p.Number, at.Path)
}

func sidesOf(k *work.Attempt, p *review.Proposal) (base, source history.StateID, err error) {
	into, err := trust.LoadMove(k, p.Base)
	from, fromErr := trust.LoadMove(k, p.Head)
	return into.State, from.State, cmp.Or(err, fromErr)
}

// ReviewOptions say what a review finds.
type ReviewOptions struct {
	// Message is what the reviewer has to say.
	Message string
	// RequestChanges keeps [Proposals.Land] from this revision, if policy lists the reviewer, until they approve.
	// Where their owner key is at hand, it also withdraws their approval, so that policy no longer counts that.
	RequestChanges bool
	// Revision, if it is not zero, is the one that was read: if there is a later one, nothing is
	// signed. The default is the one that [Proposals.Show] has marked as read, if any.
	Revision uint64
}

// Review gives a person's opinion of a proposal, short of approval.
func (ps *Proposals) Review(ctx context.Context, name string, options ReviewOptions) (Proposal, error) {
	return ps.decide(ctx, name, vault.KindReview, options.Revision, func(e *replica.Entry, p *review.Proposal) (_ *review.Message, err error) {
		r := &review.Review{Text: options.Message, Objects: options.RequestChanges}
		if r.Objects {
			r.Approval, err = withdrawal(e, p)
		}
		return &review.Message{Review: r}, err
	})
}

// withdrawal takes back the sender's approval of a proposal. It is nil if none stands, or if the owner key is elsewhere.
func withdrawal(e *replica.Entry, p *review.Proposal) (*identity.Signed, error) {
	candidate, err := candidateOf(e.From, p)
	if errors.Is(err, ErrBlocked) {
		return nil, nil // what cannot land has no approval
	} else if err != nil {
		return nil, err
	}
	person, _ := e.Trust.People.Person(e.Signer.Person)
	approval, held, err := tracking.NextApproval(e.Attempt, person.OwnerKey, policy.Approval{Candidate: candidate, Withdrawn: true})
	if !held || err != nil {
		return nil, err
	}
	owner, err := e.Space.Keys.ExactOwnerKey(person.OwnerKey)
	if errors.Is(err, ErrRefused) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	envelope, err := approval.Sign(owner)
	return &envelope, keychain.SigningError(err)
}

// ApproveProposalOptions go with the approval of a proposal.
type ApproveProposalOptions struct {
	// Message and Revision are as in [ReviewOptions].
	Message  string
	Revision uint64
}

// Approve is a review with the approval that [Workspace.Approve] signs, for the proposal as the
// remote has it. That holds until its bookmark, or the one that it is to land on, moves.
func (ps *Proposals) Approve(ctx context.Context, name string, options ApproveProposalOptions) (Proposal, error) {
	return ps.decide(ctx, name, vault.KindReview, options.Revision, func(e *replica.Entry, p *review.Proposal) (*review.Message, error) {
		candidate, err := candidateOf(e.From, p)
		if err = cmp.Or(ps.ws.space.PersonOnly("approve"), err); err != nil {
			return nil, err
		}
		by, err := e.Act(e.OwnerKey, work.AnyScope)
		if err != nil {
			return nil, err
		}
		approval, _, err := tracking.NextApproval(e.Attempt, by.Key, policy.Approval{Candidate: candidate})
		if err != nil {
			return nil, err
		}
		envelope, err := approval.Sign(by.Signer)
		return &review.Message{Review: &review.Review{Text: options.Message, Approval: &envelope}}, keychain.SigningError(err)
	})
}

// IntentOptions say how a proposal is to land.
type IntentOptions struct {
	// Fold is as in [LandOptions].
	Fold bool
	// Withdraw takes the intent back.
	Withdraw bool
	// Revision is as in [ReviewOptions].
	Revision uint64
}

// Intend asks for a proposal's present revision to land once it meets the requirements. Only
// someone whom policy lets land may ask, and only such a one's [Proposals.LandIntended] does it.
func (ps *Proposals) Intend(ctx context.Context, name string, options IntentOptions) (Proposal, error) {
	return ps.decide(ctx, name, vault.KindMergeIntent, options.Revision, func(*replica.Entry, *review.Proposal) (*review.Message, error) {
		return &review.Message{Intent: &review.Intent{Fold: options.Fold, Withdraw: options.Withdraw}}, nil
	})
}

// decide is act for a verdict, which must not pass to a revision that is pushed meanwhile.
func (ps *Proposals) decide(ctx context.Context, name string, kind vault.Kind, revision uint64, do action) (Proposal, error) {
	return fetched(ctx, ps, func(l *replica.Ledger) (Proposal, error) {
		p, err := loadProposal(l, name)
		if err == nil {
			revision, err = revisionRead(l, p, revision)
		}
		if err != nil {
			return Proposal{}, err
		}
		result, err := actOn(l, p.Number, kind, func(e *replica.Entry, p *review.Proposal) (*review.Message, error) {
			if err := cmp.Or(p.CheckOpen(), p.CheckRevision(revision)); err != nil {
				return nil, err
			}
			return do(e, p)
		})
		if err == nil {
			err = markRead(l, p, 0)
		}
		return result, err
	})
}

// readKey is where this repository notes the revision that its person has read, and has yet to decide on.
func readKey(l *replica.Ledger, p *review.Proposal) []byte {
	return l.FeatureKey("read", strconv.FormatUint(p.Number, 10))
}

// revisionRead returns the revision that is given, or else the one that is marked, or else the present one.
func revisionRead(l *replica.Ledger, p *review.Proposal, given uint64) (uint64, error) {
	return work.Query(l.Ctx, l.Space, func(k *work.Attempt) (marked uint64, err error) {
		if l.Space.AgentKey == nil {
			_, err = history.Load(k, store.Objects, readKey(l, p), &marked)
		}
		return cmp.Or(given, marked, p.Revision), err
	})
}

// markRead removes the mark for revision 0.
func markRead(l *replica.Ledger, p *review.Proposal, revision uint64) error {
	if l.Space.AgentKey != nil {
		return nil
	}
	b := l.Space.Repo.DB.Begin(l.Ctx)
	defer b.Close()
	return b.Commit(func(tx *store.Tx) error {
		if revision == 0 {
			tx.Delete(store.Objects, readKey(l, p))
		} else {
			tx.Put(store.Objects, readKey(l, p), codec.Encode(&revision))
		}
		return nil
	})
}

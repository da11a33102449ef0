package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// Proposals are the requests, in one remote, to land one bookmark on another. Each call fetches first.
//
// A call names a proposal by its number, a prefix of its ID, or the agent or bookmark
// that it is open for. "" stands for the current bookmark.
type Proposals struct {
	ws      *Workspace
	options ProposalsOptions
}

// ProposalsOptions say which remote's proposals are meant.
type ProposalsOptions struct {
	// Remote is as in [PushOptions].
	Remote string
	// Offline has List and Show go by what was last fetched.
	Offline bool
	// Report, if it is set, gets what each call learnt from the remote.
	Report func(RemoteReport)
}

// Proposals returns those of a remote. It does not contact that.
func (w *Workspace) Proposals(options ProposalsOptions) *Proposals { return &Proposals{w, options} }

// A VaultActor is who did something in a remote.
type VaultActor struct {
	// Key is the one that signed.
	Key identity.KeyID `json:"key"`
	// Person is whom it acts for.
	Person identity.KeyID `json:"person"`
	// Name is the person's own word.
	Name string `json:"name"`
	// Agent or Runner names a key that acted for them.
	Agent  NullString `json:"agent"`
	Runner NullString `json:"runner"`
}

func actorOf(a review.Actor) VaultActor {
	return VaultActor{a.Key, a.Person, a.Name, NullString(a.Agent), NullString(a.Runner)}
}

// String returns a person's name, or "AGENT on behalf of PERSON".
func (a VaultActor) String() string {
	if delegate := cmp.Or(a.Agent, a.Runner); delegate != "" {
		return string(delegate) + " on behalf of " + a.Name
	}
	return a.Name
}

// A ProposalState says whether a proposal has ended, and how.
type ProposalState string

// The states.
const (
	// ProposalOpen has not ended.
	ProposalOpen ProposalState = "open"
	// ProposalLanded has ended by landing.
	ProposalLanded ProposalState = "landed"
	// ProposalClosed was given up.
	ProposalClosed ProposalState = "closed"
)

// A Proposal is one as a list shows it.
type Proposal struct {
	// Number counts from 1 in each remote.
	Number uint64 `json:"number"`
	// ID is a hash that names it too.
	ID identity.ID `json:"id"`
	// State says whether it has ended.
	State ProposalState `json:"state"`
	// Title is the first line of its message.
	Title string `json:"title"`
	// Source is the bookmark that holds the work, and Into the one where it is to land.
	Source string `json:"source"`
	Into   string `json:"into"`
	// Author opened it.
	Author VaultActor `json:"author"`
	// Opened is when that was.
	Opened identity.Time `json:"opened"`
	// Updated is when something last happened to it.
	Updated identity.Time `json:"updated"`
	// Revision starts at 1, and grows with each push of Source and each change of Into.
	Revision uint64 `json:"revision"`
	// Comments counts them.
	Comments int `json:"comments"`
	// Intent is set if someone has asked for this revision to land.
	Intent *MergeIntent `json:"intent"`
}

// A MergeIntent asks for a revision to land once it meets the requirements.
type MergeIntent struct {
	// By is who asked.
	By VaultActor `json:"by"`
	// Fold says that it is to land as one change.
	Fold bool `json:"fold"`
}

func proposalOf(p *review.Proposal) Proposal {
	out := Proposal{p.Number, p.ID, ProposalState(p.Status), p.Title, p.Source, p.Into, actorOf(p.Author), p.Opened, p.Updated, p.Revision, p.Comments, nil}
	if p.Intent != nil {
		out.Intent = &MergeIntent{actorOf(p.Intent.By), p.Intent.Fold}
	}
	return out
}

// fetched runs fn on the remote, replayed to its end.
func fetched[T any](ctx context.Context, ps *Proposals, fn func(*replica.Ledger) (T, error)) (T, error) {
	return replica.With(ctx, ps.ws.space, ps.options.Remote, func(l *replica.Ledger) (result T, err error) {
		if err = l.Replay(); err == nil {
			result, err = fn(l)
		}
		if ps.options.Report != nil {
			ps.options.Report(remoteReport(l.Report))
		}
		if ps.ws.space.AgentKey != nil && errors.Is(err, vault.ErrNotMember) {
			err = errorf(ErrRefused, "agent %q is no member of the vault: its owner can run `oxy proposal open %[1]s`, or admit it with `oxy vault device add --agent %[1]s`", ps.ws.space.Name)
		}
		return result, replica.ReviewError(err)
	})
}

// reading is fetched for a call that may be offline.
func reading[T any](ctx context.Context, ps *Proposals, fn func(*replica.Ledger) (T, error)) (result T, err error) {
	if !ps.options.Offline {
		return fetched(ctx, ps, fn)
	}
	rec, err := work.Query(ctx, ps.ws.space, func(k *work.Attempt) (*tracking.Remote, error) { return tracking.Named(k, ps.options.Remote) })
	if err == nil {
		result, err = fn(replica.Offline(ctx, ps.ws.space, rec))
	}
	return result, replica.ReviewError(err)
}

// ListProposalsOptions say which proposals to list.
type ListProposalsOptions struct {
	// All includes those that have landed or were closed.
	All bool
}

// List returns the open proposals, newest first.
func (ps *Proposals) List(ctx context.Context, options ListProposalsOptions) ([]Proposal, error) {
	return reading(ctx, ps, func(l *replica.Ledger) ([]Proposal, error) {
		return work.Query(ctx, ps.ws.space, func(k *work.Attempt) ([]Proposal, error) {
			load := l.Reviews(k).AllOpen
			if options.All {
				load = l.Reviews(k).Proposals
			}
			list, err := load()
			slices.Reverse(list)
			return lists.Map(list, proposalOf), err
		})
	})
}

func loadProposal(l *replica.Ledger, name string) (*review.Proposal, error) {
	return work.Query(l.Ctx, l.Space, func(k *work.Attempt) (*review.Proposal, error) { return findProposal(l, k, name) })
}

// findProposal takes a short row of digits for a number, so that no other name can get in a number's way.
func findProposal(l *replica.Ledger, k *work.Attempt, name string) (*review.Proposal, error) {
	const longestNumber = 7
	state, digits := l.Reviews(k), strings.TrimPrefix(name, "#")
	if number, err := strconv.ParseUint(digits, 10, 64); err == nil && len(digits) <= longestNumber {
		return state.Proposal(number)
	}
	source, err := sourceNamed(l, k, name)
	if err != nil {
		return nil, err
	}
	found, err := state.OpenOn(source)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(p *review.Proposal) bool { return p.Source != source })
	if len(name) >= shortestKeyPrefix && strings.Trim(strings.ToLower(name), "0123456789abcdef") == "" {
		all, err := state.Proposals()
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(all, func(p *review.Proposal) bool { return !hasPrefix(identity.KeyID(p.ID), name) })...)
	}
	switch len(found) {
	case 0:
		return nil, errorf(ErrNotFound, "no proposal has the number or ID %q, and none is open for it: `oxy proposal list --all` shows them", cmp.Or(name, source))
	case 1:
		return found[0], nil
	}
	return nil, errorf(ErrInvalid, "%q names more than one proposal: give a number, such as %d or %d", cmp.Or(name, source), found[0].Number, found[1].Number)
}

// sourceNamed returns the bookmark that an agent's name, NAME@REMOTE or "" stands for.
func sourceNamed(l *replica.Ledger, k *work.Attempt, name string) (string, error) {
	if name == "" {
		return k.Record.Bookmark, nil
	}
	rec, err := work.LoadRecord(k, name)
	if rec != nil && rec.IsAgent() && rec.Name == name {
		return rec.Bookmark, err
	}
	if bookmark, remote := strings.CutSuffix(name, "@"+l.Remote.Name); remote || err != nil {
		return bookmark, err
	}
	return gitbridge.BookmarkOf(k, name)
}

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
			return false, cmp.Or(err, errorf(ErrBlocked, "%s has nothing to land on %s: commit first", bookmark, m.Open.Into))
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

// Close gives a proposal up, with a reason that may be empty. Its bookmark stays.
func (ps *Proposals) Close(ctx context.Context, name, reason string) (Proposal, error) {
	return ps.act(ctx, name, vault.KindProposal, func(*replica.Entry, *review.Proposal) (*review.Message, error) {
		return &review.Message{Close: &review.Close{Text: reason}}, nil
	})
}

package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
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
	// Agent names the key, if it is an agent's.
	Agent NullString `json:"agent"`
	// Runner names the key, if it is a runner's.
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
	// From is the bookmark that holds the work.
	From string `json:"from"`
	// Into is the bookmark where it is to land.
	Into string `json:"into"`
	// Author opened it.
	Author VaultActor `json:"author"`
	// Opened is when that was.
	Opened identity.Time `json:"opened"`
	// Updated is when something last happened to it.
	Updated identity.Time `json:"updated"`
	// Revision starts at 1, and grows with each push of From and each change of Into.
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
			err = errkind.New(ErrRefused, "agent %q is no member of the vault: its owner can run `oxy proposal open %[1]s`, or admit it with `oxy vault device add --agent %[1]s`", ps.ws.space.Name)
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
		return nil, errkind.New(ErrNotFound, "no proposal has the number or ID %q, and none is open for it: `oxy proposal list --all` shows them", cmp.Or(name, source))
	case 1:
		return found[0], nil
	}
	return nil, errkind.New(ErrInvalid, "%q names more than one proposal: give a number, such as %d or %d", cmp.Or(name, source), found[0].Number, found[1].Number)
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

package oxygen

import (
	"context"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// A PolicyStatus is the policy in force.
type PolicyStatus struct {
	*policy.Revision
	// Waiting is the next one, if it has been proposed and lacks signatures.
	Waiting *policy.Revision `json:"waiting"`
}

// Policy returns the policy in force. It is a copy, to edit and give to [Repo.SetPolicy].
func (w *Workspace) Policy(ctx context.Context) (PolicyStatus, error) {
	return work.Query(ctx, w.space, func(k *work.Attempt) (s PolicyStatus, err error) {
		view, err := k.Present()
		if err != nil {
			return s, err
		}
		if s.Revision, err = copyOf(view.Policy); err == nil {
			_, s.Waiting, err = gate.WaitingPolicy(k, view.Policy)
		}
		return s, err
	})
}

// copyOf returns a revision that a caller may edit without changing the one in force.
func copyOf(shared *policy.Revision) (*policy.Revision, error) {
	own := *shared
	own.Policy = policy.Policy{}
	return &own, codec.Decode(codec.Encode(&shared.Policy), &own.Policy)
}

// SetPolicyOptions adjust [Repo.SetPolicy]. There are none yet.
type SetPolicyOptions struct{}

// SetPolicy signs the next policy with a root's owner key. If more roots must
// sign, the error is ErrRefused, and the policy waits for [Repo.CosignPolicy].
// A policy that is in force cannot be undone, only replaced.
func (r *Repo) SetPolicy(ctx context.Context, next policy.Policy, _ SetPolicyOptions) (PolicyStatus, error) {
	if err := next.Validate(); err != nil {
		return PolicyStatus{}, errkind.With(ErrInvalid, err)
	}
	return r.signPolicy(ctx, &next)
}

// CosignPolicyOptions adjust [Repo.CosignPolicy]. There are none yet.
type CosignPolicyOptions struct{}

// CosignPolicy adds a root's signature to the policy that waits. With the last one
// needed, it comes into force. To sign exactly the one that was read, pass that to [Repo.SetPolicy].
func (r *Repo) CosignPolicy(ctx context.Context, _ CosignPolicyOptions) (PolicyStatus, error) {
	return r.signPolicy(ctx, nil)
}

// policyToSign returns the waiting policy, unless next is another or a root's signature would not count on it.
func policyToSign(k *work.Attempt, view *trust.View, by work.Actor, next *policy.Policy) (identity.Cosigned, error) {
	envelope, waiting, err := gate.WaitingPolicy(k, view.Policy)
	counts := err == nil && waiting != nil && k.SignsFor(view.People, by, waiting.Time)
	switch {
	case counts && (next == nil || slices.Equal(waiting.TOML(), next.TOML())):
	case next != nil:
		return view.Policy.Propose(*next, k.Now)
	case err != nil:
	case waiting == nil:
		err = errkind.New(ErrNotFound, "no policy waits for signatures: `oxy policy set` proposes one")
	default:
		err = errkind.New(ErrBlocked, "the waiting policy is older than this owner key: propose it again with `oxy policy set`")
	}
	return envelope, err
}

func (r *Repo) signPolicy(ctx context.Context, proposed *policy.Policy) (PolicyStatus, error) {
	if err := r.space.PersonOnly("change policy"); err != nil {
		return PolicyStatus{}, err
	}
	return work.Update(ctx, r.space, func(k *work.Attempt) (s PolicyStatus, err error) {
		view, err := k.Verified()
		if err != nil {
			return s, err
		}
		s.Revision = view.Policy
		by, err := k.Principal()
		if err != nil {
			return s, err
		}
		if !slices.Contains(view.Policy.Roots, by.Person) || by.Kind != identity.KindOwner {
			return s, errkind.New(ErrRefused, "only a root may change policy, and %q (%s) is none", by.Name, by.Person.Short())
		}
		envelope, err := policyToSign(k, view, by, proposed)
		if err != nil {
			return s, err
		}
		if envelope, err = envelope.Cosign(by.Signer, policy.RevisionDomain); err != nil {
			return s, keychain.SigningError(err)
		}
		next, err := view.Policy.Accept(envelope, view.People, k.Now)
		if refusal, ok := errors.AsType[*policy.RefusedError](err); ok && gate.LacksOnlySignatures(refusal.Decision) {
			if err := commitObject(k, trust.WaitingPolicyKey(), envelope.Encode(), "sign the next policy, and wait for others to"); err != nil {
				return s, err
			}
			s.Waiting, _ = policy.ParseRevision(envelope.Body) // Accept has parsed it
			return s, errkind.New(ErrRefused, "%w; your signature is kept, and the policy comes into force when the others run `oxy cosign policy`", refusal)
		} else if err != nil {
			return s, errkind.With(ErrRefused, err)
		}
		return PolicyStatus{Revision: next}, k.CommitFinal("set the policy", func(tx *store.Tx) error {
			return view.SavePolicy(tx, envelope, k.Now)
		})
	})
}

// A PolicyExplanation is what policy asks of a bookmark's next move, and how that stands.
type PolicyExplanation struct {
	// Bookmark is the one that would move.
	Bookmark string `json:"bookmark"`
	// Rule is nil if none matches.
	Rule *policy.Rule `json:"rule"`
	// From is the work that was judged, if any.
	From NullString `json:"from"`
	// Waiting says that this is a move that waits for signatures.
	Waiting bool `json:"waiting"`
	// Move is the ID of the move that waits.
	Move NullString `json:"move"`
	// Added lists what the move would bring.
	Added []ChangeID `json:"added"`
	// Conflicts keep the work from landing, whatever policy says.
	Conflicts []Conflict `json:"conflicts"`
	// Requirements are what policy asks, met or unmet.
	Requirements []Requirement `json:"requirements"`
}

// ExplainPolicyOptions adjust [Workspace.ExplainPolicy]. There are none yet.
type ExplainPolicyOptions struct{}

// ExplainPolicy lists each requirement on moving a bookmark with this workspace's key:
// for the move that waits on it, or else for what it holds now. Given an agent
// or an agent's bookmark, it explains landing that on the first bookmark.
func (w *Workspace) ExplainPolicy(ctx context.Context, name string, _ ExplainPolicyOptions) (PolicyExplanation, error) {
	return work.View(ctx, w.space, func(k *work.Attempt) (e PolicyExplanation, err error) {
		k.Trial, e = true, PolicyExplanation{Bookmark: name, Added: []ChangeID{}, Conflicts: []Conflict{}, Requirements: []Requirement{}}
		p, err := explainedMotion(k, &e)
		if err != nil {
			return e, err
		}
		view, err := k.Present()
		if err != nil {
			return e, err
		}
		rules, err := copyOf(view.Policy)
		if err != nil {
			return e, err
		}
		if rule, ok := rules.Match(e.Bookmark); ok {
			e.Rule = &rule
		}
		if p == nil {
			return e, nil
		}
		gained, err := p.Gained()
		if err != nil {
			return e, err
		}
		if e.Added, err = idsOf(k, gained); err != nil {
			return e, err
		}
		var signers []identity.KeyID
		if by, err := k.Strongest(work.AnyScope); err == nil && !e.Waiting {
			signers = append(signers, by.Key)
		}
		decision, err := p.Decide(signers...)
		e.Requirements = requirementsOf(p, decision)
		return e, err
	})
}

func explainedMotion(k *work.Attempt, e *PolicyExplanation) (*gate.Motion, error) {
	sessions, err := k.Sessions()
	if err != nil {
		return nil, err
	}
	fetched, err := tracking.TargetNamed(k, e.Bookmark)
	if err != nil {
		return nil, err
	}
	if fetched != nil || slices.ContainsFunc(sessions, func(rec *work.Record) bool { return rec.Name == e.Bookmark || rec.Bookmark == e.Bookmark }) {
		l := newLanding(k, LandOptions{})
		p, err := l.prepare(e.Bookmark)
		e.Bookmark, e.From, e.Conflicts = l.Into, NullString(l.result.From), l.result.Conflicts
		return p, err
	}
	p, _, err := gate.WaitingMove(k, e.Bookmark)
	if e.Waiting = p != nil; e.Waiting {
		e.Move = motionID(p)
	}
	if e.Waiting || err != nil {
		return p, err
	}
	if err := policy.CheckBookmark(e.Bookmark); err != nil {
		return nil, errkind.With(ErrInvalid, err)
	}
	target, err := k.LoadBookmark(k, e.Bookmark)
	if err != nil {
		return nil, err
	}
	if target == nil {
		return gate.Propose(k, e.Bookmark, identity.ID{}, k.Current().State, nil)
	}
	return gate.Propose(k, e.Bookmark, target.Move, target.State, nil)
}

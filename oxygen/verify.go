package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/policy"
)

// VerifyOptions narrow a verification.
type VerifyOptions struct {
	// Revset selects the changes. The default is those of every bookmark.
	// All identities and moves are checked whatever it is.
	Revset string
}

// A Verification is the standing of changes and moves.
type Verification struct {
	// OK is false if a change is invalid or unknown, or a move or seal is. Late
	// and revoked changes are real, and only need a second look before they land.
	OK      bool             `json:"ok"`
	Changes []VerifiedChange `json:"changes"`
	// Moves includes those of tags, whose bookmark is tags/NAME.
	Moves []VerifiedMove `json:"moves"`
	Seals []VerifiedSeal `json:"seals"`
}

// A VerifiedChange is the standing of one change.
type VerifiedChange struct {
	ID     ChangeID        `json:"id"`
	Status identity.Status `json:"status"`
	Agent  Name            `json:"agent"`
	Signer identity.KeyID  `json:"signer"`
	// Delegation is the grant under which a delegate signed.
	Delegation *identity.Member `json:"delegation,omitempty"`
	Reason     string           `json:"reason,omitempty"`
}

// A VerifiedMove is the standing of one signed move.
type VerifiedMove struct {
	ID       identity.ID     `json:"id"`
	Bookmark string          `json:"bookmark"`
	Status   identity.Status `json:"status"`
	Time     identity.Time   `json:"time"`
	// Agent is set if an agent signed. Signers holds each signing key's grant.
	Agent   Name              `json:"agent"`
	Signers []identity.Member `json:"signers"`
	Added   int               `json:"added"`
	Removed int               `json:"removed"`
	Reason  string            `json:"reason,omitempty"`
}

// A VerifiedSeal is the standing of one seal.
type VerifiedSeal struct {
	ID      identity.ID     `json:"id"`
	Status  identity.Status `json:"status"`
	Signer  identity.Member `json:"signer"`
	Changes int             `json:"changes"`
	Reason  string          `json:"reason,omitempty"`
}

// Verify checks both halves of every signature, the delegation behind each,
// and every signed move against policy and the files that it led to.
func (w *Workspace) Verify(ctx context.Context, options VerifyOptions) (Verification, error) {
	return query(ctx, w, func(k *work) (v Verification, err error) {
		j := &judge{work: k, verdicts: map[history.Number]*verdict{}}
		if err := j.loadWhole(); err != nil {
			return v, err
		}
		if v.Changes, err = j.verifyChanges(options.Revset); err != nil {
			return v, err
		}
		if v.Moves, err = j.verifyMoves(); err != nil {
			return v, err
		}
		seals, err := j.checkSeals()
		if err != nil {
			return v, err
		}
		v.Seals = convert(seals, func(s checkedSeal) VerifiedSeal {
			return VerifiedSeal{s.id, s.Status, s.Member, len(s.Changes), s.Reason}
		})
		v.OK = !slices.ContainsFunc(v.Seals, func(s VerifiedSeal) bool { return failing(s.Status) }) &&
			!slices.ContainsFunc(v.Moves, func(m VerifiedMove) bool { return failing(m.Status) }) &&
			!slices.ContainsFunc(v.Changes, func(c VerifiedChange) bool { return failing(c.Status) })
		return v, nil
	})
}

func failing(s identity.Status) bool {
	return s == identity.StatusInvalid || s == identity.StatusUnknown
}

func (j *judge) verifyChanges(revset string) ([]VerifiedChange, error) {
	if revset == "" {
		revset = "all() | folded_from(all())"
	}
	set, err := j.choose(revset)
	if err != nil {
		return nil, err
	}
	numbers := history.NumbersIn(set)
	if err := j.check(numbers); err != nil {
		return nil, err
	}
	slices.Reverse(numbers)
	return convert(numbers, func(n history.Number) VerifiedChange {
		v := j.verdicts[n]
		c := VerifiedChange{ID: changeID(v.id), Status: v.Status, Signer: v.signer, Reason: v.Reason}
		if kind := v.Member.Kind; kind != "" && kind != identity.KindOwner {
			c.Delegation, c.Agent = &v.Member, agentName(trust.Signer{Kind: kind, Label: v.Member.Label})
		}
		return c
	}), nil
}

func (j *judge) verifyMoves() ([]VerifiedMove, error) {
	names, err := j.allBookmarks()
	moves := []VerifiedMove{}
	for _, name := range names {
		for id := j.bookmarks[name].After.Move; id != (identity.ID{}); {
			verified, previous, err := j.verifyMove(name, id)
			if err != nil {
				return nil, err
			}
			moves, id = append(moves, verified), previous
		}
	}
	return moves, err
}

func (j *judge) verifyMove(bookmark string, id identity.ID) (v VerifiedMove, previous identity.ID, err error) {
	v = VerifiedMove{ID: id, Bookmark: bookmark, Status: identity.StatusInvalid, Signers: []identity.Member{}}
	stored, err := trust.LoadMove(j, id)
	if err != nil {
		return v, previous, err
	}
	move, err := policy.ParseMove(stored.Envelope.Body)
	if err == nil && (stored.Envelope.ID(policy.MoveDomain) != id || move.Bookmark != bookmark) {
		err = errors.New("it is not the move that the bookmark names")
	}
	if err != nil {
		v.Reason = err.Error()
		return v, previous, nil //nolint:nilerr // a bad move is a finding
	}
	v.Time, v.Added, v.Removed = move.Time, len(move.Added), len(move.Removed)
	decision, err := j.replay(move, stored)
	if errors.Is(err, ErrUnverified) {
		v.Reason = err.Error()
		return v, move.Previous, nil
	} else if err != nil {
		return v, previous, err
	}
	v.Status, v.Signers = identity.StatusValid, decision.Signers
	for _, signer := range v.Signers {
		if signer.Kind == identity.KindAgent {
			v.Agent = Name(signer.Label)
		}
	}
	return v, move.Previous, nil
}

// replay judges a stored move as it was judged when it arrived. What has
// landed stays landed, whatever has been revoked or ruled since.
func (j *judge) replay(move policy.Move, stored *trust.Move) (decision policy.Decision, err error) {
	rules, people, err := j.view.In(stored.Generation)
	if err != nil {
		return decision, err
	}
	if people != j.view.People {
		j = &judge{work: j.work, view: j.view, whole: true, then: people, verdicts: map[history.Number]*verdict{}, sealsOnce: &sync.Once{}}
	}
	p, err := j.gather(rules, move.Bookmark, move.Previous, stored.State)
	if err != nil {
		return decision, err
	}
	if same, err := p.adopt(stored.Envelope); !same {
		return decision, cmp.Or(err, errorf(ErrUnverified, "the changes or files that it led to are not those that were signed"))
	}
	p.facts.Seen, p.facts.Approvals, p.facts.Receipts = stored.Seen, stored.Evidence.Approvals, stored.Evidence.Receipts
	if decision, err = p.decide(); err == nil {
		err = decision.Err()
	}
	return decision, withKind(ErrUnverified, err)
}

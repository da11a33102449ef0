package oxygen

import (
	"cmp"
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// VerifyOptions narrow a verification.
type VerifyOptions struct {
	// Revset selects the changes. The default is those of every bookmark.
	// All identities and moves are checked whatever it is.
	Revset string
	// Changes, if there are any, are all that is checked: no other change, no move and no seal.
	// They are whole IDs, and the result has them in this order. It is quick, for a page of a log.
	Changes []ChangeID
}

// A VerifyResult is the standing of changes and moves.
type VerifyResult struct {
	// OK is false if a change is invalid or unknown, or a move or seal is. Late
	// and revoked changes are real, and only need a second look before they land.
	OK bool `json:"ok"`
	// Changes has the last to arrive first, unless [VerifyOptions.Changes] gave the order.
	Changes []VerifiedChange `json:"changes"`
	// Moves includes those of tags, whose bookmark is tags/NAME.
	Moves []Move `json:"moves"`
	// Seals are all that the repository holds.
	Seals []VerifiedSeal `json:"seals"`
}

// A VerifiedChange is the standing of one change.
type VerifiedChange struct {
	// ID is the change's.
	ID ChangeID `json:"id"`
	// Status is the outcome.
	Status identity.Status `json:"status"`
	// Agent is the signer's name, if it is an agent.
	Agent NullString `json:"agent"`
	// Signer is the key that signed it.
	Signer identity.KeyID `json:"signer"`
	// Delegation is the grant under which a delegate signed.
	Delegation *identity.Member `json:"delegation,omitempty"`
	// Reason says why it is not valid.
	Reason string `json:"reason,omitempty"`
	// Flagged is set if it reached a remote after its key's session had lost its role. Its status is still its grant's.
	Flagged string `json:"flagged,omitempty"`
}

// A VerifiedSeal is the standing of one seal.
type VerifiedSeal struct {
	// ID is the seal's hash.
	ID identity.ID `json:"id"`
	// Status is the outcome.
	Status identity.Status `json:"status"`
	// Signer is the key, with its grant.
	Signer identity.Member `json:"signer"`
	// Changes counts those that it covers.
	Changes int `json:"changes"`
	// Reason says why it is not valid.
	Reason string `json:"reason,omitempty"`
}

// Verify checks both halves of every signature, the delegation behind each,
// and every signed move against policy and the files that it led to.
func (w *Workspace) Verify(ctx context.Context, options VerifyOptions) (VerifyResult, error) {
	if len(options.Changes) > 0 {
		return w.verifyGiven(ctx, options)
	}
	doubts := 2
	return work.Query(ctx, w.space, func(k *work.Attempt) (v VerifyResult, err error) {
		// The changes come first, so that the identities cover all who signed them.
		set, err := selection.Choose(k, cmp.Or(options.Revset, "all() | folded_from(all())"))
		if err != nil {
			return v, err
		}
		j, err := gate.NewJudge(k)
		if err == nil {
			err = j.LoadWhole()
		}
		if err != nil {
			return v, err
		}
		if v.Changes, err = verifyChanges(j, history.NumbersIn(set)); err != nil {
			return v, err
		}
		slices.Reverse(v.Changes)
		moves, err := j.VerifyMoves()
		if err != nil {
			return v, err
		}
		v.Moves = lists.Map(moves, moveOf)
		seals, err := j.Seals()
		if err != nil {
			return v, err
		}
		v.Seals = lists.Map(seals, func(s *gate.CheckedSeal) VerifiedSeal {
			standing := s.Standing(j.Trust.People)
			return VerifiedSeal{s.ID, standing.Status, standing.Member, len(s.Changes), standing.Reason}
		})
		// A move or seal may be newer than the identities and policy. A real failure must come out even if they never hold still.
		if v.OK = v.passes(); !v.OK && doubts > 0 {
			doubts--
			return v, j.Trust.CheckFresh(k)
		}
		return v, nil
	})
}

func (w *Workspace) verifyGiven(ctx context.Context, options VerifyOptions) (VerifyResult, error) {
	if options.Revset != "" {
		return VerifyResult{}, errRevsetAndChanges()
	}
	return work.View(ctx, w.space, func(k *work.Attempt) (v VerifyResult, err error) {
		k.Browsing = true
		j, err := gate.NewJudge(k)
		if err != nil {
			return v, err
		}
		numbers, err := numbersOf(k, options.Changes)
		if err != nil {
			return v, err
		}
		if v.Changes, err = verifyChanges(j, numbers); err == nil {
			v.OK, v.Moves, v.Seals = v.passes(), []Move{}, []VerifiedSeal{}
		}
		return v, err
	})
}

func (v VerifyResult) passes() bool {
	return !slices.ContainsFunc(v.Seals, func(s VerifiedSeal) bool { return gate.Failing(s.Status) }) &&
		!slices.ContainsFunc(v.Moves, func(m Move) bool { return gate.Failing(m.Status) }) &&
		!slices.ContainsFunc(v.Changes, func(c VerifiedChange) bool { return gate.Failing(c.Status) })
}

func verifyChanges(j *gate.Judge, numbers []history.Number) ([]VerifiedChange, error) {
	if err := j.Check(numbers); err != nil {
		return nil, err
	}
	flags, err := replica.FlaggedChanges(j.Attempt)
	if err != nil {
		return nil, err
	}
	return lists.Map(numbers, func(n history.Number) VerifiedChange {
		v := j.Verdicts[n]
		c := VerifiedChange{ID: changeID(v.ID), Status: v.Status, Signer: v.Act.Key, Reason: v.Reason, Flagged: flags[identity.ID(v.ID)]}
		if kind := v.Member.Kind; kind != "" && kind != identity.KindOwner {
			c.Delegation, c.Agent = &v.Member, agentName(trust.Signer{Kind: kind, Label: v.Member.Label})
		}
		return c
	}), nil
}

package gate

import (
	"errors"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// WaitingMove returns the move that waits for signatures on a bookmark, or nil.
// It is stale if the bookmark has moved since.
func WaitingMove(k *work.Attempt, bookmark string) (p *Motion, stale bool, err error) {
	var w trust.Waiting
	if found, err := history.Load(k, store.Objects, trust.WaitingMoveKey(bookmark), &w); !found {
		return nil, false, err
	}
	target, err := k.LoadBookmark(k, bookmark)
	if err != nil || !work.SameTarget(target, w.From) {
		return nil, true, err
	}
	var previous identity.ID
	if target != nil {
		previous = target.Move
	}
	move, err := policy.ParseMove(w.Envelope.Body)
	if err != nil {
		return nil, true, errkind.With(change.ErrInvalid, err)
	}
	if base, err := trust.FindMove(k, move.Base); err != nil || base == nil && move.Base != (identity.ID{}) {
		return nil, true, err
	}
	j, err := NewMovingJudge(k)
	if err != nil {
		return nil, false, err
	}
	if p, err = j.ProposeOn(move.Base, bookmark, previous, w.State, nil); err != nil {
		return nil, false, err
	}
	if err := p.CheckStillLanded(); errors.Is(err, change.ErrInvalid) {
		return nil, true, nil
	} else if err != nil {
		return nil, false, err
	}
	same, err := p.Adopt(w.Envelope)
	if !same || p.Move.Policy != p.rules.ID {
		return nil, true, err
	}
	p.Message = w.Message
	return p, false, nil
}

// StoredWaiting returns the repository's move that waits on a bookmark, stale or not, or nil.
func StoredWaiting(k *work.Attempt, bookmark string) (*trust.Waiting, policy.Move, error) {
	w := &trust.Waiting{}
	if found, err := history.Load(k, store.Objects, trust.WaitingMoveKey(bookmark), w); !found {
		return nil, policy.Move{}, err
	}
	move, err := policy.ParseMove(w.Envelope.Body)
	if err != nil {
		return nil, move, store.Corrupt("the move that waits on %q: %w", bookmark, err)
	}
	return w, move, nil
}

// WaitingPolicy returns the proposed successor of a revision, if there is one.
func WaitingPolicy(k *work.Attempt, current *policy.Revision) (envelope identity.Cosigned, revision *policy.Revision, err error) {
	data, err := k.Get(store.Objects, trust.WaitingPolicyKey())
	if data == nil {
		return envelope, nil, err
	}
	if envelope, err = identity.ParseCosigned(data); err == nil {
		revision, err = policy.ParseRevision(envelope.Body)
	}
	if err == nil && revision.Previous != current.ID {
		return identity.Cosigned{}, nil, nil
	}
	return envelope, revision, errkind.With(change.ErrInvalid, err)
}

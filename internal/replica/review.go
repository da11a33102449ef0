package replica

import (
	"errors"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/vault"
)

const reviewFeature = "review"

// Reviews returns the ledger's proposals and jobs, as far as it has been fetched.
func (l *Ledger) Reviews(k *work.Attempt) review.State {
	return review.State{
		Get: func(key string) ([]byte, error) { return l.state(k, reviewFeature, key) },
		Put: func(key string, value []byte) { k.Put(store.Objects, l.FeatureKey(reviewFeature, key), value) },
		Scan: func(prefix string, visit func(string, []byte) error) error {
			return l.eachState(k, reviewFeature, prefix, visit)
		},
	}
}

// Reviewing returns the entry as package review needs it.
func (e *Entry) Reviewing() *review.Event {
	return &review.Event{
		State: e.From.Reviews(e.Attempt), Header: e.Header, Time: e.seen(0), Rules: e.Trust.Policy, People: e.Trust.People,
		Head: func(bookmark string) (identity.ID, error) {
			head, err := e.Head(bookmark)
			return standingMove(head), err
		},
	}
}

// standingMove is zero for a bookmark that was deleted.
func standingMove(head oplog.Target) identity.ID {
	if head.State == (history.StateID{}) {
		return identity.ID{}
	}
	return head.Move
}

// takeReview handles an event about a proposal or a runner.
func (e *Entry) takeReview() error {
	if len(e.Streams) > 0 {
		return e.belied()
	}
	m, err := review.Parse(e.header.Body)
	if err == nil {
		err = e.Reviewing().Apply(m)
	}
	switch {
	case ReviewKind(err) != nil:
		return errkind.With(errkind.Refused, err)
	case err != nil:
		return err
	case m.Review != nil && m.Review.Approval != nil:
		return e.takeApproval(*m.Review.Approval)
	case m.Result != nil:
		return e.takeReceipt(m.Result.Receipt)
	}
	return nil
}

// ReviewKind returns this package's kind for one of package review's errors, or nil.
func ReviewKind(err error) error {
	for _, kinds := range [...][2]error{
		{review.ErrInvalid, errkind.Invalid}, {review.ErrRefused, errkind.Refused}, {review.ErrNotFound, errkind.NotFound},
		{review.ErrExists, errkind.Exists}, {review.ErrOvertaken, errkind.Blocked},
	} {
		if errors.Is(err, kinds[0]) {
			return kinds[1]
		}
	}
	return nil
}

// ReviewError gives an error its kind for a caller, in place of the one that would void an event.
func ReviewError(err error) error {
	kind := ReviewKind(err)
	if kind == nil {
		return err
	}
	return errkind.With(kind, errors.New(err.Error()))
}

// Say publishes the message that build returns, unless that is nil. See [Ledger.Publish].
func (l *Ledger) Say(kind vault.Kind, build func(*Entry) (*review.Message, error)) error {
	err := l.Publish(func(e *Entry) (*Outgoing, error) {
		l.Attempted = kind
		if err := e.Reviewing().Permits(kind); err != nil {
			return nil, err
		}
		m, err := build(e)
		if m == nil || err != nil {
			return nil, err
		}
		if err := m.Check(); err != nil {
			return nil, err
		}
		return &Outgoing{kind: kind, body: m.Encode()}, nil
	})
	return err
}

// updateProposals follows a move: one of a source is a revision, and one of a target may land its proposals.
func (in *intake) updateProposals(bookmark string, before, after oplog.Target) error {
	if in.direct {
		return nil
	}
	was, is := folding.LandedOnce(in.Attempt, before.State), folding.LandedOnce(in.Attempt, after.State)
	return in.Reviewing().Moved(bookmark, standingMove(after), func(head identity.ID) (bool, error) {
		source, err := trust.LoadMove(in, head)
		if err != nil {
			return false, err
		}
		if lacks, err := folding.LacksWork(in.Attempt, is, source.State); lacks || err != nil {
			return false, err
		}
		return folding.LacksWork(in.Attempt, was, source.State)
	})
}

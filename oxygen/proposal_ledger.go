package oxygen

import (
	"errors"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/vault"
)

const reviewFeature = "review"

// reviews returns the ledger's proposals and jobs, as far as it has been fetched.
func (l *ledger) reviews(k *work) review.State {
	return review.State{
		Get: func(key string) ([]byte, error) { return l.state(k, reviewFeature, key) },
		Put: func(key string, value []byte) { k.Put(store.Objects, l.featureKey(reviewFeature, key), value) },
		Scan: func(prefix string, visit func(string, []byte) error) error {
			return l.eachState(k, reviewFeature, prefix, visit)
		},
	}
}

func (e *event) reviewing() *review.Event {
	return &review.Event{
		State: e.from.reviews(e.work), Header: e.Header, Time: e.seen(0), Rules: e.view.Policy, People: e.view.People,
		Head: func(bookmark string) (identity.ID, error) {
			head, err := e.head(bookmark)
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
func (e *event) takeReview() error {
	if len(e.Streams) > 0 {
		return e.belied()
	}
	m, err := review.Parse(e.header.Body)
	if err == nil {
		err = e.reviewing().Apply(m)
	}
	switch {
	case reviewKind(err) != nil:
		return withKind(ErrRefused, err)
	case err != nil:
		return err
	case m.Review != nil && m.Review.Approval != nil:
		return e.takeApproval(*m.Review.Approval)
	case m.Result != nil:
		return e.takeReceipt(m.Result.Receipt)
	}
	return nil
}

// reviewKind returns this package's kind for one of package review's errors, or nil.
func reviewKind(err error) error {
	for _, kinds := range [...][2]error{
		{review.ErrInvalid, ErrInvalid}, {review.ErrRefused, ErrRefused}, {review.ErrNotFound, ErrNotFound},
		{review.ErrExists, ErrExists}, {review.ErrOvertaken, ErrBlocked},
	} {
		if errors.Is(err, kinds[0]) {
			return kinds[1]
		}
	}
	return nil
}

// reviewError gives an error its kind for a caller, in place of the one that would void an event.
func reviewError(err error) error {
	kind := reviewKind(err)
	if kind == nil {
		return err
	}
	return withKind(kind, errors.New(err.Error()))
}

// say publishes the message that build returns, unless that is nil. See [ledger.publish].
func (l *ledger) say(kind vault.Kind, build func(*event) (*review.Message, error)) error {
	err := l.publish(func(e *event) (*outgoing, error) {
		l.attempted = kind
		if err := e.reviewing().Permits(kind); err != nil {
			return nil, err
		}
		m, err := build(e)
		if m == nil || err != nil {
			return nil, err
		}
		if err := m.Check(); err != nil {
			return nil, err
		}
		return &outgoing{kind: kind, body: m.Encode()}, nil
	})
	return err
}

// updateProposals follows a move: one of a source is a revision, and one of a target may land its proposals.
func (in *intake) updateProposals(bookmark string, before, after oplog.Target) error {
	if in.direct {
		return nil
	}
	was, is := in.landedOnce(before.State), in.landedOnce(after.State)
	return in.reviewing().Moved(bookmark, standingMove(after), func(head identity.ID) (bool, error) {
		source, err := trust.LoadMove(in, head)
		if err != nil {
			return false, err
		}
		if lacks, err := in.lacksWork(is, source.State); lacks || err != nil {
			return false, err
		}
		return in.lacksWork(was, source.State)
	})
}

// withFolded returns a state's changes, and those that its folds replaced.
func (k *work) withFolded(state history.StateID) (*bitset.BitSet, error) {
	members, err := k.Members(state)
	if err != nil {
		return nil, err
	}
	return k.withSources(members)
}

func (k *work) landedOnce(state history.StateID) func() (*bitset.BitSet, error) {
	return sync.OnceValues(func() (*bitset.BitSet, error) { return k.withFolded(state) })
}

// lacksWork reports whether a source has more than has landed, however either side has folded or settled it.
func (k *work) lacksWork(landedSet func() (*bitset.BitSet, error), source history.StateID) (bool, error) {
	landed, err := landedSet()
	if err != nil {
		return false, err
	}
	members, err := k.Members(source)
	if err != nil {
		return false, err
	}
	for _, n := range slices.Backward(history.NumbersIn(members.Difference(landed))) {
		claim, err := k.claimOf(n)
		if err != nil {
			return false, err
		}
		for root := range claim.roots {
			if landed.Test(uint(root)) {
				continue
			}
			if c, err := k.Change(root); err != nil || !c.SettlesOnly() {
				return true, err
			}
		}
	}
	return false, nil
}

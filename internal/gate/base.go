package gate

import (
	"cmp"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A new bookmark or tag has most of its changes in common with the first bookmark. Its move names
// one of that bookmark's as its base, and so lists, and has judged, only the difference.

// ChooseBase returns the base for the move of a bookmark that has no changes yet, or zero.
func (j *Judge) ChooseBase(bookmark string, previous identity.ID, state history.StateID) (identity.ID, error) {
	before, err := trust.LoadMove(j, previous)
	if err != nil || before.State != (history.StateID{}) {
		return identity.ID{}, err
	}
	return j.bestBase(bookmark, before.State, state)
}

// bestBase returns the base that leaves a move the least to list, or zero if none may serve.
func (j *Judge) bestBase(bookmark string, from, state history.StateID) (best identity.ID, err error) {
	if !j.era().rules.MayInherit(bookmark, j.baseFacts(best, from)) {
		return best, nil
	}
	wanted, err := j.Members(state)
	if err != nil {
		return best, err
	}
	landed, err := j.landedChanges()
	if err != nil {
		return best, err
	}
	id, err := j.latestBase()
	for least := wanted.Count(); id != (identity.ID{}) && err == nil; {
		stored, err := trust.LoadMove(j, id)
		if err != nil {
			return best, err
		}
		members, err := j.Members(stored.State)
		if err != nil {
			return best, err
		}
		if listed := members.SymmetricDifferenceCardinality(wanted); listed < least && landed.IsSuperSet(members.Intersection(wanted)) {
			best, least = id, listed
		} else if best != (identity.ID{}) {
			break
		}
		if shared := members.IntersectionCardinality(wanted); shared == 0 || shared == members.Count() {
			break
		}
		move, err := policy.ParseMove(stored.Envelope.Body)
		if err != nil || stored.Envelope.ID(policy.MoveDomain) != id {
			return best, errkind.New(change.ErrInvalid, "move %s is not what it claims to be: `oxy verify` says more", id.Short())
		}
		id = move.Previous
	}
	return best, err
}

// latestBase returns the first bookmark's last move that every remote has. A later one may yet be signed again.
func (j *Judge) latestBase() (identity.ID, error) {
	if j.remote != nil {
		head, err := tracking.HeadIn(j, *j.remote, j.Meta.Trunk)
		return head.Move, err
	}
	trunk, err := work.LoadTarget(j, j.Meta.Trunk)
	if trunk == nil {
		return identity.ID{}, err
	}
	id := trunk.Move
	remotes, err := tracking.Remotes(j.Attempt)
	for i := 0; i < len(remotes) && err == nil; i++ {
		id, _, err = tracking.Unpushed(j.Attempt, remotes[i].Ledger, id)
	}
	return id, err
}

// landedChanges returns those that signed moves have put on the first bookmark, and have not taken off.
func (j *Judge) landedChanges() (*bitset.BitSet, error) {
	if j.remote != nil {
		return tracking.LandedIn(j.Attempt, *j.remote)
	}
	trunk, err := work.LoadTarget(j, j.Meta.Trunk)
	if err != nil {
		return nil, err
	}
	move, err := trust.LoadMove(j, cmp.Or(trunk, &oplog.Target{}).Move)
	if err != nil {
		return nil, err
	}
	return j.Members(move.State)
}

func (j *Judge) baseFacts(id identity.ID, from history.StateID) policy.Base {
	return policy.Base{Move: id, Bookmark: j.Meta.Trunk, Replaces: from != history.StateID{}, Earlier: j.Trust.Before(j.era().rules)}
}

// BaseState returns the state of a move that may serve as a base: one of the first bookmark, which a ledger's judge must find in that ledger.
func (j *Judge) BaseState(id identity.ID) (state history.StateID, err error) {
	stored, err := trust.FindMove(j, id)
	if err != nil {
		return state, err
	}
	if j.remote != nil {
		if held, err := j.Get(store.Objects, j.remote.Key(tracking.MoveTable, id[:])); err != nil {
			return state, err
		} else if held == nil {
			stored = nil
		}
	}
	if stored != nil {
		if move, err := policy.ParseMove(stored.Envelope.Body); err == nil && move.Bookmark == j.Meta.Trunk {
			return stored.State, nil
		}
	}
	return state, errkind.New(change.ErrInvalid, "a move builds on %s, which is no known move of %q", id.Short(), j.Meta.Trunk)
}

// CheckStillLanded keeps an old base from bringing back, unjudged, what has since been taken off the first bookmark.
func (p *Motion) CheckStillLanded() error {
	if p.Move.Base == (identity.ID{}) {
		return nil
	}
	inherited, err := p.Members(p.State)
	if err != nil {
		return err
	}
	landed, err := p.landedChanges()
	if err != nil {
		return err
	}
	if p.remote == nil {
		// A cosigner may have fetched the base, and not pulled it.
		remotes, err := tracking.Remotes(p.Attempt)
		if err != nil {
			return err
		}
		for _, r := range remotes {
			theirs, err := tracking.LandedIn(p.Attempt, r.Ledger)
			if err != nil {
				return err
			}
			landed.InPlaceUnion(theirs)
		}
	}
	if !landed.IsSuperSet(inherited.Difference(history.SetOf(p.added))) {
		return errkind.New(change.ErrInvalid, "the move of %q inherits changes that %q no longer has", p.Move.Bookmark, p.Meta.Trunk)
	}
	return nil
}

// Rebased returns a later move on a base, if it adds doubted changes and has fewer of them that way. An agent
// can then take in what has landed, although it can accept nothing.
func (p *Motion) Rebased(from history.StateID) (*Motion, error) {
	if p.Move.Base != (identity.ID{}) || p.doubts() == 0 {
		return p, nil
	}
	base, err := p.bestBase(p.Move.Bookmark, from, p.State)
	if base == (identity.ID{}) || err != nil {
		return p, err
	}
	other, err := p.Gather(base, p.Move.Bookmark, p.Move.Previous, p.State)
	if err != nil || other.doubts() >= p.doubts() {
		return p, err
	}
	return other, nil
}

// doubts counts the added changes that are late or revoked.
func (p *Motion) doubts() (n int) {
	for _, c := range p.Facts.Changes {
		if Doubted(c.Status) {
			n++
		}
	}
	return n
}

// AcceptLanded accepts the doubted changes that have landed already.
func (p *Motion) AcceptLanded() error {
	if p.doubts() == 0 {
		return nil
	}
	landed, err := p.landedChanges()
	if err != nil {
		return err
	}
	for i, c := range p.Facts.Changes {
		if Doubted(c.Status) && landed.Test(uint(p.added[i])) {
			p.Move.Accepted = append(p.Move.Accepted, c.ID)
		}
	}
	return nil
}

// Gained returns all that the bookmark gains, whether it is listed or inherited.
func (p *Motion) Gained() ([]history.Number, error) {
	if p.Move.Base == (identity.ID{}) {
		return p.added, nil
	}
	before, err := trust.LoadMove(p, p.Move.Previous)
	if err != nil {
		return nil, err
	}
	return p.Beyond(p.State, before.State)
}

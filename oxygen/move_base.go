package oxygen

import (
	"cmp"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A new bookmark or tag has most of its changes in common with the first bookmark. Its move names
// one of that bookmark's as its base, and so lists, and has judged, only the difference.

// chooseBase returns the base for the move of a bookmark that has no changes yet, or zero.
func (j *judge) chooseBase(bookmark string, previous identity.ID, state history.StateID) (identity.ID, error) {
	before, err := trust.LoadMove(j, previous)
	if err != nil || before.State != (history.StateID{}) {
		return identity.ID{}, err
	}
	return j.bestBase(bookmark, before.State, state)
}

// bestBase returns the base that leaves a move the least to list, or zero if none may serve.
func (j *judge) bestBase(bookmark string, from, state history.StateID) (best identity.ID, err error) {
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
			return best, errorf(ErrUnverified, "move %s is not what it claims to be: `oxy verify` says more", id.Short())
		}
		id = move.Previous
	}
	return best, err
}

// latestBase returns the first bookmark's last move that every remote has. A later one may yet be signed again.
func (j *judge) latestBase() (identity.ID, error) {
	if j.remote != nil {
		head, err := headIn(j, *j.remote, j.meta.Trunk)
		return head.Move, err
	}
	trunk, err := loadTarget(j, j.meta.Trunk)
	if trunk == nil {
		return identity.ID{}, err
	}
	id := trunk.Move
	remotes, err := j.remotes()
	for i := 0; i < len(remotes) && err == nil; i++ {
		id, _, err = j.unpushed(remotes[i].Ledger, id)
	}
	return id, err
}

// landedChanges returns those that signed moves have put on the first bookmark, and have not taken off.
func (j *judge) landedChanges() (*bitset.BitSet, error) {
	if j.remote != nil {
		return j.landedIn(*j.remote)
	}
	trunk, err := loadTarget(j, j.meta.Trunk)
	if err != nil {
		return nil, err
	}
	move, err := trust.LoadMove(j, cmp.Or(trunk, &oplog.Target{}).Move)
	if err != nil {
		return nil, err
	}
	return j.Members(move.State)
}

func (k *work) landedIn(l trust.Ledger) (*bitset.BitSet, error) {
	head, err := headIn(k, l, k.meta.Trunk)
	if err != nil {
		return nil, err
	}
	return k.Members(head.State)
}

func (j *judge) baseFacts(id identity.ID, from history.StateID) policy.Base {
	return policy.Base{Move: id, Bookmark: j.meta.Trunk, Replaces: from != history.StateID{}, Earlier: j.view.Before(j.era().rules)}
}

// baseState returns the state of a move that may serve as a base: one of the first bookmark, which a ledger's judge must find in that ledger.
func (j *judge) baseState(id identity.ID) (state history.StateID, err error) {
	stored, err := trust.FindMove(j, id)
	if err != nil {
		return state, err
	}
	if j.remote != nil {
		if held, err := j.Get(store.Objects, j.remote.Key(moveTable, id[:])); err != nil {
			return state, err
		} else if held == nil {
			stored = nil
		}
	}
	if stored != nil {
		if move, err := policy.ParseMove(stored.Envelope.Body); err == nil && move.Bookmark == j.meta.Trunk {
			return stored.State, nil
		}
	}
	return state, errorf(ErrUnverified, "a move builds on %s, which is no known move of %q", id.Short(), j.meta.Trunk)
}

// checkStillLanded keeps an old base from bringing back, unjudged, what has since been taken off the first bookmark.
func (p *motion) checkStillLanded() error {
	if p.move.Base == (identity.ID{}) {
		return nil
	}
	inherited, err := p.Members(p.state)
	if err != nil {
		return err
	}
	landed, err := p.landedChanges()
	if err != nil {
		return err
	}
	if p.remote == nil {
		// A cosigner may have fetched the base, and not pulled it.
		remotes, err := p.remotes()
		if err != nil {
			return err
		}
		for _, r := range remotes {
			theirs, err := p.landedIn(r.Ledger)
			if err != nil {
				return err
			}
			landed.InPlaceUnion(theirs)
		}
	}
	if !landed.IsSuperSet(inherited.Difference(history.SetOf(p.added))) {
		return errorf(ErrUnverified, "the move of %q inherits changes that %q no longer has", p.move.Bookmark, p.meta.Trunk)
	}
	return nil
}

// rebased returns a later move on a base, if it adds doubted changes and has fewer of them that way. An agent
// can then take in what has landed, although it can accept nothing.
func (p *motion) rebased(from history.StateID) (*motion, error) {
	if p.move.Base != (identity.ID{}) || p.doubts() == 0 {
		return p, nil
	}
	base, err := p.bestBase(p.move.Bookmark, from, p.state)
	if base == (identity.ID{}) || err != nil {
		return p, err
	}
	other, err := p.gather(base, p.move.Bookmark, p.move.Previous, p.state)
	if err != nil || other.doubts() >= p.doubts() {
		return p, err
	}
	return other, nil
}

// doubts counts the added changes that are late or revoked.
func (p *motion) doubts() (n int) {
	for _, c := range p.facts.Changes {
		if doubted(c.Status) {
			n++
		}
	}
	return n
}

// acceptLanded accepts the doubted changes that have landed already.
func (p *motion) acceptLanded() error {
	if p.doubts() == 0 {
		return nil
	}
	landed, err := p.landedChanges()
	if err != nil {
		return err
	}
	for i, c := range p.facts.Changes {
		if doubted(c.Status) && landed.Test(uint(p.added[i])) {
			p.move.Accepted = append(p.move.Accepted, c.ID)
		}
	}
	return nil
}

// gained returns all that the bookmark gains, whether it is listed or inherited.
func (p *motion) gained() ([]history.Number, error) {
	if p.move.Base == (identity.ID{}) {
		return p.added, nil
	}
	before, err := trust.LoadMove(p, p.move.Previous)
	if err != nil {
		return nil, err
	}
	return p.Beyond(p.state, before.State)
}

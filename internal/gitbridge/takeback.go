package gitbridge

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/trust"
)

// takeBack returns a state with the same files, but without the lands that git's history
// has lost in a step, as in a reset. That work can then land again.
func (a *absorption) takeBack(state history.StateID, s step) (history.StateID, error) {
	commit := s.to
	if len(a.link.Landings) == 0 || commit == a.link.At.Commit {
		return state, nil
	}
	if rewritten, err := a.checkout.Lacks(a.Ctx, commit, a.link.At.Commit); !rewritten {
		return state, err
	}
	lost, move, err := a.lostWork(state, commit)
	if err != nil || lost.None() {
		return state, err
	}
	without, dependants, err := a.Without(state, lost)
	if err != nil {
		return state, err
	}
	// What git did can be recorded again. Another change would be lost.
	built, err := a.Changes(history.NumbersIn(dependants))
	if err != nil || slices.ContainsFunc(built, func(c *history.Change) bool { return !isAbsorbed(c) }) {
		return state, err
	}
	redone, err := recordFilesOf(a.Attempt, state, without, a.signingFor(s))
	if err != nil {
		return state, err
	}
	if same, err := showSame(a.Attempt, redone, state); !same {
		return state, err
	}
	a.move = move
	return redone, nil
}

// lostWork returns the changes of the oldest land that is gone, and of those after it that git does
// not name. The move is the bookmark's before them, so its next one covers the later lands that stay.
func (a *absorption) lostWork(state history.StateID, commit git.ID) (lost *bitset.BitSet, before identity.ID, _ error) {
	messages, err := a.checkout.Messages(a.Ctx, commit, "", mostMessages)
	if err != nil {
		return nil, before, err
	}
	lost, since, id := &bitset.BitSet{}, &bitset.BitSet{}, a.move
	for _, landing := range slices.Backward(a.link.Landings) {
		if id == (identity.ID{}) {
			break
		}
		if move, err := trust.LoadMove(a, id); err != nil {
			return nil, before, err
		} else if move.State != landing.State {
			continue
		}
		landed, err := a.Beyond(landing.State, landing.Target.State)
		if err != nil {
			return nil, before, err
		}
		id = landing.Target.Move
		if named, err := a.namedIn(messages, landed); err != nil {
			return nil, before, err
		} else if named {
			continue
		}
		gone, err := a.isGone(landing, since, state)
		if err != nil {
			return nil, before, err
		}
		if since.InPlaceUnion(history.SetOf(landed)); gone {
			lost, before = since.Clone(), id
		}
	}
	return lost, before, nil
}

// isGone reports whether a state lacks a land's work, which the bookmark has shown until now
// but for some later lands. Work that had been reverted stays so.
func (a *absorption) isGone(landing gitLanding, later *bitset.BitSet, state history.StateID) (bool, error) {
	if holds, err := resembles(a.Attempt, landing, state); holds || err != nil {
		return false, err
	}
	before, _, err := a.Without(a.base, later)
	if err != nil {
		return false, err
	}
	return resembles(a.Attempt, landing, before)
}

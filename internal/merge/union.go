package merge

import (
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// Pair describes one union of two states.
type Pair struct {
	Into, From  history.StateID
	Description string
	// TheirsStands says whose change is kept when both states have folded the same work.
	TheirsStands bool
	// Bookmark is where the union is to land, and Move its last signed move, if any. No fold replaces what must stay there.
	Bookmark string
	Move     identity.ID
}

// Onto returns the pair that merges a state into a bookmark.
func Onto(bookmark string, target oplog.Target, from history.StateID, description string) Pair {
	return Pair{Into: target.State, From: from, Description: description, Bookmark: bookmark, Move: target.Move}
}

// Union returns the state with the changes of both, in which what merges as text is settled.
func Union(k *work.Attempt, m Pair) (history.StateID, error) {
	into, from, err := Reconcile(k, m)
	if err != nil {
		return into, err
	}
	missing, err := k.Beyond(from, into)
	if err != nil || len(missing) == 0 && into == m.Into {
		return m.Into, err
	}
	state, err := k.Absorb(into, from, missing)
	if err != nil {
		return state, err
	}
	return Settle(k, state, m.Description)
}

// Settle records a change that settles the edits of a state which met and merge as text, if there are any.
func Settle(k *work.Attempt, state history.StateID, description string) (history.StateID, error) {
	t, err := k.Tree(state)
	if err != nil {
		return state, err
	}
	draft, err := t.Settle()
	if err != nil {
		return state, err
	}
	r, err := k.RecordDraft(state, draft, work.Signing{By: k.Recorder, Message: "Settle edits that met in: " + description})
	return r.State, err
}

// WithRemote returns the union of a bookmark's state and a remote's, which is the remote's own if that has all of it.
func WithRemote(k *work.Attempt, bookmark string, own history.StateID, head oplog.Target, remote string) (history.StateID, error) {
	theirs := head.State
	if ahead, _, err := k.Compare(own, theirs); ahead == 0 || err != nil {
		return theirs, err
	}
	state, err := Union(k, Pair{
		Into: own, From: theirs, Description: "merge " + bookmark + "@" + remote, TheirsStands: true, Bookmark: bookmark, Move: head.Move,
	})
	if err != nil {
		return state, err
	}
	if same, err := k.SameChanges(state, theirs); same || err != nil {
		return theirs, err
	}
	return state, nil
}

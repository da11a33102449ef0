package oxygen

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// signing says how a draft becomes a change.
type signing struct {
	// by is called only if there is something to sign.
	by      func() (actor, error)
	message string
	folds   []change.ID
}

// recorded is a draft's change, or none if the draft was empty, and the state after it.
type recorded struct {
	change *history.Change
	state  history.StateID
	// remarked is what Draft.Check returned.
	remarked []tree.Entry
}

// recordDraft signs a draft that was made on a state, adds it, and checks that
// the result shows exactly what was drafted.
func (k *work) recordDraft(state history.StateID, draft *tree.Draft, s signing) (r recorded, err error) {
	r.state = state
	if len(s.message) > change.MaxMessage {
		return r, errorf(ErrInvalid, "the message has %d bytes, and the limit is %d", len(s.message), change.MaxMessage)
	}
	edits, err := draft.Edits()
	if err != nil || len(edits) == 0 && len(s.folds) == 0 {
		return r, err
	}
	if r.change, err = k.sign(edits, s); err != nil {
		return r, err
	}
	if r.state, err = k.Extend(state, r.change); err != nil {
		return r, err
	}
	after, err := k.Tree(r.state)
	if err == nil {
		r.remarked, err = draft.Check(after)
	}
	return r, err
}

func (k *work) sign(edits []change.Edit, s signing) (*history.Change, error) {
	var by actor
	var err error
	if !k.trial {
		if by, err = s.by(); err != nil {
			return nil, err
		}
	}
	c := &change.Change{Author: by.Person, Time: int64(k.now), Message: s.message, Edits: edits}
	c.Folds = slices.SortedFunc(slices.Values(s.folds), change.ID.Compare)
	envelope := identity.Signed{Signer: by.Key}
	// Making the same file twice in one millisecond would make the same change twice.
	for ; ; c.Time++ {
		if envelope.Body, err = c.Body(); err != nil {
			return nil, errorf(ErrInvalid, "cannot record this: %s", err.Error())
		}
		if known, err := k.Number(change.ID(envelope.ID(change.Domain))); err != nil {
			return nil, err
		} else if known == 0 {
			break
		}
	}
	id := envelope.ID(change.Domain)
	if !k.trial {
		if envelope, id, err = identity.Sign(by.Signer, change.Domain, envelope.Body); err != nil {
			return nil, signingError(err)
		}
	}
	c.Bind(change.ID(id), by.Key)
	from := history.Provenance{Seen: k.now}
	if k.record.isAgent() {
		from.Session = k.record.Name
	}
	return k.Add(c, envelope, from)
}

// mayPoint says whether a bookmark may be made or moved without a signed move.
func (k *work) mayPoint(bookmark string) error {
	if isTag(bookmark) {
		return errTag(bookmark)
	}
	return k.agentMayPoint(bookmark)
}

// agentMayPoint refuses to let an agent move a bookmark without a signed move,
// unless its signature alone would satisfy policy. A person's own bookmarks
// are theirs to move: policy judges them when they land or leave the machine.
func (k *work) agentMayPoint(bookmark string) error {
	if !k.record.isAgent() || k.trial {
		return nil
	}
	agent, err := k.recorder()
	if err != nil {
		return err
	}
	if err := k.mayMove(agent, bookmark); err != nil {
		return err
	}
	view, err := k.present()
	if err != nil {
		return err
	}
	rule, _ := view.Policy.Match(bookmark)
	if rule.Threshold > 1 || !rule.Checks.IsZero() || !rule.AgentWork.IsZero() || !rule.AgentResolutions.IsZero() {
		return errorf(ErrRefused, "policy asks for more than one signature on %q: commit on the agent's own bookmark, and land that", bookmark)
	}
	return nil
}

func (k *work) mayMove(by actor, bookmark string) error {
	view, err := k.present(by.Key)
	if err != nil {
		return err
	}
	return withKind(ErrRefused, view.Policy.MayMove(view.People, by.Key, bookmark, k.now).Err())
}

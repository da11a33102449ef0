package oxygen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// signing says how a draft becomes a change.
type signing struct {
	// by is called only if there is something to sign.
	by      func() (actor, error)
	message string
	folds   []change.ID
	// origin is set for what is absorbed from git. Such a change is dated as soon
	// after since as its key allows, so that every command works out the same ID.
	origin *change.Origin
	since  identity.Time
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
		// Reading needs no keys.
		if by, err = s.by(); err != nil && !k.preview {
			return nil, err
		}
	}
	c := &change.Change{Author: by.Person, Time: int64(k.now), Message: s.message, Edits: edits, Origin: s.origin}
	if s.origin != nil {
		c.Time = int64(min(max(s.since, by.Since, 1), k.now))
	}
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
	if !k.trial && !k.preview {
		if envelope, id, err = identity.Sign(by.Signer, change.Domain, envelope.Body); err != nil {
			return nil, keychain.SigningError(err)
		}
	}
	c.Bind(change.ID(id), by.Key)
	from := history.Provenance{Seen: k.now}
	if k.record.isAgent() || by.Kind == identity.KindAgent {
		from.Session = k.record.Name
	}
	return k.Add(c, envelope, from)
}

// mayPoint says whether a bookmark may be made or moved without a signed move.
// A person's may: policy judges them at their next move. An agent's must be
// its own, or unprotected and one that it could sign for alone.
func (k *work) mayPoint(bookmark string) error {
	if isTag(bookmark) {
		return errTag(bookmark)
	}
	if !k.record.isAgent() || k.trial {
		return nil
	}
	agent, err := k.recorder()
	if err != nil {
		return err
	}
	view, err := k.present(agent.Key)
	if err != nil {
		return err
	}
	own, rules := content.Covers("agents/"+agent.Name, bookmark), *view.Policy
	rule, _ := rules.Match(bookmark)
	if own && rule.Pattern != "" && rule.Delegates == policy.DelegatesRefs {
		// Committing takes only scope changes. Its owner signs the move that pushes the work.
		rule.Delegates = policy.DelegatesAny
		rules.Rules = []policy.Rule{rule}
	}
	if err := withKind(ErrRefused, rules.MayMove(view.People, agent.Key, bookmark, k.now).Err()); err != nil && own {
		return fmt.Errorf(`%w; an agent commits under a rule for "agents/**" that lists its owner, without delegates = "none"`, err)
	} else if err != nil {
		return err
	}
	if rule.Threshold > 1 || !rule.Checks.IsZero() || !rule.AgentWork.IsZero() || !rule.AgentResolutions.IsZero() || !own && (rule.RequireSigned || !rule.Rewrite) {
		return errorf(ErrRefused, "policy protects %q, so an agent changes it only by landing: commit on the agent's own bookmark, and land that", bookmark)
	}
	return nil
}

// mayReverse says whether an operation's effect on a bookmark may be taken
// back. A signed move may, by a key that could still sign it.
func (k *work) mayReverse(effect oplog.BookmarkEffect) error {
	lastMove := func(t *oplog.Target) identity.ID { return cmp.Or(t, &oplog.Target{}).Move }
	if !isTag(effect.Name) && lastMove(effect.Before) == lastMove(effect.After) {
		return k.mayPoint(effect.Name)
	}
	if !k.record.isAgent() {
		return nil
	}
	agent, err := k.principal()
	if err != nil {
		return err
	}
	return k.mayMove(agent, effect.Name)
}

func (k *work) mayMove(by actor, bookmark string) error {
	view, err := k.present(by.Key)
	if err != nil {
		return err
	}
	return withKind(ErrRefused, view.Policy.MayMove(view.People, by.Key, bookmark, k.now).Err())
}

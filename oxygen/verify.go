package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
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
	return query(ctx, w, func(k *work) (v VerifyResult, err error) {
		j, err := k.newJudge()
		if err == nil {
			err = j.loadWhole()
		}
		if err != nil {
			return v, err
		}
		set, err := j.choose(cmp.Or(options.Revset, "all() | folded_from(all())"))
		if err != nil {
			return v, err
		}
		if v.Changes, err = j.verifyChanges(history.NumbersIn(set)); err != nil {
			return v, err
		}
		slices.Reverse(v.Changes)
		if v.Moves, err = j.verifyMoves(); err != nil {
			return v, err
		}
		seals, err := j.seals()
		if err != nil {
			return v, err
		}
		v.Seals = convert(seals, func(s *checkedSeal) VerifiedSeal {
			standing := s.standing(j.view.People)
			return VerifiedSeal{s.id, standing.Status, standing.Member, len(s.Changes), standing.Reason}
		})
		v.OK = v.passes()
		return v, nil
	})
}

func (w *Workspace) verifyGiven(ctx context.Context, options VerifyOptions) (VerifyResult, error) {
	if options.Revset != "" {
		return VerifyResult{}, errRevsetAndChanges()
	}
	return view(ctx, w, func(k *work) (v VerifyResult, err error) {
		k.browsing = true
		j, err := k.newJudge()
		if err != nil {
			return v, err
		}
		numbers, err := k.numbersOf(options.Changes)
		if err != nil {
			return v, err
		}
		if v.Changes, err = j.verifyChanges(numbers); err == nil {
			v.OK, v.Moves, v.Seals = v.passes(), []Move{}, []VerifiedSeal{}
		}
		return v, err
	})
}

func (v VerifyResult) passes() bool {
	return !slices.ContainsFunc(v.Seals, func(s VerifiedSeal) bool { return failing(s.Status) }) &&
		!slices.ContainsFunc(v.Moves, func(m Move) bool { return failing(m.Status) }) &&
		!slices.ContainsFunc(v.Changes, func(c VerifiedChange) bool { return failing(c.Status) })
}

func failing(s identity.Status) bool {
	return s == identity.StatusInvalid || s == identity.StatusUnknown
}

func (j *judge) verifyChanges(numbers []history.Number) ([]VerifiedChange, error) {
	if err := j.check(numbers); err != nil {
		return nil, err
	}
	flags, err := j.flaggedChanges()
	if err != nil {
		return nil, err
	}
	return convert(numbers, func(n history.Number) VerifiedChange {
		v := j.verdicts[n]
		c := VerifiedChange{ID: changeID(v.id), Status: v.Status, Signer: v.act.Key, Reason: v.Reason, Flagged: flags[identity.ID(v.id)]}
		if kind := v.Member.Kind; kind != "" && kind != identity.KindOwner {
			c.Delegation, c.Agent = &v.Member, agentName(trust.Signer{Kind: kind, Label: v.Member.Label})
		}
		return c
	}), nil
}

// A link is a stored move in the chain of its bookmark.
type link struct {
	Move
	stored *trust.Move
	move   policy.Move
	// next is the move that follows it, and rules the policy of its time.
	next  *link
	rules *policy.Revision
}

// generation says which policy and people the move met: the repository's, or those of its ledger.
func (l *link) generation() uint64 {
	if l.stored.Ledger != 0 {
		return l.stored.Era
	}
	return l.stored.Generation
}

func (l *link) refute(reason string) {
	l.Status, l.Reason = identity.StatusInvalid, cmp.Or(l.Reason, reason)
}

// chainHeads returns each bookmark and tag: so many local ones, and then the remotes'.
func (k *work) chainHeads() (heads []remoteHead, local int, err error) {
	names, err := k.allBookmarks()
	if err != nil {
		return nil, 0, err
	}
	remote, err := k.remoteHeads()
	return append(convert(names, func(name string) remoteHead { return remoteHead{name: name, Target: *k.bookmarks[name].After} }), remote...), len(names), err
}

func (j *judge) verifyMoves() ([]Move, error) {
	heads, local, err := j.chainHeads()
	if err != nil {
		return nil, err
	}
	var links []*link
	listed := map[identity.ID]bool{}
	for i, head := range heads {
		// A remote's chain soon joins one that is listed.
		chain, err := j.chain(head.name, head.Target, func(id identity.ID) bool { return i >= local && listed[id] })
		if err != nil {
			return nil, err
		}
		for _, l := range chain {
			links, listed[l.ID] = append(links, l), true
		}
	}
	// A base counts even if it has been undone.
	for _, l := range slices.Clone(links) {
		if listed[l.move.Base] {
			continue
		} else if base, err := trust.FindMove(j, l.move.Base); err != nil {
			return nil, err
		} else if base == nil {
			continue
		}
		chain, err := j.chain(j.meta.Trunk, oplog.Target{Move: l.move.Base}, func(id identity.ID) bool { return listed[id] })
		if err != nil {
			return nil, err
		}
		for _, l := range chain {
			links, listed[l.ID] = append(links, l), true
		}
	}
	sound := slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return l.Reason != "" })
	slices.SortStableFunc(sound, func(a, b *link) int {
		return cmp.Or(cmp.Compare(a.stored.Ledger, b.stored.Ledger), cmp.Compare(a.generation(), b.generation()))
	})
	defer func() { j.ledger = nil }()
	by, past := j, j.view.Past()
	for _, l := range sound {
		// A move that was fetched is judged by what its remote held then.
		if from := l.stored.Ledger; from != 0 && (by.remote == nil || *by.remote != from) {
			if j.ledger, err = from.View(j.Batch); err != nil {
				return nil, err
			}
			if err := j.ledger.Recheck(); err != nil {
				return nil, errorf(ErrUnverified, "an identity or policy of a remote does not verify: %w", err)
			}
			if by, err = j.ledgerJudge(from, j.ledger, nil, func(n history.Number) *verdict { return j.verdicts[n] }); err != nil {
				return nil, err
			}
			past = j.ledger.Past()
		}
		if err := by.replay(l, past); errors.Is(err, ErrUnverified) {
			l.refute(err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	for _, l := range sound {
		if l.next != nil && l.next.rules != nil && l.next.rules.Number < l.rules.Number && j.view.Follows(l.rules) {
			l.next.refute("it was made under an older policy than the move before it")
		}
	}
	return convert(links, func(l *link) Move { return l.Move }), nil
}

// chain returns a bookmark's moves, latest first, as far as they name each other.
func (j *judge) chain(bookmark string, target oplog.Target, known func(identity.ID) bool) (links []*link, err error) {
	var next *link
	// A tag without a move is a finding too.
	for id := target.Move; !known(id) && (id != (identity.ID{}) || isTag(bookmark) && next == nil); id = next.move.Previous {
		l, err := j.loadLink(bookmark, target, id)
		if err == nil {
			err = j.countChanges(l)
		}
		if err != nil {
			return nil, err
		}
		l.next, links, next = next, append(links, l), l
	}
	return links, nil
}

// loadLink reads one move in the chain of a bookmark. If that is not what it finds, the chain ends there.
func (k *work) loadLink(bookmark string, target oplog.Target, id identity.ID) (l *link, err error) {
	l = &link{Move: Move{ID: id, Bookmark: bookmark, Signers: []identity.Member{}}}
	if l.stored, err = trust.LoadMove(k, id); err != nil {
		return nil, err
	}
	move, malformed := policy.ParseMove(l.stored.Envelope.Body)
	if malformed != nil || l.stored.Envelope.ID(policy.MoveDomain) != id || move.Bookmark != bookmark {
		l.refute("it is not a signed move of this bookmark")
		return l, nil //nolint:nilerr // it is a finding
	}
	l.move, l.Time, l.Added, l.Removed = move, move.Time, len(move.Added), len(move.Removed)
	if isTag(bookmark) && l.stored.State != target.State {
		l.refute("the tag no longer names what was signed")
	}
	return l, nil
}

// countChanges adds, to those that a move lists, those that it inherits from its base.
func (k *work) countChanges(l *link) error {
	if l.move.Base == (identity.ID{}) {
		return nil
	}
	before, err := trust.LoadMove(k, l.move.Previous)
	if err == nil {
		l.Added, l.Removed, err = k.compare(l.stored.State, before.State)
	}
	return err
}

// replay judges a stored move as it was judged when it arrived. What has
// landed stays landed, whatever has been revoked or ruled since.
func (j *judge) replay(l *link, past *trust.Past) (err error) {
	j.then = &era{}
	defer func() { j.then = nil }()
	if j.then.rules, j.then.people, err = past.In(l.generation()); err != nil {
		return err
	}
	l.rules = j.then.rules
	p, err := j.gather(l.move.Base, l.Bookmark, l.move.Previous, l.stored.State)
	if err != nil {
		return err
	}
	if same, err := p.adopt(l.stored.Envelope); !same {
		return cmp.Or(err, errorf(ErrUnverified, "the changes or files that it led to are not those that were signed"))
	}
	p.facts.Seen, p.facts.Approvals, p.facts.Receipts = l.stored.Seen, l.stored.Evidence.Approvals, l.stored.Evidence.Receipts
	decision, err := p.decide()
	if err = cmp.Or(err, decision.Err()); err != nil {
		return withKind(ErrUnverified, err)
	}
	l.Status, l.Signers = identity.StatusValid, decision.Signers
	for _, signer := range l.Signers {
		if signer.Kind == identity.KindAgent {
			l.Agent = NullString(signer.Label)
		}
	}
	return nil
}

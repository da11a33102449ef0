package gate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Link is a stored move in the chain of its bookmark.
type Link struct {
	ID       identity.ID
	Bookmark string
	Time     identity.Time
	// Added and Removed count changes.
	Added, Removed int
	// Status is empty until the move has been judged or refuted. Reason says why it is not valid.
	Status  identity.Status
	Reason  string
	Signers []identity.Member

	stored *trust.Move
	move   policy.Move
	// next is the move that follows it, and rules the policy of its time.
	next  *Link
	rules *policy.Revision
}

// generation says which policy and people the move met: the repository's, or those of its ledger.
func (l *Link) generation() uint64 {
	if l.stored.Ledger != 0 {
		return l.stored.Era
	}
	return l.stored.Generation
}

func (l *Link) refute(reason string) {
	l.Status, l.Reason = identity.StatusInvalid, cmp.Or(l.Reason, reason)
}

// chainHeads returns each bookmark and tag: so many local ones, and then the remotes'.
func chainHeads(k *work.Attempt) (heads []tracking.Head, local int, err error) {
	names, err := k.AllBookmarks()
	if err != nil {
		return nil, 0, err
	}
	remote, err := tracking.Heads(k)
	return append(lists.Map(names, func(name string) tracking.Head { return tracking.Head{Name: name, Target: *k.Bookmarks[name].After} }), remote...), len(names), err
}

// VerifyMoves judges every bookmark's and tag's chain of moves again.
func (j *Judge) VerifyMoves() ([]*Link, error) {
	heads, local, err := chainHeads(j.Attempt)
	if err != nil {
		return nil, err
	}
	var links []*Link
	listed := map[identity.ID]bool{}
	for i, head := range heads {
		// A remote's chain soon joins one that is listed.
		chain, err := j.chain(head.Name, head.Target, func(id identity.ID) bool { return i >= local && listed[id] })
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
		chain, err := j.chain(j.Meta.Trunk, oplog.Target{Move: l.move.Base}, func(id identity.ID) bool { return listed[id] })
		if err != nil {
			return nil, err
		}
		for _, l := range chain {
			links, listed[l.ID] = append(links, l), true
		}
	}
	sound := slices.DeleteFunc(slices.Clone(links), func(l *Link) bool { return l.Reason != "" })
	slices.SortStableFunc(sound, func(a, b *Link) int {
		return cmp.Or(cmp.Compare(a.stored.Ledger, b.stored.Ledger), cmp.Compare(a.generation(), b.generation()))
	})
	defer func() { j.LedgerView = nil }()
	by, past := j, j.Trust.Past()
	for _, l := range sound {
		// A move that was fetched is judged by what its remote held then.
		if from := l.stored.Ledger; from != 0 && (by.remote == nil || *by.remote != from) {
			if j.LedgerView, err = from.View(j.Batch); err != nil {
				return nil, err
			}
			if err := j.LedgerView.Recheck(); err != nil {
				return nil, errkind.New(change.ErrInvalid, "an identity or policy of a remote does not verify: %w", err)
			}
			if by, err = NewLedgerJudge(j.Attempt, from, j.LedgerView, nil, func(n history.Number) *Verdict { return j.Verdicts[n] }); err != nil {
				return nil, err
			}
			past = j.LedgerView.Past()
		}
		if err := by.replay(l, past); errors.Is(err, change.ErrInvalid) {
			l.refute(err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	for _, l := range sound {
		if l.next != nil && l.next.rules != nil && l.next.rules.Number < l.rules.Number && j.Trust.Follows(l.rules) {
			l.next.refute("it was made under an older policy than the move before it")
		}
	}
	return links, nil
}

// chain returns a bookmark's moves, latest first, as far as they name each other.
func (j *Judge) chain(bookmark string, target oplog.Target, known func(identity.ID) bool) (links []*Link, err error) {
	var next *Link
	// A tag without a move is a finding too.
	for id := target.Move; !known(id) && (id != (identity.ID{}) || work.IsTag(bookmark) && next == nil); id = next.move.Previous {
		l, err := loadLink(j.Attempt, bookmark, target, id)
		if err == nil {
			err = countChanges(j.Attempt, l)
		}
		if err != nil {
			return nil, err
		}
		l.next, links, next = next, append(links, l), l
	}
	return links, nil
}

// loadLink reads one move in the chain of a bookmark. If that is not what it finds, the chain ends there.
func loadLink(k *work.Attempt, bookmark string, target oplog.Target, id identity.ID) (l *Link, err error) {
	l = &Link{ID: id, Bookmark: bookmark, Signers: []identity.Member{}}
	if l.stored, err = trust.LoadMove(k, id); err != nil {
		return nil, err
	}
	move, malformed := policy.ParseMove(l.stored.Envelope.Body)
	if malformed != nil || l.stored.Envelope.ID(policy.MoveDomain) != id || move.Bookmark != bookmark {
		l.refute("it is not a signed move of this bookmark")
		return l, nil //nolint:nilerr // it is a finding
	}
	l.move, l.Time, l.Added, l.Removed = move, move.Time, len(move.Added), len(move.Removed)
	if work.IsTag(bookmark) && l.stored.State != target.State {
		l.refute("the tag no longer names what was signed")
	}
	return l, nil
}

// countChanges adds, to those that a move lists, those that it inherits from its base.
func countChanges(k *work.Attempt, l *Link) error {
	if l.move.Base == (identity.ID{}) {
		return nil
	}
	before, err := trust.LoadMove(k, l.move.Previous)
	if err == nil {
		l.Added, l.Removed, err = k.Compare(l.stored.State, before.State)
	}
	return err
}

// replay judges a stored move as it was judged when it arrived. What has
// landed stays landed, whatever has been revoked or ruled since.
func (j *Judge) replay(l *Link, past *trust.Past) (err error) {
	j.then = &era{}
	defer func() { j.then = nil }()
	if j.then.rules, j.then.people, err = past.In(l.generation()); err != nil {
		return err
	}
	l.rules = j.then.rules
	p, err := j.Gather(l.move.Base, l.Bookmark, l.move.Previous, l.stored.State)
	if err != nil {
		return err
	}
	if same, err := p.Adopt(l.stored.Envelope); !same {
		return cmp.Or(err, errkind.New(change.ErrInvalid, "the changes or files that it led to are not those that were signed"))
	}
	p.Facts.Seen, p.Facts.Approvals, p.Facts.Receipts = l.stored.Seen, l.stored.Evidence.Approvals, l.stored.Evidence.Receipts
	decision, err := p.Decide()
	if err = cmp.Or(err, decision.Err()); err != nil {
		return errkind.With(change.ErrInvalid, err)
	}
	l.Status, l.Signers = identity.StatusValid, decision.Signers
	return nil
}

// LatestMoves merges the bookmarks' chains by time. It reads each only as far as it must for so many moves, or 0 for all.
func LatestMoves(k *work.Attempt, most int) (links []*Link, err error) {
	heads, _, err := chainHeads(k)
	type front struct {
		*Link
		head *tracking.Head
	}
	var fronts []front // the latest is last, and one that is broken later still
	seen := map[identity.ID]bool{}
	enter := func(head *tracking.Head, id identity.ID) error {
		l, err := loadLink(k, head.Name, head.Target, id)
		if seen[id] = true; err == nil {
			at, _ := slices.BinarySearchFunc(fronts, l, func(f front, l *Link) int {
				return cmp.Or(cmp.Compare(f.Status, l.Status), cmp.Compare(f.Time, l.Time), -1)
			})
			fronts = slices.Insert(fronts, at, front{l, head})
		}
		return err
	}
	for i := 0; i < len(heads) && err == nil; i++ {
		// A tag without a move is a finding too.
		if head := &heads[i]; head.Move == (identity.ID{}) && work.IsTag(head.Name) || head.Move != (identity.ID{}) && !seen[head.Move] {
			err = enter(head, head.Move)
		}
	}
	for len(fronts) > 0 && err == nil && (most == 0 || len(links) < most) {
		f := fronts[len(fronts)-1]
		links, fronts = append(links, f.Link), fronts[:len(fronts)-1]
		if id := f.move.Previous; id != (identity.ID{}) && !seen[id] {
			err = enter(f.head, id)
		}
	}
	return links, err
}

// Complete names the signers of a move that has not been judged, and counts its changes.
func Complete(k *work.Attempt, l *Link) error {
	for _, signature := range l.stored.Envelope.Signatures {
		view, err := k.Present(signature.Signer)
		if err != nil {
			return err
		}
		l.Signers = append(l.Signers, view.People.Lookup(signature.Signer)...)
	}
	return countChanges(k, l)
}

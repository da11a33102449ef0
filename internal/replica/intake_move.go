package replica

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// Head returns a bookmark's last move in the ledger.
func (e *Entry) Head(bookmark string) (oplog.Target, error) {
	return tracking.HeadIn(e, e.Remote.Ledger, bookmark)
}

func (in *intake) takeMove(sent *transfer.Move, seen identity.Time, state *history.StateID) error {
	move, err := policy.ParseMove(sent.Envelope.Body)
	if err != nil {
		return errkind.With(change.ErrInvalid, err)
	}
	if in.Kind == vault.KindAgentPush && (sent.Waiting || !strings.HasPrefix(move.Bookmark, work.AgentPrefix)) {
		return in.belied()
	}
	head, err := in.Head(move.Bookmark)
	switch {
	case err != nil:
		return err
	case move.Repo != in.Trust.Policy.Repo:
		return errkind.New(errkind.Refused, "the move of %q was made for another repository", move.Bookmark)
	case move.Previous != head.Move:
		return errkind.New(errkind.Refused, "the move of %q does not follow the bookmark's last", move.Bookmark)
	}
	id := sent.Envelope.ID(policy.MoveDomain)
	stored, err := trust.FindMove(in, id)
	if err != nil {
		return err
	} else if stored != nil {
		state = &stored.State
	}
	j, err := in.newJudge()
	from := head.State
	if err == nil && move.Base != (identity.ID{}) {
		from, err = j.BaseState(move.Base)
	}
	if err != nil {
		return err
	}
	reached, err := in.reach(from, move.Added, move.Removed, state)
	if err != nil {
		return err
	}
	p, err := in.judgeMove(sent, move, reached, seen)
	if err != nil {
		return err
	}
	in.Keep = append(in.Keep, reached)
	judged := trust.Move{Envelope: sent.Envelope, State: reached, Seen: seen, Generation: in.ownGeneration()}
	if sent.Waiting {
		return in.keepWaiting(judged, move, head)
	}
	if stored == nil {
		judged.Ledger, judged.Era = in.Remote.Ledger, in.Trust.Generation()
		judged.Evidence = trust.Evidence{Approvals: p.Facts.Approvals, Receipts: p.Facts.Receipts}.About(p.Candidate())
		trust.SaveMove(in.Batch, &judged)
	}
	if err := in.updateProposals(move.Bookmark, head, oplog.Target{State: reached, Move: id}); err != nil {
		return err
	}
	head = oplog.Target{State: reached, Move: id}
	in.mark(tracking.MoveTable, id[:])
	in.Put(store.Objects, in.Remote.Ledger.Key(tracking.BookmarkTable, []byte(move.Bookmark)), codec.Encode(&head))
	return cmp.Or(in.stopWaiting(move.Bookmark, id), in.takeTag(move.Bookmark, head))
}

// ownGeneration places what arrives now among the repository's own statements.
func (e *Entry) ownGeneration() uint64 {
	if e.adoption != nil {
		return e.adoption.Generation()
	}
	return e.Generation
}

// judgeMove has the ledger's policy decide on a move, as landing and verifying do.
func (in *intake) judgeMove(sent *transfer.Move, move policy.Move, state history.StateID, seen identity.Time) (*gate.Motion, error) {
	j, err := in.newJudge()
	if err != nil {
		return nil, err
	}
	p, err := j.Gather(move.Base, move.Bookmark, move.Previous, state)
	// A direct copy has all of the first bookmark's moves before any other, whatever their order was.
	if err == nil && !in.direct {
		err = p.CheckStillLanded()
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(in.checked, j.Verdicts)
	if same, err := p.Adopt(sent.Envelope); !same {
		return nil, cmp.Or(err, errkind.New(change.ErrInvalid, "the move of %q does not lead to the changes and files that were signed", move.Bookmark))
	}
	// A failure that the ledger holds counts, although the move leaves it out.
	held, err := in.Remote.Ledger.Evidence(in.Batch, move.Bookmark, move.Previous)
	if err != nil {
		return nil, err
	}
	removed := func(s identity.Signed) bool { return in.removal(s.Signer) != 0 }
	p.Facts.Seen = seen
	p.Facts.Approvals = slices.DeleteFunc(slices.Concat(sent.Approvals, held.Approvals), removed)
	p.Facts.Receipts = slices.DeleteFunc(slices.Concat(sent.Receipts, held.Receipts), removed)
	decision, err := p.Decide()
	switch {
	case err != nil:
		return nil, errkind.With(change.ErrInvalid, err)
	case decision.Allowed, sent.Waiting && gate.LacksOnlySignatures(decision) && len(decision.Signers) > 0:
		return p, nil
	}
	return nil, p.Refusal(decision)
}

// takeTag makes a remote's tag the repository's too.
func (in *intake) takeTag(name string, head oplog.Target) error {
	if !work.IsTag(name) {
		return nil
	}
	own, err := work.LoadTarget(in, name)
	if own != nil {
		same, err := in.SameChanges(own.State, head.State)
		if !same {
			in.notice("%s here is not the one in %s, which is %[1]s@%[2]s", name, in.Remote.Name)
		}
		return err
	}
	in.Also = append(in.Also, func(tx *store.Tx) error {
		own, err := work.LoadTarget(tx, name)
		if own == nil {
			tx.Put(store.Bookmarks, []byte(name), codec.Encode(&head))
		}
		return err
	})
	return err
}

func (in *intake) takePointer(p *transfer.Pointer, state *history.StateID) error {
	if err := policy.CheckBookmark(p.Bookmark); err != nil || work.IsTag(p.Bookmark) {
		return errkind.New(change.ErrInvalid, "%q cannot be a bookmark without a signed move", p.Bookmark)
	}
	head, err := in.Head(p.Bookmark)
	if err != nil {
		return err
	}
	reached, err := in.reach(head.State, p.Added, p.Removed, state)
	if err != nil {
		return err
	}
	j, err := in.newJudge()
	if err != nil {
		return err
	}
	added, err := in.Beyond(reached, head.State)
	if err != nil {
		return err
	}
	facts, err := j.ChangeFacts(added, nil)
	if i := slices.IndexFunc(facts, func(c policy.Change) bool { return c.Status == identity.StatusInvalid }); i >= 0 {
		return errkind.New(change.ErrInvalid, "change %s on %q is invalid", facts[i].ID.Short(), p.Bookmark)
	}
	maps.Copy(in.checked, j.Verdicts)
	in.pointers[p.Bookmark], in.Keep = oplog.Target{State: reached, Move: head.Move}, append(in.Keep, reached)
	return err
}

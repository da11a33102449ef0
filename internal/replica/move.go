package replica

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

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

// reach returns the state that a move leads to, and builds it unless it is known.
func (in *intake) reach(from history.StateID, added, removed []identity.ID, known *history.StateID) (history.StateID, error) {
	var sets [2]bitset.BitSet
	for i, ids := range [...][]identity.ID{added, removed} {
		for _, id := range ids {
			n, err := in.numberOf(change.ID(id))
			if err != nil {
				return from, err
			}
			sets[i].Set(uint(n))
		}
	}
	needed, err := in.needs(&sets[0])
	if err != nil {
		return from, err
	} else if known != nil {
		return *known, nil
	}
	target, err := in.Members(from)
	if err != nil {
		return from, err
	}
	target.InPlaceUnion(&sets[0])
	target.InPlaceDifference(&sets[1])
	if from == (history.StateID{}) {
		// A new bookmark has most of its changes in common with the first.
		trunk, err := in.Head(in.Meta.Trunk)
		if from = trunk.State; err != nil {
			return from, err
		}
	}
	return in.build(from, target, needed)
}

// needs returns the carried changes that these lead to, through dependencies and folds, and that no earlier move has needed.
func (in *intake) needs(changes *bitset.BitSet) (*bitset.BitSet, error) {
	// Most moves list all that is left.
	if left := in.carried.Difference(&in.reached); changes.IsSuperSet(left) {
		in.reached.InPlaceUnion(left)
		return left, nil
	}
	needed := &bitset.BitSet{}
	for queue := history.NumbersIn(changes.Intersection(&in.carried)); len(queue) > 0; queue = queue[1:] {
		n := uint(queue[0])
		if !in.carried.Test(n) || in.reached.Test(n) {
			continue
		}
		header, err := in.History.Header(queue[0])
		if err != nil {
			return nil, err
		}
		in.reached.Set(n)
		needed.Set(n)
		queue = append(append(queue, header.Deps...), header.Folds...)
	}
	return needed, nil
}

// build returns a state with exactly these changes, whose log begins as much like another's as it can.
func (in *intake) build(like history.StateID, target, needed *bitset.BitSet) (state history.StateID, err error) {
	have, err := in.Members(like)
	if err != nil {
		return state, err
	}
	state, rest, err := in.Rewind(like, have.Difference(target))
	if err != nil {
		return state, err
	}
	rest = slices.DeleteFunc(rest, func(n history.Number) bool { return !target.Test(uint(n)) })
	order := slices.Concat(rest, history.NumbersIn(target.Difference(have).Union(needed)))
	if have, err = in.Members(state); err != nil {
		return state, err
	}
	var run []history.Number
	flush := func() (err error) {
		state, err = in.house(state, run)
		run = nil
		return err
	}
	for i, n := range order {
		header, err := in.History.Header(n)
		if err == nil && len(header.Folds) > 0 && in.IsNew(n) {
			if err = flush(); err == nil {
				err = in.houseSources(header.Folds)
			}
		}
		if err != nil {
			return state, err
		}
		if !target.Test(uint(n)) || have.Test(uint(n)) {
			continue
		}
		if slices.ContainsFunc(header.Deps, func(dep history.Number) bool { return !have.Test(uint(dep)) }) {
			return state, errkind.New(change.ErrInvalid, "a move leaves change %s without one that it depends on", header.ID.Short())
		}
		have.Set(uint(n))
		// The last run is short, since its changes are the most read.
		if run = append(run, n); len(run) == batchSize(len(order)) || len(order)-i == few || len(header.Folds) > 0 {
			if err := flush(); err != nil {
				return state, err
			}
		}
	}
	err = flush()
	return state, err
}

// house adds changes to a state, which becomes the home of those that have none.
func (in *intake) house(state history.StateID, numbers []history.Number) (history.StateID, error) {
	state, err := in.IncludeMany(state, numbers)
	for _, n := range numbers {
		if _, housed := in.homes[n]; !housed && in.IsNew(n) {
			in.homes[n] = state
		}
	}
	in.Keep = append(in.Keep, state)
	return state, err
}

// Up to few changes get a state each, which is the quickest to show. Many are the quickest to apply
// at once, and as each batch may read a file's whole history, there are at most so many batches.
const few, leastBatch, mostBatches = 64, 8192, 16

func batchSize(changes int) int {
	if changes <= few {
		return 1
	}
	return max(leastBatch, changes/mostBatches+1)
}

// houseSources gives a fold's new sources a state, where blame reads them. It follows the home of their latest dependency.
func (in *intake) houseSources(sources []history.Number) error {
	homeless := func(n history.Number) bool {
		_, housed := in.homes[n]
		return !housed && in.IsNew(n)
	}
	sources = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(sources))), func(n history.Number) bool { return !homeless(n) })
	for batch := range slices.Chunk(sources, batchSize(len(sources))) {
		var deps, folds []history.Number
		if batch = slices.DeleteFunc(batch, func(n history.Number) bool { return !homeless(n) }); len(batch) == 0 {
			continue
		}
		for _, n := range batch {
			header, err := in.History.Header(n)
			if err != nil {
				return err
			}
			deps, folds = append(deps, header.Deps...), append(folds, header.Folds...)
		}
		deps = work.Without(deps, history.SetOf(batch))
		for _, first := range [...][]history.Number{deps, folds} {
			if err := in.houseSources(first); err != nil {
				return err
			}
		}
		var base history.StateID
		if len(deps) > 0 {
			latest := slices.Max(deps)
			dep, err := in.History.Header(latest)
			if base = cmp.Or(in.homes[latest], dep.Birth); err != nil {
				return err
			}
		}
		have, err := in.Members(base)
		if err != nil {
			return err
		}
		closure, _, err := in.Closure(batch, have)
		if err == nil {
			_, err = in.house(base, closure)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package replica

import (
	"cmp"
	"errors"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// A parcel is what a ledger lacks. Each part goes through an intake as it is packed.
type parcel struct {
	*intake
	push  *push
	lines []*line

	blobs   []packedBlob
	changes []packedChange
	steps   []*transfer.Step
}

// A refusable is a statement, by its hash, or the unpushed moves of a bookmark.
type refusable struct {
	statement identity.ID
	bookmark  string
}

// offer packs a step that the push can do without. If the ledger refuses it, packing begins again, and leaves it out.
func (p *parcel) offer(what string, s *transfer.Step, state *history.StateID) error {
	key := refusable{statement: codec.Sum("oxy/step/v1", codec.Encode(s))}
	if p.push.refused[key] {
		return nil
	}
	err := p.add(s, state)
	if !voids(err) {
		return err
	}
	p.push.refused[key] = true
	p.push.Notice("%s was not pushed: %v", what, err)
	return history.ErrStale
}

func (p *parcel) add(s *transfer.Step, state *history.StateID) error {
	if state != nil {
		if err := p.carry(s, *state); err != nil {
			return err
		}
	}
	p.steps = append(p.steps, s)
	return p.step(s, state)
}

func (p *parcel) fill() error {
	for _, name := range p.push.names {
		l, err := p.newLine(name)
		if p.lines = append(p.lines, l); err != nil {
			return err
		}
	}
	parts := []func() error{p.addSeals, p.addWitnesses, p.addHistory, p.addLines, p.addWaitingPolicy, p.addWaitingMoves}
	switch p.Kind {
	case vault.KindSettings:
		parts = []func() error{p.addHistory}
	case vault.KindAgentPush:
		parts = []func() error{p.addHistory, p.addLines}
	}
	for _, part := range parts {
		if err := part(); err != nil {
			return err
		}
	}
	err := p.finish()
	if bad, ok := errors.AsType[sealError](err); ok {
		p.push.refused[refusable{statement: bad.id}] = true
		p.push.Notice("a seal was not pushed: %v", err)
		return history.ErrStale
	}
	if p.vouches() {
		p.Remote.Clock = p.header.Time
	}
	return err
}

// addHistory packs identity records, policies and the moves that are signed already, in the order in which they
// came, so that each move meets the policy and the people that it was made under.
func (p *parcel) addHistory() error {
	type entry struct {
		generation uint64
		add        func() error
	}
	var entries []entry
	if p.Kind != vault.KindAgentPush {
		own, err := p.Present()
		if err != nil {
			return err
		}
		statements, err := own.Beyond(p.Batch, p.Trust)
		if err != nil {
			return err
		}
		if !own.Follows(p.Trust.Policy) {
			p.push.Notice("the policy here is not that of %s, whose own judges this push", p.Remote.Name)
		}
		for _, s := range statements {
			what, step := "an identity record", &transfer.Step{Records: s.Records}
			if s.Policy != nil {
				what, step = "a policy", &transfer.Step{Policy: &transfer.Policy{Envelope: *s.Policy}, Seen: s.Seen}
			}
			entries = append(entries, entry{s.Generation, func() error { return p.offer(what, step, nil) }})
		}
	}
	for _, l := range p.lines {
		var generation uint64
		for _, m := range l.signed {
			generation = max(generation, m.Generation)
			entries = append(entries, entry{generation, func() error { return p.addSigned(l, m) }})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.generation, b.generation) })
	for _, e := range entries {
		if err := e.add(); err != nil {
			return err
		}
	}
	return nil
}

// addSeals packs those that cover a change which the ledger has, or is to get.
func (p *parcel) addSeals() error {
	ids, err := p.Remote.Ledger.SealsBeyond(p.Batch)
	if err != nil || len(ids) == 0 {
		return err
	}
	heads, err := tracking.HeadsIn(p.Attempt, p.Remote.Ledger)
	if err != nil {
		return err
	}
	shared := &bitset.BitSet{}
	states := lists.Map(heads, func(h tracking.Head) history.StateID { return h.State })
	for _, l := range p.lines {
		if l.own != nil && !p.push.Delete {
			states = append(states, l.own.State)
		}
	}
	for _, state := range states {
		members, err := p.Members(state)
		if err != nil {
			return err
		}
		shared.InPlaceUnion(members)
	}
	for _, id := range ids {
		s, err := trust.FindSeal(p, id)
		if err == nil && !p.push.refused[refusable{statement: id}] && shared.IntersectionCardinality(history.SetOf(s.Numbers)) > 0 {
			err = p.add(&transfer.Step{Seal: &s.Envelope, Seen: s.Seen}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addWitnesses vouches for the changes that agents pushed themselves, and that were seen here in time.
func (p *parcel) addWitnesses() error {
	ids, err := p.idsIn(tracking.HearsayTable)
	if err != nil || !p.vouches() {
		return err
	}
	for _, id := range ids {
		n, err := p.numberOf(change.ID(id))
		if err != nil {
			return err
		}
		h, err := p.History.Header(n)
		act := identity.Act{Key: h.Signer, Author: h.Author, Scope: identity.ScopeChanges, Time: h.Time, Seen: h.Seen}
		if err == nil && p.Trust.People.Judge(act).Status != identity.StatusLate {
			err = p.add(&transfer.Step{Witnessed: id, Seen: h.Seen}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addsTo reports whether an envelope has a signature that the ledger's lacks, or is a later proposal than that.
func addsTo(held, own identity.Cosigned, later bool) bool {
	if !slices.Equal(held.Body, own.Body) {
		return later
	}
	return len(withSignatures(held, own).Signatures) > len(held.Signatures)
}

func (p *parcel) addWaitingPolicy() error {
	own, revision, err := gate.WaitingPolicy(p.Attempt, p.Trust.Policy)
	if revision == nil || err != nil {
		return err
	}
	held, err := p.waitingOn("")
	if err != nil {
		return err
	}
	theirs, malformed := policy.ParseRevision(held.Body)
	if !addsTo(held, own, malformed != nil || theirs.Previous != revision.Previous || theirs.Time < revision.Time) {
		return nil
	}
	return p.offer("the policy that waits", &transfer.Step{Policy: &transfer.Policy{Envelope: own, Waiting: true}}, nil)
}

// addWaitingMoves packs all that has been signed for the next move of any bookmark.
func (p *parcel) addWaitingMoves() error {
	names, err := p.AllBookmarks()
	if err != nil {
		return err
	}
	names = append(slices.DeleteFunc(names, func(name string) bool { return work.IsTag(name) || work.IsAgentBookmark(name) }), p.push.names...)
	err = p.View(func(tx *store.Tx) error {
		return tx.Keys(store.Objects, trust.WaitingMoveKey(""), nil, func(key []byte) error {
			names = append(names, string(key[1:]))
			return nil
		})
	})
	for _, name := range lists.Set(names) {
		if err == nil {
			err = p.addNext(name)
		}
	}
	return err
}

func (p *parcel) addNext(bookmark string) error {
	head, err := p.Head(bookmark)
	if err != nil {
		return err
	}
	evidence, err := trust.LoadEvidence(p.Batch, bookmark, head.Move)
	if err != nil {
		return err
	}
	for _, envelope := range evidence.Approvals {
		err = cmp.Or(err, p.addEvidence(envelope, policy.ApprovalDomain, &transfer.Step{Approval: &envelope}))
	}
	for _, envelope := range evidence.Receipts {
		err = cmp.Or(err, p.addEvidence(envelope, policy.ReceiptDomain, &transfer.Step{Receipt: &envelope}))
	}
	if err != nil {
		return err
	}
	own, move, err := gate.StoredWaiting(p.Attempt, bookmark)
	if own == nil || move.Previous != head.Move || move.Policy != p.Trust.Policy.ID {
		return err
	}
	held, err := p.waitingOn(bookmark)
	if err != nil {
		return err
	}
	theirs, malformed := policy.ParseMove(held.Body)
	if addsTo(held, own.Envelope, malformed != nil || theirs.Previous != move.Previous || theirs.Time < move.Time) {
		sent := &transfer.Move{Envelope: own.Envelope, Waiting: true, Approvals: evidence.Approvals, Receipts: evidence.Receipts}
		if err := p.offer("the move that waits on "+bookmark, &transfer.Step{Move: sent, Seen: own.Seen}, &own.State); err != nil {
			return err
		}
	}
	if held, err = p.waitingOn(bookmark); slices.Equal(held.Body, own.Envelope.Body) {
		i := slices.IndexFunc(p.lines, func(l *line) bool { return l.Name == bookmark })
		if i < 0 {
			i, p.lines = len(p.lines), append(p.lines, &line{SentBookmark: SentBookmark{Name: bookmark, Move: head.Move}})
		}
		p.lines[i].Waiting = true
	}
	return err
}

func (p *parcel) addEvidence(envelope identity.Signed, domain string, s *transfer.Step) error {
	claim, err := trust.ParseClaim(envelope, domain)
	if err != nil {
		return nil //nolint:nilerr // what does not parse counts for nothing
	}
	if newer, err := claim.Replaces(p, p.Remote.Ledger.EvidenceKey(claim.Key)); !newer {
		return err
	}
	return p.offer("an approval or receipt", s, nil)
}

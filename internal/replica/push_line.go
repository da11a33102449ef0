package replica

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A line is one bookmark of a push.
type line struct {
	SentBookmark
	// own is the bookmark here, or nil. before and head are the ledger's, before the push and as packed.
	own          *oplog.Target
	before, head oplog.Target
	// base is the last of its moves that the ledger has, and unpushed are those since, oldest first.
	base     identity.ID
	unpushed []*trust.Move
	// signed are those of them that go as they are. The others are signed again, as one.
	signed []*trust.Move
}

func (p *parcel) newLine(name string) (l *line, err error) {
	l = &line{SentBookmark: SentBookmark{Name: name}}
	if l.before, err = p.Head(name); err != nil {
		return l, err
	}
	if (p.push.Delete || p.push.Replace) && l.before.Move != p.push.fetched[name] {
		return l, errkind.New(errkind.Blocked, "%s has moved in %s since the last fetch, so nothing was pushed: look at %[1]s@%[2]s, and then try again", name, p.Remote.Name)
	}
	if l.own, err = p.LoadBookmark(p, name); err != nil || l.own == nil || p.push.Delete {
		return l, err
	}
	l.base, l.unpushed, err = tracking.Unpushed(p.Attempt, p.Remote.Ledger, l.own.Move)
	if l.base == l.before.Move && !p.push.refused[refusable{bookmark: name}] {
		l.signed = l.unpushed
	}
	return l, err
}

func (p *parcel) addSigned(l *line, m *trust.Move) error {
	sent := &transfer.Move{Envelope: m.Envelope, Approvals: m.Evidence.Approvals, Receipts: m.Evidence.Receipts}
	err := p.add(&transfer.Step{Move: sent, Seen: m.Seen}, &m.State)
	if !voids(err) {
		return err
	}
	if p.pointers != nil {
		p.push.Notice("%s is copied without its signed moves: %v", l.Name, err)
	}
	p.push.refused[refusable{bookmark: l.Name}] = true
	return history.ErrStale
}

// addLines takes each bookmark the rest of the way.
func (p *parcel) addLines() (err error) {
	for _, l := range p.lines {
		if l.head, err = p.Head(l.Name); err != nil {
			return err
		}
		if err := p.addLine(l); err != nil {
			return err
		}
		if l.head, err = p.Head(l.Name); err != nil {
			return err
		}
		l.Move = l.head.Move
		if l.Added, l.Removed, err = p.Compare(l.head.State, l.before.State); err != nil {
			return err
		}
	}
	return nil
}

func (p *parcel) addLine(l *line) (err error) {
	var state history.StateID
	switch {
	case p.push.Delete && l.head.State == state:
		return errkind.New(errkind.NotFound, "%s has no bookmark %q: `oxy bookmark list --remote` shows those that it has", p.Remote.Name, l.Name)
	case p.push.Delete:
		return p.addMove(l, state)
	case l.own == nil:
		return nil
	case p.pointers != nil:
		return p.addPointer(l)
	}
	state = l.own.State
	diverged := l.base != l.before.Move && !p.push.Replace
	if diverged && work.IsTag(l.Name) {
		if same, err := p.SameChanges(state, l.head.State); same || err != nil {
			return err
		}
		return errkind.New(errkind.Exists, "%s has another %s, and a tag never moves: choose another name", p.Remote.Name, l.Name)
	} else if diverged {
		if state, err = merge.WithRemote(p.Attempt, l.Name, state, l.head, p.Remote.Name); err != nil {
			return err
		}
	}
	same, err := p.SameChanges(state, l.head.State)
	if err != nil {
		return err
	}
	gained, _, err := p.Compare(state, l.own.State)
	if same || err != nil {
		l.Behind = gained
		return err
	}
	l.Merged = gained
	if err := p.checkMergeable(l, state); err != nil {
		return err
	}
	return p.addMove(l, state)
}

func (p *parcel) checkMergeable(l *line, state history.StateID) error {
	if l.Merged > 0 && l.base == (identity.ID{}) && work.IsAgentBookmark(l.Name) {
		return errkind.New(errkind.Blocked, "%s in %s is the work of another session: to keep both, run `oxy bookmark create %[4]s` and `oxy switch %[4]s` in this session's workspace, and push that; "+
			"or `oxy merge %[1]s@%[2]s` takes it in, and `oxy push --replace %[3]s` drops it", l.Name, p.Remote.Name, shellword.Quote(l.Name), shellword.Quote(l.Name+"-2"))
	}
	// A conflict that is committed here may be shared, unless the bookmark is a protected one.
	if rule, _ := p.Trust.Policy.Match(l.Name); l.Merged == 0 && rule.Rewrite {
		return nil
	}
	conflicts, err := p.ConflictsOf(state)
	switch {
	case err != nil || len(conflicts) == 0:
		return err
	case l.Merged == 0:
		return errkind.New(errkind.Blocked, "%s has a conflict in %q, so nothing was pushed: resolve it first", l.Name, conflicts[0].Path)
	}
	return errkind.New(errkind.Blocked, "%s and %[1]s@%s conflict in %q, so nothing was pushed: `oxy pull`, resolve, and push again", l.Name, p.Remote.Name, conflicts[0].Path)
}

// addMove signs the move from the ledger's head to a state.
func (p *parcel) addMove(l *line, state history.StateID) error {
	next, err := p.proposeFor(l, state)
	if err != nil {
		return err
	}
	by, decision, err := p.weakest(next)
	if err != nil {
		return err
	}
	if !decision.Allowed {
		return p.explain(l, next, by, decision)
	}
	envelope, err := next.Signed.Cosign(by.Signer, policy.MoveDomain)
	if err != nil {
		return keychain.SigningError(err)
	}
	evidence := trust.Evidence{Approvals: next.Facts.Approvals, Receipts: next.Facts.Receipts}.About(next.Candidate())
	s := &transfer.Step{Move: &transfer.Move{Envelope: envelope, Approvals: evidence.Approvals, Receipts: evidence.Receipts}}
	p.steps = append(p.steps, s)
	return p.step(s, &state)
}

func (p *parcel) proposeFor(l *line, state history.StateID) (*gate.Motion, error) {
	if err := p.carryFor(l.Name, state); err != nil {
		return nil, err
	}
	j, err := p.newJudge()
	if err != nil {
		return nil, err
	}
	j.Landing = true
	base, err := j.ChooseBase(l.Name, l.head.Move, state)
	if err != nil {
		return nil, err
	}
	next, err := j.Gather(base, l.Name, l.head.Move, state)
	if err == nil {
		next, err = next.Rebased(l.head.State)
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(p.checked, j.Verdicts)
	if next.Move.Accepted, err = p.acceptedFor(l, next); err != nil {
		return nil, err
	}
	if err := next.AcceptLanded(); err != nil {
		return nil, err
	}
	if next.Signed, err = next.Move.Sign(); err != nil {
		return nil, errkind.With(errkind.Invalid, err)
	}
	evidence, err := trust.LoadEvidence(p.Batch, l.Name, l.head.Move)
	next.Source, next.Facts.Approvals, next.Facts.Receipts = l.Name, evidence.Approvals, evidence.Receipts
	return next, err
}

// acceptedFor returns the doubted changes that the pusher names, or that the moves being replaced accepted.
func (p *parcel) acceptedFor(l *line, next *gate.Motion) ([]identity.ID, error) {
	chosen, err := selection.ChooseOptional(p.Attempt, p.push.Accept)
	if err != nil {
		return nil, err
	}
	ids, err := next.Accepted(chosen, next.Facts.Changes)
	if err != nil {
		return nil, err
	}
	var before []identity.ID
	for _, m := range l.unpushed {
		move, _ := policy.ParseMove(m.Envelope.Body) // unpushed has parsed it
		before = append(before, move.Accepted...)
	}
	for _, c := range next.Facts.Changes {
		if gate.Doubted(c.Status) && slices.Contains(before, c.ID) {
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
}

// weakest returns the first key at hand whose signature would do or, if none would, the decision on the strongest.
func (p *parcel) weakest(next *gate.Motion) (by work.Actor, decision policy.Decision, err error) {
	for _, choose := range [...]func() (work.Actor, error){
		func() (work.Actor, error) { return p.Either(p.EverydayKey, p.OwnerKey, work.AnyScope) },
		func() (work.Actor, error) { return p.Strongest(work.AnyScope) },
	} {
		if by, err = choose(); err == nil {
			decision, err = next.Decide(by.Key)
		}
		if err != nil || decision.Allowed {
			break
		}
	}
	return by, decision, err
}

// explain says what a move lacks. It is no failure if that is only signatures, for which it is waiting already.
func (p *parcel) explain(l *line, next *gate.Motion, by work.Actor, decision policy.Decision) error {
	word := shellword.Quote(l.Name)
	first := ""
	if l.base != l.before.Move {
		first = "`oxy pull`, and then "
	}
	if gate.LacksOnlySignatures(decision) && len(decision.Signers) > 0 {
		waiting, move, err := gate.StoredWaiting(p.Attempt, l.Name)
		if err != nil {
			return err
		}
		if waiting != nil && move.Previous == l.head.Move && move.Policy == p.Trust.Policy.ID {
			if ahead, _, err := p.Compare(next.State, waiting.State); ahead == 0 || err != nil {
				l.own, l.Merged = nil, 0
				return err
			}
		}
		return fmt.Errorf("%w; %s`oxy land %s --into %[3]s` signs a move that waits for the others, and a push then takes it to them", next.Refusal(decision), first, word)
	}
	stale, err := p.staleEvidence(l)
	if err != nil {
		return err
	}
	next.Facts.Approvals, next.Facts.Receipts = append(next.Facts.Approvals, stale.Approvals...), append(next.Facts.Receipts, stale.Receipts...)
	if decision, err = next.Decide(by.Key); err != nil {
		return err
	}
	for _, r := range decision.Requirements {
		switch {
		case r.Met:
		case r.Kind == policy.KindAccepted:
			return fmt.Errorf("%w; `oxy push %s --accept REVSET` does that", next.Refusal(decision), word)
		case r.Kind == policy.KindApprovals || r.Kind == policy.KindReceipt:
			return fmt.Errorf("%w; %s`%s`", next.Refusal(decision), first, next.Command(r))
		}
	}
	return next.Refusal(decision)
}

// staleEvidence returns what was signed for moves that lost to the ledger's latest, so that a refusal can name it.
func (p *parcel) staleEvidence(l *line) (stale trust.Evidence, err error) {
	const recent = 64
	id := l.head.Move
	for i := 0; i < recent && id != (identity.ID{}); i++ {
		stored, err := trust.LoadMove(p, id)
		if err != nil {
			return stale, err
		}
		made, malformed := policy.ParseMove(stored.Envelope.Body)
		evidence, err := trust.LoadEvidence(p.Batch, l.Name, made.Previous)
		if err = cmp.Or(err, malformed); err != nil {
			return stale, err
		}
		unused := func(all, used []identity.Signed) []identity.Signed {
			return slices.DeleteFunc(all, func(s identity.Signed) bool {
				return slices.ContainsFunc(used, func(u identity.Signed) bool { return slices.Equal(u.Body, s.Body) })
			})
		}
		stale.Approvals = append(stale.Approvals, unused(evidence.Approvals, stored.Evidence.Approvals)...)
		stale.Receipts = append(stale.Receipts, unused(evidence.Receipts, stored.Evidence.Receipts)...)
		id = made.Previous
	}
	return stale, nil
}

func (p *parcel) addPointer(l *line) error {
	if work.IsTag(l.Name) {
		return nil
	}
	move, _, err := gate.StateMove(p.Attempt, l.head.State, l.own.State)
	if err != nil {
		return err
	}
	return p.add(&transfer.Step{Pointer: &transfer.Pointer{Bookmark: l.Name, Added: move.Added, Removed: move.Removed}}, &l.own.State)
}

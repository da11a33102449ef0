package oxygen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// A trial is the landing of a proposal, worked out from the ledger alone, so that every member gets the same.
type trial struct {
	*work.Attempt
	proposal *review.Proposal
	reviews  review.State
	view     *trust.View
	rule     policy.Rule

	base, source, merged history.StateID
	conflicts            []Conflict
	// motion is nil if there is a conflict, or nothing to land.
	motion *gate.Motion
}

// tryProposal leaves the work unfit to be saved.
func tryProposal(l *replica.Ledger, k *work.Attempt, p *review.Proposal) (t *trial, err error) {
	t = &trial{Attempt: k, proposal: p, reviews: l.Reviews(k)}
	if t.view, err = l.Remote.Ledger.View(k.Batch); err != nil {
		return nil, err
	}
	k.Trial, k.LedgerView = true, t.view
	t.rule, _ = t.view.Policy.Match(p.Into)
	if t.base, t.source, err = sidesOf(k, p); err != nil {
		return nil, err
	}
	if t.merged, err = merge.Union(k, merge.Onto(p.Into, oplog.Target{State: t.base, Move: p.Base}, t.source, "land "+p.Source)); err != nil {
		return nil, err
	}
	if t.conflicts, err = conflictsAt(k, t.merged); err != nil || len(t.conflicts) > 0 || t.merged == t.base {
		return t, err
	}
	j, err := gate.NewLedgerJudge(k, l.Remote.Ledger, t.view, nil, nil)
	if err != nil {
		return nil, err
	}
	// Whatever the merge itself records, someone whom the rule lists would sign.
	if j.Landing = true; len(t.rule.Keys) > 0 {
		j.Lander = &identity.Member{Person: t.rule.Keys[0]}
	}
	if t.motion, err = j.Gather(identity.ID{}, p.Into, p.Base, t.merged); err != nil {
		return nil, err
	}
	if t.motion.Signed, err = t.motion.Move.Sign(); err != nil {
		return nil, err
	}
	evidence, err := l.Remote.Ledger.Evidence(k.Batch, p.Into, p.Base)
	evidence = evidence.About(t.motion.Candidate())
	t.motion.Facts.Approvals, t.motion.Facts.Receipts = evidence.Approvals, evidence.Receipts
	return t, err
}

// check refuses a proposal that could not land, whatever policy says.
func (t *trial) check() error {
	if p := t.proposal; len(t.conflicts) > 0 {
		return errkind.New(ErrBlocked, "%s would land on %s with a conflict in %q: merge %[2]s into it, resolve, and push", p.Source, p.Into, t.conflicts[0].Path)
	} else if t.motion == nil {
		return errkind.New(ErrBlocked, "%s has nothing to land on %s", p.Source, p.Into)
	}
	return nil
}

func candidateOf(l *replica.Ledger, p *review.Proposal) (policy.Candidate, error) {
	return work.Query(l.Ctx, l.Space, func(k *work.Attempt) (c policy.Candidate, err error) {
		t, err := tryProposal(l, k, p)
		if err == nil {
			err = t.check()
		}
		if err != nil {
			return c, err
		}
		return t.motion.Candidate(), nil
	})
}

func (t *trial) changes() ([]Change, error) {
	landed, err := folding.MembersAndSources(t.Attempt, t.base)
	if err != nil {
		return nil, err
	}
	numbers, err := t.Beyond(t.source, t.base)
	if err != nil {
		return nil, err
	}
	changes, err := t.Changes(slices.DeleteFunc(numbers, func(n history.Number) bool { return landed.Test(uint(n)) }))
	if err != nil {
		return nil, err
	}
	names, err := t.NewNamer(t.source)
	described := make([]Change, len(changes))
	for i := 0; i < len(changes) && err == nil; i++ {
		described[len(changes)-1-i], err = describeChange(t.Attempt, changes[i], names)
	}
	return described, err
}

// detail leaves the changes and the diff out.
func (t *trial) detail(logs bool) (d ProposalDetail, err error) {
	p := t.proposal
	d = ProposalDetail{Proposal: proposalOf(p), Conflicts: t.conflicts, Requirements: []Requirement{}, Objections: []VaultActor{}, Running: []JobLease{}}
	entries, entriesErr := t.reviews.Entries(p)
	d.Description, err = t.reviews.Body(p)
	if err = cmp.Or(err, entriesErr); err != nil {
		return d, err
	}
	d.Timeline = lists.Map(entries, func(e *review.Entry) ProposalEntry {
		return ProposalEntry{e.Action, actorOf(e.By), e.Time, e.Event, e.Revision, e.Text, Path(e.Path), e.Line}
	})
	if d.Approvals, d.Receipts, err = t.evidence(entries, logs); err != nil || p.Status != review.IsOpen {
		return d, err
	}
	for _, e := range review.Objections(p, entries) {
		if slices.Contains(t.rule.Keys, e.By.Person) {
			d.Objections = append(d.Objections, actorOf(e.By))
		}
	}
	if d.Running, err = liveLeases(t.reviews, t.view, p, t.Now); err != nil || t.motion == nil {
		return d, err
	}
	decision, err := t.motion.Decide()
	d.Requirements = forProposal(p, requirementsOf(t.motion, decision))
	d.Ready = gate.LacksOnlySignatures(decision) && len(d.Objections) == 0 && !d.outgrewApproval()
	return d, err
}

// forProposal rewrites the commands that would meet requirements.
func forProposal(p *review.Proposal, requirements []Requirement) []Requirement {
	for i := range requirements {
		switch r := &requirements[i]; {
		case r.Command == "":
		case r.Kind == policy.KindApprovals:
			r.Command = fmt.Sprint("oxy proposal approve ", p.Number)
		case r.Kind == policy.KindReceipt:
			r.Command = "oxy runner run --once --retry"
		case r.Kind == policy.KindThreshold:
			r.Command = fmt.Sprint("oxy proposal land ", p.Number)
		case r.Kind == policy.KindChanges:
			r.Command = fmt.Sprint("oxy proposal land ", p.Number, " --fold")
		case r.Kind == policy.KindAccepted:
			r.Command = fmt.Sprint("oxy proposal land ", p.Number, r.Command[strings.LastIndex(r.Command, " --accept "):])
		}
	}
	return requirements
}

// evidence joins the proposal's own approvals and receipts with those that came by a push.
func (t *trial) evidence(entries []*review.Entry, logs bool) (approvals []ProposalApproval, receipts []ProposalReceipt, err error) {
	approvals, receipts = []ProposalApproval{}, []ProposalReceipt{}
	type slot struct {
		by   identity.KeyID
		name string
	}
	shown, logged := map[slot]bool{}, map[string]bool{}
	own := len(entries)
	for i, e := range slices.Backward(append(slices.Clip(entries), t.pushedEvidence(entries)...)) {
		at := slot{e.Signer, e.Text}
		if e.Action == review.Approved {
			at = slot{by: e.By.Person}
		}
		if e.About == nil || shown[at] {
			continue
		}
		shown[at] = true
		a := ProposalApproval{actorOf(e.By), e.Time, e.Revision, t.standingOf(e)}
		if a.Standing == StandingCurrent || a.Standing == StandingWithdrawn {
			a.Revision = t.proposal.Revision // a push that only folds changes nothing that was signed
		}
		if e.Action == review.Approved {
			approvals = append(approvals, a)
			continue
		}
		var log []byte
		if logs && i < own && !logged[e.Text] {
			logged[e.Text] = true
			if log, err = t.reviews.Log(t.proposal, e.Text); err != nil {
				return nil, nil, err
			}
		}
		receipts = append(receipts, ProposalReceipt{a, e.Text, e.Action == review.Passed, string(log)})
	}
	slices.Reverse(approvals)
	slices.Reverse(receipts)
	return approvals, receipts, nil
}

// pushedEvidence describes, as entries, what the ledger holds for the candidate and no entry tells of.
func (t *trial) pushedEvidence(entries []*review.Entry) (pushed []*review.Entry) {
	if t.motion == nil {
		return nil
	}
	candidate := t.motion.Candidate()
	add := func(key identity.KeyID, at identity.Time, action, name string) {
		told := func(e *review.Entry) bool {
			return e.Signer == key && e.Action == action && *e.About == candidate && (name == "" || e.Text == name)
		}
		if !slices.ContainsFunc(entries, told) {
			by := review.ActorOf(t.view.People, vault.Member{Key: key, Person: t.view.Signer(key).Person})
			pushed = append(pushed, &review.Entry{Action: action, By: by, Time: at, Revision: t.proposal.Revision, Text: name, About: &candidate, Signer: key})
		}
	}
	for _, envelope := range t.motion.Facts.Approvals {
		if a, _ := policy.ParseApproval(envelope.Body); !a.Withdrawn { // About has parsed it
			add(envelope.Signer, a.Time, review.Approved, "")
		}
	}
	for _, envelope := range t.motion.Facts.Receipts {
		if r, _ := policy.ParseReceipt(envelope.Body); r.Passed {
			add(envelope.Signer, r.Time, review.Passed, r.Name)
		} else {
			add(envelope.Signer, r.Time, review.Failed, r.Name)
		}
	}
	return pushed
}

func (t *trial) standingOf(e *review.Entry) ReviewStanding {
	if t.motion == nil || *e.About != t.motion.Candidate() {
		return StandingStale
	}
	if e.Action == review.Approved && slices.ContainsFunc(t.motion.Facts.Approvals, func(s identity.Signed) bool {
		a, _ := policy.ParseApproval(s.Body)
		return s.Signer == e.Signer && a.Withdrawn
	}) {
		return StandingWithdrawn
	}
	key, _ := t.view.People.Member(e.By.Person, e.Signer)
	counts := key.Live(t.Now) && key.Kind == identity.KindOwner
	if e.Action == review.Approved {
		counts = counts && slices.Contains(t.rule.Keys, key.Person)
	} else {
		counts = counts && slices.Contains(t.rule.Runners, key.Person) || review.Runs(t.view.Policy, t.view.People, e.By, t.proposal.Into, t.Now)
	}
	if counts || t.proposal.Status != review.IsOpen {
		return StandingCurrent
	}
	return StandingDiscounted
}

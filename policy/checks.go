package policy

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
)

func (e *evaluation) checkEvidence(needed Checks) {
	if needed.IsZero() {
		return
	}
	candidate := e.move.Candidate(e.facts.Sources)
	if needed.Approvals > 0 {
		e.checkApprovals(candidate, needed.Approvals)
	}
	for _, name := range needed.Receipts {
		e.checkReceipt(candidate, name)
	}
}

func (e *evaluation) checkApprovals(candidate Candidate, needed int) {
	t := tally{people: e.facts.People, listed: e.rule.Keys, seen: e.facts.Seen, standing: ownerKeysOnly}
	type dated struct {
		signer identity.KeyID
		time   identity.Time
	}
	var given []dated
	withdrawn := map[identity.KeyID]identity.Time{}
	for _, envelope := range e.facts.Approvals {
		switch approval, err := ParseApproval(envelope.Body); {
		case err != nil || !t.admits(envelope, ApprovalDomain, approval.Candidate, candidate):
		case approval.Withdrawn:
			withdrawn[envelope.Signer] = max(withdrawn[envelope.Signer], approval.Time)
			t.note(fmt.Sprintf("%s withdrew an approval at %s", envelope.Signer.Short(), approval.Time))
		default:
			given = append(given, dated{envelope.Signer, approval.Time})
		}
	}
	for _, approval := range given {
		if approval.time > withdrawn[approval.signer] {
			t.add(approval.signer, approval.time)
		}
	}
	t.require(&e.Decision, KindApprovals, needed, "approvals", "approve it with their owner key")
}

func (e *evaluation) checkReceipt(candidate Candidate, name string) {
	t := tally{people: e.facts.People, listed: slices.Concat(e.rule.Keys, e.rule.Runners), seen: e.facts.Seen, standing: e.runnerStanding}
	var passes, failures []identity.Time
	for _, envelope := range e.facts.Receipts {
		receipt, err := ParseReceipt(envelope.Body)
		if err != nil || receipt.Name != name || !t.admits(envelope, ReceiptDomain, receipt.Candidate, candidate) {
			continue
		}
		t.counted = nil
		t.add(envelope.Signer, receipt.Time)
		switch {
		case len(t.counted) == 0:
		case receipt.Passed:
			passes = append(passes, receipt.Time)
		default:
			failures = append(failures, receipt.Time)
			t.note(fmt.Sprintf("it failed for %s at %s", envelope.Signer.Short(), receipt.Time))
		}
	}
	// A pass dated in the future would outlast every failure to come.
	stands := func(pass identity.Time) bool {
		return len(failures) == 0 || slices.Max(failures) < pass && pass <= e.facts.Seen
	}
	r := Requirement{Kind: KindReceipt, Receipt: name, Met: slices.ContainsFunc(passes, stands), Reason: fmt.Sprintf("receipt %q passed", name)}
	if !r.Met {
		r.Reason = fmt.Sprintf("no passing receipt %q%s: a listed runner must run it on this tree", name, t.explanation())
	}
	e.add(r)
}

// runnerStanding returns why a member's receipt is of no use here, or "".
func (e *evaluation) runnerStanding(m identity.Member) string {
	runner := m.Key
	if m.Kind == identity.KindOwner {
		runner = m.Person
	}
	outsider := !slices.Contains(e.rule.Keys, m.Person)
	delegate := func(as identity.Introduction) bool { return as.Kind != identity.KindOwner }
	own := func(c Change) bool {
		signed := c.Signer == m.Key || slices.Contains(c.FoldedSigners, m.Key)
		return signed && m.Kind == identity.KindAgent || outsider && (signed || c.Author == m.Person)
	}
	switch {
	case !slices.Contains(e.rule.Runners, runner):
		return fmt.Sprintf("%s (%s) is not a listed runner", describe(m), m.Key.Short())
	case outsider && slices.ContainsFunc(e.facts.People.Introductions(m.Person), delegate):
		// A delegate must not outlive its grant by declaring itself a person.
		return fmt.Sprintf("key %s runs only under its grant as a delegate", m.Person.Short())
	case slices.ContainsFunc(e.facts.Changes, own):
		return fmt.Sprintf("%s cannot vouch for its own work", describe(m))
	}
	return ""
}

// admits reports whether evidence is about the wanted candidate, and well signed.
func (t *tally) admits(envelope identity.Signed, domain string, about, wanted Candidate) bool {
	signer := envelope.Signer.Short()
	switch {
	case about.Repo != wanted.Repo || about.Bookmark != wanted.Bookmark:
	case about != wanted:
		t.note(fmt.Sprintf("the one by %s is stale, since the base, changes or tree differ", signer))
	case envelope.Verify(domain, t.people.PublicKey(envelope.Signer)) != nil:
		t.note(fmt.Sprintf("the one by %s has an unknown key or a bad signature", signer))
	default:
		return true
	}
	return false
}

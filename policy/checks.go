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
	for _, envelope := range e.facts.Approvals {
		approval, err := ParseApproval(envelope.Body)
		if err == nil && t.admits(envelope, ApprovalDomain, approval.Candidate, candidate) {
			t.add(envelope.Signer, approval.Time)
		}
	}
	t.require(&e.Decision, KindApprovals, needed, "approvals", "approve it with their owner key")
}

func (e *evaluation) checkReceipt(candidate Candidate, name string) {
	t := tally{people: e.facts.People, listed: slices.Concat(e.rule.Keys, e.rule.Runners), seen: e.facts.Seen}
	t.standing = func(m identity.Member) string {
		runner := m.Key
		if m.Kind == identity.KindOwner {
			runner = m.Person
		}
		// A delegate must not outlive its grant by declaring itself a person.
		delegated := func(role identity.Member) bool {
			return role.Kind != identity.KindOwner && slices.Contains(t.listed, role.Person)
		}
		switch {
		case !slices.Contains(e.rule.Runners, runner):
			return fmt.Sprintf("%s (%s) is not a listed runner", describe(m), m.Key.Short())
		case m.Kind == identity.KindOwner && slices.ContainsFunc(t.people.Lookup(m.Key), delegated):
			return fmt.Sprintf("key %s runs only under its grant as a delegate", m.Key.Short())
		}
		return ""
	}
	for _, envelope := range e.facts.Receipts {
		receipt, err := ParseReceipt(envelope.Body)
		switch {
		case err != nil || receipt.Name != name || !t.admits(envelope, ReceiptDomain, receipt.Candidate, candidate):
		case receipt.Passed:
			t.add(envelope.Signer, receipt.Time)
		default:
			t.note(fmt.Sprintf("it failed for %s", envelope.Signer.Short()))
		}
	}
	r := Requirement{Kind: KindReceipt, Receipt: name, Met: len(t.counted) > 0, Reason: fmt.Sprintf("receipt %q passed", name)}
	if !r.Met {
		r.Reason = fmt.Sprintf("no passing receipt %q%s: a listed runner must run it on this tree", name, t.explanation())
	}
	e.add(r)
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

package policy_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

func TestDefaultGate(t *testing.T) {
	p := newProject(t)
	p.delegate("owner", "coder", identity.KindAgent, changes)
	p.delegate("owner", "trusted", identity.KindAgent, refs)
	p.delegate("owner", "laptop", identity.KindDevice, changes)
	p.delegate("owner", "sealer", identity.KindDevice, identity.ScopeSeal)
	for bookmark, allowed := range map[string][]string{
		"main":                    {"owner", "trusted"},
		"release/1":               {"owner", "trusted"},
		"topic":                   {"owner", "trusted", "laptop"},
		"agents/coder/1":          {"owner", "trusted", "laptop", "coder"},
		"agents/coder":            {"owner", "trusted", "laptop"},
		"agents/coder2/1":         {"owner", "trusted", "laptop"},
		"agents/coder/../../main": {},
		"":                        {},
	} {
		for _, name := range []string{"owner", "trusted", "laptop", "coder", "sealer", "reviewer", "stranger"} {
			want := slices.Contains(allowed, name)
			assert.Equal(t, want, p.kinds(p.MayMove(p.people, id(name), bookmark, now)) == nil, "%s moves %s", name, bookmark)
			if len(allowed) > 0 {
				move, facts := p.landing(bookmark)
				assert.Equal(t, want, p.unmet(move, facts, name) == nil, "%s signs for %s", name, bookmark)
			}
		}
	}
}

func TestMissingFactsRefuse(t *testing.T) {
	p := newProject(t, policy.Rule{Pattern: "main", Keys: ids("owner"), Threshold: 1})
	move, facts := p.landing("main")
	assert.Equal(t, only(policy.KindThreshold), p.unmet(move, facts))
	assert.Equal(t, only(policy.KindRepo), p.unmet(move, policy.Facts{}, "owner"))
	assert.Equal(t, only(policy.KindThreshold, policy.KindChanges), p.unmet(move, policy.Facts{People: p.people}, "owner"))
	assert.Equal(t, only(policy.KindRule), p.kinds(p.MayMove(p.people, id("owner"), "other", now)))
	assert.Error(t, policy.Decision{}.Err())
	facts.WouldSign = ids("owner")
	assert.Empty(t, p.unmet(move, facts))
}

func TestReplayedAndForeignMoves(t *testing.T) {
	p := newProject(t)
	move, facts := p.landing("main")
	envelope := must(move.Sign(key("owner")))
	again := facts
	again.Previous = envelope.ID(policy.MoveDomain)
	assert.Equal(t, only(policy.KindSequence), p.unmet(move, again, "owner"))

	foreign, outdated, rewriting := move, move, move
	foreign.Repo[0]++
	assert.Equal(t, only(policy.KindRepo), p.unmet(foreign, facts, "owner"))
	outdated.Policy[0]++
	assert.Equal(t, only(policy.KindPolicy), p.unmet(outdated, facts, "owner"))
	rewriting.Removed = []identity.ID{{9}}
	assert.Equal(t, only(policy.KindRewrite), p.unmet(rewriting, facts, "owner"))
	rewriting.Bookmark = "topic"
	assert.Empty(t, p.unmet(rewriting, facts, "owner"))

	for _, forged := range []identity.Cosigned{
		cosign(envelope, policy.RevisionDomain, "owner"),
		{Body: envelope.Body, Signatures: must(rewriting.Sign(key("owner"))).Signatures},
		{Body: envelope.Body, Signatures: []identity.Cosignature{{Signer: id("owner")}}},
	} {
		assert.Equal(t, only(policy.KindSignatures, policy.KindThreshold), p.kinds(must(p.Evaluate(forged, facts))))
	}
}

func TestBackdatedMove(t *testing.T) {
	p := newProject(t)
	p.delegate("owner", "removed", identity.KindAgent, refs)
	p.delegate("owner", "narrowed", identity.KindAgent, refs)
	narrower := identity.Grant{Key: id("narrowed"), Kind: identity.KindAgent, Name: "narrowed", Scope: changes}
	p.edit("owner", identity.Edit{Time: now + 1, Remove: ids("removed"), Grant: []identity.Grant{narrower}})
	for _, name := range []string{"removed", "narrowed"} {
		move, facts := p.landing("main")
		assert.Empty(t, p.unmet(move, facts, name), "seen in time")
		facts.Seen = now + 2
		assert.Equal(t, only(policy.KindThreshold), p.unmet(move, facts, name))
		assert.False(t, p.MayMove(p.people, id(name), "main", now).Allowed)
	}
}

func TestLateWorkDoesNotLandUnasked(t *testing.T) {
	p := newProject(t)
	p.delegate("owner", "trusted", identity.KindAgent, refs)
	for _, status := range []identity.Status{identity.StatusLate, identity.StatusRevoked} {
		move, facts := p.landing("main")
		facts.Changes[0].Status = status
		assert.Equal(t, only(policy.KindAccepted), p.unmet(move, facts, "owner"))
		move.Accepted = move.Added
		assert.Equal(t, only(policy.KindAccepted), p.unmet(move, facts, "trusted"))
		assert.Equal(t, only(policy.KindAccepted), p.unmet(move, facts, "trusted", "reviewer"))
		assert.Empty(t, p.unmet(move, facts, "owner"))
		facts.Changes[0].Status = identity.StatusInvalid
		assert.Equal(t, only(policy.KindChanges), p.unmet(move, facts, "owner"))
	}
}

func TestStrangersChanges(t *testing.T) {
	p := newProject(t,
		policy.Rule{Pattern: "main", Keys: ids("owner"), Threshold: 1, RequireSigned: true},
		policy.Rule{Pattern: "open", Keys: ids("owner"), Threshold: 1, AgentWork: policy.Checks{Approvals: 1}})
	for _, change := range []policy.Change{
		{ID: identity.ID{1}, Author: id("reviewer"), Status: identity.StatusValid},
		{ID: identity.ID{1}, Author: id("owner"), Status: identity.StatusUnknown},
	} {
		move, facts := p.landing("main")
		facts.Changes[0] = change
		assert.Equal(t, only(policy.KindChanges), p.unmet(move, facts, "owner"))
		move.Bookmark = "open"
		assert.Equal(t, only(policy.KindApprovals), p.unmet(move, facts, "owner"))
	}
}

func TestSharedHostCountsOnce(t *testing.T) {
	p := newProject(t, policy.Rule{Pattern: "main", Keys: ids("owner", "reviewer"), Threshold: 2})
	p.delegate("owner", "hub", identity.KindHost, refs)
	p.delegate("reviewer", "hub", identity.KindHost, refs)
	p.delegate("owner", "trusted", identity.KindAgent, refs)
	move, facts := p.landing("main")
	assert.Equal(t, only(policy.KindThreshold), p.unmet(move, facts, "hub"))
	assert.Equal(t, only(policy.KindThreshold), p.unmet(move, facts, "owner", "trusted"))
	assert.Empty(t, p.unmet(move, facts, "hub", "owner"))
	assert.Empty(t, p.unmet(move, facts, "hub", "reviewer"))

	twice := must(move.Sign(key("hub")))
	twice.Signatures = append(twice.Signatures, twice.Signatures...)
	assert.Equal(t, only(policy.KindThreshold), p.kinds(must(p.Evaluate(twice, facts))))
}

func TestWhoseApprovalCounts(t *testing.T) {
	p := newProject(t, policy.Rule{Pattern: "*", Keys: ids("owner", "reviewer"), Threshold: 1, Checks: policy.Checks{Approvals: 2}})
	p.delegate("reviewer", "trusted", identity.KindAgent, refs)
	p.delegate("reviewer", "laptop", identity.KindDevice, refs)
	p.person("fresh")
	move, facts := p.landing("main")
	for _, second := range []string{"fresh", "trusted", "laptop", "stranger", "owner"} {
		facts.Approvals = approve(move, "owner", second)
		assert.Equal(t, only(policy.KindApprovals), p.unmet(move, facts, "owner"), second)
	}
	facts.Approvals = approve(move, "owner", "fresh")
	facts.Approvals[1].Signer = id("reviewer")
	assert.Equal(t, only(policy.KindApprovals), p.unmet(move, facts, "owner"))

	facts.Approvals = approve(move, "owner", "reviewer")
	assert.Empty(t, p.unmet(move, facts, "owner"))
	for _, change := range []func(*policy.Move){
		func(m *policy.Move) { m.Tree[0]++ },
		func(m *policy.Move) { m.Previous[0]++ },
		func(m *policy.Move) { m.Repo[0]++ },
		func(m *policy.Move) { m.Bookmark = "other" },
		func(m *policy.Move) { m.Added = nil },
	} {
		other := move
		change(&other)
		facts.Approvals = approve(other, "owner", "reviewer")
		assert.Equal(t, only(policy.KindApprovals), p.unmet(move, facts, "owner"))
	}
}

func TestAgentResolutionNeedsMoreFoldedOrNot(t *testing.T) {
	p := newProject(t, policy.Rule{
		Pattern: "main", Keys: ids("owner"), Threshold: 1, Runners: ids("ci"),
		AgentResolutions: policy.Checks{Approvals: 1, Receipts: []string{"test"}},
	})
	p.delegate("owner", "ci", identity.KindHost, changes)
	move, facts := p.landing("main")
	facts.Changes[0].Agent = true
	assert.Empty(t, p.unmet(move, facts, "owner"))
	facts.Changes[0].Resolves = true
	assert.Equal(t, only(policy.KindApprovals, policy.KindReceipt), p.unmet(move, facts, "owner"))

	passed := policy.Receipt{Candidate: move.Candidate(nil), Time: now, Name: "test", Passed: true}
	failed, lint := passed, passed
	failed.Passed, failed.Time, lint.Name = false, now-1, "lint"
	facts.Approvals = approve(move, "owner")
	facts.Receipts = []identity.Signed{must(failed.Sign(key("ci"))), must(lint.Sign(key("ci"))), must(passed.Sign(key("owner"))), facts.Approvals[0]}
	assert.Equal(t, only(policy.KindReceipt), p.unmet(move, facts, "owner"))
	facts.Receipts = append(facts.Receipts, must(passed.Sign(key("ci"))))
	assert.Empty(t, p.unmet(move, facts, "owner"))

	facts.Sources, facts.Changes[0].ID, move.Added = move.Added, identity.ID{5}, []identity.ID{{5}}
	assert.Empty(t, p.unmet(move, facts, "owner"), "a fold that keeps the tree keeps the evidence")

	p.load(p.people.Revoke(key("owner"), id("ci"), now))
	p.person("ci")
	assert.Equal(t, only(policy.KindReceipt), p.unmet(move, facts, "owner"), "a revoked runner cannot come back as a person")
}

func TestTagMovesOnce(t *testing.T) {
	p := newProject(t)
	p.delegate("owner", "laptop", identity.KindDevice, changes)
	for _, name := range []string{"v1", "tool/v1"} {
		move, facts := p.landing(policy.TagPrefix + name)
		assert.Equal(t, only(policy.KindThreshold), p.unmet(move, facts, "laptop"))
		assert.Empty(t, p.unmet(move, facts, "owner"))
		facts.Previous = identity.ID{7}
		assert.Equal(t, only(policy.KindSequence, policy.KindTag), p.unmet(move, facts, "owner"))
		move.Previous = facts.Previous
		assert.Equal(t, only(policy.KindTag), p.unmet(move, facts, "owner"))
	}
}

func TestExpiredAgentsBackdatedChangeIsLate(t *testing.T) {
	p := newProject(t)
	p.delegate("owner", "coder", identity.KindAgent, changes)
	p.expire("owner", "coder", now-1)
	move, facts := p.landing("main")
	act := identity.Act{Key: id("coder"), Author: id("owner"), Scope: changes, Time: start, Seen: now}
	facts.Changes[0].Status = p.people.Judge(act).Status
	assert.Equal(t, identity.StatusLate, facts.Changes[0].Status)
	assert.Equal(t, only(policy.KindAccepted), p.unmet(move, facts, "owner"))
}

func TestAWithdrawalCancelsOnlyItsSignersEarlierApprovals(t *testing.T) {
	p := newProject(t, policy.Rule{Pattern: "*", Keys: ids("owner", "reviewer"), Threshold: 1, Checks: policy.Checks{Approvals: 1}})
	move, facts := p.landing("main")
	other := move
	other.Tree[0]++
	withdraw := func(move policy.Move, signer string, at identity.Time) identity.Signed {
		return must(policy.Approval{Candidate: move.Candidate(nil), Time: at, Withdrawn: true}.Sign(key(signer)))
	}
	forged := withdraw(move, "owner", now)
	forged.Signer = id("reviewer")
	for name, c := range map[string]struct {
		withdrawal identity.Signed
		cancels    bool
	}{
		"at the same time":     {withdraw(move, "reviewer", now), true},
		"later":                {withdraw(move, "reviewer", now+1), true},
		"earlier":              {withdraw(move, "reviewer", now-1), false},
		"by another":           {withdraw(move, "owner", now), false},
		"of another candidate": {withdraw(other, "reviewer", now), false},
		"forged":               {forged, false},
	} {
		facts.Approvals = append(approve(move, "reviewer"), c.withdrawal)
		for range 2 {
			assert.Equal(t, c.cancels, len(p.unmet(move, facts, "owner")) > 0, name)
			slices.Reverse(facts.Approvals)
		}
		facts.Approvals = []identity.Signed{c.withdrawal}
		assert.Equal(t, only(policy.KindApprovals), p.unmet(move, facts, "owner"), "a withdrawal is no approval")
	}
}

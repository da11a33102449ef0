package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

func newTestedProject(t *testing.T, runners ...string) *project {
	t.Helper()
	return newProject(t, policy.Rule{
		Pattern: "main", Keys: ids("owner"), Threshold: 1, Runners: ids(runners...),
		Checks: policy.Checks{Receipts: []string{"test"}},
	})
}

// vouches reports whether the runner's pass lets the owner land.
func (p *project) vouches(runner string, changes ...policy.Change) bool {
	move, facts := p.landing("main")
	copy(facts.Changes, changes)
	facts.Receipts = []identity.Signed{receipt(move, runner, start+1, true)}
	return p.unmet(move, facts, "owner") == nil
}

func TestFailureCancelsEarlierPasses(t *testing.T) {
	p := newTestedProject(t, "owner", "reviewer")
	move, facts := p.landing("main")
	pass := receipt(move, "owner", now-2, true)
	for name, test := range map[string]struct {
		receipts []identity.Signed
		lands    bool
	}{
		"failed later":       {[]identity.Signed{receipt(move, "owner", now-1, false), pass}, false},
		"failed at once":     {[]identity.Signed{pass, receipt(move, "owner", now-2, false)}, false},
		"failed elsewhere":   {[]identity.Signed{pass, receipt(move, "reviewer", now-1, false)}, false},
		"postdated pass":     {[]identity.Signed{receipt(move, "owner", now+1, true), receipt(move, "reviewer", now, false)}, false},
		"failed earlier":     {[]identity.Signed{pass, receipt(move, "reviewer", now-3, false)}, true},
		"failed for another": {[]identity.Signed{pass, receipt(move, "maintainer", now-1, false)}, true},
	} {
		facts.Receipts = test.receipts
		assert.Equal(t, test.lands, p.unmet(move, facts, "owner") == nil, name)
	}
}

func TestRunnerEndsWithItsGrant(t *testing.T) {
	for name, end := range map[string]func(*project, string){
		"expired": func(p *project, runner string) { p.expire("owner", runner, now-1) },
		"removed": func(p *project, runner string) { p.edit("owner", identity.Edit{Time: now - 1, Remove: ids(runner)}) },
		"revoked": func(p *project, runner string) { p.load(p.people.Revoke(key("owner"), id(runner), now)) },
	} {
		p := newTestedProject(t, "ci", "spare")
		for _, runner := range []string{"ci", "spare"} {
			p.delegate("owner", runner, identity.KindHost, changes)
			assert.True(t, p.vouches(runner), name)
			end(p, runner)
			assert.False(t, p.vouches(runner), name)
		}
		p.person("ci")
		assert.False(t, p.vouches("ci"), "%s, then a person", name)
		p.delegate("ci", "spare", identity.KindHost, changes)
		assert.False(t, p.vouches("spare"), "%s, then another runner's delegate", name)
		p.rotate("ci", "new", start)
		assert.False(t, p.vouches("new"), "%s, then a person with a new key", name)
	}
}

func TestAgentIsNotItsOwnRunner(t *testing.T) {
	p := newTestedProject(t, "coder", "tester", "owner", "independent")
	p.delegate("owner", "coder", identity.KindAgent, changes)
	p.delegate("owner", "tester", identity.KindAgent, changes)
	p.person("independent")
	work := policy.Change{ID: identity.ID{1}, Author: id("owner"), Signer: id("coder"), Status: identity.StatusValid, Agent: true}
	fold := work
	fold.Signer, fold.FoldedSigners = id("owner"), ids("coder")
	for _, change := range []policy.Change{work, fold} {
		assert.False(t, p.vouches("coder", change))
		assert.True(t, p.vouches("tester", change))
		assert.True(t, p.vouches("owner", change))
		assert.True(t, p.vouches("independent", change))
	}
	work.Author, fold.FoldedSigners = id("independent"), ids("independent")
	assert.False(t, p.vouches("independent", work))
	assert.False(t, p.vouches("independent", fold))
}

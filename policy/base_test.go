package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

func TestMayInherit(t *testing.T) {
	signed := func(names ...string) policy.Rule { return policy.Rule{Keys: ids(names...), RequireSigned: true} }
	lax, one, two := policy.Rule{Keys: ids("owner")}, signed("owner"), signed("owner", "reviewer")
	approved := policy.Checks{Approvals: 1}
	// Each revision is the rule of main, and then that of the new bookmark.
	for name, c := range map[string]struct {
		revisions [][2]policy.Rule
		want      bool
	}{
		"the same rule":            {[][2]policy.Rule{{one, one}}, true},
		"it asks nothing":          {[][2]policy.Rule{{two, lax}}, true},
		"it lists more":            {[][2]policy.Rule{{one, one}, {one, two}}, true},
		"someone left both":        {[][2]policy.Rule{{two, two}, {one, one}}, true},
		"it lists fewer":           {[][2]policy.Rule{{two, one}}, false},
		"it once listed fewer":     {[][2]policy.Rule{{two, one}, {one, one}}, false},
		"someone left only it":     {[][2]policy.Rule{{two, two}, {two, one}}, false},
		"main takes anybody's":     {[][2]policy.Rule{{lax, one}}, false},
		"main once took anybody's": {[][2]policy.Rule{{lax, lax}, {one, one}}, false},
		"approvals":                {[][2]policy.Rule{{one, {Checks: approved}}}, false},
		"receipts":                 {[][2]policy.Rule{{one, {Checks: policy.Checks{Receipts: []string{"test"}}}}}, false},
		"agents' work":             {[][2]policy.Rule{{one, {AgentWork: approved}}}, false},
		"agents' resolutions":      {[][2]policy.Rule{{one, {AgentResolutions: approved}}}, false},
	} {
		var chain []*policy.Revision
		for i, rules := range c.revisions {
			rules[0].Pattern, rules[1].Pattern = "main", "topic"
			r := &policy.Revision{}
			r.Number, r.Rules = uint64(i+1), rules[:]
			chain = append(chain, r)
		}
		last := len(chain) - 1
		assert.Equal(t, c.want, chain[last].MayInherit("topic", policy.Base{Bookmark: "main", Earlier: chain[:last]}), name)
		if last > 0 {
			assert.False(t, chain[last].MayInherit("topic", policy.Base{Bookmark: "main"}), "%s, with the past left out", name)
		}
	}
}

func TestABaseMustBeTheOneThatWasChecked(t *testing.T) {
	p := newProject(t)
	move, facts := p.landing("release/1")
	move.Base, move.Removed = identity.ID{7}, []identity.ID{{9}}
	assert.Equal(t, only(policy.KindBase), p.unmet(move, facts, "owner"))
	facts.Base = policy.Base{Move: move.Base, Bookmark: "topic"}
	assert.Equal(t, only(policy.KindBase), p.unmet(move, facts, "owner"))
	facts.Base.Bookmark = "main"
	assert.Empty(t, p.unmet(move, facts, "owner"))
	facts.Base.Replaces = true
	assert.Equal(t, only(policy.KindBase), p.unmet(move, facts, "owner"))
}

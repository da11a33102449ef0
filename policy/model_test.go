package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

var (
	modelPeople    = []string{"owner", "reviewer", "maintainer"}
	modelDelegates = []string{"coder", "hub", "laptop"}
	modelKinds     = map[string]identity.Kind{"coder": identity.KindAgent, "hub": identity.KindHost, "laptop": identity.KindDevice}
	// helper is a delegate's delegate, and stranger is nobody.
	modelKeys      = slices.Concat(modelPeople, modelDelegates, []string{"helper", "stranger"})
	modelBookmarks = []string{"main", "release/1", "agents/coder/1", "agents/tester/1", "tags/v1"}
	modelMatches   = map[string][]string{
		"**": modelBookmarks, "*": {"main"}, "release/*": {"release/1"}, "agents/*": {},
		"agents/**": {"agents/coder/1", "agents/tester/1"},
	}
)

// A model restates the rules naively, over names instead of keys.
type model struct {
	rules    []policy.Rule
	live     map[[2]string]identity.Scope // by person and key
	bookmark string
	change   policy.Change

	signers, approvers, passers, failers []string
	removes, accepts, movedBefore        bool
}

// canAssign tries every way to give needed people a key of their own.
func canAssign(people []string, keysOf map[string][]string, used []string, needed int) bool {
	if needed == 0 || len(people) == 0 {
		return needed == 0
	}
	return canAssign(people[1:], keysOf, used, needed) || slices.ContainsFunc(keysOf[people[0]], func(k string) bool {
		return !slices.Contains(used, k) && canAssign(people[1:], keysOf, append(slices.Clone(used), k), needed-1)
	})
}

// movers returns the signers that count for each person.
func (m *model) movers(rule policy.Rule) map[string][]string {
	keysOf := map[string][]string{}
	for _, person := range named(rule.Keys) {
		for _, name := range m.signers {
			scope := m.live[[2]string{person, name}]
			own := name != "coder" || strings.HasPrefix(m.bookmark, "agents/coder/")
			if scope != 0 && name == person || scope == refs && rule.Delegates != policy.DelegatesNone ||
				scope == changes && rule.Delegates == policy.DelegatesAny && own {
				keysOf[person] = append(keysOf[person], name)
			}
		}
	}
	return keysOf
}

func (m *model) runs(rule policy.Rule, name string) bool {
	return slices.Contains(rule.Runners, id(name)) && slices.ContainsFunc(named(slices.Concat(rule.Keys, rule.Runners)), func(person string) bool {
		outsider := !slices.Contains(rule.Keys, id(person))
		own := m.change.Signer == id(name) && (name == "coder" || outsider) || outsider && m.change.Author == id(person)
		return m.live[[2]string{person, name}] != 0 && !own
	})
}

func (m *model) unmet() []policy.Kind {
	i := slices.IndexFunc(m.rules, func(r policy.Rule) bool { return slices.Contains(modelMatches[r.Pattern], m.bookmark) })
	if i < 0 {
		return only(policy.KindRule)
	}
	rule, c := m.rules[i], m.change
	people, movers := named(rule.Keys), m.movers(rule)
	listed := slices.Contains(rule.Keys, c.Author) && c.Status != identity.StatusUnknown
	ownerSigned := slices.ContainsFunc(people, func(person string) bool { return slices.Contains(movers[person], person) })
	var work, resolutions policy.Checks
	if c.Agent || !listed {
		work = rule.AgentWork
		if c.Resolves {
			resolutions = rule.AgentResolutions
		}
	}
	var approvals int
	for _, person := range people {
		if slices.Contains(m.approvers, person) && m.live[[2]string{person, person}] != 0 {
			approvals++
		}
	}
	runs := func(name string) bool { return m.runs(rule, name) }
	tested := slices.ContainsFunc(m.passers, runs) && !slices.ContainsFunc(m.failers, runs)

	var unmet []policy.Kind
	for kind, refused := range map[policy.Kind]bool{
		policy.KindTag:       m.bookmark == "tags/v1" && m.movedBefore,
		policy.KindThreshold: !canAssign(people, movers, nil, rule.Threshold),
		policy.KindRewrite:   m.removes && !rule.Rewrite,
		policy.KindChanges:   c.Status == identity.StatusInvalid || rule.RequireSigned && !listed,
		policy.KindAccepted:  (c.Status == identity.StatusLate || c.Status == identity.StatusRevoked) && (!m.accepts || !ownerSigned),
		policy.KindApprovals: approvals < rule.Checks.Approvals+max(work.Approvals, resolutions.Approvals),
		policy.KindReceipt:   len(rule.Checks.Receipts)+len(work.Receipts)+len(resolutions.Receipts) > 0 && !tested,
	} {
		if refused {
			unmet = append(unmet, kind)
		}
	}
	return unmet
}

func named(keys []identity.KeyID) []string {
	return slices.DeleteFunc(slices.Clone(modelKeys), func(name string) bool { return !slices.Contains(keys, id(name)) })
}

func drawNames(t *rapid.T, label string, from []string, least int) []string {
	return rapid.Permutation(from).Draw(t, label)[:rapid.IntRange(least, len(from)).Draw(t, "count")]
}

func drawRule(t *rapid.T) policy.Rule {
	keys := ids(drawNames(t, "keys", modelPeople, 1)...)
	checks := func(approvers int) policy.Checks {
		c := policy.Checks{Approvals: rapid.IntRange(0, approvers).Draw(t, "approvals")}
		if rapid.Bool().Draw(t, "receipt") {
			c.Receipts = []string{"test"}
		}
		return c
	}
	always := checks(len(keys))
	return policy.Rule{
		Pattern: rapid.SampledFrom([]string{"**", "*", "release/*", "agents/*", "agents/**"}).Draw(t, "pattern"),
		Keys:    keys, Threshold: rapid.IntRange(1, len(keys)).Draw(t, "threshold"),
		RequireSigned: rapid.Bool().Draw(t, "signed"), Rewrite: rapid.Bool().Draw(t, "rewrite"),
		Delegates: policy.Delegates(rapid.IntRange(0, 2).Draw(t, "delegates")),
		Checks:    always, AgentWork: checks(len(keys) - always.Approvals), AgentResolutions: checks(len(keys) - always.Approvals),
		Runners: ids(drawNames(t, "runners", slices.Concat(modelPeople, modelDelegates), 1)...),
	}
}

// drawGrants delegates at random, and notes what is still live.
func (m *model) drawGrants(t *rapid.T, p *project) {
	p.person("coder")
	p.delegate("coder", "helper", identity.KindAgent, refs)
	p.load(p.people.Introduce(key("coder"), identity.Introduction{Person: id("owner"), Kind: identity.KindAgent, Name: "coder"}))
	for _, person := range modelPeople {
		m.live[[2]string{person, person}] = refs | identity.ScopeSeal
		for _, name := range modelDelegates {
			scope := rapid.SampledFrom([]identity.Scope{refs, changes, 0, identity.ScopeSeal}).Draw(t, "scope")
			if scope == 0 {
				continue
			}
			p.delegate(person, name, modelKinds[name], scope)
			switch rapid.IntRange(0, 7).Draw(t, "fate") {
			case 5:
				p.edit(person, identity.Edit{Time: now - 1, Remove: ids(name)})
			case 6:
				p.expire(person, name, now)
			case 7:
				p.load(p.people.Revoke(key(person), id(name), now))
			default:
				m.live[[2]string{person, name}] = scope
			}
		}
		if rapid.IntRange(0, 7).Draw(t, "revoked") == 7 {
			p.load(p.people.Revoke(key(person), id(person), now))
			for _, name := range modelKeys {
				delete(m.live, [2]string{person, name})
			}
		}
	}
}

func (m *model) drawMove(t *rapid.T) {
	statuses := []identity.Status{identity.StatusValid, identity.StatusLate, identity.StatusRevoked, identity.StatusUnknown, identity.StatusInvalid}
	m.bookmark = rapid.SampledFrom(modelBookmarks).Draw(t, "bookmark")
	m.change = policy.Change{
		ID: identity.ID{1}, Status: rapid.SampledFrom(statuses).Draw(t, "status"),
		Author: id(rapid.SampledFrom(modelPeople).Draw(t, "author")), Signer: id(rapid.SampledFrom(modelKeys).Draw(t, "signer")),
		Agent: rapid.Bool().Draw(t, "agent"), Resolves: rapid.Bool().Draw(t, "resolves"),
	}
	m.signers, m.approvers = drawNames(t, "signers", modelKeys, 0), drawNames(t, "approvers", modelKeys, 0)
	m.passers, m.failers = drawNames(t, "passers", modelKeys, 0), rapid.SliceOfN(rapid.SampledFrom(modelKeys), 0, 1).Draw(t, "failers")
	m.removes, m.accepts, m.movedBefore = rapid.Bool().Draw(t, "removes"), rapid.Bool().Draw(t, "accepts"), rapid.Bool().Draw(t, "moved")
}

func (m *model) landing(p *project) (policy.Move, policy.Facts) {
	move, facts := p.landing(m.bookmark)
	facts.Changes[0] = m.change
	if m.removes {
		move.Removed = []identity.ID{{9}}
	}
	if m.accepts {
		move.Accepted = move.Added
	}
	if m.movedBefore {
		move.Previous, facts.Previous = identity.ID{8}, identity.ID{8}
	}
	facts.Approvals = approve(move, m.approvers...)
	for _, name := range m.passers {
		facts.Receipts = append(facts.Receipts, receipt(move, name, start+1, true))
	}
	for _, name := range m.failers {
		facts.Receipts = append(facts.Receipts, receipt(move, name, start+2, false))
	}
	return move, facts
}

func TestEvaluateAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := model{rules: rapid.SliceOfN(rapid.Custom(drawRule), 1, 4).Draw(t, "rules"), live: map[[2]string]identity.Scope{}}
		p := newProject(t, m.rules...)
		m.drawGrants(t, p)
		for range 3 {
			m.drawMove(t)
			move, facts := m.landing(p)
			require.ElementsMatch(t, m.unmet(), p.unmet(move, facts, m.signers...))
			facts.WouldSign = ids(m.signers...)
			require.ElementsMatch(t, m.unmet(), p.unmet(move, facts), "dry run")
		}
	})
}

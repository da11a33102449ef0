package policy_test

import (
	"crypto/sha512"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/policy"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

const (
	start identity.Time = 1_800_000_000_000
	now                 = start + 1000

	changes = identity.ScopeChanges
	refs    = identity.ScopeChanges | identity.ScopeRefs
)

var testKeys sync.Map

// key returns the same key for the same name.
func key(name string) identity.Signer {
	k, _ := testKeys.LoadOrStore(name, identity.KeyFromSeed(sha512.Sum512([]byte(name))))
	return k.(identity.Signer)
}

func id(name string) identity.KeyID { return key(name).Public().ID() }

func ids(names ...string) []identity.KeyID {
	var keys []identity.KeyID
	for _, name := range names {
		keys = append(keys, id(name))
	}
	return keys
}

// A project has an owner as its root, and knows a reviewer and a maintainer too.
type project struct {
	*policy.Revision
	t      require.TestingT
	people *identity.Directory
}

func newProject(t require.TestingT, rules ...policy.Rule) *project {
	first := policy.Default(id("owner"), "main")
	if len(rules) > 0 {
		first.Rules = rules
	}
	genesis := must(policy.NewGenesis([32]byte{}, []*identity.PublicKey{key("owner").Public()}, first))
	p := &project{genesis.First, t, identity.NewDirectory(genesis.Repo)}
	for _, name := range []string{"owner", "reviewer", "maintainer"} {
		p.person(name)
	}
	return p
}

func (p *project) load(record identity.Record, err error) {
	require.NoError(p.t, err)
	require.NoError(p.t, p.people.Add(record.Data))
}

func (p *project) edit(owner string, edit identity.Edit) {
	p.load(p.people.Next(id(owner), key(owner), edit))
}

func (p *project) person(name string) {
	p.edit(name, identity.Edit{Time: start, Profile: &identity.Profile{Name: name}})
}

func (p *project) delegate(owner, name string, kind identity.Kind, scope identity.Scope) {
	p.load(p.people.Introduce(key(name), identity.Introduction{Person: id(owner), Kind: kind, Name: name}))
	p.edit(owner, identity.Edit{Time: start, Grant: []identity.Grant{{Key: id(name), Kind: kind, Name: name, Scope: scope}}})
}

func (p *project) expire(owner, name string, at identity.Time) {
	member, _ := p.people.Member(id(owner), id(name))
	member.Expires = at
	p.edit(owner, identity.Edit{Time: start, Grant: []identity.Grant{member.Grant}})
}

func (p *project) rotate(owner, to string, at identity.Time) {
	p.load(p.people.Introduce(key(to), identity.Introduction{Person: id(owner), Kind: identity.KindOwner}))
	p.edit(owner, identity.Edit{Time: at, NewOwner: key(to).Public()})
}

// landing returns a move that adds one valid change of the owner's, and its facts.
func (p *project) landing(bookmark string) (policy.Move, policy.Facts) {
	change := policy.Change{ID: identity.ID{1}, Author: id("owner"), Signer: id("owner"), Status: identity.StatusValid}
	move := policy.Move{Repo: p.Repo, Bookmark: bookmark, Added: []identity.ID{change.ID}, Tree: identity.ID{2}, Policy: p.ID, Time: now}
	return move, policy.Facts{People: p.people, Seen: now, Changes: []policy.Change{change}}
}

func cosign(envelope identity.Cosigned, domain string, signers ...string) identity.Cosigned {
	for _, name := range signers {
		envelope = must(envelope.Cosign(key(name), domain))
	}
	return envelope
}

// unmet evaluates a move, and returns the kinds of its unmet requirements.
func (p *project) unmet(move policy.Move, facts policy.Facts, signers ...string) []policy.Kind {
	return p.kinds(must(p.Evaluate(cosign(must(move.Sign()), policy.MoveDomain, signers...), facts)))
}

func (p *project) kinds(d policy.Decision) []policy.Kind {
	var kinds []policy.Kind
	for _, r := range d.Unmet() {
		require.NotEmpty(p.t, r.Reason)
		kinds = append(kinds, r.Kind)
	}
	require.Equal(p.t, len(kinds) == 0, d.Allowed)
	return kinds
}

func only(kinds ...policy.Kind) []policy.Kind { return kinds }

func approve(move policy.Move, signers ...string) []identity.Signed {
	var approvals []identity.Signed
	for _, name := range signers {
		approvals = append(approvals, must(policy.Approval{Candidate: move.Candidate(nil), Time: now}.Sign(key(name))))
	}
	return approvals
}

func receipt(move policy.Move, runner string, at identity.Time, passed bool) identity.Signed {
	return must(policy.Receipt{Candidate: move.Candidate(nil), Time: at, Name: "test", Passed: passed}.Sign(key(runner)))
}

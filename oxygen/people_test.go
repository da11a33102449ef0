package oxygen_test

import (
	"context"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

// openAs opens a workspace with other keys.
func (f *fixture) openAs(dir string, home identity.Home) *fixture {
	f.t.Helper()
	other := *f
	other.options.Home = home
	other.Repo = must(oxygen.Open(f.ctx, dir, other.options))(f)
	f.t.Cleanup(func() { require.NoError(f.t, other.Close()) })
	return &other
}

// stranger opens the repository with a key directory that is still empty.
func (f *fixture) stranger() *fixture { return f.openAs(f.Dir(), identity.Home(tempDir(f.t))) }

func (f *fixture) exportText(options oxygen.ExportIdentityOptions) []byte {
	f.t.Helper()
	return []byte(must(f.ExportIdentity(f.ctx, options))(f).Text)
}

func (f *fixture) importText(text []byte) oxygen.ImportIdentityResult {
	f.t.Helper()
	return must(f.ImportIdentity(f.ctx, text, oxygen.ImportIdentityOptions{}))(f)
}

// newPerson returns the repository as someone else sees it, whom policy does not list yet.
func (f *fixture) newPerson(name string) *fixture {
	f.t.Helper()
	other := f.stranger()
	f.importText(other.exportText(oxygen.ExportIdentityOptions{Name: name}))
	return other
}

// colleague is newPerson, listed in every rule.
func (f *fixture) colleague() *fixture {
	f.t.Helper()
	other := f.newPerson("Reviewer")
	f.editPolicy(func(p *policy.Policy) {
		for i := range p.Rules {
			p.Rules[i].Keys = append(p.Rules[i].Keys, other.me().ID)
		}
	})
	return other
}

func (f *fixture) me() oxygen.Identity {
	f.t.Helper()
	people := must(f.Identities(f.ctx))(f)
	i := slices.IndexFunc(people, func(i oxygen.Identity) bool { return i.Mine })
	require.NotEqual(f.t, -1, i)
	return people[i]
}

func (f *fixture) ownerKey() identity.Signer {
	return must(f.options.Home.OwnerKey(f.me().OwnerKey, nil))(f)
}

func (f *fixture) nextPolicy(edit func(*policy.Policy)) policy.Policy {
	f.t.Helper()
	next := must(f.Policy(f.ctx))(f).Policy
	edit(&next)
	return next
}

func (f *fixture) editPolicy(edit func(*policy.Policy)) {
	f.t.Helper()
	must(f.SetPolicy(f.ctx, f.nextPolicy(edit), oxygen.SetPolicyOptions{}))(f)
}

// editTrunkRule changes the rule of the first bookmark.
func (f *fixture) editTrunkRule(edit func(*policy.Rule)) {
	f.t.Helper()
	f.editPolicy(func(p *policy.Policy) { edit(&p.Rules[0]) })
}

// worker starts an agent that commits one file of its own name.
func (f *fixture) worker(name string) (*oxygen.Session, oxygen.ChangeID) {
	f.t.Helper()
	a := f.agent(name)
	return a, f.commit(a, files{name: "1\n"})
}

// lacks returns what keeps a source from landing on the first bookmark, and checks that landing is refused.
func (f *fixture) lacks(source string, options oxygen.LandOptions) (kinds []policy.Kind) {
	f.t.Helper()
	result, err := f.Land(f.ctx, source, options)
	require.ErrorIs(f.t, err, oxygen.ErrRefused)
	require.False(f.t, result.Landed)
	return unmet(result.Requirements)
}

func unmet(requirements []oxygen.Requirement) (kinds []policy.Kind) {
	for _, r := range requirements {
		if !r.Met {
			kinds = append(kinds, r.Kind)
		}
	}
	return kinds
}

func (f *fixture) verification() oxygen.VerifyResult {
	f.t.Helper()
	return must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f)
}

func (f *fixture) standing(id oxygen.ChangeID) identity.Status {
	f.t.Helper()
	return must(f.Verify(f.ctx, oxygen.VerifyOptions{Revset: string(id)}))(f).Changes[0].Status
}

func (f *fixture) approve(source string) {
	f.t.Helper()
	must(f.Approve(f.ctx, source, oxygen.ApproveOptions{}))(f)
}

func (f *fixture) receipt(source string, passes bool) {
	f.t.Helper()
	check := func(context.Context, string) (bool, error) { return passes, nil }
	must(f.SignReceipt(f.ctx, "tests", source, check, oxygen.ReceiptOptions{}))(f)
}

func (f *fixture) collect() { must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f) }

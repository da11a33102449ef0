package oxygen_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

func TestPolicyNeedsItsRootThreshold(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	reviewer := f.colleague()
	stricter := func(p *policy.Policy) { p.Rules[0].Threshold = 2 }
	require.ErrorIs(t, errOf(reviewer.SetPolicy(f.ctx, f.nextPolicy(stricter), oxygen.SetPolicyOptions{})), oxygen.ErrRefused)
	f.worker("a")
	f.land("a")
	f.editPolicy(func(p *policy.Policy) { p.Roots, p.RootThreshold = p.Rules[0].Keys, 2 })
	require.ErrorIs(t, errOf(f.Undo(f.ctx, oxygen.UndoOptions{})), oxygen.ErrBlocked)
	require.ErrorIs(t, errOf(reviewer.CosignPolicy(f.ctx, oxygen.CosignPolicyOptions{})), oxygen.ErrNotFound)

	for range 2 {
		require.ErrorIs(t, errOf(f.SetPolicy(f.ctx, f.nextPolicy(stricter), oxygen.SetPolicyOptions{})), oxygen.ErrRefused)
	}
	status := must(reviewer.Policy(f.ctx))(f)
	require.Equal(t, []int{3, 1, 2}, []int{int(status.Number), status.Rules[0].Threshold, status.Waiting.Rules[0].Threshold})
	must(reviewer.CosignPolicy(f.ctx, oxygen.CosignPolicyOptions{}))(f)
	status = must(f.Policy(f.ctx))(f)
	require.Equal(t, []int{4, 2}, []int{int(status.Number), status.Rules[0].Threshold})
	require.Nil(t, status.Waiting)
	require.True(t, f.verification().OK, "the earlier move had the one signature that its policy asked for")
}

func TestNobodyLocksTheRootsOut(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	absent := f.nextPolicy(func(p *policy.Policy) { p.Roots = []identity.KeyID{identity.GenerateKey().Public().ID()} })
	require.ErrorIs(t, errOf(f.SetPolicy(f.ctx, absent, oxygen.SetPolicyOptions{})), oxygen.ErrRefused)
	require.ErrorIs(t, errOf(f.SetPolicy(f.ctx, policy.Policy{}, oxygen.SetPolicyOptions{})), oxygen.ErrInvalid)
	require.ErrorIs(t, errOf(f.Revoke(f.ctx, f.me().OwnerKey.String(), oxygen.RevokeOptions{})), oxygen.ErrRefused)

	must(f.EditIdentity(f.ctx, oxygen.EditIdentityOptions{Expires: time.Hour}))(f)
	f.clock.Add(int64(2 * time.Hour))
	f.write(f, files{"base": "2\n"})
	require.ErrorIs(t, errOf(f.Commit(f.ctx, oxygen.CommitOptions{Message: "edit"})), oxygen.ErrRefused)
	must(f.EditIdentity(f.ctx, oxygen.EditIdentityOptions{Expires: -1}))(f)
	f.commit(f, nil)

	must(f.RemoveDelegate(f.ctx, "device", oxygen.RemoveDelegateOptions{}))(f)
	f.commit(f, files{"base": "3\n"})
	must(f.Revoke(f.ctx, "device", oxygen.RevokeOptions{}))(f)
	f.commit(f, files{"base": "4\n"})
	f.editTrunkRule(func(r *policy.Rule) { r.Rewrite = true })
}

func TestPolicyThatIsReadIsACopy(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	f.editTrunkRule(gateOnApproval)
	f.worker("a")
	must(f.Policy(f.ctx))(f).Rules[0].AgentWork = policy.Checks{}
	must(f.ExplainPolicy(f.ctx, "main", oxygen.ExplainPolicyOptions{}))(f).Rule.Keys[0] = identity.KeyID{}
	require.Equal(t, []policy.Kind{policy.KindApprovals}, f.lacks("a", oxygen.LandOptions{}))
}

func gateOnApproval(r *policy.Rule) { r.AgentWork.Approvals = 1 }

func TestExplainNamesTheCommands(t *testing.T) {
	f := gated(t, files{"base": "1\n"}, gateAgentWork)
	f.worker("a")
	var commands []string
	for _, r := range must(f.ExplainPolicy(f.ctx, "a", oxygen.ExplainPolicyOptions{}))(f).Requirements {
		if !r.Met {
			commands = append(commands, r.Command)
		}
	}
	require.Equal(t, []string{"oxy approve a", "oxy receipt tests a -- COMMAND"}, commands)
	require.Equal(t, "release/*", must(f.ExplainPolicy(f.ctx, "release/1", oxygen.ExplainPolicyOptions{}))(f).Rule.Pattern)
}

package oxygen_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

// underReview returns an owner whose agent's proposal needs an approval, and a reviewer who has given it.
func underReview(t *testing.T) (owner, reviewer *fixture) {
	t.Helper()
	owner = newShared(t, files{"a": "a\n"})
	reviewer = owner.listedClone()
	owner.askOfAgents(policy.Checks{Approvals: 1})
	owner.commit(owner.agent("one"), files{"b": "b\n"})
	owner.propose("one")
	reviewer.approveProposal("1")
	require.True(t, owner.proposal("1").Ready)
	return owner, reviewer
}

func TestAskingForChangesWithdrawsAnApproval(t *testing.T) {
	t.Parallel()
	f, reviewer := underReview(t)
	must(reviewer.proposals().Review(f.ctx, "1", oxygen.ReviewOptions{Message: "It leaks", RequestChanges: true}))(f)
	d := f.proposal("1")
	require.Equal(t, oxygen.StandingWithdrawn, d.Approvals[0].Standing)
	require.False(t, d.Ready)
	require.ErrorIs(t, errOf(f.Land(f.ctx, "one", oxygen.LandOptions{})), oxygen.ErrRefused)

	reviewer.approveProposal("1")
	require.Equal(t, oxygen.StandingCurrent, f.proposal("1").Approvals[0].Standing)
	require.NoError(t, f.landProposal("1"))
	require.True(t, must(f.clone().Verify(f.ctx, oxygen.VerifyOptions{}))(f).OK)
}

func TestARemoteRefusesAMoveThatReliesOnAWithdrawnApproval(t *testing.T) {
	t.Parallel()
	f, reviewer := underReview(t)
	require.True(t, f.land("one").Landed)
	source := f.proposal("1").Source + "@origin"
	must(reviewer.Approve(f.ctx, source, oxygen.ApproveOptions{Withdraw: true}))(f)
	require.ErrorIs(t, errOf(reviewer.Approve(f.ctx, source, oxygen.ApproveOptions{Withdraw: true})), oxygen.ErrNotFound)
	reviewer.push()
	err := f.tryPush()
	require.ErrorIs(t, err, oxygen.ErrRefused)
	require.ErrorContains(t, err, "withdrew an approval")

	reviewer.approve(source)
	reviewer.push()
	require.True(t, f.push().Pushed)
}

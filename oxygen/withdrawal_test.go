package oxygen_test

import (
	"testing"
	"time"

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
	source := f.proposal("1").From + "@origin"
	must(reviewer.Approve(f.ctx, source, oxygen.ApproveOptions{Withdraw: true}))(f)
	reviewer.push()
	require.ErrorIs(t, errOf(reviewer.Approve(f.ctx, source, oxygen.ApproveOptions{Withdraw: true})), oxygen.ErrNotFound)
	err := f.tryPush()
	require.ErrorIs(t, err, oxygen.ErrRefused)
	require.ErrorContains(t, err, "withdrew an approval")

	reviewer.approve(source)
	reviewer.push()
	require.True(t, f.push().Pushed)
}

// approvedAndPushed returns an owner who has pushed an approval of an agent's work, with a clock that was ahead by so much.
func approvedAndPushed(t *testing.T, ahead time.Duration) (*fixture, *oxygen.Session) {
	t.Helper()
	f := newShared(t, files{"a": "a\n"})
	f.askOfAgents(policy.Checks{Approvals: 1})
	s := f.agent("one")
	f.commit(s, files{"b": "b\n"})
	f.push("one")
	f.clock.Add(int64(ahead))
	f.approve("one")
	f.clock.Add(-int64(ahead))
	f.push()
	return f, s
}

func (f *fixture) withdraw(source string) {
	f.t.Helper()
	must(f.Approve(f.ctx, source, oxygen.ApproveOptions{Withdraw: true}))(f)
}

func (f *fixture) cloneCannotLand(source string) {
	f.t.Helper()
	f.push()
	f.clock.Add(int64(time.Hour))
	require.ErrorContains(f.t, errOf(f.clone().Land(f.ctx, source, oxygen.LandOptions{})), "withdrew an approval")
}

func TestAPushedApprovalCanBeWithdrawnAfterAnUndo(t *testing.T) {
	t.Parallel()
	f, _ := approvedAndPushed(t, 0)
	must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	f.withdraw("one")
	f.cloneCannotLand("agents/one/s1@origin")
}

func TestAWithdrawalOutdatesWhatARemoteHolds(t *testing.T) {
	t.Parallel()
	f, _ := approvedAndPushed(t, 3*time.Minute)
	f.approve("one")
	f.withdraw("one")
	f.cloneCannotLand("agents/one/s1@origin")
}

func TestAWithdrawalReachesApprovalsOfEarlierWork(t *testing.T) {
	t.Parallel()
	f, s := approvedAndPushed(t, 0)
	f.commit(f.agent("two"), files{"other": "other\n"})
	f.approve("two")
	f.commit(s, files{"c": "c\n"})
	f.approve("one")
	f.commit(s, files{"d": "d\n"})
	f.withdraw("one")
	f.cloneCannotLand("agents/one/s1@origin")
	require.ErrorIs(t, errOf(f.Approve(f.ctx, "one", oxygen.ApproveOptions{Withdraw: true})), oxygen.ErrNotFound)
	must(s.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	require.ErrorContains(t, errOf(f.Land(f.ctx, "one", oxygen.LandOptions{})), "withdrew an approval")
	f.land("two")
}

func TestAskingForChangesWithdrawsAnApprovalThatIsYetToBePushed(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": "a\n"})
	reviewer := f.listedClone()
	f.askOfAgents(policy.Checks{Approvals: 1})
	f.commit(f.agent("one"), files{"b": "b\n"})
	f.propose("one")
	reviewer.fetch()
	reviewer.approve("agents/one/s1@origin")
	must(reviewer.proposals().Review(f.ctx, "1", oxygen.ReviewOptions{Message: "It leaks", RequestChanges: true}))(f)
	reviewer.push()
	f.fetch()
	require.ErrorIs(t, errOf(f.Land(f.ctx, "one", oxygen.LandOptions{})), oxygen.ErrRefused)
}

func TestAFailureOutdatesThePassThatARemoteHolds(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": "a\n"})
	f.askOfAgents(policy.Checks{Receipts: []string{"tests"}}, must(f.Policy(f.ctx))(f).Roots[0])
	f.commit(f.agent("one"), files{"b": "b\n"})
	f.push("one")
	f.clock.Add(int64(3 * time.Minute))
	f.receipt("one", true)
	f.clock.Add(-int64(3 * time.Minute))
	f.push()
	f.receipt("one", false)
	f.push()
	f.clock.Add(int64(time.Hour))
	require.ErrorContains(t, errOf(f.clone().Land(f.ctx, "agents/one/s1@origin", oxygen.LandOptions{})), "it failed")
}

package oxygen_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// pushedMove pushes a bookmark, and returns its move as the ledger has it.
func (f *fixture) pushedMove(bookmark string) (identity.ID, policy.Move) {
	f.t.Helper()
	f.push(bookmark)
	steps := f.lastPush().steps
	envelope := steps[len(steps)-1].Move.Envelope
	return envelope.ID(policy.MoveDomain), must(policy.ParseMove(envelope.Body))(f)
}

func TestAFirstMoveListsOnlyHowItDiffersFromTheFirstBookmark(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	f.commit(f, files{"b": "1\n"})
	middle := f.commit(f, files{"c": "1\n"})
	f.commit(f, files{"d": "1\n"})
	fork, _ := f.pushedMove("main")
	f.branch("topic")
	f.commit(f, files{"e": "1\n"})
	f.switchTo("main")
	f.commit(f, files{"f": "1\n"})
	f.push()

	_, move := f.pushedMove("topic")
	require.Equal(t, fork, move.Base)
	require.Len(t, move.Added, 1)
	require.Empty(t, move.Removed)

	require.Len(t, must(f.Tag(f.ctx, "old", oxygen.TagOptions{At: string(middle)}))(f).Added, 3)
	_, move = f.pushedMove("old")
	require.Equal(t, fork, move.Base)
	require.Empty(t, move.Added)
	require.Len(t, move.Removed, 1)

	must(f.Push(f.ctx, oxygen.PushOptions{Bookmarks: []string{"topic"}, Delete: true}))(f)
	require.NoError(t, errOf(f.Push(f.ctx, oxygen.PushOptions{Bookmarks: []string{"topic"}, Replace: true})))
	require.Equal(t, fork, must(policy.ParseMove(f.lastPush().steps[0].Move.Envelope.Body))(f).Base, "a name that is used again")

	f.collect()
	for _, g := range []*fixture{f.clone(), f.cloneOf(f.Root())} {
		require.ElementsMatch(t, f.log("tags/old"), g.log("tags/old"))
		g.switchTo("topic")
		require.ElementsMatch(t, f.log("topic"), g.log("topic"))
	}
}

func TestLandedWorkNeedsNoSecondAcceptance(t *testing.T) {
	for _, approvals := range []int{0, 1} {
		f := newFixture(t, files{"a": "1\n"})
		f.editPolicy(func(p *policy.Policy) { p.Rules[2].AgentResolutions.Approvals = approvals })
		f.worker("aider")
		f.land("aider")
		must(f.Revoke(f.ctx, f.me().Delegates[1].Key.String(), oxygen.RevokeOptions{}))(f)
		require.True(t, must(f.Tag(f.ctx, "v1", oxygen.TagOptions{}))(f).Landed)
		must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{}))(f)
		f.push("main", "v1")
		require.Len(t, must(f.clone().Tags(f.ctx, oxygen.ListTagsOptions{}))(f), 1)
	}
}

func TestAnAgentPushesOnTopOfLandedWorkWhoseKeyIsRevoked(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	early := f.selfPusher("early")
	push := func(a *oxygen.Session) error { return errOf(a.Push(f.ctx, oxygen.PushOptions{})) }
	f.commit(early, files{"early": "1\n"})
	require.NoError(t, push(early))

	gone := f.agent("gone")
	f.commit(gone, files{"landed": "1\n"})
	f.land("gone")
	f.commit(gone, files{"unlanded": "1\n"})
	for _, d := range f.me().Delegates {
		if d.Name == "gone" {
			must(f.Revoke(f.ctx, d.Key.String(), oxygen.RevokeOptions{}))(f)
		}
	}
	f.push()

	late := f.selfPusher("late")
	f.commit(late, files{"late": "1\n"})
	require.NoError(t, push(late), "a first move")
	must(early.Merge(f.ctx, "main", oxygen.MergeOptions{}))(f)
	require.NoError(t, push(early), "a later move")
	require.ElementsMatch(t, f.log(early.Bookmark()), f.clone().log(early.Bookmark()+"@origin"))

	must(late.Merge(f.ctx, gone.Bookmark(), oxygen.MergeOptions{}))(f)
	require.ErrorContains(t, push(late), "late or revoked")
}

func TestATagIsSignedAgainForARemoteThatLacksItsBase(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.land("main")
	must(f.Tag(f.ctx, "v1", oxygen.TagOptions{}))(f)
	must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{}))(f)
	_, move := f.pushedMove("v1")
	require.Zero(t, move.Base)
	require.Equal(t, f.log("tags/v1"), f.clone().log("tags/v1"))
}

func TestABaseSmugglesNothing(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	first := must(policy.ParseMove(f.lastPush().steps[0].Move.Envelope.Body))(f)
	f.editPolicy(func(p *policy.Policy) { p.Rules[0].Rewrite, p.Rules[1].AgentWork.Approvals = true, 1 })
	f.commit(f, files{"b": "1\n"})
	landed, trunk := f.pushedMove("main")
	f.branch("topic")
	f.commit(f, files{"c": "1\n"})
	unlanded, topic := f.pushedMove("topic")
	publish := func(reason, bookmark string, base identity.ID, like policy.Move, previous identity.ID) {
		move := policy.Move{Repo: like.Repo, Bookmark: bookmark, Previous: previous, Base: base, Tree: like.Tree, Policy: like.Policy, Time: f.now()}
		f.publishRaw(vault.KindPush, rawPush{steps: []*transfer.Step{{Move: &transfer.Move{Envelope: must(move.Sign(f.ownerKey()))(f)}}}})
		void := f.fetch().Void
		if reason == "" {
			require.Empty(t, void)
			return
		}
		require.Len(t, void, 1, reason)
		require.Contains(t, void[0].Reason, reason)
	}
	var none identity.ID
	publish("", "tags/sound", landed, trunk, none)
	publish("no known move", "tags/v1", unlanded, topic, none)
	publish("no known move", "tags/v1", identity.ID{1}, trunk, none)
	publish("asks more", "release/1", landed, trunk, none)
	publish("", "topic", landed, trunk, unlanded)

	f.switchTo("main")
	rewrite := policy.Move{Repo: trunk.Repo, Bookmark: "main", Previous: landed, Removed: trunk.Added, Policy: trunk.Policy, Time: f.now()}
	rewrite.Tree = first.Tree
	f.publishRaw(vault.KindPush, rawPush{steps: []*transfer.Step{{Move: &transfer.Move{Envelope: must(rewrite.Sign(f.ownerKey()))(f)}}}})
	require.Empty(t, f.fetch().Void)
	publish("no longer has", "tags/v1", landed, trunk, none)
	f.clone()
}

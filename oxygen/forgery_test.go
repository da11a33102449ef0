package oxygen_test

import (
	"encoding/binary"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

func (f *fixture) now() identity.Time { return identity.At(f.options.Now()) }

// lastMove returns the first bookmark's move as it is stored, and what it says.
func (f *fixture) lastMove() (stored *trust.Move, move policy.Move) {
	f.t.Helper()
	var target oplog.Target
	require.NoError(f.t, codec.Decode(f.stored(store.Bookmarks, []byte("main")), &target))
	require.NoError(f.t, codec.Decode(f.stored(store.Objects, moveKey(target.Move)), &stored))
	return stored, must(policy.ParseMove(stored.Envelope.Body))(f)
}

// refutes points the first bookmark at a move, and checks that verification says why that is wrong.
func (f *fixture) refutes(stored trust.Move, envelope identity.Cosigned, reason string) {
	f.t.Helper()
	stored.Envelope = envelope
	id := envelope.ID(policy.MoveDomain)
	defer f.plant(store.Objects, moveKey(id), codec.Encode(&stored))()
	defer tamper(f, store.Bookmarks, []byte("main"), func(t *oplog.Target) { t.Move = id })()
	verification := f.verification()
	require.False(f.t, verification.OK)
	require.Contains(f.t, verification.Moves[0].Reason, reason)
}

func TestMoveFromAnotherTimeOrPlaceIsInvalid(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	f.worker("a")
	b := f.agent("b")
	f.land("a")
	early, first := f.lastMove()
	f.editTrunkRule(gateOnApproval)
	f.commit(f, files{"base": "2\n"})
	f.land("main")
	f.commit(b, files{"b": "1\n"})
	f.approve("b")
	f.land("b")
	stored, move := f.lastMove()
	signed := func(edit func(*policy.Move)) identity.Cosigned {
		m := move
		edit(&m)
		return must(m.Sign(f.ownerKey()))(f)
	}
	older := signed(func(m *policy.Move) { m.Policy = first.Policy })
	f.refutes(*stored, early.Envelope, "not those that were signed")
	f.refutes(*stored, older, "current policy")
	f.refutes(*stored, signed(func(m *policy.Move) { m.Repo[0]++ }), "another repository")
	f.refutes(*stored, signed(func(m *policy.Move) { m.Bookmark = "open" }), "this bookmark")
	f.refutes(*stored, signed(func(m *policy.Move) { m.Added = nil }), "not those that were signed")
	stored.Evidence = trust.Evidence{}
	f.refutes(*stored, stored.Envelope, "0 of 1 approvals")
	stored.Generation = early.Generation
	f.refutes(*stored, older, "older policy than the move before")
	require.True(t, f.verification().OK)
}

func TestTagThatWasPointedElsewhereIsInvalid(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	f.editPolicy(func(p *policy.Policy) { p.Rules[2].Checks.Approvals = 1 })
	require.ErrorIs(t, errOf(f.Tag(f.ctx, "v1", oxygen.TagOptions{})), oxygen.ErrRefused)
	must(f.Approve(f.ctx, "main", oxygen.ApproveOptions{Into: "tags/v1"}))(f)
	must(f.Tag(f.ctx, "v1", oxygen.TagOptions{}))(f)
	for _, forge := range []func(*oplog.Target){
		func(t *oplog.Target) { t.State = history.StateID{} },
		func(t *oplog.Target) { t.Move = identity.ID{} },
	} {
		repair := tamper(f, store.Bookmarks, []byte("tags/v1"), forge)
		require.False(t, f.verification().OK)
		repair()
	}
}

func TestForgedOrOlderPolicyLetsNothingLand(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	key := func(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{'p'}, n) }
	f.editTrunkRule(func(r *policy.Rule) { r.Delegates = policy.DelegatesNone })
	f.editTrunkRule(gateOnApproval)
	a, _ := f.worker("a")
	open := f.nextPolicy(func(p *policy.Policy) { p.Rules[0].AgentWork = policy.Checks{} })
	unsigned := must(must(f.Policy(f.ctx))(f).Propose(open, f.now()))(f)
	byAgent := must(unsigned.Cosign(must(f.options.Home.Agent(a.Key()))(f), policy.RevisionDomain))(f)
	stored := func(envelope identity.Cosigned) []byte {
		return codec.Encode(&map[int]any{0: envelope, 1: f.now(), 2: 99})
	}
	for name, value := range map[string][]byte{"older": f.stored(store.Objects, key(2)), "unsigned": stored(unsigned), "the agent's": stored(byAgent)} {
		repair := f.plant(store.Objects, key(4), value)
		fresh := f.openAs(f.Dir(), f.options.Home)
		require.ErrorIs(t, errOf(fresh.Land(f.ctx, "a", oxygen.LandOptions{})), oxygen.ErrUnverified, name)
		require.ErrorIs(t, errOf(fresh.Verify(f.ctx, oxygen.VerifyOptions{})), oxygen.ErrUnverified, name)
		repair()
	}
}

func TestPlantedEvidenceCountsForNothing(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	a := must(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{Scope: identity.ScopeChanges | identity.ScopeRefs}))(f)
	f.commit(a, files{"a": "1\n"})
	f.editTrunkRule(gateOnApproval)
	f.approve("a")
	f.land("a")
	stored, _ := f.lastMove()
	approval := must(policy.ParseApproval(stored.Evidence.Approvals[0].Body))(f)
	f.undo()
	f.undo()
	foreign := approval
	foreign.Candidate.Repo[0]++
	for name, envelope := range map[string]identity.Signed{
		"another repository": must(foreign.Sign(f.ownerKey()))(f),
		"an agent with refs": must(approval.Sign(must(f.options.Home.Agent(a.Key()))(f)))(f),
		"the device":         must(approval.Sign(must(f.options.Home.Device())(f)))(f),
		"a fresh identity":   must(approval.Sign(f.newPerson("Outsider").ownerKey()))(f),
	} {
		f.plant(store.Objects, trust.ApprovalKey(approval.Candidate, envelope.Signer), envelope.Encode())
		require.Equal(t, []policy.Kind{policy.KindApprovals}, f.lacks("a", oxygen.LandOptions{}), name)
		require.ErrorIs(t, errOf(a.Land(f.ctx, "a", oxygen.LandOptions{})), oxygen.ErrRefused, name)
	}
	require.ErrorIs(t, errOf(a.Switch(f.ctx, "main", oxygen.SwitchOptions{})), oxygen.ErrRefused)

	f.editTrunkRule(func(r *policy.Rule) {
		r.Runners, r.AgentWork = []identity.KeyID{a.Key()}, policy.Checks{Receipts: []string{"tests"}}
	})
	f.openAs(a.Dir(), f.options.Home).receipt("a", true)
	for _, fold := range []bool{false, true} {
		require.Equal(t, []policy.Kind{policy.KindReceipt}, f.lacks("a", oxygen.LandOptions{Fold: fold}), "an agent cannot vouch for itself")
	}
}

func TestRemovedAgentCannotBackdate(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	_, id := f.worker("a")
	must(f.RemoveDelegate(f.ctx, "a", oxygen.RemoveDelegateOptions{}))(f)
	tamper(f, store.Changes, changeKey(2), func(h *history.Header) { h.Seen = f.now() })
	must(f.Seal(f.ctx, string(id), oxygen.SealOptions{}))(f)
	require.Equal(t, identity.StatusLate, f.standing(id), "a seal from after the grant proves nothing")
	require.Equal(t, []policy.Kind{policy.KindAccepted}, f.lacks("a", oxygen.LandOptions{}))
}

func TestFoldOfOthersWorkDoesNotInheritItsApproval(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	f.editTrunkRule(gateOnApproval)
	_, id := f.worker("a")
	thief := must(f.options.Home.Agent(f.agent("b").Key()))(f)
	f.approve("a")
	must(f.Fold(f.ctx, string(id), oxygen.FoldOptions{}))(f)
	repair := tamper(f, store.Changes, changeKey(3), func(h *history.Header) {
		signed, id, err := identity.Sign(thief, change.Domain, must(identity.ParseSigned(h.Envelope))(f).Body)
		require.NoError(t, err)
		h.ID, h.Signer, h.Envelope = change.ID(id), signed.Signer, signed.Encode()
	})
	require.Equal(t, []policy.Kind{policy.KindApprovals}, f.lacks("a", oxygen.LandOptions{}))
	repair()
	f.land("a")
}

func TestVerifyTrustsWhatArrivesMeanwhile(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	options := f.options
	arrive := sync.OnceFunc(func() {
		f.editTrunkRule(func(r *policy.Rule) { r.AgentResolutions.Approvals = 1 })
		must(f.Tag(f.ctx, "late", oxygen.TagOptions{}))(f)
	})
	options.Progress = func(oxygen.Progress) { arrive() }
	repo := must(oxygen.Open(f.ctx, f.Dir(), options))(f)
	defer repo.Close()
	result := must(repo.Verify(f.ctx, oxygen.VerifyOptions{}))(f)
	require.True(t, result.OK)
	require.True(t, slices.ContainsFunc(result.Moves, func(m oxygen.Move) bool { return m.Bookmark == "tags/late" }))
}

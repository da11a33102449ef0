package oxygen_test

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

const year = 365 * 24 * time.Hour

type badPush struct {
	reason string
	kind   vault.Kind
	push   rawPush
}

// badPushes returns a push that counts, and the ways in which a member can spoil it.
func (f *fixture) badPushes() (rawPush, []badPush) {
	t := f.t
	first := f.lastPush()
	f.editTrunkRule(func(r *policy.Rule) { r.Delegates = policy.DelegatesNone })
	f.push()
	olderPolicy := f.lastPush()
	f.editTrunkRule(func(r *policy.Rule) { r.Runners = r.Keys })
	f.push()

	good := f.rehearse(func(e *fixture) { e.commit(e, files{"b": "\x00binary"}) })
	with := func(edit func(*rawPush)) rawPush {
		p := rawPush{slices.Clone(good.blobs), slices.Clone(good.changes), slices.Clone(good.steps)}
		edit(&p)
		return p
	}
	resigned := func(signer identity.Signer, edit func(*policy.Move)) rawPush {
		move := must(policy.ParseMove(good.steps[0].Move.Envelope.Body))(f)
		edit(&move)
		return with(func(p *rawPush) {
			p.steps[0] = &transfer.Step{Move: &transfer.Move{Envelope: must(move.Sign(signer))(f)}}
		})
	}
	var join bytes.Buffer
	require.NoError(t, transfer.WriteJoin(&join, []content.ID{{1}, {2}}))
	forged := *good.changes[0]
	forged.Envelope.Signature = make([]byte, identity.SignatureSize)
	return good, []badPush{
		{"does not follow the bookmark's last", vault.KindPush, rawPush{steps: first.steps}},
		{"does not follow the current one", vault.KindPush, olderPolicy},
		{"another repository", vault.KindPush, rawPush{steps: newShared(t, files{"a": "1\n"}).lastPush().steps}},
		{"only an owner key counts", vault.KindPush, resigned(must(f.options.Home.Device())(f), func(*policy.Move) {})},
		{"files that were signed", vault.KindPush, resigned(f.ownerKey(), func(m *policy.Move) { m.Tree[0] ^= 1 })},
		{"is invalid", vault.KindPush, with(func(p *rawPush) { p.changes[0] = &forged })},
		{"names content", vault.KindPush, with(func(p *rawPush) { p.blobs = nil })},
		{"is made of content", vault.KindPush, with(func(p *rawPush) { p.blobs = append(p.blobs, join.Bytes()...) })},
		{"ends inside a frame", vault.KindPush, with(func(p *rawPush) { p.blobs = p.blobs[:len(p.blobs)-1] })},
		{"the remote does not have", vault.KindPush, with(func(p *rawPush) { p.changes = nil })},
		{"none of its moves needs", vault.KindPush, with(func(p *rawPush) { p.steps = nil })},
		{"0 statements", vault.KindPush, with(func(p *rawPush) { p.steps = append(p.steps, &transfer.Step{}) })},
		{"more than an event of kind", vault.KindPush, rawPush{steps: []*transfer.Step{{Pointer: &transfer.Pointer{Bookmark: "main"}}}}},
		{"more than an event of kind", vault.KindAgentPush, good},
		{"more than an event of kind", vault.KindSettings, good},
	}
}

func TestAMembersBadEventIsVoidForEveryone(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	good, bad := f.badPushes()
	g := f.clone()
	for _, c := range bad {
		f.publishRaw(c.kind, c.push)
		for _, r := range []*fixture{f, g} {
			result := r.fetch()
			require.Len(t, result.Void, 1, c.reason)
			require.Contains(t, result.Void[0].Reason, c.reason)
			require.Empty(t, result.Moved)
			require.Equal(t, 1, must(oxygen.Fsck(r.ctx, r.Root(), oxygen.FsckOptions{}))(r).Changes)
			require.Equal(t, uint64(3), must(r.Policy(r.ctx))(r).Number)
		}
	}
	f.publishRaw(vault.KindPush, good)
	require.Len(t, g.pull().Added, 1)
	h := f.clone()
	require.Equal(t, g.read(g), h.read(h))
}

func TestWhatIsOnlyHereNeverDecidesOnAnEvent(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g := f.clone()
	a, change := f.worker("aider")
	f.push()
	g.fetch()

	// A revocation that is not pushed does not void what the others accept.
	must(g.Revoke(g.ctx, g.me().Delegates[1].Key.String(), oxygen.RevokeOptions{}))(g)
	f.land("aider")
	f.push()
	require.Equal(t, []oxygen.ChangeID{change}, g.pull().Added)
	g.push()

	// A change that is not pushed does not make up for one that an event leaves out.
	f.commit(f, files{"b": "1\n"})
	must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{Remote: "second"}))(f)
	f.land("main")
	stored, _ := f.lastMove()
	f.publishRaw(vault.KindPush, rawPush{steps: []*transfer.Step{{Move: &transfer.Move{Envelope: stored.Envelope}}}})
	require.Len(t, f.fetch().Void, 1)
	require.ErrorIs(t, errOf(a.Push(f.ctx, oxygen.PushOptions{})), oxygen.ErrRefused)
}

func TestAnOlderIdentityChangesNothing(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	f.agent("aider")
	f.push()
	granted := f.lastPush()
	must(f.RemoveDelegate(f.ctx, "aider", oxygen.RemoveDelegateOptions{}))(f)
	f.push()
	f.publishRaw(vault.KindSettings, granted)
	require.False(t, f.clone().me().Delegates[1].Live)
}

func TestAReplacedKeyCannotBeBackdated(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	move := f.rehearse(func(e *fixture) {
		e.commit(e, files{"b": "1\n"})
		e.land("main")
	})
	rules := f.rehearse(func(e *fixture) { e.editTrunkRule(func(r *policy.Rule) { r.Rewrite = true }) })
	must(f.RotateOwnerKey(f.ctx, oxygen.RotateOwnerKeyOptions{}))(f)
	f.push()
	for _, p := range []rawPush{move, rules} {
		f.publishRaw(vault.KindPush, p)
		void := f.fetch().Void
		require.Len(t, void, 1)
		require.Contains(t, void[0].Reason, "outside its grant")
	}
}

func TestAnUnknownVersionStopsReplay(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	must(f.deviceLedger().Append(f.ctx, vault.Draft{Kind: vault.KindPush, Data: codec.Encode(&transfer.Header{Version: 2})}))(f)
	for range 2 {
		var newer *oxy.VersionError
		require.ErrorAs(t, errOf(f.Fetch(f.ctx, oxygen.FetchOptions{})), &newer)
	}
}

type refusingStore struct{ vault.Store }

func (refusingStore) GetChunk(context.Context, identity.ID) ([]byte, error) {
	return nil, oxygen.ErrRefused
}

func TestAStoresFailureNeverVoidsAnEvent(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g := f.clone()
	f.commit(f, files{"large": strings.Repeat("text\n", 1<<15)})
	f.push()
	options := g.options
	options.OpenStore = func(_ context.Context, a vault.Address) (vault.Store, error) {
		return refusingStore{vault.Dir(a.Location)}, nil
	}
	r := must(oxygen.Open(g.ctx, g.Dir(), options))(g)
	defer r.Close()
	require.ErrorIs(t, errOf(r.Fetch(g.ctx, oxygen.FetchOptions{})), oxygen.ErrRefused)
	require.Len(t, g.pull().Added, 1)
}

func TestCloneRefusesAGenesisThatTheAddressDoesNotName(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	address := must(vault.ParseAddress(f.url()))(f)
	device, dir := must(f.options.Home.Device())(f), tempDir(t)
	var first []byte
	require.NoError(t, must(vault.Open(f.ctx, vault.Dir(address.Location), address, vault.Options{Device: device}))(f).Replay(f.ctx, func(e *vault.Event) error {
		if e.Sequence == 1 {
			first = e.Data
		}
		return nil
	}))
	v := must(vault.Create(f.ctx, vault.Dir(dir), dir, vault.CreateOptions{Device: device, Owner: f.ownerKey(), Data: first}))(f)
	_, err := oxygen.Clone(f.ctx, v.Address().String(), tempDir(t), oxygen.CloneOptions{Options: f.options})
	require.ErrorIs(t, err, oxygen.ErrUnverified)
	require.ErrorContains(t, err, "genesis record")
}

func TestNothingIsEncryptedForAStoreThatMeddlesWithTheKeyring(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	lost := f.memberClone(vault.RoleWriter)
	removal := &vault.Edit{Owner: f.ownerKey(), RemoveMembers: []identity.KeyID{must(lost.options.Home.Device())(f).Public().ID()}}
	must(f.deviceLedger().Append(f.ctx, vault.Draft{Edit: removal, Data: transfer.Header{Time: f.now()}.Encode()}))(f)
	f.fetch()
	f.commit(f, files{"secret": strings.Repeat("secret\n", 1<<16)})
	require.ErrorIs(t, errOf(lost.Fetch(f.ctx, oxygen.FetchOptions{})), vault.ErrRemoved)

	// One store hides that removal. The other adds a keyring event of its own, which wraps a key of its choice.
	address := must(vault.ParseAddress(f.url()))(f)
	own, owner := &storetest.Memory{}, identity.GenerateKey()
	v := must(vault.Create(f.ctx, own, "own", vault.CreateOptions{Device: identity.GenerateKey(), Owner: owner, Repo: address.Repo}))(f)
	for range 4 {
		must(v.Append(f.ctx, vault.Draft{Edit: &vault.Edit{Owner: owner, Rotate: true}}))(f)
	}
	hiding, adding := must(storetest.Copy(f.ctx, vault.Dir(address.Location), 3))(f), must(storetest.Copy(f.ctx, vault.Dir(address.Location), 4))(f)
	require.NoError(t, adding.Append(f.ctx, 5, must(own.Events(f.ctx, 5, 1))(f)[0]))
	for _, store := range []*storetest.Memory{hiding, adding} {
		options := f.options
		options.OpenStore = func(context.Context, vault.Address) (vault.Store, error) { return store, nil }
		r := must(oxygen.Open(f.ctx, f.Dir(), options))(f)
		require.ErrorIs(t, errOf(r.Push(f.ctx, oxygen.PushOptions{})), oxygen.ErrUnverified)
		require.Empty(t, store.Chunks())
		require.NoError(t, r.Close())
	}
}

func TestWorkRecordedInTimeIsValidInALaterClone(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	_, viaOwner := f.worker("aider")
	a := f.selfPusher("codex")
	g := f.clone()
	bySelf := f.commit(a, files{"codex": "1\n"})
	require.True(t, must(a.Push(f.ctx, oxygen.PushOptions{}))(f).Pushed)
	require.ErrorContains(t, errOf(a.Push(f.ctx, oxygen.PushOptions{Bookmarks: []string{"main"}})), "only bookmarks under agents/")
	g.fetch()

	f.pass(year)
	f.land("aider")
	g.land(a.Bookmark() + "@origin")
	g.push()
	f.push()
	f.pass(year)
	h := f.clone()
	require.Equal(t, identity.StatusValid, h.standing(viaOwner))
	require.Equal(t, identity.StatusValid, h.standing(bySelf))
}

func TestAnExpiredAgentCannotBackdateAPush(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	a := f.selfPusher("codex")
	g := f.clone()
	backdated := func(edit files) (id oxygen.ChangeID, err error) {
		f.pass(-year)
		defer f.pass(year)
		return f.commit(a, edit), errOf(a.Push(f.ctx, oxygen.PushOptions{}))
	}
	f.pass(year)

	// While the ledger is quiet nothing in it gives the agent away, but the lander has no evidence.
	late, err := backdated(files{"b": "1\n"})
	require.NoError(t, err)
	remote := g.fetch().Moved[0]
	require.Equal(t, identity.StatusLate, g.standing(late))
	require.Equal(t, []policy.Kind{policy.KindAccepted}, g.lacks(remote, oxygen.LandOptions{}))
	must(g.Merge(g.ctx, remote, oxygen.MergeOptions{}))(g)
	require.ErrorContains(t, g.tryPush(), "--accept")
	must(g.Push(g.ctx, oxygen.PushOptions{Accept: string(late)}))(g)
	require.Equal(t, identity.StatusLate, g.clone().standing(late))

	_, err = backdated(files{"c": "1\n"})
	require.ErrorIs(t, err, oxygen.ErrRefused)
}

func TestLandedWorkIsPushedInItsPlaceAmongPoliciesAndRevocations(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.worker("aider")
	landed := f.land("aider")
	must(f.Revoke(f.ctx, f.me().Delegates[1].Key.String(), oxygen.RevokeOptions{}))(f)
	f.editTrunkRule(func(r *policy.Rule) { r.Checks.Approvals = 1 })
	must(f.RotateOwnerKey(f.ctx, oxygen.RotateOwnerKeyOptions{}))(f)
	must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{}))(f)
	require.Equal(t, landed.Move, f.push().Bookmarks[0].Move)
	g := f.clone()
	require.Equal(t, f.verification(), g.verification())

	// What has landed needs no second look on a new bookmark.
	g.branch("topic")
	g.push("topic")
}

func TestARivalPolicyGivesWayUnlessAnotherRemoteHasIt(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g, h := f.clone(), f.clone()
	for _, r := range []*fixture{g, h} {
		r.editTrunkRule(func(r *policy.Rule) { r.Delegates = policy.DelegatesNone })
		r.editTrunkRule(func(r *policy.Rule) { r.Runners = r.Keys })
		r.commit(r, files{"b": "1\n"})
		r.land("main")
	}
	must(h.InitVault(h.ctx, tempDir(t), oxygen.InitVaultOptions{Remote: "second"}))(h)
	must(h.Push(h.ctx, oxygen.PushOptions{Remote: "second"}))(h)
	f.editTrunkRule(func(r *policy.Rule) { r.RequireSigned = false })
	f.push()

	require.Contains(t, g.fetch().Notices[0], "has given way")
	require.Equal(t, must(f.Policy(f.ctx))(f), must(g.Policy(g.ctx))(g))
	g.commit(g, files{"c": "1\n"})
	g.land("main")
	g.sound()
	g.push()
	require.Len(t, f.pull().Added, 2)

	require.Contains(t, h.fetch().Notices[0], "is a rival")
	require.Equal(t, uint64(3), must(h.Policy(h.ctx))(h).Number)
}

func TestSignaturesTravelToWhatWaitsForThem(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g := f.listedClone()
	f.editPolicy(func(p *policy.Policy) { p.RootThreshold, p.Rules[0].Threshold, p.Rules[2].Threshold = 2, 2, 2 })
	f.commit(f, files{"b": "1\n"})
	require.ErrorContains(t, f.tryPush(), "oxy land main --into main")
	require.ErrorIs(t, errOf(f.Land(f.ctx, "main", oxygen.LandOptions{})), oxygen.ErrRefused)
	require.ErrorIs(t, errOf(f.Tag(f.ctx, "v1", oxygen.TagOptions{})), oxygen.ErrRefused)
	require.True(t, f.push().Bookmarks[0].Waiting)
	require.False(t, f.push().Pushed)

	require.Empty(t, g.pull().Added)
	g.collect()
	for _, name := range []string{"main", "tags/v1"} {
		require.True(t, must(g.Cosign(g.ctx, name, oxygen.CosignOptions{}))(g).Landed)
	}
	g.push("main", "v1")
	f.pull()
	require.Equal(t, g.verification().Moves, f.verification().Moves)
	require.ErrorIs(t, errOf(f.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrNotFound)

	require.ErrorIs(t, errOf(f.SetPolicy(f.ctx, f.nextPolicy(func(p *policy.Policy) { p.Rules[0].Threshold = 1 }), oxygen.SetPolicyOptions{})), oxygen.ErrRefused)
	f.push()
	g.fetch()
	must(g.CosignPolicy(g.ctx, oxygen.CosignPolicyOptions{}))(g)
	g.push()
	f.fetch()
	require.Equal(t, 1, must(f.Policy(f.ctx))(f).Rules[0].Threshold)
}

func TestEvidenceTravelsAndGoesStale(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g := f.listedClone()
	f.editTrunkRule(func(r *policy.Rule) {
		r.AgentWork, r.Runners = policy.Checks{Approvals: 1, Receipts: []string{"tests"}}, r.Keys
	})
	a, _ := f.worker("aider")
	f.push("aider")
	g.fetch()
	g.approve(a.Bookmark() + "@origin")
	g.receipt(a.Bookmark()+"@origin", true)
	g.push()
	f.fetch()
	require.True(t, f.land("aider").Landed)

	g.commit(g, files{"b": "1\n"})
	g.push()
	require.ErrorContains(t, f.tryPush(), "the one by "+g.me().OwnerKey.Short()+" is stale")
	f.pull()
	require.ErrorContains(t, f.tryPush(), "is stale")
	f.approve("main")
	f.receipt("main", true)
	f.push()
	require.Len(t, g.pull().Added, 1)
}

func TestASealCoversChangesThatComeLater(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	f.branch("topic")
	f.switchTo("topic")
	f.commit(f, files{"b": "1\n"})
	f.commit(f, files{"b": "2\n"})
	must(f.Seal(f.ctx, "topic", oxygen.SealOptions{}))(f)
	f.push("main")
	g := f.clone()
	f.push()
	g.fetch()
	g.switchTo("topic")
	require.ErrorContains(t, errOf(g.Fold(g.ctx, "main..topic", oxygen.FoldOptions{})), "is sealed")
}

func TestARemoteWithAnotherFirstBookmarkIsRefused(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	address, device := must(vault.ParseAddress(f.url()))(f), must(f.options.Home.Device())(f)
	var header transfer.Header
	require.NoError(t, must(vault.Open(f.ctx, vault.Dir(address.Location), address, vault.Options{Device: device}))(f).Replay(f.ctx, func(e *vault.Event) (err error) {
		if e.Sequence == 1 {
			header, err = transfer.ParseHeader(e.Data)
		}
		return err
	}))
	header.Trunk = "other"
	dir := t.TempDir()
	odd := must(vault.Create(f.ctx, vault.Dir(dir), dir, vault.CreateOptions{Device: device, Owner: f.ownerKey(), Repo: address.Repo, Data: header.Encode()}))(f)
	must(f.AddRemote(f.ctx, "odd", odd.Address().String(), oxygen.AddRemoteOptions{}))(f)
	err := errOf(f.Fetch(f.ctx, oxygen.FetchOptions{Remote: "odd"}))
	require.ErrorIs(t, err, oxygen.ErrUnverified)
	require.ErrorContains(t, err, `first bookmark is "other"`)
}

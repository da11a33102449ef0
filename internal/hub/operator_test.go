package hub_test

import (
	"context"
	"errors"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
)

// watchedBlobs notes what it deletes, and fails to while broken is set.
type watchedBlobs struct {
	blob.Store
	broken  error
	deleted []string
}

func (b *watchedBlobs) Delete(ctx context.Context, name string) error {
	if b.broken != nil {
		return b.broken
	}
	b.deleted = append(b.deleted, name)
	return b.Store.Delete(ctx, name)
}

func (s *site) rows(prefix string) (entries []kv.Entry) {
	require.NoError(s.t, s.options.DB.View(s.ctx, func(r kv.Reader) (err error) {
		entries, err = r.Scan(kv.Range{Prefix: prefix})
		return err
	}))
	return entries
}

func testRemovingARepository(s *site) {
	t := s.t
	u, teammate := s.signup("owner"), s.signup("teammate")
	kept := u.create("kept")
	require.NoError(t, u.upload(kept, 1))
	operator := must(server.NewOperator(s.ctx, s.options.DB))
	before, events := must(operator.List(s.ctx)), s.rows("event/")

	v := u.create("app")
	id, first := v.Address().Vault, must(u.store(v).Events(s.ctx, 1, 1))[0]
	u.admit(v, teammate, vault.RoleWriter)
	a, _ := u.agent(v, "coder")
	require.NoError(t, errors.Join(u.upload(v, 1), u.upload(v, 2)))

	require.ErrorIs(t, errOf(operator.RemoveRepository(s.ctx, identity.ID{1}, s.options.Blobs, launch.RemoveOptions{})), errkind.NotFound)
	require.ErrorContains(t, errOf(operator.RemoveRepository(s.ctx, id, must(blob.OpenDir(t.TempDir())), launch.RemoveOptions{})), "--blobs")
	require.NoError(t, teammate.reads(v))

	// One that is cut short has already taken it from everyone, and is finished later.
	blobs := &watchedBlobs{Store: s.options.Blobs, broken: errors.New("the bucket is away")}
	require.ErrorIs(t, errOf(operator.RemoveRepository(s.ctx, id, blobs, launch.RemoveOptions{})), blobs.broken)
	require.Equal(t, []identity.ID{id}, must(operator.List(s.ctx)).Unfinished)
	require.ErrorIs(t, u.reads(v), vault.ErrNotMember)
	require.ErrorIs(t, teammate.upload(v, 3), vault.ErrNotMember)
	require.ErrorIs(t, a.reads(v), hub.ErrRefused)
	again := must(u.Store(vault.Address{Location: s.url + "/app"})).For(u.device)
	require.ErrorContains(t, again.Append(s.ctx, 1, first), "has removed")

	blobs.broken = nil
	must(operator.RemoveRepository(s.ctx, id, blobs, launch.RemoveOptions{}))
	require.Len(t, blobs.deleted, 2)
	require.True(t, strings.HasPrefix(blobs.deleted[0], id.String()))
	require.Empty(t, s.rows("repo/"+string(id[:])))
	require.Equal(t, events, s.rows("event/"))
	require.Equal(t, before, must(operator.List(s.ctx)))
	require.Equal(t, filler(1), must(u.store(kept).GetChunk(s.ctx, vault.ChunkName(filler(1)))))
	require.NoError(t, u.tryCreate("app"), "the name is free")
}

func testRemovingAnAccount(s *site) {
	t := s.t
	u, teammate := s.signup("owner"), s.signup("teammate")
	v := u.create("app")
	u.admit(v, teammate, vault.RoleAdmin)
	a, _ := u.agent(v, "coder")
	theirs := teammate.open(v)
	other, _ := teammate.agent(theirs, "helper")
	must(u.Invite(s.ctx, s.url, hub.InviteOptions{}))

	operator := must(server.NewOperator(s.ctx, s.options.DB))
	require.ErrorIs(t, errOf(operator.RemoveAccount(s.ctx, "nobody")), errkind.NotFound)
	for range 2 {
		require.True(t, must(operator.RemoveAccount(s.ctx, "owner")).Removed)
	}
	require.Empty(t, s.rows("until/invitation/"))
	require.Error(t, u.reads(v))
	keyAlone := s.machine("", "")
	keyAlone.device = u.device
	require.Error(t, keyAlone.reads(v))
	require.ErrorIs(t, a.reads(v), hub.ErrRefused)
	require.ErrorIs(t, u.login(password), hub.ErrRefused)
	options := hub.LoginOptions{Name: "owner", Password: password, Device: u.device}
	require.ErrorIs(t, errOf(hubaccount.Signup(s.ctx, u.Client, s.url, options)), hub.ErrExists)
	options.Code = u.code
	require.ErrorIs(t, errOf(hubaccount.Recover(s.ctx, u.Client, s.url, options)), hub.ErrRefused)

	require.NoError(t, other.reads(v))
	s.publish(theirs, vault.Draft{Kind: vault.KindPush})

	// Without any account, a hub that takes invitations prints one again.
	s.server.Load().Signup = server.SignupInvite
	require.Empty(t, must(s.server.Load().FirstInvitation(s.ctx)))
	must(operator.RemoveAccount(s.ctx, "teammate"))
	require.NotEmpty(t, must(s.server.Load().FirstInvitation(s.ctx)))
}

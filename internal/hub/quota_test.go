package hub_test

import (
	"bytes"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
)

func filler(n byte) []byte { return bytes.Repeat([]byte{n}, 1<<20) }

func filesIn(blobs string) []string { return must(filepath.Glob(filepath.Join(blobs, "*", "*"))) }

func (u *user) upload(v *vault.Vault, n byte) error {
	return u.store(v).PutChunk(u.ctx, vault.ChunkName(filler(n)), filler(n))
}

func (u *user) tryCreate(name string) error {
	location := u.url + "/" + name
	return errOf(vault.Create(u.ctx, must(u.Store(vault.Address{Location: location})), location, vault.CreateOptions{Device: u.device, Owner: u.owner}))
}

func TestAnAccountHasAQuota(t *testing.T) {
	options, blobs := embedded(t), t.TempDir()
	options.Quota, options.Blobs = 5<<19, must(blob.OpenDir(blobs))
	s := newSite(t, options)
	u, teammate := s.signup("owner"), s.signup("teammate")
	v, other := u.create("app"), u.create("other")
	u.admit(v, teammate, vault.RoleWriter)
	a, token := u.agent(v, "coder")
	require.NoError(t, teammate.upload(v, 1))
	require.NoError(t, u.upload(other, 2))
	require.NoError(t, u.upload(other, 2), "a repeat takes no room")

	for _, err := range []error{u.upload(v, 3), teammate.upload(v, 3), a.upload(v, 3), u.tryCreate("third")} {
		require.ErrorIs(t, err, hub.ErrRefused)
		require.ErrorContains(t, err, `the repositories of "owner" have reached their quota`)
	}
	require.Len(t, filesIn(blobs), 2, "a refused chunk leaves no blob")
	require.NoError(t, teammate.upload(teammate.create("own"), 3))

	var err error
	for pushes := 0; err == nil; pushes++ {
		require.Less(t, pushes, 10)
		_, err = v.Append(s.ctx, vault.Draft{Kind: vault.KindPush, Data: make([]byte, 50<<10)})
	}
	require.ErrorContains(t, err, "quota")
	for range 140 { // more than the rest of a grain
		require.NoError(t, a.store(v).ReportRefusal(s.ctx, vault.KindPush))
	}
	must(u.store(v).RevokeToken(s.ctx, token.ID))
	u.edit(v, vault.Edit{RemoveMembers: []identity.KeyID{teammate.key()}})
	require.ErrorIs(t, teammate.reads(v), vault.ErrNotMember)

	for n, in := range []*vault.Vault{v, other} {
		require.NoError(t, u.store(in).DeleteChunk(s.ctx, vault.ChunkName(filler(byte(n+1)))))
	}
	require.NoError(t, u.upload(v, 3))
}

func TestAnUploadPutsBackALostBlob(t *testing.T) {
	options, blobs := embedded(t), t.TempDir()
	options.Blobs = must(blob.OpenDir(blobs))
	u := newSite(t, options).signup("owner")
	v, name := u.create("app"), vault.ChunkName(filler(1))
	require.NoError(t, u.upload(v, 1))
	require.NoError(t, os.Remove(filesIn(blobs)[0]))
	require.False(t, must(u.store(v).HasChunk(u.ctx, name)))
	require.NoError(t, u.upload(v, 1))
	require.Equal(t, filler(1), must(u.store(v).GetChunk(u.ctx, name)))
}

func TestAHubHasACapacity(t *testing.T) {
	options := embedded(t)
	options.Capacity = 2 << 20
	s := newSite(t, options)
	u, other := s.signup("owner"), s.signup("other")
	require.NoError(t, u.upload(u.create("app"), 1))
	require.ErrorContains(t, other.upload(other.create("app"), 1), "--capacity")
}

func TestAHubLeavesRoomOnItsDisk(t *testing.T) {
	var free atomic.Int64
	free.Store(1 << 30)
	options := embedded(t)
	options.Free = func() (int64, error) { return free.Load(), nil }
	s := newSite(t, options)
	u := s.signup("owner")
	v := u.create("app")
	free.Store(200 << 20)
	signup := errOf(hubaccount.Signup(s.ctx, s.machine("", "").Client, s.url, hub.LoginOptions{Name: "other", Password: password}))
	for _, err := range []error{u.upload(v, 1), u.tryCreate("other"), signup} {
		require.ErrorContains(t, err, "its disk is nearly full")
	}
	must(hubaccount.Recover(s.ctx, u.Client, s.url, hub.LoginOptions{Name: "owner", Password: password, Code: u.code, Device: u.device}))
	require.NoError(t, u.reads(v))
}

package oxygen_test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/hub/reader"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

func TestAHubThatReadsRefusesWhatClientsWouldVoid(t *testing.T) {
	s := startHub(t)
	mirrors, err := reader.New(s, reader.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(mirrors.Close)
	f := newShared(t, files{"a": "1\n"})
	good, bad := f.badPushes()
	v := must(f.Vault(f.ctx, ""))(f)
	must(v.AddHubReader(f.ctx, s.Trust().Fingerprint(), oxygen.AddHubReaderOptions{}))(f)
	g := f.clone()
	for _, c := range bad {
		err := f.tryRaw(c.kind, c.push)
		require.ErrorIs(t, err, hub.ErrRefused, c.reason)
		require.ErrorContains(t, err, c.reason)
		// The reason quotes plaintext, and the audit log outlasts the hub's reading.
		require.Equal(t, "the event would be void, as by failing policy", must(v.Audit(f.ctx, hub.AuditOptions{Limit: 1}))(f)[0].Refusal)
	}
	require.Zero(t, g.fetch().Events)
	f.publishRaw(vault.KindPush, good)
	require.Len(t, g.pull().Added, 1)

	// Without its key the hub cannot tell, and it is for clients again.
	require.EqualValues(t, 2, must(v.RemoveHubReader(f.ctx, oxygen.RemoveHubReaderOptions{}))(f).Epoch)
	f.publishRaw(bad[0].kind, bad[0].push)
	require.Len(t, g.fetch().Void, 1)
}

func TestAMirrorFollowsItsVault(t *testing.T) {
	f, dir := newShared(t, files{"a": "1\n"}), tempDir(t)
	address := must(vault.ParseAddress(f.url()))(f)
	m := must(oxygen.OpenMirror(f.ctx, address, dir, f.options))(f)
	defer m.Close()
	follows := func(bookmarks ...string) []oxygen.AgentStatus {
		t.Helper()
		require.Equal(t, must(f.Remotes(f.ctx))(f)[0].Events, must(m.Update(f.ctx))(f).Events)
		var names []string
		for _, b := range must(m.Repo().Bookmarks(f.ctx, oxygen.ListBookmarksOptions{}))(f) {
			names = append(names, b.Name)
		}
		require.Equal(t, slices.Sorted(slices.Values(bookmarks)), names)
		require.Len(t, must(os.ReadDir(dir))(f), 1, "there are no working files")
		return must(m.Repo().Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)
	}
	require.Empty(t, follows("main"))

	a, change := f.worker("aider")
	f.push(a.Bookmark())
	require.Equal(t, []oxygen.ChangeID{change}, follows("main", a.Bookmark())[0].Changes)
	f.land("aider")
	f.push()
	require.Empty(t, follows("main", a.Bookmark())[0].Changes)
	require.Equal(t, change, must(m.Repo().Log(f.ctx, oxygen.LogOptions{Revset: "main"}))(f)[0].ID)
	must(f.Push(f.ctx, oxygen.PushOptions{Bookmarks: []string{a.Bookmark()}, Delete: true}))(f)
	require.Empty(t, follows("main"))

	other := must(vault.ParseAddress(newShared(t, files{"a": "1\n"}).url()))(f)
	require.ErrorIs(t, errOf(oxygen.OpenMirror(f.ctx, other, dir, f.options)), oxygen.ErrExists)
}

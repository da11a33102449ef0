package web

import (
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

func TestAHubsCheckpointOutlastsIt(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	blobs, err := blob.OpenDir(t.TempDir())
	require.NoError(t, err)
	handler, err := server.New(ctx, server.Options{DB: kvtest.Memory(), Blobs: blobs, Signup: server.SignupOpen})
	require.NoError(t, err)
	t.Cleanup(handler.Close)
	running := httptest.NewServer(handler)
	t.Cleanup(running.Close)
	transport, err := hubhttp.New(hubhttp.Options{})
	require.NoError(t, err)

	home, device := identity.Home(t.TempDir()), identity.GenerateKey()
	client := hub.New(hub.Options{Transport: transport, Home: home})
	_, err = hubaccount.Signup(ctx, client, running.URL, hub.LoginOptions{Name: "owner", Password: rand.Text(), Device: device})
	require.NoError(t, err)
	p := projectWith(t, oxygen.Options{Home: home, Owner: identity.GenerateKey(), Device: device, Hub: client})
	_, err = p.repo.InitVault(ctx, running.URL, oxygen.InitVaultOptions{})
	require.NoError(t, err)
	p.commit("Start", map[string]string{"notes.txt": "one\n"})
	_, err = p.repo.Push(ctx, oxygen.PushOptions{})
	require.NoError(t, err)
	vault, err := p.repo.Vault(ctx, "")
	require.NoError(t, err)
	p.start("checker")
	_, err = vault.RegisterRole(ctx, "reviewer", oxygen.RegisterRoleOptions{Agent: "checker", Label: markup})
	require.NoError(t, err)

	page := words(p.get("/trust/remote"))
	for _, text := range []string{"reviewer " + markup, "when 1 of these witnesses cosign: built-in-witness", "owner append push"} {
		assert.Contains(t, page, text)
	}
	checkpoint, err := vault.HubCheckpoint(ctx)
	require.NoError(t, err)
	assert.Contains(t, strings.Split(checkpoint.Text, "\n"), fmt.Sprint(checkpoint.Size))
	assert.Len(t, checkpoint.Witnesses, checkpoint.Quorum)

	for range rowsPerPage {
		_, err = vault.RotateEpoch(ctx, oxygen.RotateEpochOptions{})
		require.NoError(t, err)
	}
	assert.Contains(t, words(p.get("/trust/remote")), "51 <b>Owner</b>")
	assert.Contains(t, words(p.get("/trust/remote?epochs=6")), "Standing 1 <b>Owner</b>")
	assert.NotContains(t, words(p.get("/trust/remote")), "owner append push")
	assert.Contains(t, words(p.get("/trust/remote?audit=2")), "owner append push")

	running.Close()
	page = words(p.get("/trust/remote"))
	assert.Contains(t, page, "Reading origin failed")
	assert.Contains(t, page, "Witnessed checkpoint")
}

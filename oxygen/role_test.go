package oxygen_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

type tokenStore struct {
	vault.Dir
	revoked []identity.KeyID
}

func (s *tokenStore) RevokeTokens(_ context.Context, key identity.KeyID) error {
	s.revoked = append(s.revoked, key)
	return nil
}

func TestAKeyKeepsItsRightsUntilItsLastRoleIsRetired(t *testing.T) {
	t.Parallel()
	ctx, storage := t.Context(), &tokenStore{Dir: vault.Dir(t.TempDir())}
	repo, err := oxygen.Init(ctx, t.TempDir(), oxygen.InitOptions{Name: "Owner", Options: oxygen.Options{
		Owner: identity.GenerateKey(), Device: identity.GenerateKey(),
		OpenStore: func(context.Context, vault.Address) (vault.Store, error) { return storage, nil },
	}})
	require.NoError(t, err)
	defer repo.Close()
	_, err = repo.InitVault(ctx, string(storage.Dir), oxygen.InitVaultOptions{})
	require.NoError(t, err)
	agent, err := repo.AddDelegate(ctx, "worker", oxygen.AddDelegateOptions{})
	require.NoError(t, err)
	v, err := repo.Vault(ctx, "")
	require.NoError(t, err)
	for _, name := range []string{"desk", "desk", "keeper"} {
		_, err = v.RegisterRole(ctx, name, oxygen.RegisterRoleOptions{Agent: "worker"})
		require.NoError(t, err)
	}
	for _, name := range []string{"desk", "keeper"} {
		retired, err := v.RetireRole(ctx, name, oxygen.RetireRoleOptions{})
		require.NoError(t, err)
		require.False(t, retired.GrantEnded)
		require.Len(t, retired.Notices, 1)
		require.Empty(t, storage.revoked)
	}
	retired, err := v.RetireRole(ctx, "desk", oxygen.RetireRoleOptions{})
	require.NoError(t, err)
	require.True(t, retired.GrantEnded && retired.TokensRevoked)
	require.Equal(t, []identity.KeyID{agent.Key}, storage.revoked)
	_, err = repo.AgentKey(ctx, "worker")
	require.ErrorIs(t, err, oxygen.ErrNotFound)
}

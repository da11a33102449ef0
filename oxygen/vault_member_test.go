package oxygen_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestTheKeyringFollowsARotationAfterManyUnpushedGrants(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	repo, err := oxygen.Init(ctx, t.TempDir(), oxygen.InitOptions{Name: "Owner", Options: oxygen.Options{Owner: identity.GenerateKey(), Device: identity.GenerateKey()}})
	require.NoError(t, err)
	defer repo.Close()
	_, err = repo.InitVault(ctx, t.TempDir(), oxygen.InitVaultOptions{})
	require.NoError(t, err)
	for i := range 90 { // more than an event has room for
		_, err = repo.StartAgent(ctx, fmt.Sprint("agent-", i), oxygen.AgentOptions{InMemory: true})
		require.NoError(t, err)
	}
	me, err := repo.RotateOwnerKey(ctx, oxygen.RotateOwnerKeyOptions{NewOwner: identity.GenerateKey()})
	require.NoError(t, err)
	v, err := repo.Vault(ctx, "")
	require.NoError(t, err)
	status, err := v.Status(ctx, oxygen.VaultStatusOptions{})
	require.NoError(t, err)
	require.Equal(t, me.OwnerKey, status.People[0].OwnerKey)
	require.EqualValues(t, 3, status.Events, "the records went ahead of the edit")
	_, err = repo.Push(ctx, oxygen.PushOptions{})
	require.NoError(t, err)
}

func TestRecoveryNeedsAKey(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	v := must(f.Vault(f.ctx, ""))(f)
	require.ErrorIs(t, errOf(v.SetRecoveryKey(f.ctx, nil, oxygen.SetRecoveryKeyOptions{})), oxygen.ErrInvalid)
	require.ErrorIs(t, errOf(v.Recover(f.ctx, nil, oxygen.RecoverOptions{})), oxygen.ErrInvalid)
}

package remotetest

import (
	"context"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

// An interrupted store calls before, once, when the next event is about to be appended.
type interrupted struct {
	vault.Store
	before func() error
}

func (s *interrupted) Append(ctx context.Context, sequence uint64, event []byte) error {
	if before := s.before; before != nil {
		s.before = nil
		if err := before(); err != nil {
			return err
		}
	}
	return s.Store.Append(ctx, sequence, event)
}

func prune(m *team) {
	v, err := m.clone().Vault(m.Context(), "")
	require.NoError(m, err)
	prune := func(options oxygen.PruneOptions) oxygen.PruneResult {
		result, err := v.Prune(m.Context(), options)
		require.NoError(m, err)
		return result
	}
	m.commit(m.owner, "pushed", noise(1, 200<<10))
	m.push(m.owner)
	nothing := prune(oxygen.PruneOptions{})
	require.Zero(m, nothing.Chunks)
	require.EqualValues(m, 1, nothing.Epoch)

	m.commit(m.owner, "cut short", noise(2, 3<<20))
	store := &interrupted{m.store, func() error { return errCut }}
	m.serving = store
	_, err = m.owner.Push(m.Context(), oxygen.PushOptions{})
	require.ErrorIs(m, err, errCut)
	counted := prune(oxygen.PruneOptions{DryRun: true})
	require.Equal(m, 2, counted.Chunks)
	require.Greater(m, counted.Bytes, int64(3<<20))
	require.EqualValues(m, 1, counted.Epoch)

	// The worst moment: the next push has found its chunks there, and has signed the event that names them.
	var deleted oxygen.PruneResult
	store.before = func() error {
		deleted = prune(oxygen.PruneOptions{})
		return nil
	}
	m.push(m.owner)
	require.Equal(m, counted.Bytes, deleted.Bytes)
	require.EqualValues(m, 2, deleted.Epoch)
	require.Zero(m, prune(oxygen.PruneOptions{DryRun: true}).Chunks)
	m.same(m.owner, m.clone())
}

// A slow store calls first before any chunk goes out.
type slow struct {
	vault.Store
	first func()
}

func (s slow) PutChunk(ctx context.Context, name identity.ID, data []byte) error {
	s.first()
	return s.Store.PutChunk(ctx, name, data)
}

func epochDuringAnUpload(m *team) {
	v, err := m.clone().Vault(m.Context(), "")
	require.NoError(m, err)
	m.commit(m.owner, "large", noise(1, 17<<20)) // a writer looks at the ledger every 16 MiB
	m.serving = slow{m.store, sync.OnceFunc(func() {
		_, err := v.RotateEpoch(m.Context(), oxygen.RotateEpochOptions{})
		assert.NoError(m, err)
	})}
	m.push(m.owner)
	pruned, err := v.Prune(m.Context(), oxygen.PruneOptions{})
	require.NoError(m, err)
	require.Equal(m, 8, pruned.Chunks)
	m.same(m.owner, m.clone())
}

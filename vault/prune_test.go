package vault_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

func (m *team) leftovers() vault.Leftovers {
	left, err := m.owner.Leftovers(m.t.Context(), vault.LeftoversOptions{})
	require.NoError(m.t, err)
	return left
}

func TestPruneSparesWhatAnUploadComesToName(t *testing.T) {
	t.Parallel()
	m, ctx := newTeam(t), t.Context()
	writer := m.join("writer", vault.RoleWriter)
	named, early, late := noise(1, 100<<10), noise(2, 100<<10), noise(3, 100<<10)
	m.push(writer, named)
	beforeEpoch, afterEpoch := m.write(writer, early), m.write(writer, late)

	found := m.leftovers()
	require.Equal(t, 2, found.Chunks)
	_, err := m.owner.Prune(ctx, found, vault.PruneOptions{})
	require.ErrorContains(t, err, "start a new epoch first")

	_, err = m.publish(writer, vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{beforeEpoch}})
	require.NoError(t, err)
	m.edit(vault.Edit{Rotate: true})
	_, err = m.publish(writer, vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{afterEpoch}})
	require.ErrorIs(t, err, vault.ErrEpochReplaced)
	again := m.write(writer, late)

	stored, err := m.store.GetChunk(ctx, afterEpoch.Chunks[0])
	require.NoError(t, err)
	deleted, err := m.owner.Prune(ctx, found, vault.PruneOptions{})
	require.NoError(t, err)
	require.Equal(t, 1, deleted.Chunks)
	require.EqualValues(t, len(stored), deleted.Bytes)

	_, err = m.publish(writer, vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{again}})
	require.NoError(t, err)
	require.Equal(t, []string{string(named), string(early), string(late)}, m.history(laptop("owner")))
	require.Zero(t, m.leftovers().Chunks)
}

func TestPruneRefuses(t *testing.T) {
	t.Parallel()
	m, ctx := newTeam(t), t.Context()
	m.write(m.owner, noise(1, 100<<10))
	found := m.leftovers()
	m.edit(vault.Edit{Rotate: true})
	for _, role := range []vault.Role{vault.RoleReader, vault.RoleAgent, vault.RoleRunner} {
		_, err := m.join(string(role), role).Prune(ctx, found, vault.PruneOptions{})
		require.ErrorIs(t, err, vault.ErrNotAllowed)
	}
	recovery := identity.GenerateRecoveryKey()
	m.edit(vault.Edit{Recovery: recovery})
	recovering, err := vault.Open(ctx, m.store, m.address, vault.Options{Device: recovery})
	require.NoError(t, err)
	_, err = recovering.Prune(ctx, found, vault.PruneOptions{})
	require.ErrorIs(t, err, vault.ErrNotAllowed)

	for _, foreign := range []vault.Leftovers{{Chunks: 1}, newTeam(t).leftovers()} {
		_, err = m.owner.Prune(ctx, foreign, vault.PruneOptions{})
		require.ErrorIs(t, err, vault.ErrInvalid)
	}
	require.Equal(t, 1, m.leftovers().Chunks)
}

// A hidingStore shows only its first events once hide is set, and can list the same chunk for ever.
type hidingStore struct {
	*storetest.Memory
	hide    uint64
	repeats bool
}

func (s *hidingStore) Events(ctx context.Context, from uint64, limit int) ([][]byte, error) {
	if s.hide > 0 {
		limit = min(limit, int(s.hide)-int(from))
	}
	return s.Memory.Events(ctx, from, limit)
}

func (s *hidingStore) ListChunks(ctx context.Context, after identity.ID) ([]vault.StoredChunk, error) {
	if s.repeats {
		after = identity.ID{}
	}
	return s.Memory.ListChunks(ctx, after)
}

func TestNothingIsLeftOverInAStoreThatFailsVerification(t *testing.T) {
	t.Parallel()
	store := &hidingStore{Memory: new(storetest.Memory)}
	m := newTeamIn(t, store)
	store.hide = m.push(m.owner, noise(1, 100<<10)).Sequence
	_, err := m.owner.Leftovers(t.Context(), vault.LeftoversOptions{})
	require.ErrorIs(t, err, vault.ErrTampered)
	store.hide, store.repeats = 0, true
	_, err = m.owner.Leftovers(t.Context(), vault.LeftoversOptions{})
	require.ErrorIs(t, err, vault.ErrTampered)
}

func TestOnlyChunksAreLeftOverInADirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m := newTeamIn(t, vault.Dir(dir))
	name := m.write(m.owner, noise(1, 100<<10)).Chunks[0].String()
	shard, misplaced := filepath.Join(dir, "chunks", name[:2]), strings.Repeat("0", 64)
	if name[:2] == "00" {
		misplaced = strings.Repeat("1", 64)
	}
	for _, stray := range []string{".DS_Store", name + " (copy)", misplaced} {
		require.NoError(t, os.WriteFile(filepath.Join(shard, stray), nil, 0o600))
	}
	require.NoError(t, os.Mkdir(filepath.Join(shard, name[:2]+strings.Repeat("f", 62)), 0o700))
	require.Equal(t, 1, m.leftovers().Chunks)
}

func TestNothingIsLeftOverInADirectoryWithAGap(t *testing.T) {
	for _, beyond := range []string{"0/9", "1/1000", "2/2345"} {
		dir := t.TempDir()
		store := vault.Dir(dir)
		for sequence := range uint64(3) {
			require.NoError(t, store.Append(t.Context(), sequence+1, []byte("event")))
		}
		_, err := store.ListChunks(t.Context(), identity.ID{})
		require.NoError(t, err)

		later := filepath.Join(dir, "events", beyond)
		require.NoError(t, os.MkdirAll(filepath.Dir(later), 0o777))
		require.NoError(t, os.WriteFile(later, []byte("event"), 0o666))
		_, err = store.ListChunks(t.Context(), identity.ID{})
		require.ErrorIs(t, err, vault.ErrTampered)
		require.ErrorContains(t, err, "event 4 is missing")
	}
}

package lock

import (
	"context"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlySharedLocksAreHeldTogether(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	for _, first := range []Kind{Exclusive, Shared} {
		for _, second := range []Kind{Exclusive, Shared} {
			held, err := Acquire(t.Context(), path, first)
			require.NoError(t, err)
			other, err := Try(path, second)
			require.NoError(t, err)
			assert.Equal(t, first == Shared && second == Shared, other != nil)
			other.Release()
			held.Release()
		}
	}
}

func TestACancelledWaiterDoesNotKeepTheLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, kind := range []Kind{Exclusive, Shared, Exclusive} {
		held, err := Acquire(t.Context(), path, Exclusive)
		require.NoError(t, err)
		_, err = Acquire(ctx, path, kind)
		require.ErrorIs(t, err, context.Canceled)
		held.Release()
	}
}

func TestAMissingDirectoryIsAnError(t *testing.T) {
	_, err := Acquire(t.Context(), filepath.Join(t.TempDir(), "missing", "lock"), Shared)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAHolderCanRemoveItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	held, err := Acquire(t.Context(), path, Exclusive)
	require.NoError(t, err)
	require.NoError(t, held.Remove())
	assert.NoFileExists(t, path)
}

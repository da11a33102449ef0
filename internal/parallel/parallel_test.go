package parallel

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachNumberIsVisitedOnce(t *testing.T) {
	for _, n := range []int{0, 1, 2, 1000} {
		visits := make([]int, n)
		require.NoError(t, For(t.Context(), n, func(i int) error {
			visits[i]++
			return nil
		}))
		assert.Equal(t, slices.Repeat([]int{1}, n), visits)
	}
}

func TestAnErrorOrCancellationStopsTheLoop(t *testing.T) {
	var calls atomic.Int64
	failure := errors.New("failed")
	fail := func(int) error {
		calls.Add(1)
		return failure
	}
	require.ErrorIs(t, For(t.Context(), 100_000, fail), failure)
	assert.LessOrEqual(t, int(calls.Swap(0)), runtime.GOMAXPROCS(0))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, For(ctx, 10, fail), context.Canceled)
	assert.Zero(t, calls.Load())
}

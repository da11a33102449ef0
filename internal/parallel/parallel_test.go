package parallel

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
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

func TestAPanicOnAnyCoreReachesTheCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var started sync.WaitGroup
	started.Add(4)
	err := Catch(func() error {
		_ = For(t.Context(), 100, func(int) error {
			started.Done()
			started.Wait() // so that each worker has one
			panic("out of range")
		})
		return nil
	})
	require.ErrorContains(t, err, "panic: out of range")
	assert.ErrorContains(t, err, "parallel_test.go", "the stack is kept")
}

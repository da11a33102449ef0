package reader

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/hub"
)

func TestOnlyAJobThatIsTooLargeByItselfIsRefused(t *testing.T) {
	var heap atomic.Int64
	g := &heapGuard{limit: 100, heap: heap.Load, shed: func() {}}
	holding := make(chan struct{})
	start := func(size int64) (finish chan struct{}, result chan error) {
		finish, result = make(chan struct{}), make(chan error, 1)
		go func() {
			result <- g.persist(t.Context(), func(ctx context.Context) error {
				heap.Add(size)
				defer heap.Add(-size)
				holding <- struct{}{}
				select {
				case <-finish:
				case <-ctx.Done():
				}
				return ctx.Err()
			})
		}()
		<-holding
		return finish, result
	}

	finishSmall, small := start(10)
	_, large := start(200)
	g.check()
	require.EqualValues(t, 10, heap.Load(), "the later one has made way")
	close(finishSmall)
	require.NoError(t, <-small)

	<-holding // the large one has started again, and is now the oldest
	finishSmall, small = start(10)
	g.check()
	require.ErrorIs(t, <-large, hub.ErrLimit)
	<-holding
	g.check()
	close(finishSmall)
	require.NoError(t, <-small)
}

func TestIdleCachesGoFirst(t *testing.T) {
	heap := int64(200)
	g := &heapGuard{limit: 100, heap: func() int64 { return heap }, shed: func() { heap = 0 }}
	require.NoError(t, g.run(t.Context(), func(ctx context.Context) error {
		g.check()
		return ctx.Err()
	}))
}

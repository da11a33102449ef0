package postgres

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/kv"
)

// An echo answers each key with itself.
type echo struct {
	kv.Snapshot
	queries int
	ended   bool
	err     error
}

func (e *echo) End() { e.ended = true }

func (e *echo) GetMany(keys []string) (values [][]byte, _ error) {
	if e.queries++; e.err != nil {
		return nil, e.err
	}
	for _, key := range keys {
		values = append(values, []byte(key))
	}
	return values, nil
}

func TestWaitingReadersShareASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		connections, results := make(chan *echo), make(chan error)
		s := &sharer{begin: func(context.Context) (kv.Snapshot, error) { return <-connections, nil }}
		read := func(ctx context.Context, key string) {
			r := s.join(ctx)
			defer r.End()
			values, err := r.GetMany([]string{"common", key})
			if err == nil && string(values[1]) != key {
				err = errors.New("another reader's value")
			}
			results <- err
		}
		impatient, leave := context.WithCancel(t.Context())
		go read(impatient, "first")
		synctest.Wait()
		for i := range 50 {
			go read(t.Context(), strconv.Itoa(i))
		}
		synctest.Wait()
		leave()
		require.ErrorIs(t, <-results, context.Canceled)

		early, late := new(echo), &echo{err: errors.New("connection lost")}
		connections <- early
		synctest.Wait()
		go read(t.Context(), "0") // which must not be answered from before it came
		for range 50 {
			require.NoError(t, <-results)
		}
		synctest.Wait()
		require.Equal(t, &echo{queries: 1, ended: true}, early)

		connections <- late
		require.Equal(t, late.err, <-results)
		synctest.Wait()
		require.True(t, late.ended)
	})
}

package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
)

// A stalled body sends nothing until the end.
type stalled struct {
	reading *atomic.Int64
	end     <-chan struct{}
}

func (s stalled) Read([]byte) (int, error) {
	s.reading.Add(1)
	<-s.end
	return 0, errors.New("cut off")
}

func TestLargeRequestsWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := New(t.Context(), Options{DB: kvtest.Memory()})
		require.NoError(t, err)
		defer s.Close()
		const size, each = 2 << 20, 40
		var reading atomic.Int64
		var requests sync.WaitGroup
		end := make(chan struct{})
		for address := range shares + 2 {
			for range each {
				r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, wire.Path+string(wire.PutChunk), stalled{&reading, end})
				r.ContentLength, r.RemoteAddr = size, fmt.Sprintf("127.0.0.%d:1", address+1)
				r.Header.Set("Content-Type", wire.ContentType)
				requests.Go(func() { s.ServeHTTP(httptest.NewRecorder(), r) })
			}
			synctest.Wait()
			require.EqualValues(t, min(address+1, shares)*strangerBytes/shares/size, reading.Load())
		}
		member := &call{ctx: t.Context(), address: "127.0.0.1", credential: new(credential), request: room{pools: s.limits.received}}
		require.True(t, member.request.try(member, size), "strangers keep no member waiting")
		close(end)
		requests.Wait()
		require.EqualValues(t, (shares+2)*each, reading.Load(), "each had its turn")
		require.Zero(t, s.limits.received.strangers.Holders())
	})
}

func TestALargeAnswerIsMadeAgainOnceThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := newPools()
		caller := func() *call { return &call{ctx: context.Background(), answer: room{pools: sent}} }
		slow, next, made := caller(), caller(), 0
		require.True(t, slow.answer.try(slow, strangerBytes/shares))
		serve := func() ([]byte, error) { made++; return make([]byte, 1<<20), t.Context().Err() }
		require.Equal(t, wire.Unavailable, codeOf(next.makeAnswer(serve)))
		require.Nil(t, next.response.Body)

		done := make(chan error)
		go func() { done <- next.makeAnswer(serve) }()
		synctest.Wait()
		slow.answer.leave()
		require.NoError(t, <-done)
		require.Len(t, next.response.Body, 1<<20)
		require.Equal(t, 3, made)
	})
}

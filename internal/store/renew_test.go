package store

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALongReadLetsAWriterIn(t *testing.T) {
	dir := t.TempDir()
	reader, err := Create(dir)
	require.NoError(t, err)
	defer reader.Close()
	writer := Open(dir)
	defer writer.Close()
	for _, busy := range []bool{true, false} {
		b := reader.Begin(t.Context())
		renewed := func() bool {
			_, err := b.Get(Meta, []byte("key"))
			require.NoError(t, err)
			reader.gate.mu.Lock()
			defer reader.gate.mu.Unlock()
			return !reader.gate.released.IsZero()
		}
		for !renewed() {
			continue
		}
		var wrote atomic.Bool
		failure := make(chan error)
		go func() {
			w := writer.Begin(t.Context())
			defer w.Close()
			w.Put(Meta, []byte("key"), []byte("value"))
			err := w.Commit(func(*Tx) error { return nil })
			wrote.Store(true)
			failure <- err
		}()
		for busy && !wrote.Load() {
			renewed()
		}
		require.NoError(t, <-failure)
		b.Close()
	}
}

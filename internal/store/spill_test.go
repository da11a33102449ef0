package store

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpilledRecordsLeaveMemoryAndReadBack(t *testing.T) {
	db, err := Create(t.TempDir())
	require.NoError(t, err)
	defer db.Close()
	const count, size = 48, spillAfter / 16
	value := func(i byte) []byte {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{i}).Read(data)
		return data
	}
	b := db.Begin(t.Context())
	defer b.Close()
	b.Spill()
	for i := range byte(count) {
		b.Put(Records, []byte{i}, value(i))
	}
	require.Less(t, b.Collected(), spillAfter+2*size)
	for range 2 {
		for i := range byte(count) {
			got, err := b.Get(Records, []byte{i})
			require.NoError(t, err)
			require.Equal(t, value(i), got)
		}
		require.NoError(t, b.Commit(func(*Tx) error { return nil }))
	}
}

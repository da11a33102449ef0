package kv

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/store"
)

var damages = flag.Int("damage", 300, "how many times to damage the database")

func TestADamagedFileIsNeverReadAsData(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db, err := OpenFile(path)
	require.NoError(t, err)
	var want []Entry
	for i := range 24 {
		want = append(want, Entry{fmt.Sprintf("key %02d", i), bytes.Repeat([]byte{byte(i + 1)}, []int{1, 30, 900, maxShared + 1}[i%4])})
		set(t, db, want[i].Key, []byte("older"))
		set(t, db, want[i].Key, want[i].Value)
	}
	require.NoError(t, db.Close())
	intact, err := os.ReadFile(path)
	require.NoError(t, err)
	intact = intact[:(len(bytes.TrimRight(intact, "\x00"))/store.PageSize+2)*store.PageSize]

	require.NoError(t, os.WriteFile(path, nil, 0))
	_, err = OpenFile(path)
	require.ErrorIs(t, err, ErrDamaged)

	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	for range *damages {
		data, at := bytes.Clone(intact), random.IntN(len(intact))
		if random.IntN(4) > 0 {
			at = at/store.PageSize*store.PageSize + random.IntN(120)
		}
		if data[at] ^= 1 << random.IntN(8); random.IntN(20) == 0 {
			data = data[:at]
		}
		require.NoError(t, os.WriteFile(path, data, 0))
		db, err := OpenFile(path)
		if err != nil {
			refused++
			continue
		}
		for range 2 {
			err := db.View(t.Context(), func(r Reader) error {
				entries, err := r.Scan(Range{})
				if err == nil {
					require.Equal(t, want, entries, at)
				}
				return err
			})
			if err != nil {
				require.ErrorIs(t, err, ErrDamaged, at)
			}
			set(t, db, want[3].Key, want[3].Value)
		}
		require.NoError(t, db.Close())
	}
	require.InDelta(t, *damages/2, refused, float64(*damages)*0.45, "some damage matters, and some does not")
}

package hub_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestAPushTakesOneCommit(t *testing.T) {
	options, engine := embedded(t), new(kvtest.Engine)
	options.DB = kv.New(engine)
	u := newSite(t, options).signup("owner")
	v := u.create("app")
	before := engine.Commits.Load()
	const pushes = 40 // past the end of two of the log's tiles
	for range pushes {
		u.publish(v, vault.Draft{Kind: vault.KindPush})
	}
	require.EqualValues(t, pushes, engine.Commits.Load()-before)
	require.NoError(t, u.monitors())
}

func TestEventsAreStoredInTheOrderOfTheirCommits(t *testing.T) {
	s := newSite(t, embedded(t))
	u := s.signup("owner")
	vaults := []*vault.Vault{u.create("app"), u.create("other")}
	var pushed [][]byte
	for i := range 6 {
		v := vaults[i%2]
		event := u.publish(v, vault.Draft{Kind: vault.KindPush})
		pushed = append(pushed, must(u.store(v).Events(s.ctx, event.Sequence, 1))...)
	}
	stored := rows(s.options.DB, "event/")[len(vaults):]
	require.Len(t, stored, len(pushed))
	for i, row := range stored {
		require.Equal(t, pushed[i], row.Value)
	}
}

func TestTheQuorumIsAMajority(t *testing.T) {
	for count, want := range map[int]int{1: 1, 2: 2, 3: 2, 4: 3, 5: 3} {
		options := server.Options{DB: kvtest.Memory()}
		for i := range count {
			var seed [32]byte
			binary.PutUvarint(seed[:], uint64(i+1))
			w := must(witness.New(fmt.Sprint("witness", i), seed, kvtest.Memory(), must(server.LogKey(t.Context(), options.DB))))
			options.Witnesses = append(options.Witnesses, server.Witness{Key: w.Key(), Cosigner: w})
		}
		require.Equal(t, want, newSite(t, options).server.Load().Trust().Quorum(), count)
	}
}

package history

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMembersOfStackedStatesReadOnlyTheLatest(t *testing.T) {
	const states = 1000
	h := New(nil, 0)
	ids := []StateID{{}}
	for n := 1; n <= states; n++ {
		id := StateID{byte(n), byte(n >> 8)}
		h.pending[id], ids = &state{Parent: ids[n-1], Added: []Number{Number(n)}, Depth: n}, append(ids, id)
		// A walk that went this far back would come up short.
		if n > 2*checkpointEvery {
			h.pending[ids[n-2*checkpointEvery]].Added = nil
		}
		set, err := h.Members(id)
		require.NoError(t, err)
		require.EqualValues(t, n, set.Count())
		set.ClearAll() // the caller owns it
	}
}

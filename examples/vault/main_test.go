package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATeammateReadsFromTheStartUntilTheirRemoval(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), t.TempDir(), &out))
	require.Equal(t, `An envelope opens as a comment: "looks good"
  as a review: refused: true
The teammate replays:
  1 create by owner's laptop: members: 1
  2 comment by owner's laptop: "before the teammate joins"
  3 keyring by owner's laptop: members: 2
  removed: true
The store sees:
  1 create in epoch 1; revoked keys: 0
  2 comment in epoch 1; revoked keys: 0
  3 keyring in epoch 1; revoked keys: 0
  4 keyring in epoch 2; revoked keys: 1
  5 comment in epoch 2; revoked keys: 1
`, out.String())
}

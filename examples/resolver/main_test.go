package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestTheResolverKeepsTheLargerOfEachLimit(t *testing.T) {
	project := t.TempDir()
	var out strings.Builder
	require.NoError(t, run(t.Context(), project, &out))
	require.Equal(t, `uploads: landed true, with 0 conflicts
search: landed false, with 2 conflicts
  service.conf: "workers = 2\n" becomes "workers = 8\n", from search
  service.conf: "timeout = 10\n" becomes "timeout = 60\n", from uploads
resolver: landed true, with 0 conflicts
`, out.String())

	landed, err := os.ReadFile(filepath.Join(project, configFile))
	require.NoError(t, err)
	require.Equal(t, string(config(60, 8)), string(landed))
}

func TestItDoesNotGuess(t *testing.T) {
	for _, other := range []string{"", "retries = 3\n", "timeout = never\n", "timeout = 5\nretries = 3\n"} {
		_, decided := largest([]oxygen.ConflictSide{{Text: "timeout = 60\n"}, {Text: other}})
		require.False(t, decided, other)
	}
}

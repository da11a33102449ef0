package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestEveryAgentsWorkLands(t *testing.T) {
	scratch := t.TempDir()
	var out strings.Builder
	require.NoError(t, run(t.Context(), scratch, &out))
	for _, line := range []string{
		"auth, for Owner: 4 changes to [README.md auth.go]",
		"Owner: Fail faster",
		"docs   lands cleanly, and shares a file with auth",
		"tuner  conflicts in config.toml",
		"auth   tries to land its own work, and policy refuses",
		`config.toml: tuner wrote "timeout = 60"`,
		`config.toml: Owner wrote "timeout = 10"`,
		"3 landings verify",
	} {
		require.Contains(t, out.String(), line)
	}

	dir := filepath.Join(scratch, "project")
	for name, want := range map[string]string{
		"README.md":   "# Client\n\nInstall with go get.\n\nCall client.New.\n\nTokens refresh by themselves.\n",
		"auth.go":     "package client\n\nvar token string\n\nfunc refresh() { token = login() }\n",
		"config.toml": "timeout = 10\n\n[pool]\nsize = 16\n",
	} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, want, string(text))
	}

	repo, err := oxygen.Open(t.Context(), dir, oxygen.Options{})
	require.NoError(t, err)
	defer repo.Close()
	fold, err := repo.Show(t.Context(), `description("Refresh the token")`, oxygen.ShowOptions{})
	require.NoError(t, err)
	require.Len(t, fold.Folds, 4)
	fleet, err := repo.Agents(t.Context(), oxygen.ListAgentsOptions{})
	require.NoError(t, err)
	require.Empty(t, fleet)
}

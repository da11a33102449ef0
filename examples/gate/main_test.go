package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWorkLandsOnlyWithAReceiptAndAnApproval(t *testing.T) {
	scratch := t.TempDir()
	var out strings.Builder
	require.NoError(t, run(t.Context(), scratch, &out))
	require.Equal(t, `The agent commits {"timeout": 60
  receipt signed, passed: false
  refused for want of: approvals
  refused for want of: receipt
The agent commits {"timeout": 60}
  receipt signed, passed: true
  refused for want of: approvals
The owner approves 2 changes
  landed on main
`, out.String())

	config, err := os.ReadFile(filepath.Join(scratch, "project", configFile))
	require.NoError(t, err)
	require.JSONEq(t, `{"timeout": 60}`, string(config))
}

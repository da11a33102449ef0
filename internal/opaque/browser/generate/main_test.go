package main

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/opaque/browser"
)

var rebuild = flag.Bool("rebuild", false, "build the module again, and compare its bytes")

func committedSum(t *testing.T) (sum, version string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", sumFile))
	require.NoError(t, err)
	sum = strings.ReplaceAll(string(data), "\r\n", "\n")
	version, _, _ = strings.Cut(sum, "\n")
	return sum, version
}

func TestTheModuleIsOfThePresentSources(t *testing.T) {
	committed, version := committedSum(t)
	present, err := summary(version, []byte(browser.Module))
	require.NoError(t, err)
	require.Equal(t, committed, present, "the module is stale: run `go generate ./internal/opaque/browser`")
}

func TestTheBuildIsReproducible(t *testing.T) {
	if _, version := committedSum(t); !*rebuild || version != runtime.Version() {
		t.Skipf("this takes -rebuild, and %s", version)
	}
	module, err := build()
	require.NoError(t, err)
	require.True(t, bytes.Equal(module, []byte(browser.Module)), "the committed module is not what its sources give")
}

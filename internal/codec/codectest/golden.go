package codectest

import (
	"encoding/hex"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
)

var makeFixtures = flag.Bool("make-fixtures", false, "add the golden bytes that are missing")

// Record returns the bytes of a record, and requires that they read back as it.
func Record[T any](t *testing.T, record *T) []byte {
	t.Helper()
	data, back := codec.Encode(record), new(T)
	require.NoError(t, codec.DecodeCanonical(data, back))
	require.Equal(t, record, back)
	return data
}

// Golden compares bytes with a file that has a line for each: its name, and the bytes in hex.
// With -make-fixtures it adds the lines that are missing, and never changes one.
func Golden(t *testing.T, path string, made map[string][]byte) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, errkind.UnlessAbsent(err))
	missing := maps.Clone(made)
	for line := range strings.Lines(string(text)) {
		name, stored, _ := strings.Cut(strings.TrimSpace(line), " ")
		assert.Equal(t, stored, hex.EncodeToString(made[name]), "%s has changed: see docs/formats.md", name)
		delete(missing, name)
	}
	names := slices.Sorted(maps.Keys(missing))
	if !*makeFixtures {
		require.Empty(t, names, "these have no golden bytes: run this test with -make-fixtures")
		return
	}
	for _, name := range names {
		text = fmt.Appendf(text, "%s %x\n", name, made[name])
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, text, 0o666))
}

//go:build unix

package tempdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSweepTakesOnlyWhatItsMakerHasLeft(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	live, err := Make(parent, "oxy-git-")
	require.NoError(t, err)
	left, err := Make(parent, "oxy-git-")
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(left.Path, "module", "inner"), 0o700))
	require.NoError(t, os.Chmod(filepath.Join(left.Path, "module"), 0o500))
	left.held.Close() // as a kill does
	others := []string{"oxy-notes.tmp", "oxy-git-123", "else-0123456789ab.tmp", "oxy-my-own-project.tmp"}
	for _, name := range others {
		require.NoError(t, os.Mkdir(filepath.Join(parent, name), 0o700))
	}
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(parent, "oxy-0123456789ab.tmp")))

	Sweep(parent, "oxy-")
	assert.NoDirExists(t, left.Path)
	assert.DirExists(t, live.Path)
	assert.DirExists(t, elsewhere)
	entries, _ := os.ReadDir(parent)
	assert.Len(t, entries, len(others)+2)
	require.NoError(t, live.Remove())
	assert.NoDirExists(t, live.Path)
}

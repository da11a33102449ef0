//go:build unix

package worktree

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// foldingDirectory returns a directory on a file system that folds case: the
// usual one on macOS, and elsewhere an exFAT image if one can be mounted.
func foldingDirectory(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "probe"), 0o777))
	if _, err := os.Stat(filepath.Join(dir, "PROBE")); err == nil {
		return dir
	}
	return testenv.ExFAT(t)
}

func TestFoldingFileSystem(t *testing.T) {
	dir := foldingDirectory(t)
	start := func(t *testing.T, onDisk, tracked files) *fixture {
		t.Helper()
		f := newFixtureIn(t, dir, onDisk)
		f.options.NoExecutableBit = true
		f.track(tracked)
		return f
	}
	// status scans twice, the second time with the cache.
	status := func(f *fixture) []string {
		first := f.status()
		require.Equal(f.t, first, f.status())
		return first
	}

	t.Run("two paths are one file", func(t *testing.T) {
		f := start(t, files{"Doc/a": "1", "Doc/b": "edited", "Doc/new": ""}, files{"Doc/a": "1", "doc/a": "2", "doc/b": "3"})
		both := []string{skipped("Doc/a", Folded), skipped("doc/a", Folded)}
		assert.Equal(t, append([]string{"added Doc/new", "modified doc/b"}, both...), status(f))
		assert.Equal(t, both, f.status("doc/a"))
	})
	t.Run("neither has the disk's spelling", func(t *testing.T) {
		f := start(t, files{"ÄB": "1"}, files{"äb": "1", "Äb": "2"})
		assert.Equal(t, []string{skipped("Äb", Folded), skipped("äb", Folded)}, status(f))
	})
	t.Run("a file and a directory", func(t *testing.T) {
		tracked := files{"a": "1", "A/x": "2"}
		for _, onDisk := range []files{{"a": "1"}, {"A/x": "2"}} {
			assert.Equal(t, []string{skipped("A/x", Folded), skipped("a", Folded)}, status(start(t, onDisk, tracked)))
		}
	})
	t.Run("another spelling is the same file", func(t *testing.T) {
		f := start(t, files{"README": "1", "SRC/a": "1"}, files{"readme": "1", "src/a": "1"})
		assert.Empty(t, status(f))
		assert.Empty(t, f.status("readme", "src"))
	})
	t.Run("a named path is misspelled", func(t *testing.T) {
		f := start(t, files{"readme": "1"}, files{"readme": "1"})
		assert.Equal(t, []string{skipped("README", Folded)}, f.status("README"))
	})
	t.Run("checkout of both", func(t *testing.T) {
		// A user-space file system lets two spellings of a directory race.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		for _, to := range []files{{"A": "1", "a": "2"}, {"Doc/a": "1", "doc/a": "2"}, {"a": "1", "A/x": "2"}} {
			f := start(t, nil, nil)
			surprises := f.checkOut(to)
			require.Len(t, surprises, 1, to)
			assert.Equal(t, Folded, surprises[0].Reason, to)
			assert.Len(t, f.files(), 1)
		}
	})
	t.Run("checkout of a change of case", func(t *testing.T) {
		from, to := files{"name": "1"}, files{"NAME": "2"}
		f := start(t, from, from)
		assert.Equal(t, []Finding{{Path: "NAME"}, {Path: "name", Found: fileOf("1")}}, start(t, from, from).survey(to))
		assert.Empty(t, f.checkOut(to))
		assert.Equal(t, to, f.files())
	})
}

// A hard link stands in for a Unicode form, which only its inode gives away.
func TestSpellingIsFoundByInode(t *testing.T) {
	const composed, decomposed = "\u00e9", "e\u0301"
	f := newFixture(t, files{decomposed: "1", "other": "2"})
	root, err := openRoot(f.root)
	require.NoError(t, err)
	defer root.close()
	sp := speller{root: root, thorough: true}
	sp.list("")
	if err := os.Link(f.at(decomposed), f.at(composed)); !os.IsExist(err) {
		f.must(err)
	}
	assert.Equal(t, decomposed, sp.spell(composed))
}

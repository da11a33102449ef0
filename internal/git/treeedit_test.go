package git_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
)

// The names sort differently as files and as directories, and take each other's places.
func drawFiles(t *rapid.T) gittest.Files {
	name := rapid.SampledFrom([]string{"a", "a.b", "a0", "\xff \"\n"})
	files := gittest.Files{}
	for _, parts := range rapid.SliceOfN(rapid.SliceOfN(name, 1, 3), 0, 8).Draw(t, "paths") {
		path := strings.Join(parts, "/")
		maps.DeleteFunc(files, func(other, _ string) bool { return content.Covers(other, path) || content.Covers(path, other) })
		files[path] = rapid.SampledFrom([]string{"x", "100755:x", "120000:y"}).Draw(t, "text")
	}
	return files
}

func TestEditingATreeByGitsOwnDifferenceGivesTheOtherTree(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r, ctx := gittest.New(t, "--object-format="+format), t.Context()
		for seed := range 25 {
			pair := rapid.SliceOfN(rapid.Custom(drawFiles), 2, 2).Example(seed)
			from, to := r.Commit("from", pair[0]), r.Tree(pair[1])
			deltas, err := r.Diff(ctx, from, to)
			require.NoError(t, err)
			var entries []git.Entry
			for _, d := range slices.Backward(deltas) {
				entries = append(entries, git.Entry{Path: d.Path, File: d.New})
			}
			trees, err := r.Trees(ctx)
			require.NoError(t, err)
			root, err := trees.Root(from)
			require.NoError(t, err)
			for _, d := range deltas {
				old, err := trees.Lookup(root, d.Path)
				require.NoError(t, err)
				require.Equal(t, d.Old, old)
			}
			got, err := trees.Edit(ctx, root, entries, t.TempDir())
			trees.Close()
			require.NoError(t, err)
			require.Equal(t, to, got, fmt.Sprintf("%q", pair))
		}
	}
}

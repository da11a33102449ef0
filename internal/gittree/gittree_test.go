package gittree_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

func TestTreesGoBothWays(t *testing.T) {
	for format, size := range map[string]int{"sha1": 40, "sha256": 64} {
		t.Run(format, func(t *testing.T) {
			ctx, source, target := t.Context(), gittest.New(t, "--object-format="+format), gittest.New(t, "--object-format="+format)
			target.Git("", "config", "core.ignoreCase", "true")
			objects, err := source.Objects(ctx)
			require.NoError(t, err)
			defer objects.Close()
			db, err := store.Create(t.TempDir())
			require.NoError(t, err)
			defer db.Close()
			batch := db.Begin(ctx)
			defer batch.Close()
			files := tree.Tree{Forest: &tree.Forest{Store: record.NewStore(batch, &record.Cache{})}}

			long, link := strings.Repeat("one\ntwo\n", 10), "160000:"+strings.Repeat("a", size)
			var last git.ID
			var trees []tree.Tree
			for _, step := range []gittest.Files{
				{"old": long, "swap": "file\n", "Case": "1", "case": "2", "empty": "", "\xff\"\n\\": "\x00", "module": link},
				{"new": long + "three\n", "swap/in": "100755:x", "Case": "120000:case", "module": "<<<<<<< a\n=======\n>>>>>>> b\n"},
				{"swap": link},
				{},
			} {
				want := source.Tree(step)
				deltas, err := source.Diff(ctx, last, want)
				require.NoError(t, err)
				draft, err := gittree.Draft(ctx, files, func(e git.Entry, _ string) (tree.Working, error) { return gittree.Read(files, objects, e) }, deltas)
				require.NoError(t, err)
				c := &change.Change{}
				c.Edits, err = draft.Edits()
				require.NoError(t, err)
				body, err := c.Body()
				require.NoError(t, err)
				c.Bind(change.ID(identity.Signed{Body: body}.ID(change.Domain)), identity.KeyID{})
				next, err := files.Apply([]*change.Change{c})
				require.NoError(t, err)
				_, err = draft.Check(next)
				require.NoError(t, err)

				got, err := write(ctx, target.Repo, last, files, next)
				require.NoError(t, err)
				require.Equal(t, want.String(), got.String())
				files, last, trees = next, want, append(trees, next)
			}
			require.Empty(t, target.Git("", "for-each-ref"))
			was, err := trees[0].Lookup("old")
			require.NoError(t, err)
			is, err := trees[1].Lookup("new")
			require.NoError(t, err)
			require.Equal(t, was.Nodes, is.Nodes)
		})
	}
}

// write stores the git tree that is base with the difference of two trees on top.
func write(ctx context.Context, repo *git.Repo, base git.ID, from, to tree.Tree) (git.ID, error) {
	w, err := repo.Writer(ctx)
	if err != nil {
		return "", err
	}
	defer w.Stop()
	w.Begin(change.Ident{}, change.Ident{}, "")
	if base != "" && base != repo.EmptyTree() {
		w.SetTree(base)
	}
	if err := gittree.Send(w, from, to); err != nil {
		return "", err
	}
	id, err := w.Tree()
	if err != nil {
		return "", err
	}
	return id, w.Close()
}

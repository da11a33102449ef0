package oxygen_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// fresh opens the repository again, with nothing in its caches, and notes whether it derives trees.
func (f *fixture) fresh(derived *bool) *oxygen.Repo {
	options := f.options
	options.Progress = func(p oxygen.Progress) { *derived = *derived || p.Step == "Indexing" }
	repo := must(oxygen.Open(f.ctx, f.Dir(), options))(f)
	f.t.Cleanup(func() { require.NoError(f.t, repo.Close()) })
	return repo
}

func (f *fixture) countKeys(table store.Table) (n int) {
	db := store.Open(f.path(".oxy"))
	defer db.Close()
	require.NoError(f.t, db.View(f.ctx, func(tx *store.Tx) error {
		return tx.Keys(table, nil, nil, func([]byte) error { n++; return nil })
	}))
	return n
}

func TestGCSweepsTheTreesOfWhatItDrops(t *testing.T) {
	text := func(name string, edits ...int) string {
		var lines strings.Builder
		for i := range 60 {
			fmt.Fprintln(&lines, name, "line", i, slices.Contains(edits, i))
		}
		return lines.String()
	}
	many := files{"a": text("a"), "b": text("b"), "c": text("c")}
	for i := range 300 { // so that the maps have more than one level
		many["dir/"+strconv.Itoa(i)] = strconv.Itoa(i) + "\n"
	}
	f := newFixture(t, many)
	// The landed states take files as they stand from the agent's, which are dropped.
	landed, abandoned := f.agent("landed"), f.agent("abandoned")
	for i := range 5 {
		f.commit(landed, files{"a": text("a", i), "twin": "landed\n"})
		f.commit(abandoned, files{"b": text("abandoned", i)})
		f.commit(f, files{"b": text("b", 10+i)})
	}
	require.NoError(t, os.Rename(f.path("c"), f.path("moved")))
	f.commit(f, files{"twin": "main\n"})
	must(f.Merge(f.ctx, "landed", oxygen.MergeOptions{}))(f)
	must(f.DropAgent(f.ctx, "landed", oxygen.DropAgentOptions{}))(f)
	must(f.DropAgent(f.ctx, "abandoned", oxygen.DropAgentOptions{}))(f)

	derived := false
	everything := func() (shown []oxygen.ShowResult, blamed [][]oxygen.BlamedLine) {
		repo := f.fresh(&derived)
		for _, id := range f.log("") {
			shown = append(shown, must(repo.Show(f.ctx, string(id), oxygen.ShowOptions{}))(f))
		}
		for _, path := range []string{"a", "b", "moved"} {
			blamed = append(blamed, must(repo.Blame(f.ctx, path, oxygen.BlameOptions{}))(f))
		}
		return shown, blamed
	}
	shown, blamed := everything()
	records := f.countKeys(store.Records)
	require.Equal(t, 5, must(f.fresh(&derived).GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f).Changes)
	require.False(t, derived)
	require.Less(t, f.countKeys(store.Records), records-5*3)
	shownAfter, blamedAfter := everything()
	require.Equal(t, shown, shownAfter)
	require.Equal(t, blamed, blamedAfter)
	f.sound()
}

func TestOnlyTheFirstGCAfterAnImportDerivesTrees(t *testing.T) {
	f, g := newFixture(t, nil), gittest.New(t)
	text := strings.Repeat("line\n", 100)
	commits := []git.ID{g.Commit("First", gitFiles{"a": text})}
	for i := range 70 {
		commits = append(commits, g.Commit("Next", gitFiles{"a": text + strconv.Itoa(i)}, commits[i]))
	}
	imported := f.importGit(g.Dir)
	for _, derives := range []bool{true, false} {
		derived := false
		must(f.fresh(&derived).GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
		require.Equal(t, derives, derived)
		require.Less(t, f.countKeys(store.Trees), 10)
		require.Equal(t, text+"34", f.cat("a", string(imported.Commits[commits[35].String()])))
		f.sound()
	}
}

func TestGCWithLittleToFreeLeavesTheStore(t *testing.T) {
	noise := func(seed byte) string {
		data := make([]byte, 2<<20)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
		return string(data)
	}
	f := newFixture(t, files{"a": "1\n", "large": noise(0)})
	rewrites := func(options oxygen.GCOptions) bool {
		before := must(os.Open(f.path(".oxy/store.db")))(f) // so that its number is not used again
		defer before.Close()
		must(f.GC(f.ctx, options))(f)
		return !os.SameFile(must(before.Stat())(f), must(os.Stat(before.Name()))(f))
	}
	require.True(t, rewrites(oxygen.GCOptions{}))
	f.commit(f, files{"a": "2\n"})
	require.False(t, rewrites(oxygen.GCOptions{}))
	f.commit(f, files{"large": noise(1)})
	require.True(t, rewrites(oxygen.GCOptions{}), "it has grown")
	f.pass(2 * oxygen.DefaultRetention)
	require.True(t, rewrites(oxygen.GCOptions{}), "operations have expired")
	require.True(t, rewrites(oxygen.GCOptions{Keep: -1}))
}

func TestKeepingNothingDropsWhatWasJustDone(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.agent("s")
	stopped := f.options
	stopped.Now = func() time.Time { return time.Unix(0, f.clock.Load()) }
	repo := must(oxygen.Open(f.ctx, f.Dir(), stopped))(f)
	defer repo.Close()
	must(repo.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f)
	require.Equal(t, 1, must(repo.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f).Workspaces)
}

func TestGCSparesWhatADropIsStillClearing(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	s := f.agent("s")
	f.commit(s, files{"a": "2\n"})
	options, collected := f.options, false
	options.Now = func() time.Time { // each attempt begins with this
		if _, err := f.Agent(f.ctx, "s"); err != nil {
			f.collect()
			collected = true
		}
		return f.options.Now()
	}
	repo := must(oxygen.Open(f.ctx, f.Dir(), options))(f)
	defer repo.Close()
	require.Empty(t, must(repo.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f).Leftovers)
	require.True(t, collected)
	require.Equal(t, 1, must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f).Workspaces)
}

func TestAPushOutlastsTheCollectionOfWhatItSends(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	f.commit(f.agent("s"), files{"b": strings.Repeat("b", 2<<20), "c": strings.Repeat("c", 2<<20)})
	f.commit(f, files{"a": "2\n"})
	vanish := sync.OnceFunc(func() {
		must(f.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f)
		f.collect()
	})
	options := f.options
	options.Progress = func(p oxygen.Progress) {
		if strings.HasPrefix(p.Step, "Pushing") {
			vanish()
		}
	}
	repo := must(oxygen.Open(f.ctx, f.Dir(), options))(f)
	defer repo.Close()
	require.Equal(t, 1, must(repo.Push(f.ctx, oxygen.PushOptions{All: true}))(f).Sent)
	g := f.clone()
	require.Equal(t, f.read(f), g.read(g))
}

func TestACloneOutlastsTheCollectionOfWhatItCopies(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	// Each attempt asks for the time, so each round collects at a later step.
	for step, left := 1, 0; left <= 0; step++ {
		name := fmt.Sprint("s", step)
		f.commit(f.agent(name), files{name: name})
		options := f.options
		left, options.Now = step, func() time.Time {
			if left--; left == 0 {
				must(f.DropAgent(f.ctx, name, oxygen.DropAgentOptions{}))(f)
				f.collect()
			}
			return f.options.Now()
		}
		repo := must(oxygen.Clone(f.ctx, f.Dir(), filepath.Join(tempDir(t), "clone"), oxygen.CloneOptions{Options: options}))(f)
		require.True(t, must(repo.Verify(f.ctx, oxygen.VerifyOptions{}))(f).OK)
		require.NoError(t, repo.Close())
	}
}

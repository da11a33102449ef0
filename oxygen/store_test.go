package oxygen_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestGCDropsOnlyWhatNothingReaches(t *testing.T) {
	const size = 1 << 20
	f := newFixture(t, files{"a": "1\n"})
	folded, dropped := f.agent("folded"), f.agent("dropped")
	source := f.commit(folded, files{"a": "2\n", "temporary": noise(1, size)})
	f.commit(folded, files{"temporary": gone})
	must(f.Land(f.ctx, "folded", oxygen.LandOptions{Fold: true}))(f)
	abandoned := f.commit(dropped, files{"abandoned": noise(2, size)})
	picked := f.commit(dropped, files{"picked": "p\n"})
	must(f.Pick(f.ctx, string(picked), oxygen.PickOptions{}))(f)
	f.write(dropped, files{"uncommitted": noise(3, size)})
	must(f.DropAgent(f.ctx, "folded", oxygen.DropAgentOptions{}))(f)
	must(f.DropAgent(f.ctx, "dropped", oxygen.DropAgentOptions{}))(f)

	young := must(f.GC(f.ctx, oxygen.GCOptions{}))(f)
	require.Zero(t, young.Changes+young.Operations+young.Workspaces)
	require.Greater(t, young.BytesAfter, int64(3*size))

	f.clock.Add(int64(oxygen.DefaultRetention + time.Hour))
	f.commit(f, files{"a": "2\nrecent\n"})
	old := must(f.GC(f.ctx, oxygen.GCOptions{}))(f)
	require.Equal(t, []int{1, 2}, []int{old.Changes, old.Workspaces})
	require.Less(t, old.BytesAfter, young.BytesAfter-2*size+size/8)
	require.ErrorIs(t, errOf(f.Show(f.ctx, string(abandoned), oxygen.ShowOptions{})), oxygen.ErrNotFound)
	require.ErrorIs(t, errOf(f.RestoreAgent(f.ctx, "dropped", oxygen.RestoreAgentOptions{})), oxygen.ErrNotFound)
	require.Equal(t, noise(1, size), f.cat("temporary", string(source)))
	require.Len(t, must(f.Show(f.ctx, string(picked), oxygen.ShowOptions{}))(f).Diff, 1)
	require.Equal(t, "2:folded recent:Owner", f.blame("a"))
	require.Len(t, f.operations(), 1)
	require.Len(t, f.undo().Reversed, 1)
	require.Empty(t, f.undo().Reversed)
}

func (f *fixture) storeSize() (total int64) {
	require.NoError(f.t, filepath.WalkDir(f.path(".oxy"), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			total += must(d.Info())(f).Size()
		}
		return err
	}))
	return total
}

func TestOneLineCommitAddsLittle(t *testing.T) {
	const commits = 300
	text := make([]string, 2000)
	for i := range text {
		text[i] = fmt.Sprintf("%x\n", noise(byte(i), 8+i%23))
	}
	f := newFixture(t, files{"a": strings.Join(text, "")})
	before := f.storeSize()
	for i := range commits {
		text[i*97%len(text)] = fmt.Sprintln("edit", i)
		f.commit(f, files{"a": strings.Join(text, "")})
	}
	require.Less(t, (f.storeSize()-before)/commits, int64(8<<10))
}

func TestInit(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	options := oxygen.InitOptions{Options: oxygen.Options{Owner: identity.GenerateKey()}, Name: "Owner", Bookmark: "trunk"}
	require.ErrorIs(t, errOf(oxygen.Init(f.ctx, f.Dir(), options)), oxygen.ErrExists)
	require.ErrorIs(t, errOf(oxygen.Init(f.ctx, f.agent("a").Dir(), options)), oxygen.ErrExists)

	dir := filepath.Join(t.TempDir(), "new")
	require.ErrorIs(t, errOf(oxygen.Init(f.ctx, dir, oxygen.InitOptions{Name: "Owner"})), oxygen.ErrInvalid)
	require.NoDirExists(t, dir)
	require.ErrorIs(t, errOf(oxygen.Open(f.ctx, filepath.Dir(dir), options.Options)), oxygen.ErrNoRepository)

	// What an Init left that was cut short is no obstacle.
	f.writeAt(dir, files{".oxy/unfinished": "", ".oxy/store.db": "torn", "b": "b\n"})
	repo := must(oxygen.Init(f.ctx, dir, options))(f)
	s := must(repo.StartAgent(f.ctx, "a", oxygen.AgentOptions{InMemory: true}))(f)
	f.commit(s, files{"b": "2\n"})
	require.Equal(t, "trunk", must(repo.Land(f.ctx, "a", oxygen.LandOptions{}))(f).Into)

	// Somebody else's keys can read, and nothing more.
	stranger := must(oxygen.Open(f.ctx, dir, f.options))(f)
	f.write(stranger, files{"b": "3\n"})
	require.Equal(t, []string{"modified b"}, f.status(stranger))
	require.ErrorIs(t, errOf(stranger.Commit(f.ctx, oxygen.CommitOptions{})), oxygen.ErrRefused)
}

func TestRepositoryCanBeMoved(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.agent("a")
	moved := filepath.Join(tempDir(t), "moved")
	require.NoError(t, os.Rename(f.Dir(), moved))
	defer func() { require.NoError(t, os.Rename(moved, f.Dir())) }()
	f.commit(must(oxygen.Open(f.ctx, filepath.Join(moved, ".oxy/agents/a"), f.options))(f), files{"a": "2\n"})
	require.True(t, must(must(oxygen.Open(f.ctx, moved, f.options))(f).Land(f.ctx, "a", oxygen.LandOptions{}))(f).Landed)
}

// Collection can drop the state in which a change was made, and leave one that added it together with a later rename.
func TestLogKeepsFileNamesThroughGC(t *testing.T) {
	f := newFixture(t, files{"old": nine})
	s := f.agent("s")
	edit := f.commit(s, files{"old": nine + "10\n"})
	f.commit(s, files{"old": gone, "new": nine + "10\n"})
	f.land("s")
	must(f.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f)
	must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
	require.Equal(t, []oxygen.Path{"old"}, must(f.Log(f.ctx, oxygen.LogOptions{Revset: string(edit)}))(f)[0].Files)
}

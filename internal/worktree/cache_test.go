//go:build unix

package worktree

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *fixture) cache() []byte {
	f.t.Helper()
	data, err := os.ReadFile(f.options.CacheFile)
	f.must(err)
	return data
}

// wasted returns what a scan by tree spends beyond looking at stamps.
func (f *fixture) wasted(tree *Tree) cost {
	f.t.Helper()
	s := &scan{ctx: f.t.Context(), tree: tree, baseline: f.baseline}
	_, err := s.everything()
	f.must(err)
	return cost(s.saving.Load())
}

func TestWarmScanReadsAndListsNothing(t *testing.T) {
	f := newFixture(t, files{".gitignore": "*.o", "d/.oxyignore": "x", "d/a": "1", "edited": "1"})
	f.write(files{"edited": "2", "new/a": "", "a.o": ""})
	f.warm()
	tree := f.tree()
	assert.Zero(t, f.wasted(tree))
	assert.Nil(t, tree.clock.latest.Load(), "the clock is read before any file or listing")
	assert.Equal(t, 1, f.baseline.walks)
}

func TestWarmScanAllocatesNothingPerFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the system's C library takes a copy of each name")
	}
	f := newFixture(t, numbered("%d", 2000))
	f.warm()
	assert.Less(t, testing.AllocsPerRun(3, func() { f.status() }), 500.0)
}

func TestCacheIsRewrittenOnlyWhenThatPays(t *testing.T) {
	tracked := numbered("d/%d", 200)
	f := newFixture(t, tracked)
	f.warm()
	before := f.cache()

	tracked["d/1"] = "committed"
	f.write(files{"d/1": "committed"})
	f.track(tracked)
	f.settle()
	assert.Empty(t, f.status())
	assert.Zero(t, f.baseline.walks)
	assert.Equal(t, before, f.cache())

	for _, edits := range []files{{"d/2": strings.Repeat("large", 1<<18)}, tracked} {
		f.write(edits)
		f.settle()
		assert.NotZero(t, f.wasted(f.tree()))
		assert.Zero(t, f.wasted(f.tree()))
	}
}

func TestOnlyStampsOlderThanTheClockAreSettled(t *testing.T) {
	now := moment{nanos: 100e9, device: 1}
	at := func(mtime, ctime int64, device uint64) stat {
		return stat{stamp: stamp{mtime: mtime, ctime: ctime}, device: device}
	}
	assert.True(t, now.settles(at(0, now.nanos-1, 1)))
	assert.False(t, now.settles(at(0, now.nanos, 1)))
	assert.False(t, now.settles(at(now.nanos, 0, 1)))
	assert.False(t, now.settles(at(0, now.nanos-2e9, 2)), "another file system may tick more slowly")
	assert.True(t, now.settles(at(0, now.nanos-4e9, 2)))
}

func TestDamagedOrUnwritableCacheIsNoError(t *testing.T) {
	f := newFixture(t, files{"a": "1", "d/b": "1"})
	f.write(files{"a": "2"})
	f.warm()
	good := f.cache()
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1
		require.Nil(t, decodeIndex(flipped))
		require.Nil(t, decodeIndex(good[:i]))
	}
	f.must(os.WriteFile(f.options.CacheFile, good[:len(good)/2], 0o666))
	assert.Equal(t, []string{"modified a"}, f.status())
	assert.Equal(t, good, f.cache())
	for _, f.options.CacheFile = range []string{"", filepath.Join(t.TempDir(), "missing", "cache"), t.TempDir()} {
		assert.Equal(t, []string{"modified a"}, f.status())
	}
}

func TestRacingScansShareTheCache(t *testing.T) {
	f := newFixture(t, numbered("d/%d", 50))
	f.write(files{"d/7": "edited"})
	var scans sync.WaitGroup
	for i := range 8 {
		// Each is a stranger to the others' baselines, so each rewrites the cache.
		baseline := &snapshot{id: string(rune('a' + i)), entries: f.baseline.entries}
		scans.Go(func() {
			for range 10 {
				result, err := f.tree().Scan(t.Context(), baseline, ScanOptions{})
				assert.NoError(t, err)
				assert.Equal(t, []string{"modified d/7"}, describe(result))
			}
		})
	}
	scans.Wait()
	assert.NotNil(t, decodeIndex(f.cache()))
}

func TestRemember(t *testing.T) {
	all := numbered("d/%d", 100)
	updates := updatesBetween(nil, all)
	apply := func(options ApplyOptions) func(*fixture, *Tree) {
		return func(f *fixture, tree *Tree) {
			_, err := tree.Apply(t.Context(), updates, all.source(updates), options)
			f.must(err)
		}
	}
	for name, learn := range map[string]func(*fixture, *Tree){
		"reads": func(f *fixture, tree *Tree) {
			f.write(all)
			f.settle()
			for path := range all {
				_, _, err := tree.Read(t.Context(), path)
				f.must(err)
				require.Equal(f.t, all.file(path), tree.recent.find(path).file)
			}
		},
		"checkout":       apply(ApplyOptions{}),
		"fresh checkout": apply(ApplyOptions{Fresh: true}),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			tree := f.tree()
			learn(f, tree)
			f.write(files{"d/3": "FILE 3\n"})
			f.track(all)
			f.settle()
			f.must(tree.Remember(t.Context(), f.baseline))
			assert.Zero(t, f.wasted(f.tree()))
			assert.Equal(t, []string{"modified d/3"}, f.status())
		})
	}
}

func TestRememberingOneSmallFileCostsNothing(t *testing.T) {
	f := newFixture(t, files{"a": "1"})
	tree := f.tree()
	for range 100 {
		_, err := tree.Inspect(t.Context(), "a")
		f.must(err)
		f.must(tree.Remember(t.Context(), f.baseline))
	}
	assert.NoFileExists(t, f.options.CacheFile)
}

func FuzzDecodeIndex(fuzz *testing.F) {
	f := newFixture(fuzz, files{".gitignore": "x", "a": "1", "d/e/b": link + "a"})
	f.write(files{"a": "2", "d/new": ""})
	f.warm()
	good := f.cache()
	require.Equal(fuzz, good, decodeIndex(slices.Clone(good)).encode())
	fuzz.Add(good[:len(good)-wordSize])
	fuzz.Add([]byte{})
	fuzz.Fuzz(func(t *testing.T, body []byte) {
		x := decodeIndex(binary.NativeEndian.AppendUint64(slices.Clone(body), uint64(crc32.ChecksumIEEE(body))))
		if x == nil {
			return
		}
		x.root.each(func(n *node) {
			for i := range n.records {
				require.True(t, strings.HasSuffix(string(n.terminatedName(&n.records[i])), "\x00"))
			}
		})
		require.Equal(t, x.encode(), decodeIndex(x.encode()).encode())
	})
}

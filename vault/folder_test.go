//go:build unix

package vault

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestWithoutHardLinksOneCreatorStillWins(t *testing.T) {
	dir := t.TempDir()
	f, err := openFolder(dir)
	require.NoError(t, err)
	defer f.Close()
	linkless := folder{f.Root, func(string, string) error { return errors.ErrUnsupported }}
	for sequence := uint64(1); sequence <= 6; sequence++ {
		var racing sync.WaitGroup
		won := make(chan []byte, 8)
		for i := range cap(won) {
			// In later rounds, some machines have hard links and some have none.
			machine := linkless
			if sequence > 3 && i%2 == 0 {
				machine = f
			}
			racing.Go(func() {
				if data := fmt.Append(nil, i); machine.create(eventPath(sequence), data) == nil {
					won <- data
				}
			})
		}
		racing.Wait()
		require.Len(t, won, 1)
		events, err := Dir(dir).Events(t.Context(), sequence, 5)
		require.NoError(t, err)
		require.Equal(t, [][]byte{<-won}, events)
		require.ErrorIs(t, Dir(dir).Append(t.Context(), sequence, []byte("late")), ErrBehind)
	}
	require.DirExists(t, filepath.Join(dir, eventPath(1)))
	left, err := os.ReadDir(filepath.Join(dir, tempDir))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestADirectoryReadsOnlyItsOwnPlainFiles(t *testing.T) {
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "1"), []byte("outside"), 0o600))
	data := []byte("chunk")
	name := ChunkName(data)
	for what, plant := range map[string]func(path string) error{
		"a FIFO":                func(path string) error { return unix.Mkfifo(path, 0o600) },
		"a link to a file":      func(path string) error { return os.Symlink(filepath.Join(outside, "1"), path) },
		"a link to a directory": func(path string) error { return os.Symlink(outside, path) },
		"a huge file":           func(path string) error { return errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, 1<<32)) },
	} {
		for _, place := range []string{eventPath(1), "events/0", "events", chunkPath(name), "chunks", tempDir} {
			dir := Dir(t.TempDir())
			path := filepath.Join(string(dir), place)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, plant(path))
			_, readErr := dir.Events(t.Context(), 1, 1)
			_, getErr := dir.GetChunk(t.Context(), name)
			err := errors.Join(readErr, getErr, dir.Append(t.Context(), 1, data), dir.PutChunk(t.Context(), name, data))
			assert.ErrorIs(t, err, ErrTampered, "%s at %s", what, place)
		}
	}
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	kept, err := os.ReadFile(filepath.Join(outside, "1"))
	require.NoError(t, err)
	require.Equal(t, "outside", string(kept))

	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, unix.Mkfifo(fifo, 0o600))
	_, err = Dir(fifo).Events(t.Context(), 1, 1)
	require.Error(t, err)
}

func TestFilesTakeTheDirectorysPermissions(t *testing.T) {
	for dirMode, fileMode := range map[fs.FileMode]fs.FileMode{0o770: 0o660, 0o700: 0o600} {
		dir := t.TempDir()
		require.NoError(t, os.Chmod(dir, dirMode))
		require.NoError(t, Dir(dir).Append(t.Context(), 1, []byte("event")))
		for name, want := range map[string]fs.FileMode{tempDir: dirMode, "events/0": dirMode, eventPath(1): fileMode} {
			info, err := os.Stat(filepath.Join(dir, name))
			require.NoError(t, err)
			require.Equal(t, want, info.Mode().Perm(), name)
		}
	}
}

func TestOnlyOldTemporaryFilesAreSwept(t *testing.T) {
	f, err := openFolder(t.TempDir())
	require.NoError(t, err)
	defer f.Close()
	crashed, err := f.stage(eventPath(1), []byte("crashed"))
	require.NoError(t, err)
	inUse, err := f.stage(eventPath(1), []byte("in use"))
	require.NoError(t, err)
	require.NoError(t, f.WriteFile("tmp/notes", nil, 0o600))
	for _, old := range []string{crashed, "tmp/notes"} {
		require.NoError(t, f.Chtimes(old, time.Time{}, time.Now().Add(-2*tempLife)))
	}
	f.sweep()
	for name, want := range map[string]bool{crashed: false, inUse: true, "tmp/notes": true} {
		found, err := f.has(name)
		require.NoError(t, err)
		require.Equal(t, want, found, name)
	}
}

package identity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

const (
	privateDir  = 0o700
	privateFile = 0o600
)

// publish makes dir appear with all its files, durably, unless it exists.
// Renaming onto a directory that has files fails, so the first process wins
// with neither a lock nor hard links.
func publish(dir string, files map[string][]byte) error {
	parent := filepath.Dir(dir)
	if err := makeDir(parent); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(parent, ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	dirs := map[string]bool{}
	for name, data := range files {
		path := filepath.Join(staging, name)
		dirs[filepath.Dir(path)] = true
		if err := makeDir(filepath.Dir(path)); err != nil {
			return err
		}
		if err := writeSynced(path, data); err != nil {
			return err
		}
	}
	for filled := range dirs {
		if err := syncDir(filled); err != nil {
			return err
		}
	}
	// This removes only an empty directory, which Rename would not replace.
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		_ = os.Remove(dir)
	}
	if err := os.Rename(staging, dir); err != nil && !hasEntries(dir) {
		return err
	}
	return syncDir(parent)
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}

// makeDir is os.MkdirAll that also makes each new entry durable.
func makeDir(dir string) error {
	_, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, privateDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

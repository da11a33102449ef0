package identity

import (
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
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
	if err := atomicfile.MakeDir(parent, privateDir); err != nil {
		return err
	}
	tempdir.Sweep(parent, ".new-") // no record names a key that never had its place
	temp, err := tempdir.Make(parent, ".new-")
	if err != nil {
		return err
	}
	defer temp.Remove() //nolint:errcheck // the next sweep tries again
	staging := temp.Path
	// A key directory may lie among working files, as it does when a home directory is kept in git.
	files = maps.Clone(files)
	files[".gitignore"] = []byte("*\n")
	dirs := map[string]bool{}
	for name, data := range files {
		path := filepath.Join(staging, name)
		dirs[filepath.Dir(path)] = true
		if err := atomicfile.MakeDir(filepath.Dir(path), privateDir); err != nil {
			return err
		}
		if err := writeSynced(path, data); err != nil {
			return err
		}
	}
	for filled := range dirs {
		if err := atomicfile.SyncDir(filled); err != nil {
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
	// A command that was cut short may have made the parent, and not synced its name.
	return errors.Join(atomicfile.SyncDir(parent), atomicfile.SyncDir(filepath.Dir(parent)))
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

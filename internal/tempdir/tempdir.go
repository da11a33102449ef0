// Package tempdir makes temporary directories, and removes those that killed processes have left.
package tempdir

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lock"
)

// A name is a prefix, random digits and the suffix.
const digits, suffix = 12, ".tmp"

// A Dir is locked until Remove, which keeps Sweep from it.
type Dir struct {
	Path string
	held *lock.Dir
}

// Make returns a new directory that only its owner can read. The parent "" is the system's own.
func Make(parent, prefix string) (*Dir, error) {
	for {
		var random [digits / 2]byte
		rand.Read(random[:])
		d := &Dir{Path: filepath.Join(orSystem(parent), prefix+hex.EncodeToString(random[:])+suffix)}
		if err := os.Mkdir(d.Path, 0o700); err != nil {
			return nil, err
		}
		var err error
		if d.held, err = lock.OpenDir(d.Path); err == nil {
			d.held.Share()
			if _, err = os.Lstat(d.Path); err == nil {
				return d, nil
			}
			d.held.Close()
		}
		// Otherwise a sweep came before the lock.
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(err, os.Remove(d.Path))
		}
	}
}

func orSystem(parent string) string {
	if parent == "" {
		return os.TempDir()
	}
	return parent
}

// Remove deletes the directory, if it has not been renamed.
func (d *Dir) Remove() error {
	defer d.held.Close()
	return RemoveAll(d.Path)
}

// Sweep removes the directories in parent that were made with this prefix or a
// longer one, and whose process is gone. What resists stays.
func Sweep(parent, prefix string) {
	dir, err := os.Open(orSystem(parent))
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		rest, ok := strings.CutSuffix(name, suffix)
		if !ok || len(rest) < len(prefix)+digits || !strings.HasPrefix(rest, prefix) || strings.Trim(rest[len(rest)-digits:], "0123456789abcdef") != "" {
			continue
		}
		path := filepath.Join(dir.Name(), name)
		if info, err := os.Lstat(path); err != nil || !info.IsDir() {
			continue
		}
		if held, err := lock.OpenDir(path); err == nil {
			if held.TryAlone() {
				_ = RemoveAll(path)
			}
			held.Close()
		}
	}
}

// RemoveAll is os.RemoveAll for a tree that may have read-only directories, as Go's modules do.
func RemoveAll(dir string) error {
	err := os.RemoveAll(dir)
	if info, statErr := os.Lstat(dir); err == nil || statErr != nil || !info.IsDir() {
		return err
	}
	root, openErr := os.OpenRoot(dir)
	if openErr != nil {
		return err
	}
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	root.Close()
	return os.RemoveAll(dir)
}

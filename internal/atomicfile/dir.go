package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// MakeDir is os.MkdirAll, and what it makes outlasts a power loss.
func MakeDir(path string, mode fs.FileMode) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, mode)
	}
	if err := MakeDir(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes a directory's names outlast a power loss. Windows has no call for that.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a shared drive may hide what is above one's own directory
	} else if err != nil {
		return err
	}
	defer dir.Close()
	return unlessUnsupported(dir.Sync())
}

// Some network file systems cannot sync a directory: their servers do it unasked.
func unlessUnsupported(err error) error {
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

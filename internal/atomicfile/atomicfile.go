// Package atomicfile writes small files so that no reader, and no crash, sees
// half of one, and makes files and names outlast a power loss.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lock"
)

// A file is written under a temporary name beside its place. The writer holds a
// shared lock on the directory, so one that nobody locks holds only strays.
const (
	temporaryPrefix = ".oxy-tmp-"
	temporaryDigits = 16
)

// TemporaryName returns a new name that no scan of working files takes for the user's.
func TemporaryName() string {
	return fmt.Sprintf("%s%0*x", temporaryPrefix, temporaryDigits, rand.Uint64())
}

// IsTemporary reports whether a name is one of TemporaryName's.
func IsTemporary(name string) bool {
	digits, ok := strings.CutPrefix(name, temporaryPrefix)
	return ok && len(digits) == temporaryDigits && strings.Trim(digits, "0123456789abcdef") == ""
}

// Write sets a file's content durably, and makes its directories. A file keeps
// its permissions, and a link stays a link: what it leads to is replaced.
func Write(path string, data []byte) (err error) {
	var mode fs.FileMode = 0o666
	_, err = os.Lstat(path)
	replaces := err == nil
	if replaces {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	if err := MakeDir(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	d, err := begin(path, mode)
	if err != nil {
		return err
	}
	defer d.Close()
	if replaces {
		if err := d.file.Chmod(mode); err != nil { // whatever the umask
			return err
		}
	}
	return d.finish(data, os.Rename)
}

// A Draft is a new file that has its name only once it is whole.
type Draft struct {
	// Path is the name that it will have.
	Path string
	file *os.File
	dir  *lock.Dir
}

// Create finds out at once whether a new file can be made. The Draft must be closed.
func Create(path string, mode fs.FileMode) (*Draft, error) {
	if err := checkFree(path); err != nil {
		return nil, err
	}
	return begin(path, mode)
}

func checkFree(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func begin(path string, mode fs.FileMode) (_ *Draft, err error) {
	d, parent := &Draft{Path: path}, filepath.Dir(path)
	d.dir, _ = lock.OpenDir(parent) // it may be one that can only be written
	sweep(parent, d.dir)
	d.dir.Share()
	if d.file, err = os.OpenFile(filepath.Join(parent, TemporaryName()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		d.dir.Close()
		return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	return d, nil
}

// Sweep removes the temporary files that crashes have left in a directory.
func Sweep(dir string) {
	held, _ := lock.OpenDir(dir)
	defer held.Close()
	sweep(dir, held)
}

func sweep(dir string, held *lock.Dir) {
	if !held.TryAlone() {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if IsTemporary(entry.Name()) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // the next sweep tries again
		}
	}
}

// Save gives the file its content and its name, durably. It replaces nothing.
func (d *Draft) Save(data []byte) error {
	return d.finish(data, func(from, to string) error {
		if renameExclusive(from, to) == nil {
			return nil
		}
		// Some file systems have no such call.
		if err := checkFree(to); err != nil {
			return err
		}
		return os.Rename(from, to)
	})
}

func (d *Draft) finish(data []byte, name func(from, to string) error) error {
	_, err := d.file.Write(data)
	if err := errors.Join(err, d.file.Sync(), d.file.Close()); err != nil {
		return err
	}
	if err := name(d.file.Name(), d.Path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(d.Path))
}

// Close removes what was not saved.
func (d *Draft) Close() {
	_ = d.file.Close()
	_ = os.Remove(d.file.Name()) // or else the next writer does
	d.dir.Close()
}

// Remove is os.Remove, and outlasts a power loss.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

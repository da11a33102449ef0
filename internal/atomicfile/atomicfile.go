// Package atomicfile replaces a small file so that no reader, and no crash, sees half of it.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const temporaryPrefix = ".oxy-new-"

// IsTemporary reports whether a path is one that a crash during Write may leave behind.
func IsTemporary(path string) bool { return strings.HasPrefix(filepath.Base(path), temporaryPrefix) }

// Write sets a file's content, and makes its directories. A file keeps its
// permissions, and a link stays a link: what it leads to is replaced.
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
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), temporaryPrefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && replaces {
		err = file.Chmod(mode) // whatever the umask
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

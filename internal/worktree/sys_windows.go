package worktree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const hasExecutableBit = false

// A dir is the path of a directory that was no link when it was opened.
type dir string

type file struct{ *os.File }

func openRoot(path string) (dir, error) {
	_, err := os.Stat(path)
	return dir(path), err
}

// at returns the system's path for name. A name that Windows would read as a
// path, a stream or a device gets one that every call refuses.
func (d dir) at(name string) string {
	if strings.ContainsAny(name, `\:`) || !filepath.IsLocal(name) {
		return "\x00"
	}
	return filepath.Join(string(d), name)
}

func (d dir) openDir(path string) (dir, error) {
	for prefix := range prefixes(path) {
		st, err := d.lstat(nameOf(prefix))
		if err != nil {
			return "", err
		}
		if st.kind != kindDirectory {
			return "", syscall.ENOTDIR
		}
		d = dir(d.at(nameOf(prefix)))
	}
	return d, nil
}

func (d dir) list() ([]dirEntry, error) {
	f, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	return listAndClose(f)
}

func convertStat(info fs.FileInfo, err error) (stat, error) {
	if err != nil {
		return stat{}, err
	}
	mtime := info.ModTime().UnixNano()
	return stat{
		stamp: stamp{size: info.Size(), mtime: mtime, ctime: mtime},
		perm:  uint32(info.Mode().Perm()),
		kind:  kindOfType(info.Mode()),
	}, nil
}

func (d dir) open(name string) (file, error) {
	if st, err := d.lstat(name); err == nil && st.kind == kindSymlink {
		return file{}, syscall.ELOOP
	}
	f, err := os.Open(d.at(name))
	return file{f}, err
}

func (d dir) create(name string, perm uint32) (file, error) {
	f, err := os.OpenFile(d.at(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(perm))
	return file{f}, err
}

func (d dir) readlink(name string) (string, error) {
	text, err := os.Readlink(d.at(name))
	return filepath.ToSlash(text), err
}

func (d dir) close()                          {}
func (d dir) stat() (stat, error)             { return convertStat(os.Stat(string(d))) }
func (d dir) lstat(name string) (stat, error) { return convertStat(os.Lstat(d.at(name))) }
func (d dir) mayRead(string) bool             { return true }
func (d dir) symlink(text, name string) error { return os.Symlink(text, d.at(name)) }
func (d dir) mkdir(name string) error         { return os.Mkdir(d.at(name), 0o777) }
func (d dir) unlink(name string) error        { return os.Remove(d.at(name)) }
func (d dir) rmdir(name string) error         { return syscall.Rmdir(d.at(name)) }
func (d dir) rename(from, to string) error    { return os.Rename(d.at(from), d.at(to)) }
func (d dir) renameNew(from, to string) error { return d.renameIfFree(from, to) }
func (d dir) touch() error                    { return os.Chtimes(string(d), time.Time{}, time.Now()) }

// Windows needs no lock to keep a file that is being written from removal.
func (d dir) lockShared()        {}
func (d dir) tryLockAlone() bool { return true }

func (f file) stat() (stat, error)     { return convertStat(f.Stat()) }
func (f file) chmod(perm uint32) error { return f.Chmod(fs.FileMode(perm)) }

func (f file) readAt(p []byte, offset int64) (int, error) {
	n, err := f.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

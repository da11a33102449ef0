//go:build linux || darwin

package worktree

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/oxygen-vcs/oxy/internal/content"
)

const (
	hasExecutableBit = true
	dirFlags         = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
)

// A dir is an open directory, and a file an open file. They are bare
// descriptors because an os.File costs more system calls than the work itself.
type (
	dir  int
	file int
)

// uninterrupted repeats a call that a signal broke off, as happens on network
// and user-space file systems.
func uninterrupted(call func() error) error {
	for {
		if err := call(); err != unix.EINTR { //nolint:errorlint // A bare errno, on the hottest path.
			return err
		}
	}
}

func counted(call func() (int, error)) (n int, err error) {
	err = uninterrupted(func() error {
		n, err = call()
		return err
	})
	return max(n, 0), err
}

func openAt(d dir, name string, flags int, perm uint32) (int, error) {
	return counted(func() (int, error) { return unix.Openat(int(d), name, flags|unix.O_CLOEXEC, perm) })
}

func openRoot(path string) (dir, error) {
	fd, err := openAt(unix.AT_FDCWD, path, dirFlags, 0)
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return dir(fd), nil
}

// openDir opens the directory at path below d; "" opens d again.
func (d dir) openDir(path string) (dir, error) {
	if path == "" {
		path = "."
	}
	first, rest, deep := strings.Cut(path, "/")
	if deep {
		if fd, err := d.openDeep(path); err == nil || isAbsent(err) {
			return dir(fd), err
		}
	}
	fd, err := openAt(d, first, dirFlags|unix.O_NOFOLLOW, 0)
	if err != nil || !deep {
		return dir(fd), err
	}
	defer dir(fd).close()
	return dir(fd).openDir(rest)
}

func (d dir) close() { _ = file(d).Close() }

func (d dir) stat() (stat, error) { return file(d).stat() }

func (d dir) lstat(name string) (stat, error) {
	var st unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return convertStat(&st), err
}

//nolint:unconvert // The fields' types vary by system.
func convertStat(st *unix.Stat_t) stat {
	converted := stat{
		stamp:  stamp{size: st.Size, inode: st.Ino, mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano()},
		device: uint64(st.Dev),
		perm:   uint32(st.Mode) & 0o777,
	}
	converted.kind = kindOf(uint32(st.Mode))
	return converted
}

func kindOf(mode uint32) kind {
	switch mode & unix.S_IFMT {
	case 0:
		return kindUnknown
	case unix.S_IFREG:
		return kindRegular
	case unix.S_IFLNK:
		return kindSymlink
	case unix.S_IFDIR:
		return kindDirectory
	}
	return kindSpecial
}

func (d dir) mayRead(name string) bool {
	return !errors.Is(unix.Faccessat(int(d), name, unix.R_OK, 0), unix.EACCES)
}

// open cannot hang on a FIFO or take over a terminal.
func (d dir) open(name string) (file, error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	fd, err := openAt(d, name, flags|keepAccessTime, 0)
	if errors.Is(err, unix.EPERM) { // only the file's owner may ask for that
		fd, err = openAt(d, name, flags, 0)
	}
	return file(fd), err
}

// create fails if anything has that name. The umask applies to perm.
func (d dir) create(name string, perm uint32) (file, error) {
	fd, err := openAt(d, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, perm)
	return file(fd), err
}

func (d dir) readlink(name string) (string, error) {
	var text [content.MaxPath]byte
	n, err := counted(func() (int, error) { return unix.Readlinkat(int(d), name, text[:]) })
	return string(text[:n]), err
}

func (d dir) symlink(text, name string) error {
	return uninterrupted(func() error { return unix.Symlinkat(text, int(d), name) })
}

func (d dir) mkdir(name string) error {
	return uninterrupted(func() error { return unix.Mkdirat(int(d), name, 0o777) })
}

func (d dir) unlink(name string) error {
	return uninterrupted(func() error { return unix.Unlinkat(int(d), name, 0) })
}

func (d dir) rmdir(name string) error {
	return uninterrupted(func() error { return unix.Unlinkat(int(d), name, unix.AT_REMOVEDIR) })
}

func (d dir) rename(from, to string) error {
	return uninterrupted(func() error { return unix.Renameat(int(d), from, int(d), to) })
}

// renameNew renames, unless something has the new name.
func (d dir) renameNew(from, to string) error {
	err := uninterrupted(func() error { return d.renameExclusive(from, to) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return d.renameIfFree(from, to)
	}
	return err
}

// touch sets the directory's times to the file system's present.
func (d dir) touch() error {
	return unix.UtimesNanoAt(int(d), ".", nil, 0)
}

// lockShared holds off tryLockAlone until d is closed or its process dies.
func (d dir) lockShared() {
	// Where it fails, so does tryLockAlone.
	_ = uninterrupted(func() error { return unix.Flock(int(d), unix.LOCK_SH) })
}

func (d dir) tryLockAlone() bool { return unix.Flock(int(d), unix.LOCK_EX|unix.LOCK_NB) == nil }

func (f file) stat() (stat, error) {
	var st unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstat(int(f), &st) })
	return convertStat(&st), err
}

func (f file) chmod(perm uint32) error {
	return uninterrupted(func() error { return unix.Fchmod(int(f), perm) })
}

// readAt returns fewer bytes than asked for only when the system does, and
// none at the end of the file.
func (f file) readAt(p []byte, offset int64) (int, error) {
	return counted(func() (int, error) { return unix.Pread(int(f), p, offset) })
}

func (f file) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = counted(func() (int, error) { return unix.Write(int(f), p[written:]) })
		if n == 0 && err == nil {
			err = io.ErrShortWrite
		}
		written += n
	}
	return written, err
}

func (f file) Close() error { return unix.Close(int(f)) }

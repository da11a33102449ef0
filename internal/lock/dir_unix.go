//go:build unix

package lock

import (
	"errors"
	"os"
	"syscall"
)

// A Dir is a lock on a directory itself. Writers share it, so whoever has it
// alone knows that their temporary files are strays. Where the file system has
// no such locks, nobody has it alone.
type Dir struct{ file *os.File }

// OpenDir takes no lock yet.
func OpenDir(path string) (*Dir, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
	return &Dir{file}, err
}

// Share waits for a shared lock, in place of any other.
func (d *Dir) Share() {
	for errors.Is(syscall.Flock(int(d.file.Fd()), syscall.LOCK_SH), syscall.EINTR) {
		continue
	}
}

// TryAlone reports whether it got the exclusive lock.
func (d *Dir) TryAlone() bool {
	return syscall.Flock(int(d.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

// Close gives up any lock.
func (d *Dir) Close() { _ = d.file.Close() }

package atomicfile

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// syncQuickly hands the file to the drive. Sync would also empty the drive's cache each time.
func syncQuickly(file *os.File) error {
	for {
		if err := syscall.Fsync(int(file.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fsync", err)
		}
	}
}

func syncFileSystem(string) error { return errors.ErrUnsupported }

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

func readBoot() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}

package worktree

import (
	"os"

	"golang.org/x/sys/unix"
)

const keepAccessTime = 0 // there is no such flag

// openDeep opens a directory in one call, if no part is a link.
func (d dir) openDeep(path string) (int, error) {
	return openAt(d, path, dirFlags|unix.O_NOFOLLOW_ANY, 0)
}

func (d dir) renameExclusive(from, to string) error {
	return unix.RenameatxNp(int(d), from, int(d), to, unix.RENAME_EXCL)
}

func (d dir) list() ([]dirEntry, error) {
	again, err := d.openDir("")
	if err != nil {
		return nil, err
	}
	return listAndClose(os.NewFile(uintptr(again), "."))
}

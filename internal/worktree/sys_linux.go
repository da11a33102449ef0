package worktree

import (
	"encoding/binary"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keepAccessTime spares the first read of each file a write to the disk's journal.
const keepAccessTime = unix.O_NOATIME

// openDeep opens a directory in one call, if the kernel can and no part is a link.
func (d dir) openDeep(path string) (int, error) {
	return unix.Openat2(int(d), path, &unix.OpenHow{Flags: dirFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func (d dir) renameExclusive(from, to string) error {
	return unix.Renameat2(int(d), from, int(d), to, unix.RENAME_NOREPLACE)
}

// list may be called once on an open directory.
func (d dir) list() ([]dirEntry, error) {
	const (
		lengthAt  = unsafe.Offsetof(unix.Dirent{}.Reclen)
		typeAt    = unsafe.Offsetof(unix.Dirent{}.Type)
		nameAt    = unsafe.Offsetof(unix.Dirent{}.Name)
		typeShift = 12 // from an entry's type to a file's mode
	)
	buffer := borrowBuffer()
	defer buffers.Put(buffer)
	var entries []dirEntry
	for {
		n, err := counted(func() (int, error) { return unix.Getdents(int(d), buffer[:]) })
		if n == 0 {
			return entries, err
		}
		// All names of a batch share one allocation.
		for batch, at := string(buffer[:n]), 0; at < n; at += int(binary.NativeEndian.Uint16(buffer[at+int(lengthAt):])) {
			raw := batch[at:]
			if name, _, _ := strings.Cut(raw[nameAt:], "\x00"); name != "." && name != ".." {
				entries = append(entries, dirEntry{name, kindOf(uint32(raw[typeAt]) << typeShift)})
			}
		}
	}
}

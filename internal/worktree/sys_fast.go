//go:build linux && (amd64 || arm64)

package worktree

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// lstatTerminated is lstat without copying the name or telling the scheduler.
// A warm scan does little else.
func (d dir) lstatTerminated(name terminated) (stat, error) {
	var st unix.Stat_t
	_, _, errno := unix.RawSyscall6(unix.SYS_NEWFSTATAT, uintptr(d),
		uintptr(unsafe.Pointer(unsafe.StringData(string(name)))), uintptr(unsafe.Pointer(&st)),
		unix.AT_SYMLINK_NOFOLLOW, 0, 0)
	if errno != 0 {
		return d.lstat(name.String())
	}
	return convertStat(&st), nil
}

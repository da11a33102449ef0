package faults

import (
	"maps"

	"golang.org/x/sys/unix"
)

// Only some processors have the older calls.
func init() {
	maps.Copy(signatures, map[int32]signature{
		unix.SYS_OPEN: {opens, none, 0}, unix.SYS_MKDIR: {creates, none, 0}, unix.SYS_SYMLINK: {creates, none, 1}, unix.SYS_LINK: {creates, none, 1},
		unix.SYS_RENAME: {renames, none, 1}, unix.SYS_RENAMEAT: {renames, 2, 3},
		unix.SYS_UNLINK: {removes, none, 0}, unix.SYS_RMDIR: {removes, none, 0}, unix.SYS_CHMOD: {alters, none, 0},
	})
}

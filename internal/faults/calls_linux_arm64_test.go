package faults

import "golang.org/x/sys/unix"

// Only some processors have the older call.
func init() { signatures[unix.SYS_RENAMEAT] = signature{renames, 2, 3} }

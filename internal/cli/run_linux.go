package cli

import "golang.org/x/sys/unix"

// hideProcess keeps even an unconfined command, unless it is root, from
// reading the passphrase out of this process's environment or memory.
func hideProcess() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

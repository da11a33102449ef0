//go:build unix

package cli

import "syscall"

// become returns only if the program cannot be started.
func become(path string, args, environment []string) error {
	err := syscall.Exec(path, append([]string{path}, args...), environment)
	return failf(codeFailed, "cannot run %s: %v", path, err)
}

//go:build linux || darwin || freebsd

package daemon

import "golang.org/x/sys/unix"

func freeBytes(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil || disk.Blocks == 0 { // some file systems tell nothing
		return unknownRoom, err
	}
	return int64(uint64(disk.Bavail) * uint64(disk.Bsize)), nil //nolint:unconvert // the types differ by system
}

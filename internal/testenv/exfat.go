package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// ExFAT mounts an empty file system that folds letter case and has no hard
// links, until the test ends. If it cannot, it skips the test and says why.
func ExFAT(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	image, mountPoint := filepath.Join(dir, "image"), filepath.Join(dir, "mount")
	if err := os.Mkdir(mountPoint, 0o777); err != nil {
		tb.Fatal(err)
	}
	run := func(args ...string) string {
		out, err := exec.Command(args[0], args[1:]...).Output()
		if err != nil {
			tb.Skipf("no exFAT file system (it takes root, exfatprogs and exfat-fuse): %s: %v", args[0], err)
		}
		return strings.TrimSpace(string(out))
	}
	undo := func(args ...string) {
		tb.Cleanup(func() {
			if err := exec.Command(args[0], args[1:]...).Run(); err != nil {
				tb.Errorf("%s: %v", args[0], err)
			}
		})
	}
	run("truncate", "--size=32M", image)
	run("mkfs.exfat", image)
	device := run("losetup", "--find", "--show", image)
	undo("losetup", "--detach", device)
	run("mount.exfat-fuse", device, mountPoint)
	undo("umount", mountPoint)
	return mountPoint
}

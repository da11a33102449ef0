package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	// Beyond manyPaths it is quicker to sync the whole file system, although that waits for others' writes too.
	manyPaths = 256
	// Syncs that overlap share the file system's journal commits.
	syncsAtOnce = 16
)

// SyncPaths makes durable what some slash-separated paths below a directory
// hold, or that they are gone. On macOS a full sync of any file must follow.
func SyncPaths(dir string, paths ...string) error {
	if len(paths) == 0 {
		return nil
	}
	if len(paths) > manyPaths {
		if err := syncFileSystem(dir); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	seen := map[string]bool{}
	for _, name := range paths {
		for ; !seen[name]; name = path.Dir(name) {
			seen[name] = true
		}
	}
	for name := range seen {
		group.Go(func() error { return syncBelow(root, name) })
	}
	return group.Wait()
}

func syncBelow(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil //nolint:nilerr // what is gone, or is a link, is synced with its directory
	}
	flag := os.O_RDONLY | syscall.O_NONBLOCK
	if runtime.GOOS == "windows" {
		if flag = os.O_WRONLY; info.IsDir() {
			return nil
		}
	}
	file, err := root.OpenFile(name, flag, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil // somebody else has changed it since
	} else if err != nil {
		return err
	}
	defer file.Close()
	return unlessUnsupported(syncQuickly(file))
}

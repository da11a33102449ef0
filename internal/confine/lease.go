package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
)

// Each confined command has a directory in runsDir while it runs.
const (
	runsDir = "runs"
	// leaseLock is held meanwhile. Once it is, leaseList names what the command may write, with zero bytes between.
	leaseLock, leaseList = "lock", "writable"
)

// A lease keeps new workspaces out of a running command's reach: its access cannot be narrowed later.
type lease struct {
	dir  string
	held *lock.Lock
}

func (s Site) lease(writable []string) (_ *lease, err error) {
	if _, err := s.leased(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.path(runsDir), 0o777); err != nil {
		return nil, err
	}
	l, resolved := &lease{}, make([]string, len(writable))
	for i, path := range writable {
		resolved[i] = sandbox.Real(path)
	}
	if l.dir, err = os.MkdirTemp(s.path(runsDir), ""); err != nil {
		return nil, err
	}
	if l.held, err = lock.Try(filepath.Join(l.dir, leaseLock), lock.Exclusive); err == nil {
		err = os.WriteFile(filepath.Join(l.dir, leaseList), []byte(strings.Join(resolved, "\x00")), 0o666)
	}
	if err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

func (l *lease) release() {
	_ = os.RemoveAll(l.dir) // or else the next run does
	l.held.Release()
}

func runDirs(root string) (dirs []string) {
	dir := filepath.Join(root, layout.StoreDir, runsDir)
	entries, _ := os.ReadDir(dir) // there is none before the first run
	for _, e := range entries {
		dirs = append(dirs, filepath.Join(dir, e.Name()))
	}
	return dirs
}

// leased returns what running commands may write, and clears away the leases of killed ones.
func (s Site) leased() (paths []string, err error) {
	for _, dir := range runDirs(s.Root) {
		var free *lock.Lock
		list, err := os.ReadFile(filepath.Join(dir, leaseList))
		if err == nil {
			free, err = lock.Try(filepath.Join(dir, leaseLock), lock.Shared)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // it is just beginning or ending
		case err != nil:
			return nil, err
		case free != nil:
			(&lease{dir, free}).release()
		case len(list) > 0:
			paths = append(paths, strings.Split(string(list), "\x00")...)
		}
	}
	return paths, nil
}

// CheckUnleased refuses a place for a workspace that a running command could write.
func (s Site) CheckUnleased(dir string) error {
	paths, err := s.leased()
	if i := slices.IndexFunc(paths, func(path string) bool { return sandbox.Within(path, dir) }); i >= 0 {
		return errkind.New(errkind.Blocked, "a confined command that is running may write in %s: choose a directory outside that, or wait for it to end", paths[i])
	}
	return err
}

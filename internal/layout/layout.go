// Package layout finds workspaces on disk, and the repositories that they belong to.
package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
)

// Names in and of a repository's own directory.
const (
	StoreDir  = ".oxy"
	AgentsDir = "agents"
	WorkDir   = "work"
	// DroppedDir holds what dropped workspaces had that is not stored.
	DroppedDir = "dropped"
	// PinsDir has an empty file for each pin, from before its git refs are made. Linked
	// worktrees share their refs, so a pin that no record has may be another repository's.
	PinsDir = "pins"
)

const (
	// StagingDir is where, in its own directory, a clone is built. Nothing takes it for a repository.
	StagingDir = ".oxy-clone"
	// StagingLock has a temporary file's name, so that no commit takes it in after a crash.
	StagingLock = ".oxy-tmp-0000000000000000"
)

// databaseFile is package store's.
const databaseFile = "store.db"

// RootName is the name of the first workspace.
const RootName = "default"

// A Location is a workspace on disk, and the repository that it belongs to.
type Location struct {
	// Root is the first workspace, which holds the store.
	Root, Dir, Name string
	// Subdir is where in the workspace the search began.
	Subdir string
}

// A workspace outside .oxy/agents has a file named .oxy that leads back to its repository.
const markerFormat = "oxy workspace %q of %q\n"

// WriteMarker makes a directory lead to its repository.
func WriteMarker(dir, name, root string) error {
	return atomicfile.Write(filepath.Join(dir, StoreDir), fmt.Appendf(nil, markerFormat, name, root))
}

// ResolveDir returns an absolute path without links.
func ResolveDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// A NestedCheckoutError reports a git checkout that lies in a workspace. A command
// there would leave its files out, and act on the ones outside.
type NestedCheckoutError struct {
	// Checkout and Workspace are the two directories.
	Checkout, Workspace string
	// Worktree says that the checkout is one that `git worktree` has made.
	Worktree bool
}

func (e *NestedCheckoutError) Error() string {
	if e.Worktree {
		return fmt.Sprintf("%s is a git worktree, whose files are no part of the repository in %s: work there, or in a workspace from `oxy agent start` or `oxy workspace add`", e.Checkout, e.Workspace)
	}
	return fmt.Sprintf("%s is a git repository of its own, whose files are no part of the workspace in %s: run this there, or use git here", e.Checkout, e.Workspace)
}

func (*NestedCheckoutError) Unwrap() error { return errkind.NoRepository }

// Locate finds the innermost workspace around a directory. It returns that with a [*NestedCheckoutError] too.
func Locate(start string) (Location, error) {
	start, err := ResolveDir(start)
	if err != nil {
		return Location{}, errkind.With(errkind.NoRepository, err)
	}
	var nested *NestedCheckoutError
	for dir := start; ; dir = filepath.Dir(dir) {
		if at, found, err := WorkspaceAt(dir); found && nested != nil {
			nested.Workspace = dir
			return at, nested
		} else if found || err != nil {
			at.Subdir = strings.TrimPrefix(filepath.ToSlash(start[len(dir):]), "/")
			return at, err
		}
		if git, found := gitdir.Find(dir); found {
			nested = &NestedCheckoutError{Checkout: dir, Worktree: git.Git != git.Common}
		}
		// From here the search would arrive at the owner's workspace, and use the owner's keys.
		if filepath.Base(dir) == StoreDir {
			return Location{}, errkind.New(errkind.NoRepository, "%s is inside %s, and not in a workspace", start, StoreDir)
		}
		if dir == filepath.Dir(dir) {
			return Location{}, errkind.New(errkind.NoRepository, "%s is not in an Oxygen repository: run `oxy init` to make one", start)
		}
	}
}

// WorkspaceAt looks only at dir itself.
func WorkspaceAt(dir string) (at Location, found bool, err error) {
	// An agent's workspace is known by its place, which nothing inside it can change.
	if agents := filepath.Dir(dir); filepath.Base(agents) == AgentsDir && filepath.Base(filepath.Dir(agents)) == StoreDir {
		return Location{Root: filepath.Dir(filepath.Dir(agents)), Dir: dir, Name: filepath.Base(dir)}, true, nil
	}
	marker := filepath.Join(dir, StoreDir)
	info, err := os.Stat(marker)
	if err != nil {
		return at, false, nil //nolint:nilerr // no .oxy here, or none that may be read
	}
	if info.IsDir() {
		// A key directory may have the same name, so look for the store.
		return Location{Root: dir, Dir: dir, Name: RootName}, isRepository(dir), nil
	}
	if at, err = readMarker(dir, info); err == nil && !isRepository(at.Root) {
		err = errkind.New(errkind.NoRepository, "%s names the repository %s, which is not there: if it has moved, correct that file", marker, at.Root)
	}
	return at, err == nil, err
}

func isRepository(root string) bool {
	work := filepath.Join(root, StoreDir, WorkDir)
	_, err := os.Stat(work)
	// It has only locks and caches, which a backup may leave out.
	if errors.Is(err, fs.ErrNotExist) && Exists(filepath.Join(root, StoreDir, databaseFile)) {
		_ = os.Mkdir(work, 0o777) // where nothing can be written, no lock is needed
		return true
	}
	return err == nil
}

func readMarker(dir string, info fs.FileInfo) (at Location, err error) {
	at.Dir = dir
	marker := filepath.Join(dir, StoreDir)
	var text []byte
	if info.Mode().IsRegular() && info.Size() < 1<<16 {
		if text, err = os.ReadFile(marker); err != nil {
			return at, err
		}
	}
	if _, err := fmt.Sscanf(string(text), markerFormat, &at.Name, &at.Root); err != nil {
		return at, errkind.New(errkind.NoRepository, "%s is not a workspace's marker, which reads: oxy workspace %s of %s",
			marker, strconv.Quote("NAME"), strconv.Quote("DIRECTORY"))
	}
	return at, nil
}

// CheckClaim refuses a workspace's recorded directory that is now something else. A copy of a
// repository has the original's records, and a directory may be deleted and its path used again.
func (at Location) CheckClaim() error {
	marker := filepath.Join(at.Dir, StoreDir)
	var marked Location
	info, err := os.Stat(marker)
	if err == nil {
		marked, err = readMarker(at.Dir, info)
	}
	switch {
	case err != nil:
		// `git clean` takes the marker from an agent, but not its private repository.
		if entries, _ := os.ReadDir(at.Dir); len(entries) == 0 || gitdir.IsPrivateOf(at.Dir, at.Name) {
			return nil
		}
		return errkind.New(errkind.NotFound, "%s has no file %s that marks it as workspace %q; if it still is that, write this line there: %s",
			at.Dir, StoreDir, at.Name, strings.TrimSpace(fmt.Sprintf(markerFormat, at.Name, at.Root)))
	case marked.Name == at.Name && (marked.Root == at.Root || !isRepository(marked.Root) || sameDir(marked.Root, at.Root)):
		return nil // the repository may have moved
	}
	return errkind.New(errkind.NotFound, "%s belongs to the repository in %s, as its workspace %q: work on it from there", at.Dir, marked.Root, marked.Name)
}

func sameDir(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// MendMarker puts back the file that leads from a workspace elsewhere to its
// repository. A command may have changed it, or removed it with `git clean`.
func MendMarker(dir, name, root string) error {
	if at, _, err := WorkspaceAt(dir); err == nil && at.Root == root && at.Name == name {
		return nil
	}
	inside, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer inside.Close()
	if err := inside.Remove(StoreDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return inside.WriteFile(StoreDir, fmt.Appendf(nil, markerFormat, name, root), 0o666)
}

// Exists reports whether there is a file, directory or link at a path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

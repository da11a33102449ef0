package oxygen

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
)

// A location is a workspace on disk, and the repository that it belongs to.
type location struct {
	root, dir, name string
	// subdir is where in the workspace the search began.
	subdir string
}

// A workspace outside .oxy/agents has a file named .oxy that leads back to its repository.
const markerFormat = "oxy workspace %q of %q\n"

func writeMarker(dir, name, root string) error {
	return atomicfile.Write(filepath.Join(dir, storeDir), fmt.Appendf(nil, markerFormat, name, root))
}

func resolveDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// locate finds the innermost workspace around a directory.
func locate(start string) (location, error) {
	start, err := resolveDir(start)
	if err != nil {
		return location{}, withKind(ErrNoRepository, err)
	}
	worktree := ""
	for dir := start; ; dir = filepath.Dir(dir) {
		if at, found, err := workspaceAt(dir); found && worktree != "" {
			// A command here would leave these files out, and act on the ones outside.
			return location{}, errorf(ErrNoRepository, "%s is a git worktree, whose files are no part of the repository in %s: work there, or in a workspace from `oxy agent start` or `oxy workspace add`", worktree, dir)
		} else if found || err != nil {
			at.subdir = strings.TrimPrefix(filepath.ToSlash(start[len(dir):]), "/")
			return at, err
		}
		if git, found := gitdir.Find(dir); found && git.Git != git.Common {
			worktree = dir
		}
		// From here the search would arrive at the owner's workspace, and use the owner's keys.
		if filepath.Base(dir) == storeDir {
			return location{}, errorf(ErrNoRepository, "%s is inside %s, and not in a workspace", start, storeDir)
		}
		if dir == filepath.Dir(dir) {
			return location{}, errorf(ErrNoRepository, "%s is not in an Oxygen repository: run `oxy init` to make one", start)
		}
	}
}

func workspaceAt(dir string) (at location, found bool, err error) {
	// An agent's workspace is known by its place, which nothing inside it can change.
	if agents := filepath.Dir(dir); filepath.Base(agents) == agentsDir && filepath.Base(filepath.Dir(agents)) == storeDir {
		return location{root: filepath.Dir(filepath.Dir(agents)), dir: dir, name: filepath.Base(dir)}, true, nil
	}
	marker := filepath.Join(dir, storeDir)
	info, err := os.Stat(marker)
	if err != nil {
		return at, false, nil //nolint:nilerr // no .oxy here, or none that may be read
	}
	if info.IsDir() {
		// A key directory may have the same name, so look for the store.
		_, err := os.Stat(filepath.Join(marker, workDir))
		return location{root: dir, dir: dir, name: rootName}, err == nil, nil
	}
	at.dir = dir
	var text []byte
	if info.Mode().IsRegular() && info.Size() < 1<<16 {
		if text, err = os.ReadFile(marker); err != nil {
			return at, false, err
		}
	}
	if _, err := fmt.Sscanf(string(text), markerFormat, &at.name, &at.root); err != nil {
		return at, false, errorf(ErrNoRepository, "%s is not a workspace's marker, which reads: oxy workspace %s of %s",
			marker, strconv.Quote("NAME"), strconv.Quote("DIRECTORY"))
	}
	if _, err := os.Stat(filepath.Join(at.root, storeDir, workDir)); err != nil {
		return at, false, errorf(ErrNoRepository, "%s names the repository %s, which is not there: if it has moved, correct that file", marker, at.root)
	}
	return at, true, nil
}

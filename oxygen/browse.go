package oxygen

import (
	"context"
	"path"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A FileEntry is a committed file, or a directory that holds some.
type FileEntry struct {
	Path Path `json:"path"`
	// Mode is directory, regular, executable, symlink or submodule.
	Mode       string `json:"mode"`
	Size       int64  `json:"size"`
	Conflicted bool   `json:"conflicted"`
}

const directoryMode = "directory"

// IsDir reports whether the entry is a directory.
func (e FileEntry) IsDir() bool { return e.Mode == directoryMode }

// Name returns the last part of the path.
func (e FileEntry) Name() Path { return Path(path.Base(string(e.Path))) }

func fileEntry(e tree.Entry) FileEntry {
	if dir, isDir := strings.CutSuffix(e.Path, "/"); isDir {
		return FileEntry{Path: Path(dir), Mode: directoryMode}
	}
	return FileEntry{Path(e.Path), e.Mode.String(), e.Size, e.Conflicted}
}

// A Listing is what a path names and, for a directory, what is directly in it, in byte order.
type Listing struct {
	FileEntry
	Entries []FileEntry `json:"entries"`
}

// List describes a committed file or directory. "." is the root.
func (w *Workspace) List(ctx context.Context, path string, options CatOptions) (Listing, error) {
	path, err := w.cleanPath(path)
	if err != nil {
		return Listing{}, err
	}
	return view(ctx, w, func(k *work) (Listing, error) {
		t, err := k.treeAt(options.At)
		if err != nil {
			return Listing{}, err
		}
		entries, err := t.List(path)
		if err != nil || len(entries) > 0 || path == "" {
			return Listing{FileEntry{Path: Path(path), Mode: directoryMode}, convert(entries, fileEntry)}, err
		}
		_, e, err := k.fileAt(path, options.At)
		return Listing{fileEntry(e), []FileEntry{}}, err
	})
}

func (k *work) treeAt(at string) (tree.Tree, error) {
	if at == "" {
		return k.Tree(k.current().State)
	}
	state, _, err := k.stateAt(at)
	if err != nil {
		return tree.Tree{}, err
	}
	return k.Tree(state)
}

// Conflicts lists the current bookmark's committed conflicts. Unlike [Workspace.Status], it reads no working file.
func (w *Workspace) Conflicts(ctx context.Context) ([]Conflict, error) {
	return view(ctx, w, func(k *work) ([]Conflict, error) { return k.conflicts(k.current().State) })
}

package oxygen

import (
	"context"
	"path"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A FileEntry is a committed file, or a directory that holds some.
type FileEntry struct {
	// Path is empty for the root.
	Path Path `json:"path"`
	// Mode is directory, regular, executable, symlink or submodule.
	Mode string `json:"mode"`
	// Size is in bytes.
	Size int64 `json:"size"`
	// Conflicted says that the file has a conflict.
	Conflicted bool `json:"conflicted"`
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

// A FileListing is what a path names and, for a directory, what is directly in it, in byte order.
type FileListing struct {
	FileEntry
	// Entries is empty for a file.
	Entries []FileEntry `json:"entries"`
	// Unsized says that the entries have no Size. It is set for most imported commits after gc, whose files would have to be derived.
	Unsized bool `json:"unsized"`
}

// ListFilesOptions say which version of the files to list.
type ListFilesOptions struct {
	// At is as in [CatOptions].
	At string
}

// ListFiles describes a committed file or directory. "." is the root.
func (w *Workspace) ListFiles(ctx context.Context, path string, options ListFilesOptions) (FileListing, error) {
	path, err := w.cleanPath(path)
	if err != nil {
		return FileListing{}, err
	}
	return work.View(ctx, w.space, func(k *work.Attempt) (FileListing, error) {
		state, dir := k.Current().State, FileEntry{Path: Path(path), Mode: directoryMode}
		if options.At != "" {
			if state, _, err = selection.FindState(k, options.At, k.CommitView); err != nil {
				return FileListing{}, err
			}
		}
		if entries, ok, err := k.Outline(state, path); err != nil || ok && len(entries) > 0 {
			return FileListing{dir, lists.Map(entries, fileEntry), true}, err
		}
		t, err := k.TreeWith(state, path)
		if err != nil {
			return FileListing{}, err
		}
		entries, err := t.List(path)
		if err != nil || len(entries) > 0 || path == "" {
			return FileListing{dir, lists.Map(entries, fileEntry), false}, err
		}
		e, err := t.Lookup(path)
		if err == nil && (!e.Exists() || e.Conflicted) {
			_, e, err = selection.FileAt(k, path, options.At)
		}
		return FileListing{fileEntry(e), []FileEntry{}, false}, err
	})
}

// ListConflictsOptions adjust [Workspace.Conflicts]. There are none yet.
type ListConflictsOptions struct{}

// Conflicts lists the current bookmark's committed conflicts. Unlike [Workspace.Status], it reads no working file.
func (w *Workspace) Conflicts(ctx context.Context, _ ListConflictsOptions) ([]Conflict, error) {
	return work.View(ctx, w.space, func(k *work.Attempt) ([]Conflict, error) { return conflictsAt(k, k.Current().State) })
}

package memfs

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// FS returns the files as an fs.FS. A symbolic link opens as a file that holds its text.
func (f *Files) FS() fs.FS { return fileSystem{f} }

type fileSystem struct{ files *Files }

func (s fileSystem) Open(name string) (file fs.File, err error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	err = s.files.with(context.Background(), func(v view) (err error) {
		file, err = v.openPath(name)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file, nil
}

func (v view) openPath(name string) (fs.File, error) {
	p := name
	if name == "." {
		p = ""
	} else if e, err := v.read(p); err != nil {
		return nil, err
	} else if e.Exists() {
		return &file{info{path.Base(name), e.File}, bytes.NewReader(e.data)}, nil
	}
	if isDir, err := v.isDir(p); err != nil {
		return nil, err
	} else if !isDir {
		return nil, fs.ErrNotExist
	}
	entries, err := v.list(p)
	return &directory{info{name: path.Base(name)}, entries}, err
}

func (v view) list(dir string) ([]fs.DirEntry, error) {
	stored, err := v.tree.List(dir)
	if err != nil {
		return nil, err
	}
	children := map[string]content.File{}
	for _, e := range stored {
		p, isDir := strings.CutSuffix(e.Path, "/")
		_, gone := v.edits[p]
		if isDir {
			if isDir, err = v.isDir(p); err != nil {
				return nil, err
			}
			gone = !isDir
		}
		if !gone {
			children[path.Base(p)] = e.File
		}
	}
	for p, e := range v.edits {
		if e.Exists() && content.Covers(dir, p) {
			name, _, deeper := strings.Cut(strings.TrimPrefix(p[len(dir):], "/"), "/")
			if children[name] = e.File; deeper {
				children[name] = content.File{}
			}
		}
	}
	entries := make([]fs.DirEntry, 0, len(children))
	for _, name := range slices.Sorted(maps.Keys(children)) {
		entries = append(entries, fs.FileInfoToDirEntry(info{name, children[name]}))
	}
	return entries, nil
}

// An info describes a file or, with the zero File, a directory.
type info struct {
	name string
	file content.File
}

func (i info) Name() string               { return i.name }
func (i info) Size() int64                { return i.file.Size }
func (i info) ModTime() time.Time         { return time.Time{} }
func (i info) IsDir() bool                { return i.Mode().IsDir() }
func (i info) Sys() any                   { return nil }
func (i info) Stat() (fs.FileInfo, error) { return i, nil }
func (i info) Close() error               { return nil }

func (i info) Mode() fs.FileMode {
	switch i.file.Mode {
	case content.Absent:
		return fs.ModeDir | 0o755
	case content.Executable:
		return 0o755
	case content.Symlink:
		return fs.ModeSymlink | 0o777
	case content.Submodule:
		return fs.ModeIrregular | 0o644
	}
	return 0o644
}

type file struct {
	info
	*bytes.Reader
}

type directory struct {
	info
	unread []fs.DirEntry
}

func (d *directory) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.name, Err: fs.ErrInvalid}
}

func (d *directory) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := d.unread[:n]
	d.unread = d.unread[n:]
	return entries, nil
}

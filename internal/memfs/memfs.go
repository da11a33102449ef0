// Package memfs is a workspace without a directory: a stored state, with
// uncommitted files in memory on top. It stands in for a worktree.Tree.
package memfs

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// An Opener runs fn on the tree of a state.
type Opener func(ctx context.Context, state history.StateID, fn func(tree.Tree) error) error

// Files is safe for concurrent use.
type Files struct {
	open Opener
	// excludeFiles is as in worktree.Options.
	excludeFiles []string
	// state changes under mu, and is read without it: by callers inside a store
	// transaction, which whoever holds mu may be waiting for.
	state atomic.Pointer[history.StateID]
	// frozen makes Write, Remove and Rename fail.
	frozen atomic.Bool

	mu sync.Mutex
	// edits overrides the state's tree. A zero File deletes.
	edits map[string]edit
	// below counts the edits that put a file under each directory.
	below map[string]int
}

type edit struct {
	content.File
	data []byte
}

// New returns the files of a state.
func New(open Opener, state history.StateID, excludeFiles []string) *Files {
	f := &Files{open: open, excludeFiles: excludeFiles, edits: map[string]edit{}, below: map[string]int{}}
	f.state.Store(&state)
	return f
}

// State returns the state that the files are based on.
func (f *Files) State() history.StateID { return *f.state.Load() }

// Freeze makes further edits fail with fs.ErrClosed, until thaw is called.
func (f *Files) Freeze() (thaw func()) {
	f.frozen.Store(true)
	return func() { f.frozen.Store(false) }
}

// editing is with for a caller's edit.
func (f *Files) editing(ctx context.Context, fn func(view) error) error {
	return f.with(ctx, func(v view) error {
		if f.frozen.Load() {
			return fs.ErrClosed
		}
		return fn(v)
	})
}

// A view is the files, locked, with their tree open.
type view struct {
	*Files
	tree tree.Tree
}

func (f *Files) with(ctx context.Context, fn func(view) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open(ctx, f.State(), func(t tree.Tree) error { return fn(view{f, t}) })
}

func (f *Files) put(path string, e edit) {
	f.forget(path)
	f.edits[path] = e
	f.count(path, 1)
}

func (f *Files) forget(path string) {
	f.count(path, -1)
	delete(f.edits, path)
}

func (f *Files) count(path string, delta int) {
	if f.edits[path].Exists() {
		for dir := range content.Parents(path) {
			f.below[dir] += delta
		}
	}
}

func (v view) stat(path string) (content.File, error) {
	if e, ok := v.edits[path]; ok {
		return e.File, nil
	}
	e, err := v.tree.Lookup(path)
	return e.File, err
}

// read returns a path's content, which the caller must not change.
func (v view) read(path string) (edit, error) {
	if e, ok := v.edits[path]; ok {
		return e, nil
	}
	e, err := v.tree.Lookup(path)
	if err != nil {
		return edit{}, err
	}
	data, err := v.tree.Bytes(e)
	return edit{e.File, data}, err
}

func (v view) isDir(path string) (bool, error) {
	if path == "" || v.below[path] > 0 {
		return true, nil
	}
	for e, err := range v.tree.Under(path) {
		if _, deleted := v.edits[e.Path]; err != nil || !deleted && e.Path != path {
			return err == nil, err
		}
	}
	return false, nil
}

// under lists the file at a path, or the files below it.
func (v view) under(path string) ([]string, error) {
	var paths []string
	for e, err := range v.tree.Under(path) {
		if err != nil {
			return nil, err
		}
		if _, edited := v.edits[e.Path]; !edited {
			paths = append(paths, e.Path)
		}
	}
	for p, e := range v.edits {
		if e.Exists() && content.Covers(path, p) {
			paths = append(paths, p)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

// obstacle returns what keeps a file from being written at a path, or "".
func (v view) obstacle(path string) (string, error) {
	for dir := range content.Parents(path) {
		if file, err := v.stat(dir); err != nil || file.Exists() {
			return dir, err
		}
	}
	if isDir, err := v.isDir(path); err != nil || isDir {
		return path, err
	}
	return "", nil
}

// ErrInTheWay refuses a path that cannot hold a file.
var ErrInTheWay = errors.New("a file is where a directory is needed, or a directory where the file should be")

func (v view) checkFree(path string) error {
	if err := content.CheckPath(path); err != nil {
		return err
	}
	obstacle, err := v.obstacle(path)
	if err == nil && obstacle != "" {
		err = ErrInTheWay
	}
	return err
}

// Write sets a file's content and mode.
func (f *Files) Write(ctx context.Context, path string, data []byte, mode content.Mode) error {
	e := edit{content.Describe(mode, data), bytes.Clone(data)}
	return f.editing(ctx, func(v view) error {
		err := v.checkFree(path)
		if err == nil {
			v.put(path, e)
		}
		return err
	})
}

// Remove deletes a file, or a directory with all that is in it.
func (f *Files) Remove(ctx context.Context, path string) error {
	return f.editing(ctx, func(v view) error {
		paths, err := v.existing(path)
		for _, p := range paths {
			v.put(p, edit{})
		}
		return err
	})
}

func (v view) existing(path string) ([]string, error) {
	if err := content.CheckPath(path); err != nil {
		return nil, err
	}
	paths, err := v.under(path)
	if err == nil && len(paths) == 0 {
		err = fs.ErrNotExist
	}
	return paths, err
}

// Rename moves a file or directory. Only a file may replace a file.
func (f *Files) Rename(ctx context.Context, from, to string) error {
	return f.editing(ctx, func(v view) error { return v.rename(from, to) })
}

func (v view) rename(from, to string) error {
	paths, err := v.existing(from)
	if err != nil || from == to {
		return err
	}
	if content.Covers(from, to) {
		return fs.ErrInvalid
	}
	moved := map[string]edit{}
	for _, p := range paths {
		if err := v.checkFree(to + p[len(from):]); err != nil {
			return err
		}
		if moved[p], err = v.read(p); err != nil {
			return err
		}
	}
	if err := v.checkFree(to); err != nil {
		return err
	}
	for _, p := range slices.Sorted(maps.Keys(moved)) {
		v.put(p, edit{})
		v.put(to+p[len(from):], moved[p])
	}
	return nil
}

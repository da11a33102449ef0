// Package gittree carries files between git's trees and Oxygen's.
package gittree

import (
	"context"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/rename"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Source returns a file of git's, in the form that is to be recorded. It is called from many goroutines.
type Source func(git.Entry) (tree.Working, error)

// Draft begins the change that gives each path of the deltas its new file,
// whatever the tree has there: a conflict at such a path ends. It follows renames.
func Draft(ctx context.Context, t tree.Tree, read Source, deltas []git.Delta) (*tree.Draft, error) {
	draft := t.Draft()
	var deleted, added []rename.File
	olds, news := map[string]tree.Entry{}, map[string]git.File{}
	var kept []string
	for _, d := range deltas {
		if err := content.CheckPath(d.Path); err != nil {
			return nil, err
		}
		old, err := t.Lookup(d.Path)
		if err != nil {
			return nil, err
		}
		olds[d.Path], news[d.Path] = old, d.New
		switch {
		case old.Exists() && d.New.Mode == content.Absent:
			deleted = append(deleted, rename.File{Path: d.Path, File: old.File})
		case d.New.Mode != content.Absent:
			kept = append(kept, d.Path)
		}
	}
	for _, path := range kept {
		if len(deleted) > 0 && !olds[path].Exists() {
			w, err := read(git.Entry{Path: path, File: news[path]})
			if err != nil {
				return nil, err
			}
			added = append(added, rename.File{Path: path, File: describe(w)})
		}
	}
	pairs, err := rename.Detect(deleted, added, func(f rename.File) ([]byte, error) {
		if old := olds[f.Path]; old.Exists() {
			return t.Bytes(old)
		}
		w, err := read(git.Entry{Path: f.Path, File: news[f.Path]})
		return w.Data, err
	})
	if err != nil {
		return nil, err
	}
	for _, p := range pairs {
		olds[p.To], olds[p.From] = olds[p.From], tree.Entry{}
	}
	for _, f := range deleted {
		if old := olds[f.Path]; old.Exists() {
			if err := draft.Delete(old); err != nil {
				return nil, err
			}
		}
	}
	return draft, parallel.For(ctx, len(kept), func(i int) error {
		w, err := read(git.Entry{Path: kept[i], File: news[kept[i]]})
		if err != nil {
			return err
		}
		if old := olds[w.Path]; old.Exists() {
			return draft.Replace(old, w)
		}
		return draft.Add(w)
	})
}

// Read returns a file of git's. One that is too large for memory goes straight into the store.
func Read(t tree.Tree, objects *git.Objects, e git.Entry) (tree.Working, error) {
	w := tree.Working{Path: e.Path, Mode: e.Mode}
	if e.Mode == content.Submodule {
		w.Data = []byte(e.ID.String())
		return w, nil
	}
	err := objects.Stream(e.ID, func(o git.Object) (err error) {
		switch {
		case o.Type != "blob":
			return fmt.Errorf("git object %s is a %s, not a file", o.ID, o.Type)
		case e.Mode == content.Symlink && (o.Size == 0 || o.Size > content.MaxPath):
			return &content.PathError{Path: e.Path, Reason: "is a symbolic link whose target is empty or too long"}
		case o.Size > content.TextLimit:
			w.Blob = &change.Blob{Kind: change.Binary}
			w.Blob.ID, w.Blob.Size, err = t.CopyBlob(o)
		default:
			w.Data, err = o.Bytes()
		}
		return err
	})
	return w, err
}

func describe(w tree.Working) content.File {
	if w.Blob != nil {
		return content.File{Mode: w.Mode, Size: w.Blob.Size, ID: w.Blob.ID}
	}
	return content.Describe(w.Mode, w.Data)
}

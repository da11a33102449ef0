// Package gittree carries files between git's trees and Oxygen's.
package gittree

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/rename"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Source returns a file of git's, in the form that is to be recorded. from is the path of the
// recorded file that becomes it, once one is known to. It is called from many goroutines.
type Source func(e git.Entry, from string) (tree.Working, error)

// Draft begins the change that gives each path of the deltas its new file,
// whatever the tree has there: a conflict at such a path ends. It follows renames.
func Draft(ctx context.Context, t tree.Tree, read Source, deltas []git.Delta) (*tree.Draft, error) {
	d := drafting{read: read, tree: t, draft: t.Draft(), byPath: map[string]*target{}}
	if err := d.aimAt(deltas); err != nil {
		return nil, err
	}
	return d.draft, d.run(ctx)
}

// DraftCommit begins the change that turns the union of a commit's parents into the commit's
// files, and leaves nothing to settle. The deltas lead there from the tree of its first parent.
func (r *Reader) DraftCommit(ctx context.Context, union, first tree.Tree, deltas []git.Delta) (*tree.Draft, error) {
	draft, open, err := union.SettleAll()
	if err != nil {
		return nil, err
	}
	read := func(e git.Entry, _ string) (tree.Working, error) {
		if blob, ready := r.Ahead[e.ID]; ready && e.Mode.IsFile() {
			return tree.Working{Path: e.Path, Mode: e.Mode, Data: blob.Data, ID: blob.ID}, nil
		}
		return Read(union, r.Objects, e)
	}
	d := drafting{read: read, seen: &r.seen, tree: union, draft: draft, byPath: map[string]*target{}}
	if err := d.aimAt(deltas); err != nil {
		return nil, err
	}
	// What the other parents brought, and the commit does not have, goes back.
	err = first.Diff(union, func(was, _ tree.Entry) error {
		d.aim(&target{path: was.Path, kept: was})
		return nil
	})
	for i := 0; i < len(open) && err == nil; i++ {
		t := &target{path: open[i]}
		t.kept, err = first.Lookup(t.path)
		d.aim(t).open = true
	}
	if err != nil {
		return nil, err
	}
	return draft, d.run(ctx)
}

// A target is what one path is to hold: a file of git's, a file of another tree, or nothing.
type target struct {
	path string
	git  git.File
	kept tree.Entry
	// open says that the file there has something to settle, even if it shows as it should.
	open bool
	// from is the file that becomes this one, unless it is new.
	from tree.Entry
}

func (t *target) exists() bool { return t.git.Mode != content.Absent || t.kept.Exists() }

type drafting struct {
	read Source
	// seen is nil if read may make different files of one blob.
	seen    *seenBlobs
	tree    tree.Tree
	draft   *tree.Draft
	targets []*target
	byPath  map[string]*target
	// spare holds the old files that have no target yet.
	spare []tree.Entry
}

// aim adds a target unless its path has one, and returns the one that counts.
func (d *drafting) aim(t *target) *target {
	if d.byPath[t.path] == nil {
		d.byPath[t.path], d.targets = t, append(d.targets, t)
	}
	return d.byPath[t.path]
}

func (d *drafting) aimAt(deltas []git.Delta) error {
	for _, delta := range deltas {
		if err := content.CheckPath(delta.Path); err != nil {
			return err
		}
		d.aim(&target{path: delta.Path, git: delta.New})
	}
	return nil
}

func (d *drafting) load(t *target) (tree.Working, error) {
	if t.kept.Exists() {
		return stored(d.tree, t.kept)
	}
	w, err := d.read(git.Entry{Path: t.path, File: t.git}, t.from.Path)
	if err != nil {
		return w, err
	}
	if w.Blob == nil && w.ID == (content.ID{}) {
		w.ID = content.Sum(w.Data)
	}
	d.seen.note(t.git, describe(w))
	return w, nil
}

// file says what a target holds, if that is known without reading it.
func (d *drafting) file(t *target) (content.File, bool) {
	if t.git.Mode == content.Absent {
		return t.kept.File, true
	}
	return d.seen.find(t.git)
}

func (d *drafting) run(ctx context.Context) error {
	var wanted []*target
	for _, t := range d.targets {
		old, err := d.tree.Lookup(t.path)
		if err != nil {
			return err
		}
		if file, known := d.file(t); known && file == old.File && !t.open && !old.Conflicted {
			continue
		}
		rivals, err := d.tree.Split(old)
		if err != nil {
			return err
		}
		if len(rivals) == 1 && t.exists() {
			t.from = old
		} else {
			d.spare = append(d.spare, rivals...)
		}
		if t.exists() {
			wanted = append(wanted, t)
		}
	}
	if err := d.follow(wanted); err != nil {
		return err
	}
	for _, old := range d.spare {
		if err := d.draft.Delete(old); err != nil {
			return err
		}
	}
	return parallel.For(ctx, len(wanted), func(i int) error {
		w, err := d.load(wanted[i])
		switch {
		case err != nil:
			return err
		case wanted[i].from.Exists():
			return d.draft.Replace(wanted[i].from, w)
		}
		return d.draft.Add(w)
	})
}

// follow decides which old file becomes which target, where paths alone do not say. That is so for
// a rename, and for files that met at one path: in the merge of a subtree, one of them moves on.
func (d *drafting) follow(wanted []*target) error {
	if len(d.spare) == 0 {
		return nil
	}
	pairs, err := d.pair(d.spare, slices.DeleteFunc(slices.Clone(wanted), func(t *target) bool { return t.from.Exists() }))
	if err != nil {
		return err
	}
	for t, i := range pairs {
		t.from, d.spare[i] = d.spare[i], tree.Entry{}
	}
	var doomed []tree.Entry
	for _, old := range d.spare {
		if !old.Exists() {
			continue
		}
		if joined, err := d.join(old, d.byPath[old.Path]); err != nil {
			return err
		} else if !joined {
			doomed = append(doomed, old)
		}
	}
	d.spare = doomed
	return nil
}

// join lets a file that is left over go on at its own path, beside one that it resembles or alone.
func (d *drafting) join(old tree.Entry, t *target) (bool, error) {
	if !t.exists() {
		return false, nil
	}
	if !t.from.Exists() {
		t.from = old
		return true, nil
	}
	pairs, err := d.pair([]tree.Entry{old}, []*target{t})
	if len(pairs) == 0 || t.from.Path != old.Path {
		return false, err
	}
	t.from = tree.Join(t.from, old)
	return true, nil
}

// pair finds the targets that resemble old files, and gives the place of each one's file.
func (d *drafting) pair(olds []tree.Entry, targets []*target) (map[*target]int, error) {
	places := make(map[string]int, len(olds))
	deleted, added := make([]rename.File, len(olds)), make([]rename.File, len(targets))
	for i, old := range olds {
		// Files that met at one path need names of their own, and no path begins with a slash.
		name := old.Path
		for _, taken := places[name]; taken || d.byPath[name] != nil && d.byPath[name].exists(); _, taken = places[name] {
			name = "/" + name
		}
		places[name], deleted[i] = i, rename.File{Path: name, File: old.File}
	}
	for i, t := range targets {
		file, known := d.file(t)
		if !known {
			w, err := d.load(t)
			if err != nil {
				return nil, err
			}
			file = describe(w)
		}
		added[i] = rename.File{Path: t.path, File: file}
	}
	found, err := rename.Detect(deleted, added, func(f rename.File) ([]byte, error) {
		if i, old := places[f.Path]; old {
			return d.tree.Bytes(olds[i])
		}
		w, err := d.load(d.byPath[f.Path])
		return w.Data, err
	})
	pairs := make(map[*target]int, len(found))
	for _, p := range found {
		pairs[d.byPath[p.To]] = places[p.From]
	}
	return pairs, err
}

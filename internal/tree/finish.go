package tree

import (
	"cmp"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
)

// Edits completes the draft and returns its edits, which are none if nothing changed.
func (d *Draft) Edits() ([]change.Edit, error) {
	if len(d.edits) == 0 {
		return nil, nil
	}
	// A merge follows no workspace, so files that meet there stay in conflict.
	if d.fates == nil {
		if err := d.deleteWhatIsInTheWay(); err != nil {
			return nil, err
		}
		if err := d.pinDisplaced(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(d.edits, func(a, b draftEdit) int {
		return cmp.Or(cmp.Compare(a.path, b.path), change.Compare(a.Node, b.Node))
	})
	edits := make([]change.Edit, len(d.edits))
	for i, e := range d.edits {
		if edits[i] = e.Edit; e.Node == (change.NodeID{}) {
			edits[i].Node.Index = uint32(i)
		}
	}
	d.edits = nil
	return edits, nil
}

// deleteWhatIsInTheWay deletes files that have become directories and the
// reverse, which a commit of named paths may not have been told about.
func (d *Draft) deleteWhatIsInTheWay() error {
	var created []string
	for _, e := range d.edits {
		if e.Path != nil && !e.Deletes() {
			created = append(created, e.path)
		}
	}
	doomed, err := d.tree.inTheWay(created)
	if err != nil {
		return err
	}
	for _, old := range doomed {
		if _, touched := d.want[old.Path]; !touched {
			if err := d.Delete(old); err != nil {
				return err
			}
		}
	}
	return nil
}

// inTheWay returns the files above or below any of the paths.
func (t Tree) inTheWay(paths []string) (found []Entry, err error) {
	if t.Root.Files.IsZero() {
		return nil, nil
	}
	for _, dir := range directoriesOf(paths) {
		if e, err := t.Lookup(dir); err != nil {
			return nil, err
		} else if e.Exists() {
			found = append(found, e)
		}
	}
	dirs, err := t.directoriesAmong(paths)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		for e, err := range t.below(dir) {
			if err != nil {
				return nil, err
			}
			found = append(found, e)
		}
	}
	return found, nil
}

// pinDisplaced keeps each file where it shows when the directory that displaced it goes.
func (d *Draft) pinDisplaced() error {
	nodes, err := d.tree.noted(displacedNode)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if file, touched := d.want[n.Aside]; touched && !file.Exists() || slices.Contains(d.departed, n.id) {
			continue // it is deleted or renamed, perhaps to its own path
		}
		if aside, err := asideOf(n.claim(), d.willBeDir); err != nil {
			return err
		} else if aside == n.Aside {
			continue
		}
		// Passing over any deletion leaves that conflict open. The first write is always there to replace.
		named := slices.DeleteFunc(slices.Clone(n.Paths), func(h head[string]) bool { return h.Value == "" })
		if len(named) == 0 {
			named = []head[string]{{Change: n.id.Change}}
		}
		pin := &change.PathWrite{Value: n.Aside, Replaces: changesOf(named)}
		if i := slices.IndexFunc(d.edits, func(e draftEdit) bool { return e.Node == n.id }); i < 0 {
			d.add(n.Aside, change.Edit{Node: n.id, Path: pin})
		} else if e := &d.edits[i]; e.Path == nil {
			e.Path = pin
		} else if e.path == n.Aside && !e.Deletes() {
			e.Path.Value = n.Aside
		}
	}
	return nil
}

func (d *Draft) willBeDir(dir string) (bool, error) {
	for e, err := range d.tree.below(dir) {
		if _, touched := d.want[e.Path]; err != nil || !touched {
			return err == nil, err
		}
	}
	for path, file := range d.want {
		if file.Exists() && strings.HasPrefix(path, dir+"/") {
			return true, nil
		}
	}
	return false, nil
}

package tree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
)

// Edits completes the draft and returns its edits, which are none if nothing changed.
func (d *Draft) Edits() ([]change.Edit, error) {
	if len(d.edits) == 0 {
		return nil, nil
	}
	if err := errors.Join(d.deleteFilesInTheWay(), d.pinDisplaced()); err != nil {
		return nil, err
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

// deleteFilesInTheWay deletes files that have become directories, which a
// commit of named paths may not have been told about.
func (d *Draft) deleteFilesInTheWay() error {
	seen := map[string]bool{}
	for _, e := range slices.Clone(d.edits) {
		if e.Path == nil {
			continue
		}
		for dir := range parents(e.Path.Value) {
			if _, touched := d.want[dir]; touched || seen[dir] {
				break
			}
			seen[dir] = true
			old, err := d.tree.Lookup(dir)
			if err == nil && old.Exists() {
				err = d.Delete(old)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// pinDisplaced keeps a file where it shows when the directory that displaced it goes.
func (d *Draft) pinDisplaced() error {
	nodes, err := d.tree.unsettled()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Aside == "" {
			continue
		}
		if stays, err := d.staysDir(n.claim()); err != nil {
			return err
		} else if stays {
			continue
		}
		pin := &change.PathWrite{Value: n.Aside, Replaces: changesOf(n.Paths)}
		if i := slices.IndexFunc(d.edits, func(e draftEdit) bool { return e.Node == n.id }); i >= 0 {
			d.edits[i].Path = cmp.Or(d.edits[i].Path, pin)
		} else if n.Survivor == nil {
			d.add(n.Aside, change.Edit{Node: n.id, Path: pin})
		}
	}
	return nil
}

func (d *Draft) staysDir(dir string) (bool, error) {
	for path, file := range d.want {
		if file.Exists() && strings.HasPrefix(path, dir+"/") {
			return true, nil
		}
	}
	for e, err := range d.tree.Under(dir) {
		if _, touched := d.want[e.Path]; err != nil || !touched {
			return err == nil, err
		}
	}
	return false, nil
}

// Check confirms that the tree after the draft's change shows exactly what
// was drafted. Only how a remaining conflict is shown may differ: it returns
// those paths, with what was drafted for each.
func (d *Draft) Check(after Tree) (remarked []Entry, err error) {
	checked := make(map[string]bool, len(d.want))
	check := func(was, is Entry) error {
		want, touched := d.want[is.Path]
		if checked[is.Path] = true; !touched {
			want = was.File
		}
		if is.File == want {
			return nil
		}
		// A displaced file may move, and a shared path follows what happens to its nodes.
		same := !touched && (was.Conflicted || !was.Exists() && is.Conflicted || d.shared[is.Path])
		if !same && is.Markers > 0 {
			if same, err = after.showsInStyle(is, d.styles[is.Path], want); err != nil {
				return err
			}
		}
		if !same {
			return fmt.Errorf("internal error: %q would not read back as it was committed, so nothing was stored", is.Path)
		}
		remarked = append(remarked, Entry{Path: is.Path, File: want})
		return nil
	}
	if err := d.tree.Diff(after, check); err != nil {
		return nil, err
	}
	for path := range d.want {
		if !checked[path] {
			is, err := after.Lookup(path)
			if err == nil {
				err = check(is, is)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return remarked, nil
}

// showsInStyle reports whether a conflicted file is want when its markers keep
// their old style. A new line that looks like a marker makes them longer.
func (t Tree) showsInStyle(e Entry, style conflict.Style, want content.File) (bool, error) {
	n, err := t.node(e.Nodes[0])
	if err != nil {
		return false, err
	}
	h, err := t.history(n)
	if err != nil {
		return false, err
	}
	view, err := h.view()
	return err == nil && Describe(view.Show(h.markers(style)).Content, e.Mode) == want, err
}

package tree

import (
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
)

// A sketch is a node without its content.
type sketch struct {
	path string
	mode content.Mode
	kind change.Kind
}

// ListAfter is List after changes that leave no conflict, but the entries have only a Path and a Mode.
// It reads no content, and gives up where that alone could tell.
func (t Tree) ListAfter(dir string, changes []*change.Change) (_ []Entry, ok bool, err error) {
	sketches, ok, err := t.sketchesAfter(changes)
	if !ok {
		return nil, false, err
	}
	prefix, modes := dirPrefix(dir), map[string]content.Mode{}
	add := func(path string, mode content.Mode) {
		if name, inside := strings.CutPrefix(path, prefix); inside && path != "" {
			if sub, _, deeper := strings.Cut(name, "/"); deeper {
				path, mode = path[:len(prefix)+len(sub)+1], 0
			}
			modes[path] = mode
		}
	}
	for e, err := range t.below(dir) {
		if err != nil {
			return nil, false, err
		} else if sketches[e.Nodes[0]] == nil {
			add(e.Path, e.Mode)
		}
	}
	for _, o := range sketches {
		add(o.path, body{Kind: o.kind}.entry(o.mode).Mode)
	}
	var list []Entry
	for _, path := range slices.Sorted(maps.Keys(modes)) {
		list = append(list, Entry{Path: path, File: content.File{Mode: modes[path]}})
	}
	return list, true, nil
}

// sketchesAfter follows the nodes that changes touch. Where nothing is in conflict in the end, the last write stands.
func (t Tree) sketchesAfter(changes []*change.Change) (_ map[change.NodeID]*sketch, ok bool, err error) {
	if unsettled, err := t.notedIDs(unsettledNode); err != nil || len(unsettled) > 0 {
		return nil, false, err
	}
	sketches := map[change.NodeID]*sketch{}
	isLink := func(kind change.Kind) bool { return kind == change.Symlink || kind == change.Submodule }
	for _, c := range changes {
		for i := range c.Edits {
			e := &c.Edits[i]
			o, created := sketches[e.Node], e.Node.Change == c.ID
			if created {
				o = &sketch{}
			} else if o == nil {
				n, err := t.node(e.Node)
				if err != nil {
					return nil, false, err
				}
				shown, mode := n.shown()
				o = &sketch{n.place(), mode, shown.Kind}
			}
			if sketches[e.Node] = o; e.Path != nil {
				o.path = e.Path.Value
			}
			if e.Mode != nil {
				o.mode = e.Mode.Value
			}
			for _, h := range e.Hunks {
				kind := change.Text
				if h.Blob != nil {
					kind = h.Blob.Kind
				}
				if created {
					o.kind = kind
				} else if kind != o.kind && (isLink(kind) || isLink(o.kind)) && !e.Deletes() && !picksASide(&h) {
					return nil, false, nil
				}
			}
		}
	}
	return sketches, true, nil
}

// picksASide reports whether a hunk of a link only settles on one that is there. To empty the file, it would join its two ends.
func picksASide(h *change.Hunk) bool {
	return h.IsResolution() && h.Atoms == 0 && !slices.ContainsFunc(h.Chains, func(chain []change.Run) bool {
		return !slices.ContainsFunc(chain, func(r change.Run) bool { return r.Change != chain[0].Change || r.Hunk != chain[0].Hunk })
	})
}

package tree

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/btree"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// place stores changed nodes and puts each at its path. Then it moves files
// aside whose path has become a directory, and back when it no longer is.
func (t Tree) place(jobs []*job) (Tree, error) {
	next, err := t.move(jobs)
	if err != nil {
		return t, err
	}
	suspects, err := next.maybeDisplaced(jobs)
	if err != nil {
		return t, err
	}
	var moves []*job
	for _, n := range suspects {
		was := n.place()
		if n.Aside, err = next.asideOf(n.claim()); err != nil {
			return t, err
		}
		if n.place() != was {
			moves = append(moves, &job{node: n, was: was})
		}
	}
	return next.move(moves)
}

// maybeDisplaced returns the nodes whose place the jobs' moves may affect.
func (t Tree) maybeDisplaced(jobs []*job) ([]*node, error) {
	var ids []change.NodeID
	moved, dirs := false, map[string]bool{}
	for _, j := range jobs {
		moved = moved || j.node.place() != j.was
		if at := j.node.place(); at != "" && at != j.was {
			for dir := range parents(at) {
				if dirs[dir] {
					break
				}
				dirs[dir] = true
			}
		}
	}
	if !moved {
		return nil, nil
	}
	for dir := range dirs {
		e, err := t.Lookup(dir)
		if err != nil {
			return nil, err
		}
		ids = append(ids, e.Nodes...)
	}
	for _, j := range jobs {
		if at := j.node.place(); at != "" && at != j.was {
			if isDir, err := t.IsDir(at); err != nil {
				return nil, err
			} else if isDir {
				ids = append(ids, j.node.id)
			}
		}
	}
	unsettled, err := t.unsettled()
	if err != nil {
		return nil, err
	}
	for _, n := range unsettled {
		if n.Aside != "" {
			ids = append(ids, n.id)
		}
	}
	slices.SortFunc(ids, change.Compare)
	return t.loadNodes(slices.Compact(ids))
}

func (t Tree) loadNodes(ids []change.NodeID) (nodes []*node, err error) {
	nodes = make([]*node, len(ids))
	for i, id := range ids {
		if nodes[i], err = t.node(id); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (t Tree) unsettled() ([]*node, error) {
	var ids []change.NodeID
	for item, err := range t.notes().Prefix([]byte{unsettledNote}) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, parseNodeKey(item.Key[1:]))
	}
	return t.loadNodes(ids)
}

// asideOf returns where a file shows whose path is a directory, or "" if it is not one.
func (t Tree) asideOf(claim string) (string, error) {
	dir, name := path.Split(claim)
	const room = 16
	stem := dir + name[:min(len(name), content.MaxName-room)] + "~file"
	aside := ""
	for at, n := claim, 1; ; n++ {
		if isDir, err := t.IsDir(at); !isDir {
			return aside, err
		}
		if aside = stem; n > 1 {
			aside = fmt.Sprint(stem, n)
		}
		at = aside
	}
}

// move stores the jobs' nodes, and rewrites the entries that they leave and enter.
func (t Tree) move(jobs []*job) (Tree, error) {
	arrivals := make(map[string][]*node, len(jobs))
	moving := make(map[change.NodeID]bool, len(jobs))
	nodes := make([]btree.Item, len(jobs))
	notes := map[string][]byte{}
	for i, j := range jobs {
		n := j.node
		if _, listed := arrivals[j.was]; !listed {
			arrivals[j.was] = nil
		}
		arrivals[n.place()], moving[n.id] = append(arrivals[n.place()], n), true
		nodes[i] = btree.Item{Key: appendNodeKey(nil, n.id), Value: codec.Encode(n)}
	}
	t.noteNodes(notes, arrivals[""], 1)
	delete(arrivals, "")
	files := make([]btree.Item, 0, len(arrivals))
	for at, members := range arrivals {
		old, err := t.Lookup(at)
		if err != nil {
			return t, err
		}
		staying, err := t.loadNodes(slices.DeleteFunc(old.Nodes, func(id change.NodeID) bool { return moving[id] }))
		if err != nil {
			return t, err
		}
		members = append(members, staying...)
		item := btree.Item{Key: []byte(at)}
		if len(members) > 0 {
			e, err := t.combine(members)
			if err != nil {
				return t, err
			}
			item.Value = e.encode()
		}
		files = append(files, item)
		t.noteNodes(notes, members, len(members))
		t.forgetHashes(notes, at)
	}
	return t.update(files, nodes, notes)
}

func (t Tree) noteNodes(notes map[string][]byte, nodes []*node, sharing int) {
	for _, n := range nodes {
		if sharing > 1 || n.unsettled() {
			notes[string(appendNodeKey([]byte{unsettledNote}, n.id))] = []byte{1}
		} else if !t.Root.Notes.IsZero() {
			notes[string(appendNodeKey([]byte{unsettledNote}, n.id))] = nil
		}
	}
}

func (t Tree) update(files, nodes []btree.Item, notes map[string][]byte) (Tree, error) {
	noted := make([]btree.Item, 0, len(notes))
	for key, value := range notes {
		noted = append(noted, btree.Item{Key: []byte(key), Value: value})
	}
	maps := []btree.Map{t.files(), t.nodes(), t.notes()}
	for i, items := range [][]btree.Item{files, nodes, noted} {
		var err error
		if len(items) > 0 {
			if maps[i], err = maps[i].Update(items); err != nil {
				return t, err
			}
		}
	}
	t.Root = Root{Files: maps[0].Root, Nodes: maps[1].Root, Notes: maps[2].Root}
	return t, nil
}

// combine returns what nodes show that are at one path: their common content,
// or else one conflict with a side for each.
func (f *Forest) combine(members []*node) (Entry, error) {
	slices.SortFunc(members, func(a, b *node) int { return change.Compare(a.id, b.id) })
	e := members[0].entry()
	differ, allText := false, true
	for i, n := range members {
		own := n.entry()
		if i > 0 {
			e.Nodes = append(e.Nodes, n.id)
		}
		e.Conflicted, differ = e.Conflicted || own.Conflicted || own.File != e.File, differ || own.ID != e.ID
		shown, _ := n.shown()
		allText = allText && shown.Kind == change.Text
	}
	if !differ || !allText {
		return e, nil
	}
	sides, err := f.rivals(members)
	if err != nil {
		return e, err
	}
	whole := &conflict.Conflict{}
	for _, s := range sides {
		whole.Sides = append(whole.Sides, conflict.Side{Text: s.Text})
	}
	text := conflict.Text{{Conflict: whole}}
	style := conflict.StyleFor(text)
	lines, _ := style.Format(text, func(_ *conflict.Conflict, i int) string {
		return f.label(change.Entry{Change: sides[i].Change, Signer: sides[i].Signer})
	})
	b, err := f.saveBody(gap.Content{Text: strings.Join(lines, "")}, body{}, nil)
	e.Size, e.ID, e.Ref, e.Markers = b.Size, b.ID, b.Ref, style.Width
	return e, err
}

// rivals returns a side for each node at one path. Equal files show once.
func (f *Forest) rivals(members []*node) ([]Side, error) {
	var sides []Side
	seen := map[content.File]bool{}
	for _, n := range members {
		if file := n.entry().File; !seen[file] {
			seen[file] = true
			h, err := f.history(n)
			if err != nil {
				return nil, err
			}
			s, err := h.side(h.newest(func(change.Entry) bool { return true }).Change)
			if err != nil {
				return nil, err
			}
			sides = append(sides, s)
		}
	}
	return sides, nil
}

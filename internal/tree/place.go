package tree

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/internal/btree"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// place stores changed nodes and puts each at its path. Then it moves files
// aside whose path has become a directory, and back when it no longer is.
func (t Tree) place(jobs []*job) (Tree, error) {
	next, err := t.move(jobs)
	if err != nil {
		return t, err
	}
	suspects, err := next.maybeDisplaced(t, jobs)
	if err != nil {
		return t, err
	}
	var moves []*job
	for _, n := range suspects {
		was := n.place()
		if n.Aside, err = asideOf(n.claim(), next.IsDir); err != nil {
			return t, err
		}
		if n.place() != was {
			moves = append(moves, &job{node: n, was: was})
		}
	}
	return next.move(moves)
}

// maybeDisplaced returns the nodes whose place the jobs' moves may affect.
func (t Tree) maybeDisplaced(older Tree, jobs []*job) ([]*node, error) {
	var entered []string
	var ids []change.NodeID
	moved := false
	for _, j := range jobs {
		at := j.node.place()
		if moved = moved || at != j.was; at != "" && at != j.was {
			entered = append(entered, at)
		}
	}
	if !moved {
		return nil, nil
	}
	// An entered path is a directory either by an entered file below it or by an older one.
	suspects := directoriesOf(entered)
	dirs, err := older.directoriesAmong(entered)
	if err != nil {
		return nil, err
	}
	suspects = append(suspects, dirs...)
	for _, at := range suspects {
		e, err := t.Lookup(at)
		if err != nil {
			return nil, err
		}
		ids = append(ids, e.Nodes...)
	}
	displaced, err := t.notedIDs(displacedNode)
	if err != nil {
		return nil, err
	}
	ids = append(ids, displaced...)
	return t.loadNodes(lists.SetFunc(ids, change.Compare))
}

// directoriesAmong returns those of the paths that have files below them. One
// seek passes over all the paths before the next file, so new directories cost little.
func (t Tree) directoriesAmong(paths []string) (dirs []string, err error) {
	prefixes := make([]string, len(paths))
	for i, path := range paths {
		prefixes[i] = dirPrefix(path)
	}
	slices.Sort(prefixes)
	next := ""
	for _, prefix := range prefixes {
		if next < prefix {
			for item, err := range t.files().From([]byte(prefix)) {
				if err != nil {
					return nil, err
				}
				next = string(item.Key)
				break
			}
		}
		if next < prefix {
			break
		} else if strings.HasPrefix(next, prefix) {
			dirs = append(dirs, strings.TrimSuffix(prefix, "/"))
		}
	}
	return dirs, nil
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

// notedIDs lists the nodes whose note has a flag.
func (t Tree) notedIDs(flag byte) (ids []change.NodeID, err error) {
	for item, err := range t.notes().Prefix([]byte{unsettledNote}) {
		if err != nil {
			return nil, err
		}
		if len(item.Key) != 1+nodeKeySize || len(item.Value) != 1 {
			return nil, store.Corrupt("the index of conflicts is malformed")
		}
		if item.Value[0]&flag != 0 {
			ids = append(ids, parseNodeKey(item.Key[1:]))
		}
	}
	return ids, nil
}

func (t Tree) noted(flag byte) ([]*node, error) {
	ids, err := t.notedIDs(flag)
	if err != nil {
		return nil, err
	}
	return t.loadNodes(ids)
}

// asideOf returns where a file shows whose path is a directory, or "" if it is not one.
func asideOf(claim string, isDir func(string) (bool, error)) (string, error) {
	dir, name := path.Split(claim)
	const room = 16 // for the suffix
	end := max(min(len(name), content.MaxName-room, content.MaxPath-room-len(dir)), 0)
	for end > 0 && end < len(name) && !utf8.RuneStart(name[end]) {
		end--
	}
	stem, aside := dir+name[:end]+"~file", ""
	for at, n := claim, 1; ; n++ {
		if taken, err := isDir(at); !taken {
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
		for _, at := range j.passed {
			notes[passedKey(at, n.id)] = []byte{1}
		}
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
		var flags []byte
		if n.Aside != "" {
			flags = []byte{unsettledNode | displacedNode}
		} else if sharing > 1 || n.unsettled() {
			flags = []byte{unsettledNode}
		}
		if flags != nil || !t.Root.Notes.IsZero() {
			notes[string(appendNodeKey([]byte{unsettledNote}, n.id))] = flags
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

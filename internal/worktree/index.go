package worktree

import (
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// An index is a baseline arranged by directory, with what is known of the disk.
// One scan owns it, and each task of that scan writes only its own part.
type index struct {
	baselineID string
	root       *node
	edits      map[string]sighting // of tracked files that differed from the baseline
}

// A node is a directory that holds tracked files, or one that is not ignored.
type node struct {
	path     string
	records  []record // its tracked files, by name
	names    []byte   // of the records, each followed by a zero byte
	children []*node  // by name
	ignored  bool     // as of the parent's listing
	listing  listing
}

// A record is a tracked file. The cache holds records exactly as memory does.
type record struct {
	stamp      stamp // at which the disk holds this file, or zero
	size       int64
	id         content.ID
	nameOffset uint32
	nameLength uint16
	mode       content.Mode
	_          byte
}

func (r *record) file() content.File { return content.File{Mode: r.mode, Size: r.size, ID: r.id} }

// terminatedName shares the node's memory, whose bytes never change.
func (n *node) terminatedName(r *record) terminated {
	name := n.names[r.nameOffset:][:int(r.nameLength)+1]
	return terminated(unsafe.String(&name[0], len(name)))
}

func (n *node) name(r *record) string { return n.terminatedName(r).String() }

func (n *node) findRecord(name string) (int, bool) {
	low, high := 0, len(n.records)
	for low < high {
		middle := (low + high) / 2
		switch order := strings.Compare(n.name(&n.records[middle]), name); {
		case order == 0:
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

func (n *node) appendRecord(name string, file content.File, st stamp) {
	n.records = append(n.records, record{
		stamp: st, size: file.Size, id: file.ID, mode: file.Mode,
		nameOffset: uint32(len(n.names)), nameLength: uint16(len(name)),
	})
	n.names = append(append(n.names, name...), 0)
}

func compareToPath(n *node, path string) int { return strings.Compare(n.path, path) }

func (n *node) child(path string) *node {
	if i, ok := slices.BinarySearchFunc(n.children, path, compareToPath); ok {
		return n.children[i]
	}
	return nil
}

// find returns the node for a directory below the root n, or nil.
func (n *node) find(path string) *node {
	for prefix := range prefixes(path) {
		if n = n.child(prefix); n == nil {
			break
		}
	}
	return n
}

// reach is find, but makes the nodes that are missing.
func (n *node) reach(path string) *node {
	for prefix := range prefixes(path) {
		i, ok := slices.BinarySearchFunc(n.children, prefix, compareToPath)
		if !ok {
			n.children = slices.Insert(n.children, i, &node{path: prefix})
		}
		n = n.children[i]
	}
	return n
}

// each visits n and everything below it, parents first.
func (n *node) each(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.each(visit)
	}
}

func (n *node) holdsTracked() bool {
	return len(n.records) > 0 || slices.ContainsFunc(n.children, (*node).holdsTracked)
}

// buildNodes returns a root that holds the baseline's files under path.
func buildNodes(baseline Baseline, path string) (*node, error) {
	root := &node{}
	n := root
	for entry, err := range baseline.Under(path) {
		if err == nil {
			err = content.CheckPath(entry.Path)
		}
		if err != nil {
			return nil, err
		}
		dirPath, name := split(entry.Path)
		if dirPath != n.path {
			n = root.reach(dirPath)
		}
		n.appendRecord(name, entry.File, stamp{})
	}
	return root, nil
}

// borrowStamps copies the stamps of the files that another root also holds.
func (n *node) borrowStamps(otherRoot *node) {
	n.each(func(n *node) {
		other := otherRoot.find(n.path)
		for i := 0; other != nil && i < len(n.records); i++ {
			r := &n.records[i]
			if j, ok := other.findRecord(n.name(r)); ok && other.records[j].file() == r.file() {
				r.stamp = other.records[j].stamp
			}
		}
	})
}

// update changes the tracked files below the root n.
func (n *node) update(updates []Entry) error {
	byDir := make(map[string][]Entry)
	for _, u := range updates {
		if err := content.CheckPath(u.Path); err != nil {
			return err
		}
		dirPath, name := split(u.Path)
		byDir[dirPath] = append(byDir[dirPath], Entry{name, u.File})
	}
	for _, dirPath := range slices.Sorted(maps.Keys(byDir)) {
		heldTracked := n.tracksDirectory(dirPath)
		if !n.reach(dirPath).updateRecords(byDir[dirPath]) {
			continue
		}
		// A listing leaves out what is tracked, so it no longer holds. Nor do
		// those above, if the directory has become or ceased to be tracked.
		n.find(dirPath).listing = listing{}
		if !heldTracked || !n.tracksDirectory(dirPath) {
			for prefix := range prefixes(dirPath) {
				n.find(parentOf(prefix)).listing = listing{}
			}
		}
	}
	return nil
}

func (n *node) tracksDirectory(path string) bool {
	found := n.find(path)
	return found != nil && found.holdsTracked()
}

// updateRecords takes entries whose paths are bare names. It reports whether it
// did more than change the content of files.
func (n *node) updateRecords(updates []Entry) (reshaped bool) {
	var others []Entry
	for _, u := range updates {
		i, ok := n.findRecord(u.Path)
		if !ok || !u.File.Exists() || u.File.Mode == content.Submodule || n.records[i].mode == content.Submodule {
			others = append(others, u)
		} else if r := &n.records[i]; r.file() != u.File {
			r.stamp, r.mode, r.size, r.id = stamp{}, u.File.Mode, u.File.Size, u.File.ID
		}
	}
	if len(others) == 0 {
		return false
	}
	slices.SortFunc(others, compareEntries)
	old := *n
	n.records, n.names = make([]record, 0, len(old.records)+len(others)), make([]byte, 0, len(old.names))
	next := 0
	keepUpTo := func(end int) {
		for ; next < end; next++ {
			r := &old.records[next]
			n.appendRecord(old.name(r), r.file(), r.stamp)
		}
	}
	for _, u := range others {
		i, ok := old.findRecord(u.Path)
		keepUpTo(i)
		if ok {
			next++
		}
		if u.File.Exists() {
			n.appendRecord(u.Path, u.File, stamp{})
		}
	}
	keepUpTo(len(old.records))
	return true
}

func compareEntries(a, b Entry) int { return strings.Compare(a.Path, b.Path) }

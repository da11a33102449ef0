package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// pathsPassed returns the paths that a node has and that entries give it, if any of them writes its path.
func pathsPassed(n *node, entries []change.Entry) (paths []string) {
	for _, e := range entries {
		if e.Path != nil && paths == nil {
			paths = values(n.Paths)
		}
		if e.Path != nil && !e.Deletes() {
			paths = append(paths, e.Path.Value)
		}
	}
	return paths
}

func passedKey(path string, id change.NodeID) string {
	return string(appendNodeKey(append([]byte{passedNote}, path...), id))
}

// NodesEverUnder returns each file that is, or ever was, at or below one of the paths.
func (t Tree) NodesEverUnder(paths []string) (map[change.NodeID]bool, error) {
	nodes, err := t.NodesUnder(paths)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := t.addPassed(nodes, path); err != nil {
			return nil, err
		}
	}
	// A file in conflict may show at another path than it asks for.
	unsettled, err := t.notedIDs(unsettledNode)
	if err != nil {
		return nil, err
	}
	for _, id := range unsettled {
		nodes[id] = true
	}
	return nodes, nil
}

// Touching returns the changes to a file.
func (t Tree) Touching(id change.NodeID) (changes []change.ID, _ error) {
	n, err := t.node(id)
	if err != nil {
		return nil, err
	}
	if n.Origin != nil {
		changes = append(changes, n.firstEntry().Change)
	}
	for ref := n.History; !ref.IsZero(); {
		data, err := t.Read(record.Source{Ref: ref})
		if err != nil {
			return nil, err
		}
		some, err := change.EntryChanges(data[min(len(ref), len(data)):])
		if err != nil {
			return nil, store.Corrupt("the index of a file's history: %w", err)
		}
		changes, ref = append(changes, some...), record.Ref(data)
	}
	return changes, nil
}

// NodesUnder returns the files that show at or below the paths.
func (t Tree) NodesUnder(paths []string) (map[change.NodeID]bool, error) {
	nodes := map[change.NodeID]bool{}
	for _, path := range paths {
		for e, err := range t.Under(path) {
			if err != nil {
				return nil, err
			}
			for _, id := range e.Nodes {
				nodes[id] = true
			}
		}
	}
	return nodes, nil
}

func (t Tree) addPassed(nodes map[change.NodeID]bool, path string) error {
	for item, err := range t.notes().Prefix(append([]byte{passedNote}, path...)) {
		if err != nil {
			return err
		}
		end := len(item.Key) - nodeKeySize
		if end < 1 {
			return store.Corrupt("the index of earlier paths is malformed")
		}
		if content.Covers(path, string(item.Key[1:end])) {
			nodes[parseNodeKey(item.Key[end:])] = true
		}
	}
	return nil
}

// A naming is a write that gave a node a path.
type naming = head[string]

func (f *Forest) namings(n *node) (list []naming, err error) {
	if n.Namings.IsZero() {
		return slices.Clone(n.Paths), nil
	}
	data, err := f.Read(record.Source{Ref: n.Namings})
	if err == nil && codec.Decode(data, &list) != nil {
		err = store.Corrupt("the index of a file's paths is malformed")
	}
	return list, err
}

// noteNamings adds the paths that entries give a node, before they are applied to it.
func (f *Forest) noteNamings(n *node, entries []change.Entry) error {
	if !slices.ContainsFunc(entries, func(e change.Entry) bool { return e.Path != nil }) {
		return nil
	}
	list, err := f.namings(n)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.Path != nil && !e.Deletes() {
			list = append(list, naming{Change: e.Change, Value: e.Path.Value})
		}
	}
	n.Namings, err = f.Write(codec.Encode(&list), record.Source{Ref: n.Namings})
	return err
}

// PathsGiven returns each path that a change has given a node. It is empty for an unknown node.
func (t Tree) PathsGiven(id change.NodeID) (map[change.ID]string, error) {
	n, err := t.findNode(id)
	if n == nil {
		return nil, err
	}
	list, err := t.namings(n)
	paths := make(map[change.ID]string, len(list))
	for _, named := range list {
		paths[named.Change] = named.Value
	}
	return paths, err
}

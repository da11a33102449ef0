package oxygen

import (
	"cmp"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A namer tells what a change's files were called when it was made.
type namer struct {
	*work
	// near is a tree that is likely to be cached, and to know the files.
	near tree.Tree
	// only holds what OnlyPath has said, and renames the past paths of files, by node.
	only, renames sync.Map
}

func (k *work) newNamer(state history.StateID) (*namer, error) {
	t, err := k.Tree(state)
	return &namer{work: k, near: t}, err
}

func (n *namer) paths(c *history.Change) ([]Path, error) {
	paths := make([]Path, len(c.Edits))
	for i := range c.Edits {
		path, err := n.path(c, &c.Edits[i])
		if err != nil {
			return nil, err
		}
		paths[i] = Path(path)
	}
	return sortedSet(paths), nil
}

func (n *namer) path(c *history.Change, e *change.Edit) (string, error) {
	if e.Path != nil && !e.Deletes() {
		return e.Path.Value, nil
	}
	if path, err := n.onlyPath(e.Node); path != "" || err != nil {
		return path, err
	}
	// The files of most imported commits are not indexed, and would have to be derived.
	if c.Header.IsCommit() {
		if path, err := n.pathAt(c, e.Node); path != "" || err != nil {
			return path, err
		}
	}
	_, t, err := n.FilesAround(c)
	if err != nil {
		return "", err
	}
	if e.Deletes() {
		return t.PathBefore(e)
	}
	return t.PathOf(e.Node)
}

func (n *namer) onlyPath(node change.NodeID) (string, error) {
	if path, known := n.only.Load(node); known {
		return path.(string), nil
	}
	path, err := n.near.OnlyPath(node)
	if err == nil {
		n.only.Store(node, path)
	}
	return path, err
}

// A naming is a change that gave a file a path.
type naming struct {
	by   history.Number
	path string
}

// pathAt returns the path that a node was last given before a change, in the state where that was made.
func (n *namer) pathAt(c *history.Change, node change.NodeID) (string, error) {
	load, _ := n.renames.LoadOrStore(node, sync.OnceValues(func() ([]naming, error) { return n.namings(node) }))
	namings, err := load.(func() ([]naming, error))()
	for i, named := range namings {
		if named.by >= c.Number {
			continue
		}
		if i == len(namings)-1 {
			return named.path, nil
		}
		if saw, err := n.Saw(c, named.by); err != nil || saw {
			return named.path, err
		}
	}
	return "", err
}

// namings lists the paths that a node has had, the latest first.
func (n *namer) namings(node change.NodeID) (list []naming, err error) {
	paths, err := n.near.PathsGiven(node)
	for id, path := range paths {
		by, err := n.Number(id)
		if err != nil {
			return nil, err
		}
		list = append(list, naming{by, path})
	}
	slices.SortFunc(list, func(a, b naming) int { return cmp.Compare(b.by, a.by) })
	return list, err
}

package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Namer tells what a change's files were called when it was made.
type Namer struct {
	history *History
	// Near is a tree that is likely to be cached, and to know the files.
	Near tree.Tree
	// only holds what OnlyPath has said, and renames the past paths of files, by node.
	only, renames sync.Map
}

// NewNamer returns a Namer that knows the files of a state.
func (h *History) NewNamer(state StateID) (*Namer, error) {
	t, err := h.Tree(state)
	return h.NamerNear(t), err
}

// NamerNear is NewNamer for a tree that is at hand.
func (h *History) NamerNear(t tree.Tree) *Namer { return &Namer{history: h, Near: t} }

// Path returns the name of the file that one of a change's edits is to.
func (n *Namer) Path(c *Change, e *change.Edit) (string, error) {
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
	_, t, err := n.history.FilesAround(c)
	if err != nil {
		return "", err
	}
	if e.Deletes() {
		return t.PathBefore(e)
	}
	return t.PathOf(e.Node)
}

func (n *Namer) onlyPath(node change.NodeID) (string, error) {
	if path, known := n.only.Load(node); known {
		return path.(string), nil
	}
	path, err := n.Near.OnlyPath(node)
	if err == nil {
		n.only.Store(node, path)
	}
	return path, err
}

// A naming is a change that gave a file a path.
type naming struct {
	by   Number
	path string
}

// pathAt returns the path that a node was last given before a change, in the state where that was made.
func (n *Namer) pathAt(c *Change, node change.NodeID) (string, error) {
	load, _ := n.renames.LoadOrStore(node, sync.OnceValues(func() ([]naming, error) { return n.namings(node) }))
	namings, err := load.(func() ([]naming, error))()
	for i, named := range namings {
		if named.by >= c.Number {
			continue
		}
		if i == len(namings)-1 {
			return named.path, nil
		}
		if saw, err := n.history.saw(c, named.by); err != nil || saw {
			return named.path, err
		}
	}
	return "", err
}

// namings lists the paths that a node has had, the latest first.
func (n *Namer) namings(node change.NodeID) (list []naming, err error) {
	paths, err := n.Near.PathsGiven(node)
	for id, path := range paths {
		by, err := n.history.Number(id)
		if err != nil {
			return nil, err
		}
		list = append(list, naming{by, path})
	}
	slices.SortFunc(list, func(a, b naming) int { return cmp.Compare(b.by, a.by) })
	return list, err
}

// Touching returns the changes to some files, among those of the near tree.
func (n *Namer) Touching(ctx context.Context, nodes map[change.NodeID]bool) (*bitset.BitSet, error) {
	files := slices.Collect(maps.Keys(nodes))
	found := make([][]change.ID, len(files))
	err := parallel.For(ctx, len(files), func(i int) (err error) {
		found[i], err = n.Near.Touching(files[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	ids := slices.Concat(found...)
	ids = lists.SetFunc(ids, change.ID.Compare)
	numbers := make([]Number, len(ids))
	err = parallel.For(ctx, len(ids), func(i int) (err error) {
		numbers[i], err = n.history.Number(ids[i])
		return err
	})
	return SetOf(numbers), err
}

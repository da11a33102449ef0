package tree

import (
	"cmp"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
)

// A Pair is one file in two trees. Where it is absent, its entry is zero.
type Pair struct{ Was, Is Entry }

// Compare lists the files that differ in another tree, by path, and follows them through renames.
func (t Tree) Compare(other Tree) ([]Pair, error) {
	pairs, err := t.pairs(other)
	return slices.DeleteFunc(pairs, func(p Pair) bool { return p.Was.Path == p.Is.Path && p.Was.File == p.Is.File }), err
}

// pairs is Compare with the files that differ only in their nodes or conflicts.
func (t Tree) pairs(other Tree) (pairs []Pair, err error) {
	left := map[change.NodeID]int{}
	err = t.Diff(other, func(was, is Entry) error {
		switch {
		case !was.Exists():
			was = Entry{}
		case !is.Exists():
			is, left[was.Nodes[0]] = Entry{}, len(pairs)
		}
		pairs = append(pairs, Pair{was, is})
		return nil
	})
	for i := range pairs {
		if p := &pairs[i]; !p.Was.Exists() && p.Is.Exists() {
			if from, moved := left[p.Is.Nodes[0]]; moved {
				p.Was, pairs[from].Was = pairs[from].Was, Entry{}
			}
		}
	}
	pairs = slices.DeleteFunc(pairs, func(p Pair) bool { return !p.Was.Exists() && !p.Is.Exists() })
	slices.SortStableFunc(pairs, func(a, b Pair) int {
		return cmp.Compare(cmp.Or(a.Is.Path, a.Was.Path), cmp.Or(b.Is.Path, b.Was.Path))
	})
	return pairs, err
}

// OnlyPath returns the path of a node that has never had another here, or else "".
func (t Tree) OnlyPath(id change.NodeID) (string, error) {
	n, err := t.findNode(id)
	if n == nil || len(n.Paths) > 1 || n.Paths[0].Change != id.Change {
		return "", err
	}
	return n.Paths[0].Value, nil
}

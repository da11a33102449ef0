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
	pairs, err := t.byPath(other)
	return slices.DeleteFunc(followRenames(pairs), func(p Pair) bool { return p.Was.Path == p.Is.Path && p.Was.File == p.Is.File }), err
}

// byPath pairs the entries that differ at each path, if only in their nodes or conflicts.
func (t Tree) byPath(other Tree) (pairs []Pair, err error) {
	err = t.Diff(other, func(was, is Entry) error {
		if !was.Exists() {
			was = Entry{}
		} else if !is.Exists() {
			is = Entry{}
		}
		pairs = append(pairs, Pair{was, is})
		return nil
	})
	return pairs, err
}

// byNode also follows a file that moves to or from a path which another file has in the other tree.
func (t Tree) byNode(other Tree) ([]Pair, error) {
	pairs, err := t.byPath(other)
	before, after := map[change.NodeID]bool{}, map[change.NodeID]bool{}
	for _, p := range pairs {
		for _, id := range p.Was.Nodes {
			before[id] = true
		}
		for _, id := range p.Is.Nodes {
			after[id] = true
		}
	}
	for i, p := range pairs {
		stays := slices.ContainsFunc(p.Was.Nodes, func(id change.NodeID) bool { return slices.Contains(p.Is.Nodes, id) })
		if p.Was.Exists() && p.Is.Exists() && !stays && (after[p.Was.Nodes[0]] || before[p.Is.Nodes[0]]) {
			pairs[i].Is = Entry{}
			pairs = append(pairs, Pair{Is: p.Is})
		}
	}
	return followRenames(pairs), err
}

// followRenames joins the pair in which a node goes with the one in which it comes.
func followRenames(pairs []Pair) []Pair {
	left := map[change.NodeID]int{}
	for i, p := range pairs {
		if !p.Is.Exists() {
			left[p.Was.Nodes[0]] = i
		}
	}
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
	return pairs
}

// OnlyPath returns the path of a node that has never had another here, or else "".
func (t Tree) OnlyPath(id change.NodeID) (string, error) {
	n, err := t.findNode(id)
	if n == nil || len(n.Paths) > 1 || n.Paths[0].Change != id.Change {
		return "", err
	}
	return n.Paths[0].Value, nil
}

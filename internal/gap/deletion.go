package gap

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
)

// Without renders the file as it is apart from the changes that delete it:
// without their hunks, and without edits that only led up to them and that
// the rest clash with.
func (g *Graph) Without(deletions []change.ID) (*View, error) {
	roots := g.hunksOf(deletions)
	leading := g.reach(roots, depsOf)
	rest, err := g.drop(roots)
	if err != nil {
		return nil, err
	}
	needed := rest.reach(rest.where(func(n number) bool { return !leading[g.numbers[rest.hunks[n].id]] }), depsOf)
	if rest, err = rest.drop(rest.where(func(n number) bool { return !needed[n] && rest.inOpenPair(n) })); err != nil {
		return nil, err
	}
	return rest.Render()
}

// Before returns the content that the changes deleted, if that has no conflict.
func (g *Graph) Before(deletions []change.ID) (_ Content, clean bool, err error) {
	roots := g.hunksOf(deletions)
	if len(roots) == 0 {
		return Content{}, true, nil // only an empty file is deleted without a hunk
	}
	leading := g.reach(roots, depsOf)
	rest, err := g.drop(append(g.where(func(n number) bool { return n > 0 && !leading[n] }), roots...))
	if err != nil {
		return Content{}, false, err
	}
	v, err := rest.Render()
	if err != nil || !v.Clean() {
		return Content{}, false, err
	}
	return v.Show(Markers{}).Content, true, nil
}

func (g *Graph) hunksOf(changes []change.ID) []number {
	return g.where(func(n number) bool { return n > 0 && slices.Contains(changes, g.hunks[n].id.Change) })
}

// drop returns the graph without these hunks and their dependents.
func (g *Graph) drop(hunks []number) (*Graph, error) {
	dropped := g.reach(hunks, dependentsOf)
	rest := &Graph{source: g.source, numbers: map[change.HunkID]number{}}
	for n := range g.hunks {
		if h := &g.hunks[n]; !dropped[n] {
			if err := rest.add(h.id, h.time, h.Hunk); err != nil {
				return nil, err
			}
		}
	}
	rest.findClashes()
	return rest, nil
}

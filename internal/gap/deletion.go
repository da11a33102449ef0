package gap

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
)

// Without renders the file as it is apart from the changes that delete it:
// without their hunks, and without edits that only led up to them and that
// the rest clash with.
func (g *Graph) Without(deletions []change.ID) (*View, error) {
	leading := g.reach(g.hunksOf(deletions), depsOf)
	rest, err := g.keep(g.apartFrom(deletions))
	if err != nil {
		return nil, err
	}
	needed := rest.reach(rest.where(func(n number) bool { return !leading[g.numbers[rest.hunks[n].id]] }), depsOf)
	outvoted := rest.reach(rest.where(func(n number) bool { return !needed[n] && rest.inOpenPair(n) }), dependentsOf)
	if rest, err = rest.keep(func(n number) bool { return !outvoted[n] }); err != nil {
		return nil, err
	}
	return rest.Render()
}

// Before returns the content that the changes deleted, if that has no conflict.
func (g *Graph) Before(deletions []change.ID) (_ Content, clean bool, err error) {
	leading, remains := g.reach(g.hunksOf(deletions), depsOf), g.apartFrom(deletions)
	if !leading[0] {
		return Content{}, true, nil // only an empty file is deleted without a hunk
	}
	return g.cleanContent(func(n number) bool { return leading[n] && remains(n) })
}

// Despite returns the content that every other change gives, if that has no conflict.
func (g *Graph) Despite(deletions []change.ID) (_ Content, clean bool, err error) {
	return g.cleanContent(g.apartFrom(deletions))
}

func (g *Graph) cleanContent(test func(number) bool) (_ Content, clean bool, err error) {
	rest, err := g.keep(test)
	if err != nil {
		return Content{}, false, err
	}
	v, err := rest.Render()
	if err != nil || !v.Clean() {
		return Content{}, false, err
	}
	return v.Show(Markers{}).Content, true, nil
}

// apartFrom passes the hunks that are left without the deletions. A deletion
// stays if later lines stand in its place, since those must show.
func (g *Graph) apartFrom(deletions []change.ID) func(number) bool {
	dropped := g.reach(g.hunksOf(deletions), dependentsOf)
	needed := g.reach(g.where(func(n number) bool { return dropped[n] && g.hunks[n].Atoms > 0 }), depsOf)
	return func(n number) bool { return !dropped[n] || needed[n] }
}

func (g *Graph) hunksOf(changes []change.ID) []number {
	return g.where(func(n number) bool { return n > 0 && slices.Contains(changes, g.hunks[n].id.Change) })
}

// keep returns the graph of the hunks that pass the test, as their dependencies must.
func (g *Graph) keep(test func(number) bool) (*Graph, error) {
	rest := &Graph{source: g.source, numbers: map[change.HunkID]number{}}
	for n := range g.hunks {
		if h := &g.hunks[n]; test(number(n)) {
			if err := rest.add(h.id, h.time, h.Hunk); err != nil {
				return nil, err
			}
		}
	}
	rest.findClashes()
	return rest, nil
}

package gap

import "github.com/oxygen-vcs/oxy/internal/change"

// An Origin is the atom that first held a line.
type Origin struct {
	Hunk  change.HunkID
	Index uint32
}

// A Written is a line and where it comes from.
type Written struct {
	Text string
	Origin
}

// Written lists the view's lines. In a region it lists those of each side in turn.
func (v *View) Written() ([]Written, error) {
	if v.wreck != nil {
		return nil, nil
	}
	t := tracer{g: v.g, earlier: map[number]map[string]atom{}}
	written := make([]Written, 0, len(v.text))
	add := func(links []link) {
		for i, l := range links {
			for k := range l.len() {
				if i < len(links)-1 || k < l.len()-1 {
					written = append(written, t.trace(l.right.plus(k)))
				}
			}
		}
	}
	at := 0
	for _, r := range v.regions {
		add(v.base.slice(at, r.lo+1))
		for _, s := range r.sides {
			add(s.path.links)
		}
		at = r.hi
	}
	add(v.base.slice(at, v.base.len()))
	return written, v.g.err
}

// A tracer sees through resolutions. One relinks the side nearest to it, and
// holds the lines that it takes from the others as atoms of its own.
type tracer struct {
	g *Graph
	// earlier holds, for a resolution, the lines that stood in what it resolved.
	earlier map[number]map[string]atom
}

func (t *tracer) trace(a atom) Written {
	text := t.g.linesOf(a.hunk)[a.index-1]
	for t.g.hunks[a.hunk].IsResolution() {
		source, found := t.resolved(a.hunk)[text]
		if !found {
			break
		}
		a = source
	}
	return Written{text, Origin{t.g.hunks[a.hunk].id, a.index}}
}

func (t *tracer) resolved(r number) map[string]atom {
	if lines, ok := t.earlier[r]; ok {
		return lines
	}
	g, lines := t.g, map[string]atom{}
	for _, n := range append([]number{r}, g.hunks[r].settles...) {
		for _, s := range g.hunks[n].consumes {
			for _, l := range g.linksIn(s) {
				for k := range l.len() {
					for _, a := range [...]atom{l.left.plus(k), l.right.plus(k)} {
						if text := g.linesIn(atomRun{a, 1}); len(text) == 1 {
							if _, known := lines[text[0]]; !known {
								lines[text[0]] = a
							}
						}
					}
				}
			}
		}
	}
	t.earlier[r] = lines
	return lines
}

package tree

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/record"
)

// Mirror drafts, on the draft's own tree, what leads from one tree to another.
// Where the draft's tree differs from before, the two are merged as text. It
// reports false if they conflict, or if after has a conflict that is new.
func (d *Draft) Mirror(before, after Tree) (bool, error) {
	pairs, err := before.byNode(after)
	if err != nil {
		return false, err
	}
	m := mirroring{Draft: d, before: before, after: after, vacated: map[string]bool{}}
	here := make([]Entry, len(pairs))
	for i, p := range pairs {
		if here[i], err = d.tree.Counterpart(p.Was); err != nil {
			return false, err
		}
		if !here[i].Exists() && !p.Is.Exists() {
			if here[i], err = m.doomedHeir(p.Was); err != nil || here[i].Exists() && here[i].Path != p.Was.Path {
				return false, err
			}
		}
		m.vacated[here[i].Path] = p.Was.Path != p.Is.Path
	}
	for i, p := range pairs {
		if ok, err := m.file(p, here[i]); !ok {
			return false, err
		}
	}
	return true, nil
}

// Match drafts what gives the draft's tree the files of another, path by path, and ends
// its conflicts. It reports false if the other has a conflict that this one does not.
func (d *Draft) Match(want Tree) (matched bool, err error) {
	matched = true
	err = d.tree.Diff(want, func(was, is Entry) error {
		switch {
		case is.Conflicted:
			matched = false
			return nil
		case was.File == is.File && !was.Conflicted:
			return nil
		case !is.Exists():
			return d.Delete(was)
		}
		c, err := want.contentAt(is)
		if err != nil {
			return err
		} else if !was.Exists() {
			return d.Add(working(is.Path, is.Mode, c))
		}
		return d.Replace(was, working(is.Path, is.Mode, c))
	})
	return matched && err == nil, err
}

type mirroring struct {
	*Draft
	before, after Tree
	// vacated holds the paths that files leave.
	vacated map[string]bool
}

// Counterpart finds a file of another tree: by its node or, if a fold has made it anew, by its path.
func (t Tree) Counterpart(e Entry) (Entry, error) {
	if len(e.Nodes) == 0 {
		return Entry{}, nil
	}
	path := e.Path
	known, err := t.hasNode(e.Nodes[0])
	if known {
		path, err = t.PlaceOf(e.Nodes[0])
	}
	if err != nil {
		return Entry{}, err
	}
	return t.Lookup(path)
}

// doomedHeir returns the file that has taken the place here of one that is deleted outright, if there is any.
func (m *mirroring) doomedHeir(was Entry) (Entry, error) {
	gone, err := m.after.findNode(was.Nodes[0])
	if gone == nil {
		return Entry{}, err
	} else if _, outright := gone.heir(); !outright {
		return Entry{}, nil
	}
	n, err := m.tree.findNode(was.Nodes[0])
	if n == nil {
		return Entry{}, err
	}
	if n, err = m.tree.findHeir(n); err != nil || n.place() == "" {
		return Entry{}, err
	}
	return m.tree.Lookup(n.place())
}

func (m *mirroring) file(p Pair, here Entry) (bool, error) {
	switch {
	case p.Is.Conflicted && (!p.Was.Conflicted || !here.Conflicted || len(p.Is.Nodes) > max(len(p.Was.Nodes), len(here.Nodes))):
		return false, nil
	case !p.Was.Exists():
		return m.create(p.Is)
	case !here.Exists():
		return !p.Is.Exists(), nil
	case !p.Is.Exists():
		if here.File != p.Was.File && (here.Markers == 0 || p.Was.Markers == 0) {
			return false, nil
		}
		return true, m.Delete(here)
	}
	merged, ok, err := m.merge(p, here)
	if !ok {
		return false, err
	}
	path, mode := here.Path, here.Mode
	if p.Is.Mode != p.Was.Mode {
		mode = p.Is.Mode
	}
	if p.Is.Path != p.Was.Path && p.Is.Path != path {
		if free, err := m.free(p.Is.Path); !free {
			return false, err
		}
		path = p.Is.Path
	}
	rewrite := m.Modify
	if p.Was.Conflicted && !p.Is.Conflicted {
		rewrite = m.Resolve
	}
	held, err := rewrite(here, working(path, mode, merged))
	return held == nil && err == nil, err
}

func working(path string, mode content.Mode, c gap.Content) Working {
	return Working{Path: path, Mode: mode, Data: record.Bytes(c.Text), Blob: c.Opaque}
}

// contentAt returns what an entry shows.
func (t Tree) contentAt(e Entry) (gap.Content, error) {
	if e.Markers > 0 {
		marked, err := t.markedText(e)
		return gap.Content{Text: marked.text}, err
	}
	n, err := t.node(e.Nodes[0])
	if err != nil {
		return gap.Content{}, err
	}
	shown, _ := n.shown()
	return t.content(shown)
}

func (m *mirroring) merge(p Pair, here Entry) (merged gap.Content, clean bool, err error) {
	var was, ours, is gap.Content
	if was, err = m.before.contentAt(p.Was); err != nil {
		return merged, false, err
	}
	if ours, err = m.tree.contentAt(here); err != nil {
		return merged, false, err
	}
	if is, err = m.after.contentAt(p.Is); err != nil {
		return merged, false, err
	}
	// The same conflict has other labels here, and perhaps another order of sides. Its resolution replaces those too.
	if p.Is.Markers == 0 && p.Was.Markers > 0 && here.Markers > 0 &&
		slices.Equal(markedText{was.Text, p.Was.Markers}.unordered(), markedText{ours.Text, here.Markers}.unordered()) {
		return is, true, nil
	}
	// The file may have had another conflict. The markers of a new one would pass for content.
	if p.Is.Markers > 0 {
		known := slices.Concat(markedText{was.Text, p.Was.Markers}.conflicts(), markedText{ours.Text, here.Markers}.conflicts())
		if slices.ContainsFunc(markedText{is.Text, p.Is.Markers}.conflicts(), func(c string) bool { return !slices.Contains(known, c) }) {
			return merged, false, nil
		}
	}
	merged, clean = mergeContent(was, ours, is)
	return merged, clean, nil
}

// conflicts returns the parts of [markedText.unordered] that are conflicts.
func (m markedText) conflicts() []string {
	if m.width == 0 {
		return nil
	}
	return slices.DeleteFunc(m.unordered(), func(part string) bool { return !strings.HasPrefix(part, "\x00") })
}

// unordered is the outline with each conflict's sides sorted. They show in the order of their changes' IDs, which a fold changes.
func (m markedText) unordered() (parts []string) {
	var sides []string
	for _, line := range m.outline() {
		switch marker, isMarker := strings.CutPrefix(line, "\x00"); {
		case isMarker && marker[0] == byte(conflict.Close):
			slices.Sort(sides)
			parts, sides = append(parts, "\x00"+strings.Join(sides, "\x00")), nil
		case isMarker:
			sides = append(sides, "")
		case sides != nil:
			sides[len(sides)-1] += line
		default:
			parts = append(parts, line)
		}
	}
	return append(parts, sides...)
}

// free reports whether a file can go to a path without meeting another.
func (m *mirroring) free(path string) (bool, error) {
	for dir := range content.Parents(path) {
		if e, err := m.tree.Lookup(dir); err != nil || e.Exists() && !m.vacated[dir] {
			return false, err
		}
	}
	for e, err := range m.tree.Under(path) {
		if err != nil || !m.vacated[e.Path] {
			return false, err
		}
	}
	return true, nil
}

// create adds a file, or revives its node if that has been deleted here.
func (m *mirroring) create(is Entry) (bool, error) {
	if free, err := m.free(is.Path); !free {
		there, lookupErr := m.tree.Lookup(is.Path)
		if err == nil {
			err = lookupErr
		}
		return err == nil && there.File == is.File, err
	}
	c, err := m.after.contentAt(is)
	if err != nil {
		return false, err
	}
	if known, err := m.tree.hasNode(is.Nodes[0]); err != nil {
		return false, err
	} else if !known {
		return true, m.Add(working(is.Path, is.Mode, c))
	}
	n, err := m.tree.node(is.Nodes[0])
	if err != nil || n.place() != "" {
		return false, err
	}
	e, _, err := m.tree.edit(n, goal{path: is.Path, mode: register(is.Mode, content.Regular), content: c, reach: gap.All})
	m.add(is.Path, e)
	m.expect("", is.Path, is.File)
	return err == nil, err
}

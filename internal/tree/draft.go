package tree

import (
	"slices"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
)

// A Draft collects the edits that turn a tree into what a workspace holds.
// It is safe for concurrent use, on different files.
type Draft struct {
	tree Tree

	mu    sync.Mutex
	edits []draftEdit
	// want is what each touched path must show afterwards.
	want map[string]content.File
	// marked holds what was drafted at the paths that had markers.
	marked map[string]markedText
	// departed lists the displaced nodes that move, since another file may come where they showed.
	departed []change.NodeID
	// fates is set instead of want when the draft settles a merge.
	fates map[change.NodeID]*fate
}

type draftEdit struct {
	path string
	change.Edit
}

// Draft begins a change on top of the tree.
func (t Tree) Draft() *Draft {
	return &Draft{tree: t, want: map[string]content.File{}, marked: map[string]markedText{}}
}

// A Working is a file in a workspace: its bytes or, if it is too large to
// read whole, the blob that has been collected for it.
type Working struct {
	Path string
	Mode content.Mode
	Data []byte
	ID   content.ID // of Data, if it is known
	Blob *change.Blob
}

// content collects opaque content as a blob.
func (d *Draft) content(w Working) (c gap.Content, err error) {
	if w.Blob != nil {
		return gap.Content{Opaque: w.Blob}, nil
	}
	blob := &change.Blob{Kind: change.Binary, Size: int64(len(w.Data))}
	switch {
	case w.Mode == content.Symlink:
		blob.Kind = change.Symlink
	case w.Mode == content.Submodule:
		blob.Kind = change.Submodule
	case content.IsText(w.Data):
		return gap.Content{Text: string(w.Data)}, nil
	}
	blob.ID, err = d.tree.PutHashed(w.ID, w.Data)
	return gap.Content{Opaque: blob}, err
}

// register returns the mode register's value for a file. A link leaves it as it was.
func register(mode, was content.Mode) content.Mode {
	if mode.IsFile() {
		return mode
	}
	return was
}

// Add records a new file.
func (d *Draft) Add(w Working) (err error) {
	h := change.Hunk{Atoms: 1}
	mode := register(w.Mode, content.Regular)
	var c gap.Content
	// Text goes straight to a blob, which then also serves as the file's content.
	if w.Blob == nil && w.Mode.IsFile() && content.IsText(w.Data) {
		if h.Atoms = uint32(content.CountLines(w.Data)); h.Atoms > 0 {
			c.Opaque = &change.Blob{Size: int64(len(w.Data))}
			c.Opaque.ID, err = d.tree.PutHashed(w.ID, w.Data)
		}
	} else {
		c, err = d.content(w)
	}
	if err != nil {
		return err
	}
	h.Blob = c.Opaque
	d.add(w.Path, change.Edit{Path: &change.PathWrite{Value: w.Path}, Mode: &change.ModeWrite{Value: mode}, Hunks: []change.Hunk{h}})
	d.expect("", w.Path, Describe(c, mode))
	return nil
}

func (d *Draft) add(path string, edits ...change.Edit) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range edits {
		if e.Path != nil || e.Mode != nil || len(e.Hunks) > 0 {
			d.edits = append(d.edits, draftEdit{path, e})
		}
	}
}

// expect notes that a file leaves one path, or is at another, or both.
func (d *Draft) expect(from, to string, file content.File) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, taken := d.want[from]; from != "" && !taken {
		d.want[from] = content.File{}
	}
	if to != "" {
		d.want[to] = file
	}
}

// Delete records that a file is gone.
func (d *Draft) Delete(old Entry) error {
	nodes, err := d.tree.loadNodes(old.Nodes)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		e, _, err := d.tree.edit(n, goal{reach: gap.All})
		if err != nil {
			return err
		}
		d.add(old.Path, e)
	}
	d.expect(old.Path, "", content.File{})
	return nil
}

// Modify records a file's new content, mode or path. If conflict markers
// remain where it was edited, it records nothing and returns those lines.
func (d *Draft) Modify(old Entry, w Working) ([]gap.Lines, error) {
	return d.rewrite(old, w, gap.Touched, MarkedLines)
}

// Resolve is Modify, and also ends each conflict of the file in favour of
// what it now holds, edited or not.
func (d *Draft) Resolve(old Entry, w Working) ([]gap.Lines, error) {
	return d.rewrite(old, w, gap.All, MarkedLines)
}

// Replace is Resolve for content that never showed the file's markers, such
// as git's. Whatever looks like a marker in it is text.
func (d *Draft) Replace(old Entry, w Working) error {
	_, err := d.rewrite(old, w, gap.All, func(string, ...int) []gap.Lines { return nil })
	return err
}

func (d *Draft) rewrite(old Entry, w Working, reach gap.Reach, marked func(text string, widths ...int) []gap.Lines) ([]gap.Lines, error) {
	nodes, err := d.tree.loadNodes(old.Nodes)
	if err != nil {
		return nil, err
	}
	want, err := d.content(w)
	if err != nil {
		return nil, err
	}
	n := nodes[0]
	shown, oldMode := n.shown()
	g := goal{path: w.Path, mode: register(w.Mode, oldMode), content: want, reach: reach, decides: reach == gap.All}
	if w.Path == n.Aside && !g.decides {
		g.path = n.claim()
	}
	file := content.File{Mode: g.mode, Size: int64(len(want.Text)), ID: w.ID}
	if want.Opaque != nil || w.ID == (content.ID{}) {
		file = Describe(want, g.mode)
	}
	edited := file != shown.entry(g.mode).File
	// Without its own hunks' markers on both sides of the diff, a file is resolved whole or not at all.
	if len(nodes) > 1 || n.Survivor != nil || edited && (want.Opaque != nil || shown.Markers == 0 && shown.Conflicted) {
		g.reach = gap.All
	}
	if g.reach != gap.All {
		g.unchanged = !edited
	} else if held := marked(want.Text, markerWidths(old, nodes)...); held != nil {
		return held, nil
	}
	e, held, err := d.tree.edit(n, g)
	if err != nil || held != nil {
		return held, err
	}
	edits := []change.Edit{e}
	for _, other := range nodes[1:] {
		if e, _, err = d.tree.edit(other, goal{into: &n.id, reach: gap.All}); err != nil {
			return nil, err
		}
		edits = append(edits, e)
	}
	d.add(w.Path, edits...)
	d.expect(old.Path, w.Path, file)
	d.mu.Lock()
	defer d.mu.Unlock()
	if n.Aside != "" && w.Path != n.Aside {
		d.departed = append(d.departed, n.id)
	}
	if old.Markers > 0 {
		d.marked[w.Path] = markedText{want.Text, old.Markers}
	}
	return nil, nil
}

// markerWidths returns the lengths of the markers of an entry, and of each of its nodes.
func markerWidths(e Entry, nodes []*node) []int {
	widths := []int{e.Markers}
	for _, n := range nodes {
		widths = append(widths, n.entry().Markers)
	}
	return widths
}

// MarkedLines returns the stretch of text that holds markers of these lengths, if there are any.
func MarkedLines(text string, widths ...int) []gap.Lines {
	if slices.Max(widths) == 0 {
		return nil
	}
	marked, i := gap.Lines{Start: -1}, 0
	for line := range strings.Lines(text) {
		if slices.ContainsFunc(widths, func(w int) bool { return w > 0 && conflict.Style{Width: w}.Marker(line) != conflict.NoMarker }) {
			if marked.End = i + 1; marked.Start < 0 {
				marked.Start = i
			}
		}
		i++
	}
	if marked.Start < 0 {
		return nil
	}
	return []gap.Lines{marked}
}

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

// inlineText is the most text that a hunk holds itself. More is stored by hash.
const inlineText = 512

// A Draft collects the edits that turn a tree into what a workspace holds.
// It is safe for concurrent use, on different files.
type Draft struct {
	tree Tree

	mu    sync.Mutex
	edits []draftEdit
	// want is what each touched path must show afterwards.
	want map[string]content.File
	// styles holds the marker style in which a conflicted file was edited.
	styles map[string]conflict.Style
	// shared holds paths with equal files, of which the draft changes only one.
	shared map[string]bool
}

type draftEdit struct {
	path string
	change.Edit
}

// Draft begins a change on top of the tree.
func (t Tree) Draft() *Draft {
	return &Draft{tree: t, want: map[string]content.File{}, styles: map[string]conflict.Style{}, shared: map[string]bool{}}
}

// A Working is a file in a workspace: its bytes or, if it is too large to
// read whole, the blob that has been collected for it.
type Working struct {
	Path string
	Mode content.Mode
	Data []byte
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
	blob.ID, err = d.tree.PutBlob(w.Data)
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
			c.Opaque.ID, err = d.tree.PutBlob(w.Data)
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
		e, err := d.deletion(n, nil)
		if err != nil {
			return err
		}
		d.add(old.Path, e)
	}
	d.expect(old.Path, "", content.File{})
	return nil
}

func (d *Draft) deletion(n *node, into *change.NodeID) (change.Edit, error) {
	hunks, _, err := d.hunks(n, gap.Content{}, gap.All)
	return change.Edit{
		Node: n.id, Hunks: hunks, Into: into,
		Path: &change.PathWrite{Replaces: changesOf(n.Paths)}, Mode: &change.ModeWrite{Replaces: changesOf(n.Modes)},
	}, err
}

// Modify records a file's new content, mode or path. If conflict markers
// remain where it was edited, it records nothing and returns those lines.
func (d *Draft) Modify(old Entry, w Working) ([]gap.Lines, error) {
	return d.rewrite(old, w, gap.Touched)
}

// Resolve is Modify, and also ends each conflict of the file in favour of
// what it now holds, edited or not.
func (d *Draft) Resolve(old Entry, w Working) ([]gap.Lines, error) {
	return d.rewrite(old, w, gap.All)
}

func (d *Draft) rewrite(old Entry, w Working, reach gap.Reach) ([]gap.Lines, error) {
	nodes, err := d.tree.loadNodes(old.Nodes)
	if err != nil {
		return nil, err
	}
	want, err := d.content(w)
	if err != nil {
		return nil, err
	}
	n := nodes[0]
	_, oldMode := n.shown()
	g := goal{path: w.Path, mode: register(w.Mode, oldMode), content: want, reach: reach, decides: reach == gap.All}
	file := Describe(want, g.mode)
	// These files do not show their own hunks' markers, so they are settled whole or not at all.
	if len(nodes) > 1 || n.Survivor != nil || n.Body.Conflicted && n.Body.Markers == 0 && file.ID != old.ID || want.Opaque != nil && file.ID != old.ID {
		g.reach = gap.All
	}
	if g.reach == gap.All {
		if held := markedLines(want.Text, old, nodes); held != nil {
			return held, nil
		}
	} else {
		g.unchanged = file.ID == old.ID && file.Mode.IsFile() == old.Mode.IsFile()
	}
	e, held, err := d.edit(n, g)
	if err != nil || held != nil {
		return held, err
	}
	edits := []change.Edit{e}
	for _, other := range nodes[1:] {
		if e, err = d.deletion(other, &n.id); err != nil {
			return nil, err
		}
		edits = append(edits, e)
	}
	d.add(w.Path, edits...)
	d.expect(old.Path, w.Path, file)
	return nil, nil
}

// markedLines returns the stretch of text in which the entry's markers remain, if any do.
func markedLines(text string, e Entry, nodes []*node) []gap.Lines {
	widths := []int{e.Markers}
	for _, n := range nodes {
		widths = append(widths, n.entry().Markers)
	}
	return MarkedLines(text, widths...)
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

// A goal is what a node should become.
type goal struct {
	path    string
	mode    content.Mode
	content gap.Content
	reach   gap.Reach
	// unchanged spares the content, and decides ends conflicts over path and mode.
	unchanged, decides bool
}

func (d *Draft) edit(n *node, g goal) (e change.Edit, held []gap.Lines, err error) {
	e.Node = n.id
	_, mode := n.shown()
	if g.path != n.place() || n.hasDeletion() || g.decides && (len(values(n.Paths)) > 1 || n.Aside != "") {
		e.Path = &change.PathWrite{Value: g.path, Replaces: changesOf(n.Paths)}
	}
	if g.mode != mode || n.hasDeletion() || g.decides && len(values(n.Modes)) > 1 {
		e.Mode = &change.ModeWrite{Value: g.mode, Replaces: changesOf(n.Modes)}
	}
	if !g.unchanged {
		e.Hunks, held, err = d.hunksAt(g.path, n, g.content, g.reach)
	}
	return e, held, err
}

func (d *Draft) hunks(n *node, want gap.Content, reach gap.Reach) ([]change.Hunk, []gap.Lines, error) {
	return d.hunksAt("", n, want, reach)
}

func (d *Draft) hunksAt(path string, n *node, want gap.Content, reach gap.Reach) (hunks []change.Hunk, held []gap.Lines, err error) {
	t, done := d.tree, false
	if !n.Open {
		layout, err := t.layout(n)
		if err != nil {
			return nil, nil, err
		}
		have, err := t.content(n.Body)
		if err != nil {
			return nil, nil, err
		}
		hunks, done = layout.Record(have, want)
	}
	if !done {
		h, err := t.history(n)
		if err != nil {
			return nil, nil, err
		}
		view, err := h.graph.Render()
		if err != nil {
			return nil, nil, err
		}
		if hunks, held, err = view.Record(want, h.markers(conflict.Style{}), reach); err != nil {
			return nil, nil, err
		}
		d.mu.Lock()
		d.styles[path] = view.Style()
		d.mu.Unlock()
	}
	for i := range hunks {
		if h := &hunks[i]; len(h.Text) > inlineText && len(h.Text) <= content.TextLimit {
			h.Blob = &change.Blob{Size: int64(len(h.Text))}
			if h.Blob.ID, err = t.PutBlob([]byte(h.Text)); err != nil {
				return nil, nil, err
			}
			h.Text = ""
		}
	}
	return hunks, held, nil
}

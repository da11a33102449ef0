package tree

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
)

// spliceBudget bounds the bytes copied in applying edits to a file one by
// one. Past it, rendering the file once from its history is quicker.
const spliceBudget = 256 << 20

// jobsAtOnce bounds the memory that a change to very many files takes.
const jobsAtOnce = 8192

// A job is one node and the new entries for it.
type job struct {
	node *node
	// was is where the node showed before.
	was     string
	entries []change.Entry
	// passed holds paths to note, since the node may no longer be found at them.
	passed []string
}

// Apply returns the tree with these changes added. None may be in it already,
// and each must follow its dependencies. A change that refers to something
// that is not there gives change.ErrInvalid.
func (t Tree) Apply(changes []*change.Change) (Tree, error) {
	if err := parallel.For(t.Context(), len(changes), func(i int) error { return changes[i].CheckBlobs(t.Context(), t.text) }); err != nil {
		return t, err
	}
	return t.Reapply(changes)
}

// Reapply is Apply for changes that a tree has had before, and whose blobs were checked then.
func (t Tree) Reapply(changes []*change.Change) (Tree, error) {
	return t.apply(changes, Tree{Forest: t.Forest})
}

// Union is Apply for all the changes that another tree has and this one lacks.
// A file that has no edits of its own here is taken from there as it stands.
func (t Tree) Union(other Tree, changes []*change.Change) (Tree, error) {
	return t.apply(changes, other)
}

func (t Tree) apply(changes []*change.Change, donor Tree) (Tree, error) {
	var jobs []*job
	byNode := map[change.NodeID]*job{}
	for _, c := range changes {
		for i := range c.Edits {
			e := c.Entry(i)
			if e.Into != nil && byNode[*e.Into] == nil {
				if _, err := t.node(*e.Into); err != nil {
					return t, err
				}
			}
			j := byNode[e.Node]
			if j == nil {
				j = &job{}
				jobs, byNode[e.Node] = append(jobs, j), j
			}
			j.entries = append(j.entries, e)
		}
	}
	next := t
	for round := range slices.Chunk(jobs, jobsAtOnce) {
		err := parallel.For(t.Context(), len(round), func(i int) error { return next.run(round[i], donor) })
		if err == nil {
			next, err = next.place(round)
		}
		if err != nil {
			return t, err
		}
		clear(round)
	}
	return next, nil
}

func (t Tree) run(j *job, donor Tree) (err error) {
	entries := j.entries
	j.entries = nil
	if first := entries[0]; first.Node.Change == first.Change {
		j.node, err = t.create(first)
		entries = entries[1:]
	} else if j.node, err = t.node(first.Node); err == nil {
		j.was, j.node.Aside = j.node.place(), ""
	}
	if err != nil || len(entries) == 0 {
		return err
	}
	j.passed = pathsPassed(j.node, entries)
	// The donor's entries are among the node's and the new ones, so as many are the same.
	if ready, err := donor.findNode(j.node.id); err != nil {
		return err
	} else if ready != nil && ready.Later == j.node.Later+len(entries) {
		j.node, ready.Aside = ready, ""
		return nil
	}
	return t.advance(j.node, entries)
}

func (t Tree) create(e change.Entry) (n *node, err error) {
	if exists, err := t.hasNode(e.Node); err != nil {
		return nil, err
	} else if exists {
		return nil, fmt.Errorf("%w %s: it arrives twice", change.ErrInvalid, e.Change)
	}
	h := &e.Hunks[0]
	n = &node{
		id: e.Node, Atoms: h.Atoms,
		Paths: []head[string]{{Change: e.Change, Value: e.Path.Value}},
		Modes: []head[content.Mode]{{Change: e.Change, Value: e.Mode.Value}},
	}
	if h.Blob != nil {
		n.Body = bodyOf(h.Blob)
	} else if n.Body, err = t.saveBody(gap.Content{Text: h.Text}, body{}, nil); err != nil {
		return nil, err
	}
	if h.Text != "" {
		return n, t.extend(n, e)
	}
	n.Origin = &origin{Signer: e.Signer, Time: e.Time}
	return n, nil
}

func (f *Forest) advance(n *node, entries []change.Entry) error {
	chained := entries
	if n.Origin != nil {
		chained = append([]change.Entry{n.firstEntry()}, entries...)
	} else if len(entries) == 1 && (n.Later+1)%linkEntries == 0 {
		short, err := f.gather(n)
		if err != nil {
			return err
		}
		chained = slices.Concat(short, entries)
	}
	if err := f.extend(n, chained...); err != nil {
		return err
	}
	if err := f.noteNamings(n, entries); err != nil {
		return err
	}
	n.Origin, n.Later = nil, n.Later+len(entries)
	wereHeads := true
	for _, e := range entries {
		if e.Path != nil {
			wereHeads = replace(&n.Paths, head[string]{e.Change, e.Path.Value, e.Into}, e.Path.Replaces) && wereHeads
		}
		if e.Mode != nil {
			wereHeads = replace(&n.Modes, head[content.Mode]{Change: e.Change, Value: e.Mode.Value}, e.Mode.Replaces) && wereHeads
		}
	}
	spliced, err := f.splice(n, slices.DeleteFunc(entries, func(e change.Entry) bool { return len(e.Hunks) == 0 }))
	if err != nil {
		return err
	}
	if n.Survivor = nil; spliced && wereHeads && !n.resistsDeletion() {
		return nil
	}
	h, err := f.history(n)
	if err == nil {
		err = h.checkWrites()
	}
	if err == nil && !spliced {
		err = h.render()
	}
	if err == nil && n.resistsDeletion() {
		err = h.findSurvivor()
	}
	return err
}

// splice applies ordinary hunks to a node's layout, and reports whether that was possible.
func (f *Forest) splice(n *node, entries []change.Entry) (bool, error) {
	if len(entries) == 0 {
		return true, nil
	}
	if slices.ContainsFunc(entries, needsGraph) {
		return false, nil
	}
	if !n.hasLayout() || n.Body.Kind == change.Text && int64(len(entries)-1)*n.Body.Size > spliceBudget {
		return false, nil
	}
	layout, text, err := f.laidOut(n)
	if err != nil {
		return false, err
	}
	copied := 0
	for _, e := range entries {
		var ok bool
		if layout, text, ok, err = layout.Apply(text, e, f.text); !ok || copied > spliceBudget {
			return false, err
		}
		copied += len(text.Text)
	}
	if n.Body.Conflicted {
		if kept, err := f.keepsStyle(n, layout, text.Text); !kept {
			return false, err
		}
	}
	b, err := f.saveBody(text, n.Body, entries[len(entries)-1].Hunks)
	if err != nil {
		return false, err
	}
	b.Markers, b.Conflicted = n.Body.Markers, n.Body.Conflicted
	n.Body = b
	return true, f.saveLayout(n, layout)
}

// needsGraph tells, before any work is spent on the entries ahead of it, that a layout will not take one.
func needsGraph(e change.Entry) bool {
	return slices.ContainsFunc(e.Hunks, func(h change.Hunk) bool { return h.IsResolution() || len(h.Needs) > 0 })
}

func (f *Forest) saveLayout(n *node, layout gap.Layout) (err error) {
	n.Layout, err = f.Write(layout.Encode(), record.Source{Ref: n.Layout})
	n.Atoms = 0
	return err
}

func (h *history) render() error {
	n := h.node
	view, err := h.graph.Render()
	if err != nil {
		return err
	}
	shown := view.Show(h.markers())
	if n.Body, err = h.forest.saveShown(shown, n.Body); err != nil {
		return err
	}
	n.Open, n.Quiet = !view.Settled(), view.HasQuiet()
	if err = h.saveOutline(view, shown); n.Quiet {
		h.forest.unsettled.put(n.History, rendering{view, h.markers()})
	}
	return err
}

// resistsDeletion reports whether an edit, rename or mode is concurrent with a deletion.
func (n *node) resistsDeletion() bool {
	return n.hasDeletion() && (n.Body.Size > 0 || n.Body.Conflicted || len(values(n.Paths)) > 0 || len(values(n.Modes)) > 0)
}

func (h *history) findSurvivor() error {
	n := h.node
	view, err := h.view()
	if err != nil {
		return err
	}
	n.Survivor = &survivor{
		Path: append(values(n.Paths), h.lastPath(n.Paths[0].Change))[0],
		Mode: append(values(n.Modes), h.lastMode(n.Modes[0].Change))[0],
	}
	n.Survivor.Body, err = h.forest.saveShown(view.Show(h.markers()), n.Body)
	return err
}

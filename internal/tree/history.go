package tree

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A history is all the entries of one node in one state. Only a clash, or a
// conflict between registers, makes it necessary to read one.
type history struct {
	forest   *Forest
	node     *node
	entries  []change.Entry // dependencies first
	byChange map[change.ID]change.Entry
	graph    *gap.Graph
}

// linkEntries is the most entries in one record of a node's chain.
const linkEntries = 64

// extend adds entries to a node's chain. A record is the Ref of the one before, then some entries.
func (f *Forest) extend(n *node, entries ...change.Entry) (err error) {
	for some := range slices.Chunk(entries, linkEntries) {
		if n.History, err = f.Write(slices.Concat(n.History[:], change.EncodeEntries(some)), record.Source{}); err != nil {
			return err
		}
	}
	return nil
}

// gather takes the short records off the end of a node's chain, to be written again as one.
// Each commit leaves such a record, and reading them one by one would be most of reading a history.
func (f *Forest) gather(n *node) (entries []change.Entry, err error) {
	const shortHunks = 16
	for !n.History.IsZero() {
		l, err := record.Parse(f.Store, n.History, parseLink)
		if err != nil {
			return nil, err
		}
		if len(entries)+len(l.entries) >= linkEntries || slices.ContainsFunc(l.entries, func(e change.Entry) bool { return len(e.Hunks) > shortHunks }) {
			break
		}
		entries, n.History = slices.Concat(l.entries, entries), l.before
	}
	return entries, nil
}

// A link is one record of a node's chain.
type link struct {
	before  record.Ref
	entries []change.Entry
}

func parseLink(data []byte) (*link, error) {
	entries, err := change.DecodeEntries(data[min(len(record.Ref{}), len(data)):])
	if err != nil {
		return nil, store.Corrupt("the index of a file's history: %w", err)
	}
	return &link{record.Ref(data), entries}, nil
}

// walk visits a node's entries, the last to arrive first, until visit returns false.
func (f *Forest) walk(n *node, visit func(change.Entry) bool) error {
	if n.Origin != nil {
		visit(n.firstEntry())
	}
	for ref := n.History; !ref.IsZero(); {
		l, err := record.Parse(f.Store, ref, parseLink)
		if err != nil {
			return err
		}
		for _, e := range slices.Backward(l.entries) {
			if !visit(e) {
				return nil
			}
		}
		ref = l.before
	}
	return nil
}

func (f *Forest) history(n *node) (*history, error) {
	h := &history{forest: f, node: n}
	err := f.walk(n, func(e change.Entry) bool {
		h.entries = append(h.entries, e)
		return true
	})
	if err != nil {
		return nil, err
	}
	slices.Reverse(h.entries)
	h.byChange = make(map[change.ID]change.Entry, len(h.entries))
	for _, e := range h.entries {
		h.byChange[e.Change] = e
	}
	h.graph, err = gap.New(h.entries, f.text)
	return h, err
}

// checkWrites refuses a write that replaces something other than a write of the same register.
func (h *history) checkWrites() error {
	lacks := func(has func(*change.Edit) bool) func(change.ID) bool {
		return func(id change.ID) bool { return h.byChange[id].Edit == nil || !has(h.byChange[id].Edit) }
	}
	for _, e := range h.entries {
		if e.Path != nil && slices.ContainsFunc(e.Path.Replaces, lacks(func(e *change.Edit) bool { return e.Path != nil })) ||
			e.Mode != nil && slices.ContainsFunc(e.Mode.Replaces, lacks(func(e *change.Edit) bool { return e.Mode != nil })) {
			return fmt.Errorf("%w %s: it replaces a write that does not exist", change.ErrInvalid, e.Change)
		}
	}
	return nil
}

func (h *history) markers() gap.Markers {
	return gap.Markers{Label: func(id change.ID) string { return h.forest.label(h.byChange[id]) }}
}

// labelDigits is how much of a change's ID a marker shows.
const labelDigits = 12

func (f *Forest) label(e change.Entry) string {
	return fmt.Sprintf("%.*s (%s)", labelDigits, e.Change, f.Name(e.Signer))
}

// newest returns the latest of the entries that pass the test.
func (h *history) newest(test func(change.Entry) bool) change.Entry {
	passing := slices.DeleteFunc(slices.Clone(h.entries), func(e change.Entry) bool { return !test(e) })
	if len(passing) == 0 {
		return h.entries[0]
	}
	return slices.MaxFunc(passing, func(a, b change.Entry) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), a.Change.Compare(b.Change))
	})
}

// deletions returns the changes that delete the node and that no later write revives.
func (h *history) deletions() []change.ID {
	revived := map[change.ID]bool{}
	var ids []change.ID
	for _, e := range slices.Backward(h.entries) {
		if e.Deletes() && !revived[e.Change] {
			ids = append(ids, e.Change)
		} else if e.Path != nil {
			for _, id := range e.Path.Replaces {
				revived[id] = true
			}
		}
	}
	slices.SortFunc(ids, change.ID.Compare)
	return ids
}

// view renders what the node shows.
func (h *history) view() (*gap.View, error) {
	if h.node.hasDeletion() {
		return h.graph.Without(h.deletions())
	}
	return h.graph.Render()
}

// lastPath returns the path that the write of a change set or, if it deletes, the path before.
func (h *history) lastPath(id change.ID) string {
	for h.byChange[id].Deletes() {
		id = slices.MinFunc(h.byChange[id].Path.Replaces, change.ID.Compare)
	}
	return h.byChange[id].Path.Value
}

func (h *history) lastMode(id change.ID) content.Mode {
	for h.byChange[id].Deletes() {
		id = slices.MinFunc(h.byChange[id].Mode.Replaces, change.ID.Compare)
	}
	return h.byChange[id].Mode.Value
}

// PathOf returns a node's path or, if it is deleted, its last one.
func (t Tree) PathOf(id change.NodeID) (string, error) {
	n, err := t.node(id)
	if err != nil {
		return "", err
	}
	if path := n.place(); path != "" {
		return path, nil
	}
	return t.pathSetBy(n, n.Paths[0].Change)
}

// PathBefore returns the path that an edit's write replaced.
func (t Tree) PathBefore(e *change.Edit) (string, error) {
	n, err := t.node(e.Node)
	if err != nil {
		return "", err
	}
	return t.pathSetBy(n, e.Path.Replaces[0])
}

func (t Tree) pathSetBy(n *node, id change.ID) (path string, err error) {
	err = t.walk(n, func(e change.Entry) bool {
		if e.Change == id && e.Deletes() {
			id = e.Path.Replaces[0]
		} else if e.Change == id && e.Path != nil {
			path = e.Path.Value
		}
		return path == ""
	})
	return path, err
}

// PlaceOf returns the path at which a node shows, or "" if it is deleted or unknown.
func (t Tree) PlaceOf(id change.NodeID) (string, error) {
	n, err := t.findNode(id)
	if n == nil {
		return "", err
	}
	return n.place(), nil
}

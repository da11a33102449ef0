package tree

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A node is one file in one state.
type node struct {
	// Paths and Modes are the writes that nothing has replaced, in ID order.
	Paths []head[string]       `cbor:"0,keyasint"`
	Modes []head[content.Mode] `cbor:"1,keyasint"`
	// History is the newest record in the chain of the node's entries. Most
	// nodes have only their first, which Origin and the other fields then describe.
	History record.Ref `cbor:"2,keyasint,omitzero"`
	Origin  *origin    `cbor:"10,keyasint,omitempty"`
	// Namings lists every path that the node has been given, once a second change has written its path.
	Namings record.Ref `cbor:"12,keyasint,omitzero"`
	// Later counts the entries after the first.
	Later int `cbor:"11,keyasint,omitempty"`

	// Open says that the hunks have open pairs, so that Layout counts only with an Outline.
	// Otherwise Layout is zero only while the first hunk, with its Atoms, is alone.
	Open    bool       `cbor:"3,keyasint,omitempty"`
	Outline record.Ref `cbor:"13,keyasint,omitzero"`
	Layout  record.Ref `cbor:"4,keyasint,omitzero"`
	Atoms   uint32     `cbor:"5,keyasint,omitempty"`
	// Body is what the hunks render as.
	Body body `cbor:"6,keyasint"`
	// Survivor is set when a deletion is in conflict. It is what the node then shows.
	Survivor *survivor `cbor:"7,keyasint,omitempty"`
	// Aside is where the node shows while its own path is a directory.
	Aside string `cbor:"8,keyasint,omitempty"`

	// Quiet says that some open pairs merge as text, and so await settling.
	Quiet bool `cbor:"9,keyasint,omitempty"`

	id change.NodeID
}

type origin struct {
	_      struct{} `cbor:",toarray"`
	Signer identity.KeyID
	Time   int64
}

// firstEntry returns the one entry of a node that has an Origin.
func (n *node) firstEntry() change.Entry {
	h := change.Hunk{Atoms: n.Atoms}
	if n.Atoms > 0 {
		h.Blob = n.Body.blob()
	}
	return change.Entry{Change: n.id.Change, Signer: n.Origin.Signer, Time: n.Origin.Time, Edit: &change.Edit{
		Node: n.id, Hunks: []change.Hunk{h},
		Path: &change.PathWrite{Value: n.Paths[0].Value}, Mode: &change.ModeWrite{Value: n.Modes[0].Value},
	}}
}

type head[V string | content.Mode] struct {
	Change change.ID      `cbor:"0,keyasint"`
	Value  V              `cbor:"1,keyasint,omitempty"`
	Into   *change.NodeID `cbor:"2,keyasint,omitempty"`
}

type survivor struct {
	Path string       `cbor:"0,keyasint"`
	Mode content.Mode `cbor:"1,keyasint"`
	Body body         `cbor:"2,keyasint"`
}

func (t Tree) node(id change.NodeID) (*node, error) {
	n, err := t.findNode(id)
	if n == nil && err == nil {
		err = fmt.Errorf("%w: it refers to node %s, which does not exist", change.ErrInvalid, change.NodeName(id))
	}
	return n, err
}

// findNode returns nil for a node that the tree does not know.
func (t Tree) findNode(id change.NodeID) (*node, error) {
	data, err := t.nodes().Get(appendNodeKey(nil, id))
	if data == nil {
		return nil, err
	}
	return decodeNode(id, data)
}

func decodeNode(id change.NodeID, data []byte) (*node, error) {
	n := &node{id: id}
	if err := codec.Decode(data, n); err != nil || len(n.Paths) == 0 || len(n.Modes) == 0 {
		return nil, store.Corrupt("the index of node %s is malformed", change.NodeName(id))
	}
	return n, nil
}

// hasNode reports whether the tree knows a node, deleted or not.
func (t Tree) hasNode(id change.NodeID) (bool, error) {
	data, err := t.nodes().Get(appendNodeKey(nil, id))
	return data != nil, err
}

// values returns the distinct values of heads that delete nothing.
func values[V string | content.Mode](heads []head[V]) []V {
	var none V
	var out []V
	for _, h := range heads {
		if h.Value != none && !slices.Contains(out, h.Value) {
			out = append(out, h.Value)
		}
	}
	return out
}

func changesOf[V string | content.Mode](heads []head[V]) []change.ID {
	ids := make([]change.ID, len(heads))
	for i, h := range heads {
		ids[i] = h.Change
	}
	return ids
}

// replace makes a write, and reports whether all that it replaces were heads.
func replace[V string | content.Mode](heads *[]head[V], write head[V], replaces []change.ID) bool {
	before := len(*heads)
	*heads = slices.DeleteFunc(*heads, func(h head[V]) bool { return slices.Contains(replaces, h.Change) })
	wereHeads := before-len(*heads) == len(replaces)
	*heads = append(*heads, write)
	slices.SortFunc(*heads, func(a, b head[V]) int { return a.Change.Compare(b.Change) })
	return wereHeads
}

func (n *node) hasDeletion() bool {
	return slices.ContainsFunc(n.Paths, func(h head[string]) bool { return h.Value == "" })
}

// claim is the path that the node asks for, or "" when it is deleted.
func (n *node) claim() string {
	if n.Survivor != nil {
		return n.Survivor.Path
	}
	if n.hasDeletion() {
		return ""
	}
	return n.Paths[0].Value
}

// place is the path at which the node shows, or "".
func (n *node) place() string {
	if n.Aside != "" {
		return n.Aside
	}
	return n.claim()
}

// shown returns the content that the node shows, and its mode register's value.
func (n *node) shown() (body, content.Mode) {
	if n.Survivor != nil {
		return n.Survivor.Body, n.Survivor.Mode
	}
	if modes := values(n.Modes); len(modes) > 0 {
		return n.Body, modes[0]
	}
	return n.Body, content.Regular
}

func (n *node) entry() Entry {
	b, mode := n.shown()
	e := b.entry(mode)
	e.Path, e.Nodes, e.Conflicted = n.place(), []change.NodeID{n.id}, n.conflicted()
	return e
}

func (n *node) conflicted() bool { return n.Aside != "" || n.disputed() }

// disputed reports whether the node has a conflict that involves no other node.
func (n *node) disputed() bool {
	return n.Survivor != nil || !n.hasDeletion() && (n.Body.Conflicted || len(values(n.Paths)) > 1 || len(values(n.Modes)) > 1)
}

// heir returns the node that this one was deleted in favour of, and whether
// somebody else deleted it outright.
func (n *node) heir() (heir *change.NodeID, alsoDeleted bool) {
	for _, h := range n.Paths {
		if h.Into != nil && heir == nil {
			heir = h.Into
		}
		alsoDeleted = alsoDeleted || h.Value == "" && h.Into == nil
	}
	return heir, alsoDeleted
}

// unsettled reports whether the node has a conflict, or something for a merge to settle.
func (n *node) unsettled() bool {
	heir, alsoDeleted := n.heir()
	return n.awaitsSettling() || n.conflicted() || heir != nil && alsoDeleted
}

// awaitsSettling leaves out regions that nobody sees: those of a deleted file,
// or of one whose conflict has no markers.
func (n *node) awaitsSettling() bool {
	return n.Quiet && !n.hasDeletion() && (!n.Body.Conflicted || n.Body.Markers > 0)
}

func (f *Forest) layout(n *node) (gap.Layout, error) {
	if n.Layout.IsZero() {
		return gap.FirstLayout(n.id, n.Atoms), nil
	}
	data, err := f.Read(record.Source{Ref: n.Layout})
	if err != nil {
		return nil, err
	}
	layout, err := gap.DecodeLayout(data)
	if err != nil {
		return nil, store.Corrupt("the index of node %s: %w", change.NodeName(n.id), err)
	}
	return layout, nil
}

// laidOut returns a node's layout, and the content that it describes.
func (f *Forest) laidOut(n *node) (gap.Layout, gap.Content, error) {
	layout, err := f.layout(n)
	if err != nil {
		return nil, gap.Content{}, err
	}
	text, err := f.content(n.Body)
	return layout, text, err
}

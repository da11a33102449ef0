package tree

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// An outline is what an open node's regions show. With it, listing the
// conflicts and editing the lines around them need not read the node's history.
type outline struct {
	_        struct{} `cbor:",toarray"`
	Disputes []gap.Dispute
	// Newline ends the markers.
	Newline string
	// Signers holds the signer of each change that labels a side, in ID order.
	Signers []signedBy
}

type signedBy struct {
	_      struct{} `cbor:",toarray"`
	Change change.ID
	Signer identity.KeyID
}

func (s signedBy) compare(id change.ID) int { return s.Change.Compare(id) }

// hasLayout reports whether the node's Layout describes its Body.
func (n *node) hasLayout() bool { return !n.Open || !n.Outline.IsZero() }

// saveOutline stores the layout of a view, and what its regions show.
func (h *history) saveOutline(view *gap.View, shown gap.Shown) (err error) {
	n, earlier := h.node, h.node.Outline
	layout, disputes := view.Outline(shown)
	if n.Outline = (record.Ref{}); layout == nil {
		return nil
	}
	if n.Open {
		o, seen := outline{Disputes: disputes, Newline: shown.Style.Newline}, map[change.ID]bool{}
		for _, c := range shown.Conflicts {
			for _, s := range c.Sides {
				if !seen[s.Change] {
					o.Signers, seen[s.Change] = append(o.Signers, signedBy{Change: s.Change, Signer: h.byChange[s.Change].Signer}), true
				}
			}
		}
		slices.SortFunc(o.Signers, func(a, b signedBy) int { return a.compare(b.Change) })
		if n.Outline, err = h.forest.Write(codec.Encode(&o), record.Source{Ref: earlier}); err != nil {
			return err
		}
	}
	return h.forest.saveLayout(n, layout)
}

func (f *Forest) outline(n *node) (*outline, error) {
	return record.Parse(f.Store, n.Outline, func(data []byte) (*outline, error) {
		o := &outline{}
		if codec.Decode(data, o) != nil {
			return nil, badOutline(n)
		}
		return o, nil
	})
}

func badOutline(n *node) error {
	return store.Corrupt("the index of the conflicts in node %s is malformed", change.NodeName(n.id))
}

// outlined returns the conflicts between a node's lines, and who signed each of their sides.
func (f *Forest) outlined(n *node) ([]gap.Conflict, func(change.ID) identity.KeyID, error) {
	o, err := f.outline(n)
	if err != nil {
		return nil, nil, err
	}
	layout, text, err := f.laidOut(n)
	if err != nil {
		return nil, nil, err
	}
	conflicts, _, ok := layout.Conflicts(text.Text, o.Disputes)
	if !ok {
		return nil, nil, badOutline(n)
	}
	return conflicts, func(id change.ID) (signer identity.KeyID) {
		if i, found := slices.BinarySearchFunc(o.Signers, id, signedBy.compare); found {
			signer = o.Signers[i].Signer
		}
		return signer
	}, nil
}

// keepsStyle reports whether the markers of an open node still suit it with this layout and text.
func (f *Forest) keepsStyle(n *node, layout gap.Layout, text string) (bool, error) {
	o, err := f.outline(n)
	if err != nil {
		return false, err
	}
	style, ok := layout.Style(text, o.Disputes)
	if !ok {
		return false, badOutline(n)
	}
	return style.Width == n.Body.Markers && style.Newline == o.Newline, nil
}

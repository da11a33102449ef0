package tree

import (
	"cmp"

	"github.com/oxygen-vcs/oxy/internal/btree"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// Mark keeps the tree's records, at the cost of how it differs from another. That one must be marked too.
func (t Tree) Mark(marks *record.Marks, other Tree) error {
	if err := cmp.Or(t.files().Mark(marks), t.nodes().Mark(marks), t.notes().Mark(marks)); err != nil {
		return err
	}
	err := btree.Diff(other.files(), t.files(), func(path, _, data []byte) error {
		e, err := decodeEntry(string(path), data)
		if err == nil {
			_, err = marks.Add(e.Ref)
		}
		return err
	})
	if err != nil {
		return err
	}
	return btree.Diff(other.nodes(), t.nodes(), func(key, _, data []byte) error {
		if data == nil {
			return nil
		} else if len(key) != nodeKeySize {
			return store.Corrupt("the index of nodes is malformed")
		}
		n, err := decodeNode(parseNodeKey(key), data)
		if err != nil {
			return err
		}
		for _, ref := range n.records() {
			if _, err := marks.Add(ref); err != nil {
				return err
			}
		}
		return t.markChain(marks, n.History)
	})
}

// records lists all that a node names, but for its History.
func (n *node) records() []record.Ref {
	refs := []record.Ref{n.Namings, n.Layout, n.Outline, n.Body.Ref}
	if n.Survivor != nil {
		refs = append(refs, n.Survivor.Body.Ref)
	}
	return refs
}

func (f *Forest) markChain(marks *record.Marks, ref record.Ref) error {
	for {
		if first, err := marks.Add(ref); !first {
			return err
		}
		data, err := f.Read(record.Source{Ref: ref})
		if err != nil {
			return err
		} else if len(data) < len(ref) {
			return store.Corrupt("the index of a file's history is malformed")
		}
		ref = record.Ref(data)
	}
}

// Flatten makes the tree's files quick to check out. It costs up to their size in the store.
func (t Tree) Flatten() error {
	var refs []record.Ref
	for e, err := range t.Under("") {
		if err != nil {
			return err
		}
		refs = append(refs, e.Ref)
	}
	return parallel.For(t.Context(), len(refs), func(i int) error { return t.Store.Flatten(refs[i]) })
}

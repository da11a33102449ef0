package change

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// Limits on a change, in bytes.
const (
	maxBody    = 256 << 20
	MaxMessage = 1 << 20
)

// ErrInvalid marks a change that no honest client records.
var ErrInvalid = errors.New("invalid change")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// check covers all that can be said of a change by itself.
func (b *body) check() error {
	if len(b.Message) > MaxMessage {
		return invalid("its message is longer than %d bytes", MaxMessage)
	}
	if !ascending(b.Deps) || !ascending(b.Folds) {
		return invalid("its dependencies or folds are out of order")
	}
	if b.Origin != nil {
		if err := b.Origin.check(); err != nil {
			return invalid("its git origin: %w", err)
		}
	}
	edited := make(map[part[uint32]]bool)
	for i := range b.Edits {
		e := &b.Edits[i]
		check := checkLaterEdit
		switch {
		case e.Node.Change == 0 && e.Node.Index == uint32(i):
			check = checkFirstEdit
		case e.Node.Change == 0:
			return invalid("edit %d makes a node with another's number", i)
		case edited[e.Node]:
			return invalid("it edits one node twice")
		default:
			edited[e.Node] = true
		}
		if err := errors.Join(check(e), checkValues(e)); err != nil {
			return invalid("edit %d: %w", i, err)
		}
	}
	return nil
}

func ascending(ids []ID) bool {
	var last ID // so the zero ID, which means "this change", never passes
	for _, id := range ids {
		if last.Compare(id) >= 0 {
			return false
		}
		last = id
	}
	return true
}

func checkFirstEdit(e *edit[uint32]) error {
	if e.Path == nil || e.Deletes() || e.Mode == nil || len(e.Hunks) != 1 {
		return errors.New("a new node needs a path, a mode and one hunk")
	}
	h := &e.Hunks[0]
	if len(e.Path.Replaces)+len(e.Mode.Replaces)+len(h.Consumes)+len(h.Needs)+len(h.Settles)+len(h.Chains) > 0 {
		return errors.New("a new node can refer to nothing")
	}
	return nil
}

func checkLaterEdit(e *edit[uint32]) error {
	if e.Path == nil && e.Mode == nil && len(e.Hunks) == 0 {
		return errors.New("it does nothing")
	}
	if e.Path != nil && !replacesOthers(e.Path.Replaces) || e.Mode != nil && !replacesOthers(e.Mode.Replaces) {
		return errors.New("a write must replace writes of other changes")
	}
	for i := range e.Hunks {
		if h := &e.Hunks[i]; !h.IsResolution() && (len(h.Consumes) == 0 || len(h.Chains) > 0) {
			return errors.New("an ordinary hunk consumes gaps and has no chains")
		}
	}
	return checkDisjoint(e.Hunks)
}

// checkDisjoint keeps an edit's hunks from clashing with each other, so that
// each side of a conflict costs a change of its own.
func checkDisjoint(hunks []hunk[uint32]) error {
	var consumed, settled []run[uint32]
	for i := range hunks {
		consumed = append(consumed, hunks[i].Consumes...)
		for _, id := range hunks[i].Settles {
			settled = append(settled, run[uint32]{Change: id.Change, Hunk: id.Index, Count: 1})
		}
	}
	if overlap(consumed) || overlap(settled) {
		return errors.New("it consumes a gap twice, or settles a hunk twice")
	}
	return nil
}

func overlap(runs []run[uint32]) bool {
	slices.SortFunc(runs, func(a, b run[uint32]) int {
		return cmp.Or(cmp.Compare(a.Change, b.Change), cmp.Compare(a.Hunk, b.Hunk), cmp.Compare(a.Start, b.Start))
	})
	for i := 1; i < len(runs); i++ {
		if a, b := runs[i-1], runs[i]; a.Change == b.Change && a.Hunk == b.Hunk && b.Start-a.Start < a.Count {
			return true
		}
	}
	return false
}

func replacesOthers(replaces []uint32) bool {
	return len(replaces) > 0 && !slices.Contains(replaces, 0)
}

func checkValues(e *edit[uint32]) error {
	if e.Path != nil && !e.Deletes() {
		if err := content.CheckPath(e.Path.Value); err != nil {
			return err
		}
	}
	if e.Mode != nil && e.Mode.Value > content.Executable {
		return errors.New("unknown mode")
	}
	if e.Deletes() != (e.Mode != nil && e.Mode.Value == content.Absent) {
		return errors.New("a deletion clears both path and mode")
	}
	if e.Into != nil && (!e.Deletes() || e.Into.Change == 0 || !precedes(*e.Into, e.Node)) {
		return errors.New("only a deletion names a node to carry on in, and that has a lower ID")
	}
	var size int64
	for i := range e.Hunks {
		h := &e.Hunks[i]
		if err := checkAtoms(h); err != nil {
			return err
		}
		if size += int64(len(h.Text)); h.Blob != nil && !h.IsOpaque() {
			size += h.Blob.Size
		}
	}
	// Otherwise a small change could name one large blob in a million hunks.
	if size > content.TextLimit {
		return fmt.Errorf("it adds more than %d bytes of text", content.TextLimit)
	}
	return nil
}

// precedes is ID order, which the numbers of dependencies follow.
func precedes(a, b part[uint32]) bool {
	return a.Change < b.Change || a.Change == b.Change && a.Index < b.Index
}

func checkAtoms(h *hunk[uint32]) error {
	switch {
	case h.Blob == nil:
		return CheckText(h.Text, h.Atoms)
	case h.Text != "" || h.Blob.Kind > Submodule || h.Blob.Size <= 0:
		return errors.New("malformed blob")
	case h.IsOpaque() && h.Atoms != 1:
		return errors.New("content without lines is one atom")
	case h.Blob.Kind == Text && (h.Blob.Size > content.TextLimit || h.Atoms == 0 || int64(h.Atoms) > h.Blob.Size):
		return errors.New("the text's size and line count do not fit")
	case h.Blob.Kind > Binary && h.Blob.Size > content.MaxPath:
		return errors.New("a link is too long")
	}
	return nil
}

// CheckText refuses text that a hunk with this many atoms cannot hold.
func CheckText(text string, atoms uint32) error {
	lines := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		lines++
	}
	if uint64(lines) != uint64(atoms) || strings.IndexByte(text, 0) >= 0 {
		return errors.New("a hunk's text has a zero byte or another number of lines than it claims")
	}
	return nil
}

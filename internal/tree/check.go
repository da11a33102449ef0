package tree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/diff"
)

// A markedText is a text with conflict markers of some length.
type markedText struct {
	text  string
	width int
}

// Check confirms that the tree after the draft's change shows exactly what
// was drafted. Only the markers of a remaining conflict may differ: it returns
// those paths, with what was drafted for each.
func (d *Draft) Check(after Tree) (remarked []Entry, err error) {
	if d.fates != nil {
		return nil, d.checkFates(after)
	}
	checked := make(map[string]bool, len(d.want))
	check := func(was, is Entry) error {
		want, touched := d.want[is.Path]
		if checked[is.Path] = true; !touched {
			want = was.File
		}
		if is.File == want {
			return nil
		}
		drafted := d.marked[is.Path]
		if !touched {
			if drafted, err = d.tree.markedText(was); err != nil {
				return err
			}
		}
		remarked = append(remarked, Entry{Path: is.Path, File: want})
		return after.checkRemarked(is, drafted, want.Mode)
	}
	if err := d.tree.Diff(after, check); err != nil {
		return nil, err
	}
	for path := range d.want {
		if !checked[path] {
			is, err := after.Lookup(path)
			if err == nil {
				err = check(is, is)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return remarked, nil
}

// checkFates checks a merge node by node, since paths only follow from nodes.
func (d *Draft) checkFates(after Tree) error {
	for id, f := range d.fates {
		n, err := after.node(id)
		switch {
		case err != nil || f.disputed:
		case n.claim() != f.path:
			err = misread(f.node.place())
		case f.path != "" && n.entry().File != f.file():
			err = after.checkRemarked(n.entry(), markedText{f.content.Text, f.node.Body.Markers}, f.mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func misread(path string) error {
	return fmt.Errorf("internal error: %q would not read back as it was committed, so nothing was stored", path)
}

func (f *Forest) markedText(e Entry) (markedText, error) {
	if e.Markers == 0 {
		return markedText{}, nil
	}
	text, err := f.textAt(e)
	return markedText{text, e.Markers}, err
}

// checkRemarked confirms that a file differs from the draft only in its
// markers. Their length and line ending follow the text, and labels follow names.
func (f *Forest) checkRemarked(e Entry, drafted markedText, mode content.Mode) error {
	shown, err := f.markedText(e)
	if err != nil {
		return err
	}
	if shown.width == 0 || drafted.width == 0 || e.Mode != mode || !slices.Equal(shown.outline(), drafted.outline()) {
		return misread(e.Path)
	}
	return nil
}

// outline returns the lines of a text, with only the kind of each marker.
func (m markedText) outline() []string {
	lines, inside := diff.Lines(m.text), false
	for i, line := range lines {
		marker := conflict.Style{Width: m.width}.Marker(line)
		if marker == conflict.NoMarker || !inside && marker != conflict.Open {
			continue
		}
		if inside {
			// A side that has no final newline borrows the markers' line ending.
			lines[i-1] = strings.TrimRight(lines[i-1], "\r\n")
		}
		lines[i], inside = string([]byte{0, byte(marker)}), marker != conflict.Close
	}
	return lines
}

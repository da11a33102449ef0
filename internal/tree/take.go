package tree

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/gap"
)

// ErrCannotTake marks a conflict that only editing the files can end.
var ErrCannotTake = errors.New("cannot take that side")

// Take ends all conflicts of one path, as Conflicts lists them, each in favour of its chosen side.
func (d *Draft) Take(conflicts []Conflict, choices []int) error {
	old, err := d.tree.Lookup(conflicts[0].Path)
	if err != nil {
		return err
	}
	n, err := d.tree.node(old.Nodes[0])
	if err != nil {
		return err
	}
	c, err := d.tree.contentAt(old)
	if err != nil {
		return err
	}
	path, mode := old.Path, old.Mode
	var taken []gap.Replacement
	for i, conflict := range slices.Backward(conflicts) {
		side, first := conflict.Sides[choices[i]], conflict.Sides[0]
		displaced := n.Aside != "" && conflict.Kind == TreeConflict && strings.HasPrefix(conflict.Sides[1].Path, n.claim()+"/")
		switch {
		case side.Path == "" || displaced && choices[i] > 0:
			return d.Delete(old)
		case displaced:
			path, err = n.claim(), d.deleteUnder(n.claim())
		case conflict.Kind == OrderConflict && conflict.Lines.End > 0:
			taken = append(taken, gap.Replacement{Lines: conflict.Lines, Text: side.Text})
		case conflict.Kind == OrderConflict || len(old.Nodes) > 1 && i == 0:
			c, mode, taken = side.Content, side.Mode, nil
		case conflict.Kind == NameConflict:
			path, err = side.Path, d.checkFree(side.Path, old)
		case first.Path != "":
			mode = side.Mode
		}
		if err != nil {
			return err
		}
	}
	slices.Reverse(taken)
	c.Text = gap.Replace(c.Text, taken)
	held, err := d.Resolve(old, working(path, mode, c))
	if held != nil {
		return fmt.Errorf("%w of %q, which holds a conflict of its own: edit the file instead", ErrCannotTake, old.Path)
	}
	return err
}

// Clears returns the directory that taking a side deletes to make room for a file, or "".
// The conflicts below it end with it, and must not be taken too.
func (c Conflict) Clears(choice int) (dir string) {
	if dir = c.Sides[0].Path; choice == 0 && c.Kind == TreeConflict && dir != "" && strings.HasPrefix(c.Sides[1].Path, dir+"/") {
		return dir
	}
	return ""
}

func (d *Draft) deleteUnder(dir string) error {
	for e, err := range d.tree.Under(dir) {
		if err == nil {
			err = d.Delete(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) checkFree(path string, moving Entry) error {
	free, err := (&mirroring{Draft: d, vacated: map[string]bool{moving.Path: true}}).free(path)
	if err == nil && !free {
		err = fmt.Errorf("%w of %q: another file is in the way of %q", ErrCannotTake, moving.Path, path)
	}
	return err
}

package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A Finding is what stands at the path of an update.
type Finding struct {
	Path string
	// Found is what the path holds; zero for nothing or a directory. It equals
	// the update's From or To if the disk counts as holding that.
	Found content.File
	// Obstacle is a path that must go before the update can be written: a file
	// or link where a directory is needed, or a directory with files in it, or
	// a special file, where a file is needed.
	Obstacle string
	// Reason is set if Found is unknown, or is another path's file ([Folded]).
	Reason Reason
}

// Survey is a dry run of [Tree.Apply]. It returns a Finding for each update, in
// their order. Files that the updates would delete are no obstacle.
func (t *Tree) Survey(ctx context.Context, updates []Update) ([]Finding, error) {
	c, err := t.openCheckout(ctx, updates)
	if err != nil {
		return nil, err
	}
	defer c.root.close()
	findings := make([]Finding, len(updates))
	err = c.inBatches(func(Update) bool { return true }, func(dirPath string, batch []int) error {
		d, openErr := c.root.openDir(dirPath)
		if openErr == nil {
			defer d.close()
		}
		for _, i := range batch {
			var err error
			if openErr != nil {
				findings[i] = c.findingOutside(updates[i], openErr)
			} else if findings[i], _, err = c.look(d, updates[i]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.discountDeletions(findings)
	return findings, nil
}

// look reads what is at an update's path, in its open directory. It takes any
// directory for an obstacle, whatever is in it.
func (c *checkout) look(d dir, u Update) (Finding, reading, error) {
	finding := Finding{Path: u.Path}
	found, err := c.tree.read(c.ctx, d, u.Path, discard)
	if skipped, ok := errors.AsType[*SkipError](err); ok {
		finding.Reason, err = skipped.Reason, nil
	}
	switch {
	case c.tree.holds(found, u.To) && u.To.Exists():
		finding.Found = u.To
		return finding, found, err
	case c.tree.holds(found, u.From):
		finding.Found = u.From
	default:
		finding.Found = c.tree.expecting(found.file, u.From)
	}
	if u.To.Exists() && (found.kind == kindDirectory || finding.Reason == Special) {
		finding.Obstacle = u.Path
	}
	return finding, found, err
}

// findingOutside is the finding for an update whose directory failed to open.
func (c *checkout) findingOutside(u Update, openErr error) Finding {
	finding := Finding{Path: u.Path}
	if !isAbsent(openErr) {
		finding.Reason = Unreadable
	} else if u.To.Exists() {
		finding.Obstacle = c.blockedAt(parentOf(u.Path))
	}
	return finding
}

// blockedAt returns the part of dirPath that exists and is no directory, or "".
func (c *checkout) blockedAt(dirPath string) string {
	for prefix := range prefixes(dirPath) {
		if st, err := c.root.lstatAt(prefix); err != nil {
			break
		} else if st.kind != kindDirectory {
			return prefix
		}
	}
	return ""
}

// discountDeletions removes from findings what the first half of Apply would.
func (c *checkout) discountDeletions(findings []Finding) {
	sp := speller{root: c.root}
	leaving := make(pathSet)
	var inTheWay []*Finding
	for i, u := range c.updates {
		if f := &findings[i]; f.Obstacle != "" || f.Found.Exists() && !u.From.Exists() {
			inTheWay = append(inTheWay, f)
		}
	}
	if len(inTheWay) == 0 {
		return
	}
	for i, u := range c.updates {
		if !u.To.Exists() && u.From.Exists() && findings[i].Found == u.From {
			leaving[sp.spell(u.Path)] = true
		}
	}
	for _, f := range inTheWay {
		switch spelled := sp.spell(f.Path); {
		case f.Obstacle == "" && leaving[spelled]: // a rename that changes only the spelling
			f.Found = content.File{}
		case f.Obstacle == f.Path && c.holdsOnly(spelled, leaving),
			f.Obstacle != "" && f.Obstacle != f.Path && leaving[sp.spell(f.Obstacle)]:
			f.Obstacle = ""
		}
	}
}

// holdsOnly reports whether path is a directory with nothing below it but
// directories, strays and the files in leaving.
func (c *checkout) holdsOnly(path string, leaving pathSet) bool {
	entries, err := c.root.entriesAt(path)
	for _, entry := range entries {
		below := join(path, entry.name)
		if entry.kind == kindDirectory && !c.holdsOnly(below, leaving) ||
			entry.kind != kindDirectory && !leaving[below] && !isTemporary(entry.name) {
			return false
		}
	}
	return err == nil
}

// MoveAside gives whatever is at path a free name beside it, such as
// "notes.untracked" or "notes.untracked-2", and returns the new path.
func (t *Tree) MoveAside(path string) (moved string, err error) {
	if err := content.CheckPath(path); err != nil {
		return "", err
	}
	root, err := openRoot(t.root)
	if err != nil {
		return "", err
	}
	defer root.close()
	err = root.inParent(path, func(parent dir, name string) error {
		suffix := ".untracked"
		for attempt := 2; ; attempt++ {
			free := name + suffix
			if len(free) > content.MaxName {
				free = strings.ToValidUTF8(name[:content.MaxName-len(suffix)], "") + suffix
			}
			if err := parent.renameNew(name, free); !errors.Is(err, fs.ErrExist) {
				moved = join(parentOf(path), free)
				return err
			}
			suffix = fmt.Sprintf(".untracked-%d", attempt)
		}
	})
	if err != nil {
		return "", &fs.PathError{Op: "move aside", Path: path, Err: err}
	}
	return moved, nil
}

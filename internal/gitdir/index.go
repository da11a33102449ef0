package gitdir

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// planIndex returns the entries that base the index on another commit and keep
// what is staged, and the paths at which those two do not merge.
func (c *Checkout) planIndex(ctx context.Context, from, to git.ID) (entries []git.Entry, clashes []string, err error) {
	if from == to {
		return nil, nil, nil
	}
	var staged, incoming []git.Delta
	var both errgroup.Group
	both.Go(func() (err error) {
		staged, err = c.DiffIndex(ctx, from)
		return err
	})
	incoming, err = c.Diff(ctx, from, to)
	if err = cmp.Or(both.Wait(), err); err != nil {
		return nil, nil, err
	}
	return c.mergeDeltas(ctx, staged, incoming)
}

// mergeDeltas returns the entries that add the incoming differences from a tree to our own, and the paths that clash.
func (c *Checkout) mergeDeltas(ctx context.Context, own, incoming []git.Delta) (entries []git.Entry, clashes []string, err error) {
	ours, ourDirs := map[string]git.File{}, map[string]bool{}
	for _, d := range own {
		if ours[d.Path] = d.New; d.New.Mode != content.Absent {
			for dir := range content.Parents(d.Path) {
				ourDirs[dir] = true
			}
		}
	}
	for _, d := range incoming {
		file, clash := d.New, false
		if our, differs := ours[d.Path]; differs && our != d.New {
			if file, err = c.mergeFile(ctx, d.Old, our, d.New); err != nil {
				return nil, nil, err
			}
			clash = file.Mode == content.Absent
		}
		// Git would drop a file to make room for a directory, and the other way round.
		if file.Mode != content.Absent {
			clash = ourDirs[d.Path]
			for dir := range content.Parents(d.Path) {
				clash = clash || ours[dir].Mode != content.Absent
			}
		}
		if clash {
			clashes = append(clashes, d.Path)
		} else {
			entries = append(entries, git.Entry{Path: d.Path, File: file})
		}
	}
	return entries, clashes, nil
}

// mergeFile stores the three-way merge of a file. It returns no file if there is none.
func (c *Checkout) mergeFile(ctx context.Context, base, ours, incoming git.File) (git.File, error) {
	var texts [3]string
	for i, f := range [...]git.File{base, ours, incoming} {
		if !f.Mode.IsFile() {
			return git.File{}, nil
		}
		data, err := c.Run(ctx, git.Command{Args: []string{"cat-file", "blob", f.ID.String()}})
		if err != nil || !content.IsText(data) {
			return git.File{}, err
		}
		texts[i] = string(data)
	}
	text := conflict.Merge3(texts[0], texts[1], texts[2])
	lines, blocks := conflict.StyleFor(text).Format(text, func(*conflict.Conflict, int) string { return "" })
	if len(blocks) > 0 {
		return git.File{}, nil
	}
	merged := ours
	if ours.Mode == base.Mode {
		merged.Mode = incoming.Mode
	}
	out, err := c.Run(ctx, git.Command{Args: []string{"hash-object", "-w", "--no-filters", "--stdin"}, Stdin: strings.NewReader(strings.Join(lines, ""))})
	if err == nil {
		merged.ID, err = git.ParseID(bytes.TrimSpace(out))
	}
	return merged, err
}

// updateIndex leaves a path that clashes as it is staged.
func (c *Checkout) updateIndex(ctx context.Context, from, to git.ID) error {
	entries, _, err := c.planIndex(ctx, from, to)
	if err != nil || len(entries) == 0 {
		return err
	}
	// The new entries have no times yet, and git's plumbing would take their files for edited.
	for _, command := range [...]git.Command{
		{Args: []string{"update-index", "-z", "--index-info"}, Stdin: strings.NewReader(c.indexInfo(entries))},
		{Args: []string{"update-index", "-q", "--unmerged", "--refresh"}},
	} {
		if _, err := c.Run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

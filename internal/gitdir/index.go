package gitdir

import (
	"bytes"
	"context"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// planIndex returns the entries that base the index on another commit and keep
// what is staged, and the paths at which those two do not merge.
func (c *Checkout) planIndex(ctx context.Context, from, to git.ID) (entries []git.Entry, clashes []string, err error) {
	incoming, err := c.Diff(ctx, from, to)
	if err != nil || len(incoming) == 0 {
		return nil, nil, err
	}
	differences, err := c.DiffIndex(ctx, from)
	if err != nil {
		return nil, nil, err
	}
	staged := map[string]git.File{}
	for _, d := range differences {
		staged[d.Path] = d.New
	}
	for _, d := range incoming {
		file := d.New
		if ours, differs := staged[d.Path]; differs && ours != d.New {
			if file, err = c.mergeStaged(ctx, d.Old, ours, d.New); err != nil {
				return nil, nil, err
			} else if file.Mode == content.Absent {
				clashes = append(clashes, d.Path)
				continue
			}
		}
		entries = append(entries, git.Entry{Path: d.Path, File: file})
	}
	return entries, clashes, nil
}

// mergeStaged stores the three-way merge of a file. It returns no file if there is none.
func (c *Checkout) mergeStaged(ctx context.Context, base, staged, incoming git.File) (git.File, error) {
	var texts [3]string
	for i, f := range [...]git.File{base, staged, incoming} {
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
	merged := staged
	if staged.Mode == base.Mode {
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

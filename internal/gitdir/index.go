package gitdir

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// An indexPlan bases the index on another commit, and keeps what is staged.
type indexPlan struct {
	from, to git.ID
	index    fs.FileInfo // as it was before it was read
	entries  []git.Entry
	// clashes are the paths at which what is staged does not merge.
	clashes []string
}

// holds reports whether the plan is for this index. Git writes a new file each time.
func (p *indexPlan) holds(index fs.FileInfo) bool {
	return os.SameFile(p.index, index) && p.index.Size() == index.Size() && p.index.ModTime().Equal(index.ModTime())
}

func (c *Checkout) planIndex(ctx context.Context, from, to git.ID) (_ *indexPlan, err error) {
	p := &indexPlan{from: from, to: to}
	if from == to {
		return p, nil
	}
	p.index, _ = os.Stat(filepath.Join(c.Dirs.Git, "index")) // without one, no plan holds
	if old := c.planned; old != nil && old.from == from && old.to == to && old.holds(p.index) {
		return old, nil
	}
	var staged, incoming []git.Delta
	var both errgroup.Group
	both.Go(func() (err error) {
		staged, err = c.DiffIndex(ctx, from)
		return err
	})
	incoming, err = c.Diff(ctx, from, to)
	if err = cmp.Or(both.Wait(), err); err != nil {
		return nil, err
	}
	if p.entries, p.clashes, err = c.mergeDeltas(ctx, staged, incoming); err != nil {
		return nil, err
	}
	c.planned = p
	return p, nil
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
	plan, err := c.planIndex(ctx, from, to)
	if err != nil || len(plan.entries) == 0 {
		return err
	}
	// The new entries have no times yet, and git's plumbing would take their files for edited.
	for _, command := range [...]git.Command{
		{Args: []string{"update-index", "-z", "--index-info"}, Stdin: strings.NewReader(c.indexInfo(plan.entries))},
		{Args: []string{"update-index", "-q", "--unmerged", "--refresh"}},
	} {
		if _, err := c.Run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

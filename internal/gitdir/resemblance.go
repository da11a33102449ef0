package gitdir

import (
	"context"
	"io"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/diff"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// Resembles reports whether a commit has at least half of the edits that lead from a base to some work,
// as it does when that has been amended or squashed. Each file counts alike.
func (c *Checkout) Resembles(ctx context.Context, objects *git.Objects, base, work, commit git.ID) (bool, error) {
	edited, err := c.Diff(ctx, base, work)
	if err != nil {
		return false, err
	}
	others, err := c.Diff(ctx, base, commit)
	if err != nil {
		return false, err
	}
	now := map[string]git.File{}
	for _, d := range others {
		now[d.Path] = d.New
	}
	found := 0.0
	for _, d := range edited {
		if file, changed := now[d.Path]; changed {
			share, err := sharedEdits(objects, d, file)
			if err != nil {
				return false, err
			}
			found += share
		}
	}
	return found > 0 && 2*found >= float64(len(edited)), nil
}

// sharedEdits returns how much of a delta another version of its file has, from 0 to 1.
func sharedEdits(objects *git.Objects, d git.Delta, other git.File) (float64, error) {
	const unknown = 0.5
	if other == d.New {
		return 1, nil
	}
	var lines [3][]string
	for i, file := range [...]git.File{d.Old, d.New, other} {
		text, isText, err := textOf(objects, file)
		if !isText {
			return unknown, err
		}
		lines[i] = diff.Lines(text)
	}
	// A rival edit removes the same lines, so those tell only of work that adds none.
	ours, theirs := addedLines(lines[0], lines[1]), addedLines(lines[0], lines[2])
	if len(ours) == 0 {
		ours, theirs = addedLines(lines[1], lines[0]), addedLines(lines[2], lines[0])
	}
	shared, all := 0, 0
	for line, count := range ours {
		shared, all = shared+min(count, theirs[line]), all+count
	}
	if all == 0 {
		return unknown, nil
	}
	return float64(shared) / float64(all), nil
}

func addedLines(before, after []string) map[string]int {
	counts := map[string]int{}
	for _, e := range diff.Edits(before, after) {
		for _, line := range after[e.NewStart:e.NewEnd] {
			counts[line]++
		}
	}
	return counts
}

// textOf takes a missing file for an empty one.
func textOf(objects *git.Objects, file git.File) (text string, isText bool, err error) {
	if !file.Mode.IsFile() {
		return "", file.Mode == content.Absent, nil
	}
	err = objects.Stream(file.ID, func(object git.Object) error {
		data, err := io.ReadAll(io.LimitReader(object, content.TextLimit+1))
		text, isText = string(data), err == nil && content.IsText(data)
		return err
	})
	return text, isText && err == nil, err
}

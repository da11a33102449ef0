package gitbridge

import (
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/diff"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// resembles reports whether a state has at least half of a landing's edits, as it
// does when its commit has been amended or squashed. Each file counts alike.
func resembles(k *work.Attempt, landing gitLanding, state history.StateID) (bool, error) {
	trees, err := k.Trees(landing.Target.State, landing.State, state)
	if err != nil {
		return false, err
	}
	var found, files float64
	err = trees[0].Diff(trees[1], func(was, landed tree.Entry) error {
		if was.File == landed.File {
			return nil
		}
		now, err := trees[2].Lookup(was.Path)
		if err != nil {
			return err
		}
		share, err := sharedEdits(k, was, landed, now)
		found, files = found+share, files+1
		return err
	})
	return err == nil && 2*found >= files, err
}

// sharedEdits returns how much of an edit a later version of its file has, from 0 to 1.
func sharedEdits(k *work.Attempt, was, edited, now tree.Entry) (float64, error) {
	const unknown = 0.5
	switch now.File {
	case was.File:
		return 0, nil
	case edited.File:
		return 1, nil
	}
	var lines [3][]string
	for i, e := range [...]tree.Entry{was, edited, now} {
		if e.Size > content.TextLimit {
			return unknown, nil
		}
		data, err := k.Bytes(e)
		if err != nil || !content.IsText(data) {
			return unknown, err
		}
		lines[i] = diff.Lines(string(data))
	}
	// A rival edit removes the same lines, so those tell only of one that adds none.
	ours, theirs := addedLines(lines[0], lines[1]), addedLines(lines[0], lines[2])
	if len(ours) == 0 {
		ours, theirs = addedLines(lines[1], lines[0]), addedLines(lines[2], lines[0])
	}
	if len(ours) == 0 {
		return unknown, nil
	}
	shared, all := 0, 0
	for line, count := range ours {
		shared, all = shared+min(count, theirs[line]), all+count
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

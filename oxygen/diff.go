package oxygen

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/patch"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A FileDiff is how one file differs.
type FileDiff struct {
	FileStatus
	// Added and Removed count lines. A Binary file has none.
	Added   int  `json:"added"`
	Removed int  `json:"removed"`
	Binary  bool `json:"binary"`
	// Patch is in git's format, which "git apply" accepts.
	Patch string `json:"patch,omitempty"`
}

// DiffOptions say what to compare.
type DiffOptions struct {
	// Revset selects changes, whose combined effect is shown. By default, the uncommitted edits are.
	Revset string
	// Paths limits the diff to these files and directories.
	Paths []string
	// Stat leaves the patches out.
	Stat bool
}

// Diff shows the uncommitted edits, or the effect of some changes.
func (w *Workspace) Diff(ctx context.Context, options DiffOptions) (_ []FileDiff, err error) {
	if options.Paths, err = w.cleanPaths(options.Paths); err != nil {
		return nil, err
	}
	if options.Revset == "" {
		return inspect(ctx, w, func(k *work) ([]FileDiff, error) { return k.diffWorking(options) })
	}
	return view(ctx, w, func(k *work) ([]FileDiff, error) {
		set, err := k.choose(options.Revset)
		if err != nil || set.None() {
			return []FileDiff{}, err
		}
		before, after, err := k.effect(set)
		if err != nil {
			return nil, err
		}
		return k.diffStates(before, after, options)
	})
}

// A Shown is a change with its diff.
type Shown struct {
	Change
	Diff []FileDiff `json:"diff"`
}

// Show returns the one change that an ID prefix or a revset names, with its diff as its author saw it.
func (w *Workspace) Show(ctx context.Context, revset string) (Shown, error) {
	return view(ctx, w, func(k *work) (s Shown, err error) {
		c, err := k.chooseOne(revset)
		if err != nil {
			return s, err
		}
		before, after, err := k.AroundBirth(c.Number)
		if err != nil {
			return s, err
		}
		names, err := k.newNamer(after)
		if err != nil {
			return s, err
		}
		members, err := k.Members(k.current().State)
		if err != nil {
			return s, err
		}
		if s.Change, err = k.describe(c, names); err == nil {
			s.Elsewhere = !members.Test(uint(c.Number))
			s.Diff, err = k.diffStates(before, after, DiffOptions{})
		}
		return s, err
	})
}

// effect returns two states that differ by the selected changes, and by any that lie between them.
func (k *work) effect(set *bitset.BitSet) (before, after history.StateID, err error) {
	if numbers := history.NumbersIn(set); len(numbers) == 1 {
		return k.AroundBirth(numbers[0])
	}
	log, err := k.logWith(set)
	if err != nil {
		return before, after, err
	}
	return k.Isolate(log, set)
}

func (k *work) diffStates(from, to history.StateID, options DiffOptions) ([]FileDiff, error) {
	before, err := k.Tree(from)
	if err != nil {
		return nil, err
	}
	after, err := k.Tree(to)
	if err != nil {
		return nil, err
	}
	pairs, err := before.Compare(after)
	if err != nil {
		return nil, err
	}
	pairs = slices.DeleteFunc(pairs, func(p tree.Pair) bool {
		return !selects(options.Paths, p.Was.Path) && !selects(options.Paths, p.Is.Path)
	})
	return k.diffFiles(len(pairs), options, func(i int) (was, is patch.File, err error) {
		if was, err = k.storedSide(pairs[i].Was); err == nil {
			is, err = k.storedSide(pairs[i].Is)
		}
		return was, is, err
	})
}

func (k *work) diffWorking(options DiffOptions) ([]FileDiff, error) {
	s, err := k.scan(options.Paths)
	if err != nil {
		return nil, err
	}
	return k.diffFiles(len(s.files), options, func(i int) (was, is patch.File, err error) {
		f := s.files[i]
		if f.from != "" {
			old, err := s.tree.Lookup(f.from)
			if err == nil {
				was, err = k.storedSide(old)
			}
			if err != nil || f.Status == worktree.Deleted {
				return was, is, err
			}
		}
		data, _, err := k.ws.files.Read(k.ctx, f.Path)
		_, large := errors.AsType[*worktree.TooLargeError](err)
		if err != nil && !large {
			return was, was, unlessSkipped(err)
		}
		return was, patch.File{Path: f.Path, Mode: f.New.Mode, Data: data, Binary: large, ID: f.New.ID}, nil
	})
}

func (k *work) storedSide(e tree.Entry) (side patch.File, err error) {
	if !e.Exists() {
		return side, nil
	}
	side = patch.File{Path: e.Path, Mode: e.Mode, ID: e.ID, Binary: e.Size > content.TextLimit}
	if !side.Binary {
		side.Data, err = k.Bytes(e)
	}
	return side, err
}

func (k *work) diffFiles(n int, options DiffOptions, sides func(i int) (was, is patch.File, err error)) ([]FileDiff, error) {
	diffs := make([]FileDiff, n)
	err := parallel.For(k.ctx, n, func(i int) error {
		was, is, err := sides(i)
		if err != nil {
			return err
		}
		var text strings.Builder
		var stat patch.Stat
		if options.Stat {
			stat = patch.Count(was, is)
		} else if stat, err = patch.Write(&text, was, is); err != nil {
			return err
		}
		diffs[i] = FileDiff{statusOf(was.Path, is.Path), stat.Added, stat.Removed, stat.Binary, text.String()}
		return nil
	})
	return slices.DeleteFunc(diffs, func(d FileDiff) bool { return d.Path == "" }), err
}

// statusOf names what happened to a file, given its path before and after; "" is none.
func statusOf(was, is string) FileStatus {
	switch {
	case is == "":
		return FileStatus{Path: Path(was), Status: Deleted}
	case was == "":
		return FileStatus{Path: Path(is), Status: Added}
	case was != is:
		return FileStatus{Path(is), Renamed, Path(was)}
	}
	return FileStatus{Path: Path(is), Status: Modified}
}

package oxygen

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/patch"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A FileDiff is how one file differs.
type FileDiff struct {
	FileStatus
	// Added counts the new lines.
	Added int `json:"added"`
	// Removed counts the lines that are gone.
	Removed int `json:"removed"`
	// Binary says that the file has no lines to count.
	Binary bool `json:"binary"`
	// Patch is in git's format, which "git apply" accepts.
	Patch string `json:"patch,omitempty"`
}

// DiffOptions say what to compare.
type DiffOptions struct {
	// Revset selects changes, whose combined effect is shown. By default, the uncommitted edits are.
	Revset string
	// Landing, in place of Revset, names an agent or a bookmark, and shows what [Workspace.Land] would
	// change with it. A conflict that would stop that shows as markers.
	Landing string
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
	if options.Revset != "" && options.Landing != "" {
		return nil, errkind.New(ErrInvalid, "a diff is of a revset or of a landing: set only one")
	} else if options.Revset+options.Landing == "" {
		return work.Inspect(ctx, w.space, func(k *work.Attempt) ([]FileDiff, error) { return diffWorking(k, options) })
	}
	return work.View(ctx, w.space, func(k *work.Attempt) ([]FileDiff, error) {
		before, after, err := comparedTrees(k, options)
		if err != nil {
			return nil, err
		}
		diff, _, err := diffTrees(k, before, after, ShowOptions{Paths: options.Paths, Stat: options.Stat})
		return diff, err
	})
}

func comparedTrees(k *work.Attempt, options DiffOptions) (before, after tree.Tree, err error) {
	if options.Landing != "" {
		k.Trial = true
		_, from, err := selection.Source(k, options.Landing)
		if err != nil {
			return before, after, err
		}
		return k.BothTrees(tryLanding(k, options.Landing, from.State))
	}
	set, err := selection.Choose(k, options.Revset)
	if err != nil {
		return before, after, err
	} else if set.None() {
		return k.BothTrees(k.Current().State, k.Current().State, nil)
	}
	return effectOf(k, set)
}

// ShowOptions say how much of a diff to show. No other file's content is read.
type ShowOptions struct {
	// Paths and Stat are as in [DiffOptions].
	Paths []string
	Stat  bool
	// Page is the part of the list of files to return.
	Page
	// MaxSize, unless it is 0, has files of more bytes listed with no Patch and no counts.
	MaxSize int64
}

// A ShowResult is a change with its diff.
type ShowResult struct {
	Change
	// Diff is the page that was asked for.
	Diff []FileDiff `json:"diff"`
	// DiffTotal counts the files on all pages.
	DiffTotal int `json:"diff_total"`
}

// Show returns a change with its diff as its author saw it: the one that an ID prefix or a
// revset selects, or the newest of a bookmark, an agent or "@".
func (w *Workspace) Show(ctx context.Context, revset string, options ShowOptions) (_ ShowResult, err error) {
	if options.Paths, err = w.cleanPaths(options.Paths); err != nil {
		return ShowResult{}, err
	}
	return work.View(ctx, w.space, func(k *work.Attempt) (s ShowResult, err error) {
		c, err := newestOrOne(k, revset)
		if err != nil {
			return s, err
		}
		before, after, err := filesAround(k, c.Number)
		if err != nil {
			return s, err
		}
		here, err := k.Has(k.Current().State, c.Number)
		if err != nil {
			return s, err
		}
		if s.Change, err = describeChange(k, c, k.NamerNear(after)); err != nil {
			return s, err
		}
		s.Elsewhere = !here
		s.Diff, s.DiffTotal, err = diffTrees(k, before, after, options)
		return s, err
	})
}

func newestOrOne(k *work.Attempt, name string) (*history.Change, error) {
	// No bookmark can stand in for a change by taking its whole ID as a name.
	if n, err := numberOf(k, ChangeID(name)); err == nil {
		return k.Change(n)
	}
	_, target, err := selection.Source(k, name)
	if name == "@" {
		target = k.Current()
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	newest, err := k.Latest(target.State, func(history.Number) bool { return true })
	if err != nil {
		return nil, err
	} else if newest.Number == 0 {
		return selection.ChooseOne(k, name)
	}
	return k.Change(newest.Number)
}

// filesAround returns two trees that differ by a change, as its author saw it.
func filesAround(k *work.Attempt, n history.Number) (before, after tree.Tree, err error) {
	header, err := k.Header(n)
	if err != nil {
		return before, after, err
	}
	if !header.IsCommit() {
		return k.BothTrees(k.AroundBirth(n))
	}
	c, err := k.Change(n)
	if err != nil {
		return before, after, err
	}
	return k.FilesAround(c)
}

// effectOf returns two trees that differ by the selected changes, and by any that lie between them.
func effectOf(k *work.Attempt, set *bitset.BitSet) (before, after tree.Tree, err error) {
	if numbers := history.NumbersIn(set); len(numbers) == 1 {
		return filesAround(k, numbers[0])
	}
	log, err := selection.LogWith(k, set)
	if err != nil {
		return before, after, err
	}
	return k.BothTrees(k.Isolate(log, set))
}

func diffTrees(k *work.Attempt, before, after tree.Tree, options ShowOptions) (diff []FileDiff, total int, err error) {
	if err := options.check(); err != nil {
		return nil, 0, err
	}
	pairs, err := before.Compare(after)
	if err != nil {
		return nil, 0, err
	}
	pairs = slices.DeleteFunc(pairs, func(p tree.Pair) bool {
		return !selects(options.Paths, p.Was.Path) && !selects(options.Paths, p.Is.Path)
	})
	total, pairs = len(pairs), window(pairs, options.Page)
	diff = make([]FileDiff, len(pairs))
	return diff, total, parallel.For(k.Ctx, len(pairs), func(i int) error {
		p := pairs[i]
		if options.MaxSize > 0 && max(p.Was.Size, p.Is.Size) > options.MaxSize {
			diff[i].FileStatus = statusOf(p.Was.Path, p.Is.Path)
			return nil
		}
		was, err := selection.StoredSide(k, p.Was)
		if err != nil {
			return err
		}
		is, err := selection.StoredSide(k, p.Is)
		if err == nil {
			diff[i], err = diffFile(was, is, DiffOptions{Stat: options.Stat})
		}
		return err
	})
}

func diffWorking(k *work.Attempt, options DiffOptions) ([]FileDiff, error) {
	s, err := scanFiles(k, options.Paths)
	if err != nil {
		return nil, err
	}
	return diffFiles(k, len(s.files), options, func(i int) (was, is patch.File, err error) {
		f := s.files[i]
		if f.from != "" {
			old, err := s.tree.Lookup(f.from)
			if err == nil {
				was, err = selection.StoredSide(k, old)
			}
			if err != nil || f.Status == worktree.Deleted {
				return was, is, err
			}
		}
		data, _, err := k.Space.Files.Read(k.Ctx, f.Path)
		_, large := errors.AsType[*worktree.TooLargeError](err)
		if err != nil && !large {
			return was, was, worktree.UnlessSkipped(err)
		}
		return was, patch.File{Path: f.Path, Mode: f.New.Mode, Data: f.asRecorded(tree.Working{Data: data}).Data, Binary: large, ID: f.New.ID}, nil
	})
}

func diffFiles(k *work.Attempt, n int, options DiffOptions, sides func(i int) (was, is patch.File, err error)) ([]FileDiff, error) {
	diffs := make([]FileDiff, n)
	err := parallel.For(k.Ctx, n, func(i int) error {
		was, is, err := sides(i)
		if err == nil {
			diffs[i], err = diffFile(was, is, options)
		}
		return err
	})
	return slices.DeleteFunc(diffs, func(d FileDiff) bool { return d.Path == "" }), err
}

func diffFile(was, is patch.File, options DiffOptions) (_ FileDiff, err error) {
	var text strings.Builder
	var stat patch.Stat
	if options.Stat {
		stat = patch.Count(was, is)
	} else {
		stat, err = patch.Write(&text, was, is)
	}
	return FileDiff{statusOf(was.Path, is.Path), stat.Added, stat.Removed, stat.Binary, text.String()}, err
}

// statusOf names what happened to a file, given its path before and after; "" is none.
func statusOf(was, is string) FileStatus {
	switch {
	case is == "":
		return FileStatus{Path: Path(was), Status: FileDeleted}
	case was == "":
		return FileStatus{Path: Path(is), Status: FileAdded}
	case was != is:
		return FileStatus{Path(is), FileRenamed, Path(was)}
	}
	return FileStatus{Path: Path(is), Status: FileModified}
}

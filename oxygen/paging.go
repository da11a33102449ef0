package oxygen

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/patch"
)

// numberOf finds a change by its whole ID.
func (k *work) numberOf(id ChangeID) (history.Number, error) {
	raw, err := hex.DecodeString(string(id))
	if err != nil || len(raw) != len(change.ID{}) {
		return 0, errorf(ErrInvalid, "%q is not a change's whole ID", id)
	}
	n, err := k.Number(change.ID(raw))
	if err == nil && n == 0 {
		err = errorf(ErrNotFound, "there is no change %s", id)
	}
	return n, err
}

// LogAfter is the part of [Workspace.Log] that follows a change: the next page,
// whatever has arrived since. If the log no longer has that change, it is empty.
func (w *Workspace) LogAfter(ctx context.Context, after ChangeID, options LogOptions) (_ []Change, err error) {
	if options.Paths, err = w.cleanPaths(options.Paths); err != nil {
		return nil, err
	}
	return view(ctx, w, func(k *work) ([]Change, error) {
		last, err := k.numberOf(after)
		if err != nil {
			return nil, err
		}
		order, err := k.logOrder(options.Revset)
		if err != nil {
			return nil, err
		}
		l := logging{work: k, LogOptions: options, list: []Change{}}
		if l.names, err = k.newNamer(k.current().State); err != nil {
			return nil, err
		}
		if l.nodes, err = l.names.near.NodesUnder(options.Paths); err != nil {
			return nil, err
		}
		err = l.collect(func(yield func(logged, error) bool) {
			passed := false
			for entry, err := range order {
				if (passed || err != nil) && !yield(entry, err) {
					return
				}
				passed = passed || entry.number == last
			}
		})
		return l.list, err
	})
}

// SelectOptions limit a selection.
type SelectOptions struct {
	// Skip leaves out that many of the first. Limit is the most to return, or 0 for all.
	Skip, Limit int
}

func window[T any](list []T, skip, limit int) []T {
	if list = list[min(max(skip, 0), len(list)):]; limit > 0 {
		return list[:min(limit, len(list))]
	}
	return list
}

// A Selection is some of the changes that a revset selects, and how many it does.
type Selection struct {
	Changes []ChangeID `json:"changes"`
	Total   int        `json:"total"`
}

// Select evaluates a revset. The last change to arrive in the repository comes first.
func (w *Workspace) Select(ctx context.Context, revset string, options SelectOptions) (Selection, error) {
	return view(ctx, w, func(k *work) (Selection, error) {
		set, err := k.choose(revset)
		if err != nil {
			return Selection{}, err
		}
		numbers := history.NumbersIn(set)
		slices.Reverse(numbers)
		ids, err := k.changeIDs(window(numbers, options.Skip, options.Limit))
		return Selection{ids, len(numbers)}, err
	})
}

// Describe returns the changes with these IDs, in the same order and without their Files.
func (w *Workspace) Describe(ctx context.Context, ids []ChangeID) ([]Change, error) {
	return view(ctx, w, func(k *work) ([]Change, error) {
		members, err := k.Members(k.current().State)
		if err != nil {
			return nil, err
		}
		numbers := make([]history.Number, len(ids))
		for i, id := range ids {
			if numbers[i], err = k.numberOf(id); err != nil {
				return nil, err
			}
		}
		described := make([]Change, len(ids))
		return described, parallel.For(ctx, len(ids), func(i int) error {
			c, err := k.Skim(numbers[i])
			if err == nil {
				described[i], err = k.attribute(c)
				described[i].Files, described[i].Elsewhere = []Path{}, !members.Test(uint(numbers[i]))
			}
			return err
		})
	})
}

// VerifyChanges is [Workspace.Verify] for some changes alone, and checks no move. The last to arrive comes first.
func (w *Workspace) VerifyChanges(ctx context.Context, ids []ChangeID) ([]VerifiedChange, error) {
	if len(ids) == 0 {
		return []VerifiedChange{}, nil
	}
	return view(ctx, w, func(k *work) ([]VerifiedChange, error) {
		j, err := k.newJudge()
		if err != nil {
			return nil, err
		}
		return j.verifyChanges(strings.Join(convert(ids, func(id ChangeID) string { return string(id) }), "|"))
	})
}

// DiffPageOptions say which of a change's files to compare.
type DiffPageOptions struct {
	SelectOptions
	// MaxSize, unless it is 0, has files of more bytes listed with no Patch and no counts.
	MaxSize int64
}

// A DiffPage is some of the files that a change touches, and how many it does.
type DiffPage struct {
	Files []FileDiff `json:"files"`
	Total int        `json:"total"`
}

// DiffPage is part of the diff that [Workspace.Show] gives. It reads no other file's content.
func (w *Workspace) DiffPage(ctx context.Context, id ChangeID, options DiffPageOptions) (DiffPage, error) {
	return view(ctx, w, func(k *work) (page DiffPage, err error) {
		n, err := k.numberOf(id)
		if err != nil {
			return page, err
		}
		before, after, err := k.AroundBirth(n)
		if err != nil {
			return page, err
		}
		trees, err := k.Trees(before, after)
		if err != nil {
			return page, err
		}
		pairs, err := trees[0].Compare(trees[1])
		if err != nil {
			return page, err
		}
		page = DiffPage{Files: []FileDiff{}, Total: len(pairs)}
		for _, p := range window(pairs, options.Skip, options.Limit) {
			if options.MaxSize > 0 && max(p.Was.Size, p.Is.Size) > options.MaxSize {
				page.Files = append(page.Files, FileDiff{FileStatus: statusOf(p.Was.Path, p.Is.Path)})
				continue
			}
			diff, err := k.diffFiles(1, DiffOptions{}, func(int) (was, is patch.File, err error) {
				if was, err = k.storedSide(p.Was); err == nil {
					is, err = k.storedSide(p.Is)
				}
				return was, is, err
			})
			if err != nil {
				return page, err
			}
			page.Files = append(page.Files, diff...)
		}
		return page, nil
	})
}

package oxygen

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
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

func (k *work) numbersOf(ids []ChangeID) (numbers []history.Number, err error) {
	numbers = make([]history.Number, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		numbers[i], err = k.numberOf(ids[i])
	}
	return numbers, err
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
		numbers, err := k.numbersOf(ids)
		if err != nil {
			return nil, err
		}
		described := make([]Change, len(ids))
		return described, parallel.For(ctx, len(ids), func(i int) error {
			c, err := k.Change(numbers[i])
			if err == nil {
				described[i], err = k.attribute(c)
				described[i].Files, described[i].Elsewhere = []Path{}, !members.Test(uint(numbers[i]))
			}
			return err
		})
	})
}

// VerifyChanges is [Workspace.Verify] for some changes alone, in the same order. It checks no move.
func (w *Workspace) VerifyChanges(ctx context.Context, ids []ChangeID) ([]VerifiedChange, error) {
	if len(ids) == 0 {
		return []VerifiedChange{}, nil
	}
	return view(ctx, w, func(k *work) ([]VerifiedChange, error) {
		k.browsing = true
		j, err := k.newJudge()
		if err != nil {
			return nil, err
		}
		numbers, err := k.numbersOf(ids)
		if err != nil {
			return nil, err
		}
		return j.verifyChanges(numbers)
	})
}

// DiffPageOptions say which files to compare.
type DiffPageOptions struct {
	SelectOptions
	// MaxSize, unless it is 0, has files of more bytes listed with no Patch and no counts.
	MaxSize int64
}

// A DiffPage is some of the files that differ, and how many do.
type DiffPage struct {
	Files []FileDiff `json:"files"`
	Total int        `json:"total"`
}

// DiffPage is part of the diff that [Workspace.Show] gives. It reads no other file's content.
func (w *Workspace) DiffPage(ctx context.Context, id ChangeID, options DiffPageOptions) (DiffPage, error) {
	return view(ctx, w, func(k *work) (DiffPage, error) {
		n, err := k.numberOf(id)
		if err != nil {
			return DiffPage{}, err
		}
		before, after, err := k.filesAround(n)
		if err != nil {
			return DiffPage{}, err
		}
		return k.diffTrees(before, after, DiffOptions{}, options)
	})
}

package oxygen

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// numberOf finds a change by its whole ID.
func numberOf(k *work.Attempt, id ChangeID) (history.Number, error) {
	raw, err := hex.DecodeString(string(id))
	if err != nil || len(raw) != len(change.ID{}) {
		return 0, errkind.New(ErrInvalid, "%q is not a change's whole ID", id)
	}
	n, err := k.Number(change.ID(raw))
	if err == nil && n == 0 {
		err = errkind.New(ErrNotFound, "there is no change %s", id)
	}
	return n, err
}

func numbersOf(k *work.Attempt, ids []ChangeID) (numbers []history.Number, err error) {
	numbers = make([]history.Number, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		numbers[i], err = numberOf(k, ids[i])
	}
	return numbers, err
}

func errRevsetAndChanges() error {
	return errkind.New(ErrInvalid, "give Revset or Changes, and not both")
}

// A Page is a part of a list. The zero Page is all of it.
type Page struct {
	// Skip leaves out that many of the first. Limit is the most to return, or 0 for all.
	Skip, Limit int
}

func (p Page) check() error {
	if p.Limit < 0 {
		return errkind.New(ErrInvalid, "the limit cannot be negative")
	} else if p.Skip < 0 {
		return errkind.New(ErrInvalid, "the number to skip cannot be negative")
	}
	return nil
}

// window returns a page that has been checked.
func window[T any](list []T, page Page) []T {
	if list = list[min(page.Skip, len(list)):]; page.Limit > 0 {
		return list[:min(page.Limit, len(list))]
	}
	return list
}

// A SelectResult is some of the changes that a revset selects, and how many it does.
type SelectResult struct {
	// Changes is the page that was asked for.
	Changes []ChangeID `json:"changes"`
	// Total counts those on all pages.
	Total int `json:"total"`
}

// SelectOptions limit a selection.
type SelectOptions struct {
	// Page is the part of the selection to return.
	Page
}

// Select evaluates a revset, and reads no change: it is for counting, and for a set too large to
// give to [Workspace.Log] at once. The last change to arrive in the repository comes first.
func (w *Workspace) Select(ctx context.Context, revset string, options SelectOptions) (SelectResult, error) {
	if err := options.check(); err != nil {
		return SelectResult{}, err
	}
	return work.View(ctx, w.space, func(k *work.Attempt) (SelectResult, error) {
		set, err := selection.Choose(k, revset)
		if err != nil {
			return SelectResult{}, err
		}
		numbers := history.NumbersIn(set)
		slices.Reverse(numbers)
		ids, err := idsOf(k, window(numbers, options.Page))
		return SelectResult{ids, len(numbers)}, err
	})
}

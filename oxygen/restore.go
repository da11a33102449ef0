package oxygen

import (
	"context"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// RestoreOptions say what files return to.
type RestoreOptions struct {
	// From is a bookmark, an agent or a change, as in [CatOptions]. The default is what is committed here.
	From string
}

// A RestoreResult lists the files that were rewritten, brought back or removed.
type RestoreResult struct {
	// Files are their paths.
	Files []Path `json:"files"`
}

// Restore puts working files and directories back as they are committed, and
// removes new files among them. What they held is saved first: undo brings it back.
func (w *Workspace) Restore(ctx context.Context, paths []string, options RestoreOptions) (result RestoreResult, err error) {
	if len(paths) == 0 {
		return result, errkind.New(ErrInvalid, `name the files to restore, or "." for all`)
	}
	if paths, err = w.cleanPaths(paths); err != nil {
		return result, err
	}
	return work.Update(ctx, w.space, func(k *work.Attempt) (result RestoreResult, err error) {
		from := k.Record.State
		if options.From != "" {
			if from, _, err = selection.StateAt(k, options.From); err != nil {
				return result, err
			}
		}
		trees, err := k.Trees(k.Record.State, from)
		if err != nil {
			return result, err
		}
		edits, err := restoringEdits(k, paths, trees[0], trees[1])
		if result.Files = lists.Map(edits, func(e checkout.Edit) Path { return Path(e.Path) }); err != nil || len(edits) == 0 {
			return result, err
		}
		if err := k.PlanCheckout(k.Record.State, edits, checkout.Careful); err != nil {
			return result, err
		}
		return result, k.CommitOp("restore " + work.Subject(strings.Join(paths, " ")))
	})
}

// restoringEdits returns the edits that lead from the working files to those of a tree.
func restoringEdits(k *work.Attempt, paths []string, committed, wanted tree.Tree) ([]checkout.Edit, error) {
	edits, unmatched, err := lifecycle.Uncommitted(k, k.Batch, paths)
	if err != nil {
		return nil, err
	}
	crlf, err := gitbridge.WrittenWithCRLF(k, lists.Map(edits, func(e checkout.Edit) tree.Entry { return tree.Entry{Path: e.Path, File: e.Before} }))
	if err != nil {
		return nil, err
	}
	byPath := map[string]checkout.Edit{}
	for _, e := range edits {
		byPath[e.Path] = checkout.Edit{Path: e.Path, Before: e.After, Markers: e.Markers}
	}
	err = committed.Diff(wanted, func(was, _ tree.Entry) error {
		if _, edited := byPath[was.Path]; edited || !selects(paths, was.Path) {
			return nil
		}
		byPath[was.Path] = checkout.Edit{Path: was.Path, Before: was.File}
		return checkout.Keep(k.Batch, committed, was)
	})
	edits = edits[:0]
	for path, e := range byPath {
		is, err := wanted.Lookup(path)
		if err != nil {
			return nil, err
		}
		if was, err := committed.Lookup(path); err != nil {
			return nil, err
		} else if is.Markers > 0 && is.ID != was.ID {
			e.Markers = append(e.Markers, is.Markers)
		}
		if crlf[path] {
			is, err = checkout.WithCRLF(wanted, is)
		}
		if err == nil {
			err = checkout.Keep(k.Batch, wanted, is)
		}
		if err != nil {
			return nil, err
		}
		if e.After = is.File; e.After != e.Before {
			edits = append(edits, e)
		}
		unmatched = slices.DeleteFunc(unmatched, func(named string) bool { return selects([]string{named}, path) })
	}
	if err == nil && len(unmatched) > 0 {
		err = errUnmatched(unmatched[0])
	}
	slices.SortFunc(edits, func(a, b checkout.Edit) int { return strings.Compare(a.Path, b.Path) })
	return edits, err
}

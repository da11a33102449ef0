package cli

import (
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/revset"
)

type opCmd struct {
	Log opLogCmd `cmd:"" default:"1" help:"List this workspace's operations, newest first."`
}

type opLogCmd struct {
	Limit limit `short:"n" placeholder:"N" help:"List at most N operations."`
}

func (c *opLogCmd) run(a *app) error {
	operations, err := limited(c.Limit, func(most int) ([]oxygen.Operation, error) {
		return a.repo.Operations(a.ctx, oxygen.ListOperationsOptions{Limit: most})
	})
	return report(a, operations, err, func(operations []oxygen.Operation) {
		for _, op := range operations {
			a.out.line("%s %s %s", shortID(oxygen.ChangeID(op.ID)), dim.of(localTime(op.Time)), op.Description)
		}
	})
}

type undoCmd struct {
	To string `placeholder:"OP" help:"Return, files included, to just after this operation of 'oxy op log'."`
}

func (c *undoCmd) run(a *app) error {
	result, err := a.repo.Undo(a.ctx, oxygen.UndoOptions{To: c.To})
	return report(a, result, err, func(r oxygen.UndoResult) {
		a.showReversal(r, "Undid", "Nothing to undo.")
		if !a.Quiet && len(r.Reversed) > 0 {
			a.hintAtPushed(r.Bookmark)
		}
	})
}

// hintAtPushed says so if an undo has taken away changes that a remote's bookmark has.
func (a *app) hintAtPushed(bookmark string) {
	name := revset.Quote(bookmark)
	lost := fmt.Sprintf("remote_bookmarks(exact:%s) & at_operation(@-, bookmarks(exact:%[1]s)) ~ @", name)
	if remotes, _ := a.repo.Remotes(a.ctx); len(remotes) == 0 { // only a hint depends on these
		return
	}
	if changes, _ := a.repo.Log(a.ctx, oxygen.LogOptions{Revset: lost, Limit: 1, Brief: true}); len(changes) > 0 {
		a.chat.hint("The remote still has that, so the next pull or push brings it back. To take it out for everyone: `oxy redo`, and then `oxy revert`.")
	}
}

type redoCmd struct{}

func (*redoCmd) run(a *app) error {
	result, err := a.repo.Redo(a.ctx, oxygen.RedoOptions{})
	return report(a, result, err, func(r oxygen.UndoResult) {
		// What a redo reverses is an undo, and people think of what that undid.
		for i, op := range r.Reversed {
			if undone, found := strings.CutPrefix(op.Description, "undo "); found {
				r.Reversed[i].Description = undone
			}
		}
		a.showReversal(r, "Redid", "Nothing to redo.")
	})
}

func (a *app) showReversal(r oxygen.UndoResult, verb, nothing string) {
	if len(r.Reversed) == 0 {
		a.chat.line("%s", nothing)
	}
	for _, op := range r.Reversed {
		a.chat.line("%s: %s", verb, op.Description)
	}
	a.showOutcome(r.Conflicts, r.Unmerged)
}

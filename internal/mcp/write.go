package mcp

import (
	"context"
	"errors"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// An aftermath is what a write leaves to be done.
type aftermath struct {
	Conflicts []conflictPlace `json:"conflicts" jsonschema:"Those that remain. The conflicts tool has their sides."`
	Omitted   int             `json:"omitted,omitempty" jsonschema:"How many entries of this result's lists are left out."`
}

func aftermathOf(conflicts []oxygen.Conflict) (a aftermath) {
	a.Conflicts = few(lists.Map(conflicts, placeOf), &a.Omitted)
	return a
}

type commitIn struct {
	Message string        `json:"message" jsonschema:"What changed, and why."`
	Paths   []oxygen.Path `json:"paths,omitempty" jsonschema:"Only these files and directories. The default is all."`
}

type commitOut struct {
	Change  *string              `json:"change" jsonschema:"The new change's ID, or null if there was nothing to commit."`
	Files   []file               `json:"files"`
	Held    []oxygen.HeldFile    `json:"held" jsonschema:"Files that stay uncommitted, because a conflict in them is not yet resolved."`
	Skipped []oxygen.SkippedFile `json:"skipped"`
	aftermath
}

func (t *tools) commit(ctx context.Context, in commitIn) (out commitOut, err error) {
	if strings.TrimSpace(in.Message) == "" {
		return out, errors.New("the message is empty: say what changed")
	}
	r, err := t.session.Commit(ctx, oxygen.CommitOptions{Message: in.Message, Paths: paths(in.Paths)})
	if out.aftermath = aftermathOf(r.Conflicts); r.Change != "" {
		out.Change = new(string(r.Change))
	}
	out.Files, out.Held, out.Skipped = few(lists.Map(r.Files, fileOf), &out.Omitted), few(r.Held, &out.Omitted), few(r.Skipped, &out.Omitted)
	return out, err
}

type syncOut struct {
	Added    []string      `json:"added" jsonschema:"The changes that came in, oldest first."`
	Unmerged []oxygen.Path `json:"unmerged" jsonschema:"Files whose uncommitted edits clash with them."`
	aftermath
}

func (t *tools) sync(ctx context.Context, _ struct{}) (out syncOut, err error) {
	r, err := t.session.Sync(ctx)
	out.aftermath = aftermathOf(r.Conflicts)
	out.Added = few(lists.Map(r.Added, func(id oxygen.ChangeID) string { return string(id) }), &out.Omitted)
	out.Unmerged = few(r.Unmerged, &out.Omitted)
	return out, err
}

type undoOut struct {
	Reversed []string      `json:"reversed" jsonschema:"What was undone. It is empty if there was nothing."`
	Unmerged []oxygen.Path `json:"unmerged" jsonschema:"Files whose uncommitted edits clash with the earlier state."`
	aftermath
}

func (t *tools) undo(ctx context.Context, _ struct{}) (out undoOut, err error) {
	r, err := t.session.Undo(ctx, oxygen.UndoOptions{})
	out.aftermath = aftermathOf(r.Conflicts)
	out.Reversed = lists.Map(r.Reversed, func(op oxygen.Operation) string { return op.Description })
	out.Unmerged = few(r.Unmerged, &out.Omitted)
	return out, err
}

package mcp

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// maxSides is how many sides of one conflict are shown.
const maxSides = 16

type conflictPlace struct {
	Path  oxygen.Path         `json:"path"`
	Kind  oxygen.ConflictKind `json:"kind" jsonschema:"order: rival content. name: rival paths. tree: an edit against a deletion, a file against a directory, or two modes."`
	Lines *oxygen.LineRange   `json:"lines,omitempty" jsonschema:"The lines with the markers, counted from 1, both ends included."`
}

func placeOf(c oxygen.Conflict) conflictPlace { return conflictPlace{c.Path, c.Kind, c.Lines} }

type conflictsOut struct {
	Conflicts []conflict `json:"conflicts"`
	pageOut
}

type conflict struct {
	conflictPlace
	Uncommitted bool    `json:"uncommitted,omitempty" jsonschema:"It is between an uncommitted edit and what came in, and has no sides: read the working file."`
	Ancestor    excerpt `json:"ancestor"`
	Sides       []side  `json:"sides"`
	Omitted     int     `json:"omitted,omitempty" jsonschema:"How many sides are left out."`
}

type side struct {
	Change  string      `json:"change"`
	Signer  string      `json:"signer"`
	Agent   bool        `json:"agent"`
	Deleted bool        `json:"deleted,omitempty"`
	Path    oxygen.Path `json:"path,omitempty"`
	Mode    string      `json:"mode,omitempty"`
	Binary  bool        `json:"binary,omitempty" jsonschema:"It is a whole file that has no lines, so text is empty: read it with cat."`
	excerpt
}

func conflictOf(c oxygen.Conflict) conflict {
	shown := c.Sides[:min(len(c.Sides), maxSides)]
	share := (pageBytes - asideBytes) / (len(shown) + 1)
	sides := fit(lists.Map(shown, func(s oxygen.ConflictSide) side {
		return side{string(s.Change), s.SignerName, s.Agent != "", s.Deleted, s.Path, s.Mode, s.Binary, excerptOf(s.Text, share)}
	}), pageBytes)
	return conflict{placeOf(c), c.Uncommitted, excerptOf(c.Ancestor, share), sides, len(c.Sides) - len(sides)}
}

func (t *tools) conflicts(ctx context.Context, _ pageIn) (listing[*conflictsOut], error) {
	s, err := t.session.Status(ctx, oxygen.StatusOptions{})
	return listOf(lists.Map(s.Conflicts, conflictOf), func(page []conflict) *conflictsOut { return &conflictsOut{Conflicts: page} }), err
}

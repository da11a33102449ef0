package oxygen

import (
	"cmp"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A ConflictKind sorts conflicts by what is in dispute.
type ConflictKind string

// The kinds of conflict.
const (
	// ConflictOrder is between lines, or between two versions of a binary file or link.
	ConflictOrder ConflictKind = "order"
	// ConflictName is one file with two paths, or two different files with one.
	ConflictName ConflictKind = "name"
	// ConflictTree is an edit against a deletion, a file against a directory, or two modes.
	ConflictTree ConflictKind = "tree"
)

// A Conflict is a place where changes disagree. It is part of a state, which
// can be committed on, switched from and merged like any other.
type Conflict struct {
	// Path is where the file shows.
	Path Path `json:"path"`
	// Node names the file, whatever its path.
	Node string `json:"node"`
	// Kind says what is in dispute.
	Kind ConflictKind `json:"kind"`
	// Changes are all that take part.
	Changes []ChangeID `json:"changes"`
	// Lines holds the markers in the committed file, or is nil if there are none.
	Lines *LineRange `json:"lines"`
	// Ancestor is the text that stood there before.
	Ancestor string `json:"ancestor"`
	// Sides are the alternatives. [ResolveOptions.Take] counts them from 1.
	Sides []ConflictSide `json:"sides"`
	// Uncommitted says that the conflict is only in the working file, between an
	// uncommitted edit and what came in. It then has no node, changes or sides.
	// If it has no Lines either, the file is held until a commit names it.
	Uncommitted bool `json:"uncommitted"`
}

// LineRange is a range of lines, counted from 1, with both ends included.
type LineRange struct {
	// Start is the first line, counted from 1.
	Start int `json:"start"`
	// End is the last line.
	End int `json:"end"`
}

func linesOf(l gap.Lines) LineRange { return LineRange{l.Start + 1, l.End} }

// A ConflictSide is one alternative of a conflict. [Workspace.Cat] at its Change gives the whole file.
type ConflictSide struct {
	// Change is the side's newest.
	Change ChangeID `json:"change"`
	// Signer is the key that signed Change.
	Signer identity.KeyID `json:"signer"`
	// SignerName is the agent's name or the person's.
	SignerName string `json:"signer_name"`
	// Agent is set if the signer is one.
	Agent NullString `json:"agent"`

	// Deleted says that this side removes the file.
	Deleted bool `json:"deleted"`
	// Path is where this side has the file.
	Path Path `json:"path,omitempty"`
	// Mode is regular, executable, symlink or submodule.
	Mode string `json:"mode,omitempty"`
	// Text is its version of the lines in dispute.
	Text string `json:"text"`
	// Binary says that the side is a whole file that has no lines, so Text is empty.
	Binary bool `json:"binary"`
}

func conflictsAt(k *work.Attempt, state history.StateID) ([]Conflict, error) {
	found, err := k.ConflictsOf(state)
	conflicts := make([]Conflict, len(found))
	for i, c := range found {
		conflicts[i] = Conflict{
			Path: Path(c.Path), Node: change.NodeName(c.Node), Kind: ConflictKind(c.Kind),
			Ancestor: c.Ancestor, Sides: make([]ConflictSide, len(c.Sides)),
		}
		// The conflicts of one region share their list, and both can be many.
		if i > 0 && len(c.Changes) > 0 && len(found[i-1].Changes) == len(c.Changes) && &found[i-1].Changes[0] == &c.Changes[0] {
			conflicts[i].Changes = conflicts[i-1].Changes
		} else {
			conflicts[i].Changes = changeIDs(c.Changes)
		}
		if c.Lines.End > 0 {
			conflicts[i].Lines = new(linesOf(c.Lines))
		}
		for j, s := range c.Sides {
			if conflicts[i].Sides[j], err = describeSide(k, s); err != nil {
				return nil, err
			}
		}
	}
	return conflicts, err
}

func describeSide(k *work.Attempt, s tree.Side) (ConflictSide, error) {
	signer, err := k.SignerOf(s.Signer)
	side := ConflictSide{
		Change: changeID(s.Change), Signer: s.Signer, SignerName: signer.Label, Agent: agentName(signer),
		Deleted: s.Path == "", Path: Path(s.Path), Text: s.Text, Binary: s.Opaque != nil,
	}
	if !side.Deleted {
		side.Mode = s.Mode.String()
	}
	return side, err
}

// workingConflicts adds, to the conflicts of the workspace's state, those that only its files hold.
func workingConflicts(k *work.Attempt) ([]Conflict, error) {
	conflicts, err := conflictsAt(k, k.Record.State)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(k.Record.Marked)) {
		data, _, err := k.Space.Files.Read(k.Ctx, path)
		if err := worktree.UnlessSkipped(err); err != nil {
			return nil, err
		}
		for _, lines := range tree.MarkedLines(string(data), k.Record.Marked[path]...) {
			conflicts = append(conflicts, Conflict{
				Path: Path(path), Kind: ConflictOrder, Lines: new(linesOf(lines)), Uncommitted: true,
				Changes: []ChangeID{}, Sides: []ConflictSide{},
			})
		}
	}
	disputes, err := listDisputes(k)
	return append(conflicts, disputes...), err
}

// listDisputes lists the disputed files that still differ from what came in.
func listDisputes(k *work.Attempt) (conflicts []Conflict, err error) {
	t, err := k.Tree(k.Record.State)
	for _, path := range k.Record.Disputed {
		committed, lookupErr := t.Lookup(path)
		working, readErr := k.Space.Files.Inspect(k.Ctx, path)
		if err := cmp.Or(err, lookupErr, worktree.UnlessSkipped(readErr)); err != nil {
			return nil, err
		}
		c := Conflict{Path: Path(path), Kind: ConflictOrder, Uncommitted: true, Changes: []ChangeID{}, Sides: []ConflictSide{}}
		if !committed.Exists() {
			c.Kind = ConflictTree
		}
		if working.Exists() && working != committed.File {
			conflicts = append(conflicts, c)
		}
	}
	return conflicts, err
}

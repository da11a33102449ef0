package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type resolveCmd struct {
	Paths []string `arg:"" optional:"" name:"path" help:"Only the conflicts in these files and directories."`
	Take  string   `placeholder:"SIDE" xor:"how" help:"Commit one side: its number, its change or its signer's name."`
	Keep  bool     `xor:"how" help:"Commit the working files as they are."`
	messageFlag
}

func (c *resolveCmd) run(a *app) error {
	result, err := a.repo.Resolve(a.ctx, oxygen.ResolveOptions{Paths: a.paths(c.Paths), Take: c.Take, Keep: c.Keep, Message: c.message()})
	return report(a, result, err, func(r oxygen.ResolveResult) {
		resolved := prose.Count(len(r.Resolved), "conflict")
		switch {
		case r.Change != "":
			a.chat.line("Resolved %s in %s.", resolved, shortID(r.Change))
		case len(r.Resolved) > 0:
			a.out.line("Your edits resolve %s:", resolved)
			for _, c := range r.Resolved {
				a.out.line("  %s", conflictPlace(c))
			}
			a.chat.hint("`oxy commit -m MSG` records that.")
		case len(r.Conflicts) == 0 && len(r.Held) == 0:
			a.chat.line("No conflicts.")
		}
		a.showHeld(r.Held)
		a.showConflicts(r.Conflicts)
	})
}

// showConflicts lists the conflicts of this workspace, and how to end them.
func (a *app) showConflicts(conflicts []oxygen.Conflict) {
	a.listConflicts(conflicts)
	if slices.ContainsFunc(conflicts, func(c oxygen.Conflict) bool { return c.Lines != nil }) {
		a.chat.hint("Edit the marked lines, remove the markers, and `oxy commit -m MSG`.")
	}
	if slices.ContainsFunc(conflicts, func(c oxygen.Conflict) bool { return c.Uncommitted && c.Lines == nil }) {
		a.chat.hint("A file without markers is as you left it. `oxy commit -m MSG PATH` or `oxy resolve --keep` commits yours, and `oxy restore PATH` takes what came in.")
	}
	if slices.ContainsFunc(conflicts, func(c oxygen.Conflict) bool { return len(c.Sides) > 0 }) {
		a.chat.hint("`oxy resolve PATH --take N` takes side N, and `oxy resolve PATH --keep` takes the file as it is.")
	}
}

func (a *app) listConflicts(conflicts []oxygen.Conflict) {
	if len(conflicts) == 0 {
		return
	}
	a.out.line("%s", red.of(prose.Count(len(conflicts), "conflict")+":"))
	for _, c := range conflicts {
		a.out.line("  %s  %s", bold.of(conflictPlace(c)), dispute(c))
		rows := make([][]span, len(c.Sides))
		for i, side := range c.Sides {
			signer := cmp.Or(side.SignerName, side.Signer.Short())
			rows[i] = []span{plain.of("side " + strconv.Itoa(i+1)), shortID(side.Change), plain.of(signer), plain.of(stance(c, side))}
		}
		a.out.table("    ", rows)
	}
}

func conflictPlace(c oxygen.Conflict) string {
	if c.Lines == nil {
		return string(c.Path)
	}
	return place(c.Path, *c.Lines)
}

func place(path oxygen.Path, lines oxygen.LineRange) string {
	return fmt.Sprintf("%s:%d-%d", path, lines.Start, lines.End)
}

func dispute(c oxygen.Conflict) string {
	switch {
	case c.Uncommitted:
		return "your uncommitted edit, against what came in"
	case c.Kind == oxygen.ConflictName:
		return "the sides disagree on which file has which name"
	case deletes(c):
		return "deleted on one side, and changed on another"
	case displaced(c):
		return "a file on one side, and a directory on another"
	case c.Kind == oxygen.ConflictTree:
		return "the sides disagree on its type or mode"
	case c.Lines == nil:
		return "the sides have different content"
	}
	return "the sides edit the same lines"
}

func deletes(c oxygen.Conflict) bool {
	return slices.ContainsFunc(c.Sides, func(s oxygen.ConflictSide) bool { return s.Deleted })
}

// displaced reports whether the first side is a file at the path of the second's directory.
func displaced(c oxygen.Conflict) bool {
	return c.Kind == oxygen.ConflictTree && len(c.Sides) > 1 && strings.HasPrefix(string(c.Sides[1].Path), string(c.Sides[0].Path)+"/")
}

// stance says what a side wants, where the markers cannot.
func stance(c oxygen.Conflict, side oxygen.ConflictSide) string {
	switch {
	case side.Deleted:
		return "deletes it"
	case c.Kind == oxygen.ConflictName || displaced(c):
		return string(side.Path)
	case deletes(c):
		return "keeps it"
	case c.Kind == oxygen.ConflictTree:
		return side.Mode
	}
	return ""
}

func (a *app) showHeld(held []oxygen.HeldFile) {
	var marked, unmarked [][]span
	for _, h := range held {
		if h.Lines == (oxygen.LineRange{}) {
			unmarked = append(unmarked, []span{plain.of(string(h.Path))})
		} else {
			marked = append(marked, []span{plain.of(place(h.Path, h.Lines))})
		}
	}
	if showSection(a.out, yellow.of("Not committed, because conflict markers remain:"), marked); len(marked) > 0 {
		a.chat.hint("Remove the markers and commit again, or `oxy restore PATH` to start over.")
	}
	showSection(a.out, yellow.of("Not committed, because your edit would replace what came in:"), unmarked)
}

// showOutcome ends the report of a command that rewrote working files.
func (a *app) showOutcome(conflicts []oxygen.Conflict, unmerged []oxygen.Path) {
	if len(unmerged) > 0 {
		a.out.line("%s", yellow.of("Your uncommitted edits clash with what came in:"))
		showPaths(a.out, unmerged, len(unmerged))
		a.chat.hint("A text file holds both, between markers: edit it, then commit. Any other file is as you left it.")
	}
	a.showConflicts(conflicts)
}

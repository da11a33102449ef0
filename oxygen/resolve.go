package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// ResolveOptions say how to end conflicts. With neither Take nor Keep, Resolve only reports.
type ResolveOptions struct {
	// Paths limits the conflicts to these files and directories.
	Paths []string
	// Take is the side to take: its number from 1, its change's ID or a prefix, or its signer's name.
	Take string
	// Keep ends the conflicts in favour of the working files as they are.
	Keep bool
	// Message is for the change that resolves them.
	Message string
}

// A ResolveResult divides the conflicts.
type ResolveResult struct {
	// Change is the resolution, if one was committed.
	Change ChangeID `json:"change"`
	// Resolved are those that it ended or, in a report, that committing the files would end.
	Resolved []Conflict `json:"resolved"`
	// Conflicts are the rest.
	Conflicts []Conflict `json:"conflicts"`
	// Held is as in [CommitResult].
	Held []HeldFile `json:"held"`
}

// Resolve reports which conflicts the working files resolve, or commits a
// resolution that editing cannot express: of a binary file, a name or a deletion.
func (w *Workspace) Resolve(ctx context.Context, options ResolveOptions) (result ResolveResult, err error) {
	if options.Paths, err = w.cleanPaths(options.Paths); err != nil {
		return result, err
	}
	if options.Take != "" && options.Keep {
		return result, errkind.New(ErrInvalid, "take a side, or keep the files, but not both")
	}
	resolve := func(k *work.Attempt) (ResolveResult, error) { return resolveConflicts(k, options) }
	if options.Take == "" && !options.Keep {
		return work.Inspect(ctx, w.space, resolve)
	}
	return work.Update(ctx, w.space, resolve)
}

func resolveConflicts(k *work.Attempt, options ResolveOptions) (result ResolveResult, err error) {
	before, err := workingConflicts(k)
	if err != nil {
		return result, err
	}
	var paths []string
	selected := selecting(options.Paths)
	for _, c := range before {
		if selected(string(c.Path)) && (!c.Uncommitted || options.Take == "") {
			paths = append(paths, string(c.Path))
		}
	}
	paths = lists.Set(paths)
	message, report := cmp.Or(options.Message, "Resolve "+work.Subject(strings.Join(paths, ", "))), options.Take == "" && !options.Keep
	done := CommitResult{Conflicts: before, Held: []HeldFile{}}
	switch i := slices.IndexFunc(before, func(c Conflict) bool { return selected(string(c.Path)) }); {
	case len(paths) == 0 && i >= 0:
		return result, errkind.New(ErrBlocked, "the conflict in %q is with your uncommitted edit, and has no side to take: edit the file and commit, or take what came in with `oxy restore %s`",
			before[i].Path, shellword.Quote(string(before[i].Path)))
	case len(paths) == 0 && len(options.Paths) > 0 && !report:
		return result, errkind.New(ErrNotFound, "%q has no conflict: `oxy status` lists them", options.Paths[0])
	case len(paths) == 0:
	case report:
		k.Trial = true
		done, err = recordFiles(k, CommitOptions{}, nil)
		done.Change = ""
	case options.Keep:
		done, err = recordFiles(k, CommitOptions{Message: message, Paths: paths}, paths)
	default:
		done, err = takeSide(k, paths, options.Take, message)
	}
	if err != nil {
		return result, err
	}
	outside := func(c Conflict) bool { return !selected(string(c.Path)) }
	result = ResolveResult{Change: done.Change, Held: done.Held}
	remaining := make(map[disputeKey]bool, len(done.Conflicts))
	for _, c := range done.Conflicts {
		remaining[c.key()] = true
	}
	result.Resolved = slices.DeleteFunc(slices.Clone(before), func(c Conflict) bool { return outside(c) || len(remaining) > 0 && remaining[c.key()] })
	if result.Conflicts = slices.DeleteFunc(done.Conflicts, outside); result.Change == "" {
		return result, nil
	}
	return result, k.CommitOp("resolve " + work.Subject(strings.Join(paths, ", ")))
}

// A disputeKey is equal for two conflicts that are one dispute, wherever its lines have moved.
type disputeKey struct {
	node, ancestor, sides string
	kind                  ConflictKind
	path                  Path
}

func (c Conflict) key() disputeKey {
	key := disputeKey{node: c.Node, ancestor: c.Ancestor, kind: c.Kind}
	if c.Uncommitted {
		key.path = c.Path
	}
	var sides []string
	for _, s := range c.Sides {
		if sides = append(sides, string(s.Change)); c.Kind == ConflictOrder {
			sides = append(sides, s.Text)
		}
	}
	key.sides = strings.Join(sides, "\x00") // which no text holds
	return key
}

// takeSide commits one side of each conflict at the paths, and moves the files along.
func takeSide(k *work.Attempt, paths []string, side, message string) (result CommitResult, err error) {
	if err := k.MayPoint(k.Record.Bookmark); err != nil {
		return result, err
	}
	t, err := k.Tree(k.Record.State)
	if err != nil {
		return result, err
	}
	conflicts, err := t.Conflicts()
	if err != nil {
		return result, err
	}
	byPath := map[string][]tree.Conflict{}
	for _, c := range conflicts {
		byPath[c.Path] = append(byPath[c.Path], c)
	}
	choices, cleared := map[string][]int{}, map[string]bool{}
	for _, path := range paths {
		for _, c := range byPath[path] {
			choice, err := findSide(k, c, side)
			if err != nil {
				return result, err
			}
			choices[path] = append(choices[path], choice)
			if dir := c.Clears(choice); dir != "" {
				cleared[dir] = true
			}
		}
	}
	draft := t.Draft()
	for _, path := range paths {
		if slices.ContainsFunc(slices.Collect(content.Parents(path)), func(dir string) bool { return cleared[dir] }) {
			continue
		}
		if err := draft.Take(byPath[path], choices[path]); errors.Is(err, tree.ErrCannotTake) {
			return result, errkind.With(ErrBlocked, err)
		} else if err != nil {
			return result, err
		}
	}
	r, err := k.RecordDraft(k.Record.State, draft, work.Signing{By: k.Recorder, Message: message})
	if err != nil || r.Change == nil {
		return result, err
	}
	target := k.Current()
	target.State = r.State
	if err := k.Advance(k.Record.Bookmark, target); err != nil {
		return result, err
	}
	if unmerged := unmergedPaths(k); len(unmerged) > 0 {
		return result, errkind.New(ErrBlocked, "%q has uncommitted edits in the conflict: finish them and commit, or discard them with `oxy restore`", unmerged[0])
	}
	result = CommitResult{Change: changeID(r.Change.ID), Held: []HeldFile{}}
	result.Conflicts, err = conflictsAt(k, r.State)
	return result, err
}

func findSide(k *work.Attempt, c tree.Conflict, name string) (int, error) {
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(c.Sides) {
		return n - 1, nil
	}
	const shortestID = 4
	var matches []int
	var offered []string
	for i, s := range c.Sides {
		signer, err := k.SignerOf(s.Signer)
		if err != nil {
			return 0, err
		}
		if signer.Label == name || len(name) >= shortestID && strings.HasPrefix(s.Change.String(), strings.ToLower(name)) {
			matches = append(matches, i)
		}
		offered = append(offered, strconv.Itoa(i+1)+" ("+s.Change.Short()+", "+signer.Label+")")
	}
	if len(matches) != 1 {
		return 0, errkind.New(ErrInvalid, "%q does not name one side of the conflict in %q: its sides are %s", name, c.Path, strings.Join(offered, ", "))
	}
	return matches[0], nil
}

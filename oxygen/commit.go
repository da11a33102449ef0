package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// CommitOptions say what to commit.
type CommitOptions struct {
	// Message says what changed, and why.
	Message string
	// Paths limits the commit to these files and directories, and its cost to
	// theirs. Each is relative to the workspace's root, or absolute.
	Paths []string
	// MessageFunc, if set, writes the message once the files are known. It may be called again.
	MessageFunc func([]FileStatus) string
	// As names a live agent key that signs in place of the person's own, for work
	// that an agent did in their workspace. Policy judges it at their next landing.
	As string
}

// A CommitResult says what was committed, and what was not.
type CommitResult struct {
	// Change is empty if nothing changed.
	Change ChangeID `json:"change"`
	// Files are those that the change holds.
	Files []FileStatus `json:"files"`
	// Conflicts are those that remain.
	Conflicts []Conflict `json:"conflicts"`
	// Held lists files that stay uncommitted, because an edited conflict still has markers.
	Held []HeldFile `json:"held"`
	// Skipped lists what cannot be committed, and why.
	Skipped []SkippedFile `json:"skipped"`
}

// HeldFile is a stretch of a working file in which conflict markers remain.
type HeldFile struct {
	// Path is the file's.
	Path Path `json:"path"`
	// Lines is zero for an uncommitted conflict that has no markers.
	Lines LineRange `json:"lines"`
}

// Commit records the working files, new ones included, as a signed change on
// the current bookmark. Editing a conflict's lines and committing resolves it.
func (w *Workspace) Commit(ctx context.Context, options CommitOptions) (result CommitResult, err error) {
	if options.Paths, err = w.cleanPaths(options.Paths); err != nil {
		return result, err
	}
	if options.As == "" {
		w.readyKey()
	}
	if len(options.Paths) == 1 {
		defer w.core.db.ExpectCommit()()
	}
	return update(ctx, w, func(k *work) (CommitResult, error) {
		result, err := k.recordFiles(options, nil)
		if err != nil || result.Change == "" {
			return result, err
		}
		return result, k.commit("commit " + result.Change.Short() + ": " + subject(k.signingOf(options, result.Files).message))
	})
}

// subject returns the start of a message, for an operation's description.
func subject(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return fmt.Sprintf("%.72s", strings.TrimSpace(line))
}

// A recording turns working files into a draft.
type recording struct {
	*work
	scan
	draft *tree.Draft
	// named lists the paths that the caller gave, and accepted the conflicted ones to resolve as they stand.
	named, accepted map[string]bool
	// widths lists the lengths of all markers that no state knows of.
	widths []int
}

// An outcome is what became of one file.
type outcome struct {
	held     []gap.Lines
	skipped  *worktree.SkipError
	recorded bool
}

// recordFiles adds a change with the working files to the current bookmark, if they differ from it.
func (k *work) recordFiles(options CommitOptions, accepted []string) (result CommitResult, err error) {
	if err := k.mayPoint(k.record.Bookmark); err != nil {
		return result, err
	}
	r := recording{work: k, named: setOf(options.Paths), accepted: setOf(accepted), widths: sortedSet(slices.Concat(slices.Collect(maps.Values(k.record.Marked))...))}
	if r.scan, err = k.scan(options.Paths); err != nil {
		return result, err
	}
	r.draft = r.tree.Draft()
	if result, err = r.draftFiles(); err != nil {
		return result, err
	}
	recorded, err := k.recordDraft(k.record.State, r.draft, k.signingOf(options, result.Files))
	if err != nil {
		return result, err
	}
	if recorded.change != nil {
		result.Change, k.op.Files, k.record.State = changeID(recorded.change.ID), oplog.Recorded, recorded.state
		k.setBookmark(k.record.Bookmark, &oplog.Target{State: recorded.state, Move: k.current().Move})
		r.tidy(result)
		if err := k.refresh(recorded.remarked); err != nil {
			return result, err
		}
	}
	result.Conflicts, err = k.workingConflicts()
	return result, err
}

func (r *recording) draftFiles() (CommitResult, error) {
	unedited := maps.Clone(r.accepted)
	for _, f := range r.files {
		delete(unedited, f.from)
		delete(unedited, f.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(unedited)) {
		r.files = append(r.files, pendingFile{worktree.Change{Path: path, Status: worktree.Modified}, path})
	}
	outcomes, count := make([]outcome, len(r.files)), r.ws.core.counter("Recording files")
	err := parallel.For(r.ctx, len(r.files), func(i int) (err error) {
		defer count(len(r.files))
		outcomes[i], err = r.draftFile(r.files[i])
		if skip, ok := errors.AsType[*worktree.SkipError](err); ok {
			outcomes[i].skipped, err = skip, nil
		}
		return err
	})
	result := CommitResult{Files: make([]FileStatus, 0, len(r.files)), Held: []HeldFile{}, Skipped: r.skipped}
	for i, o := range outcomes {
		for _, lines := range o.held {
			result.Held = append(result.Held, HeldFile{Path(r.files[i].Path), linesOf(lines)})
		}
		if o.skipped != nil {
			result.Skipped = append(result.Skipped, skipped(o.skipped.Skip))
		} else if o.recorded {
			result.Files = append(result.Files, r.files[i].status())
		}
	}
	return result, err
}

func (r *recording) draftFile(f pendingFile) (o outcome, err error) {
	var old tree.Entry
	if f.from != "" {
		if old, err = r.tree.Lookup(f.from); err != nil {
			return o, err
		}
	}
	if f.Status == worktree.Deleted {
		return outcome{recorded: true}, r.draft.Delete(old)
	}
	w, err := r.readWorking(f.Path)
	if err != nil || w.Mode == 0 {
		return o, err // a file that has just gone is for the next commit
	}
	if expected := cmp.Or(f.New.Mode, old.Mode); w.Mode.IsFile() && expected.IsFile() {
		w.Mode = expected // the scan knows whether the file system keeps that bit
	}
	if o.held = r.unresolved(f, old, w); o.held != nil {
		return o, nil
	}
	switch {
	case f.from == "":
		err = r.draft.Add(w)
	case r.accepted[f.from]:
		o.held, err = r.draft.Resolve(old, w)
	default:
		o.held, err = r.draft.Modify(old, w)
	}
	o.recorded = o.held == nil
	return o, err
}

// unresolved returns the lines of a conflict that is only in the working file.
// One without markers has no lines, and ends when the commit names the file.
func (r *recording) unresolved(f pendingFile, old tree.Entry, w tree.Working) []gap.Lines {
	named := r.named[f.Path]
	widths := slices.Concat(r.record.Marked[f.Path], r.record.Marked[f.from])
	if len(widths) == 0 && !named && old.Markers == 0 && len(r.widths) > 0 && bytes.Contains(w.Data, []byte("\n>>>>>>>")) {
		widths = r.widths // a marked file may have been moved or copied here
	}
	if len(widths) > 0 {
		if lines := tree.MarkedLines(string(w.Data), widths...); lines != nil {
			return lines
		}
	}
	if !named && slices.Contains(r.record.Disputed, f.Path) {
		return []gap.Lines{{Start: -1}}
	}
	return nil
}

// readWorking reads a file. One that is too large for memory goes straight into the store.
func (k *work) readWorking(path string) (tree.Working, error) {
	data, file, err := k.ws.files.Read(k.ctx, path)
	w := tree.Working{Path: path, Mode: file.Mode, Data: data, ID: file.ID}
	if _, large := errors.AsType[*worktree.TooLargeError](err); large {
		file, err = checkout.SaveLarge(k.ctx, k.ws.files, k.Batch, path)
		w.Mode, w.Blob = file.Mode, &change.Blob{Kind: change.Binary, Size: file.Size, ID: file.ID}
	}
	return w, err
}

// tidy forgets what the workspace kept track of for files that are now committed or gone.
func (r *recording) tidy(result CommitResult) {
	selected := selecting(slices.Collect(maps.Keys(r.named)))
	for _, f := range result.Files {
		delete(r.record.Marked, string(f.Path))
		delete(r.record.Marked, string(f.From))
	}
	if len(r.named) == 0 && len(result.Held) == 0 {
		r.record.Marked = nil
	}
	r.record.Disputed = slices.DeleteFunc(r.record.Disputed, func(path string) bool {
		return selected(path) && !slices.ContainsFunc(result.Held, func(h HeldFile) bool { return h.Path == Path(path) })
	})
	r.record.Untracked = slices.DeleteFunc(r.record.Untracked, func(path string) bool {
		return selected(path) && !slices.ContainsFunc(result.Skipped, func(s SkippedFile) bool {
			return selects([]string{path}, string(s.Path)) || selects([]string{string(s.Path)}, path)
		})
	})
}

// refresh rewrites files whose remaining conflicts now show differently from what was committed.
func (k *work) refresh(remarked []tree.Entry) error {
	if len(remarked) == 0 {
		return nil
	}
	t, err := k.Tree(k.record.State)
	if err != nil {
		return err
	}
	k.record.Pending = &pendingCheckout{From: k.record.State}
	for _, was := range remarked {
		is, err := t.Lookup(was.Path)
		if err == nil {
			err = checkout.Keep(k.Batch, t, is)
		}
		if err == nil {
			_, err = checkout.Save(k.ctx, k.ws.files, k.Batch, was.Path)
		}
		if err != nil {
			return err
		}
		k.record.Pending.Edits = append(k.record.Pending.Edits, checkout.Edit{Path: was.Path, Before: was.File, After: is.File})
	}
	return nil
}

func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// selecting is selects for many paths against many named ones.
func selecting(named []string) func(path string) bool {
	set := setOf(named)
	return func(path string) bool {
		for dir := range content.Parents(path) {
			if set[dir] {
				return true
			}
		}
		return len(set) == 0 || set[""] || set[path]
	}
}

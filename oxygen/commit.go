package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/oplog"
)

// CommitOptions say what to commit.
type CommitOptions struct {
	// Message says what changed, and why. It may be empty.
	Message string
	// Paths limits the commit to these files and directories, and its cost to
	// theirs. Each is relative to the workspace's root, or absolute.
	// An empty list, nil or not, is no limit: everything is committed.
	Paths []string
	// MessageFunc, if set, writes the message once the files are known. It is called again if the commit
	// has to begin again. The workspace is locked meanwhile: read it, but call nothing that commits or merges there.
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
		w.space.ReadyKey()
	}
	if len(options.Paths) == 1 {
		defer w.space.Repo.DB.ExpectCommit()()
	}
	message := options.Message
	if compose := options.MessageFunc; compose != nil {
		options.MessageFunc = func(files []FileStatus) string {
			message = compose(files)
			return message
		}
	}
	return work.Update(ctx, w.space, func(k *work.Attempt) (CommitResult, error) {
		result, err := recordFiles(k, options, nil)
		if err != nil || result.Change == "" {
			return result, err
		}
		return result, k.CommitOp("commit " + result.Change.Short() + ": " + work.Subject(message))
	})
}

// A recording turns working files into a draft.
type recording struct {
	*work.Attempt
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
func recordFiles(k *work.Attempt, options CommitOptions, accepted []string) (result CommitResult, err error) {
	if err := k.MayPoint(k.Record.Bookmark); err != nil {
		return result, err
	}
	r := recording{Attempt: k, named: setOf(options.Paths), accepted: setOf(accepted), widths: lists.Set(slices.Concat(slices.Collect(maps.Values(k.Record.Marked))...))}
	if r.scan, err = scanFiles(k, options.Paths); err != nil {
		return result, err
	}
	r.draft = r.tree.Draft()
	if result, err = r.draftFiles(); err != nil {
		return result, err
	}
	recorded, err := k.RecordDraft(k.Record.State, r.draft, signingOf(k, options, result.Files))
	if err != nil {
		return result, err
	}
	if recorded.Change != nil {
		result.Change, k.Op.Files, k.Record.State = changeID(recorded.Change.ID), oplog.Recorded, recorded.State
		k.SetBookmark(k.Record.Bookmark, &oplog.Target{State: recorded.State, Move: k.Current().Move})
		r.tidy(result)
		if err := refreshMarkers(k, recorded.Remarked, r.rewritten); err != nil {
			return result, err
		}
	}
	result.Conflicts, err = workingConflicts(k)
	return result, err
}

func (r *recording) draftFiles() (CommitResult, error) {
	unedited := maps.Clone(r.accepted)
	for _, f := range r.files {
		delete(unedited, f.from)
		delete(unedited, f.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(unedited)) {
		r.files = append(r.files, pendingFile{Change: worktree.Change{Path: path, Status: worktree.Modified}, from: path, gitsEnds: r.rewritten[path]})
	}
	outcomes, count := make([]outcome, len(r.files)), r.Space.Repo.Counter("Recording files")
	err := parallel.For(r.Ctx, len(r.files), func(i int) (err error) {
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
	w, err := r.ReadWorking(f.Path)
	if err != nil || w.Mode == 0 {
		return o, err // a file that has just gone is for the next commit
	}
	w = f.asRecorded(w)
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
	widths := slices.Concat(r.Record.Marked[f.Path], r.Record.Marked[f.from])
	if len(widths) == 0 && !named && old.Markers == 0 && len(r.widths) > 0 && bytes.Contains(w.Data, []byte("\n>>>>>>>")) {
		widths = r.widths // a marked file may have been moved or copied here
	}
	if len(widths) > 0 {
		if lines := tree.MarkedLines(string(w.Data), widths...); lines != nil {
			return lines
		}
	}
	if !named && slices.Contains(r.Record.Disputed, f.Path) {
		return []gap.Lines{{Start: -1}}
	}
	return nil
}

// tidy forgets what the workspace kept track of for files that are now committed or gone.
func (r *recording) tidy(result CommitResult) {
	selected := selecting(slices.Collect(maps.Keys(r.named)))
	for _, f := range result.Files {
		delete(r.Record.Marked, string(f.Path))
		delete(r.Record.Marked, string(f.From))
	}
	if len(r.named) == 0 && len(result.Held) == 0 {
		r.Record.Marked = nil
	}
	r.Record.Disputed = slices.DeleteFunc(r.Record.Disputed, func(path string) bool {
		return selected(path) && !slices.ContainsFunc(result.Held, func(h HeldFile) bool { return h.Path == Path(path) })
	})
	r.Record.Untracked = slices.DeleteFunc(r.Record.Untracked, func(path string) bool {
		return selected(path) && !slices.ContainsFunc(result.Skipped, func(s SkippedFile) bool {
			return selects([]string{path}, string(s.Path)) || selects([]string{string(s.Path)}, path)
		})
	})
}

// refreshMarkers rewrites files whose remaining conflicts now show differently from what was committed.
func refreshMarkers(k *work.Attempt, remarked []tree.Entry, crlf map[string]bool) error {
	if len(remarked) == 0 {
		return nil
	}
	t, err := k.Tree(k.Record.State)
	if err != nil {
		return err
	}
	k.Record.Pending = &work.PendingCheckout{From: k.Record.State}
	for _, was := range remarked {
		is, err := t.Lookup(was.Path)
		if err == nil && crlf[was.Path] {
			is, err = checkout.WithCRLF(t, is)
		}
		if err == nil {
			err = checkout.Keep(k.Batch, t, is)
		}
		if err != nil {
			return err
		}
		saved, err := checkout.Save(k.Ctx, k.Space.Files, k.Batch, was.Path)
		if err == nil && crlf[was.Path] {
			was.File, err = committedWithCRLF(k, was.File, saved)
		}
		if err != nil {
			return err
		}
		k.Record.Pending.Edits = append(k.Record.Pending.Edits, checkout.Edit{Path: was.Path, Before: was.File, After: is.File})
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

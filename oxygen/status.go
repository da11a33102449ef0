package oxygen

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/rename"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// Status is how a workspace's files differ from what is committed.
type Status struct {
	// Bookmark is the current one.
	Bookmark string `json:"bookmark"`
	// Files are those with uncommitted edits.
	Files []FileStatus `json:"files"`
	// Conflicts are those that are committed, and those that only the files hold.
	Conflicts []Conflict `json:"conflicts"`
	// Skipped lists what cannot be committed, and why.
	Skipped []SkippedFile `json:"skipped"`
	// Behind says that the bookmark was moved from elsewhere, and touches files
	// with uncommitted edits. The next writing call merges those.
	Behind bool `json:"behind"`
}

// A FileStatus is one file that differs.
type FileStatus struct {
	// Path is the file's new one, or its last if it is deleted.
	Path Path `json:"path"`
	// Status says what happened to it.
	Status FileVerb `json:"status"`
	// From is the earlier path of a renamed file.
	From Path `json:"from,omitempty"`
}

// A FileVerb says what happened to a file.
type FileVerb string

// What can happen to a file. One that is renamed may be edited too.
const (
	// FileAdded is a new file.
	FileAdded FileVerb = "added"
	// FileModified has other content, or another mode.
	FileModified FileVerb = "modified"
	// FileDeleted is gone.
	FileDeleted FileVerb = "deleted"
	// FileRenamed has another path.
	FileRenamed FileVerb = "renamed"
)

// SkippedFile is a file or directory that was left as it is, neither committed nor taken for deleted.
type SkippedFile struct {
	// Path is the file's or the directory's.
	Path Path `json:"path"`
	// Reason says why, for people.
	Reason string `json:"reason"`
}

// StatusOptions adjust [Workspace.Status]. There are none yet.
type StatusOptions struct{}

// Status compares the working files with the current bookmark. It writes no operation.
func (w *Workspace) Status(ctx context.Context, _ StatusOptions) (Status, error) {
	return work.Inspect(ctx, w.space, func(k *work.Attempt) (Status, error) {
		s, err := scanFiles(k, nil)
		if err != nil {
			return Status{}, err
		}
		conflicts, err := workingConflicts(k)
		return Status{
			Bookmark: k.Record.Bookmark, Files: lists.Map(s.files, pendingFile.status),
			Conflicts: conflicts, Skipped: s.skipped, Behind: k.Behind(),
		}, err
	})
}

// A pendingFile is a file with an uncommitted difference.
type pendingFile struct {
	worktree.Change
	// from is the tracked path: "" for a new file, and another for a renamed one.
	from string
	// gitsEnds says that it has CRLF only because git writes it so. New is what it holds with LF.
	gitsEnds bool
}

func (f pendingFile) status() FileStatus {
	if f.Status == worktree.Deleted {
		return statusOf(f.from, "")
	}
	return statusOf(f.from, f.Path)
}

type scan struct {
	tree    tree.Tree
	files   []pendingFile
	skipped []SkippedFile
	// rewritten has the paths that git has given CRLF, whether or not they are edited.
	rewritten map[string]bool
}

// scanFiles finds what differs among the named paths, or anywhere, and pairs up renames.
func scanFiles(k *work.Attempt, paths []string) (s scan, err error) {
	if s.tree, err = k.Tree(k.Record.State); err != nil {
		return s, err
	}
	found, err := k.Space.Files.Scan(k.Ctx, k.Baseline(), worktree.ScanOptions{Paths: paths, Untracked: k.Record.Untracked})
	if err != nil {
		return s, k.Space.CheckDir(err)
	}
	if len(found.Unmatched) > 0 {
		return s, errUnmatched(found.Unmatched[0])
	}
	s.skipped = lists.Map(found.Skipped, skipped)
	for _, path := range found.Ignored {
		s.skipped = append(s.skipped, SkippedFile{Path(path), "ignored"})
	}
	s.files = lists.Map(found.Changes, func(c worktree.Change) pendingFile {
		if c.Status == worktree.Added {
			return pendingFile{Change: c}
		}
		return pendingFile{Change: c, from: c.Path}
	})
	skipPlaceholders(k, &s, paths)
	if err = pairRenames(k, &s); err == nil {
		err = seePastGitsEnds(k, &s)
	}
	return s, err
}

func errUnmatched(path string) error {
	return errkind.New(ErrNotFound, "%q is neither tracked nor among the working files", path)
}

func skipped(s worktree.Skip) SkippedFile { return SkippedFile{Path(s.Path), string(s.Reason)} }

func pairRenames(k *work.Attempt, s *scan) error {
	var deleted, added []rename.File
	for _, f := range s.files {
		switch f.Status {
		case worktree.Deleted:
			deleted = append(deleted, rename.File{Path: f.Path, File: f.Old})
		case worktree.Added:
			added = append(added, rename.File{Path: f.Path, File: f.New})
		}
	}
	if len(deleted) == 0 || len(added) == 0 {
		return nil
	}
	err := parallel.For(k.Ctx, len(added), func(i int) error {
		file, err := k.Space.Files.Inspect(k.Ctx, added[i].Path)
		added[i].File = file
		return worktree.UnlessSkipped(err)
	})
	if err != nil {
		return err
	}
	added = slices.DeleteFunc(added, func(f rename.File) bool { return !f.Exists() })
	pairs, err := rename.Detect(deleted, added, func(f rename.File) ([]byte, error) {
		old, err := s.tree.Lookup(f.Path)
		if err != nil || old.Exists() {
			data, readErr := k.Bytes(old)
			return data, errors.Join(err, readErr)
		}
		data, _, err := k.Space.Files.Read(k.Ctx, f.Path)
		return data, worktree.UnlessSkipped(err)
	})
	find := func(path string) *pendingFile {
		i, _ := slices.BinarySearchFunc(s.files, path, func(f pendingFile, path string) int { return strings.Compare(f.Path, path) })
		return &s.files[i]
	}
	for _, pair := range pairs {
		from, to := find(pair.From), find(pair.To)
		to.from, to.Old, from.Status = pair.From, from.Old, 0
	}
	s.files = slices.DeleteFunc(s.files, func(f pendingFile) bool { return f.Status == 0 })
	return err
}

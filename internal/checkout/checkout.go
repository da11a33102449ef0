// Package checkout moves a workspace's files from one tree to another, and
// carries uncommitted edits along. It plans first, so that what it will
// rewrite can be saved before anything is touched.
package checkout

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/ignore"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// Files are a workspace's files, on disk or in memory. *worktree.Tree documents the methods.
type Files interface {
	Scan(context.Context, worktree.Baseline, worktree.ScanOptions) (worktree.Result, error)
	Read(ctx context.Context, path string) ([]byte, content.File, error)
	Stream(ctx context.Context, path string, consume worktree.Consumer) (content.File, error)
	Inspect(ctx context.Context, path string) (content.File, error)
	Survey(context.Context, []worktree.Update) ([]worktree.Finding, error)
	Apply(context.Context, []worktree.Update, worktree.Source, worktree.ApplyOptions) ([]worktree.Finding, error)
	MoveAside(path string) (string, error)
	Ignored(context.Context, worktree.Baseline) ([]string, error)
	Remember(context.Context, worktree.Baseline) error
}

// A Baseline is a state, as the working-copy layer sees it.
type Baseline struct {
	History *history.History
	State   history.StateID
}

// ID implements worktree.Baseline.
func (b Baseline) ID() string { return hex.EncodeToString(b.State[:]) }

// Under implements worktree.Baseline.
func (b Baseline) Under(path string) iter.Seq2[worktree.Entry, error] {
	return func(yield func(worktree.Entry, error) bool) {
		t, err := b.History.Tree(b.State)
		if err != nil {
			yield(worktree.Entry{}, err)
			return
		}
		for e, err := range t.Under(path) {
			if !yield(worktree.Entry{Path: e.Path, File: e.File}, err) {
				return
			}
		}
	}
}

// Since implements worktree.Baseline.
func (b Baseline) Since(id string) (updates []worktree.Entry, ok bool, err error) {
	var earlier history.StateID
	if n, err := hex.Decode(earlier[:], []byte(id[:min(len(id), 2*len(earlier))])); err != nil || n != len(earlier) {
		return nil, false, nil //nolint:nilerr // not a state's name, so not one that is known
	}
	from, ok, err := b.History.IndexedTree(earlier)
	if !ok {
		return nil, false, err
	}
	to, err := b.History.Tree(b.State)
	if err != nil {
		return nil, false, err
	}
	err = from.Diff(to, func(was, is tree.Entry) error {
		if was.File != is.File {
			updates = append(updates, worktree.Entry{Path: is.Path, File: is.File})
		}
		return nil
	})
	return updates, err == nil, err
}

// An Edit is a path that does not hold what the trees say: what it holds
// before a move, and what it will hold after. Both are stored as blobs.
type Edit struct {
	_             struct{} `cbor:",toarray"`
	Path          string
	Before, After content.File
	// Markers lists the lengths of conflict markers that no tree knows of.
	Markers []int
}

// A step takes one path from one file to another.
type step struct {
	from, to tree.Entry
}

// A Move takes a workspace from one tree to another.
type Move struct {
	files    Files
	from, to tree.Tree
	steps    map[string]*step
	edits    map[string]*Edit

	// Progress, if set, is told of each file that is written, from any goroutine.
	Progress func(total int)

	// HasCRLF, if set, finds the files that are committed with LF and kept with CRLF, as git may
	// do, and describes each as it is with LF. That is no edit, and what comes in gets CRLF too.
	HasCRLF func(committed []tree.Entry) (map[string]content.File, error)

	// Resumed says that some of the files may already have been written.
	Resumed bool
	// Final says that nothing will undo the move, so an edit that equals what comes in need not be saved.
	Final bool
	// Marked gives the lengths of markers that files already hold, so that they follow a rename.
	Marked map[string][]int

	// Conflicts lists the paths whose uncommitted edits did not merge.
	Conflicts []string
	// Disputed lists those of them that stay as edited, with no marker to show what came in.
	Disputed []string
	// Aside lists where untracked files were put that were in the way.
	Aside []string
}

// New returns the move between two trees, with the given edits on top of both.
func New(files Files, from, to tree.Tree, edits []Edit) (*Move, error) {
	m := &Move{files: files, from: from, to: to, steps: map[string]*step{}, edits: map[string]*Edit{}}
	err := from.Diff(to, func(was, is tree.Entry) error {
		if was.File != is.File {
			m.steps[was.Path] = &step{was, is}
		}
		return nil
	})
	for _, e := range edits {
		m.set(e)
	}
	return m, err
}

func (m *Move) set(e Edit) {
	m.edits[e.Path] = &e
	m.steps[e.Path] = &step{tree.Entry{Path: e.Path, File: e.Before}, tree.Entry{Path: e.Path, File: e.After}}
}

// Edits returns the move's edits, by path. With them, New gives the same move again.
func (m *Move) Edits() []Edit {
	edits := make([]Edit, 0, len(m.edits))
	for _, e := range m.edits {
		edits = append(edits, *e)
	}
	slices.SortFunc(edits, func(a, b Edit) int { return strings.Compare(a.Path, b.Path) })
	return edits
}

func (m *Move) updates() []worktree.Update {
	updates := make([]worktree.Update, 0, len(m.steps))
	for path, s := range m.steps {
		if s.from.File != s.to.File {
			updates = append(updates, worktree.Update{Path: path, From: s.from.File, To: s.to.File})
		}
	}
	slices.SortFunc(updates, func(a, b worktree.Update) int { return strings.Compare(a.Path, b.Path) })
	return updates
}

// Idle reports whether the move writes no file.
func (m *Move) Idle() bool {
	for _, s := range m.steps {
		if s.from.File != s.to.File {
			return false
		}
	}
	return true
}

// ChangesIgnoreRules reports whether the move rewrites an ignore file.
func (m *Move) ChangesIgnoreRules() bool {
	for p := range m.steps {
		if slices.Contains(ignore.FileNames[:], path.Base(p)) {
			return true
		}
	}
	return false
}

// Apply writes the files. It may be repeated after a crash. It reports false
// if some path held a surprise and was left alone: then Plan and save again.
func (m *Move) Apply(ctx context.Context, options worktree.ApplyOptions) (done bool, err error) {
	updates := m.updates()
	surprises, err := m.files.Apply(ctx, updates, func(i int, w io.Writer) error {
		if m.Progress != nil {
			m.Progress(len(updates))
		}
		return m.to.Copy(w, m.steps[updates[i].Path].to)
	}, options)
	// Of two paths that the file system takes for one, it can hold only one. Status says so.
	return !slices.ContainsFunc(surprises, func(f worktree.Finding) bool { return f.Reason != worktree.Folded }), err
}

// From supplies the content of updates from a tree that has it.
func From(t tree.Tree, updates []worktree.Update) worktree.Source {
	return func(i int, w io.Writer) error {
		e, err := t.Lookup(updates[i].Path)
		if err != nil {
			return err
		}
		return t.Copy(w, e)
	}
}

// Skip notes which paths already hold what they should. It is for a move that
// has been cut short, so that edits made to those later are seen for what they are.
func (m *Move) Skip(ctx context.Context) error {
	updates := m.updates()
	findings, err := m.files.Survey(ctx, updates)
	for i, f := range findings {
		if f.Reason == "" && f.Obstacle == "" && f.Found == updates[i].To {
			m.set(Edit{Path: f.Path})
		}
	}
	return err
}

// Save collects what a path holds as a blob.
func Save(ctx context.Context, files Files, b *store.Batch, path string) (content.File, error) {
	data, file, err := files.Read(ctx, path)
	if _, large := errors.AsType[*worktree.TooLargeError](err); large {
		return SaveLarge(ctx, files, b, path)
	}
	if err == nil && file.Size > 0 {
		_, err = b.PutBlob(data)
	}
	return file, err
}

// Keep makes sure that a blob holds an entry's content, which may be only in the index.
func Keep(into *store.Batch, t tree.Tree, e tree.Entry) error {
	if e.Ref.IsZero() {
		return nil
	}
	data, err := t.Bytes(e)
	if err == nil {
		_, err = into.PutBlob(data)
	}
	return err
}

// SaveLarge is Save for a file that is too large to read whole.
func SaveLarge(ctx context.Context, files Files, b *store.Batch, path string) (content.File, error) {
	return files.Stream(ctx, path, func(r io.Reader, _ int64) error {
		_, _, err := b.CopyBlob(r)
		return err
	})
}

// A BlockedError reports files that a move would have to overwrite.
type BlockedError struct {
	Paths []string
	// Unreadable says that permissions hide what they hold.
	Unreadable bool
}

func (e *BlockedError) Error() string {
	const shown = 5
	list := fmt.Sprintf("%q", e.Paths[:min(len(e.Paths), shown)])
	if list = list[1 : len(list)-1]; len(e.Paths) > shown {
		list += fmt.Sprintf(" and %d more", len(e.Paths)-shown)
	}
	if e.Unreadable {
		return list + " cannot be read, and may hold edits: correct its permissions, or its directory's, and try again"
	}
	return "uncommitted files are in the way: " + list + "; commit, move or delete them, and try again"
}

package memfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/ignore"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

var _ checkout.Files = (*Files)(nil)

// Scan implements checkout.Files. The baseline is the one last given to Remember.
func (f *Files) Scan(ctx context.Context, _ worktree.Baseline, options worktree.ScanOptions) (r worktree.Result, err error) {
	named := options.Paths
	if len(named) == 0 {
		named = []string{""}
	}
	err = f.with(ctx, func(v view) error {
		for _, p := range slices.Sorted(maps.Keys(v.edits)) {
			if slices.ContainsFunc(named, func(dir string) bool { return content.Covers(dir, p) }) {
				if err := v.compare(p, options, &r); err != nil {
					return err
				}
			}
		}
		for _, p := range options.Paths {
			tracked, err := v.tree.Lookup(p)
			if err != nil {
				return err
			}
			if isDir, err := v.tree.IsDir(p); err != nil {
				return err
			} else if !isDir && !tracked.Exists() && !v.edits[p].Exists() && v.below[p] == 0 {
				r.Unmatched = append(r.Unmatched, p)
			}
		}
		return nil
	})
	return r, err
}

func (v view) compare(p string, options worktree.ScanOptions, r *worktree.Result) error {
	old, err := v.tree.Lookup(p)
	c := worktree.Change{Path: p, Status: worktree.Modified, Old: old.File, New: v.edits[p].File}
	if err != nil || c.Old == c.New {
		return err
	}
	if !c.New.Exists() {
		c.Status = worktree.Deleted
	} else if !c.Old.Exists() {
		c.Status = worktree.Added
		if ignored, err := v.ignores(p); err != nil || ignored {
			if slices.Contains(options.Paths, p) {
				r.Ignored = append(r.Ignored, p)
			}
			return err
		}
		if slices.ContainsFunc(options.Untracked, func(dir string) bool { return content.Covers(dir, p) }) && !slices.Contains(options.Paths, p) {
			r.Skipped = append(r.Skipped, worktree.Skip{Path: p, Reason: worktree.KeptUntracked})
			return nil
		}
	}
	r.Changes = append(r.Changes, c)
	return nil
}

func (v view) ignores(p string) (bool, error) {
	dirs := append(slices.Collect(content.Parents(p)), "")
	var rules *ignore.Rules
	for _, file := range slices.Backward(v.excludeFiles) {
		text, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return false, err
		}
		rules = rules.With("", text)
	}
	for _, dir := range slices.Backward(dirs) {
		if dir != "" && rules.Ignores(dir, ignore.Directory) {
			return true, nil
		}
		for _, name := range ignore.FileNames {
			e, err := v.read(path.Join(dir, name))
			if err != nil {
				return false, err
			}
			if e.Mode.IsFile() {
				if err = ignore.CheckSize(path.Join(dir, name), int64(len(e.data))); err == nil && name == ignore.OwnFile {
					err = ignore.CheckText(path.Join(dir, name), e.data)
				}
				if err != nil {
					return false, err
				}
				rules = rules.With(dir, e.data)
			}
		}
	}
	return rules.Ignores(p, ignore.File), nil
}

// Ignored implements checkout.Files.
func (f *Files) Ignored(ctx context.Context, _ worktree.Baseline) (paths []string, err error) {
	err = f.with(ctx, func(v view) error {
		r := worktree.Result{}
		for _, p := range slices.Sorted(maps.Keys(v.edits)) {
			if err := v.compare(p, worktree.ScanOptions{Paths: []string{p}}, &r); err != nil {
				return err
			}
		}
		paths = r.Ignored
		return nil
	})
	return paths, err
}

// Read implements checkout.Files.
func (f *Files) Read(ctx context.Context, p string) ([]byte, content.File, error) {
	f.mu.Lock()
	e, edited := f.edits[p]
	f.mu.Unlock()
	if edited {
		return e.data, e.File, nil
	}
	err := f.with(ctx, func(v view) (err error) {
		e, err = v.read(p)
		return err
	})
	return e.data, e.File, err
}

// Inspect implements checkout.Files.
func (f *Files) Inspect(ctx context.Context, p string) (content.File, error) {
	_, file, err := f.Read(ctx, p)
	return file, err
}

// Stream implements checkout.Files.
func (f *Files) Stream(ctx context.Context, p string, consume worktree.Consumer) (content.File, error) {
	data, file, err := f.Read(ctx, p)
	if err == nil && file.Exists() {
		err = consume(bytes.NewReader(data), file.Size)
	}
	return file, err
}

// Survey implements checkout.Files.
func (f *Files) Survey(ctx context.Context, updates []worktree.Update) (findings []worktree.Finding, err error) {
	err = f.with(ctx, func(v view) (err error) {
		v.Files = &Files{edits: maps.Clone(f.edits), below: maps.Clone(f.below)} // a copy to delete from
		findings, err = v.survey(updates)
		return err
	})
	return findings, err
}

// survey makes the deletions among the updates, and then says what is at each path.
func (v view) survey(updates []worktree.Update) (findings []worktree.Finding, err error) {
	findings = make([]worktree.Finding, len(updates))
	for i, u := range updates {
		findings[i].Path = u.Path
		if findings[i].Found, err = v.stat(u.Path); err != nil {
			return nil, err
		}
		if !u.To.Exists() && findings[i].Found == u.From {
			v.put(u.Path, edit{})
		}
	}
	for i, u := range updates {
		if u.To.Exists() {
			if findings[i].Obstacle, err = v.obstacle(u.Path); err != nil {
				return nil, err
			}
		}
	}
	return findings, nil
}

// Apply implements checkout.Files.
func (f *Files) Apply(ctx context.Context, updates []worktree.Update, source worktree.Source, _ worktree.ApplyOptions) (surprises []worktree.Finding, err error) {
	err = f.with(ctx, func(v view) error {
		findings, err := v.survey(updates)
		for i, found := range findings {
			switch u := updates[i]; {
			case found.Found == u.To:
			case found.Found != u.From || found.Obstacle != "":
				surprises = append(surprises, found)
			case u.To.Exists():
				var data bytes.Buffer
				if err := source(i, &data); err != nil {
					return err
				}
				v.put(u.Path, edit{u.To, data.Bytes()})
			}
		}
		return err
	})
	return surprises, err
}

// MoveAside implements checkout.Files.
func (f *Files) MoveAside(p string) (moved string, err error) {
	err = f.with(context.Background(), func(v view) error {
		moved = p + ".untracked"
		for n := 2; ; n++ {
			if taken, err := v.under(moved); err != nil {
				return err
			} else if len(taken) == 0 {
				return v.rename(p, moved)
			}
			moved = fmt.Sprintf("%s.untracked-%d", p, n)
		}
	})
	return moved, err
}

// Remember implements checkout.Files. It bases the files on another state,
// without changing what any path holds.
func (f *Files) Remember(ctx context.Context, baseline worktree.Baseline) error {
	state := baseline.(checkout.Baseline).State
	// The work that led here has been committed, so it must be finished whatever became of ctx.
	ctx = context.WithoutCancel(ctx)
	return f.with(ctx, func(v view) error {
		return f.open(ctx, state, func(next tree.Tree) error {
			err := v.tree.Diff(next, func(was, _ tree.Entry) error {
				e, err := v.read(was.Path)
				if err == nil {
					v.put(was.Path, e)
				}
				return err
			})
			if err != nil {
				return err
			}
			f.state.Store(&state)
			for p, e := range f.edits {
				if is, err := next.Lookup(p); err != nil {
					return err
				} else if is.File == e.File {
					f.forget(p)
				}
			}
			return nil
		})
	})
}

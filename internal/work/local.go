package work

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// In .oxy: the rules that ignore local files, and what new workspaces get for them.
const (
	LocalRules = "exclude"
	localDir   = "local"
)

// SetLocalFile has all workspaces and git ignore a path, or stop doing so. New workspaces get the seed there, if there is one.
func (c *Repo) SetLocalFile(ctx context.Context, name string, ignored bool, seed []byte) error {
	ruleFiles := []string{c.Path(LocalRules)}
	if dir, found := gitdir.Find(c.Root); found {
		ruleFiles = append(ruleFiles, dir.ExcludeFile())
	}
	for _, file := range ruleFiles {
		if err := c.SetLocalRule(ctx, file, name, ignored); err != nil {
			return err
		}
	}
	if len(seed) > 0 {
		return atomicfile.Write(c.Path(localDir, name), seed)
	}
	if err := atomicfile.Remove(c.Path(localDir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SetLocalRule adds or removes a rule. Its comment tells it from one that the user wrote.
func (c *Repo) SetLocalRule(ctx context.Context, file, name string, ignored bool) error {
	held, err := lock.Acquire(ctx, c.Path(LocalRules+".lock"), lock.Exclusive)
	if err != nil {
		return err
	}
	defer held.Release()
	const comment = "# Local to this machine (oxy)"
	rule := "/" + regexp.MustCompile(`[\\*?\[ ]`).ReplaceAllString(name, `\$0`)
	rules, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, end := range []string{"\n", "\r\n"} {
		if before, after, found := bytes.Cut(rules, []byte(comment+end+rule+end)); found {
			if ignored {
				return nil
			}
			return atomicfile.Write(file, append(before, after...))
		}
	}
	if !ignored {
		return nil
	}
	if len(rules) > 0 && !bytes.HasSuffix(rules, []byte("\n")) {
		rules = append(rules, '\n')
	}
	return atomicfile.Write(file, append(rules, comment+"\n"+rule+"\n"...))
}

// EachSeed visits the local files that have content, for the workspace in dir.
// It passes over those that the workspace could reach only through a link.
func (c *Repo) EachSeed(dir string, visit func(root *os.Root, name string, seed []byte) error) error {
	if !layout.Exists(c.Path(localDir)) {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	seeds := os.DirFS(c.Path(localDir))
	return fs.WalkDir(seeds, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || atomicfile.IsTemporary(path.Base(name)) {
			return err
		}
		if entry.IsDir() {
			if info, err := root.Lstat(name); err == nil && !info.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		seed, err := fs.ReadFile(seeds, name)
		if err != nil {
			return err
		}
		return visit(root, name, seed)
	})
}

// SeedLocal gives a workspace, whose files have just been checked out, its local files.
func (k *Attempt) SeedLocal(rec *Record, files *worktree.Tree) error {
	base := k.Baseline()
	base.State = rec.State
	return k.Space.Repo.EachSeed(k.Space.Repo.DirOf(rec), func(root *os.Root, name string, seed []byte) error {
		if _, err := root.Lstat(name); err == nil {
			return nil
		}
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o777), root.WriteFile(name, seed, 0o666)); err != nil {
			return err
		}
		// The project's own rules may take the file back in, and the agent would then commit it.
		found, err := files.Scan(k.Ctx, base, worktree.ScanOptions{Paths: []string{name}})
		if err != nil || len(found.Ignored) > 0 {
			return err
		}
		return root.Remove(name)
	})
}

// UnseedLocal removes the local files that are as they were given.
func (c *Repo) UnseedLocal(dir string) error {
	return c.EachSeed(dir, func(root *os.Root, name string, seed []byte) error {
		if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() == int64(len(seed)) {
			if data, err := root.ReadFile(name); err == nil && bytes.Equal(data, seed) {
				return root.Remove(name)
			}
		}
		return nil
	})
}

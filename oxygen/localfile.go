package oxygen

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// In .oxy: the rules that ignore local files, and what new workspaces get for them.
const (
	localRules = "exclude"
	localDir   = "local"
)

// AddLocalFileOptions describe a file that belongs to this machine.
type AddLocalFileOptions struct {
	// Content, if there is any, is put in each workspace that is made or brought
	// back from now on, unless the file is there already or would not be ignored.
	Content []byte
}

// AddLocalFile has every workspace ignore a path, such as a tool's private
// settings, and git too. It changes no working file, and a tracked one stays tracked.
func (r *Repo) AddLocalFile(ctx context.Context, name string, options AddLocalFileOptions) error {
	return r.setLocal(ctx, name, true, options.Content)
}

// RemoveLocalFile takes back [Repo.AddLocalFile]. It changes no working file.
func (r *Repo) RemoveLocalFile(ctx context.Context, name string) error {
	return r.setLocal(ctx, name, false, nil)
}

func (r *Repo) setLocal(ctx context.Context, name string, ignored bool, seed []byte) error {
	if err := r.personOnly("change which files are local"); err != nil {
		return err
	}
	name, err := r.cleanPath(name)
	if err != nil {
		return err
	}
	if name == "" || strings.ContainsAny(name, "\r\n") {
		return errorf(ErrInvalid, "an ignore rule cannot name the file %q", name)
	}
	c := r.core
	ruleFiles := []string{c.path(localRules)}
	if dir, found := gitdir.Find(c.root); found {
		ruleFiles = append(ruleFiles, dir.ExcludeFile())
	}
	for _, file := range ruleFiles {
		if err := c.setLocalRule(ctx, file, name, ignored); err != nil {
			return err
		}
	}
	if len(seed) > 0 {
		return atomicfile.Write(c.path(localDir, name), seed)
	}
	if err := atomicfile.Remove(c.path(localDir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// setLocalRule adds or removes a rule. Its comment tells it from one that the user wrote.
func (c *core) setLocalRule(ctx context.Context, file, name string, ignored bool) error {
	held, err := lock.Acquire(ctx, c.path(localRules+".lock"), lock.Exclusive)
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

// eachSeed visits the local files that have content, for the workspace in dir.
// It passes over those that the workspace could reach only through a link.
func (c *core) eachSeed(dir string, visit func(root *os.Root, name string, seed []byte) error) error {
	if !exists(c.path(localDir)) {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	seeds := os.DirFS(c.path(localDir))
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

// seedLocal gives a workspace, whose files have just been checked out, its local files.
func (k *work) seedLocal(rec *workspaceRecord, files *worktree.Tree) error {
	base := k.baseline()
	base.State = rec.State
	return k.ws.core.eachSeed(k.ws.core.dirOf(rec), func(root *os.Root, name string, seed []byte) error {
		if _, err := root.Lstat(name); err == nil {
			return nil
		}
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o777), root.WriteFile(name, seed, 0o666)); err != nil {
			return err
		}
		// The project's own rules may take the file back in, and the agent would then commit it.
		found, err := files.Scan(k.ctx, base, worktree.ScanOptions{Paths: []string{name}})
		if err != nil || len(found.Ignored) > 0 {
			return err
		}
		return root.Remove(name)
	})
}

// unseedLocal removes the local files that are as they were given.
func (c *core) unseedLocal(dir string) error {
	return c.eachSeed(dir, func(root *os.Root, name string, seed []byte) error {
		if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() == int64(len(seed)) {
			if data, err := root.ReadFile(name); err == nil && bytes.Equal(data, seed) {
				return root.Remove(name)
			}
		}
		return nil
	})
}

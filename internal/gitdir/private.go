package gitdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// A Private is the git repository in an agent's workspace. It reads the
// checkout's objects, and has refs, an index and new objects of its own.
//
// The agent can write its configuration and hooks, so git is never run in it:
// its files are written directly, and never through a link that leads outside.
type Private struct {
	Dir string
	// Pin names the checkout's refs that keep what it borrows from `git gc`.
	Pin string
	// Branch is checked out at Commit. Base, if set, is another name for that commit.
	Branch, Base string
	Commit       git.ID
}

const pinPrefix = "refs/oxy/"

// inherited lists the settings that decide who commits, what is ignored, and how files compare with blobs.
var inherited = [...]string{
	"user.name", "user.email", "core.excludesfile", "core.attributesfile",
	"core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode",
}

// Lend makes a private repository, or bases an existing one on another commit
// as `git reset` would. It does not touch the workspace's files.
func (c *Checkout) Lend(ctx context.Context, p Private) error {
	files := map[string]string{"HEAD": "ref: " + branchPrefix + p.Branch + "\n"}
	if p.Commit != "" {
		var group errgroup.Group
		group.Go(func() error {
			return c.withScratch(func(s scratch) error {
				if _, err := s.run(ctx, "", "read-tree", p.Commit.String()); err != nil {
					return err
				}
				index, err := os.ReadFile(s.index())
				files["index"] = string(index)
				return err
			})
		})
		// A confined agent cannot write the checkout's refs. The commit is on a branch for now.
		_, _ = c.Line(ctx, "update-ref", pinPrefix+p.Pin+"/"+p.Commit.String(), p.Commit.String())
		if err := group.Wait(); err != nil {
			return err
		}
		files[branchPrefix+p.Branch] = p.Commit.String() + "\n"
		if p.Base != "" && !strings.HasPrefix(p.Base, p.Branch+"/") && !strings.HasPrefix(p.Branch, p.Base+"/") {
			files[branchPrefix+p.Base] = p.Commit.String() + "\n"
		}
	}
	root, err := os.OpenRoot(p.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if !HasPrivate(p.Dir) {
		if err := c.describe(p, files); err != nil {
			return err
		}
	} else if hasObjects(p.Dir) {
		for _, ref := range [...]string{"HEAD", branchPrefix + p.Branch, branchPrefix + p.Base} {
			if own := ownTip(root, ref); own != "" {
				files[pinPrefix+"before-sync/"+own.String()] = own.String() + "\n"
			}
		}
	}
	return replaceAll(root, files)
}

// replaceAll writes files of a private repository, each whole and all durably.
func replaceAll(root *os.Root, files map[string]string) error {
	err := root.MkdirAll(".git/refs", 0o777)
	var drafts, names []string
	for name, text := range files {
		// A name that ended in .lock would stop git after a crash.
		draft := fmt.Sprintf(".git/oxy-new-%d", len(drafts))
		drafts, names = append(drafts, draft), append(names, ".git/"+name)
		if err == nil {
			// Whatever has the temporary name might be a FIFO, or another name of some file.
			err = errors.Join(root.MkdirAll(path.Dir(".git/"+name), 0o777), root.RemoveAll(draft), root.WriteFile(draft, []byte(text), 0o666))
		}
	}
	if err == nil {
		err = atomicfile.SyncPaths(root.Name(), drafts...)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = root.Rename(drafts[i], names[i])
		names[i] = path.Dir(names[i])
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncPaths(root.Name(), names...)
}

// HasPrivate reports whether a workspace has a git repository.
func HasPrivate(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// PrivateBranch names the branch on which a workspace's repository starts.
func PrivateBranch(workspace string) string { return "oxy-" + workspace }

// IsPrivateOf reports whether a directory has the git repository that was made for a workspace.
func IsPrivateOf(dir, workspace string) bool {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false
	}
	defer root.Close()
	return ownTip(root, branchPrefix+PrivateBranch(workspace)) != ""
}

// ownTip returns the commit that a ref of the agent's names directly, if there is one.
func ownTip(root *os.Root, ref string) git.ID {
	for _, name := range [...]string{ref, "packed-refs"} {
		if info, err := root.Lstat(".git/" + name); err == nil && (!info.Mode().IsRegular() || info.Size() > 1<<20) {
			return ""
		}
	}
	dir, err := fs.Sub(root.FS(), ".git")
	if err != nil {
		return ""
	}
	tip, _ := readRef(dir, ref) // a ref that cannot be read keeps nothing
	return tip
}

// describe adds the files that make a new repository.
func (c *Checkout) describe(p Private, files map[string]string) error {
	version, extensions := 0, ""
	if c.Format != "sha1" {
		version, extensions = 1, "[extensions]\n\tobjectformat = "+c.Format+"\n"
	}
	config := fmt.Sprintf("[core]\n\trepositoryformatversion = %d\n\tbare = false\n\tlogallrefupdates = true\n%s", version, extensions)
	for _, key := range inherited {
		if value, set := c.config[key]; set {
			section, name, _ := strings.Cut(key, ".")
			config += fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, name, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value))
		}
	}
	objects := filepath.Join(c.Dirs.Common, "objects")
	// Within the checkout, a relative path survives a move of the whole.
	if inside := c.Dirs.Root + string(filepath.Separator); strings.HasPrefix(p.Dir, inside) && strings.HasPrefix(objects, inside) {
		var err error
		if objects, err = filepath.Rel(filepath.Join(p.Dir, ".git", "objects"), objects); err != nil {
			return err
		}
	}
	files["config"], files["objects/info/alternates"] = config, git.Quote(filepath.ToSlash(objects))+"\n"
	for _, name := range [...]string{"info/exclude", "info/attributes", "shallow"} {
		if text, err := os.ReadFile(filepath.Join(c.Dirs.Common, name)); err == nil {
			files[name] = string(text)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	files["info/exclude"] += "\n/.oxy\n"
	return nil
}

// hasObjects reports whether a private repository has stored anything of its own.
func hasObjects(dir string) bool {
	objects := filepath.Join(dir, ".git", "objects")
	return filepath.WalkDir(objects, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && filepath.Dir(path) != filepath.Join(objects, "info") {
			return fs.ErrExist
		} else if path == objects && errors.Is(err, fs.ErrNotExist) {
			return nil // making the repository was cut short
		}
		return err
	}) != nil
}

// RemovePrivate deletes a workspace's git repository, unless the agent has
// committed, staged or stashed something there. It reports whether it is gone.
func RemovePrivate(dir string) bool {
	return !HasPrivate(dir) || !hasObjects(dir) && os.RemoveAll(filepath.Join(dir, ".git")) == nil
}

// Unpin lets git collect what a private repository borrowed.
func (c *Checkout) Unpin(ctx context.Context, pin string) error {
	script, err := c.Run(ctx, git.Command{Args: []string{"for-each-ref", "--format=delete %(refname)", pinPrefix + pin + "/"}})
	if err == nil {
		_, err = c.Run(ctx, git.Command{Args: []string{"update-ref", "--stdin"}, Stdin: strings.NewReader(string(script))})
	}
	return err
}

package gitdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// A scratch is a temporary index and work tree beside the checkout's own.
type scratch struct {
	*Checkout
	dir string
}

func (c *Checkout) withScratch(ctx context.Context, commit git.ID, use func(scratch) error) error {
	dir, err := os.MkdirTemp("", "oxy-git-")
	if err != nil {
		return err
	}
	s := scratch{c, dir}
	if err = os.Mkdir(s.files(), 0o700); err == nil {
		_, err = s.run(ctx, "", "read-tree", c.OrEmpty(commit).String())
	}
	if err == nil {
		err = use(s)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (s scratch) files() string { return filepath.Join(s.dir, "files") }

func (s scratch) index() string { return filepath.Join(s.dir, "index") }

func (s scratch) run(ctx context.Context, input string, args ...string) (string, error) {
	repo := *s.Repo
	repo.WorkTree = s.files()
	var settings []string
	// A relative hooks path would lead into the files, which an agent wrote.
	for _, setting := range [...]string{
		"hooksPath=" + os.DevNull, "fsmonitor=false", "splitIndex=false", "untrackedCache=false",
		"sparseCheckout=false", "ignoreCase=false", "symlinks=true",
	} {
		settings = append(settings, "-c", "core."+setting)
	}
	out, err := repo.Run(ctx, git.Command{
		Args:  slices.Concat(settings, s.filtersInCheckout(), args),
		Env:   []string{"GIT_INDEX_FILE=" + s.index(), "OXY_CHECKOUT=" + s.WorkTree},
		Stdin: strings.NewReader(input),
	})
	return strings.TrimSpace(string(out)), err
}

// filtersInCheckout returns settings that start clean filters where they always
// start. Among the scratch files, "./filter" would be missing, or be an agent's.
func (c *Checkout) filtersInCheckout() (settings []string) {
	const enter = `cd "$OXY_CHECKOUT" || exit; GIT_WORK_TREE=$OXY_CHECKOUT; unset GIT_INDEX_FILE; `
	for key, command := range c.config {
		name, isFilter := strings.CutPrefix(key, "filter.")
		// These two look at the file itself, and not only at their input.
		if !isFilter || command == "" || strings.HasPrefix(name, "lfs.") || strings.HasPrefix(name, "annex.") {
			continue
		}
		if strings.HasSuffix(name, ".clean") || strings.HasSuffix(name, ".process") {
			settings = append(settings, "-c", key+"="+enter+command)
		}
	}
	return settings
}

// indexInfo is the input of `git update-index -z --index-info`. Deletions go
// first, since a file may take the place of a directory.
func (c *Checkout) indexInfo(entries []git.Entry) string {
	var deleted, set strings.Builder
	for _, e := range entries {
		if e.Mode == content.Absent {
			fmt.Fprintf(&deleted, "0 %s\t%s\x00", strings.Repeat("0", 2*len(c.EmptyTree())), e.Path)
		} else {
			fmt.Fprintf(&set, "%s %s\t%s\x00", git.FormatMode(e.Mode), e.ID, e.Path)
		}
	}
	return deleted.String() + set.String()
}

// WriteTree stores the tree of a commit with some paths replaced, and moves no
// ref. Only a submodule's entry has an ID: fill writes the other files into an
// empty directory, and git converts them as it would for `git add`.
func (c *Checkout) WriteTree(ctx context.Context, base git.ID, entries []git.Entry, fill func(dir string) error) (tree git.ID, err error) {
	err = c.withScratch(ctx, base, func(s scratch) error {
		if err := fill(s.files()); err != nil {
			return err
		}
		direct := slices.DeleteFunc(slices.Clone(entries), func(e git.Entry) bool { return e.Mode != content.Absent && e.Mode != content.Submodule })
		if len(direct) > 0 {
			if _, err := s.run(ctx, c.indexInfo(direct), "update-index", "-z", "--index-info"); err != nil {
				return err
			}
		}
		for _, kind := range [...]struct {
			mode content.Mode
			flag []string
		}{{content.Symlink, nil}, {content.Regular, []string{"--chmod=-x"}}, {content.Executable, []string{"--chmod=+x"}}} {
			var paths strings.Builder
			for _, e := range entries {
				if e.Mode == kind.mode {
					paths.WriteString(e.Path + "\x00")
				}
			}
			if paths.Len() == 0 {
				continue
			}
			if _, err := s.run(ctx, paths.String(), slices.Concat([]string{"update-index", "--add", "--replace"}, kind.flag, []string{"-z", "--stdin"})...); err != nil {
				return err
			}
		}
		tree, err = s.writeTree(ctx)
		return err
	})
	return tree, err
}

func (s scratch) writeTree(ctx context.Context) (git.ID, error) {
	name, err := s.run(ctx, "", "write-tree")
	if err != nil {
		return "", err
	}
	return git.ParseID(name)
}

// PickTree stores the tree of a commit with the difference between two others merged in.
func (c *Checkout) PickTree(ctx context.Context, onto, from, to git.ID) (tree git.ID, err error) {
	own, err := c.Diff(ctx, from, onto)
	if err != nil {
		return "", err
	}
	incoming, err := c.Diff(ctx, from, to)
	if err != nil {
		return "", err
	}
	entries, clashes, err := c.mergeDeltas(ctx, own, incoming)
	if len(clashes) > 0 {
		err = inTheWay("the work builds on edits to %q that git has not committed; commit those with git, or take them back with `oxy revert`", clashes[0])
	}
	if err != nil {
		return "", err
	}
	err = c.withScratch(ctx, onto, func(s scratch) error {
		if _, err = s.run(ctx, c.indexInfo(entries), "update-index", "-z", "--index-info"); err == nil {
			tree, err = s.writeTree(ctx)
		}
		return err
	})
	return tree, err
}

// A Draft is a commit to make.
type Draft struct {
	Tree, Parent git.ID
	Message      string
	// Name and Email are the author's where git has not been told one.
	Name, Email string
	// Unsigned leaves out the signature that commit.gpgSign asks for.
	Unsigned bool
}

// CommitTree stores a commit, and moves no ref. If it would change nothing, the result is its parent.
func (c *Checkout) CommitTree(ctx context.Context, d Draft) (git.ID, error) {
	args, before := []string{"commit-tree"}, c.EmptyTree().String()
	if d.Parent != "" {
		var err error
		if before, err = c.Line(ctx, "rev-parse", d.Parent.String()+"^{tree}"); err != nil {
			return "", err
		}
		args = append(args, "-p", d.Parent.String())
	}
	if before == d.Tree.String() {
		return d.Parent, nil
	}
	// Unlike `git commit`, the plumbing does not read this setting.
	if !d.Unsigned && c.Enabled("commit.gpgsign", false) {
		args = append(args, "-S")
	}
	settings := []string{"-c", "i18n.commitEncoding=UTF-8"}
	for key, value := range map[string]string{"user.name": d.Name, "user.email": d.Email} {
		if _, set := c.config[key]; !set {
			settings = append(settings, "-c", key+"="+value)
		}
	}
	out, err := c.Run(ctx, git.Command{Args: slices.Concat(settings, args, []string{d.Tree.String()}), Stdin: strings.NewReader(d.Message)})
	if err != nil {
		return "", err
	}
	return git.ParseID(strings.TrimSpace(string(out)))
}

package gitdir

import (
	"context"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// A Composer makes commits, and moves no ref.
type Composer struct {
	*Checkout
	trees *git.Trees
}

// Composer starts one, which the caller must close.
func (c *Checkout) Composer(ctx context.Context) (Composer, error) {
	trees, err := c.Trees(ctx)
	return Composer{c, trees}, err
}

// Close ends the programs that the Composer runs.
func (c Composer) Close() { c.trees.Close() }

// WriteTree stores the tree of a commit with some paths replaced. Only a
// submodule's entry has an ID: fill writes the other files into an empty
// directory, and git converts them as it would for `git add`.
func (c Composer) WriteTree(ctx context.Context, base git.ID, entries []git.Entry, fill func(dir string) error) (git.ID, error) {
	root, err := c.trees.Root(base)
	if err != nil {
		return "", err
	}
	known, err := c.bearingOn(root, entries)
	if err != nil {
		return "", err
	}
	return c.edit(ctx, root, func(s scratch) ([]git.Entry, error) {
		err := fill(s.files())
		if err == nil && len(known) > 0 {
			_, err = s.run(ctx, c.indexInfo(known), "update-index", "-z", "--index-info")
		}
		if err != nil {
			return nil, err
		}
		return s.add(ctx, entries)
	})
}

func (c Composer) edit(ctx context.Context, root git.ID, prepare func(scratch) ([]git.Entry, error)) (tree git.ID, err error) {
	err = c.withScratch(func(s scratch) error {
		entries, err := prepare(s)
		if err == nil {
			tree, err = c.trees.Edit(ctx, root, entries, s.dir)
		}
		return err
	})
	return tree, err
}

// bearingOn returns what an index must hold for git to convert these entries
// as the whole tree's would: the attributes above them, and their old blobs,
// whose line ends it keeps. Submodules need no conversion, and go in as they are.
func (c Composer) bearingOn(root git.ID, entries []git.Entry) (known []git.Entry, _ error) {
	paths := map[string]bool{}
	for _, e := range entries {
		paths[e.Path] = true
		for _, file := range attributeFiles(e.Path) {
			paths[file] = true
		}
	}
	var submodules []git.Entry
	for _, e := range entries {
		if e.Mode == content.Absent {
			delete(paths, e.Path)
		}
		if e.Mode == content.Submodule {
			submodules = append(submodules, e)
		}
	}
	for path := range paths {
		if old, err := c.trees.Lookup(root, path); err != nil {
			return nil, err
		} else if old.Mode.IsFile() {
			known = append(known, git.Entry{Path: path, File: old})
		}
	}
	// Git inserts into a sorted list, so any other order is quadratic.
	slices.SortFunc(known, func(a, b git.Entry) int { return strings.Compare(a.Path, b.Path) })
	return append(known, submodules...), nil
}

// PickTree stores the tree of a commit with the difference between two others merged in.
func (c Composer) PickTree(ctx context.Context, onto, from, to git.ID) (git.ID, error) {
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
	root, err := c.trees.Root(onto)
	if err != nil {
		return "", err
	}
	return c.edit(ctx, root, func(scratch) ([]git.Entry, error) { return entries, nil })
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

// CommitTree stores a commit. If it would change nothing, the result is its parent.
func (c Composer) CommitTree(ctx context.Context, d Draft) (git.ID, error) {
	if before, err := c.trees.Root(d.Parent); err != nil || before == d.Tree {
		return d.Parent, err
	}
	args := []string{"commit-tree"}
	if d.Parent != "" {
		args = append(args, "-p", d.Parent.String())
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

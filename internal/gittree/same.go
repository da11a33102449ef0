package gittree

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Comparer compares trees with a repository's. It hashes each content once.
type Comparer struct {
	Repo  *git.Repo
	blobs Recent[git.ID]
}

// Same reports whether a tree has no conflict, and exactly the files of a git tree or commit.
func (c *Comparer) Same(ctx context.Context, t tree.Tree, id git.ID) (bool, error) {
	// Git sorts a directory as its name and a slash, so both lists are in byte order.
	files, err := c.Repo.List(ctx, id)
	if err != nil {
		return false, err
	}
	for e, err := range t.Under("") {
		if err != nil || len(files) == 0 || e.Conflicted || e.Path != files[0].Path || e.Mode != files[0].Mode {
			return false, err
		}
		if name, err := c.name(t, e); err != nil || name != files[0].ID {
			return false, err
		}
		files = files[1:]
	}
	return len(files) == 0, nil
}

func (c *Comparer) name(t tree.Tree, e tree.Entry) (git.ID, error) {
	if e.Mode == content.Submodule {
		return submodule(t, e)
	}
	id, known := c.blobs.Get(git.ID(e.ID[:]))
	if !known {
		h := c.Repo.NewHash("blob", e.Size)
		if err := t.Copy(h, e); err != nil {
			return "", err
		}
		id = git.ID(h.Sum(nil))
		c.blobs.Put(git.ID(e.ID[:]), id)
	}
	return id, nil
}

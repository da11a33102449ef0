package gitbridge

import (
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// writeCommit stores a state's files as a commit on top of a point's, unless that has them.
func writeCommit(k *work.Attempt, on gitPoint, state history.StateID, held holding, d gitdir.Draft) (git.ID, error) {
	paths, err := pathsAhead(k, on, state)
	if err != nil {
		return "", err
	}
	// Where the work touches a file that is held back, only its own edits go in.
	var shared []string
	if _, paths = partition(paths, held.paths); len(held.paths) > 0 {
		shared, err = differing(k, held.state, state)
		shared, _ = partition(shared, held.paths)
	}
	if err != nil || len(paths)+len(shared) == 0 {
		return on.Commit, err
	}
	dir, err := openCheckout(k)
	if err == nil {
		err = checkWhole(dir)
	}
	if err != nil {
		return "", err
	}
	c, err := dir.Composer(k.Ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	d.Tree, err = writeTree(k, c, on.Commit, state, lists.Set(append(paths, shared...)))
	if err == nil && len(shared) > 0 {
		var from git.ID
		if from, err = writeTree(k, c, on.Commit, held.state, lists.Set(shared)); err == nil {
			d.Tree, err = c.PickTree(k.Ctx, on.Commit, from, d.Tree)
		}
	}
	if err != nil {
		return "", err
	}
	person, err := k.Person()
	if err != nil {
		return "", err
	}
	profile, err := k.ProfileOf(person)
	if err != nil {
		return "", err
	}
	d.Parent, d.Name, d.Email = on.Commit, profile.Name, profile.Email
	k.Yield()
	return c.CommitTree(k.Ctx, d)
}

// writeTree stores the tree of a commit with a state's files at some paths.
func writeTree(k *work.Attempt, c gitdir.Composer, on git.ID, state history.StateID, paths []string) (git.ID, error) {
	entries, edits, err := gitEntries(k, state, paths)
	if err != nil {
		return "", err
	}
	k.Yield()
	return c.WriteTree(k.Ctx, on, entries, func(dir string) error { return writeFiles(k, dir, state, edits) })
}

// gitEntries returns what git is to have at some paths, and the files among them.
func gitEntries(k *work.Attempt, state history.StateID, paths []string) (entries []git.Entry, files []worktree.Update, err error) {
	t, err := k.Tree(state)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range paths {
		e, err := t.Lookup(path)
		entry := git.Entry{Path: path, File: git.File{Mode: e.Mode}}
		switch {
		case err != nil:
		case e.Conflicted:
			err = &gittree.ConflictError{Path: path}
		case e.Mode == content.Submodule:
			var name []byte
			if name, err = t.Bytes(e); err == nil {
				entry.ID, err = git.ParseID(name)
			}
		case e.Exists():
			files = append(files, worktree.Update{Path: path, To: e.File})
		}
		if err != nil {
			return nil, nil, err
		}
		entries = append(entries, entry)
	}
	return entries, files, nil
}

func writeFiles(k *work.Attempt, dir string, state history.StateID, files []worktree.Update) error {
	t, err := k.Tree(state)
	if err != nil {
		return err
	}
	surprises, err := worktree.Open(dir, worktree.Options{}).Apply(k.Ctx, files, checkout.From(t, files), worktree.ApplyOptions{Fresh: true})
	if err == nil && len(surprises) > 0 {
		err = errkind.New(errkind.Blocked, "this file system takes %q for another of the paths to commit", surprises[0].Path)
	}
	return err
}

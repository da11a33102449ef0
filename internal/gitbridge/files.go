package gitbridge

import (
	"bytes"
	"cmp"
	"io"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// gitFiles reads git's files in the form that they have in the checkout, which
// is the form that Oxygen records. Line ends and filters then cause no edits.
type gitFiles struct {
	*work.Attempt
	checkout    *gitdir.Checkout
	objects     *git.Objects
	hasher      *gitdir.Hasher
	conversions map[string]gitdir.Conversion
}

func newGitFiles(k *work.Attempt, c *gitdir.Checkout) (*gitFiles, error) {
	objects, err := c.Objects(k.Ctx)
	return &gitFiles{Attempt: k, checkout: c, objects: objects, hasher: c.Hasher(c.Dirs.Root)}, err
}

func (f *gitFiles) close() {
	f.objects.Close()
	f.hasher.Close()
}

// expect names the paths that will be read.
func (f *gitFiles) expect(paths []string) (err error) {
	if err = checkPaths(paths); err == nil {
		f.conversions, err = f.checkout.Conversions(f.Ctx, paths)
	}
	return err
}

func checkPaths(paths []string) error {
	for _, path := range paths {
		if err := content.CheckPath(path); err != nil {
			return err
		}
	}
	return nil
}

// working reads a working file, and reports whether git would take it for the given one.
func (f *gitFiles) working(e git.Entry) (w tree.Working, same bool, err error) {
	if w, err = f.ReadWorking(e.Path); err != nil || w.Mode == content.Absent || e.Mode == content.Absent {
		return w, err == nil && w.Mode == e.Mode, worktree.UnlessSkipped(err)
	}
	if w.Mode.IsFile() != e.Mode.IsFile() {
		return w, false, nil
	}
	if w.Mode = e.Mode; w.Blob == nil {
		if same := blobID(f.checkout, w.Data) == e.ID; same || f.conversions[e.Path] == gitdir.Verbatim || !e.Mode.IsFile() {
			return w, same, nil
		}
	}
	if blob, err := f.hasher.Blob(f.Ctx, e.Path); blob != e.ID {
		return w, false, err
	}
	// Git has read the file again, so it must not have changed in between.
	now, err := f.Space.Files.Inspect(f.Ctx, e.Path)
	return w, err == nil && now.ID == w.ID, worktree.UnlessSkipped(err)
}

// restored returns a commit's files for those of the paths at which the working files are the same, and the other paths.
func (f *gitFiles) restored(commit git.ID, paths []string) (same []git.Delta, rest []string, err error) {
	entries, err := f.checkout.List(f.Ctx, commit)
	if err != nil {
		return nil, nil, err
	}
	committed := map[string]git.File{}
	for _, e := range entries {
		committed[e.Path] = e.File
	}
	for _, path := range paths {
		if _, is, err := f.working(git.Entry{Path: path, File: committed[path]}); err != nil {
			return nil, nil, err
		} else if is {
			same = append(same, git.Delta{Path: path, New: committed[path]})
		} else {
			rest = append(rest, path)
		}
	}
	return same, rest, nil
}

func (f *gitFiles) reader(t tree.Tree, count func()) gittree.Source {
	return func(e git.Entry, from string) (tree.Working, error) {
		defer count()
		if e.Mode == content.Symlink && !f.checkout.Enabled("core.symlinks", true) {
			return tree.Working{}, errkind.New(errkind.Invalid, "git checks the symbolic link %q out as a plain file, since core.symlinks is false, and Oxygen would take that for an edit", e.Path)
		}
		if e.Mode.IsFile() {
			w, found, err := f.working(e)
			if !found && err == nil && f.conversions[e.Path] == gitdir.OnOutput {
				w, err = f.smudged(e)
				found = true
			}
			if err != nil {
				return w, err
			} else if found {
				return f.keepingEnds(t, cmp.Or(from, e.Path), e.ID, w)
			}
		}
		return gittree.Read(t, f.objects, e)
	}
}

func (f *gitFiles) smudged(e git.Entry) (w tree.Working, err error) {
	w = tree.Working{Path: e.Path, Mode: e.Mode}
	err = f.checkout.Smudged(f.Ctx, e, func(r io.Reader) (err error) {
		if w.Data, err = io.ReadAll(io.LimitReader(r, content.TextLimit+1)); len(w.Data) > content.TextLimit {
			w.Blob = &change.Blob{Kind: change.Binary}
			w.Blob.ID, w.Blob.Size, err = f.CopyBlob(io.MultiReader(bytes.NewReader(w.Data), r))
			w.Data = nil
		}
		return err
	})
	return w, err
}

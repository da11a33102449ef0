package gitbridge

import (
	"errors"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// Where git converts line ends, it writes with CRLF a file that was recorded with
// LF. That is no edit. The file stays as git has written it, and the record keeps
// its LF, which is also what git stores: agents' work on those lines still merges.

// WithGitsEnds returns, for each of some committed files that git has rewritten in that way,
// what the working file holds when it is read with LF. Each has the path of its working file.
func WithGitsEnds(k *work.Attempt, committed []tree.Entry) (map[string]content.File, error) {
	paths := lists.Map(committed, func(e tree.Entry) string { return e.Path })
	suspects, err := MayHaveGitsEnds(k, paths)
	if len(suspects) == 0 || err != nil {
		return nil, err
	}
	committed = slices.DeleteFunc(slices.Clone(committed), func(e tree.Entry) bool { return !suspects[e.Path] })
	lf := make([]bool, len(committed))
	err = parallel.For(k.Ctx, len(committed), func(i int) (err error) {
		lf[i], err = endsInLF(k, committed[i])
		return err
	})
	if err != nil || !slices.Contains(lf, true) {
		return nil, err
	}
	c, err := openCheckout(k)
	if c == nil || err != nil {
		return nil, err
	}
	hasher := c.Hasher(k.Space.Dir)
	defer hasher.Close()
	plain := make([]content.File, len(committed))
	err = parallel.For(k.Ctx, len(committed), func(i int) (err error) {
		if lf[i] {
			plain[i], err = readAsGit(k, c, hasher, committed[i].Path)
		}
		return err
	})
	found := map[string]content.File{}
	for i, file := range plain {
		if file.Exists() {
			found[committed[i].Path] = file
		}
	}
	return found, err
}

// MayHaveGitsEnds returns the paths that [WithGitsEnds] cannot rule out by their first bytes.
func MayHaveGitsEnds(k *work.Attempt, paths []string) (map[string]bool, error) {
	files, onDisk := k.Space.Files.(*worktree.Tree)
	if len(paths) == 0 || !onDisk || !k.Record.HasGit() {
		return nil, nil
	}
	return files.Beginning(k.Ctx, paths, content.MayEndInCRLF)
}

// GaveCRLF implements [work.Git].
func (Bridge) GaveCRLF(k *work.Attempt, committed []tree.Entry) (map[string]content.File, error) {
	return WithGitsEnds(k, committed)
}

// WrittenWithCRLF returns those of some committed files that have git's line ends, and that git would write so again.
func WrittenWithCRLF(k *work.Attempt, committed []tree.Entry) (map[string]bool, error) {
	found, err := WithGitsEnds(k, committed)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	return k.Checkout.WritesCRLF(k.Ctx, slices.Collect(maps.Keys(found)))
}

// readAsGit describes a working file with LF in place of CRLF, if that is what git would store of it.
func readAsGit(k *work.Attempt, c *gitdir.Checkout, hasher *gitdir.Hasher, path string) (content.File, error) {
	data, file, err := k.Space.Files.Read(k.Ctx, path)
	if _, large := errors.AsType[*worktree.TooLargeError](err); large {
		return content.File{}, nil
	}
	plain, crlf := content.WithoutCRLF(data)
	if err != nil || !file.Mode.IsFile() || !crlf {
		return content.File{}, worktree.UnlessSkipped(err)
	}
	// Only git knows its settings and attributes for certain.
	if blob, err := hasher.Blob(k.Ctx, path); err != nil || blob != blobID(c, plain) {
		return content.File{}, err
	}
	return content.Describe(file.Mode, plain), nil
}

func endsInLF(k *work.Attempt, e tree.Entry) (bool, error) {
	if !e.Mode.IsFile() || e.Size > content.TextLimit {
		return false, nil
	}
	data, err := k.Bytes(e)
	return content.EndsInLF(data), err
}

func blobID(c *gitdir.Checkout, data []byte) git.ID {
	hash := c.NewHash("blob", int64(len(data)))
	hash.Write(data)
	return git.ID(hash.Sum(nil))
}

// keepingEnds returns git's own blob in place of its form in the checkout, if the file at from is recorded with LF.
func (f *gitFiles) keepingEnds(t tree.Tree, from string, blob git.ID, w tree.Working) (tree.Working, error) {
	plain, crlf := content.WithoutCRLF(w.Data)
	if !crlf || blobID(f.checkout, plain) != blob {
		return w, nil
	}
	recorded, err := t.Lookup(from)
	if err != nil {
		return w, err
	}
	if lf, err := endsInLF(f.Attempt, recorded); !lf || err != nil {
		return w, err
	}
	w.Data, w.ID = plain, content.Sum(plain)
	return w, nil
}

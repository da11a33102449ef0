package gitbridge

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// Where git converts line ends, it writes with CRLF a file that was recorded with
// LF. That is no edit. The file stays as git has written it, and the record keeps
// its LF, which is also what git stores: agents' work on those lines still merges.

// WithGitsEnds returns, for each of some committed files that git has rewritten
// in that way, what the working file holds when it is read with LF.
func WithGitsEnds(k *work.Attempt, committed []tree.Entry) (map[string]content.File, error) {
	if len(committed) == 0 || !Beside(k) {
		return nil, nil
	}
	crlf := make([]bool, len(committed))
	err := parallel.For(k.Ctx, len(committed), func(i int) error {
		_, is, err := readWithoutCRLF(k, committed[i].Path)
		if is && err == nil {
			crlf[i], err = endsInLF(k, committed[i])
		}
		return err
	})
	if err != nil || !slices.Contains(crlf, true) {
		return nil, err
	}
	c, err := openCheckout(k)
	if err != nil {
		return nil, err
	}
	hasher := c.Hasher()
	defer hasher.Close()
	found := map[string]content.File{}
	for i, e := range committed {
		if !crlf[i] {
			continue
		}
		w, is, err := readWithoutCRLF(k, e.Path)
		if err != nil {
			return nil, err
		}
		// Only git knows its settings and attributes for certain.
		if blob, err := hasher.Blob(k.Ctx, e.Path); err != nil {
			return nil, err
		} else if is && blob == blobID(c, w.Data) {
			found[e.Path] = content.Describe(w.Mode, w.Data)
		}
	}
	return found, nil
}

// GaveCRLF implements [work.Git].
func (Bridge) GaveCRLF(k *work.Attempt, committed tree.Entry) (bool, error) {
	found, err := WithGitsEnds(k, []tree.Entry{committed})
	return len(found) > 0, err
}

func readWithoutCRLF(k *work.Attempt, path string) (w tree.Working, ok bool, err error) {
	data, file, err := k.Space.Files.Read(k.Ctx, path)
	if err != nil || !file.Mode.IsFile() {
		return w, false, worktree.UnlessSkipped(err)
	}
	w.Mode = file.Mode
	w.Data, ok = content.WithoutCRLF(data)
	return w, ok, nil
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

// keepingEnds returns git's own blob in place of its form in the checkout, for a file that is recorded with LF.
func (f *gitFiles) keepingEnds(t tree.Tree, e git.Entry, w tree.Working) (tree.Working, error) {
	plain, crlf := content.WithoutCRLF(w.Data)
	if !crlf || blobID(f.checkout, plain) != e.ID {
		return w, nil
	}
	recorded, err := t.Lookup(e.Path)
	if err != nil {
		return w, err
	}
	if lf, err := endsInLF(f.Attempt, recorded); !lf || err != nil {
		return w, err
	}
	w.Data, w.ID = plain, content.Sum(plain)
	return w, nil
}

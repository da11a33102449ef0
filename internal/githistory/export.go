package githistory

import (
	"context"
	"errors"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// An Export writes the log of a state as commits, and moves no ref.
//
// An imported commit comes back with its own parents. Any other change becomes a commit with
// the files of the log up to there, whose parents are all commits so far that have no child.
type Export struct {
	Repo  *git.Repo
	State history.StateID
	Batch Batch
	// Sealed holds the changes that a seal vouches for. No other is taken at its word that it is a commit.
	Sealed *bitset.BitSet
	// Credit returns a change's author, and its agent if it has one.
	Credit func(*history.Change) (author change.Ident, agent string, err error)
	// Progress is called after each change.
	Progress func(total int)

	h        *history.History
	log      []history.Place
	writer   *git.Writer
	objects  *git.Objects
	comparer gittree.Comparer

	// at is a place in the log, and digest names the log up to there.
	at     int
	digest [32]byte
	// heads are the commits without a child, and imports has those of imported changes.
	heads   []*commit
	imports map[change.ID]*commit
	// placed has the heads and all before them.
	placed map[git.ID]bool
	// waiting holds the changes that have no commit yet, since there were conflicts after them.
	waiting []history.Number
	// made holds the batch's new commits by key, and inside its trees of places inside a state.
	made   map[string]git.ID
	inside map[int]tree.Tree
}

// ErrMismatch says that an export went wrong, and that its commits must not be used.
var ErrMismatch = errors.New("the commits would not have the bookmark's files, since an imported change is not the git commit that it claims to be")

// Run writes the commits that the repository lacks, and returns the last. The state must have a change, and no conflict.
func (ex *Export) Run(ctx context.Context) (tip git.ID, err error) {
	if ex.objects, err = ex.Repo.Objects(ctx); err != nil {
		return "", err
	}
	defer ex.objects.Close()
	if ex.writer, err = ex.Repo.Writer(ctx); err != nil {
		return "", err
	}
	defer ex.writer.Stop()
	ex.imports, ex.placed, ex.comparer.Repo, ex.at = map[change.ID]*commit{}, map[git.ID]bool{}, ex.Repo, -1
	err = ex.batch(ex.readLog)
	for err == nil && ex.at < len(ex.log)-1 {
		err = ex.batch(ex.advance)
	}
	if err == nil {
		err = ex.batch(ex.finish)
	}
	if err != nil {
		return "", err
	}
	return ex.heads[0].id, nil
}

func (ex *Export) batch(work func() error) error {
	return ex.Batch(func(h *history.History) (func(*store.Tx) error, error) {
		ex.h, ex.made, ex.inside = h, map[string]git.ID{}, map[int]tree.Tree{}
		if err := work(); err != nil || len(ex.made) == 0 {
			return nil, err
		}
		h.Discard() // the trees that were derived
		return func(tx *store.Tx) error {
			for key, id := range ex.made {
				tx.Put(store.Meta, []byte(key), []byte(id))
			}
			return nil
		}, nil
	})
}

func (ex *Export) readLog() error {
	for place, err := range ex.h.Log(ex.State) {
		if err != nil {
			return err
		}
		ex.log = append(ex.log, place)
	}
	slices.Reverse(ex.log)
	return nil
}

func (ex *Export) advance() error {
	for ex.at < len(ex.log)-1 && len(ex.made) < batchCommits && ex.h.Collected() < batchBytes {
		// An earlier export may have ended here with a merge, and what follows must build on that.
		if len(ex.heads) > 1 {
			if _, err := ex.reuse(ex.key(ex.digest, ex.heads)); err != nil {
				return err
			}
		}
		ex.at++
		header, err := ex.h.Header(ex.log[ex.at].Number)
		if err != nil {
			return err
		}
		ex.digest = codec.Sum(exportDomain, ex.digest[:], header.ID[:])
		if parents, whole := ex.parentsOf(&header); whole {
			err = ex.addImported(&header, parents)
		} else {
			err = ex.addOwn(&header)
		}
		if err != nil {
			return err
		}
		ex.Progress(len(ex.log))
	}
	return nil
}

func (ex *Export) finish() error {
	if len(ex.heads) != 1 || len(ex.waiting) > 0 {
		if err := ex.gather(); err != nil {
			return err
		}
	}
	t, err := ex.h.Tree(ex.State)
	if err == nil {
		err = ex.writer.Close()
	}
	if err != nil {
		return err
	}
	if same, err := ex.comparer.Same(ex.h.Context(), t, ex.heads[0].id); err != nil || same {
		return err
	}
	return ErrMismatch
}

// parentsOf returns the parents of an imported commit. whole is false for any other change, or if one is missing.
func (ex *Export) parentsOf(header *history.Header) (parents []*commit, whole bool) {
	if !header.IsCommit() || !ex.Sealed.Test(uint(ex.log[ex.at].Number)) {
		return nil, false
	}
	for _, id := range header.Git.Parents {
		parents = append(parents, ex.imports[id])
	}
	return parents, !slices.Contains(parents, nil)
}

func (ex *Export) addImported(header *history.Header, parents []*commit) error {
	key := ex.key(header.ID, parents)
	c, err := ex.earlier(key)
	if c == nil && err == nil {
		c, err = ex.existing(git.ID(header.Git.Commit))
	}
	if c == nil && err == nil {
		c, err = ex.rewrite(key, parents)
	}
	if err != nil {
		return err
	}
	c.imported, ex.imports[header.ID] = true, c
	// A commit that was exported and then imported, or imported twice, is met again.
	if !ex.placed[c.id] {
		for _, parent := range parents {
			ex.heads = slices.DeleteFunc(ex.heads, func(head *commit) bool { return head.id == parent.id })
		}
		ex.heads, ex.placed[c.id] = append(ex.heads, c), true
	}
	return nil
}

// rewrite writes the imported commit at the present place again.
func (ex *Export) rewrite(key string, parents []*commit) (*commit, error) {
	c, err := ex.h.Change(ex.log[ex.at].Number)
	if err != nil {
		return nil, err
	}
	t, err := ex.treeOf(&commit{at: ex.at, imported: true})
	if err != nil {
		return nil, err
	}
	committer := c.Origin.Author
	if c.Origin.Committer != nil {
		committer = *c.Origin.Committer
	}
	return ex.write(key, t, parents, c.Origin.Author, committer, c.Message)
}

func (ex *Export) addOwn(header *history.Header) error {
	// A repository that began beside git stands on one of its commits.
	if header.Git != nil && ex.at == 0 {
		c, err := ex.existing(git.ID(header.Git.Commit))
		if err == nil && c != nil {
			err = ex.standOn(c)
		}
		if err != nil || len(ex.heads) > 0 {
			return err
		}
	}
	ex.waiting = append(ex.waiting, ex.log[ex.at].Number)
	if err := ex.gather(); !errors.As(err, new(*gittree.ConflictError)) {
		return err
	}
	return nil
}

func (ex *Export) standOn(c *commit) error {
	if reused, err := ex.reuse(ex.key(ex.digest, nil)); reused || err != nil {
		return err
	}
	t, err := ex.treeOf(c)
	if err != nil {
		return err
	}
	same, err := ex.comparer.Same(ex.h.Context(), t, c.id)
	if same {
		ex.crown(c)
	}
	return err
}

// gather makes one commit of the heads and the waiting changes, unless that would add nothing.
func (ex *Export) gather() error {
	key := ex.key(ex.digest, ex.heads)
	if reused, err := ex.reuse(key); reused || err != nil {
		return err
	}
	t, err := ex.treeOf(&commit{at: ex.at})
	if err == nil {
		err = gittree.CheckResolved(t)
	}
	if err != nil {
		return err
	}
	if len(ex.heads) == 1 {
		if same, err := ex.sameFiles(ex.heads[0], t); same || err != nil {
			ex.waiting = nil
			return err
		}
	}
	author, message, err := ex.describe()
	if err != nil {
		return err
	}
	c, err := ex.write(key, t, ex.heads, author, author, message)
	if err == nil {
		ex.crown(c)
	}
	return err
}

func (ex *Export) sameFiles(c *commit, t tree.Tree) (same bool, err error) {
	before, err := ex.treeOf(c)
	if same = true; err == nil {
		err = before.Diff(t, func(was, is tree.Entry) error {
			same = same && was.File == is.File
			return nil
		})
	}
	return same && err == nil, err
}

// Package githistory turns git's commits into changes, and changes into commits.
// docs/git-history.md describes the result.
package githistory

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Batch runs work on a fresh History. It then stores what that collected, and
// what the returned function writes, unless that is nil. Working in batches bounds memory.
type Batch func(work func(*history.History) (func(*store.Tx) error, error)) error

// A batch ends with whichever of these comes first.
const (
	batchCommits = 1024
	batchBytes   = 64 << 20 // of index records in memory
)

// An Import records the history that leads to one commit. Its changes have no signature.
type Import struct {
	Repo  *git.Repo
	Tip   git.ID
	Batch Batch
	// Author, Signer and Now go into each new change.
	Author, Signer identity.KeyID
	Now            identity.Time
	// Sealed holds the changes that a seal vouches for, and Preferred those of the bookmark
	// that is to get the history. Of several imports of one commit, the one there is built on.
	Sealed, Preferred *bitset.BitSet
	// Progress is called after each commit.
	Progress func(total int)

	commits  map[git.ID]*imported
	reader   gittree.Reader
	comparer gittree.Comparer
}

// imported is a commit that has a change.
type imported struct {
	change change.ID
	// state is zero for a change from elsewhere, until it is needed.
	state history.StateID
}

// Imported is the outcome of an import.
type Imported struct {
	// State is the tip's.
	State history.StateID
	// Commits has the change of each commit.
	Commits map[git.ID]change.ID
	// Recorded counts those that this run made.
	Recorded int
}

// ErrUnfit marks a commit that is beyond the limits of a change.
var ErrUnfit = errors.New("it does not fit in a change")

// A CommitError says at which commit an import stopped.
type CommitError struct {
	Commit git.ID
	Err    error
}

func (e *CommitError) Error() string { return fmt.Sprintf("git commit %s: %v", e.Commit, e.Err) }
func (e *CommitError) Unwrap() error { return e.Err }

// Run imports the commits that have no change yet. What it stored before a failure, the next run builds on.
func (im *Import) Run(ctx context.Context) (result Imported, err error) {
	ancestry, err := im.Repo.Ancestry(ctx, im.Tip)
	if err != nil {
		return result, err
	}
	im.commits, im.comparer.Repo = make(map[git.ID]*imported, len(ancestry)), im.Repo
	if err := im.Batch(im.findEarlier); err != nil {
		return result, err
	}
	lacking := im.lacking(ancestry)
	result.Recorded = len(lacking)
	if err := im.addAll(ctx, lacking); err != nil {
		return result, err
	}
	err = im.Batch(func(h *history.History) (_ func(*store.Tx) error, err error) {
		result.State, err = im.stateOf(h, im.Tip)
		return func(tx *store.Tx) error { return h.Save(tx, result.State) }, err
	})
	result.Commits = make(map[git.ID]change.ID, len(ancestry))
	for _, node := range ancestry {
		if c := im.commits[node.ID]; c != nil {
			result.Commits[node.ID] = c.change
		}
	}
	return result, err
}

// findEarlier notes the commits that have changes to build on. Anybody can write a change that
// claims a commit, so it must be sealed, or be this key's own unfinished work here.
func (im *Import) findEarlier(h *history.History) (func(*store.Tx) error, error) {
	return nil, h.EachHeader(func(n history.Number, header *history.Header) error {
		if !header.IsCommit() {
			return nil
		}
		id := git.ID(header.Git.Commit)
		here, err := h.ImportedHere(n, header.Birth)
		usable := im.Sealed.Test(uint(n)) || here && header.Signer == im.Signer && header.Author == im.Author
		if usable && (im.commits[id] == nil || im.Preferred.Test(uint(n))) {
			if im.commits[id] = (&imported{change: header.ID}); here {
				im.commits[id].state = header.Birth
			}
		}
		return err
	})
}

// lacking returns the commits to import. It does not look behind one that has
// a change, which may have been the edge of a shallow repository.
func (im *Import) lacking(ancestry []git.Node) (nodes []git.Node) {
	needed := map[git.ID]bool{im.Tip: true}
	for _, node := range slices.Backward(ancestry) {
		if needed[node.ID] && im.commits[node.ID] == nil {
			nodes = append(nodes, node)
			for _, parent := range node.Parents {
				needed[parent] = true
			}
		}
	}
	slices.Reverse(nodes)
	return nodes
}

func (im *Import) addAll(ctx context.Context, nodes []git.Node) (err error) {
	if len(nodes) == 0 {
		return nil
	}
	if im.reader.Objects, err = im.Repo.Objects(ctx); err != nil {
		return err
	}
	defer im.reader.Objects.Close()
	feed, err := startFeed(ctx, im.Repo, nodes)
	if err != nil {
		return err
	}
	defer feed.stop()
	for left := len(nodes); left > 0 && err == nil; {
		err = im.Batch(func(h *history.History) (func(*store.Tx) error, error) {
			var states []history.StateID
			for ; left > 0 && len(states) < batchCommits && h.Collected() < batchBytes; left-- {
				s := <-feed.steps
				if s == nil || ctx.Err() != nil {
					return nil, cmp.Or(ctx.Err(), io.ErrUnexpectedEOF)
				}
				state, err := im.add(h, s)
				if err != nil {
					return nil, &CommitError{s.ID, err}
				}
				states = append(states, state)
				im.Progress(len(nodes))
			}
			return func(tx *store.Tx) error { return h.Save(tx, states...) }, nil
		})
	}
	return err
}

// add makes the change and the state of one commit.
func (im *Import) add(h *history.History, s *step) (state history.StateID, err error) {
	if s.err != nil {
		return state, s.err
	}
	c := &change.Change{Author: im.Author, Time: int64(im.Now), Message: s.commit.Message, Origin: s.commit.Origin()}
	c.Origin.Whole = true
	parents := make([]history.StateID, len(s.Parents))
	for i, parent := range s.Parents {
		if parents[i], err = im.stateOf(h, parent); err != nil {
			return state, err
		}
		c.Origin.Parents = append(c.Origin.Parents, im.commits[parent].change)
	}
	union, err := h.Unite(parents...)
	if err != nil {
		return state, err
	}
	if c.Origin.Includes, err = im.recognise(h, &union, c.Message); err != nil {
		return state, err
	}
	first := tree.Tree{Forest: h.Forest}
	if len(parents) > 0 {
		if first, err = h.Tree(parents[0]); err != nil {
			return state, err
		}
	}
	im.reader.Ahead = s.blobs
	draft, err := im.reader.DraftCommit(h.Context(), union.Tree, first, s.deltas)
	if err != nil {
		return state, err
	}
	if c.Edits, err = draft.Edits(); err != nil {
		return state, err
	}
	if state, err = im.record(h, union, c); err != nil {
		return state, err
	}
	after, err := h.Tree(state)
	if err != nil {
		return state, err
	}
	im.commits[s.ID] = &imported{c.ID, state}
	_, err = draft.Check(after)
	return state, err
}

// recognise adds to the union the changes that a commit was exported from, so that they do not
// come back as a second copy. A message is anybody's text, so only the bookmark's own changes count.
func (im *Import) recognise(h *history.History, union *history.Union, message string) (ids []change.ID, err error) {
	var named []history.Number
	for line := range strings.Lines(message) {
		text, isTrailer := strings.CutPrefix(line, git.TrailerPrefix+git.ChangeKey+": ")
		if !isTrailer {
			continue
		}
		id, _ := hex.DecodeString(strings.TrimSpace(text))
		if len(id) != len(change.ID{}) {
			continue
		}
		if n, err := h.Number(change.ID(id)); err != nil {
			return nil, err
		} else if im.Preferred.Test(uint(n)) {
			named = append(named, n)
		}
	}
	if len(named) == 0 {
		return nil, nil
	}
	changes, err := h.Admit(union, named)
	for _, c := range changes {
		ids = append(ids, c.ID)
	}
	slices.SortFunc(ids, change.ID.Compare)
	return ids, err
}

func (im *Import) record(h *history.History, parents history.Union, c *change.Change) (state history.StateID, err error) {
	envelope := identity.Signed{Signer: im.Signer}
	if envelope.Body, err = c.Body(); err != nil {
		return state, fmt.Errorf("%w: %s", ErrUnfit, strings.TrimPrefix(err.Error(), change.ErrInvalid.Error()+": "))
	}
	c.Bind(change.ID(envelope.ID(change.Domain)), im.Signer)
	added, err := h.Add(c, envelope, history.Provenance{Seen: im.Now})
	if err != nil {
		return state, err
	}
	return h.AddCommit(parents, added)
}

// stateOf returns the state of a commit that has a change. One from elsewhere must prove to have the commit's files.
func (im *Import) stateOf(h *history.History, commit git.ID) (state history.StateID, err error) {
	c := im.commits[commit]
	if c.state != state {
		return c.state, nil
	}
	n, err := h.Number(c.change)
	if err != nil {
		return state, err
	}
	state, same, err := h.CommitState(n)
	if same {
		var t tree.Tree
		if t, err = h.Tree(state); err == nil {
			same, err = im.comparer.Same(h.Context(), t, commit)
		}
	}
	if err == nil && !same {
		err = fmt.Errorf("%w %s: it claims to be git commit %s, but does not give that commit's files", change.ErrInvalid, c.change, commit)
	}
	return state, err
}

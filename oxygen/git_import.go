package oxygen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/githistory"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// ImportGitOptions say which history to import, and where it goes.
type ImportGitOptions struct {
	// Revision is the last commit, in git's words. The default is HEAD.
	Revision string
	// Into is the bookmark that gets the history, and is made if need be. The default is the current
	// one, unless that has only changes that the history lacks: then it is git/BRANCH.
	Into string
}

// An ImportGitResult says what an import brought.
type ImportGitResult struct {
	// Commits maps the ID of each commit of the history to its change, whichever import made that.
	Commits map[string]ChangeID `json:"commits"`
	// Bookmark holds the history now.
	Bookmark string `json:"bookmark"`
	// Added counts the changes that it gained.
	Added int `json:"added"`
	// Seal is empty if all changes had one already.
	Seal NullString `json:"seal"`
	// Conflicts are all that it has.
	Conflicts []Conflict `json:"conflicts"`
	// Unmerged is as in [MergeResult].
	Unmerged []Path `json:"unmerged"`
}

// ImportGit records a git repository's history, with one change for each commit, under one seal.
// It builds on what earlier imports stored, even if they were cut short. The bookmark
// moves only at the end, as one operation. dir is a git directory, or the root of a checkout.
func (w *Workspace) ImportGit(ctx context.Context, dir string, options ImportGitOptions) (result ImportGitResult, err error) {
	if err := w.space.PersonOnly("import git history"); err != nil {
		return result, err
	}
	if options.Into != "" {
		if err := policy.CheckBookmark(options.Into); err != nil {
			return result, errkind.With(ErrInvalid, err)
		}
	}
	im := importing{ImportGitOptions: options, ws: w}
	if err := im.find(ctx, dir); err != nil {
		return result, gitHistoryError(err)
	}
	// Two imports at once would each make a change for the same commit.
	held, err := lock.Acquire(ctx, w.space.Repo.Path(layout.WorkDir, "import.busy"), lock.Exclusive)
	if err != nil {
		return result, err
	}
	defer held.Release()
	defer w.space.Repo.Cache.Widen()()
	for {
		err = w.space.Try(ctx, im.run)
		if err == nil {
			result, err = work.Update(ctx, w.space, im.finish)
		}
		if !errors.Is(err, errImportStale) {
			return result, gitHistoryError(err)
		}
	}
}

// errImportStale says that garbage collection, or a change of keys, came between an import and its seal.
var errImportStale = errors.New("the import must look again")

type importing struct {
	ImportGitOptions
	ws *Workspace
	githistory.Import
	githistory.Imported
	// branch is git's name for the tip, and epoch the repository's when it was imported.
	branch string
	epoch  uint64
}

func (im *importing) find(ctx context.Context, dir string) (err error) {
	if im.Repo, err = git.Open(ctx, dir); err != nil {
		return err
	}
	revision := cmp.Or(im.Revision, "HEAD")
	if im.Tip, err = im.Repo.Resolve(ctx, revision); err != nil {
		if im.Revision == "" && errors.Is(err, git.ErrNoCommit) {
			err = errkind.New(ErrNotFound, "HEAD names no commit in %s: name a branch to import", dir)
		}
		return err
	}
	ref, err := im.Repo.Line(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision)
	im.branch = "import"
	if parts := strings.SplitN(ref, "/", 3); len(parts) == 3 && policy.CheckBookmark("git/"+parts[2]) == nil {
		im.branch = parts[2]
	}
	return err
}

// importSigner returns the key that the changes name, and that seals them.
func importSigner(k *work.Attempt) (work.Actor, error) {
	return k.Either(k.EverydayKey, k.OwnerKey, identity.ScopeChanges|identity.ScopeSeal)
}

// manyCommits leave chains of deltas that are slow to check out.
const manyCommits = 1024

func (im *importing) run(k *work.Attempt) error {
	by, err := importSigner(k)
	if err == nil {
		err = k.MayPoint(cmp.Or(im.Into, k.Record.Bookmark))
	}
	if err != nil {
		return err
	}
	if im.Sealed, err = gate.Sealed(k); err != nil {
		return err
	}
	if im.Preferred, err = membersOf(k, cmp.Or(im.Into, k.Record.Bookmark)); err != nil {
		return err
	}
	im.Author, im.Signer, im.Now, im.epoch = by.Person, by.Key, k.Now, k.Meta.Epoch
	im.Batch, im.Progress = k.Batches, k.Space.Repo.Counter("Importing commits")
	if im.Imported, err = im.Run(k.Ctx); err != nil || im.Recorded < manyCommits {
		return err
	}
	return k.Batches(func(h *history.History) (func(*store.Tx) error, error) {
		t, err := h.Tree(im.State)
		if err == nil {
			err = t.Flatten()
		}
		return func(*store.Tx) error { return nil }, err
	})
}

// membersOf returns the changes of a bookmark, which need not exist.
func membersOf(k *work.Attempt, bookmark string) (*bitset.BitSet, error) {
	target, err := k.LoadBookmark(k, bookmark)
	if target == nil {
		return &bitset.BitSet{}, err
	}
	return k.Members(target.State)
}

// finish seals the imported changes, and gives them to the bookmark.
func (im *importing) finish(k *work.Attempt) (result ImportGitResult, err error) {
	if k.Meta.Epoch != im.epoch {
		return result, errImportStale
	}
	members, err := k.Members(im.State)
	if err != nil {
		return result, err
	}
	if result.Seal, err = im.seal(k, members.Difference(im.Sealed)); err != nil {
		return result, err
	}
	if result.Bookmark, result.Added, err = im.place(k, members); err != nil {
		return result, err
	}
	result.Commits, result.Unmerged = make(map[string]ChangeID, len(im.Commits)), unmergedPaths(k)
	for commit, id := range im.Commits {
		result.Commits[commit.String()] = changeID(id)
	}
	if result.Conflicts, err = conflictsAt(k, k.Bookmarks[result.Bookmark].After.State); err != nil || result.Added == 0 && result.Seal == "" {
		return result, err
	}
	return result, k.CommitOp(im.describe(result.Bookmark))
}

func (im *importing) describe(bookmark string) string {
	return fmt.Sprintf("import git commit %.12s into %s", im.Tip, bookmark)
}

// place gives the history to a bookmark, and counts what that gains.
func (im *importing) place(k *work.Attempt, members *bitset.BitSet) (bookmark string, added int, err error) {
	bookmark = k.Record.Bookmark
	held, err := membersOf(k, bookmark)
	if err != nil {
		return "", 0, err
	}
	if added = int(members.DifferenceCardinality(held)); added > 0 && cmp.Or(im.Into, bookmark) == bookmark {
		grafted, err := gitbridge.MayGraft(k, im.Tip, members)
		if grafted {
			grafted, err = gitbridge.Graft(k, im.State)
		}
		if grafted || err != nil {
			return bookmark, added, err
		}
	}
	if bookmark, err = im.destination(k, members); err == nil {
		added, err = im.move(k, bookmark, members, im.describe(bookmark))
	}
	return bookmark, added, err
}

func (im *importing) seal(k *work.Attempt, unsealed *bitset.BitSet) (NullString, error) {
	if unsealed.None() {
		return "", nil
	}
	by, err := importSigner(k)
	if err != nil {
		return "", err
	}
	var numbers []history.Number
	var ids []identity.ID
	for _, n := range history.NumbersIn(unsealed) {
		header, err := k.Header(n)
		if err != nil {
			return "", err
		}
		// A commit's state may also hold changes that it was exported from, or that were imported elsewhere.
		if here, err := k.ImportedHere(n, header.Birth); err != nil {
			return "", err
		} else if here {
			numbers, ids = append(numbers, n), append(ids, identity.ID(header.ID))
		}
	}
	if len(ids) == 0 {
		return "", nil
	}
	seal, err := gate.AddSeal(k, by, numbers, ids)
	return nullID(seal), err
}

func (im *importing) destination(k *work.Attempt, members *bitset.BitSet) (string, error) {
	if im.Into != "" {
		return im.Into, nil
	}
	held, err := membersOf(k, k.Record.Bookmark)
	// Beside git, the bookmark has absorbed commits of its own, which must not meet their copies.
	if err != nil || held.None() || held.IsSuperSet(members) || held.IntersectionCardinality(members) > 0 && !gitbridge.Beside(k) {
		return k.Record.Bookmark, err
	}
	// The name may be taken by another repository's history.
	for name, n := "git/"+im.branch, 2; ; name, n = fmt.Sprintf("git/%s-%d", im.branch, n), n+1 {
		if held, err = membersOf(k, name); err != nil || held.None() || held.IntersectionCardinality(members) > 0 {
			return name, err
		}
	}
}

// move adds the history to a bookmark, and counts what that gains.
func (im *importing) move(k *work.Attempt, bookmark string, members *bitset.BitSet, description string) (added int, err error) {
	target, err := k.LoadBookmark(k, bookmark)
	if err != nil {
		return 0, err
	}
	if target == nil {
		return int(members.Count()), k.CreateBookmark(bookmark, oplog.Target{State: im.State})
	}
	held, err := k.Members(target.State)
	if err != nil || held.IsSuperSet(members) {
		return 0, err
	}
	state := im.State
	// Changes that were made here keep their order, on which their exported commits rest.
	if !members.IsSuperSet(held) || held.Any() && int(members.Count()) > len(im.Commits) {
		if state, err = merge.Union(k, merge.Onto(bookmark, *target, im.State, description)); err != nil {
			return 0, err
		}
	}
	if err := cmp.Or(k.MayPoint(bookmark), k.KeepsLanded(bookmark, *target, state)); err != nil {
		return 0, err
	}
	return int(members.DifferenceCardinality(held)), k.Advance(bookmark, oplog.Target{State: state, Move: target.Move})
}

// gitHistoryError gives the failures of an import or export their kinds.
func gitHistoryError(err error) error {
	_, badPath := errors.AsType[*content.PathError](err)
	_, conflicted := errors.AsType[*gittree.ConflictError](err)
	is := func(kind error) bool { return errors.Is(err, kind) }
	switch {
	case badPath || is(githistory.ErrUnfit) || is(githistory.ErrBranchName):
		return errkind.With(ErrInvalid, err)
	case conflicted || is(githistory.ErrBranchInUse):
		return errkind.With(ErrBlocked, err)
	case is(githistory.ErrMismatch):
		return errkind.With(ErrUnverified, err)
	case slices.ContainsFunc([]error{git.ErrNotRepository, git.ErrNoCommit, git.ErrMissing}, is):
		return errkind.With(ErrNotFound, err)
	}
	return err
}

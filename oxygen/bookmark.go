package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// A Bookmark is a named, ordered log of changes.
type Bookmark struct {
	// Name is NAME@REMOTE for a remote's.
	Name string `json:"name"`
	// Current says that this workspace is on it.
	Current bool `json:"current"`
	// Changes counts its changes.
	Changes int `json:"changes"`
	// Latest is the last to arrive.
	Latest ChangeID `json:"latest"`
}

// ListBookmarksOptions say which bookmarks to list.
type ListBookmarksOptions struct {
	// Remote lists, as NAME@REMOTE, those that the remotes had at the last fetch or push.
	Remote bool
}

// Bookmarks lists the repository's bookmarks by name.
func (w *Workspace) Bookmarks(ctx context.Context, options ListBookmarksOptions) ([]Bookmark, error) {
	if options.Remote {
		return w.listRemoteBookmarks(ctx)
	}
	return w.listBookmarks(ctx, func(name string) bool { return !work.IsTag(name) })
}

func (w *Workspace) listBookmarks(ctx context.Context, wanted func(string) bool) ([]Bookmark, error) {
	return work.View(ctx, w.space, func(k *work.Attempt) ([]Bookmark, error) {
		names, err := k.AllBookmarks()
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !wanted(name) })
		list := make([]Bookmark, len(names))
		for i, name := range names {
			if list[i], err = describeBookmark(k, name); err != nil {
				return nil, err
			}
		}
		return list, nil
	})
}

func describeBookmark(k *work.Attempt, name string) (Bookmark, error) {
	return describeState(k, Bookmark{Name: name, Current: name == k.Record.Bookmark}, k.Bookmarks[name].After.State)
}

func describeState(k *work.Attempt, b Bookmark, state history.StateID) (Bookmark, error) {
	members, err := k.Members(state)
	if err != nil {
		return b, err
	}
	b.Changes = int(members.Count())
	for place, err := range k.Log(state) {
		if err != nil {
			return b, err
		}
		header, err := k.Header(place.Number)
		b.Latest = changeID(header.ID)
		return b, err
	}
	return b, nil
}

// CreateBookmarkOptions say where a new bookmark starts.
type CreateBookmarkOptions struct {
	// At is a bookmark, or a revset whose last change ends the new bookmark's
	// log. The default is the current bookmark.
	At string
}

// CreateBookmark makes a bookmark. The workspace stays on its own.
func (w *Workspace) CreateBookmark(ctx context.Context, name string, options CreateBookmarkOptions) (Bookmark, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (b Bookmark, err error) {
		target := oplog.Target{State: k.Current().State}
		if options.At != "" {
			if target.State, _, err = selection.StateAt(k, options.At); err != nil {
				return b, err
			}
		}
		if err := createBookmark(k, name, target); err != nil {
			return b, err
		}
		if b, err = describeBookmark(k, name); err != nil {
			return b, err
		}
		return b, k.CommitOp("create bookmark " + name)
	})
}

// createBookmark refuses a name that would hide a remote's bookmark.
func createBookmark(k *work.Attempt, name string, target oplog.Target) error {
	if remote, err := tracking.TargetNamed(k, name); err != nil {
		return err
	} else if remote != nil {
		return errkind.New(ErrExists, "%q is a remote's bookmark: `oxy switch` makes one here from it", name)
	}
	return k.CreateBookmark(name, target)
}

// DeleteBookmarkOptions adjust [Workspace.DeleteBookmark]. There are none yet.
type DeleteBookmarkOptions struct{}

// DeleteBookmark deletes a bookmark that no workspace is on. Its changes stay stored, and undo brings it back.
func (w *Workspace) DeleteBookmark(ctx context.Context, name string, _ DeleteBookmarkOptions) error {
	_, err := work.Update(ctx, w.space, func(k *work.Attempt) (struct{}, error) {
		if _, err := deleteBookmark(k, name); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, k.CommitOp("delete bookmark " + name)
	})
	return err
}

func deleteBookmark(k *work.Attempt, name string) (oplog.Target, error) {
	target, err := k.Bookmark(name)
	if err == nil {
		err = k.MayPoint(name)
	}
	if err != nil {
		return target, err
	}
	if name == k.Meta.Trunk {
		return target, errkind.New(ErrRefused, "%q is the repository's first bookmark, and cannot be deleted or renamed", name)
	}
	if err := k.KeepsLanded(name, target, [16]byte{}); err != nil {
		return target, err
	}
	k.SetBookmark(name, nil)
	return target, nil
}

// RenameBookmarkOptions adjust [Workspace.RenameBookmark]. There are none yet.
type RenameBookmarkOptions struct{}

// RenameBookmark gives a bookmark another name. No other workspace may be on it.
func (w *Workspace) RenameBookmark(ctx context.Context, name, newName string, _ RenameBookmarkOptions) error {
	_, err := work.Update(ctx, w.space, func(k *work.Attempt) (struct{}, error) {
		if name == newName {
			return struct{}{}, errkind.New(ErrExists, "bookmark %q already has that name", name)
		}
		target, err := deleteBookmark(k, name)
		if err != nil {
			return struct{}{}, err
		}
		// Signed moves name their bookmark, so they stay behind.
		if err := createBookmark(k, newName, oplog.Target{State: target.State}); err != nil {
			return struct{}{}, err
		}
		if k.Record.Bookmark == name {
			k.Record.Bookmark = newName
		}
		return struct{}{}, k.CommitOp("rename bookmark " + name + " to " + newName)
	})
	return err
}

// A SwitchResult says where a workspace now stands.
type SwitchResult struct {
	// Bookmark is the current one.
	Bookmark string `json:"bookmark"`
	// Conflicts are all that it has.
	Conflicts []Conflict `json:"conflicts"`
	// Unmerged is as in [MergeResult].
	Unmerged []Path `json:"unmerged"`
}

// SwitchOptions adjust [Workspace.Switch]. There are none yet.
type SwitchOptions struct{}

// Switch puts the workspace on another bookmark, and carries uncommitted edits along.
// A bookmark that only a remote has is made here first. In a git checkout, git switches too.
func (w *Workspace) Switch(ctx context.Context, bookmark string, _ SwitchOptions) (SwitchResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (SwitchResult, error) {
		result := SwitchResult{Bookmark: bookmark, Unmerged: []Path{}}
		bookmark, err := gitbridge.BookmarkOf(k, bookmark)
		if err == nil {
			err = gitbridge.AbsorbBranch(k, bookmark, true)
		}
		if err != nil {
			return result, err
		}
		bookmark, err = tracking.Track(k, bookmark)
		if result.Bookmark = bookmark; err != nil {
			return result, err
		}
		target, err := k.Bookmark(bookmark)
		if err == nil {
			result.Conflicts, err = conflictsAt(k, target.State)
		}
		if err != nil || bookmark == k.Record.Bookmark {
			return result, err
		}
		if err := k.MayPoint(bookmark); err != nil {
			return result, err
		}
		if err := k.PlanCheckout(target.State, nil, checkout.Careful); err != nil {
			return result, err
		}
		k.Record.Bookmark, result.Unmerged = bookmark, unmergedPaths(k)
		return result, k.CommitOp("switch to " + bookmark)
	})
}

func (w *Workspace) listRemoteBookmarks(ctx context.Context) ([]Bookmark, error) {
	return work.Query(ctx, w.space, func(k *work.Attempt) ([]Bookmark, error) {
		heads, err := tracking.Heads(k)
		heads = slices.DeleteFunc(heads, func(h tracking.Head) bool { return work.IsTag(h.Name) })
		list := make([]Bookmark, len(heads))
		for i := 0; i < len(heads) && err == nil; i++ {
			list[i], err = describeState(k, Bookmark{Name: heads[i].Name + "@" + heads[i].Remote}, heads[i].State)
		}
		return list, err
	})
}

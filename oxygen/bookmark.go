package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Bookmark is a named, ordered log of changes.
type Bookmark struct {
	// Name is NAME@REMOTE for a remote's.
	Name string `json:"name"`
	// Current says that this workspace is on it.
	Current bool `json:"current"`
	// Changes counts its changes, and Latest is the last to arrive.
	Changes int      `json:"changes"`
	Latest  ChangeID `json:"latest"`
}

// allBookmarks loads every bookmark, and returns their names in order.
func (k *work) allBookmarks() (names []string, err error) {
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Bookmarks, nil, func(name string, target *oplog.Target) {
			if k.bookmarks[name] == nil {
				k.bookmarks[name] = &oplog.BookmarkEffect{Name: name, Before: target, After: target}
			}
			if k.bookmarks[name].After != nil {
				names = append(names, name)
			}
		})
	})
	return names, err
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
	return w.listBookmarks(ctx, func(name string) bool { return !isTag(name) })
}

func (w *Workspace) listBookmarks(ctx context.Context, wanted func(string) bool) ([]Bookmark, error) {
	return view(ctx, w, func(k *work) ([]Bookmark, error) {
		names, err := k.allBookmarks()
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !wanted(name) })
		list := make([]Bookmark, len(names))
		for i, name := range names {
			if list[i], err = k.describeBookmark(name); err != nil {
				return nil, err
			}
		}
		return list, nil
	})
}

func (k *work) describeBookmark(name string) (Bookmark, error) {
	return k.describeState(Bookmark{Name: name, Current: name == k.record.Bookmark}, k.bookmarks[name].After.State)
}

func (k *work) describeState(b Bookmark, state history.StateID) (Bookmark, error) {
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
	return update(ctx, w, func(k *work) (b Bookmark, err error) {
		target := oplog.Target{State: k.current().State}
		if options.At != "" {
			if target.State, _, err = k.stateAt(options.At); err != nil {
				return b, err
			}
		}
		if err := k.createBookmark(name, target); err != nil {
			return b, err
		}
		if b, err = k.describeBookmark(name); err != nil {
			return b, err
		}
		return b, k.commit("create bookmark " + name)
	})
}

func (k *work) createBookmark(name string, target oplog.Target) error {
	if err := policy.CheckBookmark(name); err != nil {
		return withKind(ErrInvalid, err)
	}
	if err := k.mayPoint(name); err != nil {
		return err
	}
	if existing, err := k.loadBookmark(k, name); err != nil {
		return err
	} else if existing != nil {
		return errorf(ErrExists, "bookmark %q already exists: switch to it, or choose another name", name)
	}
	k.setBookmark(name, &target)
	return nil
}

// DeleteBookmarkOptions adjust [Workspace.DeleteBookmark]. There are none yet.
type DeleteBookmarkOptions struct{}

// DeleteBookmark deletes a bookmark that no workspace is on. Its changes stay stored, and undo brings it back.
func (w *Workspace) DeleteBookmark(ctx context.Context, name string, _ DeleteBookmarkOptions) error {
	_, err := update(ctx, w, func(k *work) (struct{}, error) {
		if _, err := k.deleteBookmark(name); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, k.commit("delete bookmark " + name)
	})
	return err
}

func (k *work) deleteBookmark(name string) (oplog.Target, error) {
	target, err := k.bookmark(name)
	if err == nil {
		err = k.mayPoint(name)
	}
	if err != nil {
		return target, err
	}
	if name == k.meta.Trunk {
		return target, errorf(ErrRefused, "%q is the repository's first bookmark, and cannot be deleted or renamed", name)
	}
	if err := k.keepsLanded(name, target, [16]byte{}); err != nil {
		return target, err
	}
	k.setBookmark(name, nil)
	return target, nil
}

// RenameBookmark gives a bookmark another name. No other workspace may be on it.
func (w *Workspace) RenameBookmark(ctx context.Context, name, newName string) error {
	_, err := update(ctx, w, func(k *work) (struct{}, error) {
		if name == newName {
			return struct{}{}, errorf(ErrExists, "bookmark %q already has that name", name)
		}
		target, err := k.deleteBookmark(name)
		if err != nil {
			return struct{}{}, err
		}
		// Signed moves name their bookmark, so they stay behind.
		if err := k.createBookmark(newName, oplog.Target{State: target.State}); err != nil {
			return struct{}{}, err
		}
		if k.record.Bookmark == name {
			k.record.Bookmark = newName
		}
		return struct{}{}, k.commit("rename bookmark " + name + " to " + newName)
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
	return update(ctx, w, func(k *work) (SwitchResult, error) {
		result := SwitchResult{Bookmark: bookmark, Unmerged: []Path{}}
		bookmark, err := k.bookmarkOf(bookmark)
		if err == nil {
			err = k.absorbBranch(bookmark, true)
		}
		if err != nil {
			return result, err
		}
		bookmark, err = k.track(bookmark)
		if result.Bookmark = bookmark; err != nil {
			return result, err
		}
		target, err := k.bookmark(bookmark)
		if err == nil {
			result.Conflicts, err = k.conflicts(target.State)
		}
		if err != nil || bookmark == k.record.Bookmark {
			return result, err
		}
		if err := k.mayPoint(bookmark); err != nil {
			return result, err
		}
		if err := k.planCheckout(target.State, nil, checkout.Careful); err != nil {
			return result, err
		}
		k.record.Bookmark, result.Unmerged = bookmark, k.unmerged()
		return result, k.commit("switch to " + bookmark)
	})
}

func (w *Workspace) listRemoteBookmarks(ctx context.Context) ([]Bookmark, error) {
	return query(ctx, w, func(k *work) ([]Bookmark, error) {
		heads, err := k.remoteHeads()
		heads = slices.DeleteFunc(heads, func(h remoteHead) bool { return isTag(h.name) })
		list := make([]Bookmark, len(heads))
		for i := 0; i < len(heads) && err == nil; i++ {
			list[i], err = k.describeState(Bookmark{Name: heads[i].name + "@" + heads[i].remote}, heads[i].State)
		}
		return list, err
	})
}

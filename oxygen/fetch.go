package oxygen

import (
	"context"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/revset"
)

// FetchOptions say where to fetch from.
type FetchOptions struct {
	// Remote is as in [PushOptions].
	Remote string
}

// A FetchResult says what a fetch brought.
type FetchResult struct {
	RemoteReport
	// Moved lists, as NAME@REMOTE, the bookmarks and tags that were made, moved or deleted.
	Moved []string `json:"moved"`
}

// Fetch verifies and stores all that is new in a remote. Its bookmarks are then
// NAME@REMOTE; its identities, policy and tags apply here. Fetching moves no
// bookmark, writes no file and is no operation, so undo does not take it back.
func (w *Workspace) Fetch(ctx context.Context, options FetchOptions) (FetchResult, error) {
	return withLedger(ctx, w, options.Remote, (*ledger).fetch)
}

func (l *ledger) fetch() (result FetchResult, err error) {
	heads := func(k *work) ([]remoteHead, error) { return k.headsIn(l.remote.Ledger) }
	before, err := query(l.ctx, l.ws.core.anonymous(), heads)
	if err == nil {
		err = l.replay()
	}
	if result = (FetchResult{RemoteReport: l.report, Moved: []string{}}); err != nil || l.report.Events == 0 {
		return result, err
	}
	known := map[identity.ID]bool{}
	for _, h := range before {
		known[h.Move] = true
	}
	after, err := query(l.ctx, l.ws.core.anonymous(), heads)
	for _, h := range after {
		if !known[h.Move] {
			result.Moved = append(result.Moved, h.name+"@"+l.remote.Name)
		}
	}
	return result, err
}

// A PullResult says what a pull fetched, and what it merged.
type PullResult struct {
	FetchResult
	MergeResult
}

// PullOptions say where to pull from.
type PullOptions struct {
	// Remote is as in [PushOptions].
	Remote string
}

// Pull fetches, and then merges the remote's bookmark of the same name into the
// current one. Conflicts become part of the result. Undo reverses the merge.
func (w *Workspace) Pull(ctx context.Context, options PullOptions) (PullResult, error) {
	return withLedger(ctx, w, options.Remote, func(l *ledger) (result PullResult, err error) {
		if result.FetchResult, err = l.fetch(); err == nil {
			result.MergeResult, err = update(ctx, w, l.merge)
		}
		result.RemoteReport = l.report
		return result, err
	})
}

func (l *ledger) merge(k *work) (result MergeResult, err error) {
	name, own := k.record.Bookmark, k.current()
	head, err := headIn(k, l.remote.Ledger, name)
	if err != nil {
		return result, err
	}
	base, _, err := k.unpushed(l.remote.Ledger, own.Move)
	if err != nil {
		return result, err
	}
	absent := head.State == history.StateID{}
	if absent {
		l.notice("%s has no bookmark %q: `oxy push` makes it", l.remote.Name, name)
	}
	// What was folded or taken away here since then must not come back.
	if absent || base == head.Move {
		return k.describeMove(own.State, own.State)
	}
	if err := k.mayPoint(name); err != nil {
		return result, err
	}
	if head.State, err = k.mergeRemote(name, own.State, head.State, l.remote.Name); err != nil {
		return result, err
	}
	if result, err = k.describeMove(own.State, head.State); err != nil {
		return result, err
	}
	// Moves that were not pushed are left behind, and the next push signs their work again.
	if err := k.advance(name, head); err != nil {
		return result, err
	}
	result.Unmerged = k.unmerged()
	return result, k.commit("pull " + name + "@" + l.remote.Name)
}

// A remoteHead is a bookmark or tag in a ledger. One that was deleted has the empty state.
type remoteHead struct {
	name, remote string
	oplog.Target
}

func (h remoteHead) ref() revset.Ref {
	return revset.Ref{Kind: revset.RemoteBookmark, Name: h.name, Remote: h.remote}
}

func (k *work) headsIn(l trust.Ledger) (heads []remoteHead, err error) {
	prefix := l.Key(bookmarkTable, nil)
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Objects, prefix, func(key string, target *oplog.Target) {
			heads = append(heads, remoteHead{name: key[len(prefix):], Target: *target})
		})
	})
	return heads, err
}

// remoteHeads lists the bookmarks and tags that each remote had at the last fetch or push.
func (k *work) remoteHeads() (all []remoteHead, err error) {
	remotes, err := k.remotes()
	for _, r := range remotes {
		heads, err := k.headsIn(r.Ledger)
		if err != nil {
			return nil, err
		}
		for _, h := range heads {
			if h.remote = r.Name; h.State != (history.StateID{}) {
				all = append(all, h)
			}
		}
	}
	return all, err
}

// remoteTarget returns where a remote's bookmark stands, or nil.
func (k *work) remoteTarget(name, remote string) (*oplog.Target, error) {
	var r remoteRecord
	if found, err := history.Load(k, store.Objects, remoteKey(remote), &r); !found {
		return nil, err
	}
	head, err := headIn(k, r.Ledger, name)
	if head.State == (history.StateID{}) {
		return nil, err
	}
	return &head, nil
}

// cutRemote splits NAME@REMOTE.
func cutRemote(text string) (name, remote string) {
	if i := strings.LastIndexByte(text, '@'); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, ""
}

// track makes the bookmark that NAME@REMOTE, or a NAME that only remotes have, stands for. It returns the name here.
func (k *work) track(text string) (string, error) {
	if own, err := k.loadBookmark(k, text); own != nil || err != nil {
		return text, err
	}
	heads, err := k.remoteHeads()
	heads = slices.DeleteFunc(heads, func(h remoteHead) bool { return h.name != text && h.name+"@"+h.remote != text })
	switch {
	case len(heads) == 0 || err != nil:
		return text, err
	case len(heads) > 1:
		return text, errorf(ErrInvalid, "several remotes have %q: name one, as in %s", text, heads[0].ref())
	}
	h := heads[0]
	own, err := k.loadBookmark(k, h.name)
	if own == nil && err == nil {
		return h.name, k.createBookmark(h.name, h.Target)
	} else if err != nil {
		return text, err
	}
	if same, err := k.sameChanges(own.State, h.State); same || err != nil {
		return h.name, err
	}
	return text, errorf(ErrExists, "bookmark %q is here already, and differs from %s: switch to it, and then `oxy pull`", h.name, text)
}

// addRemotes keeps all that a ledger has ever brought, since its next event may build on any of it.
func (r *roots) addRemotes(tx *store.Tx) error {
	remotes, err := loadRemotes(tx)
	for _, remote := range remotes {
		moves, err := trust.IDsUnder(tx, remote.Ledger.Key(moveTable, nil))
		for _, id := range moves {
			r.moves[id] = true
		}
		if err != nil {
			return err
		}
		// The chunks of a large file may not be those that it is kept in here.
		blobs, err := trust.IDsUnder(tx, remote.Ledger.Key(blobTable, nil))
		for _, id := range blobs {
			r.blobs[content.ID(id)] = true
		}
		held := remote.Ledger.Key(heldTable, nil)
		if err == nil {
			err = tx.Keys(store.Objects, held, nil, func(key []byte) error {
				var state history.StateID
				copy(state[:], key[len(held):])
				r.states = append(r.states, state)
				return nil
			})
		}
		if err == nil {
			err = history.Scan(tx, store.Objects, remote.Ledger.Key(bookmarkTable, nil), func(_ string, head *oplog.Target) { r.live = append(r.live, head.State) })
		}
		if err != nil {
			return err
		}
		r.remotes = append(r.remotes, *remote)
	}
	return err
}

// checkRemotes gives history.ErrStale if an event has been stored since the roots were collected. That writes no operation.
func (r *roots) checkRemotes(tx *store.Tx) error {
	now, err := loadRemotes(tx)
	if err == nil && !slices.EqualFunc(now, r.remotes, func(a *remoteRecord, b remoteRecord) bool { return *a == b }) {
		err = history.ErrStale
	}
	return err
}

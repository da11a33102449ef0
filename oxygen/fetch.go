package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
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
	return replica.With(ctx, w.space, options.Remote, fetchFrom)
}

func fetchFrom(l *replica.Ledger) (result FetchResult, err error) {
	heads := func(k *work.Attempt) ([]tracking.Head, error) { return tracking.HeadsIn(k, l.Remote.Ledger) }
	before, err := work.Query(l.Ctx, l.Space.Repo.Anonymous(), heads)
	if err == nil {
		err = l.Replay()
	}
	if result = (FetchResult{RemoteReport: remoteReport(l.Report), Moved: []string{}}); err != nil || l.Report.Events == 0 {
		return result, err
	}
	known := map[identity.ID]bool{}
	for _, h := range before {
		known[h.Move] = true
	}
	after, err := work.Query(l.Ctx, l.Space.Repo.Anonymous(), heads)
	for _, h := range after {
		if !known[h.Move] {
			result.Moved = append(result.Moved, h.Name+"@"+l.Remote.Name)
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
	return replica.With(ctx, w.space, options.Remote, func(l *replica.Ledger) (result PullResult, err error) {
		if result.FetchResult, err = fetchFrom(l); err == nil {
			result.MergeResult, err = work.Update(ctx, w.space, func(k *work.Attempt) (MergeResult, error) { return mergeFetched(l, k) })
		}
		result.RemoteReport = remoteReport(l.Report)
		return result, err
	})
}

func mergeFetched(l *replica.Ledger, k *work.Attempt) (result MergeResult, err error) {
	name, own := k.Record.Bookmark, k.Current()
	head, err := tracking.HeadIn(k, l.Remote.Ledger, name)
	if err != nil {
		return result, err
	}
	base, _, err := tracking.Unpushed(k, l.Remote.Ledger, own.Move)
	if err != nil {
		return result, err
	}
	absent := head.State == history.StateID{}
	if absent {
		l.Notice("%s has no bookmark %q: `oxy push` makes it", l.Remote.Name, name)
	}
	// What was folded or taken away here since then must not come back.
	if absent || base == head.Move {
		return describeMove(k, own.State, own.State)
	}
	if err := k.MayPoint(name); err != nil {
		return result, err
	}
	if head.State, err = merge.WithRemote(k, name, own.State, head, l.Remote.Name); err != nil {
		return result, err
	}
	if result, err = describeMove(k, own.State, head.State); err != nil {
		return result, err
	}
	// Moves that were not pushed are left behind, and the next push signs their work again.
	if err := k.Advance(name, head); err != nil {
		return result, err
	}
	result.Unmerged = unmergedPaths(k)
	return result, k.CommitOp("pull " + name + "@" + l.Remote.Name)
}

package selection

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/revset"
)

// A graphView is the repository as revsets see it, now or after an earlier operation.
type graphView struct {
	*work.Attempt
	*columns
	here string // the current bookmark
	head oplog.Number
	// past holds the bookmarks that stood elsewhere then. A nil one did not exist.
	past map[string]*oplog.Target
}

var _ revset.History = (*graphView)(nil)

func (v *graphView) names() ([]string, error) {
	names, err := v.AllBookmarks()
	names = lists.Set(slices.AppendSeq(names, maps.Keys(v.past)))
	return slices.DeleteFunc(names, func(name string) bool {
		target, moved := v.past[name]
		return moved && target == nil
	}), err
}

func (v *graphView) Visible(context.Context) (*bitset.BitSet, error) {
	names, err := v.names()
	heads, remoteErr := tracking.Heads(v.Attempt)
	if err = cmp.Or(err, remoteErr); err != nil {
		return nil, err
	}
	states := lists.Map(heads, func(head tracking.Head) history.StateID { return head.State })
	for _, name := range names {
		target, moved := v.past[name]
		if !moved {
			target = v.Bookmarks[name].After
		}
		states = append(states, target.State)
	}
	return v.MembersOfAny(states)
}

func (v *graphView) Refs(context.Context) ([]revset.Ref, error) {
	names, err := v.names()
	heads, remoteErr := tracking.Heads(v.Attempt)
	remote := lists.Map(slices.DeleteFunc(heads, func(h tracking.Head) bool { return work.IsTag(h.Name) }), tracking.Head.Ref)
	return append(lists.Map(names, func(name string) revset.Ref {
		if tag, ok := strings.CutPrefix(name, policy.TagPrefix); ok {
			return revset.Ref{Kind: revset.Tag, Name: tag}
		}
		return revset.Ref{Name: name}
	}), remote...), cmp.Or(err, remoteErr)
}

func (v *graphView) Resolve(_ context.Context, ref revset.Ref) (*bitset.BitSet, error) {
	switch ref.Kind {
	case revset.Current:
		ref = revset.Ref{Name: v.here}
	case revset.RemoteBookmark:
		target, err := tracking.Target(v.Attempt, ref.Name, ref.Remote)
		if target == nil {
			return nil, cmp.Or(err, revset.ErrNotFound)
		}
		return v.Members(target.State)
	case revset.Tag:
		ref = revset.Ref{Name: policy.TagPrefix + ref.Name}
	case revset.Agent:
		rec, err := work.LoadRecord(v, ref.Name)
		if rec == nil || !rec.IsAgent() || rec.Name != ref.Name {
			return nil, cmp.Or(err, revset.ErrNotFound)
		}
		ref = revset.Ref{Name: rec.Bookmark}
	}
	target, err := v.target(ref.Name)
	if target == nil {
		return nil, cmp.Or(err, revset.ErrNotFound)
	}
	return v.Members(target.State)
}

func (v *graphView) target(bookmark string) (*oplog.Target, error) {
	if target, moved := v.past[bookmark]; moved {
		return target, nil
	}
	return v.LoadBookmark(v, bookmark)
}

func (v *graphView) Find(_ context.Context, prefix string) ([]uint32, error) {
	// Anything shorter is more likely a slip, such as git's main~1.
	const shortest = 4
	if len(prefix) < shortest {
		return nil, nil
	}
	ids, err := v.History.Find(prefix)
	numbers := make([]uint32, len(ids))
	for i, id := range ids {
		n, err := v.Number(id)
		if err != nil {
			return nil, err
		}
		numbers[i] = uint32(n)
	}
	return numbers, err
}

func (v *graphView) Graph(context.Context) (func(uint32) []uint32, error) {
	graph, err := v.graph()
	return graph.Deps, err
}

func (v *graphView) FoldSources(_ context.Context, changes *bitset.BitSet) (*bitset.BitSet, error) {
	folds, err := v.Folds()
	sources := &bitset.BitSet{}
	for _, f := range folds {
		if changes.Test(uint(f.Number)) {
			for _, n := range f.Sources {
				sources.Set(uint(n))
			}
		}
	}
	return sources, err
}

// At takes back, in memory, what every workspace has done since an operation of this one.
func (v *graphView) At(_ context.Context, at revset.Operation) (revset.View, error) {
	op, err := v.Operation(v.head)
	if at.ID != "" {
		op, _, err = oplog.Since(v.Operation, v.Record.Head, at.ID)
	}
	for ; at.Back > 0 && op != nil && err == nil; at.Back-- {
		if op.Parent == 0 {
			return nil, revset.ErrNotFound
		}
		op, err = v.Operation(op.Parent)
	}
	if errors.Is(err, oplog.ErrUnknown) || op == nil && err == nil {
		return nil, revset.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	then := &graphView{Attempt: v.Attempt, columns: v.columns, here: v.Record.Bookmark, head: op.Number, past: map[string]*oplog.Target{}}
	if op.After.Bookmark != "" {
		then.here = op.After.Bookmark
	}
	return then, v.EachOperation(op.Number+1, func(later *oplog.Operation) {
		for _, effect := range later.Bookmarks {
			if _, seen := then.past[effect.Name]; !seen {
				then.past[effect.Name] = effect.Before
			}
		}
	})
}

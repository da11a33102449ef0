package oxygen

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/revset"
)

// choose evaluates a revset.
func (k *work) choose(text string) (*bitset.BitSet, error) {
	c := k.ws.core
	options := revset.Options{Dir: k.ws.subdir, Now: c.clock()}
	expression, err := revset.Parse(text)
	if err == nil && c.aliases != nil {
		options.Aliases, err = c.aliases()
	}
	var set *bitset.BitSet
	if err == nil {
		set, err = expression.Evaluate(k.ctx, &graphView{work: k, here: k.record.Bookmark, head: k.record.Head, columns: newColumns(k.History)}, options)
	}
	if _, mistake := errors.AsType[*revset.Error](err); mistake {
		kind := ErrInvalid
		if errors.Is(err, revset.ErrNotFound) {
			kind = ErrNotFound
		}
		err = withKind(kind, err)
	}
	return set, err
}

func (k *work) chooseOne(text string) (*history.Change, error) {
	set, err := k.choose(text)
	if err != nil {
		return nil, err
	}
	if n := set.Count(); n != 1 {
		return nil, errorf(ErrInvalid, "%q selects %d changes, and one is needed: give an ID, or latest(%s)", text, n, text)
	}
	return k.Change(history.NumbersIn(set)[0])
}

// holders returns the bookmarks that have all of a set: the current one alone, if it does.
func (k *work) holders(set *bitset.BitSet) (holders []string, err error) {
	holds := func(name string) (bool, error) {
		members, err := k.Members(k.bookmarks[name].After.State)
		return err == nil && members.IsSuperSet(set), err
	}
	if ok, err := holds(k.record.Bookmark); ok || err != nil {
		return []string{k.record.Bookmark}, err
	}
	names, err := k.allBookmarks()
	for _, name := range names {
		if ok, err := holds(name); err != nil {
			return nil, err
		} else if ok {
			holders = append(holders, name)
		}
	}
	return holders, err
}

// logWith returns a state that has all of a set, which is not empty: a
// bookmark's, or else the one where the last of them was made.
func (k *work) logWith(set *bitset.BitSet) (state history.StateID, err error) {
	holders, err := k.holders(set)
	if err != nil {
		return state, err
	}
	if len(holders) > 0 {
		return k.bookmarks[holders[0]].After.State, nil
	}
	return k.birthplace(history.NumbersIn(set))
}

// birthplace returns the state in which the last of some changes was made, with the others added.
func (k *work) birthplace(numbers []history.Number) (state history.StateID, err error) {
	last, err := k.Header(slices.Max(numbers))
	if err != nil {
		return state, err
	}
	return k.withClosure(last.Birth, numbers)
}

// withClosure adds changes, and what they depend on, to a state.
func (k *work) withClosure(state history.StateID, numbers []history.Number) (history.StateID, error) {
	have, err := k.Members(state)
	if err != nil {
		return state, err
	}
	closure, _, err := k.Closure(numbers, have)
	if err != nil {
		return state, err
	}
	return k.Include(state, closure)
}

// A graphView is the repository as revsets see it, now or after an earlier operation.
type graphView struct {
	*work
	*columns
	here string // the current bookmark
	head oplog.Number
	// past holds the bookmarks that stood elsewhere then. A nil one did not exist.
	past map[string]*oplog.Target
}

var _ revset.History = (*graphView)(nil)

func (v *graphView) names() ([]string, error) {
	names, err := v.allBookmarks()
	names = sortedSet(slices.AppendSeq(names, maps.Keys(v.past)))
	return slices.DeleteFunc(names, func(name string) bool {
		target, moved := v.past[name]
		return moved && target == nil
	}), err
}

func (v *graphView) Visible(context.Context) (*bitset.BitSet, error) {
	names, err := v.names()
	heads, remoteErr := v.remoteHeads()
	if err = cmp.Or(err, remoteErr); err != nil {
		return nil, err
	}
	states := convert(heads, func(head remoteHead) history.StateID { return head.State })
	for _, name := range names {
		target, moved := v.past[name]
		if !moved {
			target = v.bookmarks[name].After
		}
		states = append(states, target.State)
	}
	return v.MembersOfAny(states)
}

func (v *graphView) Refs(context.Context) ([]revset.Ref, error) {
	names, err := v.names()
	heads, remoteErr := v.remoteHeads()
	remote := convert(slices.DeleteFunc(heads, func(h remoteHead) bool { return isTag(h.name) }), remoteHead.ref)
	return append(convert(names, func(name string) revset.Ref {
		if tag, ok := strings.CutPrefix(name, policy.TagPrefix); ok {
			return revset.Ref{Kind: revset.Tag, Name: tag}
		}
		return revset.Ref{Name: name}
	}), remote...), cmp.Or(err, remoteErr)
}

func (v *graphView) Resolve(_ context.Context, ref revset.Ref) (_ *bitset.BitSet, err error) {
	switch ref.Kind {
	case revset.Current:
		ref = revset.Ref{Name: v.here}
	case revset.RemoteBookmark:
		target, err := v.remoteTarget(ref.Name, ref.Remote)
		if target == nil {
			return nil, cmp.Or(err, revset.ErrNotFound)
		}
		return v.Members(target.State)
	case revset.Tag:
		ref = revset.Ref{Name: policy.TagPrefix + ref.Name}
	}
	target, moved := v.past[ref.Name]
	if !moved && ref.Kind == revset.Bookmark {
		if target, err = v.loadBookmark(v, ref.Name); err != nil {
			return nil, err
		}
	}
	if target == nil || ref.Kind != revset.Bookmark {
		return nil, revset.ErrNotFound
	}
	return v.Members(target.State)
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
	op, err := v.operation(v.head)
	if at.ID != "" {
		op, _, err = oplog.Since(v.operation, v.record.Head, at.ID)
	}
	for ; at.Back > 0 && op != nil && err == nil; at.Back-- {
		if op.Parent == 0 {
			return nil, revset.ErrNotFound
		}
		op, err = v.operation(op.Parent)
	}
	if errors.Is(err, oplog.ErrUnknown) || op == nil && err == nil {
		return nil, revset.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	then := &graphView{work: v.work, columns: v.columns, here: v.record.Bookmark, head: op.Number, past: map[string]*oplog.Target{}}
	if op.After.Bookmark != "" {
		then.here = op.After.Bookmark
	}
	return then, v.eachOperation(op.Number+1, func(later *oplog.Operation) {
		for _, effect := range later.Bookmarks {
			if _, seen := then.past[effect.Name]; !seen {
				then.past[effect.Name] = effect.Before
			}
		}
	})
}

package selection

import (
	"errors"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/revset"
)

// Choose evaluates a revset.
func Choose(k *work.Attempt, text string) (*bitset.BitSet, error) {
	c := k.Space.Repo
	options := revset.Options{Dir: k.Space.Subdir, Now: c.Clock()}
	expression, err := revset.Parse(text)
	if err == nil && c.Aliases != nil {
		options.Aliases, err = c.Aliases()
	}
	var set *bitset.BitSet
	if err == nil {
		set, err = expression.Evaluate(k.Ctx, &graphView{Attempt: k, here: k.Record.Bookmark, head: k.Record.Head, columns: newColumns(k.History)}, options)
	}
	if _, mistake := errors.AsType[*revset.Error](err); mistake {
		kind := errkind.Invalid
		if errors.Is(err, revset.ErrNotFound) {
			kind = errkind.NotFound
		}
		err = errkind.With(kind, err)
	}
	return set, err
}

// ChooseOptional is [Choose] for a revset that may be left out. The set is then nil.
func ChooseOptional(k *work.Attempt, text string) (*bitset.BitSet, error) {
	if text == "" {
		return nil, nil
	}
	return Choose(k, text)
}

// ChooseOne evaluates a revset that must select one change.
func ChooseOne(k *work.Attempt, text string) (*history.Change, error) {
	set, err := Choose(k, text)
	if err != nil {
		return nil, err
	}
	if n := set.Count(); n != 1 {
		return nil, errkind.New(errkind.Invalid, "%q selects %d changes, and one is needed: give an ID, or latest(%s)", text, n, text)
	}
	return k.Change(history.NumbersIn(set)[0])
}

// Holders returns the bookmarks that have all of a set: the current one alone, if it does.
func Holders(k *work.Attempt, set *bitset.BitSet) (holders []string, err error) {
	holds := func(name string) (bool, error) {
		members, err := k.Members(k.Bookmarks[name].After.State)
		return err == nil && members.IsSuperSet(set), err
	}
	if ok, err := holds(k.Record.Bookmark); ok || err != nil {
		return []string{k.Record.Bookmark}, err
	}
	names, err := k.AllBookmarks()
	for _, name := range names {
		if ok, err := holds(name); err != nil {
			return nil, err
		} else if ok {
			holders = append(holders, name)
		}
	}
	return holders, err
}

// LogWith returns a state that has all of a set, which is not empty: the
// current bookmark's, the smallest bookmark's, or else the one where the last of them was made.
func LogWith(k *work.Attempt, set *bitset.BitSet) (state history.StateID, err error) {
	holders, err := Holders(k, set)
	if err != nil {
		return state, err
	}
	if len(holders) == 0 {
		return Birthplace(k, history.NumbersIn(set))
	}
	// Whatever else the log has shows around the set, and may be a stranger's unlanded work.
	var fewest uint
	for i, name := range holders {
		members, err := k.Members(k.Bookmarks[name].After.State)
		if err != nil {
			return state, err
		}
		if i == 0 || members.Count() < fewest {
			state, fewest = k.Bookmarks[name].After.State, members.Count()
		}
	}
	return state, nil
}

// Birthplace returns the state in which the last of some changes was made, with the others added.
func Birthplace(k *work.Attempt, numbers []history.Number) (state history.StateID, err error) {
	last, err := k.Header(slices.Max(numbers))
	if err != nil {
		return state, err
	}
	return k.WithClosure(last.Birth, numbers)
}

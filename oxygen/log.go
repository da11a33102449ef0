package oxygen

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// LogOptions select changes.
type LogOptions struct {
	// Revset defaults to the current bookmark and, in a person's workspace, the
	// work that agents have not yet landed.
	Revset string
	// Changes, if there are any, takes the place of Revset. They are whole IDs, and are listed in this order.
	Changes []ChangeID
	// Paths keeps the changes that touch these files or directories. Files are followed through renames.
	Paths []string
	// Limit is the most changes to return, or 0 for all.
	Limit int
	// After starts the list behind that change: the next page, whatever has arrived since.
	// If the log no longer has that change, the list is empty.
	After ChangeID
	// Brief leaves out what a list of runs does not show: Deps, all but the first
	// line of a Message, and the Files of what no agent made. It is much quicker.
	Brief bool
}

// Log lists changes, the last to arrive first. [GroupChanges] folds the list for display.
func (w *Workspace) Log(ctx context.Context, options LogOptions) (_ []Change, err error) {
	if options.Paths, err = w.cleanPaths(options.Paths); err != nil {
		return nil, err
	}
	if err := (Page{Limit: options.Limit}).check(); err != nil {
		return nil, err
	}
	if options.Revset != "" && len(options.Changes) > 0 {
		return nil, errRevsetAndChanges()
	}
	return work.View(ctx, w.space, func(k *work.Attempt) ([]Change, error) {
		order, err := logOrder(k, options)
		if err != nil {
			return nil, err
		}
		l := logging{Attempt: k, LogOptions: options, list: []Change{}}
		if err = l.prepare(); err == nil {
			err = l.collect(order)
		}
		return l.list, err
	})
}

// logged is a change to list.
type logged struct {
	number    history.Number
	elsewhere bool
}

// logOrder yields the current bookmark's changes in the order of its log, with
// those from elsewhere between them by arrival.
func logOrder(k *work.Attempt, options LogOptions) (iter.Seq2[logged, error], error) {
	if len(options.Changes) > 0 {
		return givenOrder(k, options.Changes)
	}
	here, elsewhere, err := logSets(k, options.Revset)
	others := history.NumbersIn(elsewhere)
	return func(yield func(logged, error) bool) {
		flush := func(after history.Number) bool {
			for ; len(others) > 0 && others[len(others)-1] > after; others = others[:len(others)-1] {
				if !yield(logged{others[len(others)-1], true}, nil) {
					return false
				}
			}
			return true
		}
		left := -1
		if here != nil {
			left = int(here.Count())
		}
		for n, err := range k.Order(k.Current().State) {
			if left == 0 {
				break
			}
			if err == nil && here != nil && !here.Test(uint(n)) {
				continue
			}
			if left--; !flush(n) || !yield(logged{number: n}, err) {
				return
			}
		}
		flush(0)
	}, err
}

func givenOrder(k *work.Attempt, ids []ChangeID) (iter.Seq2[logged, error], error) {
	members, err := k.Members(k.Current().State)
	if err != nil {
		return nil, err
	}
	numbers, err := numbersOf(k, ids)
	return func(yield func(logged, error) bool) {
		for _, n := range numbers {
			if !yield(logged{n, !members.Test(uint(n))}, nil) {
				return
			}
		}
	}, err
}

// logSets divides the selection. A nil here is the whole current bookmark.
func logSets(k *work.Attempt, revset string) (here, elsewhere *bitset.BitSet, err error) {
	elsewhere = &bitset.BitSet{}
	if revset != "" {
		here, err = selection.Choose(k, revset)
	} else if !k.Record.IsAgent() {
		elsewhere, err = allUnlanded(k)
	}
	if err != nil || here == nil && elsewhere.None() {
		return nil, &bitset.BitSet{}, err
	}
	members, err := k.Members(k.Current().State)
	if err != nil {
		return nil, elsewhere, err
	}
	if here != nil {
		return here.Intersection(members), here.Difference(members), nil
	}
	return nil, elsewhere.Difference(members), nil
}

func allUnlanded(k *work.Attempt) (*bitset.BitSet, error) {
	records, err := k.Sessions()
	if err != nil {
		return nil, err
	}
	unlanded, err := unlandedChanges(k, records)
	set := &bitset.BitSet{}
	for _, numbers := range unlanded {
		for _, n := range numbers {
			set.Set(uint(n))
		}
	}
	return set, err
}

type logging struct {
	*work.Attempt
	LogOptions
	names *history.Namer
	// after is the number of After, until it has been passed.
	after history.Number
	// nodes are the files now at Paths, and ever all that the bookmark has had there.
	nodes, ever map[change.NodeID]bool
	// suspects, unless nil, holds each of the bookmark's changes that may touch Paths, and certain those that do.
	suspects, certain *bitset.BitSet
	list              []Change
}

func (l *logging) prepare() (err error) {
	if l.After != "" {
		if l.after, err = numberOf(l.Attempt, l.After); err != nil {
			return err
		}
	}
	if l.names, err = l.NewNamer(l.Current().State); err != nil || len(l.Paths) == 0 {
		return err
	}
	if l.nodes, err = l.names.Near.NodesUnder(l.Paths); err == nil {
		l.ever, err = l.names.Near.NodesEverUnder(l.Paths)
	}
	return err
}

// narrow finds the suspects in the files' own histories, so that no other change need be read.
func (l *logging) narrow() (err error) {
	former := maps.Clone(l.ever)
	maps.DeleteFunc(former, func(node change.NodeID, _ bool) bool { return l.nodes[node] })
	if l.certain, err = l.names.Touching(l.Ctx, l.nodes); err != nil {
		return err
	}
	if l.suspects, err = l.names.Touching(l.Ctx, former); err == nil {
		l.suspects.InPlaceUnion(l.certain)
	}
	return err
}

// collect lists changes a page at a time.
func (l *logging) collect(order iter.Seq2[logged, error]) error {
	const pageSize, fewFiles = 512, 4
	var page []logged
	seen := 0
	for entry, err := range order {
		if l.after != 0 && err == nil {
			if entry.number == l.after {
				l.after = 0
			}
			continue
		}
		// A limit may be met sooner than the history of a busy directory is read, which costs about a change for each file.
		if seen++; err == nil && len(l.Paths) > 0 && l.suspects == nil && (l.Limit == 0 || seen > pageSize+len(l.ever) || len(l.ever) < fewFiles) {
			err = l.narrow()
		}
		if err != nil {
			return err
		}
		if l.suspects != nil && !entry.elsewhere && !l.suspects.Test(uint(entry.number)) {
			continue
		}
		if page = append(page, entry); len(page) == pageSize || len(l.list)+len(page) == l.Limit {
			if err := l.add(page); err != nil || l.full() {
				return err
			}
			page = page[:0]
		}
	}
	return l.add(page)
}

func (l *logging) full() bool { return l.Limit > 0 && len(l.list) >= l.Limit }

func (l *logging) add(page []logged) error {
	described := make([]Change, len(page))
	err := parallel.For(l.Ctx, len(page), func(i int) (err error) {
		i = len(page) - 1 - i // a repository's first change is often its largest, and should not be left to the end
		described[i], err = l.entry(page[i])
		return err
	})
	for _, d := range described {
		if d.ID != "" && !l.full() {
			if len(l.list) == cap(l.list) { // append would grow a long list by a quarter at a time
				l.list = slices.Grow(l.list, max(len(l.list), len(page)))
			}
			l.list = append(l.list, d)
		}
	}
	return err
}

// entry describes a change. It is zero for one that does not touch Paths.
func (l *logging) entry(e logged) (d Change, err error) {
	open := len(l.Paths) > 0 && (l.certain == nil || !l.certain.Test(uint(e.number)))
	needsEdits := func(key identity.KeyID) bool {
		signer, _ := l.SignerOf(key) // attribute meets the same error
		return open || !l.Brief || signer.Kind == identity.KindAgent
	}
	c, err := l.Summary(e.number, needsEdits)
	if err != nil {
		return d, err
	}
	if open {
		if touches, err := l.touches(c, e.elsewhere); !touches {
			return d, err
		}
	}
	if d, err = attributeChange(l.Attempt, c); err != nil {
		return d, err
	}
	if d.Elsewhere, d.Files = e.elsewhere, []Path{}; l.Brief {
		// A copy lets go of the rest, which in a long history is most of what a log would hold.
		first, _, _ := strings.Cut(strings.TrimSpace(d.Message), "\n")
		d.Deps, d.Message = []ChangeID{}, strings.Clone(first)
	}
	if l.Brief && d.Agent == "" {
		return d, nil
	}
	if !needsEdits(c.Signer) { // its owner has recorded it again
		if c, err = l.Change(e.number); err != nil {
			return d, err
		}
	}
	d.Files, err = pathsOf(l.names, c)
	return d, err
}

func (l *logging) touches(c *history.Change, elsewhere bool) (bool, error) {
	if slices.ContainsFunc(c.Edits, func(e change.Edit) bool { return l.nodes[e.Node] }) {
		return true, nil
	}
	for i := range c.Edits {
		if e := &c.Edits[i]; elsewhere || l.ever[e.Node] {
			if path, err := l.names.Path(c, e); err != nil || selects(l.Paths, path) {
				return err == nil, err
			}
		}
	}
	return false, nil
}

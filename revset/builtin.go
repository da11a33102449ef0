package revset

import (
	"errors"
	"strings"

	"github.com/bits-and-blooms/bitset"
)

// builtins is a function so that nothing is built when a program starts.
func builtins() []builtin {
	return []builtin{
		{"all()", func(c *call) *plan { return c.all() }},
		{"none()", func(*call) *plan { return none() }},
		{"present(x)", planPresent},
		{"coalesce(x...)", planCoalesce},
		{"exactly(x, count)", planExactly},

		{"parents(x, [depth])", func(c *call) *plan { return c.walk(c.set(0), '-', c.graph.exactlyAt, c.number(1)) }},
		{"children(x, [depth])", func(c *call) *plan { return c.walk(c.set(0), '+', c.graph.exactlyAt, c.number(1)) }},
		{"ancestors(x, [depth])", planAncestors},
		{"descendants(x, [depth])", func(c *call) *plan { return c.walk(c.set(0), '+', c.graph.within, c.number(unlimited)) }},
		{"connected(x)", planConnected},
		{"heads(x)", func(c *call) *plan { return c.heads(c.set(0)) }},
		{"roots(x)", func(c *call) *plan { return transform(c.set(0), c.graph.roots) }},
		{"fork_point(x)", planForkPoint},

		{"bookmarks([name])", func(c *call) *plan { return planRefs(c, Bookmark) }},
		{"remote_bookmarks([name], [remote])", func(c *call) *plan { return planRefs(c, RemoteBookmark) }},
		{"tags([name])", func(c *call) *plan { return planRefs(c, Tag) }},

		{"signed_by(signer)", func(c *call) *plan { return c.filter(SignedBy{matcher(c, 0, signerPattern)}) }},
		{"agents([signer])", func(c *call) *plan { return c.filter(Agents{matcher(c, 0, signerPattern)}) }},
		{"author(text)", func(c *call) *plan { return c.filter(Author{matcher(c, 0, authorPattern)}) }},
		{"mine()", func(c *call) *plan { return c.filter(Mine{}) }},
		{"session(name)", func(c *call) *plan { return c.filter(Session{matcher(c, 0, namePattern)}) }},
		{"sealed()", func(c *call) *plan { return c.filter(Sealed{}) }},
		{"date(when)", func(c *call) *plan { return c.filter(Date{matcher(c, 0, c.opts.datePattern)}) }},
		{"description(text)", func(c *call) *plan { return c.filter(Description{matcher(c, 0, descriptionPattern)}) }},
		{"empty()", func(c *call) *plan { return c.filter(Empty{}) }},
		{"files(path)", func(c *call) *plan { return c.filter(c.files()) }},
		{"conflicts()", func(c *call) *plan { return c.filter(Conflicts{}) }},
		{"diff_lines(text, [path])", func(c *call) *plan {
			return c.filter(DiffLines{matcher(c, 0, linePattern), matcher(c, 1, c.opts.pathPattern)})
		}},

		{"latest(x, [count])", planLatest},
		{"folded_from(x)", planFoldedFrom},
		{"at_operation(op, x)", planAtOperation},
	}
}

func planPresent(c *call) *plan {
	mentioned := len(c.mentions)
	p, err := c.plan(c.args[0])
	if errors.Is(err, ErrNotFound) {
		c.mentions = c.mentions[:mentioned]
		return none()
	}
	return c.checked(p, err)
}

func planCoalesce(c *call) *plan {
	choices := make([]*plan, len(c.args))
	p := derive(func(...*bitset.BitSet) (*bitset.BitSet, error) {
		for _, choice := range choices {
			if set, err := choice.run(nil); err != nil || set.Any() {
				return set, err
			}
		}
		return &bitset.BitSet{}, nil
	})
	p.closed = true
	for i := range choices {
		choices[i] = c.set(i)
		p.closed = p.closed && choices[i].closed
	}
	return p
}

func planExactly(c *call) *plan {
	x, want := c.set(0), c.number(0)
	p := transform(x, func(set *bitset.BitSet) (*bitset.BitSet, error) {
		if got := set.Count(); got != uint(want) {
			return nil, c.node.at.errorf(ErrCount, "the number of changes is %d, not exactly %d", got, want)
		}
		return set, nil
	})
	p.closed = x.closed
	return p
}

func planAncestors(c *call) *plan {
	x := c.set(0)
	depth := c.number(unlimited)
	if depth == unlimited || x.closed && depth > 0 {
		return c.ancestors(x)
	}
	return c.walk(x, '-', c.graph.within, depth)
}

func planConnected(c *call) *plan {
	x := c.set(0)
	if x.closed {
		return x
	}
	// Going through a constant runs x once for both ends.
	return transform(x, func(set *bitset.BitSet) (*bitset.BitSet, error) {
		return c.span(constant(set), "::", constant(set)).run(nil)
	})
}

func (s *scope) heads(x *plan) *plan {
	return transform(x, func(set *bitset.BitSet) (*bitset.BitSet, error) { return s.graph.outermost(set, down()) })
}

// planForkPoint counts a ref in a union as one point, as it is where a bookmark
// names one commit. Taken change by change, two bookmarks would seldom have
// anything in common but the first change.
func planForkPoint(c *call) *plan {
	var refs, others []*plan
	for _, term := range c.union(c.set(0)).terms {
		if term.isRef {
			refs = append(refs, term)
		} else {
			others = append(others, term)
		}
	}
	return c.heads(transform(c.union(others...), func(changes *bitset.BitSet) (*bitset.BitSet, error) {
		shared := refs
		if changes.Any() {
			common, err := c.graph.commonAncestors(changes)
			if err != nil {
				return nil, err
			}
			shared = append(shared, constant(common))
		}
		if len(shared) == 0 {
			return changes, nil
		}
		return intersection(shared...).run(nil)
	}))
}

func planRefs(c *call, kind RefKind) *plan {
	name, remote := matcher(c, 0, namePattern), matcher(c, 1, namePattern)
	return c.checked(c.matchingRefs(func(ref Ref) bool {
		return ref.Kind == kind && name(ref.Name) && remote(ref.Remote)
	}))
}

func (c *call) filter(p Predicate) *plan {
	history := c.history()
	return c.sift(p.cost(), func(candidates *bitset.BitSet) (*bitset.BitSet, error) {
		if candidates.None() {
			return candidates, nil
		}
		kept, err := history.Filter(c.ctx, candidates, p)
		if err != nil {
			return nil, err
		}
		return kept.Intersection(candidates), nil
	})
}

// planFoldedFrom runs at once, in a scope of its own, because the sources are
// hidden and the search space of this scope has to take them in.
func planFoldedFrom(c *call) *plan {
	history := c.history()
	x, err := c.newScope(c.view).plan(c.args[0])
	if c.failed(err) {
		return none()
	}
	folds, err := x.run(nil)
	sources := &bitset.BitSet{}
	for err == nil && folds.Any() {
		if folds, err = history.FoldSources(c.ctx, folds); err == nil {
			folds = folds.Difference(sources)
			sources.InPlaceUnion(folds)
		}
	}
	return c.checked(c.mention(constant(sources)), err)
}

func planAtOperation(c *call) *plan {
	history := c.history()
	op, err := operation(c.args[0])
	if c.failed(err) {
		return none()
	}
	view, err := history.At(c.ctx, op)
	if errors.Is(err, ErrNotFound) {
		err = c.args[0].at.errorf(ErrNotFound, "no such operation")
	}
	if c.failed(err) {
		return none()
	}
	past := c.newScope(view)
	x := c.checked(past.plan(c.args[1]))
	// Candidates from outside may not have existed then.
	space := derive(func(...*bitset.BitSet) (*bitset.BitSet, error) { return past.searchSpace() })
	space.closed = true
	c.mention(space)
	if x.cost == costFixed {
		return x
	}
	return intersection(space, x)
}

func operation(n *node) (Operation, error) {
	var op Operation
	for ; n.kind == nodeSteps && !strings.Contains(n.text, "+"); n = n.args[0] {
		op.Back += len(n.text)
	}
	if n.kind == nodeWord || n.kind == nodeString {
		op.ID = n.text
	}
	if op.ID == "" && n.kind != nodeCurrent {
		return op, n.at.errorf(ErrInvalid, "expected an operation: an ID or @, with a - for each step back")
	}
	return op, nil
}

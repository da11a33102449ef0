package revset

import (
	"context"
	"strings"
	"time"

	"github.com/bits-and-blooms/bitset"
)

// Options is what an expression may refer to outside its [View].
type Options struct {
	// Aliases maps declarations, such as "wip" or "by(name)", to definitions.
	Aliases map[string]string
	// Dir is the directory that file patterns are relative to, as a path from
	// the root with forward slashes. Empty means the root.
	Dir string
	// Now anchors dates such as "yesterday", and its location is the time zone
	// of dates that name none. If it is zero, the zone is UTC and relative dates
	// are refused.
	Now time.Time
}

// Evaluate returns the numbers of the changes that e selects in view, as a new
// set of unspecified length. The error is an [*Error], or comes from view or ctx.
func (e *Expression) Evaluate(ctx context.Context, view View, opts Options) (*bitset.BitSet, error) {
	declared, err := declareAliases(opts.Aliases)
	if err != nil {
		return nil, err
	}
	expanded, err := (&expander{aliases: declared}).expand(e.root, nil)
	if err != nil {
		return nil, err
	}
	shared := &evaluation{ctx: ctx, opts: opts, aliases: declared, builtins: builtins(), graph: &graph{ctx: ctx, view: view}}
	p, err := shared.newScope(view).plan(expanded.node)
	if err != nil {
		return nil, err
	}
	result, err := p.run(nil)
	if err != nil {
		return nil, err
	}
	return result.Clone(), nil
}

// An evaluation is the state of one call of Evaluate.
type evaluation struct {
	ctx      context.Context
	opts     Options
	aliases  aliases
	builtins []builtin
	graph    *graph
}

// A scope is the part of an expression that shares a view and a meaning of all().
type scope struct {
	*evaluation
	view     View
	listed   []Ref
	resolved map[Ref]*plan
	mentions []*plan // what the scope names, which may lie outside the visible set
	space    *bitset.BitSet
}

func (e *evaluation) newScope(view View) *scope {
	return &scope{evaluation: e, view: view, resolved: map[Ref]*plan{}}
}

func (s *scope) mention(p *plan) *plan {
	s.mentions = append(s.mentions, p)
	return p
}

// searchSpace returns what all() means here: the visible changes, and the
// mentioned ones with their ancestors. It holds every result of the scope, and
// must not be asked for until the whole scope is planned.
func (s *scope) searchSpace() (*bitset.BitSet, error) {
	if s.space != nil {
		return s.space, nil
	}
	visible, err := s.view.Visible(s.ctx)
	if err != nil {
		return nil, err
	}
	space, hidden := visible.Clone(), &bitset.BitSet{}
	for _, p := range s.mentions {
		set, err := p.run(nil)
		if err != nil {
			return nil, err
		}
		if p.closed {
			space.InPlaceUnion(set)
		} else {
			hidden.InPlaceUnion(set)
		}
	}
	if hidden, err = s.graph.within(hidden.Difference(space), down(), unlimited); err != nil {
		return nil, err
	}
	s.space = space.Union(hidden)
	return s.space, nil
}

// plan resolves the names in n and checks its arguments.
func (s *scope) plan(n *node) (*plan, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	switch n.kind {
	case nodeWord, nodeString, nodeRemote, nodeCurrent:
		return s.symbol(n)
	case nodeCall:
		return s.call(n)
	case nodePattern:
		return nil, n.at.errorf(ErrInvalid, "%s: starts a pattern, which belongs in a function such as description(); a range is x::y", n.text)
	case nodeOmitted:
		return nil, nil
	}
	operands := make([]*plan, len(n.args))
	for i, arg := range n.args {
		var err error
		if operands[i], err = s.plan(arg); err != nil {
			return nil, err
		}
		if n.kind == nodeIntersection && n.subtracts(i) {
			operands[i] = s.complement(operands[i])
		}
	}
	switch n.kind {
	case nodeUnion:
		return s.union(operands...), nil
	case nodeIntersection:
		return intersection(operands...), nil
	case nodeNot:
		return s.complement(operands[0]), nil
	case nodeSteps:
		return s.steps(operands[0], n.text), nil
	default:
		return s.span(operands[0], n.text, operands[1]), nil
	}
}

// span plans a range. An open end is nil.
func (s *scope) span(from *plan, operator string, to *plan) *plan {
	upper := s.all()
	if to != nil {
		upper = s.ancestors(to)
	}
	switch {
	case from == nil:
		return upper
	case operator == "..":
		return intersection(upper, s.complement(s.ancestors(from)))
	default:
		return derive(func(sets ...*bitset.BitSet) (*bitset.BitSet, error) {
			return s.graph.within(sets[0], up(sets[1]), unlimited)
		}, from, upper)
	}
}

func (s *scope) ancestors(x *plan) *plan {
	if x.closed {
		return x
	}
	p := s.walk(x, '-', s.graph.within, unlimited)
	p.closed = true
	return p
}

// steps plans a run of - and +, with one walk for each stretch of the same sign.
func (s *scope) steps(x *plan, run string) *plan {
	for run != "" {
		rest := strings.TrimLeft(run, run[:1])
		x = s.walk(x, run[0], s.graph.exactlyAt, len(run)-len(rest))
		run = rest
	}
	return x
}

// walk plans a move from x towards its dependencies (sign -) or its dependants (+).
func (s *scope) walk(x *plan, sign byte, move move, distance int) *plan {
	if sign == '-' {
		return derive(func(sets ...*bitset.BitSet) (*bitset.BitSet, error) {
			return move(sets[0], down(), distance)
		}, x)
	}
	return derive(func(sets ...*bitset.BitSet) (*bitset.BitSet, error) {
		return move(sets[0], up(sets[1]), distance)
	}, x, s.all())
}

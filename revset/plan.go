package revset

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// A cost ranks what a plan pays for each candidate that it is given.
type cost uint8

const (
	costFixed    cost = iota // nothing: the plan makes its set whatever the candidates
	costSpace                // nothing, but without candidates it loads the search space
	costIndex                // a look-up in an index
	costNarrowed             // one of the costs below, for a part of the candidates
	costRead                 // reading the change
	costPaths                // finding the files that it touches
	costContent              // reading its text
)

// A plan is an expression that is ready to run.
type plan struct {
	// run returns the selected changes among candidates, or all of them when
	// candidates is nil. Both sets may be shared, so neither is ever modified.
	run  func(candidates *bitset.BitSet) (*bitset.BitSet, error)
	cost cost
	// closed promises that the selection holds all its ancestors.
	closed bool
	// isRef marks the set of one bookmark or tag.
	isRef bool
	// factors and terms are the operands of an intersection and of a union. An
	// enclosing operation of the same kind orders them together with its own.
	factors, terms []*plan
}

// derive plans a function of the whole selections of inputs.
func derive(compute func(sets ...*bitset.BitSet) (*bitset.BitSet, error), inputs ...*plan) *plan {
	return &plan{run: func(candidates *bitset.BitSet) (*bitset.BitSet, error) {
		sets := make([]*bitset.BitSet, len(inputs))
		for i, input := range inputs {
			var err error
			if sets[i], err = input.run(nil); err != nil {
				return nil, err
			}
		}
		result, err := compute(sets...)
		if err != nil || candidates == nil {
			return result, err
		}
		return result.Intersection(candidates), nil
	}}
}

// transform is derive for one input.
func transform(x *plan, compute func(*bitset.BitSet) (*bitset.BitSet, error)) *plan {
	return derive(func(sets ...*bitset.BitSet) (*bitset.BitSet, error) { return compute(sets[0]) }, x)
}

func constant(set *bitset.BitSet) *plan {
	return derive(func(...*bitset.BitSet) (*bitset.BitSet, error) { return set, nil })
}

func none() *plan {
	p := constant(&bitset.BitSet{})
	p.closed = true
	return p
}

// sift plans a selection that cannot run without candidates.
func (s *scope) sift(c cost, keep func(candidates *bitset.BitSet) (*bitset.BitSet, error)) *plan {
	return &plan{cost: max(c, costSpace), run: func(candidates *bitset.BitSet) (*bitset.BitSet, error) {
		if candidates == nil {
			var err error
			if candidates, err = s.searchSpace(); err != nil {
				return nil, err
			}
		}
		return keep(candidates)
	}}
}

func (s *scope) all() *plan {
	p := s.sift(costSpace, func(candidates *bitset.BitSet) (*bitset.BitSet, error) { return candidates, nil })
	p.closed = true
	return p
}

func (s *scope) complement(x *plan) *plan {
	return s.sift(x.cost, func(candidates *bitset.BitSet) (*bitset.BitSet, error) {
		excluded, err := x.run(candidates)
		if err != nil {
			return nil, err
		}
		return candidates.Difference(excluded), nil
	})
}

// intersection hands each operand what the cheaper ones have left.
func intersection(operands ...*plan) *plan {
	p, factors := combine(operands, func(operand *plan) []*plan { return operand.factors })
	p.factors = factors
	if factors[0].cost == costFixed {
		p.cost = min(p.cost, costNarrowed)
	}
	p.run = func(candidates *bitset.BitSet) (*bitset.BitSet, error) {
		for _, factor := range factors {
			var err error
			if candidates, err = factor.run(candidates); err != nil {
				return nil, err
			}
		}
		return candidates, nil
	}
	return p
}

// union spares each costly operand what the cheaper ones have selected.
func (s *scope) union(operands ...*plan) *plan {
	p, terms := combine(operands, func(operand *plan) []*plan { return operand.terms })
	p.terms = terms
	p.run = func(candidates *bitset.BitSet) (*bitset.BitSet, error) {
		selected := &bitset.BitSet{}
		for _, term := range terms {
			if term.cost > costNarrowed {
				term = intersection(s.complement(constant(selected)), term)
			}
			set, err := term.run(candidates)
			if err != nil {
				return nil, err
			}
			selected.InPlaceUnion(set)
		}
		return selected, nil
	}
	return p
}

// combine starts the plan of a union or an intersection. It returns the
// operands with the cheapest first, each replaced by its parts if it has any.
func combine(operands []*plan, parts func(*plan) []*plan) (*plan, []*plan) {
	p := &plan{closed: true}
	var flat []*plan
	for _, operand := range operands {
		p.closed = p.closed && operand.closed
		p.cost = max(p.cost, operand.cost)
		if inner := parts(operand); inner != nil {
			flat = append(flat, inner...)
		} else {
			flat = append(flat, operand)
		}
	}
	slices.SortStableFunc(flat, func(a, b *plan) int { return cmp.Compare(a.cost, b.cost) })
	return p, flat
}

package revset

import (
	"context"
	"fmt"
	"math"

	"github.com/bits-and-blooms/bitset"
)

const (
	unlimited = math.MaxInt
	labelBits = 64
)

// A graph answers every question by giving some changes a label and spreading
// the labels along the edges. Numbers are topological, so one pass in number
// order does that.
type graph struct {
	ctx          context.Context
	view         View
	dependencies func(change uint32) []uint32 // loaded by the first sweep
	labels       []uint64                     // by change, 0 when not reached; reused
}

// A direction leads down to dependencies, or up to the dependants in a closed set.
type direction struct {
	upWithin *bitset.BitSet
}

func down() direction                    { return direction{} }
func up(within *bitset.BitSet) direction { return direction{within} }

// A move finds the changes at some distance from a set.
type move func(from *bitset.BitSet, d direction, distance int) (*bitset.BitSet, error)

// A flow says how labels spread.
type flow struct {
	// seed labels the ith change of the starting set.
	seed func(i int) uint64
	// merge updates a label with that of a neighbour that was reached.
	merge func(label, neighbour uint64) uint64
	// keep picks the result by its final, non-zero labels.
	keep func(label uint64) bool
}

func (g *graph) sweep(from *bitset.BitSet, d direction, f flow) (*bitset.BitSet, error) {
	if d.upWithin != nil {
		from = from.Intersection(d.upWithin)
	}
	if err := g.ctx.Err(); err != nil || from.None() {
		return from, err
	}
	if g.dependencies == nil {
		var err error
		if g.dependencies, err = g.view.Graph(g.ctx); err != nil {
			return nil, err
		}
	}
	size := from.Len()
	if d.upWithin != nil {
		size = max(size, d.upWithin.Len())
	}
	g.labels = append(g.labels[:0], make([]uint64, size)...)
	seeds := 0
	for change := range from.EachSet() {
		g.labels[change] = f.seed(seeds)
		seeds++
	}
	var err error
	if d.upWithin == nil {
		err = g.spreadDown(f)
	} else {
		err = g.spreadUp(from, d.upWithin, f)
	}
	if err != nil {
		return nil, err
	}
	result := bitset.New(size)
	for change, label := range g.labels {
		if label != 0 && f.keep(label) {
			result.Set(uint(change))
		}
	}
	return result, nil
}

func (g *graph) spreadDown(f flow) error {
	labels := g.labels
	for change := len(labels) - 1; change >= 0; change-- {
		if labels[change] == 0 {
			continue
		}
		for _, dependency := range g.dependencies(uint32(change)) {
			if dependency >= uint32(change) {
				return misnumbered(uint32(change), dependency)
			}
			labels[dependency] = f.merge(labels[dependency], labels[change])
		}
	}
	return nil
}

func (g *graph) spreadUp(from, within *bitset.BitSet, f flow) error {
	labels := g.labels
	first, _ := from.NextSet(0)
	for change, ok := within.NextSet(first); ok; change, ok = within.NextSet(change + 1) {
		for _, dependency := range g.dependencies(uint32(change)) {
			if dependency >= uint32(change) {
				return misnumbered(uint32(change), dependency)
			}
			if labels[dependency] != 0 {
				labels[change] = f.merge(labels[change], labels[dependency])
			}
		}
	}
	return nil
}

func misnumbered(change, dependency uint32) error {
	return fmt.Errorf("revset: the view's change %d depends on %d, which is not an earlier one", change, dependency)
}

// within returns the changes that are fewer than depth steps away. A label is
// the depth that remains.
func (g *graph) within(from *bitset.BitSet, d direction, depth int) (*bitset.BitSet, error) {
	return g.sweep(from, d, flow{
		seed:  func(int) uint64 { return uint64(depth) },
		merge: func(label, neighbour uint64) uint64 { return max(label, neighbour-1) },
		keep:  func(uint64) bool { return true },
	})
}

// exactlyAt returns the changes at the end of a path of the given length. Bit n
// of a label stands for a path of n steps, so one sweep takes many steps.
func (g *graph) exactlyAt(from *bitset.BitSet, d direction, length int) (*bitset.BitSet, error) {
	for length > 0 && from.Any() {
		stride := min(length, labelBits-1)
		var err error
		from, err = g.sweep(from, d, flow{
			seed:  func(int) uint64 { return 1 },
			merge: func(label, neighbour uint64) uint64 { return label | (neighbour<<1)&(2<<stride-1) },
			keep:  func(label uint64) bool { return label>>stride != 0 },
		})
		if err != nil {
			return nil, err
		}
		length -= stride
	}
	return from, nil
}

// outermost returns the members of set that no other member reaches: the heads
// when going down, and the roots when going up.
func (g *graph) outermost(set *bitset.BitSet, d direction) (*bitset.BitSet, error) {
	const member, reached = 1, 2
	return g.sweep(set, d, flow{
		seed:  func(int) uint64 { return member },
		merge: func(uint64, uint64) uint64 { return reached },
		keep:  func(label uint64) bool { return label == member },
	})
}

func (g *graph) roots(set *bitset.BitSet) (*bitset.BitSet, error) {
	ancestors, err := g.within(set, down(), unlimited)
	if err != nil {
		return nil, err
	}
	return g.outermost(set, up(ancestors))
}

// commonAncestors returns the changes that are ancestors of every member of
// set, which is not empty.
func (g *graph) commonAncestors(set *bitset.BitSet) (*bitset.BitSet, error) {
	ancestors, err := g.within(set, down(), unlimited)
	if err != nil {
		return nil, err
	}
	common, pending := ancestors, set.Clone()
	for pending.Any() && common.Any() {
		// The oldest members rule out the most.
		batch := &bitset.BitSet{}
		_, oldest := pending.NextSetMany(0, make([]uint, labelBits))
		for _, member := range oldest {
			batch.Set(member)
		}
		underBatch, err := g.reachedByAll(batch, down())
		if err != nil {
			return nil, err
		}
		common = common.Intersection(underBatch)
		settled, err := g.aboveAll(common, ancestors)
		if err != nil {
			return nil, err
		}
		pending.InPlaceDifference(batch.Union(settled))
	}
	return common, nil
}

// aboveAll returns changes in within that descend from every member of set. It
// finds none if that takes more than two sweeps.
func (g *graph) aboveAll(set, within *bitset.BitSet) (*bitset.BitSet, error) {
	heads, err := g.outermost(set, down())
	if err != nil || heads.Count() > labelBits {
		return &bitset.BitSet{}, err
	}
	return g.reachedByAll(heads, up(within))
}

// reachedByAll gives each member of from a bit, so from has at most labelBits.
func (g *graph) reachedByAll(from *bitset.BitSet, d direction) (*bitset.BitSet, error) {
	everyBit := uint64(1)<<from.Count() - 1
	return g.sweep(from, d, flow{
		seed:  func(i int) uint64 { return 1 << i },
		merge: func(label, neighbour uint64) uint64 { return label | neighbour },
		keep:  func(label uint64) bool { return label == everyBit },
	})
}

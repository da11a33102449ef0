package gap

import (
	"container/heap"
	"slices"
)

// tips returns the hunks of a set on which no other hunk of it depends.
func (g *Graph) tips(hunks []number, in func(number) bool) []number {
	var tips []number
	for _, n := range hunks {
		if !slices.ContainsFunc(g.hunks[n].dependents, in) {
			tips = append(tips, n)
		}
	}
	return tips
}

// orderTips puts a set's tips in ID order, but first those whose closure
// clashes with that of an earlier one. That keeps each party's hunks on one side.
func (s subset) orderTips(tips []number) []number {
	g := s.r.g
	slices.SortFunc(tips, g.byID)
	if len(tips) <= 2 {
		return tips
	}
	ordered := make([]number, 0, len(tips))
	taken, rivals, seenGroups := s.r.newSubset(), s.r.newSubset(), map[int]bool{}
	var urgent ranks
	take := func(tip number) {
		if taken.has(tip) {
			return
		}
		ordered = append(ordered, tip)
		var clashing []number
		g.spread([]number{tip}, depsOf, func(n number) bool {
			if !taken.add(n) {
				return false
			}
			for _, i := range g.hunks[n].groups {
				if !seenGroups[i] {
					seenGroups[i], clashing = true, append(clashing, g.groups[i]...)
				}
			}
			return true
		})
		g.spread(slices.DeleteFunc(clashing, taken.has), dependentsOf, func(n number) bool {
			if !s.has(n) || !rivals.add(n) {
				return false
			}
			if rank, isTip := slices.BinarySearchFunc(tips, n, g.byID); isTip {
				heap.Push(&urgent, rank)
			}
			return true
		})
	}
	for _, tip := range tips {
		for take(tip); len(urgent) > 0; {
			take(tips[heap.Pop(&urgent).(int)])
		}
	}
	return ordered
}

// ranks is a heap of places among the sorted tips.
type ranks []int

func (r ranks) Len() int           { return len(r) }
func (r ranks) Less(i, j int) bool { return r[i] < r[j] }
func (r ranks) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *ranks) Push(rank any)     { *r = append(*r, rank.(int)) }

func (r *ranks) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}

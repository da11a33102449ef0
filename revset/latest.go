package revset

import (
	"cmp"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"
)

func planLatest(c *call) *plan {
	history, x, count := c.history(), c.set(0), uint(c.number(1))
	return transform(x, func(set *bitset.BitSet) (*bitset.BitSet, error) {
		if count == 0 {
			return &bitset.BitSet{}, nil
		}
		if set.Count() <= count {
			return set, nil
		}
		timeOf, err := history.Times(c.ctx, set)
		if err != nil {
			return nil, err
		}
		return latest(set, int(count), timeOf), nil
	})
}

type dated struct {
	time   time.Time
	change uint
}

// newestFirst breaks ties by order of arrival.
func newestFirst(a, b dated) int {
	return cmp.Or(b.time.Compare(a.time), cmp.Compare(b.change, a.change))
}

// latest picks count members of a larger set. Late arrivals are mostly the new
// ones, so going backwards rejects nearly all the rest with one comparison.
func latest(set *bitset.BitSet, count int, timeOf func(uint32) time.Time) *bitset.BitSet {
	var best []dated
	pruned := false
	for _, change := range slices.Backward(set.AppendTo(make([]uint, 0, set.Count()))) {
		next := dated{timeOf(uint32(change)), change}
		if pruned && newestFirst(next, best[count-1]) > 0 {
			continue
		}
		if best = append(best, next); len(best) == 2*count {
			slices.SortFunc(best, newestFirst)
			best, pruned = best[:count], true
		}
	}
	slices.SortFunc(best, newestFirst)
	result := bitset.New(set.Len())
	for _, d := range best[:count] {
		result.Set(d.change)
	}
	return result
}

package history

import (
	"errors"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"
)

// A descent is what is known of which commits lead to one change. A log asks
// that of many commits, whose ancestors are nearly the same.
type descent struct {
	sync.Mutex
	leads, misses bitset.BitSet
}

var errNoLineage = errors.New("one of a commit's ancestors is not here")

// leadsTo reports whether a commit is a change, or reaches it through its parents.
func (h *History) leadsTo(commit, target Number) (bool, error) {
	stored, _ := h.descents.LoadOrStore(target, new(descent))
	d := stored.(*descent)
	d.Lock()
	defer d.Unlock()
	// Depth first, since first parents go back the furthest. The last of the path is being looked at.
	for path := []Number{commit}; len(path) > 0; {
		n := path[len(path)-1]
		// Parents arrive before their children, so nothing earlier leads to the target.
		if n < target || d.misses.Test(uint(n)) {
			return false, nil
		}
		l, err := h.lineageOf(n)
		if err != nil {
			return false, err
		} else if l == nil {
			return false, errNoLineage
		}
		parents := l.numbers[:l.parents]
		if n == target || slices.Contains(l.numbers, target) || slices.ContainsFunc(parents, func(p Number) bool { return d.leads.Test(uint(p)) }) {
			for _, n := range path {
				d.leads.Set(uint(n))
			}
			return true, nil
		}
		if i := slices.IndexFunc(parents, func(p Number) bool { return p > target && !d.misses.Test(uint(p)) }); i >= 0 {
			path = append(path, parents[i])
		} else {
			d.misses.Set(uint(n))
			path = path[:len(path)-1]
		}
	}
	return false, nil
}

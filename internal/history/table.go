package history

import (
	"math"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// Origins says who recorded each stored change, and where.
type Origins struct {
	List []Origin
	// Of holds, by change number, a place in List, or -1 where there is no change.
	Of []int32
}

// reader returns a pager that also sees the changes that are not saved.
func (h *History) reader(tx *store.Tx) *pager {
	p := &pager{tx: tx, recent: map[Number]*Header{}}
	for _, c := range h.unsaved {
		p.recent[c.Number] = &c.Header
	}
	return p
}

// Origins loads the column of origins.
func (h *History) Origins() (o Origins, err error) {
	err = h.View(func(tx *store.Tx) error {
		p := h.reader(tx)
		if err := p.loadOrigins(); err != nil {
			return err
		}
		err := p.read(originColumn, func(size int) { o.Of = make([]int32, size) }, func(n uint64, from *varints) {
			o.Of[n] = int32(from.next(uint64(len(p.origins)))) - 1
		})
		o.List = p.origins
		return err
	})
	return o, err
}

// Times returns the time of each stored change, by number.
func (h *History) Times() (times []identity.Time, err error) {
	err = h.View(func(tx *store.Tx) error {
		p := h.reader(tx)
		return p.read(timeColumn, func(size int) { times = make([]identity.Time, size) }, func(n uint64, from *varints) {
			times[n] = identity.Time(from.next(math.MaxUint64))
		})
	})
	return times, err
}

// A Graph is the dependencies of all stored changes.
type Graph struct{ deps, ends []uint32 }

// Deps returns the numbers that a change depends on.
func (g *Graph) Deps(n uint32) []uint32 {
	if n == 0 || n >= uint32(len(g.ends)) {
		return nil
	}
	return g.deps[g.ends[n-1]:g.ends[n]]
}

// Graph loads the column of dependencies.
func (h *History) Graph() (*Graph, error) {
	g := &Graph{}
	begin := func(size int) { g.deps, g.ends = make([]uint32, 0, 2*size), make([]uint32, 0, size) }
	return g, h.View(func(tx *store.Tx) error {
		p := h.reader(tx)
		return p.read(depsColumn, begin, func(n uint64, from *varints) {
			for range from.next(n) {
				g.deps = append(g.deps, uint32(n-from.next(n)))
			}
			g.ends = append(g.ends, uint32(len(g.deps)))
		})
	})
}

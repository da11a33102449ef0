package tree

import (
	"sync"

	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/record"
)

// A rendering is what a node's whole history shows.
type rendering struct {
	view    *gap.View
	markers gap.Markers
}

// renderings keeps the last few of nodes with quiet regions, by their History,
// since a merge goes on to settle them. A view has one user, so each is handed out once.
type renderings struct {
	mu   sync.Mutex
	kept map[record.Ref]rendering
}

func (r *renderings) put(history record.Ref, value rendering) {
	const few = 16
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.kept == nil || len(r.kept) == few {
		r.kept = map[record.Ref]rendering{}
	}
	r.kept[history] = value
}

func (r *renderings) take(history record.Ref) (rendering, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, found := r.kept[history]
	delete(r.kept, history)
	return value, found
}

func (f *Forest) rendering(n *node) (rendering, error) {
	if r, found := f.unsettled.take(n.History); found {
		return r, nil
	}
	h, err := f.history(n)
	if err != nil {
		return rendering{}, err
	}
	view, err := h.graph.Render()
	return rendering{view, h.markers()}, err
}

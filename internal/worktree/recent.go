package worktree

import (
	"context"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A sighting says that a path holds file for as long as it has this stamp.
type sighting struct {
	stamp stamp
	file  content.File
}

// recent is what a Tree has learned about files since it last wrote the cache.
type recent struct {
	mu        sync.RWMutex
	sightings map[string]sighting
	cost      cost // for another process to learn the same
}

func (r *recent) add(path string, s sighting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sightings == nil {
		r.sightings = make(map[string]sighting)
	}
	if _, known := r.sightings[path]; !known || s.file.Size >= int64(rewriteCost) {
		r.cost += hashCost(s.file.Size)
	}
	r.sightings[path] = s
}

// addUnsighted notes a written file whose stamp vouches for nothing.
func (r *recent) addUnsighted(file content.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cost += hashCost(file.Size)
}

func (r *recent) find(path string) sighting {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.sightings[path]
}

func (r *recent) worth() cost {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.cost
}

func (r *recent) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sightings, r.cost = nil, 0
}

// Remember brings the stat cache up to baseline, with what this Tree has read
// and written, so that the next process need not hash those files again. It
// costs a scan, and does nothing when that would not pay.
func (t *Tree) Remember(ctx context.Context, baseline Baseline) error {
	worth := t.recent.worth()
	if t.options.CacheFile == "" || worth < rewriteCost || worth < rescanCost(t.cacheSize()) {
		return nil
	}
	_, err := t.Scan(ctx, baseline, ScanOptions{})
	t.recent.forget()
	return err
}

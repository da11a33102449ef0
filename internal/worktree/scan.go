package worktree

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// ScanOptions narrow a scan.
type ScanOptions struct {
	// Paths are the files and directories to look at. None, or just "", means
	// the whole tree.
	Paths []string
	// Untracked are files and directories whose untracked content is skipped.
	// Naming one in Paths, or something inside it, overrides that.
	Untracked []string
}

// A Status says how a path differs from the baseline.
type Status uint8

// The statuses.
const (
	Added Status = iota + 1
	Modified
	Deleted
)

func (s Status) String() string { return [...]string{"", "added", "modified", "deleted"}[s] }

// A Change is a path that differs from the baseline.
type Change struct {
	Path   string
	Status Status
	Old    content.File // in the baseline
	New    content.File // on disk; that of an added file has no ID, as it was not read
}

// A Result is what a scan found. Each list is in byte order of its paths.
type Result struct {
	Changes []Change
	Skipped []Skip
	// Unmatched are the named paths that are neither on disk nor tracked.
	Unmatched []string
	// Ignored are the named paths that are ignored and hold nothing tracked.
	Ignored []string
}

// Scan compares the disk with baseline.
func (t *Tree) Scan(ctx context.Context, baseline Baseline, options ScanOptions) (Result, error) {
	s := &scan{ctx: ctx, tree: t, baseline: baseline, keptUntracked: make(pathSet, len(options.Untracked))}
	for _, path := range options.Untracked {
		s.keptUntracked[path] = true
	}
	for _, path := range options.Paths {
		delete(s.keptUntracked, path)
	}
	if slices.ContainsFunc(options.Paths, func(path string) bool { return path != "" }) {
		return s.run(func() error { return s.planNamed(options.Paths) })
	}
	return s.everything()
}

// everything scans the whole tree, and is the only writer of the cache.
func (s *scan) everything() (Result, error) {
	result, err := s.run(func() error {
		err := s.loadIndex()
		if err == nil {
			s.enter(s.index.root, s.tree.rootScope())
		}
		return err
	})
	if err == nil && s.tree.options.CacheFile != "" && (s.rebuilt || pays(cost(s.saving.Load()), s.cacheSize)) {
		s.index.edits = s.edits
		s.tree.saveCache(s.index)
	}
	return result, err
}

// Ignored returns the top-most paths on disk that are ignored and hold nothing
// tracked, in byte order.
func (t *Tree) Ignored(ctx context.Context, baseline Baseline) ([]string, error) {
	s := &scan{ctx: ctx, tree: t, baseline: baseline, wantIgnored: true}
	result, err := s.run(func() error {
		root, err := buildNodes(baseline, "")
		if err == nil {
			s.enter(root, t.rootScope())
		}
		return err
	})
	return result.Ignored, err
}

// A scan is one walk over the disk.
type scan struct {
	ctx           context.Context
	tree          *Tree
	baseline      Baseline
	keptUntracked pathSet
	wantIgnored   bool // and nothing else

	root    dir
	pool    pool
	started func() moment // taken before the first directory is listed

	index     *index // nil if the cache is not in use
	cacheSize int64
	rebuilt   bool
	saving    atomic.Int64 // the cost that a new cache would spare the next scan

	mu      sync.Mutex
	result  Result
	edits   map[string]sighting // for the new cache
	aliased []string            // paths at or below which a name is spelled otherwise on disk
}

// run walks whatever plan adds to the pool.
func (s *scan) run(plan func() error) (_ Result, err error) {
	if s.root, err = openRoot(s.tree.root); err != nil {
		return Result{}, err
	}
	defer s.root.close()
	s.started = sync.OnceValue(s.tree.clock.now)
	if err := plan(); err != nil {
		return Result{}, err
	}
	if err := s.pool.run(s.ctx); err != nil {
		return Result{}, err
	}
	if err := s.unfold(); err != nil {
		return Result{}, err
	}
	r := s.result
	slices.SortFunc(r.Changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(r.Skipped, func(a, b Skip) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Reason, b.Reason))
	})
	slices.Sort(r.Unmatched)
	slices.Sort(r.Ignored)
	// Named paths may overlap.
	r.Changes = slices.CompactFunc(r.Changes, func(a, b Change) bool { return a.Path == b.Path })
	r.Skipped = slices.Compact(r.Skipped)
	return r, nil
}

func (s *scan) report(add func(*Result)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add(&s.result)
}

func (s *scan) change(c Change) {
	s.report(func(r *Result) { r.Changes = append(r.Changes, c) })
}

func (s *scan) skip(path string, reason Reason) {
	s.report(func(r *Result) { r.Skipped = append(r.Skipped, Skip{path, reason}) })
}

func (s *scan) suspectAlias(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.aliased = append(s.aliased, path)
}

func (s *scan) save(c cost) { s.saving.Add(int64(c)) }

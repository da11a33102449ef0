package worktree

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A namedScan plans a scan of some paths, which costs only what they hold.
type namedScan struct {
	*scan
	places     map[string]place // by directory
	speller    speller
	triedCache bool
}

// A place is the situation inside a directory on the way to a named path.
type place struct {
	scope
	repository string // the nested repository that it lies in, if any
	replaced   Entry  // a tracked file where a directory above now is, if any
}

func (s *scan) planNamed(paths []string) error {
	named := &namedScan{scan: s, speller: speller{root: s.root}}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		if path != "" && content.CheckPath(path) != nil {
			s.skip(path, BadName)
		} else if err := named.plan(path); err != nil {
			return err
		}
	}
	return nil
}

func (s *namedScan) plan(path string) error {
	root, err := buildNodes(s.baseline, path)
	if err != nil {
		return err
	}
	if path == "" {
		s.borrowFromCache(root)
		s.enter(root, s.tree.rootScope())
		return nil
	}
	tracked := root.holdsTracked()
	parent := root.reach(parentOf(path))
	st, err := s.root.lstatAt(path)
	exists := err == nil
	switch {
	case err != nil && !isAbsent(err):
		s.skip(path, Unreadable)
		return nil
	case !exists && !tracked:
		s.result.Unmatched = append(s.result.Unmatched, path)
		return nil
	case s.speller.spell(path) != path:
		s.suspectAlias(path)
	}
	isDirectory := exists && st.kind == kindDirectory
	if len(parent.records) > 0 {
		s.compareLater(parent, parent.records)
		if !isDirectory || parent.records[0].mode == content.Submodule {
			return nil
		}
	}
	n := root.reach(path)
	if !isDirectory && tracked {
		s.enter(n, scope{zone: zoneForeign}) // to find all of it deleted
	}
	if !exists {
		return nil
	}
	at, err := s.placeAt(parent.path)
	if err != nil {
		return err
	}
	n.ignored = at.ignores(path, st.kind)
	if !n.ignored && at.replaced.File.Exists() {
		s.change(Change{Path: at.replaced.Path, Status: Deleted, Old: at.replaced.File})
	}
	switch {
	case isDirectory && (n.holdsTracked() || !n.ignored):
		s.borrowFromCache(n)
		s.enter(n, at.scope)
	case !n.ignored:
		s.reportOthersLater(parent, []string{nameOf(path)})
	case at.repository != "":
		s.skip(at.repository, NestedRepository)
	case !tracked:
		s.result.Ignored = append(s.result.Ignored, path)
	}
	return nil
}

// borrowFromCache gives n the cache's stamps, if that beats hashing its files.
func (s *namedScan) borrowFromCache(n *node) {
	var hashing cost
	n.each(func(n *node) {
		for i := range n.records {
			hashing += hashCost(n.records[i].size)
		}
	})
	if !s.triedCache && hashing > cost(s.tree.cacheSize()) {
		s.index, _ = s.tree.loadCache()
		s.triedCache = true
	}
	if s.index != nil {
		n.borrowStamps(s.index.root)
	}
}

// placeAt finds the situation inside a directory without listing any.
func (s *namedScan) placeAt(path string) (at place, err error) {
	if at, ok := s.places[path]; ok {
		return at, nil
	}
	if path == "" {
		s.places = make(map[string]place)
		at.scope = s.tree.rootScope()
	} else if at, err = s.placeAt(parentOf(path)); err != nil {
		return at, err
	}
	d, err := s.root.openDir(path)
	if err != nil {
		return at, unreadable(path, err)
	}
	defer d.close()
	if path != "" && at.zone == zoneOpen {
		first, err := firstUnder(s.baseline, path)
		switch {
		case err != nil:
			return at, err
		case at.ignores(path, kindDirectory):
			at.scope = at.within(zoneIgnored)
		case first.Path == path && first.File.Mode == content.Submodule || isRepository(d):
			at.scope, at.repository = at.within(zoneForeign), path
		case first.Path == path:
			at.replaced = first
		}
	}
	if at.scope, _, err = at.withIgnoreFiles(s.root, d, path); err != nil {
		return at, err
	}
	s.places[path] = at
	return at, nil
}

func isRepository(d dir) bool {
	return slices.ContainsFunc(repositoryMarks[:], func(name string) bool {
		_, err := d.lstat(name)
		return err == nil
	})
}

// Takes reports whether a scan would find a regular file at path, whose directory must exist.
func (t *Tree) Takes(ctx context.Context, baseline Baseline, path string) (takes bool, err error) {
	if content.CheckPath(path) != nil {
		return false, nil //nolint:nilerr // a scan skips such a path
	}
	if first, err := firstUnder(baseline, path); err != nil || first.Path == path {
		return true, err
	}
	s := &scan{ctx: ctx, tree: t, baseline: baseline}
	_, err = s.run(func() error {
		at, err := (&namedScan{scan: s}).placeAt(parentOf(path))
		takes = err == nil && !at.ignores(path, kindRegular)
		return err
	})
	return takes, err
}

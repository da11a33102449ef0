package worktree

import (
	"errors"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/ignore"
)

const (
	// filesPerTask splits a large directory among the workers.
	filesPerTask = 128
	// A file of ownTaskSize or more is hashed while its neighbours go on.
	ownTaskSize = 1 << 20
)

// enter has the directory n walked.
func (s *scan) enter(n *node, outer scope) {
	if n.ignored {
		outer = outer.within(zoneIgnored)
	}
	if s.keptUntracked[n.path] && outer.zone == zoneOpen {
		if st, err := s.root.lstatAt(n.path); err == nil && st.kind == kindDirectory {
			s.skip(n.path, KeptUntracked)
		}
		if outer = outer.within(zoneForeign); !n.holdsTracked() {
			return
		}
	}
	s.pool.add(func() error {
		d, err := s.root.openDir(n.path)
		if err == nil {
			defer d.close()
			var inner scope
			if inner, err = s.refreshListing(d, n, outer); err == nil {
				if n.listing.nested && outer.zone == zoneOpen {
					s.skip(n.path, NestedRepository)
				}
				return s.walk(d, n, inner)
			}
		}
		if errors.Is(err, ignore.ErrTooLarge) {
			return err
		} else if n.path == "" {
			return unreadable(s.tree.root, err)
		}
		n.each(func(below *node) { s.lose(n.path, below, below.records, err) })
		return nil
	})
}

// lose accounts for records of n, when the directory at path failed to open.
func (s *scan) lose(path string, n *node, records []record, err error) {
	if !isAbsent(err) {
		s.skip(path, Unreadable)
		return
	}
	for i := range records {
		s.change(Change{Path: join(n.path, n.name(&records[i])), Status: Deleted, Old: records[i].file()})
	}
}

func (s *scan) walk(d dir, n *node, inner scope) error {
	for _, child := range n.children {
		s.enter(child, inner)
	}
	if s.wantIgnored {
		return nil
	}
	if n.listing.hasAlias {
		s.suspectAlias(n.path)
	}
	records, others := n.records, n.listing.others
	for ; len(records) > filesPerTask; records = records[filesPerTask:] {
		s.compareLater(n, records[:filesPerTask])
	}
	for ; len(others) > filesPerTask; others = others[filesPerTask:] {
		s.reportOthersLater(n, others[:filesPerTask])
	}
	s.reportOthers(d, n.path, others)
	return s.compare(d, n, records)
}

// later has work done in a directory of its own opening: threads that share a
// descriptor contend for it on every call.
func (s *scan) later(n *node, records []record, work func(dir) error) {
	s.pool.add(func() error {
		d, err := s.root.openDir(n.path)
		if err != nil {
			s.lose(n.path, n, records, err)
			return nil
		}
		defer d.close()
		return work(d)
	})
}

func (s *scan) compareLater(n *node, records []record) {
	s.later(n, records, func(d dir) error { return s.compare(d, n, records) })
}

func (s *scan) reportOthersLater(n *node, names []string) {
	s.later(n, nil, func(d dir) error {
		s.reportOthers(d, n.path, names)
		return nil
	})
}

// compare checks tracked files of the directory d against the disk.
func (s *scan) compare(d dir, n *node, records []record) error {
	for i := range records {
		r := &records[i]
		st, err := d.lstatTerminated(n.terminatedName(r))
		switch {
		case err == nil && st.stamp == r.stamp:
		case err == nil && st.size >= ownTaskSize && len(records) > 1:
			s.compareLater(n, records[i:i+1])
		default:
			if err := s.compareContent(d, join(n.path, n.name(r)), r, st.stamp); err != nil {
				return err
			}
		}
	}
	return nil
}

// compareContent checks a tracked file that its record's stamp does not vouch for.
func (s *scan) compareContent(d dir, path string, r *record, now stamp) error {
	r.stamp = stamp{}
	found, err := s.identify(d, path, now)
	if skipped, ok := errors.AsType[*SkipError](err); ok {
		s.skip(path, skipped.Reason)
		return nil
	} else if err != nil {
		return err
	}
	old := r.file()
	switch {
	case s.tree.holds(found, old):
		if found.settled {
			r.stamp = found.stamp
		}
	case !found.file.Exists():
		s.change(Change{Path: path, Status: Deleted, Old: old})
	default:
		s.change(Change{Path: path, Status: Modified, Old: old, New: s.tree.expecting(found.file, old)})
		if found.settled {
			s.keepEdit(path, found.sighting())
		}
	}
	return nil
}

// identify reads a file, unless it was seen before with the stamp it has now.
func (s *scan) identify(d dir, path string, now stamp) (found reading, err error) {
	recall := func(seen sighting) bool {
		found = reading{stat: stat{stamp: now}, file: seen.file, settled: true}
		return seen.stamp == now && seen.file.Exists()
	}
	if s.index != nil && recall(s.index.edits[path]) {
		return found, nil
	}
	if !recall(s.tree.recent.find(path)) {
		found, err = s.tree.read(s.ctx, d, path, discard)
	}
	if found.settled {
		s.save(hashCost(found.size))
	}
	return found, err
}

func (s *scan) keepEdit(path string, seen sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.edits == nil {
		s.edits = make(map[string]sighting)
	}
	s.edits[path] = seen
}

// holds reports whether what was found is the file want.
func (t *Tree) holds(found reading, want content.File) bool {
	if want.Mode == content.Submodule {
		return found.kind == kindDirectory
	}
	return t.expecting(found.file, want) == want
}

// reportOthers reports names in d that are neither tracked nor ignored.
func (s *scan) reportOthers(d dir, dirPath string, names []string) {
	for _, name := range names {
		path := join(dirPath, name)
		st, err := d.lstat(name)
		switch {
		case isAbsent(err):
		case content.CheckPath(path) != nil:
			s.skip(path, BadName)
		case err != nil:
			s.skip(path, Unreadable)
		case st.kind == kindDirectory: // It came after the listing.
		case isTemporary(name):
			d.removeStray(name)
		case s.keptUntracked[path]:
			s.skip(path, KeptUntracked)
		case st.kind == kindSpecial:
			s.skip(path, Special)
		case st.kind == kindRegular && st.perm&0o444 != 0o444 && !d.mayRead(name):
			s.skip(path, Unreadable)
		default:
			s.change(Change{Path: path, Status: Added, New: s.tree.outline(st)})
		}
	}
}

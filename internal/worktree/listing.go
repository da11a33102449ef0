package worktree

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A listing is what a directory holds besides its records and children. It is
// good while the directory has this stamp and the ignore rules this key.
type listing struct {
	stamp         stamp
	rulesKey      uint64
	others        []string // neither tracked nor ignored
	nested        bool     // it is another repository
	hasIgnoreFile bool
	hasAlias      bool // a tracked name is spelled otherwise on disk
}

// refreshListing lists d unless n's listing is good, and returns the scope
// inside it.
func (s *scan) refreshListing(d dir, n *node, outer scope) (scope, error) {
	st, err := d.stat()
	if err != nil {
		return outer, err
	}
	unchanged := st.stamp == n.listing.stamp
	inner, hasIgnoreFile := outer, false
	if !unchanged || n.listing.hasIgnoreFile || n.listing.rulesKey != outer.key {
		if inner, hasIgnoreFile, err = outer.withIgnoreFiles(s.root, d, n.path); err != nil {
			return outer, err
		}
	}
	if !unchanged || n.listing.rulesKey != inner.key {
		now := s.started()
		n.listing = listing{rulesKey: inner.key, hasIgnoreFile: hasIgnoreFile}
		entries, err := d.entries()
		if err != nil {
			return outer, err
		}
		n.listing.nested = n.path != "" && slices.ContainsFunc(entries, func(e dirEntry) bool { return marksRepository(e.name) })
		s.sortOut(d, n, entries, inner.inside(n))
		if now.settles(st) && !slices.ContainsFunc(inner.files, func(st stat) bool { return !now.settles(st) }) {
			n.listing.stamp = st.stamp
			s.save(openCost*cost(1+len(inner.files)) + entryCost*cost(len(entries)))
		}
	}
	return inner.inside(n), nil
}

func (s scope) inside(n *node) scope {
	if n.listing.nested {
		return s.within(zoneForeign)
	}
	return s
}

// repositoryMarks are the names that make a directory a repository.
var repositoryMarks = [...]string{".git", ".oxy"}

func marksRepository(name string) bool { return slices.Contains(repositoryMarks[:], name) }

// sortOut divides a directory's entries among n's children and others.
func (s *scan) sortOut(d dir, n *node, entries []dirEntry, inner scope) {
	listedRecords := make([]bool, len(n.records))
	listedChildren := make(map[*node]bool, len(n.children))
	var children []*node
	for _, entry := range entries {
		i, tracked := n.findRecord(entry.name)
		if tracked {
			listedRecords[i] = true
			if entry.kind != kindDirectory || n.records[i].mode == content.Submodule {
				continue
			}
		}
		if marksRepository(entry.name) {
			continue
		}
		path := join(n.path, entry.name)
		child := n.child(path)
		listedChildren[child] = true
		stray := entry.kind != kindDirectory && isTemporary(entry.name)
		ignored := !stray && inner.ignores(path, entry.kind)
		switch {
		case entry.kind == kindDirectory && child != nil && child.holdsTracked():
			child.ignored = ignored
		case ignored:
			if s.wantIgnored && inner.zone != zoneForeign {
				s.report(func(r *Result) { r.Ignored = append(r.Ignored, path) })
			}
		case entry.kind != kindDirectory || content.CheckPath(path) != nil:
			n.listing.others = append(n.listing.others, entry.name)
		case child != nil:
			child.ignored = false
			children = append(children, child)
		default:
			children = append(children, &node{path: path})
		}
	}
	// A name that is not listed and yet leads somewhere is an alias.
	lookFor := func(name string) {
		if _, err := d.lstat(name); err == nil {
			n.listing.hasAlias = true
		}
	}
	for i, listed := range listedRecords {
		if !listed {
			lookFor(n.name(&n.records[i]))
		}
	}
	for _, child := range n.children {
		if !child.holdsTracked() {
			continue
		}
		children = append(children, child)
		if !listedChildren[child] {
			child.ignored = inner.ignores(child.path, kindDirectory)
			lookFor(nameOf(child.path))
		}
	}
	slices.SortFunc(children, func(a, b *node) int { return strings.Compare(a.path, b.path) })
	n.children = children
}

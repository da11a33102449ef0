package rename

import "strings"

// nearestPaths pairs as many files of p as it can by path alone, and maps each
// paired file to its partner. Paths are nearest when they end in the most equal
// names, as they do after a directory has moved, and then when they begin with
// the most.
func nearestPaths(p pool) map[*entry]*entry {
	partners := map[*entry]*entry{}
	free := func(e *entry) bool { return partners[e] == nil }
	inOrder := func(p pool) {
		p = p.filter(free)
		for i := range min(len(p.from), len(p.to)) {
			partners[p.from[i]], partners[p.to[i]] = p.to[i], p.from[i]
		}
	}
	deepestFirst(p, 0, lastName, func(p pool) {
		deepestFirst(p.filter(free), 0, firstName, inOrder)
	})
	return partners
}

// deepestFirst splits p by one name of the path after another, and visits each
// pool after those that it was split into. All paths in p agree in the done
// bytes that were looked at before.
func deepestFirst(p pool, done int, name func(path string, done int) string, visit func(pool)) {
	if p.barren() {
		return
	}
	if len(p.from)+len(p.to) > 2 {
		next := func(e *entry) string { return name(e.Path, done) }
		for _, inner := range split(p, next) {
			if shared := next(inner.from[0]); shared != "" {
				deepestFirst(inner, done+len(shared)+len("/"), name, visit)
			}
		}
	}
	visit(p)
}

// firstName returns the name after the first skip bytes of path, if any.
func firstName(path string, skip int) string {
	name, _, _ := strings.Cut(path[min(skip, len(path)):], "/")
	return name
}

// lastName returns the name before the last skip bytes of path, if any.
func lastName(path string, skip int) string {
	path = path[:max(len(path)-skip, 0)]
	return path[strings.LastIndexByte(path, '/')+1:]
}

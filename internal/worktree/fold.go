package worktree

import "slices"

// unfold corrects a scan that met tracked names which the disk spells otherwise.
// Tracked paths that share one file are skipped. A file that only one tracked
// path leads to is that path's, whatever its spelling, and so is not new.
func (s *scan) unfold() error {
	if len(s.aliased) == 0 {
		return nil
	}
	sp := &speller{root: s.root, thorough: true}
	owners, err := s.findOwners(sp)
	if err != nil {
		return err
	}
	folded := make(pathSet)
	for spelled, paths := range owners {
		if len(paths) == 1 && paths[0] == spelled {
			continue
		}
		rival, err := s.trackedRival(spelled, paths[0])
		if err != nil {
			return err
		}
		if rival != "" {
			paths = append(paths, rival)
		}
		for _, path := range paths {
			if len(paths) > 1 {
				folded[path] = true
				s.skip(path, Folded)
			}
		}
	}
	s.result.Changes = slices.DeleteFunc(s.result.Changes, func(c Change) bool {
		return folded[c.Path]
	})
	return s.dropFalseAdditions(sp, owners)
}

// findOwners maps each path on disk to the suspect tracked paths that lead there.
func (s *scan) findOwners(sp *speller) (map[string][]string, error) {
	owners := make(map[string][]string)
	seen := make(pathSet)
	slices.Sort(s.aliased)
	for _, suspect := range s.aliased {
		if seen[""] || seen.covers(suspect) {
			continue
		}
		seen[suspect] = true
		for entry, err := range s.baseline.Under(suspect) {
			if err != nil {
				return nil, err
			}
			spelled := sp.spell(entry.Path)
			owners[spelled] = append(owners[spelled], entry.Path)
		}
	}
	return owners, nil
}

// trackedRival returns a tracked file other than path that claims the place
// spelled on disk: there, below it, or in place of a directory above it.
func (s *scan) trackedRival(spelled, path string) (string, error) {
	for prefix := range prefixes(spelled) {
		first, err := firstUnder(s.baseline, prefix)
		if err != nil || first.Path == "" {
			return "", err
		}
		if first.Path != path && (first.Path == prefix || prefix == spelled) {
			return first.Path, nil
		}
	}
	return "", nil
}

// dropFalseAdditions leaves each new file once, under the disk's spelling if it
// was found under that.
func (s *scan) dropFalseAdditions(sp *speller, owners map[string][]string) error {
	added := make(pathSet)
	for _, c := range s.result.Changes {
		added[c.Path] = c.Status == Added
	}
	kept := s.result.Changes[:0]
	for _, c := range s.result.Changes {
		if c.Status == Added {
			spelled := sp.spell(c.Path)
			if len(owners[spelled]) > 0 || spelled != c.Path && added[spelled] {
				continue
			}
			if spelled != c.Path {
				added[spelled] = true
				first, err := firstUnder(s.baseline, spelled)
				if err != nil {
					return err
				}
				if first.Path == spelled {
					s.skip(c.Path, Folded)
					continue
				}
			}
		}
		kept = append(kept, c)
	}
	s.result.Changes = kept
	return nil
}

// markFolded finds the surprises that are not the user's doing, but another
// path's file under a spelling that the file system takes for the same.
func (c *checkout) markFolded() {
	sp := speller{root: c.root}
	var claims map[string]int // by the path on disk
	var replacing pathSet
	for i := range c.surprises {
		f := &c.surprises[i]
		if f.Reason != "" || !sp.inFoldingDirectory(f.Path) {
			continue
		}
		if claims == nil {
			claims, replacing = make(map[string]int), make(pathSet)
			for _, u := range c.updates {
				if replacing[u.Path] = u.From.Exists(); u.To.Exists() {
					claims[sp.spell(u.Path)]++
				}
			}
		}
		spelled := sp.spell(f.Path)
		blockedByUpdate := f.Obstacle != "" && f.Obstacle != f.Path && claims[sp.spell(f.Obstacle)] > 0
		if claims[spelled] > 1 || blockedByUpdate || spelled != f.Path && !replacing[f.Path] {
			*f = Finding{Path: f.Path, Found: f.Found, Reason: Folded}
		}
	}
}

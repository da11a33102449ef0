package oxygen

import (
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// seePastGitsEnds marks the files of a scan that git has rewritten, and drops those that differ in nothing else.
func seePastGitsEnds(k *work.Attempt, s *scan) error {
	if !k.Record.HasGit() {
		return nil
	}
	var paths []string
	for _, f := range s.files {
		if f.from != "" && f.Status != worktree.Deleted {
			paths = append(paths, f.Path)
		}
	}
	suspects, err := gitbridge.MayHaveGitsEnds(k, paths)
	if len(suspects) == 0 || err != nil {
		return err
	}
	var committed []tree.Entry
	for _, f := range s.files {
		if suspects[f.Path] {
			e, err := s.tree.Lookup(f.from)
			if err != nil {
				return err
			}
			e.Path = f.Path
			committed = append(committed, e)
		}
	}
	found, err := gitbridge.WithGitsEnds(k, committed)
	s.rewritten = setOf(slices.Collect(maps.Keys(found)))
	for i := range s.files {
		if plain, ok := found[s.files[i].Path]; ok {
			f := &s.files[i]
			f.gitsEnds, f.New.ID, f.New.Size = true, plain.ID, plain.Size
		}
	}
	s.files = slices.DeleteFunc(s.files, func(f pendingFile) bool { return f.gitsEnds && f.New == f.Old && f.from == f.Path })
	return err
}

// asRecorded returns a working file with the line ends that its record has.
func (f pendingFile) asRecorded(w tree.Working) tree.Working {
	if f.gitsEnds {
		w.Data, _ = content.WithoutCRLF(w.Data)
		w.ID = content.Sum(w.Data)
	}
	return w
}

// committedWithCRLF returns the saved working file if it is what has just been committed, but for its line ends.
func committedWithCRLF(k *work.Attempt, committed, saved content.File) (content.File, error) {
	data, err := k.Bytes(tree.Entry{File: saved})
	if plain, _ := content.WithoutCRLF(data); err == nil && content.Sum(plain) != committed.ID {
		err = history.ErrStale // it has been edited meanwhile
	}
	return saved, err
}

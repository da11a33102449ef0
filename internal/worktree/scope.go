package worktree

import (
	"hash/crc32"
	"os"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/ignore"
)

// A zone says what becomes of the untracked files in a directory.
type zone uint8

const (
	zoneOpen    zone = iota // the ignore rules decide
	zoneIgnored             // all are ignored
	zoneForeign             // none is looked at: another repository's, or kept untracked
)

// A scope is the ignore rules in force in a directory. It knows their files by
// stamp, and reads them only when a directory has to be listed.
type scope struct {
	zone  zone
	key   uint64 // differs when the rules may
	files []stat // of the ignore files in the tree
	rules func() *ignore.Rules
}

// rootScope holds the rules from outside the tree.
func (t *Tree) rootScope() scope {
	var s scope
	var texts [][]byte
	for _, path := range slices.Backward(t.options.ExcludeFiles) {
		// As in git, these may be links, and one that cannot be read is empty.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			text, _ := os.ReadFile(path)
			texts = append(texts, text)
			s.mix(uint64(len(text)), uint64(crc32.ChecksumIEEE(text)))
		}
	}
	s.rules = sync.OnceValue(func() (rules *ignore.Rules) {
		for _, text := range texts {
			rules = rules.With("", text)
		}
		return rules
	})
	return s
}

func (s *scope) mix(words ...uint64) {
	for _, w := range words {
		s.key = (s.key ^ w + 1) * 0x9e3779b97f4a7c15
		s.key ^= s.key >> 32
	}
}

// within narrows the scope to a zone. There is no way back to a wider one.
func (s scope) within(z zone) scope {
	if z > s.zone {
		return scope{zone: z, key: uint64(z)}
	}
	return s
}

// withIgnoreFiles adds the ignore files of d, which is at path below root, and
// reports whether it has any. A link or a special file does not count.
func (s scope) withIgnoreFiles(root, d dir, path string) (_ scope, found bool, _ error) {
	if s.zone != zoneOpen {
		return s, false, nil
	}
	for i, name := range ignore.FileNames {
		st, err := d.lstat(name)
		if err != nil || st.kind != kindRegular {
			continue
		}
		if err = ignore.CheckSize(join(path, name), st.size); err == nil && name == ignore.OwnFile {
			err = ignore.CheckText(join(path, name), d.readRegular(name))
		}
		if err != nil {
			return s, true, err
		}
		found = true
		s.mix(uint64(i), uint64(len(path)), uint64(st.size), st.inode, uint64(st.mtime), uint64(st.ctime))
		s.files = append(slices.Clip(s.files), st)
		outer := s.rules
		s.rules = sync.OnceValue(func() *ignore.Rules {
			again, err := root.openDir(path)
			if err != nil {
				return outer()
			}
			defer again.close()
			return outer().With(path, again.readRegular(name))
		})
	}
	return s, found, nil
}

func (s scope) ignores(path string, k kind) bool {
	if s.zone != zoneOpen {
		return true
	}
	if k == kindDirectory {
		return s.rules().Ignores(path, ignore.Directory)
	}
	return s.rules().Ignores(path, ignore.File)
}

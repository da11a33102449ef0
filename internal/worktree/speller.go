package worktree

import (
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A speller finds how paths are spelled on a file system that folds case or
// Unicode forms. It asks the file system, as each has rules of its own.
type speller struct {
	root dir
	// thorough lists directories even where a probe shows no sign of folding.
	thorough bool
	dirs     map[string]*spellings
}

// spellings are the names in one directory.
type spellings struct {
	exact pathSet
	// These are made on first need.
	byCase  map[string]string
	byInode map[uint64]string
}

// spell returns path as the disk has it. Parts that are absent stay as they are.
func (s *speller) spell(path string) string {
	dirPath, name := split(path)
	if dirPath != "" {
		dirPath = s.spell(dirPath)
	}
	path = join(dirPath, name)
	known := s.dirs[dirPath]
	if known != nil && known.exact[name] || known == nil && !s.thorough && !s.mayFold(dirPath, name) {
		return path
	}
	st, err := s.root.lstatAt(path)
	if err != nil {
		return path
	}
	if known == nil {
		known = s.list(dirPath)
	}
	if known.exact[name] {
		return path
	}
	// Some file systems give each spelling an inode number of its own.
	if spelled, ok := known.cases()[foldCase(name)]; ok {
		return join(dirPath, spelled)
	}
	if spelled, ok := s.inodes(dirPath, known)[st.inode]; ok && st.inode != 0 {
		return join(dirPath, spelled)
	}
	return path
}

// mayFold tries the name in the other case, which is far cheaper than a listing.
func (s *speller) mayFold(dirPath, name string) bool {
	swapped, ascii := []byte(name), true
	for i, b := range swapped {
		if lower := b | 0x20; 'a' <= lower && lower <= 'z' {
			swapped[i] ^= 0x20
		}
		ascii = ascii && b < utf8.RuneSelf
	}
	// APFS folds Unicode forms even where it keeps case apart.
	if string(swapped) == name || !ascii && runtime.GOOS == "darwin" {
		return !ascii
	}
	_, err := s.root.lstatAt(join(dirPath, string(swapped)))
	return err == nil
}

func (s *speller) list(dirPath string) *spellings {
	entries, _ := s.root.entriesAt(dirPath) // Without a listing, names stay as they are.
	known := &spellings{exact: make(pathSet, len(entries))}
	for _, entry := range entries {
		known.exact[entry.name] = true
	}
	if s.dirs == nil {
		s.dirs = make(map[string]*spellings)
	}
	s.dirs[dirPath] = known
	return known
}

func (s *spellings) cases() map[string]string {
	if s.byCase == nil {
		s.byCase = make(map[string]string, len(s.exact))
		for name := range s.exact {
			s.byCase[foldCase(name)] = name
		}
	}
	return s.byCase
}

func (s *speller) inodes(dirPath string, known *spellings) map[uint64]string {
	if known.byInode == nil {
		known.byInode = make(map[uint64]string, len(known.exact))
		for name := range known.exact {
			if st, err := s.root.lstatAt(join(dirPath, name)); err == nil {
				known.byInode[st.inode] = name
			}
		}
	}
	return known.byInode
}

func foldCase(name string) string {
	if !utf8.ValidString(name) {
		return name
	}
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// inFoldingDirectory reports whether some part of path may have other spellings.
func (s *speller) inFoldingDirectory(path string) bool {
	for prefix := range prefixes(path) {
		if s.mayFold(split(prefix)) {
			return true
		}
	}
	return false
}

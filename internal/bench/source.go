package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// A source is the tree that every tool starts from.
type source struct {
	name, dir string
	// paths and bytes leave out what is ignored.
	paths []string
	bytes int64
	// typical are the text files in the middle half by size, in a fixed random order.
	typical []string
}

// plainPath matches what every tool prints as it is, and takes for no pattern or setting.
var plainPath = regexp.MustCompile(`^(\w[\w.-]*/)*\w[\w.-]*$`)

func (b *bench) readSource() *source {
	dir := b.tree
	if dir == "" {
		dir = filepath.Join(strings.TrimSpace(b.hostCommand("go", "env", "GOROOT")), "src")
	}
	dir = must(filepath.EvalSymlinks(must(filepath.Abs(dir))))
	for _, own := range []string{b.scratch, b.keep} {
		path, err := filepath.Rel(dir, must(filepath.EvalSymlinks(own)))
		expect(err != nil || !filepath.IsLocal(path), "%s is inside the tree: choose another directory", own)
	}
	s := &source{name: filepath.Base(dir), dir: dir}
	b.source = s
	repo := b.open(b.shared(b.cli).dir)

	sizes := map[string]int{}
	for _, first := range must(repo.Log(b.ctx, oxygen.LogOptions{})) {
		for _, file := range first.Files {
			path := string(file)
			info := must(os.Lstat(filepath.Join(dir, path)))
			s.paths, s.bytes = append(s.paths, path), s.bytes+info.Size()
			if info.Mode().IsRegular() && info.Size() < megabyte && plainPath.MatchString(path) && isText(s.read(path)) {
				s.typical, sizes[path] = append(s.typical, path), int(info.Size())
			}
		}
	}
	slices.SortFunc(s.typical, func(x, y string) int { return cmp.Or(sizes[x]-sizes[y], strings.Compare(x, y)) })
	quarter := len(s.typical) / 4
	s.typical = s.typical[quarter : len(s.typical)-quarter]
	expect(len(s.typical) >= 4, "%s has too few text files", dir)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(s.typical), func(i, j int) { s.typical[i], s.typical[j] = s.typical[j], s.typical[i] })
	return s
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsAny(data, "\x00\r") && bytes.HasSuffix(data, []byte("\n"))
}

func (s *source) read(path string) []byte { return must(os.ReadFile(filepath.Join(s.dir, path))) }

// expectWhole fails if files are missing. Tools read a few ignore rules differently, so one in a hundred may be.
func (s *source) expectWhole(has func(path string) bool) {
	missing := slices.DeleteFunc(slices.Clone(s.typical), has)
	expect(len(missing) <= len(s.typical)/100, "files are missing: %.500s", strings.Join(missing, " "))
}

// copyTo copies the files, without any repository's own data.
func (s *source) copyTo(dir string) {
	check(fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{".git", ".jj", ".oxy"}, entry.Name()):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, path), 0o777)
		case entry.Type() == fs.ModeSymlink:
			return os.Symlink(must(os.Readlink(filepath.Join(s.dir, path))), filepath.Join(dir, path))
		case entry.Type().IsRegular():
			writeAged(filepath.Join(dir, path), s.read(path), must(entry.Info()).Mode().Perm()|0o600)
		}
		return nil
	}))
}

// writeAged backdates a file. Otherwise git would read it again on every command in the same second.
func writeAged(path string, data []byte, perm fs.FileMode) {
	check(os.WriteFile(path, data, perm))
	past := time.Now().Add(-time.Hour)
	check(os.Chtimes(path, past, past))
}

// An edit changes one line of one file.
type edit struct {
	path   string
	serial int
}

// edit returns the nth edit, which is the same for every tool. Neighbours are in different files.
func (s *source) edit(n int) edit { return edit{s.typical[n%len(s.typical)], n} }

// mark is both the text that the edit adds and the message of its commit.
func (e edit) mark() string { return fmt.Sprintf("edit-%07d", e.serial) }

func (e edit) apply(text []byte) []byte {
	lines := bytes.Split(text, []byte("\n"))
	at := rand.New(rand.NewPCG(uint64(e.serial), 1)).IntN(len(lines) - 1)
	lines[at] = slices.Concat(lines[at], []byte(" "+e.mark()))
	return bytes.Join(lines, []byte("\n"))
}

func (e edit) writeIn(dir string) {
	path := filepath.Join(dir, e.path)
	writeAged(path, e.apply(must(os.ReadFile(path))), 0o666)
}

//go:build unix

package worktree

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// files maps paths to text. A text that starts with one of these is a link, an
// executable or a submodule.
type files map[string]string

const (
	link      = "link:"
	program   = "program:"
	submodule = "submodule:"
)

func parseText(text string) (content.Mode, []byte) {
	for prefix, mode := range map[string]content.Mode{link: content.Symlink, program: content.Executable, submodule: content.Submodule} {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			return mode, []byte(rest)
		}
	}
	return content.Regular, []byte(text)
}

func fileOf(text string) content.File { return content.Describe(parseText(text)) }

func (f files) file(path string) content.File {
	if text, ok := f[path]; ok {
		return fileOf(text)
	}
	return content.File{}
}

func (f files) paths() []string { return slices.Sorted(maps.Keys(f)) }

func isUnder(path, dir string) bool {
	return dir == "" || path == dir || strings.HasPrefix(path, dir+"/")
}

func updatesBetween(from, to files) (updates []Update) {
	both := files{}
	maps.Copy(both, from)
	maps.Copy(both, to)
	for _, path := range both.paths() {
		if u := (Update{path, from.file(path), to.file(path)}); u.From != u.To {
			updates = append(updates, u)
		}
	}
	return updates
}

func (f files) source(updates []Update) Source {
	return func(i int, w io.Writer) error {
		_, data := parseText(f[updates[i].Path])
		_, err := w.Write(data)
		return err
	}
}

// A snapshot is a Baseline that knows those before it.
type snapshot struct {
	id      string
	files   files
	entries []Entry
	earlier map[string]*snapshot
	walks   int // calls of Under("")
}

func (s *snapshot) ID() string { return s.id }

func (s *snapshot) Under(path string) iter.Seq2[Entry, error] {
	if path == "" {
		s.walks++
	}
	return func(yield func(Entry, error) bool) {
		i, exact := slices.BinarySearchFunc(s.entries, Entry{Path: path}, compareEntries)
		if !exact && path != "" {
			i, _ = slices.BinarySearchFunc(s.entries, Entry{Path: path + "/"}, compareEntries)
		}
		for i < len(s.entries) && isUnder(s.entries[i].Path, path) && yield(s.entries[i], nil) {
			i++
		}
	}
}

func (s *snapshot) Since(id string) (entries []Entry, ok bool, _ error) {
	old, ok := s.earlier[id]
	if ok {
		for _, u := range updatesBetween(old.files, s.files) {
			entries = append(entries, Entry{u.Path, u.To})
		}
	}
	return entries, ok, nil
}

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Context() context.Context
}

// A fixture is a directory, its cache and a history of baselines.
type fixture struct {
	t        tester
	root     string
	options  Options
	baseline *snapshot
	history  map[string]*snapshot
	serial   int
}

func newFixture(t tester, tracked files) *fixture {
	t.Helper()
	return newFixtureIn(t, "", tracked)
}

func newFixtureIn(t tester, parent string, tracked files) *fixture {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "worktree")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	f := &fixture{t: t, root: filepath.Join(dir, "root"), history: map[string]*snapshot{}}
	f.options = Options{CacheFile: filepath.Join(dir, "cache"), ExcludeFiles: []string{filepath.Join(dir, "exclude")}}
	require.NoError(t, os.Mkdir(f.root, 0o777))
	f.write(tracked)
	f.track(tracked)
	return f
}

// tree stands for a new process.
func (f *fixture) tree() *Tree { return Open(f.root, f.options) }

func (f *fixture) at(path string) string { return filepath.Join(f.root, path) }

func (f *fixture) must(err error) {
	f.t.Helper()
	require.NoError(f.t, err)
}

func (f *fixture) track(tracked files) {
	f.serial++
	f.baseline = &snapshot{id: fmt.Sprint(f.serial), files: maps.Clone(tracked), earlier: f.history}
	for _, path := range tracked.paths() {
		f.baseline.entries = append(f.baseline.entries, Entry{path, tracked.file(path)})
	}
	f.history[f.baseline.id] = f.baseline
}

// write puts files on disk, in place where it can, and removes what is in the way.
func (f *fixture) write(all files) {
	f.t.Helper()
	for _, path := range all.paths() {
		mode, data := parseText(all[path])
		for prefix := range prefixes(path) {
			info, err := os.Lstat(f.at(prefix))
			if err == nil && (prefix != path && !info.IsDir() || prefix == path && (!info.Mode().IsRegular() || !mode.IsFile())) {
				f.remove(prefix)
			}
		}
		f.must(os.MkdirAll(f.at(parentOf(path)), 0o777))
		switch mode {
		case content.Symlink:
			f.must(os.Symlink(string(data), f.at(path)))
		case content.Submodule:
			f.must(os.Mkdir(f.at(path), 0o777))
		default:
			f.must(os.WriteFile(f.at(path), data, 0o644))
			f.must(os.Chmod(f.at(path), map[content.Mode]fs.FileMode{content.Regular: 0o644, content.Executable: 0o755}[mode]))
		}
	}
}

func (f *fixture) remove(path string) {
	f.t.Helper()
	f.must(os.RemoveAll(f.at(path)))
}

// disk returns every file and link, and every directory, by a plain walk.
func (f *fixture) disk() (all files, dirs []string) {
	f.t.Helper()
	all = files{}
	f.must(filepath.WalkDir(f.root, func(full string, entry fs.DirEntry, err error) error {
		if err != nil || full == f.root {
			return err
		}
		path := full[len(f.root)+1:]
		info, err := entry.Info()
		f.must(err)
		switch {
		case info.IsDir():
			dirs = append(dirs, path)
		case info.Mode().IsRegular():
			data, err := os.ReadFile(full)
			f.must(err)
			if all[path] = string(data); info.Mode()&0o100 != 0 && !f.options.NoExecutableBit {
				all[path] = program + all[path]
			}
		case info.Mode()&fs.ModeSymlink != 0:
			text, err := os.Readlink(full)
			f.must(err)
			all[path] = link + text
		}
		return nil
	}))
	return all, dirs
}

func (f *fixture) files() files {
	f.t.Helper()
	all, _ := f.disk()
	return all
}

// settle waits until the file system's clock has passed every write so far.
func (f *fixture) settle() {
	c := &f.tree().clock
	for before := c.now(); c.now() == before; {
		time.Sleep(time.Millisecond)
	}
}

// warm leaves a cache that vouches for everything.
func (f *fixture) warm() {
	f.t.Helper()
	f.settle()
	f.must(os.RemoveAll(f.options.CacheFile))
	f.status()
}

func (f *fixture) status(paths ...string) []string {
	f.t.Helper()
	return f.scan(ScanOptions{Paths: paths})
}

func (f *fixture) scan(options ScanOptions) []string {
	f.t.Helper()
	result, err := f.tree().Scan(f.t.Context(), f.baseline, options)
	f.must(err)
	return describe(result)
}

func describe(result Result) []string {
	lines := []string{}
	for _, c := range result.Changes {
		lines = append(lines, fmt.Sprintf("%s %s", c.Status, c.Path))
	}
	for _, s := range result.Skipped {
		lines = append(lines, skipped(s.Path, s.Reason))
	}
	for _, path := range result.Unmatched {
		lines = append(lines, "unmatched "+path)
	}
	for _, path := range result.Ignored {
		lines = append(lines, "ignored "+path)
	}
	return lines
}

func skipped(path string, reason Reason) string { return fmt.Sprintf("skipped %s: %s", path, reason) }

// expect checks a full scan without the cache, then filling it, then using it.
func (f *fixture) expect(lines ...string) {
	f.t.Helper()
	lines = append([]string{}, lines...)
	require.Equal(f.t, lines, f.status())
	f.warm()
	require.Equal(f.t, lines, f.status())
}

// checkOut applies the difference between the baseline and to, and tracks to.
func (f *fixture) checkOut(to files) []Finding {
	f.t.Helper()
	updates := updatesBetween(f.baseline.files, to)
	surprises, err := f.tree().Apply(f.t.Context(), updates, to.source(updates), ApplyOptions{})
	f.must(err)
	f.track(to)
	return surprises
}

func (f *fixture) survey(to files) []Finding {
	f.t.Helper()
	findings, err := f.tree().Survey(f.t.Context(), updatesBetween(f.baseline.files, to))
	f.must(err)
	return findings
}

func numbered(pattern string, count int) files {
	all := files{}
	for i := range count {
		all[fmt.Sprintf(pattern, i)] = fmt.Sprintln("file", i)
	}
	return all
}

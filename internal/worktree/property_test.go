//go:build unix

package worktree

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/ignore"
)

// check runs a property from a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, property)
}

// Few names, so that edits collide. "a.b" sorts between "a" and "a/b".
var (
	anyPath = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a.b"}), 1, 3),
		func(names []string) string { return strings.Join(names, "/") })
	anyDir   = rapid.Map(anyPath, parentOf)
	anyText  = rapid.SampledFrom([]string{"one", "two", "", program + "one", link + "a", link + "../b"})
	anyRules = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b/", "/a.b", "*.b", "!a", "!b", "a/**", "!*.b", "*"}), 0, 3),
		func(lines []string) string { return strings.Join(lines, "\n") })
	anyFiles = rapid.Custom(func(t *rapid.T) files {
		all := files{}
		for range rapid.IntRange(0, 8).Draw(t, "count") {
			all.put(anyPath.Draw(t, "path"), anyText.Draw(t, "text"))
		}
		return all
	})
)

// put adds a file and drops those that cannot exist beside it.
func (f files) put(path, text string) {
	maps.DeleteFunc(f, func(other, _ string) bool { return isUnder(other, path) || isUnder(path, other) })
	f[path] = text
}

// naiveScan decides each path by itself, from a plain walk.
func (f *fixture) naiveScan() (changes []Change) {
	disk, dirs := f.disk()
	tracked := f.baseline.files
	for _, u := range updatesBetween(tracked, disk) {
		switch {
		case u.From.Mode == content.Submodule && slices.Contains(dirs, u.Path):
		case !u.To.Exists():
			changes = append(changes, Change{u.Path, Deleted, u.From, u.To})
		case u.From.Exists():
			changes = append(changes, Change{u.Path, Modified, u.From, u.To})
		case f.naiveIsNew(disk, u.Path):
			u.To.ID = content.ID{}
			changes = append(changes, Change{u.Path, Added, u.From, u.To})
		}
	}
	return changes
}

func (f *fixture) naiveIsNew(disk files, path string) bool {
	excludes, _ := os.ReadFile(f.options.ExcludeFiles[0])
	rules := (*ignore.Rules)(nil).With("", excludes)
	for prefix := range prefixes(path) {
		dir := parentOf(prefix)
		_, nested := disk[join(dir, ".git")]
		if nested && dir != "" || nameOf(prefix) == ".git" || f.baseline.files.file(dir).Mode == content.Submodule {
			return false
		}
		for _, name := range ignore.FileNames {
			if mode, text := parseText(disk[join(dir, name)]); mode.IsFile() {
				rules = rules.With(dir, text)
			}
		}
		kind := ignore.Directory
		if prefix == path {
			kind = ignore.File
		}
		if rules.Ignores(prefix, kind) {
			return false
		}
	}
	return true
}

// removeUnlinked removes a path, unless the way to it leads through a link.
func (f *fixture) removeUnlinked(path string) {
	disk, dirs := f.disk()
	if _, isFile := disk[path]; isFile || slices.Contains(dirs, path) {
		f.remove(path)
	}
}

func TestCachedScanAgreesWithAPlainWalk(t *testing.T) {
	check(t, func(t *rapid.T) {
		f := newFixture(t, anyFiles.Draw(t, "start"))
		tree := f.tree()
		anyMarker := rapid.Custom(func(t *rapid.T) string {
			return join(anyDir.Draw(t, "dir"), rapid.SampledFrom([]string{".gitignore", ".gitignore", ".oxyignore", ".git"}).Draw(t, "name"))
		})
		t.Repeat(map[string]func(*rapid.T){
			"write":         func(t *rapid.T) { f.write(files{anyPath.Draw(t, "path"): anyText.Draw(t, "text")}) },
			"remove":        func(t *rapid.T) { f.removeUnlinked(anyPath.Draw(t, "path")) },
			"write marker":  func(t *rapid.T) { f.write(files{anyMarker.Draw(t, "path"): anyRules.Draw(t, "rules")}) },
			"remove marker": func(t *rapid.T) { f.removeUnlinked(anyMarker.Draw(t, "path")) },
			"exclude": func(t *rapid.T) {
				f.must(os.WriteFile(f.options.ExcludeFiles[0], []byte(anyRules.Draw(t, "rules")), 0o666))
			},
			"commit": func(t *rapid.T) {
				tracked, disk := maps.Clone(f.baseline.files), f.files()
				for _, c := range f.naiveScan() {
					if !rapid.Bool().Draw(t, c.Path) {
						continue
					}
					if delete(tracked, c.Path); c.Status != Deleted {
						tracked.put(c.Path, disk[c.Path])
						_, err := tree.Inspect(t.Context(), c.Path)
						f.must(err)
					}
				}
				f.track(tracked)
			},
			"track anything": func(t *rapid.T) {
				tracked := maps.Clone(f.baseline.files)
				tracked.put(anyPath.Draw(t, "path"), rapid.OneOf(anyText, rapid.Just(submodule+"1")).Draw(t, "text"))
				f.track(tracked)
			},
			"untrack": func(t *rapid.T) {
				tracked, dir := maps.Clone(f.baseline.files), anyPath.Draw(t, "path")
				maps.DeleteFunc(tracked, func(path, _ string) bool { return isUnder(path, dir) })
				f.track(tracked)
			},
			"forget baselines": func(*rapid.T) { clear(f.history) },
			"new process":      func(*rapid.T) { tree = f.tree() },
			"save the cache": func(t *rapid.T) {
				if rapid.Bool().Draw(t, "settle") {
					f.settle()
				}
				s := &scan{ctx: t.Context(), tree: tree, baseline: f.baseline}
				s.save(1 << 40)
				_, err := s.everything()
				f.must(err)
			},
			"scan a path": func(t *rapid.T) {
				path := anyPath.Draw(t, "path")
				result, err := tree.Scan(t.Context(), f.baseline, ScanOptions{Paths: []string{path}})
				f.must(err)
				all := f.naiveScan()
				require.Subset(t, all, result.Changes)
				require.Subset(t, result.Changes, slices.DeleteFunc(all, func(c Change) bool { return !isUnder(c.Path, path) }))
				for _, c := range result.Changes {
					require.True(t, isUnder(c.Path, path) || c.Status == Deleted && isUnder(path, c.Path), c.Path)
				}
			},
			"": func(t *rapid.T) {
				result, err := tree.Scan(t.Context(), f.baseline, ScanOptions{})
				f.must(err)
				require.Equal(t, f.naiveScan(), result.Changes)
			},
		})
	})
}

func TestApplyReachesAnyStateFromAnyOther(t *testing.T) {
	check(t, func(t *rapid.T) {
		from, to := anyFiles.Draw(t, "from"), anyFiles.Draw(t, "to")
		f := newFixture(t, from)
		for _, finding := range f.survey(to) {
			require.Equal(t, Finding{Path: finding.Path, Found: from.file(finding.Path)}, finding)
		}
		for range 2 {
			f.track(from)
			require.Empty(t, f.checkOut(to))
			disk, dirs := f.disk()
			require.Equal(t, to, disk)
			for _, dir := range dirs {
				require.True(t, slices.ContainsFunc(to.paths(), func(path string) bool { return isUnder(path, dir) }), "%s is empty", dir)
			}
		}
	})
}

func TestApplyKeepsEveryEditAndSurveyForetellsIt(t *testing.T) {
	check(t, func(t *rapid.T) {
		from, to, edits := anyFiles.Draw(t, "from"), anyFiles.Draw(t, "to"), anyFiles.Draw(t, "edits")
		for path := range edits {
			edits[path] += " edited"
		}
		f := newFixture(t, from)
		f.write(edits)
		updates := updatesBetween(from, to)
		var foretold, surprised []string
		for i, finding := range f.survey(to) {
			if u := updates[i]; finding.Obstacle != "" || finding.Found != u.From && finding.Found != u.To {
				foretold = append(foretold, u.Path)
			}
		}
		for _, finding := range f.checkOut(to) {
			surprised = append(surprised, finding.Path)
		}
		require.Equal(t, foretold, surprised)
		disk := f.files()
		for path, text := range edits {
			require.Equal(t, text, disk[path])
		}
		for _, u := range updates {
			require.Equal(t, slices.Contains(surprised, u.Path), disk.file(u.Path) != u.To, u.Path)
		}
	})
}

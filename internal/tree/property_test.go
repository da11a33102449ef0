package tree_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/diff"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// The pools are tiny, so that people often collide.
var (
	somePaths = []string{"f", "g", "d/f", "f/g", "d", "f~file", "f~file/g"}
	someLines = []string{"a\n", "b\n", "c\n", "d\n", "\n", "e\r\n", "=======\n", "<<<<<<< x\n", strings.Repeat("long", 130) + "\n"}
	someModes = []content.Mode{content.Regular, content.Executable, content.Symlink, content.Submodule}
)

// A crowd is people who commit and merge at random.
type crowd struct {
	*rapid.T
	people []*branch
	paths  []string
	lines  []string
	// Some lines are unique, so that they can be traced: those written, and those that each change took out.
	unique  int
	written []string
	removed map[change.ID][]string
}

// forCrowds checks a property of random histories.
func forCrowds(t *testing.T, property func(*crowd)) {
	t.Helper()
	db := newStore(t)
	rapid.Check(t, func(t *rapid.T) {
		batch := db.Begin(t.Context())
		defer batch.Close()
		c := &crowd{T: t, removed: map[change.ID][]string{}}
		c.paths, c.lines = somePaths[:1+c.below(len(somePaths))], someLines[:2+c.below(len(someLines)-1)]
		base := newWorld(t, batch).empty()
		const text = "a\nb\nc\nd\na\n"
		shared := c.oneIn(2)
		if shared {
			base.write("f", text)
		}
		for i := range 2 + c.below(3) {
			c.people = append(c.people, base.fork(fmt.Sprint("p", i)))
			if !shared && !c.oneIn(4) {
				c.people[i].write("f", text)
			}
		}
		t.Repeat(map[string]func(*rapid.T){"act": func(*rapid.T) { c.act() }})
		property(c)
	})
}

func (c *crowd) below(n int) int  { return rapid.IntRange(0, 1<<16).Draw(c.T, "") % n }
func (c *crowd) oneIn(n int) bool { return c.below(n) == n-1 }

func pick[T any](c *crowd, from []T) T { return from[c.below(len(from))] }

func (c *crowd) act() {
	b, other := pick(c, c.people), pick(c, c.people)
	switch c.below(9) {
	case 0, 1, 2, 3, 4:
		c.work(b)
	case 5:
		c.Logf("%s takes in %s", b.Name(b.signer), b.Name(other.signer))
		b.union(other)
	case 6, 7:
		c.Logf("%s merges %s", b.Name(b.signer), b.Name(other.signer))
		c.settle(b.union(other))
	case 8:
		if len(other.log) > 0 {
			id := pick(c, other.log).ID
			c.Logf("%s picks %.12s", b.Name(b.signer), id)
			b.receive(b.lacking(other.closure(id))...)
		}
	}
}

func (c *crowd) settle(b *branch) {
	c.Logf("  before settling: %v", b.files())
	b.settle()
	require.False(c, b.settle(), "settling again")
}

// work commits edits to a few files, and compares the result with the workspace.
func (c *crowd) work(b *branch) {
	before, d, had := b.files(), b.Draft(), c.uniqueLines(b)
	want, touched := maps.Clone(before), map[string]bool{}
	for range 1 + c.below(2) {
		from := pick(c, append(slices.Sorted(maps.Keys(before)), pick(c, c.paths)))
		to := from
		if c.oneIn(6) {
			to = pick(c, c.paths)
		}
		if !touched[from] && !touched[to] && c.change(b, d, want, from, to) {
			touched[from], touched[to] = true, true
		}
	}
	changed, remarked := b.commit(d)
	got := b.files()
	if changed {
		c.Logf("%s commits %.12s: %v", b.Name(b.signer), b.last(), got)
		has := c.uniqueLines(b)
		c.written = slices.AppendSeq(c.written, maps.Keys(has))
		c.removed[b.last()] = slices.DeleteFunc(slices.Collect(maps.Keys(had)), func(line string) bool { return has[line] >= had[line] })
	}
	for _, e := range remarked {
		require.Equal(c, withoutMarkers(want[e.Path]), withoutMarkers(got[e.Path]), e.Path)
		want[e.Path] = got[e.Path]
	}
	require.Equal(c, want, got)
}

func isMarker(line string) bool {
	return slices.ContainsFunc([]string{"<<<<<<<", "=======", ">>>>>>>"}, func(m string) bool { return strings.HasPrefix(line, m) })
}

func withoutMarkers(f file) file {
	f.text = strings.Join(slices.DeleteFunc(diff.Lines(f.text), isMarker), "")
	return f
}

// change drafts one file's change, if a workspace could hold it, and makes it in want.
func (c *crowd) change(b *branch, d *tree.Draft, want map[string]file, from, to string) bool {
	old := b.entry(from)
	if old.Exists() && c.oneIn(8) {
		c.Logf("  delete %s", from)
		require.NoError(c, d.Delete(old))
		delete(want, from)
		return true
	}
	for path := range want {
		if path != from && (path == to || strings.HasPrefix(path, to+"/") || strings.HasPrefix(to, path+"/")) {
			return false
		}
	}
	f := want[from]
	if from == to || !old.Exists() || c.oneIn(2) {
		if f = c.edit(f); f.mode == content.Symlink {
			f.text = strings.ReplaceAll(f.text, "\x00", "0") // which no link has
		}
	}
	record := d.Modify
	if !old.Exists() {
		require.NoError(c, d.Add(f.at(to)))
	} else {
		if c.oneIn(4) {
			c.Logf("  resolve")
			record = d.Resolve
		}
		held, err := record(old, f.at(to))
		require.NoError(c, err)
		if held != nil {
			require.True(c, old.Conflicted && f != withoutMarkers(f), "held without markers")
			return false
		}
	}
	c.Logf("  %s to %s: %v", from, to, f)
	delete(want, from)
	want[to] = f
	return true
}

func (c *crowd) edit(f file) file {
	switch {
	case c.oneIn(12):
		return file{pick(c, someModes[:2]), pick(c, c.lines) + "\x00"}
	case c.oneIn(10) && f.text != "" && len(f.text) < content.MaxPath:
		return file{pick(c, someModes), f.text}
	case !f.mode.IsFile() || strings.Contains(f.text, "\x00"):
		f = regular("")
	case c.oneIn(2):
		f = withoutMarkers(f)
	}
	lines := diff.Lines(f.text)
	for range 1 + c.below(2) {
		at := c.below(len(lines) + 1)
		lines = slices.Delete(lines, at, min(at+c.below(3), len(lines)))
		for range c.below(3) {
			line := pick(c, c.lines)
			if c.oneIn(3) {
				line, c.unique = fmt.Sprintf("u%d\n", c.unique), c.unique+1
			}
			lines = slices.Insert(lines, at, line)
		}
	}
	if f.text = strings.Join(lines, ""); c.oneIn(8) {
		f.text = strings.TrimSuffix(f.text, "\n")
	}
	return f
}

var uniqueLine = regexp.MustCompile(`u\d+`)

// uniqueLines counts those that can be read in a file, or in a side that has no markers.
func (c *crowd) uniqueLines(b *branch) map[string]int {
	counts := map[string]int{}
	count := func(text string) {
		for _, line := range uniqueLine.FindAllString(text, -1) {
			counts[line]++
		}
	}
	for _, f := range b.files() {
		count(f.text)
	}
	for _, conflict := range b.conflicts() {
		for _, side := range conflict.Sides {
			if conflict.Lines.End == 0 {
				count(b.sideText(side))
			}
		}
	}
	return counts
}

func (c *crowd) everything() *branch { return c.people[0].fork("all").union(c.people...) }

// replay applies a branch's changes in another order and in other batches.
func (c *crowd) replay(b *branch) *branch {
	replica, arrived := b.empty(), map[change.ID]bool{}
	var batch []*change.Change
	for rest := slices.Clone(b.log); len(rest) > 0; {
		next := pick(c, slices.DeleteFunc(slices.Clone(rest), func(next *change.Change) bool {
			return slices.ContainsFunc(next.Deps, func(id change.ID) bool { return !arrived[id] })
		}))
		rest = slices.DeleteFunc(rest, func(other *change.Change) bool { return other == next })
		if batch, arrived[next.ID] = append(batch, next), true; c.oneIn(2) {
			replica.receive(batch...).picture()
			batch = nil
		}
	}
	return replica.receive(batch...)
}

func (c *crowd) requireOneRendering(b *branch) {
	want := b.picture()
	require.Equal(c, want, b.empty().receive(b.log...).picture())
	require.Equal(c, want, c.replay(b).picture())
}

// resolveAll ends every conflict in one commit.
func (c *crowd) resolveAll(b *branch) {
	d, want := b.Draft(), b.files()
	c.Logf("resolving %v", want)
	for path, f := range want {
		if old := b.entry(path); old.Conflicted {
			if old.Markers > 0 {
				want[path] = withoutMarkers(f)
			}
			held, err := d.Resolve(old, want[path].at(path))
			require.NoError(c, err)
			require.Empty(c, held)
		}
	}
	b.commit(d)
	require.Equal(c, want, b.files())
	require.Empty(c, b.conflicts())
}

func TestEqualSetsRenderEqually(t *testing.T) {
	forCrowds(t, func(c *crowd) {
		c.requireOneRendering(pick(c, c.people))
		c.requireOneRendering(c.everything())
	})
}

func TestEveryConflictCanBeReadAndResolved(t *testing.T) {
	forCrowds(t, func(c *crowd) {
		b := c.everything()
		if c.oneIn(2) {
			c.settle(b)
		}
		listed := map[string]bool{}
		for _, conflict := range b.conflicts() {
			listed[conflict.Path] = true
			require.GreaterOrEqual(c, len(conflict.Sides), 2)
			for _, side := range conflict.Sides {
				require.Contains(c, b.changes, side.Change)
				e, err := b.SideOf(conflict.Path, side.Change)
				require.NoError(c, err)
				if e.Exists() {
					require.Len(c, b.text(e), int(e.Size))
				}
			}
		}
		for path := range b.files() {
			require.Equal(c, listed[path], b.entry(path).Conflicted, path)
		}
		c.resolveAll(b)
		c.requireOneRendering(b)
	})
}

func TestNoLineGoesMissing(t *testing.T) {
	forCrowds(t, func(c *crowd) {
		b := c.everything()
		if c.oneIn(2) {
			c.settle(b)
		}
		shown := c.uniqueLines(b)
		for _, commit := range b.log {
			for _, line := range c.removed[commit.ID] {
				shown[line]++
			}
		}
		for _, line := range c.written {
			require.Positive(c, shown[line], "%s is not in %v", line, b.files())
		}
	})
}

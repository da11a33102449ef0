package rename

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A tree maps paths to content. As in ls -F, a path that ends in @ is a link
// and one that ends in * is executable.
type tree map[string]string

// files lists the tree in no fixed order.
func (t tree) files() []File {
	var files []File
	for path, data := range t {
		mode := content.Regular
		switch path[len(path)-1] {
		case '@':
			mode = content.Symlink
		case '*':
			mode = content.Executable
		}
		files = append(files, File{path, content.Describe(mode, []byte(data))})
	}
	return files
}

func reader(deleted, added tree) func(File) ([]byte, error) {
	all := maps.Clone(deleted)
	maps.Copy(all, added)
	return func(f File) ([]byte, error) { return []byte(all[f.Path]), nil }
}

// text returns a line of ten bytes for each letter.
func text(letters string) string {
	var lines strings.Builder
	for _, letter := range letters {
		lines.WriteString(strings.Repeat(string(letter), 9) + "\n")
	}
	return lines.String()
}

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		name           string
		deleted, added tree
		want           []Pair
	}{
		{"equal", tree{"a": "x"}, tree{"b*": "x"}, []Pair{{"a", "b*", 100}}},
		{"equal binaries", tree{"a": "\x00"}, tree{"b": "\x00"}, []Pair{{"a", "b", 100}}},
		{"the same base name", tree{"d/a": "x"}, tree{"d/b": "x", "e/a": "x"}, []Pair{{"d/a", "e/a", 100}}},
		{"the same directory", tree{"e/a": "x"}, tree{"d/b": "x", "e/c": "x"}, []Pair{{"e/a", "e/c", 100}}},
		{"a moved directory", tree{"old/p/f": "x", "old/q/f": "x"}, tree{"a/q/f": "x", "b/p/f": "x"},
			[]Pair{{"old/q/f", "a/q/f", 100}, {"old/p/f", "b/p/f", 100}}},
		{"empty with one name", tree{"d/init": ""}, tree{"e/init": "", "e/other": ""}, []Pair{{"d/init", "e/init", 100}}},
		{"empty with two names", tree{"a": ""}, tree{"b": ""}, nil},
		{"empty and ambiguous", tree{"d/init": ""}, tree{"e/init": "", "f/init": ""}, nil},
		{"equal links", tree{"a@": "x"}, tree{"b@": "x"}, []Pair{{"a@", "b@", 100}}},
		{"a link and a file", tree{"a@": "x"}, tree{"b": "x"}, nil},

		{"half the same", tree{"a": text("abcd")}, tree{"b": text("abxy")}, []Pair{{"a", "b", 50}}},
		{"less than half", tree{"a": text("abcd")}, tree{"b": text("abxyz")}, nil},
		{"repeated lines count as often as both have them", tree{"a": text("aaab")}, tree{"b": text("axyz")}, nil},
		{"long lines count more", tree{"a": text("a") + "1\n2\n"}, tree{"b": text("a") + "3\n4\n"}, []Pair{{"a", "b", 71}}},
		{"new line endings", tree{"a": "one\ntwo\n"}, tree{"b": "one\r\ntwo\r\n"}, []Pair{{"a", "b", 99}}},
		{"similar binaries", tree{"a": text("abc") + "\x00"}, tree{"b": text("abd") + "\x00"}, nil},
		{"equal before similar", tree{"a": text("abc")}, tree{"d/a": text("abd"), "z": text("abc")}, []Pair{{"a", "z", 100}}},
		{"the most similar first", tree{"a": text("abcde"), "b": text("abcxy")}, tree{"c": text("abcdz"), "d": text("abcdef")},
			[]Pair{{"b", "c", 60}, {"a", "d", 83}}},
		{"the path breaks a tie", tree{"a": text("abc"), "b": text("abd")}, tree{"d/b": text("abe")}, []Pair{{"b", "d/b", 66}}},
	} {
		pairs, err := Detect(c.deleted.files(), c.added.files(), reader(c.deleted, c.added))
		require.NoError(t, err)
		assert.Equal(t, c.want, pairs, c.name)
	}
}

func TestReadsOnlyWhatMightPair(t *testing.T) {
	failure := errors.New("unreadable")
	detect := func(deleted, added tree) error {
		_, err := Detect(deleted.files(), added.files(), func(File) ([]byte, error) { return nil, failure })
		return err
	}
	assert.NoError(t, detect(nil, tree{"b": "x"}))
	assert.NoError(t, detect(tree{"a": "x"}, tree{"b": "x", "c": "y"}))
	assert.NoError(t, detect(tree{"a": "x"}, tree{"b": "xxx"}))
	assert.ErrorIs(t, detect(tree{"a": "x"}, tree{"b": "xx"}), failure)
}

// A crowd is many files that share boilerplate, all renamed and edited.
type crowd struct {
	name        string
	common, own int  // lines of each file
	scrambled   bool // whether the new names are unrelated to the old
}

var crowds = []crowd{
	{"distinct files", 10, 90, true},
	{"mostly boilerplate", 40, 5, true},
	{"only boilerplate survives", 100, 0, false},
}

func (c crowd) build(n int) (deleted, added tree, origins map[string]string) {
	deleted, added, origins = tree{}, tree{}, map[string]string{}
	for i := range n {
		var body strings.Builder
		for line := range c.common {
			fmt.Fprintln(&body, "// common line", line)
		}
		for line := range c.own {
			fmt.Fprintln(&body, "line", line, "of file", i)
		}
		from, to := fmt.Sprint("old/", i), fmt.Sprint("new/", i)
		if c.scrambled {
			to = fmt.Sprint("new/renamed", i*7919%n)
		}
		deleted[from], added[to], origins[to] = body.String()+from, body.String()+to, from
	}
	return deleted, added, origins
}

func TestCrowds(t *testing.T) {
	for _, c := range crowds {
		deleted, added, want := c.build(300)
		pairs, err := Detect(deleted.files(), added.files(), reader(deleted, added))
		require.NoError(t, err)
		got := map[string]string{}
		for _, pair := range pairs {
			got[pair.To] = pair.From
		}
		assert.Equal(t, want, got, c.name)
	}
}

func TestTiesAreOneToOneInAnyOrder(t *testing.T) {
	deleted, added := tree{}, tree{}
	for i := range 60 {
		deleted[fmt.Sprint("old", i)] = text("abc") + fmt.Sprint(i%20)
		added[fmt.Sprint("new", i)] = text("abc") + fmt.Sprint(i%30+10)
	}
	from, to := deleted.files(), added.files()
	pairs, err := Detect(from, to, reader(deleted, added))
	require.NoError(t, err)
	origins := map[string]bool{}
	for _, pair := range pairs {
		origins[pair.From] = true
	}
	assert.Len(t, origins, 60)

	slices.Reverse(from)
	again, err := Detect(from, to, reader(deleted, added))
	require.NoError(t, err)
	assert.Equal(t, pairs, again)
}

func TestFilesBeyondTheBudgetAreReadAgain(t *testing.T) {
	deleted, added, origins := crowds[0].build(3)
	p := pool{newEntries(deleted.files()), newEntries(added.files())}
	full := &scorer{read: reader(deleted, added), room: 0}
	for _, entries := range [][]*entry{p.from, p.to} {
		_, err := full.sampleTexts(entries)
		require.NoError(t, err)
		assert.Nil(t, entries[0].tokens)
	}
	matches, err := full.matches(p)
	require.NoError(t, err)
	require.Len(t, matches, 3)
	for _, m := range matches {
		assert.Equal(t, origins[m.to.Path], m.from.Path)
	}
}

func TestRepeatedLinesMakeOneToken(t *testing.T) {
	tokens := tokenize([]byte(strings.Repeat("ab\n", 200_000)))
	require.Len(t, tokens, 1)
	assert.Equal(t, 600_000, tokens[0].size)
}

func BenchmarkTenThousandRenames(b *testing.B) {
	for _, c := range crowds {
		b.Run(c.name, func(b *testing.B) {
			deleted, added, _ := c.build(10_000)
			from, to, read := deleted.files(), added.files(), reader(deleted, added)
			for b.Loop() {
				pairs, err := Detect(from, to, read)
				require.NoError(b, err)
				require.Len(b, pairs, len(to))
			}
		})
	}
}

package tree_test

import (
	"encoding/hex"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
)

var makeFixtures = flag.Bool("make-fixtures", false, "write "+goldenMerges+", if it is not there")

const (
	goldenMerges = "testdata/merges1.txtar"
	goldenIntro  = `What every version must show for these changes of format 1. Never edit this file.

CASE/changes has each change, as its signer and body, and the content that it names, in hexadecimal.
"CASE/0 2" is what the first and the third change show, in any order that their dependencies allow.
`
)

// TestGoldenMerges starts from stored bytes, so it holds however commits come to be recorded.
func TestGoldenMerges(t *testing.T) {
	if *makeFixtures {
		writeGoldenMerges(t)
	}
	archive, err := txtar.ParseFile(goldenMerges)
	require.NoError(t, err)
	want, shown := map[string]string{}, map[string]string{}
	for _, f := range archive.Files {
		if name, found := strings.CutSuffix(f.Name, "/changes"); found {
			maps.Copy(shown, everyState(t, name, string(f.Data)))
		} else {
			want[f.Name] = string(f.Data)
		}
	}
	require.NotEmpty(t, want)
	require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(shown)))
	for name := range want {
		require.Equal(t, want[name], shown[name], name)
	}
}

// everyState describes each subset of a case's changes, and requires that every order of arrival agrees.
func everyState(t *testing.T, name, stored string) map[string]string {
	t.Helper()
	empty := start(t)
	var changes []*change.Change
	for line := range strings.Lines(stored) {
		signer, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		data, err := hex.DecodeString(encoded)
		require.NoError(t, err)
		if signer == "content" {
			_, err = empty.PutBlob(data)
			require.NoError(t, err)
			continue
		}
		key := empty.fork(signer).signer
		c, err := change.Decode(change.ID(identity.Signed{Body: data, Signer: key}.ID(change.Domain)), key, data)
		require.NoError(t, err)
		changes = append(changes, c)
	}
	states := map[string]string{}
	var extend func(b *branch)
	extend = func(b *branch) {
		missing := b.lacking(changes)
		for _, c := range missing {
			if slices.ContainsFunc(missing, func(other *change.Change) bool { return slices.Contains(c.Deps, other.ID) }) {
				continue
			}
			next := b.fork("owner").receive(c)
			var members []int
			for i, c := range changes {
				if slices.Contains(next.log, c) {
					members = append(members, i)
				}
			}
			key, shown := name+"/"+strings.Trim(fmt.Sprint(members), "[]"), next.describe()
			if states[key] == "" {
				states[key] = shown
				require.Equal(t, shown, empty.fork("owner").receive(next.log...).describe(), "%s, all at once", key)
			}
			require.Equal(t, states[key], shown, "%s, in another order", key)
			extend(next)
		}
	}
	extend(empty)
	return states
}

func (b *branch) describe() string {
	p, text := b.picture(), &strings.Builder{}
	fmt.Fprintf(text, "tree %x\n", p.Hash)
	for _, path := range slices.Sorted(maps.Keys(p.Files)) {
		fmt.Fprintf(text, "file %q %d %q\n", path, p.Files[path].mode, p.Files[path].text)
	}
	for _, c := range p.Conflicts {
		fmt.Fprintf(text, "conflict %q %s, ancestor %q\n", c.Path, c.Kind, c.Ancestor)
		for _, side := range c.Sides {
			fmt.Fprintf(text, "  side %.12s %q %d %q\n", side.Change, side.Path, side.Mode, b.sideText(side))
		}
	}
	return text.String()
}

func writeGoldenMerges(t *testing.T) {
	t.Helper()
	require.NoFileExists(t, goldenMerges, "a fixture is never overwritten")
	archive, cases := &txtar.Archive{Comment: []byte(goldenIntro)}, mergeCases(t)
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		b, stored := cases[name], ""
		for _, c := range b.log {
			for blob := range c.Blobs {
				data, err := b.Blob(blob.ID)
				require.NoError(t, err)
				stored += fmt.Sprintf("content %x\n", data)
			}
			body, err := c.Body()
			require.NoError(t, err)
			stored += fmt.Sprintf("%s %x\n", b.Name(c.Signer), body)
		}
		archive.Files = append(archive.Files, txtar.File{Name: name + "/changes", Data: []byte(stored)})
		states := everyState(t, name, stored)
		for _, key := range slices.Sorted(maps.Keys(states)) {
			archive.Files = append(archive.Files, txtar.File{Name: key, Data: []byte(states[key])})
		}
	}
	require.NoError(t, os.MkdirAll("testdata", 0o777))
	require.NoError(t, os.WriteFile(goldenMerges, txtar.Format(archive), 0o666))
}

// mergeCases follows docs/merge-model.md. Each branch's log is the changes of a case.
func mergeCases(t *testing.T) map[string]*branch {
	t.Helper()
	cases := map[string]*branch{}
	// The first text is the base, and each other is a rival edit of it.
	for name, texts := range map[string][]string{
		"edits apart":              {abc, "x\nb\nc\nd\n", "a\nb\nc\ny\n"},
		"one line twice":           {abc, "a\nx\nc\nd\n", "a\ny\nc\nd\n"},
		"three sides":              {abc, "a\nx\nc\nd\n", "a\ny\nc\nd\n", "a\nz\nc\nd\n"},
		"equal edits":              {abc, "a\nx\nc\nd\n", "a\nx\nc\nd\n"},
		"two equal and one other":  {abc, "a\nx\nc\nd\n", "a\nx\nc\nd\n", "a\ny\nc\nd\n"},
		"touching replacements":    {abc, "a\nx\nc\nd\n", "a\nb\ny\nd\n"},
		"touching deletions":       {abc, "a\nc\nd\n", "a\nb\nd\n"},
		"insertion beside an edit": {abc, "a\nb\nx\nc\nd\n", "a\nb\ny\nd\n"},
		"insertions at one gap":    {abc, abc + "x\n", abc + "y\n"},
		"deleted and edited line":  {abc, "a\nd\n", "a\nx\nc\nd\n"},
		"two regions":              {abc, "1\nb\nc\n2\n", "3\nb\nc\n4\n"},
		"covers that join":         {abc, "1\nb\nc\nd\n", "a\nb\nc\n2\n", "3\n"},
		"shared lines in sides":    {abc, "a\ns\nx\nt\nd\n", "a\ns\ny\nt\nd\n"},
		"repeated lines":           {"a\na\nb\na\na\n", "a\nb\na\na\nb\n", "a\na\na\nb\nb\na\n"},
		"empty base":               {"", "x\n", "y\n"},
		"no last newline":          {"a\nb", "a\nx", "a\ny"},
		"carriage returns":         {"a\r\nb\r\nc\r\n", "a\r\nx\r\nc\r\n", "a\r\ny\r\nc\r\n"},
		"lines like markers":       {"<<<<<<< a\n=========\nb\n", "<<<<<<< a\n=========\nx\n", "<<<<<<< a\n=========\ny\n"},
		"binary edits":             {"\x00", "x\x00", "y\x00"},
		"binary and text":          {abc, "x\x00", "a\nx\nc\nd\n"},
	} {
		main := start(t, "f", texts[0])
		cases[name] = main.merge(main.rivals(texts[1:]...)...)
	}
	one, two, three := func(b *branch) *branch { return b.fork("one") }, func(b *branch) *branch { return b.fork("two") }, func(b *branch) *branch { return b.fork("three") }
	edit := func(b *branch, line string) *branch { return b.write("f", "a\n"+line+"\nc\nd\n") }
	choose := func(b *branch, line string) *branch { return b.resolve("f", regular("a\n"+line+"\nc\nd\n")) }
	// Each begins with the file f.
	for name, play := range map[string]func(m *branch) *branch{
		"resolved":        func(m *branch) *branch { return choose(m.merge(edit(one(m), "x"), edit(two(m), "y")), "z") },
		"built on a side": func(m *branch) *branch { return m.merge(edit(edit(one(m), "x"), "xx"), edit(two(m), "y")) },
		"edit beside a clash": func(m *branch) *branch {
			return m.merge(edit(one(m), "x").write("f", "a\nx\nc\nd\ne\n"), edit(two(m), "y"))
		},
		"rival resolutions": func(m *branch) *branch {
			m.merge(edit(one(m), "x"), edit(two(m), "y"))
			return choose(m.merge(choose(one(m), "x"), choose(two(m), "y")), "z")
		},
		"equal resolutions": func(m *branch) *branch {
			m.merge(edit(one(m), "x"), edit(two(m), "y"))
			return m.merge(choose(one(m), "z"), choose(two(m), "z"))
		},
		"late side reopens": func(m *branch) *branch {
			late := edit(three(m), "z")
			return choose(m.merge(edit(one(m), "x"), edit(two(m), "y")), "x").merge(late)
		},
		"cycle of choices": func(m *branch) *branch {
			a, b, c := edit(one(m), "A"), edit(two(m), "B"), edit(three(m), "C")
			return m.union(choose(one(a).merge(b), "A"), choose(two(b).merge(c), "B"), choose(three(c).merge(a), "C"))
		},
		"edit and rename":    func(m *branch) *branch { return m.merge(edit(one(m), "x"), two(m).rename("f", "g")) },
		"two renames":        func(m *branch) *branch { return m.merge(one(m).rename("f", "g"), two(m).rename("f", "h")) },
		"rename onto a file": func(m *branch) *branch { return m.merge(one(m).rename("f", "g"), two(m).write("g", "x\n")) },
		"two new files": func(m *branch) *branch {
			return m.merge(one(m).write("g", "x\n"), two(m).write("g", "y\n")).resolve("g", regular("z\n"))
		},
		"two new binaries": func(m *branch) *branch { return m.merge(one(m).write("g", "x\x00"), two(m).write("g", "y\x00")) },
		"two modes": func(m *branch) *branch {
			return m.merge(one(m).chmod("f", content.Executable), two(m).chmod("f", content.Executable).chmod("f", content.Regular))
		},
		"deletion and edit": func(m *branch) *branch {
			return m.merge(one(m).remove("f"), edit(two(m), "x")).resolve("f", regular("kept\n"))
		},
		"deletion and rename": func(m *branch) *branch { return m.merge(one(m).remove("f"), two(m).rename("f", "g")) },
		"deletion and mode":   func(m *branch) *branch { return m.merge(one(m).remove("f"), two(m).chmod("f", content.Executable)) },
		"two deletions":       func(m *branch) *branch { return m.merge(one(m).remove("f"), two(m).remove("f")) },
		"file and directory": func(m *branch) *branch {
			return m.merge(one(m).write("d", "x\n"), two(m).write("d/g", "y\n"), three(m).write("d~file/g", "z\n"))
		},
		"edits of joined files": func(m *branch) *branch {
			a, b := one(m).write("g", abc), two(m).write("g", abc)
			return m.merge(a, b).merge(a.write("g", "x\nb\nc\nd\n"), b.write("g", "a\nb\nc\ny\n"))
		},
		"clash of joined files": func(m *branch) *branch {
			a, b := one(m).write("g", abc), two(m).write("g", abc)
			return m.merge(a, b).merge(a.write("g", "x\nb\nc\nd\n"), b.write("g", "y\nb\nc\nd\n"))
		},
		"deletions of joined files": func(m *branch) *branch {
			a, b := one(m).write("g", abc), two(m).write("g", abc)
			return m.merge(a, b).union(one(m).merge(a.remove("g")), two(m).merge(b.remove("g")))
		},
		"kinds and order in a tree": func(m *branch) *branch {
			m.write("d/e/f", "1\n", "d.x", "2\n", "d0", "", "link", "f", "module", strings.Repeat("a", 40), "\u00e9", "\xff\n")
			return m.chmod("f", content.Executable).chmod("link", content.Symlink).chmod("module", content.Submodule)
		},
	} {
		cases[name] = play(start(t, "f", abc))
	}
	return cases
}

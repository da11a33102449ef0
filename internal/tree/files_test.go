package tree_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

const abc = "a\nb\nc\nd\n"

func (b *branch) shows(want map[string]file) {
	assert.Equal(b.t, want, b.files())
	assert.Empty(b.t, b.conflicts())
}

func TestAnEditFollowsARename(t *testing.T) {
	main := start(t, "f", abc)
	editor := main.fork("agent").write("f", "x\n")
	main.rename("f", "g").merge(editor).shows(map[string]file{"g": regular("x\n")})
}

func TestTwoRenames(t *testing.T) {
	main := start(t, "f", abc)
	g, h := main.fork("one").rename("f", "g"), main.fork("two").rename("f", "h")
	c := main.merge(g, h).onlyConflict(tree.NameConflict)
	assert.ElementsMatch(t, []string{"g", "h"}, []string{c.Sides[0].Path, c.Sides[1].Path})
	assert.Equal(t, regular(abc), main.sideOf("g", g.last()))
	assert.Equal(t, regular(abc), main.sideOf("h", h.last()))
	main.resolve(c.Path, regular(abc)).shows(map[string]file{c.Path: regular(abc)})
}

func TestADeletionAgainstOtherWork(t *testing.T) {
	for name, work := range map[string]func(*branch) *branch{
		"edit":   func(b *branch) *branch { return b.write("f", "a\nx\nc\nd\n") },
		"binary": func(b *branch) *branch { return b.write("f", "\x00") },
		"rename": func(b *branch) *branch { return b.rename("f", "g") },
		"mode":   func(b *branch) *branch { return b.chmod("f", content.Executable) },
	} {
		t.Run(name, func(t *testing.T) {
			main := start(t, "f", abc)
			worker, deleter := work(main.fork("worker")), main.fork("deleter").remove("f")
			c := main.merge(worker, deleter).onlyConflict(tree.TreeConflict)
			kept := worker.files()[c.Path]
			assert.Equal(t, worker.files(), main.files())
			assert.Equal(t, []change.ID{deleter.last(), worker.last()}, []change.ID{c.Sides[0].Change, c.Sides[1].Change})
			assert.Equal(t, []string{"", kept.text}, main.sides(tree.TreeConflict))
			assert.Equal(t, kept, main.sideOf(c.Path, worker.last()))
			assert.Zero(t, main.sideOf(c.Path, deleter.last()))
			main.fork("keeper").resolve(c.Path, kept).shows(worker.files())
			main.remove(c.Path).shows(map[string]file{})
		})
	}
}

func TestTwoDeletionsNeedNoSettling(t *testing.T) {
	main := start(t, "f", abc)
	assert.False(t, main.union(main.fork("one").remove("f"), main.fork("two").remove("f")).settle())
	main.shows(map[string]file{})
}

func TestLinesWrittenOverADeletionShowWithoutItsRevival(t *testing.T) {
	main := start(t, "f", abc)
	reviver := main.fork("one").remove("f").merge(main.fork("two").write("f", "x\n")).resolve("f", regular("")).write("f", "new\n")
	assert.Equal(t, "new\n", main.receive(main.lacking(reviver.closure(reviver.last()))...).read("f"))
}

func TestTwoVersionsOfAWholeFile(t *testing.T) {
	for name, test := range map[string]struct {
		base  []string
		texts []string
		kind  tree.Kind
	}{
		"new files":       {nil, []string{"x\n", "y\n"}, tree.NameConflict},
		"new binaries":    {nil, []string{"x\x00", "y\x00"}, tree.NameConflict},
		"binary edits":    {[]string{"f", "\x00"}, []string{"x\x00", "y\x00"}, tree.OrderConflict},
		"binary and text": {[]string{"f", abc}, []string{"x\x00", "a\nx\nc\nd\n"}, tree.OrderConflict},
	} {
		t.Run(name, func(t *testing.T) {
			main := start(t, test.base...)
			rivals := main.rivals(test.texts...)
			assert.ElementsMatch(t, test.texts, main.merge(rivals...).sides(test.kind))
			for _, rival := range rivals {
				assert.Equal(t, rival.files()["f"], main.sideOf("f", rival.last()))
				main.fork("judge").resolve("f", rival.files()["f"]).shows(rival.files())
			}
		})
	}
}

func TestEachSideOfTwoModesCanBeRead(t *testing.T) {
	main := start(t, "f", abc)
	one := main.fork("one").chmod("f", content.Executable)
	two := main.fork("two").chmod("f", content.Executable).chmod("f", content.Regular)
	main.merge(one, two).onlyConflict(tree.TreeConflict)
	assert.Equal(t, file{content.Executable, abc}, main.sideOf("f", one.last()))
	assert.Equal(t, regular(abc), main.sideOf("f", two.last()))
}

func TestALinkChangesKind(t *testing.T) {
	main := start(t, "f", "target")
	for _, mode := range []content.Mode{content.Symlink, content.Submodule, content.Executable} {
		main.chmod("f", mode).shows(map[string]file{"f": {mode, "target"}})
	}
}

func TestAFileAgainstADirectory(t *testing.T) {
	main := start(t)
	plain, nested := main.fork("one").write("f", "x\n"), main.fork("two").write("f/g", "y\n")
	assert.Equal(t, []string{"x\n", "y\n"}, main.merge(plain, nested).sides(tree.TreeConflict))
	assert.Equal(t, map[string]file{"f~file": regular("x\n"), "f/g": regular("y\n")}, main.files())
	assert.Equal(t, regular("x\n"), main.sideOf("f", plain.last()))

	// A commit leaves the file where the workspace has it, and a merge puts it back.
	main.fork("owner").remove("f/g").shows(map[string]file{"f~file": regular("x\n")})
	main.merge(nested.remove("f/g")).shows(map[string]file{"f": regular("x\n")})
}

func TestADisplacedFileHasAValidName(t *testing.T) {
	main, name := start(t), strings.Repeat("é", content.MaxName/2)
	main.merge(main.fork("one").write(name, "x\n"), main.fork("two").write(name+"/g", "y\n"))
	assert.Equal(t, strings.Repeat("é", 119)+"~file", main.onlyConflict(tree.TreeConflict).Path)
}

func TestACommitDeletesWhatIsInItsWay(t *testing.T) {
	main := start(t, "f", "x\n")
	main.write("f/g/h", "y\n", "f/i", "y\n").shows(map[string]file{"f/g/h": regular("y\n"), "f/i": regular("y\n")})
	main.write("f", "z\n").shows(map[string]file{"f": regular("z\n")})
}

// joined returns a merge of two equal new files, and the author of the one that was not kept.
func joined(t *testing.T) (main, author *branch) {
	t.Helper()
	main = start(t)
	authors := main.rivals(abc, abc)
	main.merge(authors...).shows(map[string]file{"f": regular(abc)})
	require.Equal(t, authors[0].entry("f").Nodes, main.entry("f").Nodes)
	return main, authors[1]
}

func TestWorkOnAJoinedFileCarriesOver(t *testing.T) {
	main, author := joined(t)
	main.write("f", "a\nb\nc\nD\n")
	main.merge(author.write("f", "A\nb\nc\nd\n")).shows(map[string]file{"f": regular("A\nb\nc\nD\n")})
	main.merge(author.write("f", "AA\nb\nc\nd\n")).shows(map[string]file{"f": regular("AA\nb\nc\nD\n")})
	main.merge(author.rename("f", "g")).shows(map[string]file{"g": regular("AA\nb\nc\nD\n")})
	main.merge(author.rename("g", "h").chmod("h", content.Executable)).shows(map[string]file{"h": {content.Executable, "AA\nb\nc\nD\n"}})
	author.merge(main).shows(main.files())
}

func TestADeletionOfAJoinedFileCarriesOver(t *testing.T) {
	main, author := joined(t)
	author.remove("f")
	main.fork("owner").merge(author).shows(map[string]file{})

	assert.Equal(t, []string{"", "x\n"}, main.write("f", "x\n").merge(author).sides(tree.TreeConflict))
	main.resolve("f", regular(abc)).merge(author).shows(map[string]file{"f": regular(abc)})
}

func TestRivalEditsOfAJoinedFileBothStay(t *testing.T) {
	main, author := joined(t)
	edits := author.rivals("x\n", "y\n")
	var texts []string
	for _, side := range main.merge(edits[0]).merge(edits[1]).conflicts()[0].Sides {
		texts = append(texts, side.Text)
	}
	assert.Equal(t, []string{edits[0].read("f"), edits[1].read("f")}, texts)
	assert.Equal(t, edits[1].files()["f"], main.sideOf("f", edits[1].last()))
}

func TestACarriedRenameDeletesNothing(t *testing.T) {
	main, author := joined(t)
	main.write("d", "x\n").merge(author.rename("f", "d/f"))
	assert.Equal(t, map[string]file{"d~file": regular("x\n"), "d/f": regular(abc)}, main.files())
}

func TestPathsOfANode(t *testing.T) {
	main := start(t, "f", abc)
	node := main.entry("f").Nodes[0]
	renamed := &main.rename("f", "g").log[1].Edits[0]
	answers := func() []string {
		last, err := main.PathOf(node)
		require.NoError(t, err)
		place, err := main.PlaceOf(node)
		require.NoError(t, err)
		before, err := main.PathBefore(renamed)
		require.NoError(t, err)
		return []string{last, place, before}
	}
	assert.Equal(t, []string{"g", "g", "f"}, answers())
	main.remove("g")
	assert.Equal(t, []string{"g", "", "f"}, answers())
}

func TestTheHashFollowsFilesAlone(t *testing.T) {
	direct := start(t, "d/f", abc, "g", "")
	roundabout := start(t, "g", abc, "e/x", "y\n")
	roundabout.picture()
	roundabout.rename("g", "d/f").remove("e/x").write("g", "")

	listing := func(kind byte, name string, id [32]byte) []byte {
		return slices.Concat([]byte{kind, byte(len(name))}, []byte(name), id[:])
	}
	d := codec.Sum("oxy/tree/v1", listing(1, "f", content.Sum([]byte(abc))))
	want := codec.Sum("oxy/tree/v1", listing(0x10, "d", d), listing(1, "g", content.Sum(nil)))
	assert.Equal(t, want, direct.picture().Hash)
	assert.Equal(t, want, roundabout.picture().Hash)
}
